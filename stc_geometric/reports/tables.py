"""The numbers in a report. Here, background is the class after the last."""

from typing import NamedTuple

import numpy as np

from stc_geometric.reports.frames import OVERLAPS, FrameScores
from stc_geometric.reports.intervals import interval
from stc_geometric.reports.scores import Scores
from stc_geometric.reports.segments import Segments, best_overlaps

MOST_LISTED_CLASSES = 1000
MOST_MATRIX_CLASSES = 60
MOST_CONFUSIONS = 8
FRAME_METRICS = {
    "frame_accuracy": "Frame accuracy",
    **{key: f"F1 at {least:.0%} overlap" for key, least in OVERLAPS.items()},
    "edit": "Edit score",
}


class Score(NamedTuple):
    """A metric with its 95% confidence interval, if it has one."""

    name: str
    value: float
    interval: tuple[float, float] | None = None


class Confusion(NamedTuple):
    """``counts`` among ``classes``, those classes' sizes, and the commonest ``(true, predicted, count, share)``."""

    classes: list[int]
    counts: list[list[int]]
    sizes: list[int]
    commonest: list[tuple[int, int, int, float]]


def clip_headline(scores: Scores, groups: np.ndarray) -> list[Score]:
    """The accuracies. Clips that share a number in ``groups`` are not independent."""
    metrics, hits = (
        scores.metrics(),
        np.argsort(-scores.logits, 1, kind="stable")[:, :5] == scores.labels[:, None],
    )
    everything, fresh = np.ones(len(hits)), ~scores.duplicate

    def score(name: str, right: np.ndarray, counted: np.ndarray) -> Score:
        part, whole = np.bincount(groups, right * counted), np.bincount(groups, counted)
        return Score(name, part.sum() / whole.sum(), interval(part, whole))

    headline = [score("Accuracy", hits[:, 0], everything)]
    if fresh.any() and not fresh.all():
        headline.append(score(f"On the {fresh.sum():,} that copy no training clip", hits[:, 0], fresh))
    if len(scores.classes) > 5:
        headline.append(score("Top-5 accuracy", hits.any(1), everything))
    return [*headline, Score("Mean accuracy of the classes", metrics["mean_class_accuracy"])]


def frame_headline(scores: FrameScores) -> list[Score]:
    """The metrics of recordings, which are taken as independent."""
    metrics, tallies = scores.metrics(), scores.tallies()
    return [Score(name, metrics[key], interval(*tallies[key])) for key, name in FRAME_METRICS.items()]


def by_class(labels: np.ndarray, answers: np.ndarray, size: int) -> list[dict[str, float]]:
    """Each class's counts, precision, recall and F1, worst first. NaN is undefined."""
    true, given, right = (
        np.bincount(v, minlength=size) for v in (labels, answers, labels[labels == answers])
    )
    with np.errstate(invalid="ignore"):
        columns = {"label": np.arange(size), "true": true, "given": given}
        columns |= {"precision": right / given, "recall": right / true, "f1": 2 * right / (true + given)}
    order = np.argsort(columns["f1"], kind="stable")[:MOST_LISTED_CLASSES]
    return [{name: column[row].item() for name, column in columns.items()} for row in order]


def spans_by_class(scores: FrameScores) -> list[tuple[int, int, int]]:
    """Each class's true spans, its predicted spans, and its hits at an overlap of a half."""
    starts = np.cumsum(scores.lengths) - scores.lengths
    true, found = Segments.of(scores.labels, starts), Segments.of(scores.predicted, starts)
    hits = true.label[best_overlaps(true, found) >= OVERLAPS["f1_50"]]
    counts = (np.bincount(v, minlength=len(scores.classes)).tolist() for v in (true.label, found.label, hits))
    return list(zip(*counts, strict=True))


def confusion(labels: np.ndarray, answers: np.ndarray, size: int) -> Confusion:
    """Of many classes, the matrix keeps those in the commonest confusions."""
    sizes, wrong = np.bincount(labels, minlength=size), labels != answers
    cells, counts = np.unique(labels[wrong] * size + answers[wrong], return_counts=True)
    order = np.argsort(-counts, kind="stable")
    pairs = np.column_stack(np.divmod(cells[order], size))
    ranked = np.concatenate([pairs.flatten(), np.arange(size)])
    classes = np.sort(ranked[np.sort(np.unique(ranked, return_index=True)[1])[:MOST_MATRIX_CLASSES]])
    kept = np.isin(labels, classes) & np.isin(answers, classes)
    matrix = np.zeros((len(classes), len(classes)), np.int64)
    np.add.at(matrix, (classes.searchsorted(labels[kept]), classes.searchsorted(answers[kept])), 1)
    commonest = [
        (label, answer, count, count / sizes[label])
        for (label, answer), count in zip(
            pairs[:MOST_CONFUSIONS].tolist(), counts[order].tolist(), strict=False
        )
    ]
    return Confusion(classes.tolist(), matrix.tolist(), sizes[classes].tolist(), commonest)
