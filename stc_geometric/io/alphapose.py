"""AlphaPose's results: the default list, and the forms keyed by image (open, cmu and PoseFlow)."""

from typing import Any

import numpy as np

from stc_geometric.io import openpose
from stc_geometric.io.layouts import by_count
from stc_geometric.io.recording import Recording, assemble, triples
from stc_geometric.io.source import number_images

_NOSE, _NECK, _SHOULDERS = 0, 1, [2, 5]  # in openpose18


def read_list(entries: list[dict[str, Any]], images: list[Any] | None = None) -> Recording:
    """Reads one entry per person and image. ``images`` also lists those with nobody in them."""
    number = number_images(images or [entry["image_id"] for entry in entries])
    x, score = triples([entry["keypoints"] for entry in entries], "keypoints")
    skeleton = by_count(x.shape[1], "coco17", "halpe26", "wholebody133", "halpe136", "hand21")
    # Without a tracker, idx is 0 for everybody, or a list of zeros.
    labels = [np.ravel(entry.get("idx", 0)).tolist() for entry in entries]
    tracked = any(any(label) for label in labels)
    identities = [label[0] if tracked and len(label) == 1 else None for label in labels]
    frames = [number[entry["image_id"]] for entry in entries]
    return assemble("alphapose", x, score, skeleton, frames, listed=[*number.values()], identities=identities)


def read_by_image(document: dict[str, Any]) -> Recording:
    if all(isinstance(people, list) for people in document.values()):
        entries = [{**person, "image_id": image} for image, people in document.items() for person in people]
        return read_list(entries, list(document))
    number = number_images(document)
    frames = [(number[image], openpose.people(frame)) for image, frame in document.items()]
    recording = openpose.read_openpose(frames, "alphapose")
    if recording.score is not None and recording.x.shape[2] == 18:
        _mend_neck(recording.x, recording.score)
    return recording


def _mend_neck(x: np.ndarray, score: np.ndarray) -> None:
    """With a Halpe model these forms put the top of the head where the neck belongs: beyond the nose."""
    middle, shoulders = x[:, :, _SHOULDERS].mean(2), score[:, :, _SHOULDERS].min(2)
    seen = (shoulders > 0) & (score[:, :, _NOSE] > 0) & (score[:, :, _NECK] > 0)
    nose, neck = (x[:, :, _NOSE] - middle)[seen], (x[:, :, _NECK] - middle)[seen]
    if seen.any() and ((neck * nose).sum(-1) > (nose * nose).sum(-1)).mean() > 0.75:
        x[:, :, _NECK], score[:, :, _NECK] = middle * (shoulders > 0)[..., None], shoulders
