"""Telling each clip's class and split from where it lies in a folder."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from stc_geometric.errors import InputError

EXPECTED = "Expected <class>/<clip> or {train,val,test}/<class>/<clip>."
_SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}


class Place(NamedTuple):
    """A clip's class, the split that its folder states (or ""), and the folder that holds the classes."""

    name: str
    part: str
    parent: Path


def listed(names: Iterable[object], most: int = 10) -> str:
    """The first names of a list, for a message."""
    names = [str(name) for name in names]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def place_clips(root: Path, clips: Sequence[Path], known: Collection[str] = ()) -> dict[Path, Place]:
    """Places the clips that are inside a class folder. A name in ``known`` is always taken for a class."""

    def split(name: str) -> str:
        return "" if name in known else _SPLITS.get(name.casefold(), "")

    paths = {clip: clip.relative_to(root).parts for clip in clips}
    while True:  # descend through folders that only wrap the dataset
        paths = {clip: parts for clip, parts in paths.items() if len(parts) > 1}
        tops = {parts[0] for parts in paths.values()}
        nested = [parts for parts in paths.values() if len(parts) > 2]
        if len(tops) != 1 or split(top := min(tops)) or top in known or 2 * len(nested) <= len(paths):
            break
        root /= top
        paths = {clip: parts[1:] for clip, parts in paths.items()}

    if all(map(split, tops)):
        return {
            clip: Place(parts[1], split(parts[0]), root / parts[0])
            for clip, parts in paths.items()
            if len(parts) > 2
        }
    if stated := sorted({parts[0] for parts in nested if split(parts[0])}):
        others = sorted(top for top in tops if not split(top))
        raise InputError(
            f"{root}: it has folders of splits ({listed(stated)}) beside other folders ({listed(others)}). "
            f"{EXPECTED} Move the others into a split or out of the folder."
        )
    inside = len(nested) == len(paths) and all(split(parts[1]) for parts in nested)  # <class>/<split>/<clip>
    return {clip: Place(parts[0], split(parts[1]) if inside else "", root) for clip, parts in paths.items()}
