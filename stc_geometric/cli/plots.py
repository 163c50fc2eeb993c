"""Commands that draw."""

from pathlib import Path
from typing import Literal

import tyro

from stc_geometric.cli.arguments import Overwrite, PathArgument, ReadingOptions
from stc_geometric.files import guard_output
from stc_geometric.reading import Reading


def plot(
    run: PathArgument,
    file: PathArgument,
    out: Path,
    block: Literal[3, 6, 9] = 3,
    skeleton: str | None = None,
    overwrite: Overwrite = False,
    reading: ReadingOptions = Reading(),
) -> None:
    """Draw a clip with the curves that the model follows.

    Args:
        run: A run folder or model file.
        file: The clip.
        out: A still (.png, .svg, .pdf, .jpg) or an animation (.gif).
        block: The block whose curves to draw.
        skeleton: The file's layout, where it is not the model's and the file does not say.
    """
    from stc_geometric import Recognizer, plots

    draw = plots.animate_curves if out.suffix.lower() == ".gif" else plots.plot_curves
    with guard_output(out, overwrite):
        plots.save(draw(Recognizer.load(run, reading=reading), file, block, skeleton), out)
    print(out)


def plot_kernels(
    skeleton: tyro.conf.Positional[str],
    out: Path,
    joint: str | None = None,
    dilations: tuple[int, ...] = (1, 2, 3, 4),
    kernel_size: int = 3,
    overwrite: Overwrite = False,
) -> None:
    """Draw the joints that each dilated kernel gathers from.

    Args:
        skeleton: A layout's name or a JSON file.
        out: The picture (.png, .svg, .pdf, .jpg).
        joint: The name of the receiving joint. Defaults to the left elbow.
        dilations: One panel each.
        kernel_size: The odd number of taps.
    """
    from stc_geometric import plots

    with guard_output(out, overwrite):
        plots.save(plots.plot_kernels(skeleton, joint, dilations, kernel_size), out)
    print(out)
