"""The command that imports other libraries' weights."""

from pathlib import Path
from typing import Literal

from stc_geometric import training
from stc_geometric.cli.arguments import PathArgument


def import_(
    checkpoint: PathArgument,
    out: Path,
    skeleton: str | None = None,
    classes: Path | None = None,
    stream: Literal["joint", "bone"] = "joint",
    image_size: tuple[int, int] = (1920, 1080),
) -> None:
    """Make a run of ST-GCN weights from st-gcn, PYSKL or MMAction2.

    Args:
        checkpoint: The weights file. No code in it is run.
        out: The run folder to write.
        skeleton: ntu25, openpose18 or coco17. By default, the one that fits the weights.
        classes: A text file with a class name per line.
        stream: What the weights were trained on.
        image_size: The videos' width and height, for 2D models of PYSKL and MMAction2.
    """
    training.import_checkpoint(checkpoint, out, skeleton, classes, stream, image_size)
    print(out)
