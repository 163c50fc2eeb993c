"""JSON in which each joint is an object with ``x`` and ``y``, as scripts save MediaPipe and MoveNet."""

from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.layouts import by_count, by_labels
from stc_geometric.io.recording import Recording, assemble, numbers
from stc_geometric.skeleton import Skeleton

POSE_KEYS = (
    "keypoints",
    "landmarks",
    "pose_landmarks",
    "pose_world_landmarks",
    "world_landmarks",
    "pose",
    "poses",
)
SCORE_KEYS = ("visibility", "score", "confidence", "presence")


def is_joint(value: Any) -> bool:
    return isinstance(value, dict) and "x" in value and "y" in value


def format_name(joints: int, otherwise: str) -> str:
    """Scripts write these files, so only the joint count tells which estimator ran."""
    return "mediapipe" if joints in (21, 33) else otherwise


def usable_score(score: np.ndarray, field: str) -> np.ndarray | None:
    """MediaPipe leaves the visibility at 0 throughout where a model does not estimate it."""
    return None if field.startswith("v") and not (score > 0).any() else score


def unwrap(entry: Any) -> Any:
    """What an object holds under ``keypoints`` or a key like it; anything else as it is."""
    return (
        next((entry[key] for key in POSE_KEYS if key in entry), entry) if isinstance(entry, dict) else entry
    )


def _poses(entry: Any, depth: int = 0) -> list[list[dict[str, Any]]]:
    """The poses of one frame, however the script wrapped them. Each is a list of joints."""
    if isinstance(entry, dict) and depth < 4:
        if (inner := unwrap(entry)) is not entry:
            return _poses(inner, depth + 1)
        if joints := [{**joint, "name": name} for name, joint in entry.items() if is_joint(joint)]:
            return [joints]
        if not any(value and isinstance(value, list | dict) for value in entry.values()):
            return []  # only a frame number or a time
    elif isinstance(entry, list) and depth < 4:
        if entry and is_joint(entry[0]):
            return [entry]
        return [pose for item in entry for pose in _poses(item, depth + 1)]
    elif entry is None:
        return []
    raise InputError(
        'expected each frame as {"keypoints": [{"x": ..., "y": ...}, ...]}, or another known pose format. '
        "Name each joint's x and y, or save a .npy array."
    )


def read_landmarks(frames: list[tuple[Any, Any]]) -> Recording | None:
    """Reads numbered frames. Returns ``None`` if nothing in them speaks of poses."""
    listed = [number for number, _ in frames]
    found = [(number, pose) for number, entry in frames for pose in _poses(entry)]
    if not found:
        if not any(isinstance(entry, dict) and entry.keys() & POSE_KEYS for _, entry in frames):
            return None
        return assemble("json", np.zeros((0, 0, 2)), np.zeros((0, 0)), None, [], listed=listed)

    poses = [pose for _, pose in found]
    sample = next((joint for pose in poses for joint in pose if joint["x"] is not None), poses[0][0])
    axes = ["x", "y"] if sample.get("z") is None else ["x", "y", "z"]
    scores = [key for key in SCORE_KEYS if sample.get(key) is not None][:1]
    skeleton: Skeleton | None = None
    if label := next((key for key in ("name", "id", "index") if sample.get(key) is not None), None):
        names, poses = _aligned(poses, label, dict.fromkeys(axes + scores))
        skeleton, order = by_labels(names)
        poses = [[pose[index] for index in order] for pose in poses]
    if len(counts := {len(pose) for pose in poses}) > 1:
        raise InputError(f"its poses have between {min(counts)} and {max(counts)} joints. Export it again.")
    joints = counts.pop()
    values = numbers(list(chain.from_iterable(map(itemgetter(*axes, *scores), chain(*poses)))), "joints", -1)
    values = values.reshape(len(poses), joints, -1)
    movenet = joints == 17 and len(axes) == 2
    skeleton = skeleton or by_count(joints, "mediapipe33", "hand21", *(["coco17"] if movenet else []))
    score = usable_score(values[..., -1], scores[0]) if scores else None
    format = "movenet" if movenet else format_name(joints, "json")
    return assemble(format, values[..., : len(axes)], score, skeleton, [n for n, _ in found], listed=listed)


def _aligned(poses: list[Any], label: str, absent: dict[str, None]) -> tuple[list[str], list[Any]]:
    """Puts labelled joints in one order. Scripts leave out the joints that they do not trust."""
    labelled = [{str(joint[label]): joint for joint in pose} for pose in poses]
    if any(len(joints) != len(pose) for joints, pose in zip(labelled, poses, strict=True)):
        raise InputError(f"two joints of one pose have the same {label}. Export it again.")
    names = list(dict.fromkeys(name for joints in labelled for name in joints))
    limits.check(len(names), limits.MAX_JOINTS, "joints")
    limits.check_shape(1, len(poses), len(names), len(absent))
    return names, [[joints.get(name, absent) for name in names] for joints in labelled]
