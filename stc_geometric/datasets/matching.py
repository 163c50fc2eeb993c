"""Finding clips that are alike, from marks that hold no coordinates.

A mark has an outline, a few moments of a pose by which a k-d tree finds candidates in n log n, and phases: the
remainder of each coordinate after division by a short period, which confirms a candidate that is very near.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from stc_geometric.datasets.traces import JOINTS, MOMENTS, standardised

LOOK = np.dtype(
    [("outline", "<f2", 8), ("phases", "u1", (JOINTS, 2)), ("motion", "u1", MOMENTS * JOINTS // 4)]
)
END = np.dtype([("outline", "<f4", 8), ("phases", "u1", (JOINTS, 3)), ("jitter", "u1", (JOINTS, 3))])
_CANDIDATES = 20
_LOOK_PERIOD = 0.25  # of the body's spread
_END_PERIOD = 24  # jitters
_SAME_STILL = 0.003  # mean distance between standardised poses
SAME_END = 2.1  # mean distance in jitters
SAME_DISCREET_END = 1.7  # fewer coordinates agree more often by chance
Pairs = np.ndarray  # [n, 2]: a clip and a mark


def look_marks(traces: np.ndarray) -> np.ndarray:
    """Marks that near copies match, in any units, frame rate or mirror."""
    marks = np.zeros(len(traces), LOOK)
    marks["outline"] = _look_outline(traces["shape"])
    marks["phases"] = _phases(traces["shape"], _LOOK_PERIOD)
    marks["motion"] = np.packbits(traces["motion"].reshape(-1, MOMENTS * JOINTS * 2) > 0, axis=1)
    return marks


def match_looks(traces: np.ndarray, marks: np.ndarray, swap: np.ndarray) -> Pairs:
    """The clips that are near copies of marked ones. ``swap`` is the joints' order in a mirror."""
    found = [np.zeros((0, 2), int)]
    for pairs in _candidates(_look_outline(traces["shape"]), marks["outline"], 0.25):
        shapes, phases = traces["shape"][pairs[:, 0]], marks["phases"][pairs[:, 1]]
        seen = 2 * shapes.any(2).sum(1).clip(1)
        for order, *signs in product((slice(None), swap), (1, -1), (1, -1)):
            flip = np.array(signs, np.int8)
            apart = _apart(shapes[:, order] * flip, phases, _LOOK_PERIOD).sum((1, 2)) * _LOOK_PERIOD / seen
            near, apart = pairs[apart < 0.04], apart[apart < 0.04]
            own = traces["motion"][near[:, 0]][:, :, order] * flip > 0
            other = np.unpackbits(marks["motion"][near[:, 1]], axis=1).reshape(own.shape)
            moving = own.sum((1, 2, 3)) + other.sum((1, 2, 3))
            unlike = (own ^ other).sum((1, 2, 3)) / moving.clip(1)  # 0.5 by chance
            # The nearer the mean poses, the more of the motion a filter may have changed.
            found.append(near[np.where(moving, unlike + 5 * apart < 0.38, apart < _SAME_STILL)])
    return np.unique(np.concatenate(found), axis=0)


def end_marks(traces: np.ndarray, side: int) -> np.ndarray:
    """Marks of the clips' starts (``side`` 0) or ends (1)."""
    poses, jitter = traces["ends"][:, side], traces["jitter"][:, side]
    marks = np.zeros(len(traces), END)
    marks["outline"] = _end_outline(poses)
    marks["jitter"] = np.where(jitter > 0, (6 * np.log2(jitter.clip(1e-12)) + 160).round().clip(1, 255), 0)
    marks["phases"] = _phases(poses, _END_PERIOD * _jitter(marks))
    return marks


def discreet(marks: np.ndarray) -> np.ndarray:
    """End marks without the phases whose period is longer than the body's spread, since those tell a place."""
    marks = marks.copy()
    telling = _END_PERIOD * _jitter(marks) > marks["outline"][:, 2:4].max(1)[:, None, None]
    marks["jitter"][telling] = marks["phases"][telling] = 0
    return marks[(marks["jitter"] > 0).sum((1, 2)) >= JOINTS]


def match_ends(traces: np.ndarray, side: int, marks: np.ndarray, limit: float = SAME_END) -> Pairs:
    """The clips that on ``side`` meet a mark as closely as one of their own frames meets the next."""
    found = [np.zeros((0, 2), int)]
    poses, jitters = traces["ends"][:, side], traces["jitter"][:, side]
    outlines = _end_outline(poses)
    scale = np.repeat([np.median(outlines[:, 2:4]) + 1e-9, 4], 4)
    for pairs in _candidates(outlines / scale, marks["outline"] / scale, np.inf):
        rows, near = pairs[:, 0], marks[pairs[:, 1]]
        own, other = jitters[rows], _jitter(near)
        both = (own > 0) & (near["jitter"] > 0)
        allowed = np.minimum((own + other) / 2, 2 * np.minimum(own, other)).clip(1e-12)
        apart = _apart(poses[rows], near["phases"], _END_PERIOD * other) * _END_PERIOD * other / allowed
        close = (apart.clip(max=6) * both).sum((1, 2)) < limit * both.sum((1, 2))
        # Phases repeat, so the bodies must also be in one place.
        shift = np.abs(outlines[rows, :4] - near["outline"][:, :4]).mean(1)
        found.append(pairs[close & (shift * both.sum((1, 2)) < 4 * (allowed * both).sum((1, 2)))])
    return np.concatenate(found)


def _jitter(marks: np.ndarray) -> np.ndarray:
    return np.exp2((marks["jitter"].astype(np.float32) - 160) / 6)


def _phases(values: np.ndarray, period: np.ndarray | float) -> np.ndarray:
    return np.rint(values / period * 256).clip(-(2**62), 2**62).astype(np.int64).astype(np.uint8)


def _apart(values: np.ndarray, phases: np.ndarray, period: np.ndarray | float) -> np.ndarray:
    """In periods, from 0 to a half."""
    return np.abs((_phases(values, period) - phases).view(np.int8).astype(np.float32)) / 256


def _look_outline(shapes: np.ndarray) -> np.ndarray:
    x, y = shapes[..., 0], shapes[..., 1]
    terms = (abs(x), abs(y), x * y, x * x * x / 2, y * y * y / 2, x * x * y, x * y * y, abs(x * y))
    return np.abs(np.stack([term.mean(1) for term in terms], 1))


def _end_outline(poses: np.ndarray) -> np.ndarray:
    poses = poses[..., :2]
    x, y = np.moveaxis(standardised(poses), -1, 0)
    moments = [term.mean(1) for term in (x * y, x * x * y, x * y * y, y * y * y)]
    return np.column_stack([poses.mean(1), poses.std(1), *moments])


def _candidates(points: np.ndarray, marked: np.ndarray, radius: float) -> Iterator[Pairs]:
    """Each point with its nearest marked ones, a few thousand points at a time."""
    if len(marked):
        tree = KDTree(marked)
        for start in range(0, len(points), 2048):
            nearest = tree.query(points[start : start + 2048], _CANDIDATES, 0.5, distance_upper_bound=radius)[
                1
            ]
            rows, ranks = np.nonzero(nearest < len(marked))
            yield np.column_stack([rows + start, nearest[rows, ranks]])
