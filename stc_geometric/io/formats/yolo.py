"""Ultralytics YOLO-pose: a text file per frame, or what ``Results.to_json`` and ``to_csv`` write."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.documents import LIST, Stack, parse_json
from stc_geometric.io.formats.format import Format, each
from stc_geometric.io.formats.joined import numbered_frames
from stc_geometric.io.layouts import by_count
from stc_geometric.io.recording import Recording, assemble
from stc_geometric.io.source import HEAD_BYTES, Source
from stc_geometric.io.tables.cells import cell_records
from stc_geometric.io.tables.columns import is_frame_name
from stc_geometric.io.tables.table import Table
from stc_geometric.skeleton import Skeleton

BOX = 5  # class, centre, width and height come before the joints
MAX_ROWS = 300  # the most that Ultralytics detects in an image
_ROW = re.compile(rb"\s*\d+([ \t]+(0|1|[01]\.\d*|\d\.?\d*e-\d+)){4}([ \t]+(-?\d[\d.e+-]*|nan)){6}")
_DETECTION = re.compile(rb"""keypoints\\?"\s*:\s*\{\s*\\?"(x|y|visible)\\?"\s*:\s*\[""")
_FRAME = re.compile(rb'\s*\[\s*\{(?![^}]*"frame)')


def _recognise_text(source: Source) -> bool:
    """A table with a frame number or a class in its first column has more rows, or one that counts up."""
    if source.suffix in (".csv", ".tsv") or not _ROW.match(source.head):
        return False
    lines = source.head.splitlines()
    classes = {line.split()[0] for line in lines[:8] if line.strip()}
    return source.size < MAX_ROWS * len(lines[0]) + HEAD_BYTES and len(classes) < 3


def _rows(source: Source) -> list[list[float]]:
    """The people of one text file. A second run into the same folder appends them again."""
    lines = dict.fromkeys(tuple(line.split()) for line in source.content().splitlines() if line.strip())
    try:
        found = [list(map(float, line)) for line in lines]
    except ValueError:
        raise InputError(
            "expected a YOLO row of numbers on each line. Export it again or remove it."
        ) from None
    if any(len(row) < BOX + 4 for row in found):
        raise InputError("a row has no joints: it is cut short, or not the output of a YOLO pose model.")
    return found


def _read_rows(found: Iterable[tuple[int, list[list[float]]]], skeleton: Skeleton | None) -> Recording:
    frames = [(number, [np.array(row) for row in rows]) for number, rows in found]
    poses = [(number, row) for number, rows in frames for row in rows]
    lengths = {len(row): number for number, row in poses} or {BOX + 51: 0}
    shortest, longest = min(lengths), max(lengths)
    # After the joints come the box's confidence, the track id, both or neither.
    shapes = [
        (17, 3),
        *((skeleton.num_joints, n) for n in (3, 2) if skeleton),
        (17, 2),
        ((shortest - BOX) // 3, 3),
    ]
    sample = np.array([row[:shortest] for _, row in poses[:50]]).reshape(-1, shortest)
    joints, width = max(
        (shape for shape in shapes if 0 <= shortest - BOX - shape[0] * shape[1] <= 2),
        key=lambda shape: _inside_box(sample, *shape),
    )
    end = BOX + joints * width
    if longest > min(shortest + 1, end + 2):
        raise InputError(
            f"a row of frame {lengths[shortest]} has {shortest} values, but one of frame {lengths[longest]} "
            f"has {longest}. One is cut short, or they come from different models."
        )
    last = [float(row[-1]) if len(row) == longest > end else None for _, row in poses]
    tracked = all(value is None or value.is_integer() for value in last)
    points = np.array([row[BOX:end] for _, row in poses]).reshape(-1, joints, width)
    identities = last if tracked else None
    return _recording(points, [number for number, _ in poses], [number for number, _ in frames], identities)


def _inside_box(rows: np.ndarray, joints: int, width: int) -> float:
    """The share of joints, read in this way, that lie in their box: 17 pairs are as long as 12 triples."""
    x = rows[:, BOX : BOX + joints * width].reshape(-1, joints, width)[..., :2]
    inside = (np.abs(x - rows[:, None, 1:3]) <= 0.6 * rows[:, None, 3:5]).all(-1)
    return float(inside.sum() / max(x.any(-1).sum(), 1))


def _is_detection(value: Any) -> bool:
    joints = value.get("keypoints") if isinstance(value, dict) else None
    return isinstance(joints, dict) and isinstance(joints.get("x"), list)


def _detections(frame: Any) -> list[dict[str, Any]]:
    """The people of one frame: ``to_json``'s list or text, or a script's object around it or one of them."""
    if isinstance(frame, str):
        frame = parse_json(frame.encode())
    if _is_detection(frame):
        return [frame]
    if isinstance(frame, dict):
        return [
            item
            for value in frame.values()
            if isinstance(value, list)
            for item in value
            if _is_detection(item)
        ]
    if not all(map(_is_detection, frame or ())):
        raise InputError('expected YOLO detections with "keypoints". Export it again with a pose model.')
    return frame or []


def _read_detections(found: Iterable[tuple[Any, list[dict[str, Any]]]]) -> Recording:
    points, frames, listed, identities = Stack("keypoints"), list[Any](), [], []
    keys = ["x", "y", "visible"]
    for number, people in found:
        listed.append(number)
        for person in people:
            keys = keys if frames or "visible" in person["keypoints"] else keys[:2]
            points.add([person["keypoints"][key] for key in keys])
            frames.append(number)
            identities.append(person.get("track_id"))
    return _recording(points.array(len(keys), -1).swapaxes(1, 2), frames, listed, identities)


def _read_document(document: Any) -> Recording:
    frames = numbered_frames(document, lambda value: isinstance(value, LIST) and _is_detection(value[0]))
    return _read_detections((number, _detections(frame)) for number, frame in frames)


def _recognise_csv(source: Source) -> bool:
    header = {cell.lower() for row in source.grid.head[:1] for cell in row} if source.is_text else set()
    return header >= {"confidence", "box", "keypoints"}


def _csv_rows(source: Source) -> list[dict[str, Any]]:
    """``to_csv`` covers one image. Where pandas wrote it and a script joined many, the index starts again in each."""
    names = [name.lower() for name in source.grid.head[0]]
    rows = list(cell_records(Table.below(source.grid, 1, names, source))) if len(source.grid.head) > 1 else []
    images = np.cumsum([str(row.get("")) == "0" for row in rows]).tolist()
    if max(images, default=0) > 1 and not any(map(is_frame_name, names)):
        rows = [row | {"frame": image} for image, row in zip(images, rows, strict=True)]
    return [row for row in rows if _is_detection(row)]


def _recording(
    points: np.ndarray, frames: list[Any], listed: list[Any], identities: list[Any] | None
) -> Recording:
    x = points[..., :2]
    # Some releases move a doubtful joint to 0, 0 but keep its score.
    score = points[..., 2] * x.any(-1) if points.shape[2] == 3 else None
    skeleton = by_count(x.shape[1], "coco17", "hand21")
    return assemble("yolo", x, score, skeleton, frames, listed=listed, identities=identities, guessed=True)


TEXT = Format(
    "YOLO-pose",
    [".txt"],
    _recognise_text,
    lambda source, request: _read_rows([(0, _rows(source))], request.skeleton),
    is_frame=lambda _: True,
    read_frames=lambda frames, request: _read_rows(each(frames, _rows), request.skeleton),
)
JSON = Format(
    "YOLO-pose",
    [".json"],
    lambda source: source.is_json and _DETECTION.search(source.head),
    lambda source, _: _read_document(source.json()),
    is_frame=lambda source: _FRAME.match(source.head),
    read_frames=lambda frames, _: _read_detections(each(frames, lambda source: _detections(source.json()))),
)
CSV = Format(
    "YOLO-pose",
    [".csv"],
    _recognise_csv,
    lambda source, _: _read_document(_csv_rows(source)),
    is_frame=lambda source: not any(is_frame_name(key) for row in _csv_rows(source)[:1] for key in row),
    read_frames=lambda frames, _: _read_detections(each(frames, lambda s: _csv_rows(s) if s.is_text else [])),
)
