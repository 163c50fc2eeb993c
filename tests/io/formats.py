"""One writer for every format, behind one signature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stc_geometric import Skeleton
from tests.io import writers as w


def scene(people, frames, joints, channels=2, seed=0):
    """[M, T, V, C] in pixels: people who stand apart."""
    return np.stack(
        [100 * w.person(frames, joints, channels, seed + m, at=3 * m) + 200 for m in range(people)]
    )


def assert_same_people(found, expected):
    """Equal but for the order of the slots."""
    found = np.asarray(found)
    assert found.shape == expected.shape and found.dtype == np.float32
    order = [np.abs(found - person).sum((1, 2, 3)).argmin() for person in expected]
    np.testing.assert_allclose(found[order], expected, rtol=1e-5)


class Format(NamedTuple):
    write: Callable
    layout: str
    people: int
    channels: int
    scored: bool
    skeleton_argument: str | None = None

    @property
    def joints(self):
        return Skeleton.named(self.layout).num_joints


def _npy(path, x):
    np.save(path, x)
    return path.with_suffix(".npy")


def _deeplabcut(path, x):
    return w.write_deeplabcut(path, x, Skeleton.named("sbu15").joints, ["a", "b"])


FORMATS = {
    "ntu": Format(w.write_ntu, "ntu25", 3, 3, False),
    "ucla": Format(lambda path, x: w.write_ucla(path, x[0]), "ucla20", 1, 3, False),
    "sbu": Format(w.write_sbu, "sbu15", 2, 3, False),
    "kinetics": Format(w.write_kinetics, "openpose18", 2, 2, True),
    "openpose": Format(w.write_openpose, "body25", 2, 2, True),
    "alphapose": Format(w.write_alphapose, "halpe26", 2, 2, True),
    "mmpose": Format(lambda path, x: w.write_json(path, w.mmpose_frames(x)), "h36m17", 2, 3, True),
    "yolo-text": Format(lambda path, x: w.write_yolo(path, x, confidence=True), "coco17", 2, 2, True),
    "yolo-json": Format(lambda path, x: w.write_json(path, w.yolo_frames(x)), "coco17", 2, 2, True),
    "movenet": Format(w.write_movenet, "coco17", 1, 2, True),
    "mediapipe-wide": Format(lambda path, x: w.write_wide_csv(path, x[0]), "mediapipe33", 1, 3, True),
    "mediapipe-long": Format(w.write_long_csv, "mediapipe33", 1, 2, False),
    "deeplabcut": Format(_deeplabcut, "sbu15", 2, 2, True),
    "npy": Format(_npy, "ntu25", 2, 3, False, "ntu25"),
}
