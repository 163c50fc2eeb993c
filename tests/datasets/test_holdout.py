import numpy as np
from hypothesis import assume, given
from hypothesis import strategies as st

from stc_geometric.datasets.holdout import assign_folds, hold_out

CLIPS = st.lists(
    st.tuples(st.integers(0, 3), st.integers(0, 200), st.integers(0, 30)), min_size=1, max_size=40
)
COUNTS = st.lists(st.integers(2, 30), min_size=2, max_size=5)


def columns(clips):
    labels, hashes, groups = zip(*clips, strict=True)
    return np.array(labels), list(map(str, hashes)), list(map(str, groups))


@given(CLIPS, st.floats(0.01, 0.99), st.integers(0, 9))
def test_a_hold_out_parts_nothing_and_leaves_every_class_to_train_on(clips, fraction, seed):
    labels, hashes, groups = columns(clips)
    test = hold_out(labels, hashes, groups, fraction, seed)
    for keys in map(np.array, (hashes, groups)):
        assert not set(keys[test]) & set(keys[~test])
    assert set(labels[~test]) == set(labels)
    assert hold_out(*columns(clips[::-1]), fraction, seed).tolist() == test[::-1].tolist()


@given(CLIPS)
def test_folds_part_nothing(clips):
    labels, hashes, groups = columns([*clips, (0, -1, -1), (0, -2, -2)])
    folds = assign_folds(labels, hashes, groups, 3, 0)
    assert set(folds) == {1, 2, 3}
    for keys in (hashes, groups):
        assert len(set(zip(keys, folds, strict=True))) == len(set(keys))


@given(COUNTS, st.floats(0.05, 0.95))
def test_every_class_is_spread_evenly(counts, fraction):
    assume(sum(counts) >= 5)
    labels = np.repeat(range(len(counts)), counts)
    hashes = list(map(str, range(len(labels))))
    expected = [min(max(round(fraction * count), 1), count - 1) for count in counts]
    assert np.bincount(labels[hold_out(labels, hashes, None, fraction, 0)]).tolist() == expected
    folds = assign_folds(labels, hashes, None, 5, 0)
    for label in range(len(counts)):
        assert np.ptp(np.bincount(folds[labels == label], minlength=6)[1:]) <= 1


def test_one_of_two_subjects_is_held_out():
    test = hold_out(np.tile([0, 1], 10), list(map(str, range(20))), ["ann"] * 12 + ["bob"] * 8, 0.1, 0)
    assert test.tolist() == [False] * 12 + [True] * 8
