import numpy as np
import pytest
from scipy.stats import binomtest

from stc_geometric.reports.intervals import interval


@pytest.mark.parametrize(("right", "clips"), [(0, 5), (1, 2), (34, 53), (48, 48), (900, 1000)])
def test_independent_clips_get_wilsons_interval(right, clips):
    expected = binomtest(right, clips).proportion_ci(method="wilson")
    assert interval(np.arange(clips) < right, np.ones(clips)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("videos", "spread", "least"), [(10, 30, 0.92), (40, 3, 0.92), (4, 1, 0.85), (10, 0.3, 0.85)]
)
def test_the_interval_covers_the_truth_when_clips_of_a_video_are_alike(videos, spread, least):
    random, covered = np.random.default_rng(0), []
    for _ in range(500):
        clips = random.integers(5, 60, videos)
        low, high = interval(random.binomial(clips, random.beta(0.8 * spread, 0.2 * spread, videos)), clips)
        covered.append(low <= 0.8 <= high)
    assert least <= np.mean(covered) < 1


def test_one_group_has_no_interval():
    assert interval(np.array([5, 0]), np.array([9, 0])) is None
