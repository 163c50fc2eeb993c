"""BlazePose's landmark networks: the joints within a crop, and the crop for the next picture.

The constants are those of MediaPipe's graphs, with which the networks were trained.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from stc_geometric.io.video.networks import Crop, Network

BODY = Network("pose_landmark_full.tflite", (0, 1, 3))  # landmarks, presence, heat maps
HAND = Network("hand_landmark_full.tflite", (0, 1))
PRESENT = 0.5
CLEAR_BODY = 0.56  # the mean peak of the heat maps, which pillows and coats taken for people stay below
CLEAR_HAND = 0.9
_PALM = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]  # finger tips would make the crop restless
_WINDOW = np.arange(-3, 4)


class Body:
    """One person, followed from picture to picture. ``pose`` is ``[33, 4]``: x, y, z and visibility.

    ``clarity`` is how well it has ever been seen. From 1 on, it is beyond doubt.
    """

    def __init__(self, crop: Crop) -> None:
        self.crop, self.pose, self.clarity = crop, np.zeros((0, 4)), 0.0
        self._joints, self._guides = _OneEuro(0.05, 80), _OneEuro(0.01, 10)

    @staticmethod
    def around(hips: complex, crown: complex) -> Crop:
        """The crop of a body that fits the circle about ``hips`` through ``crown``."""
        return Crop(hips, 2.5j * (crown - hips))

    def follow(self, picture: np.ndarray, seconds: float) -> bool:
        """Moves to the next picture, and says whether the person is still there."""
        values, presence, heat = BODY(picture, self.crop)
        if not presence[0] > PRESENT:
            return False
        values = values.reshape(-1, 5)[:35]
        points = self.crop.place(_sharpened(values[:, :2] / 256, heat))
        x = np.stack([points.real, points.imag, values[:, 2] / 256 * abs(self.crop.side)], -1)
        size = max(2 * abs(points[34] - points[33]), 1)
        visible = expit(values[:33, 3].astype(float))
        if self.clarity < 1:
            peaks = expit(heat.max((0, 1))[:33])
            self.clarity = max(self.clarity, np.average(peaks, weights=visible) / CLEAR_BODY)
        if len(self.pose):
            visible = 0.1 * visible + 0.9 * self.pose[:, 3]
        self.pose = np.column_stack([self._joints(x[:33], seconds, size), visible])
        self.crop = Body.around(*self._guides(x[33:, :2], seconds, size) @ (1, 1j))
        return True


class Hand:
    """As :class:`Body`. ``pose`` is ``[21, 4]``: x, y, z and the hand's presence."""

    def __init__(self, crop: Crop) -> None:
        self.crop, self.pose, self.clarity = crop, np.zeros((0, 4)), 0.0

    @staticmethod
    def around(center: complex, up: complex, size: float, scale: float, shift: float) -> Crop:
        """The crop of a box of ``size``, moved by ``shift`` of that towards the fingers and then enlarged."""
        up = np.exp(1j * np.angle(up))
        return Crop(center + up * shift * size, 1j * up * size * scale)

    def follow(self, picture: np.ndarray, seconds: float) -> bool:
        """Moves to the next picture, and says whether the hand is still there."""
        values, presence = HAND(picture, self.crop)
        if not presence[0] > PRESENT:
            return False
        values, self.clarity = values.reshape(21, 3) / 224, max(self.clarity, presence[0] / CLEAR_HAND)
        points = self.crop.place(values)
        depth = values[:, 2] / 0.4 * abs(self.crop.side)
        self.pose = np.column_stack([points.real, points.imag, depth, presence.repeat(21)])
        up = np.exp(1j * np.angle((points[5] + points[13]) / 4 + points[9] / 2 - points[0]))
        upright = points[_PALM] / up
        low, high = (complex(end(upright.real), end(upright.imag)) for end in (np.min, np.max))
        box = high - low
        self.crop = Hand.around(((low + high) / 2 + 0.1 * box.real) * up, up, max(box.real, box.imag), 2, 0)
        return True


def _sharpened(fractions: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Moves each point to the centre of mass of its heat map around it, where that map is confident."""
    size = len(heat)
    cells = (fractions * size).astype(int)
    x, y = cells[:, 0, None, None] + _WINDOW, cells[:, 1, None, None] + _WINDOW[:, None]
    mass = expit(heat[y % size, x % size, np.arange(len(cells))[:, None, None]])
    mass *= (x >= 0) & (x < size) & (y >= 0) & (y < size)
    sure = (mass.max((1, 2)) >= 0.5) & ((cells >= 0) & (cells < size)).all(-1)
    moments = np.stack([(mass * x).sum((1, 2)), (mass * y).sum((1, 2))], -1)
    return np.where(sure[:, None], moments / (size * mass.sum((1, 2)).clip(0.5)[:, None]), fractions)


@dataclass
class _OneEuro:
    """Casiez et al.'s filter: smooths what stands still, and lets through what moves fast."""

    cutoff: float
    beta: float

    def __post_init__(self) -> None:
        self._seconds: float | None = None

    def __call__(self, x: np.ndarray, seconds: float, size: float) -> np.ndarray:
        if self._seconds is None or seconds <= self._seconds:
            self._smooth, self._speed, self._raw = x, np.zeros_like(x), x
        else:
            step = seconds - self._seconds
            turn = 2 * np.pi * step
            self._speed += ((x - self._raw) / (size * step) - self._speed) * turn / (1 + turn)
            rate = turn * (self.cutoff + self.beta * np.abs(self._speed))
            self._smooth = self._smooth + (x - self._smooth) * rate / (1 + rate)
        self._seconds, self._raw = seconds, x
        return self._smooth
