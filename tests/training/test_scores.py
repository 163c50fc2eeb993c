from dataclasses import replace

import numpy as np
import pytest

from stc_geometric import InputError
from stc_geometric.training import Scores


def scores(logits, labels, duplicate=None):
    names = np.array([f"clip{row}" for row in range(len(labels))])
    classes = np.array([f"class{k}" for k in range(len(logits[0]))])
    duplicate = np.array(duplicate or [False] * len(labels))
    return Scores(names, np.array(labels), np.array(logits, np.float32), classes, names, duplicate)


def test_metrics_by_hand():
    descending = [6, 5, 4, 3, 2, 1]
    found = scores([descending] * 5, [0, 0, 0, 4, 5], duplicate=[True, True, False, False, False]).metrics()
    assert found == pytest.approx(
        {
            "top1": 3 / 5,
            "top5": 4 / 5,
            "mean_class_accuracy": 1 / 3,
            "num_clips": 5,
            "top1_without_duplicates": 1 / 3,
            "num_clips_without_duplicates": 3,
        }
    )


def test_members_are_joined_by_clip_id():
    first = scores([[1, 0], [1, 0], [0, 3]], [0, 1, 1])
    order = [2, 0, 1]
    second = scores([[0, 0], [0, 4], [1, 0]], [0, 1, 1], duplicate=[False, False, True])
    second = Scores(*(v if k == "classes" else v[order] for k, v in vars(second).items()))
    joined = Scores.mean([first, second], "ab")
    assert joined.logits.tolist() == [[0.5, 0], [0.5, 2], [0.5, 1.5]]
    assert joined.duplicate.tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"classes": np.array(["class1", "class0"])}, "classes differ"),
        ({"sample_ids": np.array(["clip0", "other"])}, "such as clip1"),
        ({"labels": np.array([0, 0])}, "clip1 has another label"),
        ({"hashes": np.array(["new", "clip1"])}, "clip0 has another label or content"),
    ],
)
def test_unlike_members_are_refused(change, cause):
    first = scores([[1, 0], [1, 0]], [0, 1])
    with pytest.raises(InputError, match=f"^b: .*{cause}"):
        Scores.mean([first, replace(first, **change)], "ab")
