"""What the poses themselves say about rows: distances in body sizes, so that the units do not matter."""

import numpy as np


def _known(x: np.ndarray) -> np.ndarray:
    """``[..., V, 2]``, with NaN for missing joints."""
    return np.where(x[..., :2].any(-1, keepdims=True), x[..., :2], np.nan)


def _size(x: np.ndarray) -> np.ndarray:
    return np.linalg.norm(np.fmax.reduce(x, -2) - np.fmin.reduce(x, -2), axis=-1)


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(first - second, axis=-1)
    with np.errstate(all="ignore"):
        return np.nansum(lengths, -1) / (lengths >= 0).sum(-1) / np.fmax(_size(first), _size(second))


def apart(x: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The mean distance between the joints of pairs of poses in ``x [P, V, C]``. NaN where they share none."""
    return _distance(_known(x[first]), _known(x[second]))


def is_detection_order(x: np.ndarray) -> bool:
    """Whether the slots of ``x [M, T, V, C]`` only count each frame's poses, so that people swap between them."""
    present = np.asarray(x.any((2, 3)))
    if len(x) < 2 or (present[1:] & ~present[:-1]).any():
        return False
    known = _known(x[:, :, :33])
    own = _distance(known[:, 1:], known[:, :-1])
    slot, frame = np.nonzero(own > 0.25)
    slot, frame = slot[:1000], frame[:1000]
    nearest = np.fmin.reduce(_distance(known[:, frame], known[slot, frame + 1]), 0)
    return bool((nearest < own[slot, frame] / 3).any())


def overlap(x: np.ndarray) -> bool:
    """Whether most bodies of ``x [M, T, V, C]`` stand in another's place, as people in one scene cannot."""
    known = _known(x[:32, x.shape[1] // 2])
    centres = (np.fmax.reduce(known, 1) + np.fmin.reduce(known, 1)) / 2
    with np.errstate(all="ignore"):
        distances = np.linalg.norm(centres[:, None] - centres, axis=-1) / _size(known)
    np.fill_diagonal(distances, np.inf)
    return bool((np.fmin.reduce(distances, 1) < 0.12).mean() > 0.5)
