"""A model's label for each frame of the test recordings, and the metrics that follow from them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stc_geometric.reports import score_file, segments
from stc_geometric.reports.scores import Metrics, Scores

OVERLAPS = {"f1_10": 0.1, "f1_25": 0.25, "f1_50": 0.5}


@dataclass(frozen=True)
class FrameScores:
    """The contents of a recordings run's ``scores.npz``, which ``numpy.load`` also opens.

    Args:
        sample_ids: Each recording's name, ``[N]``.
        lengths: Each recording's number of frames, ``[N]``.
        labels: Each frame's class index, or -1 for background. The recordings follow one another.
        predicted: The model's answer for each frame, in the same form.
        probability: The probability of each answer.
        classes: The class names, without background.
        hashes: A digest of each recording's content, ``[N]``.
        fps: Each recording's frames a second, NaN if unknown, ``[N]``.
    """

    sample_ids: np.ndarray
    lengths: np.ndarray
    labels: np.ndarray
    predicted: np.ndarray
    probability: np.ndarray
    classes: np.ndarray
    hashes: np.ndarray
    fps: np.ndarray

    def __post_init__(self) -> None:
        frames = (int(self.lengths.sum()),)
        if not self.labels.shape == self.predicted.shape == self.probability.shape == frames:
            raise ValueError(f"expected a label, an answer and a probability for each of {frames[0]} frames")

    def save(self, path: Path) -> None:
        """Writes the file atomically."""
        score_file.save(self, path)

    @staticmethod
    def load(path: Path) -> FrameScores:
        """Reads the file. It never unpickles."""
        return score_file.load(FrameScores, path)

    def recording(self, index: int) -> slice:
        """Where a recording's frames lie among all frames."""
        start = int(self.lengths[:index].sum())
        return slice(start, start + int(self.lengths[index]))

    def confusion(self) -> np.ndarray:
        """Counts of frames, ``[true class, predicted class]``, with background last."""
        size = len(self.classes) + 1
        cells = self.labels.astype(np.int64) % size * size + self.predicted.astype(np.int64) % size
        return np.bincount(cells, minlength=size * size).reshape(size, size)

    def tallies(self) -> dict[str, np.ndarray]:
        """Each metric's numerator and denominator in each recording, ``[2, N]``. It is the ratio of their sums."""
        count, starts = len(self.lengths), np.cumsum(self.lengths) - self.lengths
        true, found = (segments.Segments.of(frames, starts) for frames in (self.labels, self.predicted))
        overlaps = segments.best_overlaps(true, found)
        spans = np.bincount(np.concatenate([true.recording, found.recording]), minlength=count)
        right = np.concatenate([[0], np.cumsum(self.labels == self.predicted)])
        tallies = {"frame_accuracy": [right[starts + self.lengths] - right[starts], self.lengths]}
        for name, least in OVERLAPS.items():
            tallies[name] = [2 * np.bincount(true.recording[overlaps >= least], minlength=count), spans]
        tallies["edit"] = [segments.edit_scores(true, found, count), np.ones(count)]
        return {name: np.array(tally, np.float64) for name, tally in tallies.items()}

    def metrics(self) -> Metrics:
        """Frame accuracy, F1 at three overlaps and the edit score, as fractions, and what they cover."""
        metrics: Metrics = {
            name: float(part.sum() / whole.sum()) if whole.any() else 1.0  # no span to find, and none found
            for name, (part, whole) in self.tallies().items()
        }
        return metrics | {"num_recordings": len(self.lengths), "num_frames": len(self.labels)}


def load_scores(path: Path) -> Scores | FrameScores:
    """Reads a run's ``scores.npz``, whether it is of clips or of recordings."""
    with score_file.opened(path) as arrays:
        of_frames = "lengths" in arrays
    return FrameScores.load(path) if of_frames else Scores.load(path)
