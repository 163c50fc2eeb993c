"""AlphaPose's results: the default list, the forms keyed by image (open, cmu and PoseFlow), and ``sep-json/``."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from stc_geometric.io.clock import number_images
from stc_geometric.io.documents import LIST, Stack
from stc_geometric.io.formats import openpose
from stc_geometric.io.formats.format import Format, Frames, Request
from stc_geometric.io.layouts import by_count
from stc_geometric.io.recording import Recording, assemble, triples
from stc_geometric.io.source import Source

_FLAT = re.compile(rb'"keypoints"\s*:\s*\[\s*[\dNn-]')
_BY_IMAGE = re.compile(rb'\s*\{\s*"[^"]*\d[^"]*"\s*:\s*(\[|\{[^\[{]*"(people|bodies)")')


def _recognise(source: Source) -> bool:
    if not source.is_json:
        return False
    if b'"AlphaPose v' in source.head:
        return True
    if _BY_IMAGE.match(source.head):
        return openpose.recognise(source) or (source.mentions("idx") and bool(_FLAT.search(source.head)))
    listed = source.head.lstrip().startswith(b"[") or not source.mentions("annotations", "images")
    return listed and source.mentions("image_id") and bool(_FLAT.search(source.head))


def _read_people(people: Iterable[tuple[Any, dict[str, Any]]], images: Iterable[Any] = ()) -> Recording:
    """Reads each person with the name of their image. ``images`` also lists those with nobody in them."""
    poses, names, labels = Stack("keypoints"), [], []
    for image, person in people:
        poses.add(person["keypoints"])
        names.append(image)
        labels.append(np.ravel(person.get("idx", 0)).tolist())
    number = number_images([*images, *names])
    x, score = triples(poses.array(-1), "keypoints")
    skeleton = by_count(x.shape[1], "coco17", "halpe26", "wholebody133", "halpe136", "hand21")
    # Without a tracker, idx is 0 for everybody, or a list of zeros.
    tracked = any(any(label) for label in labels)
    identities = [label[0] if tracked and len(label) == 1 else None for label in labels]
    frames = [number[name] for name in names]
    return assemble("alphapose", x, score, skeleton, frames, listed=[*number.values()], identities=identities)


def _read(source: Source, _: Request) -> Recording:
    document = source.json()
    if isinstance(document, LIST):
        recording = _read_people((entry["image_id"], entry) for entry in document)
    elif openpose.is_frame(document):
        recording = openpose.read_documents([(0, document)], "alphapose")
    elif isinstance(next(iter(document.values())), LIST):
        recording = _read_people(((image, p) for image, people in document.items() for p in people), document)
    else:
        number = number_images(document)
        recording = openpose.read_documents(
            ((number[image], f) for image, f in document.items()), "alphapose"
        )
    return recording.knowing(video=_video(source.path))


def _read_files(frames: Frames, request: Request) -> Recording:
    return openpose.read_files(frames, request, "alphapose").knowing(video=_video(frames[0][1].parent))


def _video(path: Path) -> str | None:
    """AlphaPose names its results alike for every video, so the folder that holds them stands for the video."""
    own = path.name == "sep-json" or path.name.lower().startswith("alphapose-results")
    return path.absolute().parent.name if own else None


FORMAT = Format(
    "AlphaPose", [".json"], _recognise, _read, is_frame=openpose.holds_a_frame, read_frames=_read_files
)
