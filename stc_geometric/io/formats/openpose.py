"""OpenPose's JSON, one document per frame, as files or as a script joined them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.documents import OBJECT, Stack
from stc_geometric.io.formats.format import Format, Frames, Request, each
from stc_geometric.io.formats.joined import numbered_frames
from stc_geometric.io.layouts import by_count
from stc_geometric.io.recording import Recording, assemble, triples
from stc_geometric.io.source import Source

_KEYS = ("pose_keypoints_2d", "pose_keypoints", "body_parts", "joints")  # newest first
_PEOPLE = re.compile(rb'"(people|bodies)"\s*:\s*\[')
_POSE = re.compile(rb'"(pose_keypoints(_[23]d)?|body_parts|joints)"\s*:\s*\[\s*[\d\]-]')
_FRAME = re.compile(rb'\s*\{[^\[{]*"(people|bodies)"\s*:\s*\[')
_NOSE, _NECK, _SHOULDERS = 0, 1, [2, 5]  # in openpose18


def recognise(source: Source) -> bool:
    if not source.mentions("people", "bodies") or not _PEOPLE.search(source.head):
        return False
    somebody = re.search(rb'"(people|bodies)"\s*:\s*\[\s*[^\]\s]', source.head)
    return bool(
        _POSE.search(source.head) if somebody else source.mentions("version") or _FRAME.match(source.head)
    )


def is_frame(document: Any) -> bool:
    return isinstance(document, OBJECT) and isinstance(document.get("people", document.get("bodies")), list)


def _people(document: Any) -> list[tuple[list[float], int, float | None]]:
    """Each person's flat values, how many of them a joint has, and who it is."""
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
            found.append((flat, width, identity if identity >= 0 else None))
    return found


def _recording(frames: Iterable[tuple[Any, list[Any]]], format: str) -> Recording:
    poses, numbers, listed, identities, widths = Stack("keypoints"), [], [], [], set()
    for number, people in frames:
        listed.append(number)
        for flat, width, identity in people:
            poses.add(flat)
            numbers.append(number)
            identities.append(identity)
            widths.add(width)
    if len(widths) > 1:
        raise InputError("some of its people are 3D and others 2D. Export it again.")
    x, score = triples(poses.array(-1), "keypoints", max(widths, default=3))
    skeleton = by_count(x.shape[1], "body25", "openpose18")
    recording = assemble(format, x, score, skeleton, numbers, listed=listed, identities=identities)
    if format == "alphapose" and recording.score is not None and recording.x.shape[2] == 18:
        _mend_neck(recording.x, recording.score)
    return recording.knowing(up=1)


def _mend_neck(x: np.ndarray, score: np.ndarray) -> None:
    """With a Halpe model AlphaPose puts the top of the head where the neck belongs: beyond the nose."""
    middle, shoulders = x[:, :, _SHOULDERS].mean(2), score[:, :, _SHOULDERS].min(2)
    seen = (shoulders > 0) & (score[:, :, _NOSE] > 0) & (score[:, :, _NECK] > 0)
    nose, neck = (x[:, :, _NOSE] - middle)[seen], (x[:, :, _NECK] - middle)[seen]
    if seen.any() and ((neck * nose).sum(-1) > (nose * nose).sum(-1)).mean() > 0.75:
        x[:, :, _NECK], score[:, :, _NECK] = middle * (shoulders > 0)[..., None], shoulders


def read_documents(frames: Iterable[tuple[Any, Any]], format: str = "openpose") -> Recording:
    return _recording(((number, _people(frame) if frame else []) for number, frame in frames), format)


def read_files(frames: Frames, _: Request, format: str = "openpose") -> Recording:
    return _recording(each(frames, lambda source: _people(source.json())), format)


def holds_a_frame(source: Source) -> bool:
    return _FRAME.match(source.head) is not None and len(_PEOPLE.findall(source.head)) == 1


def _read(source: Source, _: Request) -> Recording:
    return read_documents(numbered_frames(source.json(), is_frame))


FORMAT = Format("OpenPose", [".json"], recognise, _read, is_frame=holds_a_frame, read_frames=read_files)
