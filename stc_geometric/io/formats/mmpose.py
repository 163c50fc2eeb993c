"""The JSON of MMPose's demo scripts and of its inferencer."""

import re
from collections.abc import Iterable
from itertools import filterfalse
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.documents import LIST, OBJECT, Stack
from stc_geometric.io.formats.format import Format, Frames, Request, each
from stc_geometric.io.formats.joined import numbered_frames
from stc_geometric.io.layouts import by_count, by_names
from stc_geometric.io.recording import Recording, assemble
from stc_geometric.io.source import Source, notify

MIN_UNDETECTED_SCORE = 0.3  # MMPose's own threshold for drawing a joint
_LAYOUTS = {2: ("coco17", "halpe26", "wholebody133", "halpe136", "hand21"), 3: ("h36m17",)}
_FRAME = re.compile(rb'\s*\[\s*\{(?![^}]*"(frame\w*|instances)")')


def _recognise(source: Source) -> bool:
    return source.mentions("meta_info", "instance_info", "keypoint_scores") or (
        source.mentions("instances") and source.mentions("frame_id") and not source.mentions("x")
    )


def _is_instance(value: Any) -> bool:
    return isinstance(value, dict) and "keypoints" in value


def _instances(frame: Any) -> list[dict[str, Any]]:
    """A frame's people: MMPose's list, or an object around it or around one of them."""
    if _is_instance(frame):
        return [frame]
    return frame["instances"] if isinstance(frame, dict) else frame or []


def _read(source: Source, _: Request) -> Recording:
    document, meta = source.json(), None
    if isinstance(document, OBJECT) and "instance_info" in document:
        meta, document = document.get("meta_info"), document["instance_info"] or [[]]
    frames = numbered_frames(document, lambda value: isinstance(value, LIST) and _is_instance(value[0]))
    return _recording(((number, _instances(frame)) for number, frame in frames), meta)


def _read_files(frames: Frames, _: Request) -> Recording:
    return _recording(each(frames, lambda source: _instances(source.json())))


def _recording(
    found: Iterable[tuple[Any, list[dict[str, Any]]]], meta: dict[str, Any] | None = None
) -> Recording:
    points, scores, frames, listed, identities = Stack("keypoints"), Stack("scores"), list[Any](), [], []
    scored = True
    for number, people in found:
        listed.append(number)
        for person in filterfalse(_is_false, people):
            scored = scored if frames else "keypoint_scores" in person
            frames.append(number)
            identities.append(None if (who := person.get("track_id", -1)) == -1 else who)
            points.add(person["keypoints"])
            if scored:
                scores.add(person["keypoint_scores"])
    x, score = points.array(-1, -1), scores.array(-1) if scored else None

    names = (meta or {}).get("keypoint_id2name")
    skeleton = by_count(x.shape[1], *_LAYOUTS.get(x.shape[2] or 2, ()))
    if meta and names:
        joints = [names[str(index)] for index in range(len(names))]
        if frames and len(joints) != x.shape[1]:
            raise InputError(f"its meta_info names {len(joints)} joints, but its poses have {x.shape[1]}.")
        links = meta.get("skeleton_links", ())
        skeleton, order = by_names(joints, links["__ndarray__"] if isinstance(links, dict) else links)
        if frames and order != sorted(order):
            x, score = x[:, order], None if score is None else score[:, order]

    recording = assemble(
        "mmpose",
        x,
        score,
        skeleton,
        frames,
        listed=listed,
        identities=identities,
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
    return recording.knowing(up=2 if x.shape[2] == 3 else 1)


def _is_false(person: dict[str, Any]) -> bool:
    """Where the detector finds nobody, MMPose takes the whole image as a sure box and makes up a pose."""
    return (
        person.get("bbox_score") == 1
        and np.ravel(person.get("bbox", ()))[:2].tolist() == [0, 0]
        and np.mean(person.get("keypoint_scores", 1)) < MIN_UNDETECTED_SCORE
    )


FORMAT = Format(
    "MMPose",
    [".json"],
    _recognise,
    _read,
    is_frame=lambda source: _FRAME.match(source.head),
    read_frames=_read_files,
)
