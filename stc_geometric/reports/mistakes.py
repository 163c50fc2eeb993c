"""Choosing the answers that a report shows, and explaining each."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.facts import Facts
from stc_geometric.reports.counterparts import marked
from stc_geometric.reports.frames import FrameScores
from stc_geometric.reports.scores import Scores
from stc_geometric.reports.segments import Segments

# Explaining costs some 30 answers, so a small test set gets fewer cases: one for so many clips or frames.
MOST_SHOWN, CLIPS_EACH, FRAMES_EACH = 8, 5, 1000
FEWEST_SHOWN = 3
CLOSE_CALLS = 2  # shown where there is no mistake
MOST_ALIKE = 3  # mistakes of one kind that come before those of other kinds
CANDIDATES = 12  # for a counterpart
USUAL_WINDOW = 96  # the frames shown of a recording, without a model


@dataclass(frozen=True)
class Excerpt:
    """A clip, or the frames ``window`` of a recording. ``row`` is its place in the scores."""

    row: int
    label: int
    window: range | None = None


class Sight(NamedTuple):
    """The ``frames`` of an excerpt that make up a model's window, and which of those are ``judged``."""

    frames: np.ndarray
    judged: np.ndarray


@dataclass(frozen=True)
class Case:
    """An answer to explain.

    Args:
        excerpt: What the model saw, with its true class.
        answer: The class that it chose.
        rival: The true class or, if the answer is right, the runner-up.
        probability: That of the answer.
        candidates: Excerpts that the model takes for ``rival``, as far as there are any.
        stretch: A recording's frames that got the answer.
        sight: How the model sees a recording's excerpt.
    """

    excerpt: Excerpt
    answer: int
    rival: int
    probability: float
    candidates: Sequence[Excerpt] = ()
    stretch: range | None = None
    sight: Sight | None = None

    def preference(self, recognizer: Any, facts: Facts, clips: Clips) -> Tensor:
        """How much the model prefers the answer to its rival, in logits, for variants of the excerpt."""
        if self.sight is None:
            logits = recognizer.logits(clips, [facts] * len(clips.x))
        else:
            seen = Clips(*(part[:, :, self.sight.frames] for part in clips))
            logits = recognizer.logits(seen, [facts] * len(clips.x))[:, self.sight.judged].mean(1)
        return logits[:, self.answer] - logits[:, self.rival]


def loader(scores: Scores | FrameScores, dataset: Any) -> Callable[[Excerpt], Tensor]:
    """Reads excerpts from a dataset that holds the scored clips or recordings, in any order."""
    return partial(_load, dataset, rows_in(dataset, scores))


def rows_in(dataset: Any, scores: Scores | FrameScores) -> list[int]:
    """Where a dataset has each of the scored clips or recordings."""
    rows = {sample_id: row for row, sample_id in enumerate(dataset.sample_ids)}
    return [rows[sample_id] for sample_id in scores.sample_ids.tolist()]


def _load(dataset: Any, rows: list[int], excerpt: Excerpt) -> Tensor:
    row, window = rows[excerpt.row], excerpt.window
    return marked(dataset.padded([row]) if window is None else dataset.window(row, window.start, window.stop))


def wrong_clips(scores: Scores) -> np.ndarray:
    """The rows of the mistakes, from the one whose true class lost by most."""
    loss = scores.logits.max(1) - scores.logits[np.arange(len(scores.labels)), scores.labels]
    order = np.argsort(-loss, kind="stable")
    return order[scores.logits.argmax(1)[order] != scores.labels[order]]


def clip_cases(scores: Scores) -> list[Case]:
    """The worst mistakes or, if there is none, the closest calls."""
    logits, labels, answers = scores.logits, scores.labels, scores.logits.argmax(1)
    if len(wrong := wrong_clips(scores)):
        rows, rivals = wrong[_varied(labels[wrong], answers[wrong], len(labels) // CLIPS_EACH)], labels
    else:
        rivals = np.where(np.arange(logits.shape[1]) == answers[:, None], -np.inf, logits).argmax(1)
        lead = logits.max(1) - logits[np.arange(len(labels)), rivals]
        rows = np.argsort(lead, kind="stable")[: CLOSE_CALLS * (logits.shape[1] > 1)]

    def case(row: int) -> Case:
        answer, rival = int(answers[row]), int(rivals[row])
        lean = logits[:, rival] - logits[:, answer]
        merit = (lean > lean[row]) * (1 + 2 * (lean > 0) + (labels == rival) + (answers == rival))
        order = np.argsort(-lean, kind="stable")
        best = order[merit[order] == max(merit.max(), 1)][:CANDIDATES]
        probability = 1 / np.exp(logits[row] - logits[row, answer]).sum()
        candidates = [Excerpt(other, int(labels[other])) for other in best.tolist()]
        return Case(Excerpt(row, int(labels[row])), answer, rival, float(probability), candidates)

    return [case(row) for row in rows.tolist()]


def frame_cases(scores: FrameScores, recognizer: Any) -> list[Case]:
    """The longest and surest stretches of one wrong answer for one true class, each in one of the model's windows."""
    width = USUAL_WINDOW if recognizer is None else recognizer.file.framing.window
    trained_fps = recognizer and recognizer.file.facts.fps
    rates = np.nan_to_num(scores.fps / (trained_fps or np.nan), nan=1)
    size, starts = len(scores.classes) + 1, np.cumsum(scores.lengths) - scores.lengths
    labels, answers = scores.labels.astype(np.int64) % size, scores.predicted.astype(np.int64) % size
    wrong = Segments.of(np.where(labels == answers, -1, labels * size + answers), starts)
    sums = np.concatenate([[0], np.cumsum(scores.probability, dtype=np.float64)])
    weight = sums[wrong.stop] - sums[wrong.start]
    order = np.argsort(-weight, kind="stable")
    true, right = (Segments.of(v, starts) for v in (labels, np.where(labels == answers, labels, -1)))

    def candidates(label: int, length: int, place: int, own: int) -> list[Excerpt]:
        """Windows with a long stretch of that class at ``place``, if possible one that the model gets right."""
        for pool in (right, true):
            found = np.flatnonzero((pool.label == label) & ((pool.stop <= own) | (pool.start > own)))
            found = found[np.argsort(pool.start[found] - pool.stop[found], kind="stable")]
            rows, start, stop = pool.recording[found], pool.start[found], pool.stop[found]
            firsts = ((start + stop) // 2 - starts[rows] - place).clip(0, scores.lengths[rows] - length)
            at = starts[rows] + firsts + place
            if (fits := (firsts >= 0) & (start <= at) & (at < stop)).any():
                break
        chosen = np.column_stack([rows, firsts])[fits][:CANDIDATES].tolist()
        return [Excerpt(row, label, range(first, first + length)) for row, first in chosen]

    def case(index: int) -> Case:
        row, (label, answer) = int(wrong.recording[index]), divmod(int(wrong.label[index]), size)
        stretch = range(wrong.start[index] - starts[row], wrong.stop[index] - starts[row])
        middle, length = stretch[len(stretch) // 2], int(scores.lengths[row])
        frames = (middle + (np.arange(width) - width // 2) * rates[row]).round().astype(int)
        judged = np.flatnonzero((frames >= stretch.start) & (frames < stretch.stop))
        frames = frames.clip(0, length - 1)
        window, probability = range(frames[0], frames[-1] + 1), float(weight[index] / len(stretch))
        others = candidates(label, len(window), middle - window.start, wrong.start[index])
        sight = Sight(frames - window.start, judged)
        return Case(Excerpt(row, label, window), answer, label, probability, others, stretch, sight)

    truths, answered = np.divmod(wrong.label[order], size)
    return [case(index) for index in order[_varied(truths, answered, len(labels) // FRAMES_EACH)]]


def _varied(labels: np.ndarray, answers: np.ndarray, count: int) -> list[int]:
    """The first few of some mistakes, so chosen that one confusion does not crowd out the others."""
    seen: Counter[tuple[int, int]] = Counter()
    turns = []
    for kind in zip(labels.tolist(), answers.tolist(), strict=True):
        turns.append(seen[kind] // MOST_ALIKE)
        seen[kind] += 1
    return sorted(np.argsort(turns, kind="stable")[: np.clip(count, FEWEST_SHOWN, MOST_SHOWN)].tolist())
