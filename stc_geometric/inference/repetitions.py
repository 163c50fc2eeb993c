"""Counting how often a span repeats its movement."""

import numpy as np

from stc_geometric.data import Clips
from stc_geometric.inference.cuts import find_cuts
from stc_geometric.transforms import Center, DropGlitches, FillGaps, Pipeline, ScaleAxes, SelectPeople

SMALLEST = 0.05  # body sizes by which the joints must swing at all
PROMINENCE = 0.35  # of the usual swing, that a repetition must reach
FEWEST_FRAMES = 8

_REPAIR = Pipeline([SelectPeople(1), DropGlitches(), FillGaps()])
_SCALE = Pipeline([Center(), ScaleAxes()])


def count_repetitions(clips: Clips) -> int:
    """How often the most visible person of one clip goes out and comes back; at least 1. Each shot counts by itself."""
    x, score = _REPAIR.apply(clips)
    shown = score[0, 0].any(1)
    x, score = x[:, :, shown], score[:, :, shown]
    cuts = find_cuts(Clips(x[0], score[0]))
    shots = zip(x.tensor_split(cuts, 2), score.tensor_split(cuts, 2), strict=True)
    paths = [_SCALE.apply(Clips(*shot)).x[0, 0].numpy() for shot in shots if shot[0].size(2) >= FEWEST_FRAMES]
    return max(sum(map(_swings, paths)), 1)


def _swings(x: np.ndarray) -> int:
    """The swings of ``[T, V, C]`` along the direction in which it moves most."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import find_peaks

    places = gaussian_filter1d(x.reshape(len(x), -1), 1.5, axis=0)
    steps = np.diff(places, axis=0)
    # Each frame has one vote for the direction, up to a usual speed, so that an estimator's leaps do not set it.
    speed = np.linalg.norm(steps, axis=1, keepdims=True)
    votes = steps / np.maximum(speed, max(np.quantile(speed, 0.7), 1e-9))
    path = places @ np.linalg.svd(votes - votes.mean(0), full_matrices=False)[2][0] / np.sqrt(x.shape[1])
    peaks, troughs = (find_peaks(sign * path, prominence=SMALLEST)[1]["prominences"] for sign in (1, -1))
    if not len(swings := np.concatenate([peaks, troughs])):
        return 0
    usual = np.sum(swings**2) / np.sum(swings)  # small tremors, however many, count for little
    return max(int((turns > PROMINENCE * usual).sum()) for turns in (peaks, troughs))
