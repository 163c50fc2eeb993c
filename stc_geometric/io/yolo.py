"""Ultralytics YOLO-pose: a text file per frame, or the JSON of ``Results.to_json``."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.layouts import by_count
from stc_geometric.io.recording import Recording, assemble, numbers
from stc_geometric.skeleton import Skeleton

BOX = 5  # class, centre, width and height come before the joints


def rows(content: bytes) -> list[list[float]]:
    """The people of one text file. A second run into the same folder appends them again."""
    lines = dict.fromkeys(tuple(line.split()) for line in content.splitlines() if line.strip())
    try:
        found = [list(map(float, line)) for line in lines]
    except ValueError:
        raise InputError(
            "expected a YOLO row of numbers on each line. Export it again or remove it."
        ) from None
    if any(len(row) < BOX + 4 for row in found):
        raise InputError("a row has no joints: it is cut short, or not the output of a YOLO pose model.")
    return found


def read_rows(frames: Sequence[tuple[int, list[list[float]]]], skeleton: Skeleton | None) -> Recording:
    """Reads numbered results of :func:`rows`."""
    poses = [(number, row) for number, found in frames for row in found]
    lengths = {len(row): number for number, row in poses} or {BOX + 51: 0}
    shortest, longest = min(lengths), max(lengths)
    # After the joints come the box's confidence, the track id, both or neither.
    shapes = [(17, 3), *((skeleton.num_joints, n) for n in (3, 2) if skeleton), (17, 2)]
    joints, width = next(
        (shape for shape in shapes if 0 <= shortest - BOX - shape[0] * shape[1] <= 2),
        ((shortest - BOX) // 3, 3),
    )
    end = BOX + joints * width
    if longest > min(shortest + 1, end + 2):
        raise InputError(
            f"a row of frame {lengths[shortest]} has {shortest} values, but one of frame {lengths[longest]} "
            f"has {longest}. One is cut short, or they come from different models."
        )
    last = [row[-1] if len(row) == longest > end else None for _, row in poses]
    tracked = all(value is None or value.is_integer() for value in last)
    points = np.array([row[BOX:end] for _, row in poses]).reshape(-1, joints, width)
    identities = last if tracked else None
    return _recording(points, [number for number, _ in poses], [number for number, _ in frames], identities)


def is_detection(value: Any) -> bool:
    joints = value.get("keypoints") if isinstance(value, dict) else None
    return isinstance(joints, dict) and isinstance(joints.get("x"), list)


def detections(frame: Any) -> list[dict[str, Any]]:
    """The people of one frame: ``to_json``'s list, or a script's object around it or around one of them."""
    if is_detection(frame):
        return [frame]
    if isinstance(frame, dict):
        return [
            item
            for value in frame.values()
            if isinstance(value, list)
            for item in value
            if is_detection(item)
        ]
    if not all(map(is_detection, frame or ())):
        raise InputError('expected YOLO detections with "keypoints". Export it again with a pose model.')
    return frame or []


def read_detections(frames: Sequence[tuple[int, list[dict[str, Any]]]]) -> Recording:
    """Reads numbered results of :func:`detections`."""
    poses = [(number, person) for number, found in frames for person in found]
    keys = ("x", "y", "visible") if not poses or "visible" in poses[0][1]["keypoints"] else ("x", "y")
    values = [[person["keypoints"][key] for key in keys] for _, person in poses]
    points = numbers(values, "keypoints", -1, len(keys), -1).swapaxes(1, 2)
    identities = [person.get("track_id") for _, person in poses]
    return _recording(points, [number for number, _ in poses], [number for number, _ in frames], identities)


def _recording(
    points: np.ndarray, frames: list[int], listed: list[int], identities: list[Any] | None
) -> Recording:
    x = points[..., :2]
    # Some releases move a doubtful joint to 0, 0 but keep its score.
    score = points[..., 2] * x.any(-1) if points.shape[2] == 3 else None
    skeleton = by_count(x.shape[1], "coco17", "hand21")
    return assemble("yolo", x, score, skeleton, frames, listed=listed, identities=identities, guessed=True)
