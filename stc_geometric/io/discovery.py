"""Finding the clips in a folder, and the files of a clip."""

import os
import re
import time
from bisect import bisect_left
from collections import defaultdict
from enum import Enum, auto
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path

from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.files import PathLike
from stc_geometric.io import source
from stc_geometric.progress import logger

_SUFFIXES = {".json", ".jsonl", ".csv", ".tsv", ".txt", ".npy", ".skeleton"}
_UNREAD_SUFFIXES = {".xlsx", ".xls", ".ods", ".h5", ".npz", ".pkl"}  # may hold poses all the same
_SYSTEM_FOLDERS = {"__macosx", "__pycache__", "$recycle.bin", "system volume information", "@eadir"}
_NOTES = re.compile(
    r"(?<![a-z])(read_?me|notes?|labels?|class(es)?|meta(data)?|info|config|settings|args|index|manifest"
    r"|annotations?|summary|licen[cs]e|sources?|splits?|log|todo)(?![a-z])"
)
_POSE_WORDS = re.compile(
    rb'"(keypoints|skeletons|frame_index|meta_info|instances?(_info)?|\w*landmarks)"\s*:|(^|[,;\t"])(scorer|bodyparts)[",;\t\r\n]'
    rb'|[,;\t]"? ?(\w*[_\d])?x(_?\d+)?"?[,;\t]"? ?(\w*[_\d])?y(?![a-z])',
    re.IGNORECASE | re.MULTILINE,
)
_DECIMAL = re.compile(rb"\d[.,]\d")
YOLO_ROW = re.compile(rb"\s*\d+([ \t]+(-?\d[\d.e+-]*|nan)){10}")
_FRAMES = (  # how the file of one frame starts
    YOLO_ROW,
    re.compile(rb'\s*\{\s*("version"\s*:[^,]{1,20},\s*)?"(people|bodies)"\s*:\s*\['),
    re.compile(rb'\s*\[\s*\{(?![^\[]*"frame)(?=[^\[]*"box"\s*:\s*\{)[^\[]*"keypoints"\s*:\s*\{'),
    re.compile(rb'\s*\[\s*\{\s*"keypoints"\s*:\s*\[[^"]*"keypoint_scores"'),
    re.compile(rb'\s*(\{[^\[{]*"(\w*landmarks|keypoints)"\s*:\s*)?\[\s*\{[^\[{}]*"x"\s*:\s*-?\d'),
)


class _Kind(Enum):
    CLIP = auto()
    FRAME = auto()
    OTHER = auto()  # nothing in it speaks of poses: a stray, or a clip damaged beyond recognition
    STRAY = auto()


def find_clips(folder: PathLike) -> list[Path]:
    """Lists the clips below a folder, in natural order (``clip2`` before ``clip10``).

    A folder of OpenPose or YOLO frame files is one clip. Where it holds several videos, or other clips
    too, each video is listed as ``folder/<video name>``, a path that :func:`read` accepts.
    Hidden files, media and notes are passed over. A damaged clip is listed, so that reading it fails.

    Args:
        folder: The folder to search, with all folders below it.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise MissingDataError(f"{folder}: no such folder.")
    passed: list[Path] = []
    clips = _walk(folder, (), passed)
    if passed:
        names = ", ".join(str(path) for path in passed[:3]) + (", ..." if len(passed) > 3 else "")
        logger.info(f"Passed over {len(passed)} file(s) in no known pose format: {names}")
    return sorted(
        clips, key=lambda clip: [source.natural_key(part) for part in clip.parts[len(folder.parts) :]]
    )


def clip_files(clip: PathLike) -> list[Path]:
    """Lists the files that make up one clip: the file itself, or its frame files in order.

    Args:
        clip: A path that :func:`read` accepts.
    """
    clip = Path(clip)
    with source.blame(clip):
        found = clip if clip.is_file() else locate(clip)
    return [found] if isinstance(found, Path) else [path for _, path in found]


def locate(clip: Path) -> Path | list[tuple[int, Path]]:
    """What a folder, or ``folder/<video name>``, stands for: numbered frame files, or its only clip file."""
    if clip.is_dir():
        videos = _Listing(clip).videos
        if len(videos) != 1:
            clips = sorted(_walk(clip, (), []), key=source.natural_key)
            if not clips:
                raise InputError("it is a folder with no pose files in it.")
            if len(clips) > 1:
                names = ", ".join(str(path.relative_to(clip)) for path in clips[:5])
                raise InputError(
                    f"it holds {len(clips)} clips, among them {names}. Name one, as in {clips[0]}."
                )
            return clips[0] if clips[0].is_file() else locate(clips[0])
        (frames,) = videos.values()
    elif clip.exists():
        raise InputError("it is not a regular file.")
    else:
        name = clip.name.removesuffix("*")
        if not (frames := _Listing(clip.parent, name).videos.get(name, [])):
            raise FileNotFoundError
    frames.sort()
    for (number, path), (following, other) in pairwise(frames):
        if number == following:
            raise InputError(f"{path.name} and {other.name} are both frame {number}. Remove one.")
    return frames


def _walk(folder: Path, above: tuple[Path, ...], passed: list[Path]) -> list[Path]:
    if (real := folder.resolve()) in above:  # a link that leads back up
        return []
    with source.blame(folder):
        listing = _Listing(folder)
    passed += listing.passed
    clips = listing.clips + [
        clip for child in listing.folders for clip in _walk(child, (*above, real), passed)
    ]
    if len(listing.videos) == 1 and not clips:
        return [folder]
    return clips + [_video_path(folder, video) for video in listing.videos]


def _video_path(folder: Path, video: str) -> Path:
    return folder / (f"{video}*" if (folder / video).exists() else video)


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
    """What one folder holds, among the names that start with ``prefix``."""

    def __init__(self, folder: Path, prefix: str = "") -> None:
        self.folders: list[Path] = []
        self.clips: list[Path] = []
        self.passed: list[Path] = []
        self.videos: dict[str, list[tuple[int, Path]]] = defaultdict(list)
        kinds: dict[Path, _Kind] = {}
        unread = []
        entries = _entries(folder)
        for name, is_folder in islice(entries, bisect_left(entries, (prefix, False)), None):
            if not name.startswith(prefix):
                break
            path = folder / name
            if is_folder:
                self.folders += [] if name.lower() in _SYSTEM_FOLDERS else [path]
            elif path.suffix.lower() in _SUFFIXES:
                kinds[path] = _kind(path)
            elif path.suffix.lower() in _UNREAD_SUFFIXES:
                unread.append(path)
        self._sort_out(kinds)
        stems = {clip.stem for clip in self.clips} if unread else set()
        self.passed += [path for path in unread if path.stem not in stems]

    def _sort_out(self, kinds: dict[Path, _Kind]) -> None:
        """A file that says little itself is judged by its neighbours."""
        videos = {(_frame(path)[0], path.suffix.lower()) for path in kinds if kinds[path] is _Kind.FRAME}
        suffixes = {path.suffix.lower() for path in kinds if kinds[path] is _Kind.CLIP}
        for path, kind in kinds.items():
            video, number = _frame(path) if videos else ("", None)
            if number is not None and (video, path.suffix.lower()) in videos:
                self.videos[video].append((number, path))
            elif kind in (_Kind.CLIP, _Kind.FRAME):
                self.clips.append(path)
            elif kind is _Kind.OTHER:
                (self.clips if path.suffix.lower() in suffixes else self.passed).append(path)


def _frame(path: Path) -> tuple[str, int | None]:
    return source.split_number(re.sub(r"(?i)_keypoints$", "", path.stem))


def _kind(path: Path) -> _Kind:
    name, suffix = path.name.lower(), path.suffix.lower()
    if suffix in (".npy", ".skeleton") or name == "skeleton_pos.txt":
        return _Kind.CLIP
    if re.search(r"\d{12}_keypoints\.json$", name):
        return _Kind.FRAME
    try:
        head = source.head(path).replace(b"\0", b"")  # so that a clip saved as UTF-16 still looks like one
    except (OSError, InputError):
        return _Kind.CLIP
    if suffix in (".json", ".txt") and any(pattern.match(head) for pattern in _FRAMES):
        return _Kind.FRAME
    if b'"joints"' in head and (b'"edges"' in head or name == "skeleton.json"):
        return _Kind.STRAY
    numeric = len(_DECIMAL.findall(head)) > max(30, len(head) // 40)
    stem = path.stem.lower()
    if _NOTES.search(stem) and (suffix == ".txt" or not re.search(r"\d", stem)):
        # Notes may quote a header, and a list of labels may hold times, but neither does both.
        return _Kind.CLIP if numeric and _POSE_WORDS.search(head) else _Kind.STRAY
    if numeric or _POSE_WORDS.search(head):
        return _Kind.CLIP
    if suffix == ".json" and len(head) < source.HEAD_BYTES - 3:
        try:
            source.parse_json(head)
        except InputError:
            return _Kind.CLIP
    return _Kind.CLIP if suffix != ".txt" and not head.strip() else _Kind.OTHER
