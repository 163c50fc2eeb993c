import shutil
import sys
import time

import numpy as np
import pytest

from stc_geometric.errors import InputError, MissingExtraError
from stc_geometric.io.video import Estimator, extraction
from stc_geometric.io.video.estimator import choose
from stc_geometric.io.video.extraction import extract, extract_all
from stc_geometric.io.video.feed import BACKLOG, Feed
from stc_geometric.skeleton import Skeleton
from tests.io.video.footage import Squares, picture, walk, write_video


def crossing(path):
    """Red walks right and is hidden for a moment. Green comes later and walks left."""
    return write_video(
        path,
        [
            picture(None if 30 <= t < 34 else (2 * t, 8), (84 - 2 * t, 44) if t >= 5 else None)
            for t in range(40)
        ],
        rate=120,
    )


def test_people_keep_their_slots(tmp_path):
    poses = extract(crossing(tmp_path / "a.mp4"), Squares)
    assert poses.x.shape == (2, 40, 2, 2)
    assert poses.score[..., 0].sum(1).tolist() == [36, 35]
    for slot, y in enumerate((3.5, 39.5)):
        np.testing.assert_allclose(poses.x[slot, poses.score[slot, :, 0] > 0, 0, 1], y, atol=1)


def test_somebody_who_is_found_again_elsewhere_gets_no_third_slot(tmp_path):
    pictures = [picture((4 if t < 15 else 84, 4), (44, 50)) for t in range(30)]
    assert extract(write_video(tmp_path / "a.mp4", pictures), Squares).score.all()


def test_a_pose_lasts_as_long_as_its_picture(tmp_path):
    poses = extract(write_video(tmp_path / "a.mp4", walk(6), 10, [0, 1, 2, 3, 7, 8]), Squares)
    assert Squares.seen == [0, 0.1, 0.2, 0.3, 0.7, 0.8]
    np.testing.assert_allclose(poses.x[0, :, 0, 0] - 3.5, [0, 2, 4, 6, 6, 6, 6, 8, 10], atol=0.6)


def test_the_cache_goes_by_content_and_settings(tmp_path, monkeypatch):
    first = extract(write_video(tmp_path / "a.mp4", walk(5)), Squares)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "av", None)
        copy = extract(shutil.copy(tmp_path / "a.mp4", tmp_path / "b.mp4"), Squares)
    assert (len(Squares.seen), copy.facts.video) == (5, "b")
    np.testing.assert_array_equal(copy.x, first.x)
    assert extract(write_video(tmp_path / "a.mp4", walk(6)), Squares).x.shape[1] == 6
    monkeypatch.setattr(Squares, "version", "2")
    extract(tmp_path / "a.mp4", Squares)
    assert len(Squares.seen) == 17


def test_a_damaged_cache_is_made_again(tmp_path, cache):
    first = extract(write_video(tmp_path / "a.mp4", walk(5)), Squares)
    (file,) = cache.glob("*/poses.npz")
    file.write_bytes(file.read_bytes()[:-100])
    np.testing.assert_array_equal(extract(tmp_path / "a.mp4", Squares).x, first.x)


def test_an_interrupted_video_continues(tmp_path, monkeypatch, cache):
    def interrupt(_):
        if len(Squares.seen) == 25:
            raise KeyboardInterrupt

    video = crossing(tmp_path / "a.mp4")
    monkeypatch.setattr(extraction, "PART_FRAMES", 10)
    monkeypatch.setattr(Squares, "hook", interrupt)
    with pytest.raises(KeyboardInterrupt):
        extract(video, Squares)
    resumed = extract(video, Squares)
    assert [round(120 * seconds) for seconds in Squares.seen[25:]] == list(range(20, 40))
    assert not list(cache.glob("*/*.part"))
    shutil.rmtree(cache)
    np.testing.assert_array_equal(resumed.x, extract(video, Squares).x)


def test_bad_videos_do_not_stop_the_others(tmp_path):
    write_video(tmp_path / "empty.mp4", [picture()] * 5)
    write_video(tmp_path / "glimpse.mp4", [picture()] * 30 + walk(1))
    write_video(tmp_path / "good.mp4", walk(5))
    (tmp_path / "text.mp4").write_text("no video")
    names = ("empty", "glimpse", "text", "absent", "good")
    *errors, good = extract_all([tmp_path / f"{name}.mp4" for name in names], Squares)
    assert good.x.shape == (1, 5, 2, 2)
    for name, error, cause in zip(
        names, errors, ("nobody", "nobody", "damaged", "no such file"), strict=False
    ):
        assert str(error).startswith(f"{tmp_path / name}.mp4: ")
        assert cause in str(error)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    video = write_video(tmp_path / "a.mp4", walk(2))
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(MissingExtraError, match=r"a.mp4: .*\[video\]") as caught:
        extract(video, Squares)
    assert isinstance(caught.value, InputError)


def test_an_estimator_that_returns_another_shape_is_told_so(tmp_path):
    class Flat(Estimator):
        name, skeleton = "flat", "coco17"

        def __call__(self, picture, seconds):
            return np.ones((17, 2))

    with pytest.raises(InputError, match=r"must return \[P, 17, 3\].*returned \[17, 2\]"):
        extract(write_video(tmp_path / "a.mp4", walk(2)), Flat)


@pytest.mark.parametrize(
    ("layout", "name"), [("coco17", "body"), ("openpose18", "body"), ("hand21", "hands"), ("hands42", "both")]
)
def test_a_layout_chooses_its_estimator(layout, name):
    assert choose(None, Skeleton.named(layout)).name == name


def test_a_fault_in_an_estimator_or_the_cache_is_not_blamed_on_the_video(tmp_path, monkeypatch, cache):
    video = write_video(tmp_path / "a.mp4", walk(2))
    monkeypatch.setattr(Squares, "hook", lambda _: {}["key"])
    with pytest.raises(InputError, match=r"'squares' failed at .*test_extraction.py, line \d+: KeyError"):
        extract(video, Squares)
    shutil.rmtree(cache)
    cache.touch()
    with pytest.raises(InputError, match="cannot be cached in"):
        extract(video, Squares)


def test_a_name_is_never_imported(tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="is not one of body, hands, both"):
        choose("trap:Estimator")


def test_a_feed_drops_what_there_is_no_time_for(tmp_path):
    feed, numbers = Feed(crossing(tmp_path / "a.mp4"), Squares), []
    for seconds, _ in feed:
        numbers.append(round(120 * seconds))
        while len(numbers) == 2 and feed.arrived < 40:
            time.sleep(0.01)
    assert numbers[2:] == list(range(40 - BACKLOG, 40))
    assert feed.dropped == 40 - len(numbers)
