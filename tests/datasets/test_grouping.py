"""A held-out score is one that new videos would get, and a footprint knows what a model has seen."""

import shutil

import numpy as np
import pytest
import torch
from scipy.ndimage import median_filter
from scipy.signal import savgol_filter

from stc_geometric import Skeleton
from stc_geometric.datasets import Footprint, SkeletonFolder, load_splits
from stc_geometric.datasets.holdout import assign_folds, hold_out
from stc_geometric.datasets.naming import named_videos
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from tests.datasets.samples import video, write_arrays


def mirrored(x):
    order = np.arange(17)
    for left, right in Skeleton.named("coco17").mirror:
        order[[left, right]] = right, left
    return x[:, order] * [-1, 1] + [1000, 0]


COPIES = {
    "median": lambda x: median_filter(x, (5, 1, 1), mode="nearest"),
    "savgol": lambda x: savgol_filter(x, 7, 2, axis=0),
    "half rate": lambda x: x[::2],
    "double rate": lambda x: x.repeat(2, 0),
    "fractions": lambda x: x / [1920, 1080],
    "rounded": np.round,
    "mirrored": mirrored,
    "flipped": lambda x: x * [-1, 1] + [1000, 0],
    "all at once": lambda x: mirrored(median_filter(x, (3, 1, 1)))[::2] / [640, 480],
}


def opened(root, **options):
    return SkeletonFolder(root, skeleton="coco17", **options)


def split(root, **options):
    return load_splits("folder", root, skeleton="coco17", **options)


def assert_apart(root, video_of):
    """In the hold-out and in each fold, no video is on both sides and no clip is lost."""
    for fold in (None, 1, 2, 3):
        splits = split(root, fold=fold, folds=3)
        train, test = ({video_of[name] for name in part.sample_ids} for part in (splits.train, splits.test))
        assert test and not train & test and len(splits.train) + len(splits.test) == len(video_of)
    assert f"form {len(set(video_of.values()))} groups" in splits.grouping


@pytest.mark.parametrize("name", ["{}_part{}", "{}_clip{}", "{}-SEG0{}", "{}/part{}", "{}_part{}_keypoints"])
def test_named_parts_stay_together(tmp_path, name):
    videos = {f"{'ab'[v % 2]}/{name.format(f'take{v}', p)}.npy": v for v in range(8) for p in range(3)}
    assert_apart(write_arrays(tmp_path, {path: video(path, 8) for path in videos}), videos)


@pytest.mark.parametrize("length", [20, 32], ids=["continuing", "overlapping"])
def test_parts_are_found_whatever_they_are_named(tmp_path, length):
    numbers = iter(np.random.default_rng(0).permutation(40))
    parts = {
        f"{'ab'[v % 2]}/{next(numbers)}.npy": (v, start) for v in range(10) for start in range(0, 80, 20)
    }
    write_arrays(tmp_path, {path: video(v, 100)[at : at + length] for path, (v, at) in parts.items()})
    assert_apart(tmp_path, {path: v for path, (v, _) in parts.items()})


def test_near_copies_stay_together(tmp_path):
    clips, videos = {}, {}
    for v, change in enumerate(COPIES.values()):
        for number, x in ((v, video(v)), (v + 50, change(video(v)))):
            path = f"{'ab'[v % 2]}/{number}.npy"
            clips[path], videos[path] = x, v
    assert_apart(write_arrays(tmp_path, clips), videos)


def test_without_relatives_only_contents_and_seed_choose(tmp_path):
    names = [f"wrong/wrong{n}" for n in range(10)] + [f"wave/wave_{n:03}" for n in range(10)]
    whole = opened(write_arrays(tmp_path, {f"{name}.npy": video(name) for name in names}))
    clips = (whole.labels.numpy(), whole.content_hashes, None)
    assert "no two clips" in whole.splits().grouping
    assert whole.with_split("test").rows.tolist() == np.flatnonzero(hold_out(*clips, 0.2, 0)).tolist()
    assert (
        split(tmp_path, fold=2).test.rows.tolist() == np.flatnonzero(assign_folds(*clips, 5, 0) == 2).tolist()
    )


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a/x.csv a/x_filtered.csv a/x.h5 a/y.csv", [[0, 1, 2]]),
        ("a/v_part0.csv b/v_part1.csv", [[0, 1]]),
        ("a/v_part0.csv a/v_part1.csv b/v_part0.csv", [[0, 1]]),
        ("train/a/1.csv test/a/1.csv train/b/1.csv", []),
        ("a/wave_clip1.csv a/wave_clip2.csv a/wave_clip3.csv", []),
        ("a/participant1.csv a/participant2.csv a/uppercut1.csv a/uppercut2.csv a/x_(1).csv a/x_(2).csv", []),
    ],
)
def test_names(names, expected):
    names = names.split()
    found = named_videos(names, [ord(name.split("/")[-2]) for name in names], [Facts()] * len(names))
    assert [rows for rows in found if len(rows) > 1] == expected


def test_a_stated_video_counts_unless_a_whole_class_has_it():
    names = [f"a/{n}" for n in range(4)]
    assert named_videos(names, [0] * 4, [Facts(video=name) for name in "xyxz"]) == [[0, 2]]
    assert named_videos(names, [0] * 4, [Facts(video="output")] * 4) == []


def test_a_users_own_split_loses_the_relatives_of_its_test_clips(tmp_path, caplog):
    clips = {f"train/{'ab'[v % 2]}/{v}.npy": video(v, 80)[:40] for v in range(6)}
    clips |= {"test/a/later.npy": video(0, 80)[40:], "test/b/other.npy": mirrored(clips["train/b/1.npy"])}
    splits = split(write_arrays(tmp_path, clips))
    assert splits.train.sample_ids == ["train/a/2.npy", "train/a/4.npy", "train/b/3.npy", "train/b/5.npy"]
    assert len(splits.test) == 2 and "Leaving out 2 train clips" in caplog.text


def test_a_class_of_one_video(tmp_path, caplog):
    clips = {f"{name}/{name}_part{part}.npy": video((name, part), 8) for name in "ab" for part in range(4)}
    with pytest.raises(InputError, match=r"two distinct videos.*form 2 groups.*--group"):
        split(write_arrays(tmp_path, clips))
    assert len(split(tmp_path, group=".*").test) == 2
    splits = split(write_arrays(tmp_path, {"a/other.npy": video(0)}))
    assert set(splits.test.labels.tolist()) == {0} and "no score covers them: b" in caplog.text

    given = {f"{'test' if 'part0' in path else 'train'}/{path}": x for path, x in clips.items()}
    with pytest.raises(InputError, match="every training clip of a, b"):
        split(write_arrays(tmp_path / "given", given))


def test_a_few_unnamed_parts_stay_whole_too(tmp_path):
    clips = {f"a/{n}.npy": video(n) for n in range(5)} | {
        f"b/{at}.npy": video("b")[at : at + 20] for at in (0, 20, 40)
    }
    assert split(write_arrays(tmp_path, clips)).test.labels.tolist() == [0]


def test_a_take_that_the_user_cut_in_two_keeps_its_split(tmp_path):
    clips = {
        f"{'train' if at < 240 else 'test'}/{name}/{at}.npy": video(name, 300)[at : at + 20]
        for name in "ab"
        for at in range(0, 300, 20)
    }
    splits = split(write_arrays(tmp_path, clips))
    assert len(splits.test) == 6 and 16 <= len(splits.train) <= 22 and "only one take" in splits.grouping
    assert not [name for name in splits.train.sample_ids if name.endswith("/220.npy")]


def test_windows_of_one_take_are_held_out_as_a_block(tmp_path):
    clips = {f"{name}/{at}.npy": video(name, 410)[at : at + 30] for name in "ab" for at in range(0, 380, 10)}
    splits = split(write_arrays(tmp_path, clips))
    train, test = ([int(name[2:-4]) for name in part.sample_ids] for part in (splits.train, splits.test))
    assert max(train) + 30 < min(test) and len(train) > 40 and "only one take" in splits.grouping


def test_a_class_whose_clips_all_look_alike_is_not_taken_for_copies(tmp_path):
    rng = np.random.default_rng(0)
    paths = [f"{part}/{name}/{n}.npy" for part in ("train", "test") for name in "ab" for n in range(4)]
    splits = split(write_arrays(tmp_path, {p: video(p[-7]) + rng.normal(0, 0.2, (60, 17, 2)) for p in paths}))
    assert len(splits.train) == 8 and not splits.train.footprint().covers(splits.test).any()


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    clips = {f"a/private{v}_part0.npy": video(v, 200)[:60] for v in range(len(COPIES))}
    return opened(write_arrays(tmp_path_factory.mktemp("trained"), clips))


def test_a_footprint_covers_relatives_and_nothing_else(tmp_path, trained):
    related = {f"a/{v}.npy": change(video(v, 200)[:60]) for v, change in enumerate(COPIES.values())}
    related |= {"a/inside.npy": video(0, 200)[20:40], "a/across.npy": video(1, 200)[55:90]}
    related |= {"a/next_part1.npy": video(2, 200)[60:90], "a/next_part3.npy": video(2, 200)[150:]}
    strangers = {name: video(name) for name in trained.sample_ids}
    others = opened(write_arrays(tmp_path, related | strangers))
    footprint = Footprint.from_tensors(trained.footprint().to_tensors())
    assert set(others[footprint.covers(others)].sample_ids) == set(related)
    assert footprint.covers(others[:3]).tolist() == footprint.covers(others)[:3].tolist()


def test_footprints_join(trained):
    first, rest = trained[:2].footprint(), trained[2:].footprint()
    assert first.covers(trained).tolist() == [True] * 2 + [False] * (len(trained) - 2)
    torch.testing.assert_close((rest | first | rest).to_tensors(), trained.footprint().to_tensors())
    assert not Footprint() and not Footprint.from_tensors({}).covers(trained).any()
    assert Footprint.of_hashes(trained.content_hashes[1:]).covers(trained).sum() == len(trained) - 1


def test_a_footprint_is_small_and_holds_no_names_or_coordinates(tmp_path, trained):
    tensors = trained.footprint().to_tensors()
    content = b"".join(tensor.numpy().tobytes() for tensor in tensors.values())
    assert len(content) < 500 * len(trained)
    assert not any(value.tobytes() in content for value in trained[0].x.numpy().ravel())
    for number, name in enumerate(trained.sample_ids):
        (tmp_path / "b").mkdir(exist_ok=True)
        shutil.copy(trained.path / name, tmp_path / f"b/{99 - number}.npy")
    torch.testing.assert_close(opened(tmp_path).footprint().to_tensors(), tensors)


def test_generated_performances_of_one_action_are_not_related(actions):
    assert "no two clips" in load_splits("folder", actions / "train").grouping


def test_real_recordings_are_put_together_again(tmp_path, unpacked):
    clips = {}
    for v, path in enumerate(sorted(unpacked("precog").glob("precog/test/*.csv"))):
        x = np.genfromtxt(path, delimiter=",", skip_header=1)[:, 2:].reshape(-1, 20, 3)
        clips |= {f"a/{v}.{n}.npy": part for n, part in enumerate(np.array_split(x, 5))}
        clips[f"a/{v}.5.npy"] = median_filter(np.nan_to_num(x[: len(x) // 5]), (5, 1, 1))[::2] * 1000
    dataset = SkeletonFolder(write_arrays(tmp_path, clips), skeleton="ucla20")
    groups, videos = dataset.groups(), [name.split(".")[0] for name in dataset.sample_ids]
    assert len(set(zip(groups, videos, strict=True))) == len(set(groups)) < 1.3 * len(set(videos))
