import numpy as np
import pytest

from stc_geometric.io.recording import assemble
from tests.io import writers as w
from tests.io.formats import assert_same_people


def link(x, identities=None):
    """The poses of x, in a random order within each frame, put back into slots."""
    poses = [(t, m, pose) for t, people in enumerate(w.detections(x, shuffle=True)) for m, pose, _ in people]
    frames, _, points = zip(*poses, strict=True)
    known = identities and [identities(t, m) for t, m, _ in poses]
    return assemble(
        "test", np.array(points), None, None, frames, listed=range(x.shape[1]), identities=known
    ).x


def walker(frames, start, end, seed):
    path = np.linspace([start, 5], [end, 5], frames)[:, None]
    return (w.person(frames, 17, 2, seed) + path).astype(np.float32)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_people_who_cross_keep_their_slots_in_any_unit(scale):
    x = scale * np.stack([walker(60, 1, 7, 0), walker(60, 7, 1, 0), walker(60, 9, 9, 1)])
    assert_same_people(link(x), x)


def test_dropouts_and_missing_joints_do_not_split_a_track():
    x = np.stack([walker(200, 1, 9, 0), walker(200, 11, 12, 1)])
    x[0, 50:62] = x[1, 70:170] = 0
    x[0, 100:110:2, 8:] = x[0, 101:110:2, :8] = 0
    x[np.random.default_rng(0).random(x.shape[:3]) < 0.2] = 0
    assert_same_people(link(x), x)


def test_a_newcomer_does_not_inherit_the_slot_of_one_who_left():
    x = np.stack([walker(40, 1, 1, 0), walker(40, 4, 4, 1), walker(40, 9, 9, 2)])
    x[1, 20:] = x[2, :20] = 0
    assert_same_people(link(x), x)


def test_one_person_survives_a_cut():
    x = np.concatenate([walker(10, 1, 1, 0), walker(10, 20, 20, 0)])[None]
    assert_same_people(link(x), x)


def test_false_detections_neither_enter_a_track_nor_multiply_slots():
    rng, frames = np.random.default_rng(0), 1500
    false = w.person(frames, 17, 2) / 4 + rng.uniform(10, 90, (frames, 1, 2))
    false[rng.random(frames) < 0.7] = 0
    x = np.stack([walker(frames, 1, 2, 0), walker(frames, 5, 4, 1), false]).astype(np.float32)
    found = link(x)
    assert len(found) <= 5
    assert_same_people(found[:2], x[:2])
    np.testing.assert_array_equal(found[2:].sum(0), x[2])


def test_a_tracker_that_keeps_changing_ids_loses_no_pose():
    x = np.stack([walker(1200, 1, 2, 0), walker(1200, 5, 4, 1)])
    found = link(x, lambda t, m: (m, t // 12))
    assert len(found) == 2
    np.testing.assert_allclose(found.sum(0), x.sum(0))
