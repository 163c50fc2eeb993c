"""Finding the clips in a folder, and the files of a clip. Only content decides, never a file's name."""

import os
import re
import time
from bisect import bisect_left
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from typing import NamedTuple

from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.files import PathLike
from stc_geometric.io.clock import split_number
from stc_geometric.io.formats import FORMATS, foreign, recognise
from stc_geometric.io.formats.format import Format
from stc_geometric.io.source import Source, blame, natural_key
from stc_geometric.io.spans.files import is_named_as_spans, is_spans_file
from stc_geometric.progress import logger

_SYSTEM_FOLDERS = {"__macosx", "__pycache__", "$recycle.bin", "system volume information", "@eadir"}
_SUFFIXES = {suffix for format in FORMATS for suffix in format.suffixes} | set(foreign.SUFFIXES)
_LANDMARKS = re.compile(r"(?i)_(keypoints|landmarks)$")


class FrameFiles(NamedTuple):
    """The files of one clip, each with its frame's number."""

    format: Format
    frames: list[tuple[int, Path]]


def find_clips(folder: PathLike) -> list[Path]:
    """Lists the files of poses below a folder, in natural order (``clip2`` before ``clip10``).

    A folder with a file for each frame is one clip. Where it holds several videos, or other clips too, each video
    is listed as ``folder/<video name>``, a path that :func:`read` accepts. A damaged clip is listed, so that
    reading it fails. Videos are listed only where there is no pose file, and images where there is neither.
    What is left out is logged.

    Args:
        folder: The folder to search, with all folders below it.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise MissingDataError(f"{folder}: no such folder.")
    clips, passed = _search(folder)
    for kind, paths in passed.items():
        names = ", ".join(map(str, paths[:3])) + (", ..." if len(paths) > 3 else "")
        logger.info(f"Passed over {len(paths)} {kind}: {names}")
    return sorted(clips, key=lambda clip: [natural_key(part) for part in clip.parts[len(folder.parts) :]])


def clip_files(clip: PathLike) -> list[Path]:
    """Lists the files that make up one clip: the file itself and any array of its labels, or its frames in order.

    Args:
        clip: A path that :func:`read` accepts.
    """
    with blame(clip):
        found = locate(Path(clip))
    if isinstance(found, FrameFiles):
        return [path for _, path in found.frames]
    formats = (format for format in FORMATS if found.suffix.lower() in format.suffixes)
    return [found, *(path for format in formats for path in format.companions(found))]


def locate(clip: Path) -> Path | FrameFiles:
    """What a path stands for: a file, numbered frame files, or a folder's only clip."""
    if clip.is_file():
        return clip
    if clip.is_dir():
        videos = _Listing(clip).videos
        if len(videos) != 1:
            clips = sorted(_search(clip)[0], key=natural_key)
            if not clips:
                raise InputError("it is a folder with no pose files in it.")
            if len(clips) > 1:
                names = ", ".join(str(path.relative_to(clip)) for path in clips[:5])
                raise InputError(
                    f"it holds {len(clips)} clips, among them {names}. Name one, as in {clips[0]}."
                )
            return locate(clips[0])
        (found,) = videos.values()
    elif clip.exists():
        raise InputError("it is not a regular file.")
    else:
        name = clip.name.removesuffix("*")
        if name not in (videos := _Listing(clip.parent, name).videos):
            raise FileNotFoundError
        found = videos[name]
    for (number, path), (following, other) in pairwise(found.frames):
        if number == following:
            raise InputError(f"{path.name} and {other.name} are both frame {number}. Remove one.")
    return found


def _search(folder: Path) -> tuple[list[Path], dict[str, list[Path]]]:
    """The clips of the lowest rank, and the files left out by what they are."""
    passed: dict[str, list[Path]] = defaultdict(list)
    found = _walk(folder, (), passed)
    best = min((format.rank for _, format in found if format), default=0)
    for path, format in found:
        if format and format.rank > best:
            passed[f"{format.name} beside other clips"].append(path)
    return [path for path, format in found if not format or format.rank == best], passed


def _walk(
    folder: Path, above: tuple[Path, ...], passed: dict[str, list[Path]]
) -> list[tuple[Path, Format | None]]:
    if (real := folder.resolve()) in above:  # a link that leads back up
        return []
    with blame(folder):
        listing = _Listing(folder)
    for kind, path in listing.passed:
        passed[kind].append(path)
    clips = [*listing.clips.items()]
    clips += [clip for child in listing.folders for clip in _walk(child, (*above, real), passed)]
    alone = len(listing.videos) == 1 and all(format and format.rank for _, format in clips)
    return clips + [
        (folder if alone else folder / (f"{video}*" if (folder / video).exists() else video), files.format)
        for video, files in listing.videos.items()
    ]


def _entries(folder: Path) -> list[tuple[str, bool]]:
    """Sorted visible names, and which are folders. A folder of many videos is listed once, not once each."""
    status = folder.stat()
    settled = time.time() - status.st_mtime > 5  # a change within the clock's last tick would go unseen
    return (_scan if settled else _scan.__wrapped__)(
        folder.absolute(), status.st_mtime_ns, status.st_ctime_ns
    )


@lru_cache(maxsize=1)
def _scan(folder: Path, *_version: int) -> list[tuple[str, bool]]:
    with os.scandir(folder) as entries:
        return sorted(
            (entry.name, entry.is_dir()) for entry in entries if not entry.name.startswith((".", "~$"))
        )


class _Listing:
    """What one folder holds, among the names that start with ``prefix``. A damaged clip has no format."""

    def __init__(self, folder: Path, prefix: str = "") -> None:
        self.folders: list[Path] = []
        self.clips: dict[Path, Format | None] = {}
        self.passed: list[tuple[str, Path]] = []
        self.videos: dict[str, FrameFiles] = {}
        series: dict[tuple[str, str], list[tuple[int, Path]]] = defaultdict(list)
        files = []
        entries = _entries(folder)
        for name, is_folder in islice(entries, bisect_left(entries, (prefix, False)), None):
            if not name.startswith(prefix):
                break
            stem, suffix = os.path.splitext(name)  # noqa: PTH122
            if is_folder:
                self.folders += [] if name.lower() in _SYSTEM_FOLDERS else [folder / name]
            elif suffix.lower() in _SUFFIXES:
                video, number = split_number(_LANDMARKS.sub("", stem))
                if number is None:
                    files.append(folder / name)
                else:
                    series[video, suffix.lower()].append((number, folder / name))
        for (video, _), frames in series.items():
            if video not in self.videos and (format := _frame_format([path for _, path in frames])):
                self.videos[video] = FrameFiles(format, sorted(frames))
            else:
                files += [path for _, path in frames]
        self._sort_out(files)

    def _sort_out(self, files: list[Path]) -> None:
        strays = []
        for path in files:
            source = Source(path)
            try:
                with blame(path):
                    format = recognise(source)
                    if format and format.holds_poses(source) and not is_named_as_spans(path):
                        self.clips[path] = format
                    elif not is_spans_file(path):
                        strays.append((path, format is None or source.suffix not in format.suffixes))
            except InputError:
                self.clips[path] = None
        formats = {path: format for path, format in self.clips.items() if format}
        suffixes = {path.suffix.lower() for path in formats}
        stems = {path.stem for path, format in formats.items() if not format.twin and not format.rank}
        used = {other for path, format in formats.items() for other in format.companions(path)}
        for path, unlike in strays:
            # A file that is not what its suffix says is a damaged clip, unless it is an empty note.
            suffix = path.suffix.lower()
            if (
                unlike
                and suffix not in foreign.SUFFIXES
                and (suffix in suffixes or suffix not in (".txt", ".pkl"))
            ):
                self.clips[path] = None
            elif path not in used:
                self.passed.append(("file(s) with no poses in a known format", path))
        for path, format in formats.items():
            if path in used or (format.twin and path.stem in stems):
                del self.clips[path]
                self.passed += [] if path in used else [("second copies of clips", path)]


def _frame_format(paths: list[Path]) -> Format | None:
    """The format in which numbered files each hold a frame. The largest tell, as a frame may be empty."""
    if len(paths) < 2 and not paths[0].stem.endswith("_keypoints"):
        return None
    for path in sorted(paths, key=_size)[:-4:-1]:
        with suppress(InputError), blame(path):
            source = Source(path)
            if (format := recognise(source)) and format.is_frame(source):
                return format
            if format and format.holds_poses(source):
                return None
    return None


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
