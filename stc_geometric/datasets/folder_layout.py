"""Telling each clip's class and split from where it lies in a folder."""

import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from stc_geometric.errors import InputError
from stc_geometric.progress import logger

EXPECTED = "Expected <class>/<clip>, {train,val,test}/<class>/<clip>, labelled tables, or a file per class."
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
    """A clip's class and split as its folders state them (or ""), and its class's folder."""

    name: str
    part: str
    folder: Path


def listed(names: Iterable[object], most: int = 10) -> str:
    """The first names of a list, for a message."""
    names = [str(name) for name in names]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def readable(name: str) -> str:
    """A file's name as text. Bytes that are not UTF-8 are taken for Latin-1."""
    return re.sub("[\udc80-\udcff]", lambda found: chr(ord(found[0]) - 0xDC00), name)


def split_and_name(path: Path) -> tuple[str, str]:
    """``walk_train.csv`` is of the split ``train``, and otherwise named ``walk``."""
    name = readable(path.name if path.is_dir() else path.stem)
    for word in re.finditer(r"[^\W\d_]+", name):
        if split := _SPLITS.get(word[0].casefold()):
            return split, (name[: word.start()] + name[word.end() :]).strip("_-. ")
    return "", name


def place_files(root: Path, clips: Sequence[Path], known: Collection[str], stills: bool) -> dict[Path, Place]:
    """Places the clips in class folders and names what that leaves out. Without class folders, places all."""
    places = _in_class_folders(root, clips, known)
    outside = [clip for clip in clips if clip not in places]
    if (frames := [clip for clip in outside if clip.is_dir()]) and (places or not stills):
        raise InputError(
            f"{listed(frames)}: the frames of a clip lie outside any class, or directly in its folder. Give each "
            "clip a folder of its own, as in <class>/<clip>/<frames>, or pass --rows stills if each file is a clip."
        )
    if not places:
        return place_loose(root, clips)
    if outside:
        logger.warning(f"Passing over {len(outside):,} files that are in no class folder: {listed(outside)}.")
    used = {path for place in set(places.values()) for path in (place.folder, *place.folder.parents)}
    above = {place.folder.parent for place in set(places.values())}
    above |= {folder.parent for folder in above if folder != root and folder.name.casefold() in _SPLITS}
    folders = {path for parent in above for path in parent.iterdir()}
    if empty := sorted(path for path in folders - used if path.is_dir() and path.name[0] not in "._"):
        logger.warning(f"Passing over folders that hold no clip: {listed(empty)}.")
    return places


def place_loose(root: Path, clips: Sequence[Path]) -> dict[Path, Place]:
    """Places files that have no class folder. A folder's or a file's name may state a split; the others then train."""
    parts = {}
    for clip in clips:
        folders = (_SPLITS.get(name.casefold()) for name in clip.relative_to(root).parts[:-1])
        parts[clip] = next(filter(None, folders), split_and_name(clip)[0])
    others = "train" if any(parts.values()) else ""
    return {clip: Place("", part or others, root) for clip, part in parts.items()}


def _in_class_folders(root: Path, clips: Sequence[Path], known: Collection[str]) -> dict[Path, Place]:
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
            clip: Place(readable(parts[1]), split(parts[0]), root / parts[0] / parts[1])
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
    return {
        clip: Place(readable(parts[0]), split(parts[1]) if inside else "", root / parts[0])
        for clip, parts in paths.items()
    }
