"""Home-made JSON and JSON Lines, as scripts save MediaPipe, MoveNet and others."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.documents import LIST, OBJECT, numbers
from stc_geometric.io.formats.format import Format, Request, each
from stc_geometric.io.recording import Recording
from stc_geometric.io.source import HEAD_BYTES, Source
from stc_geometric.io.tables.clips import recordings
from stc_geometric.io.tables.records import holds_poses, is_one_frame, rows_in
from stc_geometric.io.tables.stacks import read_array

MAX_FRAME_BYTES = 2**18
_DATA, _LABELS = ("data", "X", "features", "sequences", "landmarks", "keypoints"), ("labels", "y")
_JOINTS = re.compile(rb'"(keypoints|\w*landmarks|\w*[_.\d]x|x\d*)"\s*:|\d\s*,\s*-?\d[\d.e-]*\s*[,\]]', re.I)
_SERIES = re.compile(rb'\s*\[\s*\{\s*"(keypoints|\w*landmarks|frame\w*)"')


def _describes_skeleton(source: Source) -> bool:
    return (
        bool(re.search(rb'"joints"\s*:\s*\[\s*"', source.head))
        and (source.mentions("edges") or source.size > HEAD_BYTES)
        and (not source.mentions("frames", "data", "keypoints"))
    )


def _holds_poses(source: Source) -> bool:
    if _describes_skeleton(source):
        return False
    if source.size > HEAD_BYTES:
        return bool(_JOINTS.search(source.head))
    return bool(_SERIES.match(source.head)) or holds_poses(source.json())


def _as_array(document: Any) -> np.ndarray | None:
    """Nested lists of numbers, if they are even."""
    value, depth = document, 0
    while isinstance(value, LIST) and len(value):
        value, depth = value[0], depth + 1
    try:
        return numbers(document, "poses") if depth > 1 and isinstance(value, int | float) else None
    except InputError:
        return None


def _with_labels(document: Any) -> Any:
    """Joins a list of samples and the list of their labels."""
    if not isinstance(document, OBJECT) or len(document) > 8:
        return document
    data, labels = (
        next((document[key] for key in keys if key in document), None) for keys in (_DATA, _LABELS)
    )
    if not (isinstance(data, LIST) and isinstance(labels, LIST) and len(data) == len(labels)):
        return document
    return [{"label": label, "keypoints": poses} for poses, label in zip(data, labels, strict=True)]


def read_document(document: Any, request: Request, format: str, stem: str) -> list[Recording]:
    if (array := _as_array(document)) is not None:
        return read_array(array, None, request, format, stem)
    rows = rows_in(_with_labels(document), request)
    movenet = format == "json" and rows.joints.x.shape[1:] == (17, 2) and rows.joints.values is None
    return recordings(rows, request.reading, "movenet" if movenet else format, stem)


def _read(source: Source, request: Request) -> list[Recording]:
    if _describes_skeleton(source):
        raise InputError("it describes a skeleton, not a clip. Pass it with --skeleton.")
    return read_document(source.json(), request, "json", source.path.stem)


def read_frames(
    frames: Iterable[tuple[int, Any]], request: Request, format: str, stem: str
) -> list[Recording]:
    """Reads each frame's document. The files' numbers order them."""
    joined = [
        {**frame, "frame": number} if isinstance(frame, OBJECT) else {"frame": number, "keypoints": frame}
        for number, frame in frames
    ]
    return read_document(joined, request, format, stem)


FORMAT = Format(
    "JSON",
    [".json", ".jsonl", ".ndjson"],
    lambda source: source.is_json,
    _read,
    _holds_poses,
    is_frame=lambda source: source.size < MAX_FRAME_BYTES and is_one_frame(source.json()),
    read_frames=lambda frames, request: read_frames(
        each(frames, Source.json), request, "json", frames[0][1].parent.name
    ),
    mapped=True,
)
