"""Counting how often a span repeats its movement."""

import numpy as np

from stc_geometric.data import Clips
from stc_geometric.transforms import DropGlitches, FillGaps, Pipeline, SelectPeople

CUT = 4  # a step this many times the span's quick steps is a cut in the video, and no movement
PROMINENCE = 0.35  # of the usual swing, that a repetition must reach
SMALLEST = 0.05  # body sizes by which the joints must swing at all

_REPAIR = Pipeline([SelectPeople(1), DropGlitches(), FillGaps()])


def count_repetitions(clips: Clips) -> int:
    """The swings of the most visible person of one clip along their main direction of movement; at least 1."""
    from scipy.ndimage import gaussian_filter1d
    from scipy.signal import find_peaks

    x, score = (part[0, 0].numpy() for part in _REPAIR.apply(clips))
    x, seen = x[score.any(1)], (score[score.any(1)] > 0)[..., None]
    if len(x) < 8:
        return 1
    count = seen.sum(1, keepdims=True)
    size = np.sqrt(
        (np.square((x - x.sum(1, keepdims=True) / count) * seen)).sum((1, 2), keepdims=True) / count
    )
    # Steps are summed rather than places taken, so that a cut or a change of distance moves nothing.
    steps = (
        np.diff(x, axis=0) * seen[1:] * seen[:-1] / gaussian_filter1d(size, 8, axis=0)[1:].clip(1e-12)
    ).reshape(len(x) - 1, -1)
    speed = np.linalg.norm(steps, axis=1)
    steps[speed > CUT * np.quantile(speed, 0.9)] = 0
    steps = gaussian_filter1d(steps - steps.mean(0), 1.5, axis=0)
    main = np.linalg.eigh(steps.T @ steps)[1][:, -1]
    path = np.concatenate([[0], np.cumsum(steps @ main)]) / np.sqrt(x.shape[1])
    # A repetition goes out and comes back: two swings, whichever way it starts.
    turns = [find_peaks(sign * path, prominence=SMALLEST)[1]["prominences"] for sign in (1, -1)]
    swings = np.concatenate(turns)
    if not len(swings):
        return 1
    usual = np.sum(swings**3) / np.sum(swings**2)  # small tremors, however many, count for little
    return max(1, *(int((swing > PROMINENCE * usual).sum()) for swing in turns))
