"""JSON in which each joint is an object with ``x`` and ``y``, as scripts save MediaPipe and MoveNet."""

from operator import itemgetter
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.layouts import by_count, by_names
from stc_geometric.io.recording import Recording, assemble, numbers
from stc_geometric.skeleton import Skeleton

POSE_KEYS = ("keypoints", "landmarks", "pose_landmarks", "pose_world_landmarks", "world_landmarks", "pose", "poses")  # fmt: skip
FRAME_KEYS = ("frame", "frame_id", "frame_index", "frame_idx", "frame_number", "frame_num", "frame_no")
SCORE_KEYS = ("visibility", "score", "confidence", "presence")


def _is_joint(value: Any) -> bool:
    return isinstance(value, dict) and "x" in value and "y" in value


def _poses(entry: Any, depth: int = 0) -> list[list[dict[str, Any]]]:
    """The poses of one frame, however the script wrapped them. Each is a list of joints."""
    if not entry:
        return []
    if isinstance(entry, dict) and depth < 4:
        if (key := next((key for key in POSE_KEYS if key in entry), None)) is not None:
            return _poses(entry[key], depth + 1)
        if joints := [{**joint, "name": name} for name, joint in entry.items() if _is_joint(joint)]:
            return [joints]
        if not any(isinstance(value, list | dict) for value in entry.values()):
            return []  # only a frame number or a time
    if isinstance(entry, list) and depth < 4:
        if _is_joint(entry[0]):
            return [entry]
        return [pose for item in entry for pose in _poses(item, depth + 1)]
    raise InputError(
        "expected each frame to hold joints with the fields x and y. See docs/formats.md for the formats read."
    )


def read_landmarks(entries: list[Any]) -> Recording:
    """Reads a list of frames."""
    if _is_joint(entries[0]):
        entries = [entries]  # a single image
    described = next((entry for entry in entries if entry and isinstance(entry, dict)), {})
    key = next((key for key in FRAME_KEYS if key in described), None)
    if key:
        entries = [entry for entry in entries if entry]
    listed = [entry[key] for entry in entries] if key else list(range(len(entries)))
    found = [(frame, pose) for frame, entry in zip(listed, entries, strict=True) for pose in _poses(entry)]
    if not found:
        if not any(key in described for key in POSE_KEYS):
            raise InputError("it holds no poses. See docs/formats.md for the formats read.")
        return assemble("landmarks", np.zeros((0, 0, 2)), None, None, [], listed=listed)

    sample = found[0][1]
    axes = ["x", "y", "z"] if sample[0].get("z") is not None else ["x", "y"]
    scores = [key for key in SCORE_KEYS if sample[0].get(key) is not None][:1]
    label = next((key for key in ("name", "id", "index") if key in sample[0]), None)
    fields = itemgetter(*axes, *scores)
    poses = [pose for _, pose in found]
    skeleton: Skeleton | None = None
    if label:
        names, poses = _aligned(poses, label, dict.fromkeys(axes + scores))
        if not all(name.isdigit() for name in names):
            skeleton, order = by_names(names)
        else:
            order = sorted(range(len(names)), key=lambda index: int(names[index]))
        poses = [[pose[index] for index in order] for pose in poses]
    if len(counts := {len(pose) for pose in poses}) > 1:
        raise InputError(f"its poses have between {min(counts)} and {max(counts)} joints. Export it again.")
    values = numbers([value for pose in poses for joint in pose for value in fields(joint)], "joints", -1)
    values = values.reshape(len(poses), -1, len(axes) + len(scores))
    usual = ("coco17",) if len(axes) == 2 else ()
    skeleton = skeleton or by_count(values.shape[1], "mediapipe33", "hand21", *usual)
    format = {17: "movenet", 21: "mediapipe", 33: "mediapipe"}.get(values.shape[1], "landmarks")
    # MediaPipe leaves the visibility at 0 throughout where a model does not estimate it.
    unset = scores == ["visibility"] and not values[..., -1].any()
    score = values[..., -1] if scores and not unset else None
    frames = [frame for frame, _ in found]
    return assemble(format, values[..., : len(axes)], score, skeleton, frames, listed=listed)


def _aligned(poses: list[Any], label: str, absent: dict[str, None]) -> tuple[list[str], list[Any]]:
    """Puts labelled joints in one order. Scripts leave out the joints that they do not trust."""
    labelled = [{str(joint[label]): joint for joint in pose} for pose in poses]
    if any(len(joints) != len(pose) for joints, pose in zip(labelled, poses, strict=True)):
        raise InputError(f"two joints of one pose have the same {label}. Export it again.")
    names = list(dict.fromkeys(name for joints in labelled for name in joints))
    limits.check(len(names), limits.MAX_JOINTS, "joints")
    limits.check_shape(1, len(poses), len(names), len(absent))
    return names, [[joints.get(name, absent) for name in names] for joints in labelled]
