"""The command that imports other libraries' weights."""

from pathlib import Path
from typing import Literal

from stc_geometric import training
from stc_geometric.cli.arguments import PathArgument


def import_(
    checkpoint: PathArgument,
    out: Path,
    config: Path | None = None,
    skeleton: str | None = None,
    classes: Path | None = None,
    stream: Literal["joint", "bone", "joint-motion", "bone-motion"] | None = None,
    sampling: Literal["uniform", "vanilla"] | None = None,
    space: Literal["3d", "picture", "fractions", "box", "raw"] | None = None,
    image_size: tuple[int, int] | None = None,
) -> None:
    """Make a run of ST-GCN, ST-GCN++ or CTR-GCN weights from st-gcn, PYSKL, MMAction2 or CTR-GCN.

    Args:
        checkpoint: The weights file. No code in it is run.
        out: The run folder to write.
        config: The config that the weights were trained with. It is parsed, and never run.
        skeleton: A layout's name or file. By default, the one of these libraries that fits the weights.
        classes: A text file with a class name per line.
        stream: What the weights were trained on.
        sampling: uniform samples 100 frames, and vanilla pads with zeros to 300.
        space: What the source did to coordinates: its 3d or its picture normalisation, plain fractions of the
            picture, the clip's box from -1 to 1, or nothing (raw).
        image_size: The picture's width and height, for clips in pixels that do not give them.
    """
    training.import_checkpoint(
        checkpoint, out, skeleton, classes, stream, image_size, config, sampling, space
    )
    print(out)
