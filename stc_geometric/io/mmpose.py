"""The JSON of MMPose's demo scripts and of its inferencer."""

from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.layouts import by_count, by_names
from stc_geometric.io.recording import Recording, assemble, numbers
from stc_geometric.io.source import notify

MIN_UNDETECTED_SCORE = 0.3  # MMPose's own threshold for drawing a joint
_LAYOUTS = {2: ("coco17", "halpe26", "wholebody133", "halpe136", "hand21"), 3: ("h36m17",)}


def read_mmpose(entries: list[dict[str, Any]], meta: dict[str, Any] | None = None) -> Recording:
    """Reads a list of frames, or the instances of one image, with the demo scripts' ``meta_info``."""
    if not entries or "instances" not in entries[0]:
        entries = [{"frame_id": 0, "instances": entries}]
    poses = [(e["frame_id"], person) for e in entries for person in e["instances"] if not _is_false(person)]
    x = numbers([person["keypoints"] for _, person in poses], "keypoints", -1, -1, -1)
    scored = not poses or "keypoint_scores" in poses[0][1]
    score = numbers([person["keypoint_scores"] for _, person in poses], "scores", -1, -1) if scored else None

    names = (meta or {}).get("keypoint_id2name")
    skeleton = by_count(x.shape[1], *_LAYOUTS.get(x.shape[2] or 2, ()))
    if meta and names:
        joints = [names[str(index)] for index in range(len(names))]
        if poses and len(joints) != x.shape[1]:
            raise InputError(f"its meta_info names {len(joints)} joints, but its poses have {x.shape[1]}.")
        links = meta.get("skeleton_links", ())
        skeleton, order = by_names(joints, links["__ndarray__"] if isinstance(links, dict) else links)
        if poses and order != sorted(order):
            x, score = x[:, order], None if score is None else score[:, order]

    recording = assemble(
        "mmpose",
        x,
        score,
        skeleton,
        [frame for frame, _ in poses],
        listed=[entry["frame_id"] for entry in entries],
        identities=[None if (who := person.get("track_id", -1)) == -1 else who for _, person in poses],
        guessed=not names,
    )
    if not names and skeleton and skeleton.num_joints == 17:
        notify(
            f"MMPose's inferencer does not name its joints; these 17 are taken as {skeleton.name}. "
            "For another model, such as one of animals, pass --skeleton FILE.json."
        )
    if len(recording.x) > 1 and x.shape[2] == 3 and np.abs(x[:, 0, :2]).max() < 0.05:
        notify(
            "MMPose's 3D poses all stand at the origin, so people are linked across frames by posture alone "
            "and may swap slots. For reliable tracks, read its 2D output."
        )
    return recording


def _is_false(person: dict[str, Any]) -> bool:
    """Where the detector finds nobody, MMPose takes the whole image as a sure box and makes up a pose."""
    return (
        person.get("bbox_score") == 1
        and np.ravel(person.get("bbox", ()))[:2].tolist() == [0, 0]
        and np.mean(person.get("keypoint_scores", 1)) < MIN_UNDETECTED_SCORE
    )
