"""Runs of frames with one label, and how well two sets of them agree (Lea et al., 2017)."""

from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein


class Segments(NamedTuple):
    """Runs in order of time. Frames are numbered through all recordings, and ``stop`` is one past the last."""

    start: np.ndarray
    stop: np.ndarray
    label: np.ndarray
    recording: np.ndarray

    @staticmethod
    def of(labels: np.ndarray, starts: np.ndarray) -> Segments:
        """The runs in recordings that begin at ``starts``. Negative labels are left out.

        >>> runs = Segments.of(np.array([-1, 4, 4, 4, 4, 0]), np.array([0, 3]))
        >>> runs.start.tolist(), runs.stop.tolist(), runs.label.tolist(), runs.recording.tolist()
        ([1, 3, 5], [3, 5, 6], [4, 4, 0], [0, 1, 1])
        """
        cuts = np.union1d(np.flatnonzero(labels[1:] != labels[:-1]) + 1, np.append(starts, len(labels)))
        kept = labels[cuts[:-1]] >= 0
        start = cuts[:-1][kept]
        return Segments(start, cuts[1:][kept], labels[start], np.searchsorted(starts, start, "right") - 1)


def best_overlaps(true: Segments, found: Segments) -> np.ndarray:
    """For each true segment, the highest intersection over union among the found segments that choose it.

    A found segment chooses the true segment of its class that it overlaps best, and the earlier of equals.
    """
    first = np.searchsorted(true.stop, found.start, "right")
    touched = np.searchsorted(true.start, found.stop) - first
    f = np.repeat(np.arange(len(first)), touched)  # the pairs that touch: fewer than there are segments
    t = np.arange(len(f)) + (first + touched - np.cumsum(touched))[f]
    starts, stops = np.stack([true.start[t], found.start[f]]), np.stack([true.stop[t], found.stop[f]])
    overlap = (
        (stops.min(0) - starts.max(0)) / (stops.max(0) - starts.min(0)) * (true.label[t] == found.label[f])
    )
    order = np.lexsort((-overlap, f))
    chosen = order[np.unique(f[order], return_index=True)[1]]
    best = np.zeros(len(true.start))
    np.maximum.at(best, t[chosen], overlap[chosen])
    return best


def edit_scores(true: Segments, found: Segments, recordings: int) -> np.ndarray:
    """For each recording, 1 less the Levenshtein distance of the two orders of labels over the longer's length."""
    orders = [
        np.split(s.label, np.searchsorted(s.recording, np.arange(1, recordings))) for s in (true, found)
    ]
    return np.array(
        [Levenshtein.normalized_similarity(a.tolist(), b.tolist()) for a, b in zip(*orders, strict=True)]
    )
