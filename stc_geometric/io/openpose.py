"""OpenPose's JSON, one document per frame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.layouts import by_count
from stc_geometric.io.recording import Recording, assemble, triples

_KEYS = ("pose_keypoints_2d", "pose_keypoints", "body_parts", "joints")  # newest first


def is_frame(document: Any) -> bool:
    return isinstance(document, dict) and isinstance(document.get("people", document.get("bodies")), list)


def people(document: Any) -> list[dict[str, Any]]:
    """The people of one frame, each with ``flat`` values, their ``width`` per joint and an ``identity``."""
    if not is_frame(document):
        raise InputError('expected an OpenPose frame, {"people": [...]}. Export it again or remove it.')
    found = []
    for person in document.get("people", document.get("bodies")):
        spatial = person.get("pose_keypoints_3d")
        key = next((key for key in _KEYS if key in person), _KEYS[0])
        identity = float(np.ravel(person.get("person_id", -1))[0])
        if flat := spatial or person[key]:
            width = 4 if spatial else 3
            if len(flat) % width:
                raise InputError(f"expected {width} values per joint, found {len(flat)} in all.")
            found.append({"flat": flat, "width": width, "identity": identity if identity >= 0 else None})
    return found


def read_openpose(frames: Sequence[tuple[int, list[dict[str, Any]]]], format: str = "openpose") -> Recording:
    """Reads numbered results of :func:`people`."""
    poses = [(number, person) for number, found in frames for person in found]
    if len(widths := {person["width"] for _, person in poses} or {3}) > 1:
        raise InputError("some of its people are 3D and others 2D. Export it again.")
    x, score = triples([person["flat"] for _, person in poses], "keypoints", widths.pop())
    return assemble(
        format,
        x,
        score,
        by_count(x.shape[1], "body25", "openpose18"),
        [number for number, _ in poses],
        listed=[number for number, _ in frames],
        identities=[person["identity"] for _, person in poses],
    )
