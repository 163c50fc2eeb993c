"""Which videos a command names, and where their pose files go."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from stc_geometric.errors import InputError
from stc_geometric.io.source import natural_key
from stc_geometric.io.video.decoding import IMAGE_SUFFIXES, SUFFIXES
from stc_geometric.io.video.pose_file import SUFFIX


def destinations(paths: Sequence[Path], out: Path) -> dict[Path, Path]:
    """Each video's pose file. Subfolders are kept, below the folder that holds all ``paths``, as they name classes."""
    if not paths:
        raise InputError("name one or more videos, or folders of them.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out}: it is a file, but --out names the folder for the pose files.")
    videos = {
        _plain(video): video for path in paths for video in (_search(path) if path.is_dir() else [path])
    }
    root = os.path.commonpath([_plain(path if path.is_dir() else path.parent) for path in paths])
    places = {video: out / plain.relative_to(root) for plain, video in videos.items()}
    taken = Counter(str(place.with_suffix("")).casefold() for place in places.values())
    return {
        # a.mp4 and a.mov get a.mp4.npz and a.mov.npz
        video: place.with_suffix(place.suffix * (taken[str(place.with_suffix("")).casefold()] > 1) + SUFFIX)
        for video, place in places.items()
    }


def _plain(path: Path) -> Path:
    return Path(os.path.normpath(path.absolute()))


def _search(folder: Path) -> list[Path]:
    """A folder's videos, or its images if it has none."""
    files, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = [f for f in folders if f[0] != "." and Path(parent, f).resolve() not in visited]
        files += [Path(parent, name) for name in names if name[0] != "."]
    for suffixes in (SUFFIXES, IMAGE_SUFFIXES):
        if found := [file for file in files if file.suffix.lower() in suffixes]:
            return sorted(found, key=natural_key)
    raise InputError(f"{folder}: no videos or images were found in this folder.")
