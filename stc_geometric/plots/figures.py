"""Making and saving figures, without pyplot's windows and global state."""

import textwrap
from pathlib import Path

from matplotlib.animation import Animation
from matplotlib.figure import Figure

from stc_geometric.errors import InputError
from stc_geometric.files import PathLike, atomic_path

STILL_SUFFIXES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
ANIMATION_SUFFIX = ".gif"


def new_figure(width: float, height: float) -> Figure:
    """A figure of that size in inches."""
    return Figure((width, height), dpi=110, layout="constrained")


def as_text(name: str, width: int = 32) -> str:
    """A user's name on one short line, with its dollar signs kept from Matplotlib's formula parser."""
    line = " ".join(name.split())
    return (textwrap.wrap(line, width - 1)[0] + "…" if len(line) > width else line).replace("$", r"\$")


def save(picture: Figure | Animation, path: PathLike) -> None:
    """Writes a figure as PNG, SVG, PDF or JPEG, or an animation as GIF. The write is atomic."""
    allowed = STILL_SUFFIXES if isinstance(picture, Figure) else (ANIMATION_SUFFIX,)
    if Path(path).suffix.lower() not in allowed:
        raise InputError(f"{path}: expected a file name that ends in {', '.join(allowed)}.")
    with atomic_path(path) as temporary:
        if isinstance(picture, Figure):
            picture.savefig(temporary)
        else:
            picture.save(temporary, writer="pillow", dpi=80)
