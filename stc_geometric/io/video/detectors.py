"""BlazePose's detectors, which say where to look for a body or a hand."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from stc_geometric.io.video.networks import Crop, Network

SAME = 0.3  # boxes that overlap by more than this share of their union are one detection


class Detection(NamedTuple):
    """A box and its key points, as complex points of the picture."""

    score: float
    center: complex
    size: float
    points: np.ndarray


class Detector(NamedTuple):
    """A single-shot network with an input of ``size`` pixels, and its ``(stride, anchors in a cell)`` grids."""

    network: Network
    size: int
    grids: tuple[tuple[int, int], ...]

    def __call__(self, picture: np.ndarray, view: Crop) -> list[Detection]:
        """What scores above a half within ``view``, best first."""
        offsets, logits = self.network(picture, view)
        found = np.flatnonzero(logits[:, 0] > 0)
        scores = expit(logits[found, 0])
        values = offsets[found].reshape(len(found), offsets.shape[1] // 2, 2) / self.size
        sizes = np.abs(values[:, 1])
        points = np.delete(values, 1, axis=1) + _anchors(self.size, self.grids)[found, None]
        low, high, area = points[:, 0] - sizes / 2, points[:, 0] + sizes / 2, sizes.prod(-1)
        detections, left = [], scores.copy()
        while left.any():
            best = left.argmax()
            shared = (np.minimum(high, high[best]) - np.maximum(low, low[best])).clip(0).prod(-1)
            weight = left * (shared >= SAME * (area + area[best] - shared))
            center, *keys = view.place(np.average(points, 0, weight))
            size = np.average(sizes, 0, weight).max() * abs(view.side)
            detections.append(Detection(scores[best], center, size, np.array(keys)))
            left -= weight
        return detections


@cache
def _anchors(size: int, grids: tuple[tuple[int, int], ...]) -> np.ndarray:
    cells = [(size // stride, count) for stride, count in grids]
    return np.concatenate([(np.indices((n, n)).T.reshape(-1, 2).repeat(k, 0) + 0.5) / n for n, k in cells])


BODY = Detector(Network("pose_detection.tflite", (0, 1), -1.0, smear=False), 224, ((8, 2), (16, 2), (32, 6)))
PALM = Detector(Network("palm_detection_full.tflite", (0, 1), smear=False), 192, ((8, 2), (16, 6)))
