import functools
import itertools
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from stc_geometric.errors import InputError
from stc_geometric.reports import FrameScores, Scores, load_scores


def scores_of(labels, predicted, classes="abc"):
    names = np.array([f"take{index}" for index in range(len(labels))])
    lengths = np.array([len(frames) for frames in labels])
    labels, predicted = (np.concatenate(frames).astype(np.int8) for frames in (labels, predicted))
    sure, fps = np.ones(len(labels), np.float32), np.full(len(names), np.nan)
    return FrameScores(names, lengths, labels, predicted, sure, np.array(list(classes)), names, fps)


def runs(frames):
    groups = itertools.groupby(enumerate(frames), lambda frame: frame[1])
    return [(label, {time for time, _ in group}) for label, group in groups if label != -1]


@functools.cache
def distance(a, b):
    if not a or not b:
        return len(a) + len(b)
    return min(distance(a[1:], b) + 1, distance(a, b[1:]) + 1, distance(a[1:], b[1:]) + (a[0] != b[0]))


def plain_metrics(labels, predicted):
    pairs = [(runs(a), runs(b)) for a, b in zip(labels, predicted, strict=True)]
    metrics = {"frame_accuracy": np.mean(np.concatenate(labels) == np.concatenate(predicted))}
    for percent in (10, 25, 50):
        hits = false = missed = 0
        for true, found in pairs:
            taken = set()
            for label, frames in found:
                overlaps = [len(frames & its) / len(frames | its) * (label == name) for name, its in true]
                if overlaps and max(overlaps) >= percent / 100 and np.argmax(overlaps) not in taken:
                    taken.add(np.argmax(overlaps))
                else:
                    false += 1
            hits, missed = hits + len(taken), missed + len(true) - len(taken)
        metrics[f"f1_{percent}"] = hits / (hits + (false + missed) / 2) if hits + false + missed else 1
    orders = [[tuple(label for label, _ in side) for side in pair] for pair in pairs]
    metrics["edit"] = np.mean([1 - distance(a, b) / max(len(a), len(b), 1) for a, b in orders])
    return metrics | {"num_recordings": len(labels), "num_frames": sum(map(len, labels))}


def test_metrics_agree_with_plain_loops():
    random = np.random.default_rng(0)
    for _ in range(300):
        lengths, classes = random.integers(0, 40, random.integers(1, 5)), random.integers(1, 4)
        lengths[-1] += not lengths.any()
        labels, predicted = (
            [np.repeat(random.integers(-1, classes, n), random.integers(1, longest, n))[:n] for n in lengths]
            for longest in random.integers(2, 16, 2)
        )
        scores = scores_of(labels, predicted)
        assert scores.metrics() == pytest.approx(plain_metrics(labels, predicted))
    expected = confusion_matrix(scores.labels, scores.predicted, labels=[0, 1, 2, -1])
    assert scores.confusion().tolist() == expected.tolist()


def test_a_split_span_is_one_hit_and_one_false_alarm():
    metrics = scores_of([[-1, 0, 0, 0, 0, 0, 0, -1]], [[-1, 0, 0, 0, -1, 0, 0, -1]]).metrics()
    assert [metrics[name] for name in ("frame_accuracy", "f1_50", "edit")] == [7 / 8, 2 / 3, 1 / 2]


@pytest.mark.parametrize(("label", "answer", "score"), [(-1, -1, 1), (-1, 0, 0), (0, -1, 0)])
def test_only_background(label, answer, score):
    metrics = scores_of([[label] * 3], [[answer] * 3]).metrics()
    assert metrics["frame_accuracy"] == metrics["f1_10"] == metrics["edit"] == score


def test_ten_hours_with_many_segments():
    labels = np.repeat(np.arange(20_000) % 3, 54)
    metrics = scores_of([labels], [np.concatenate([[-1] * 27, labels[:-27]])]).metrics()
    assert (metrics["f1_25"], metrics["f1_50"], metrics["edit"]) == (1, 1 / 20_000, 1)


def test_one_function_loads_both_kinds(tmp_path):
    path, scores = tmp_path / "scores.npz", scores_of([[0, -1], [2]], [[0, 1], [2]])
    scores.save(path)
    np.testing.assert_equal(vars(load_scores(path)), vars(scores))
    assert isinstance(load_scores(Path(__file__).parents[1] / "stored/run-v1/run/scores.npz"), Scores)
    np.savez(path, **vars(scores) | {"lengths": np.array([2, 2])})
    with pytest.raises(InputError, match=r"scores\.npz: not a whole"):
        load_scores(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match=r"scores\.npz: not a whole"):
        load_scores(path)
