import os
import shutil
import sys

import numpy as np
import pytest
import torch

from stc_geometric.datasets import SkeletonFolder, load_splits
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.io import read
from stc_geometric.io.formats.ntu import select_actors
from tests.datasets.samples import distinct, write_arrays, write_classes, write_clips
from tests.io.writers import (
    noisy_ntu_clip,
    person,
    write_json,
    write_movenet,
    write_ntu,
    write_text,
    write_ucla,
)


def sizes(splits):
    return [part and np.bincount(part.labels).tolist() for part in (splits.train, splits.val, splits.test)]


def test_a_stratified_seeded_hold_out(tmp_path):
    root = write_classes(tmp_path, rare=10, common=40)
    splits = load_splits("folder", root)
    assert splits.held_out and splits.train.classes == ["common", "rare"]
    assert sizes(splits) == [[32, 8], None, [8, 2]]
    assert not set(splits.train.sample_ids) & set(splits.test.sample_ids)
    assert SkeletonFolder(root, "test").sample_ids == splits.test.sample_ids
    assert load_splits("folder", root, split_seed=1).test.sample_ids != splits.test.sample_ids
    assert sizes(load_splits("folder", root, test_fraction=0.5))[2] == [20, 5]


@pytest.mark.parametrize(
    ("folders", "expected", "held_out"),
    [
        ({"Train/": 5, "VAL/": 2, "test/": 3}, [[5, 5], [2, 2], [3, 3]], False),
        ({"train/": 5, "test/": 3}, [[5, 5], None, [3, 3]], False),
        ({"train/": 5, "validation/": 2}, [[5, 5], None, [2, 2]], False),
        ({"train/": 5}, [[4, 4], None, [1, 1]], True),
        ({"archive/poses/": 5}, [[4, 4], None, [1, 1]], True),
        ({"archive/train/": 5, "archive/test/": 3}, [[5, 5], None, [3, 3]], False),
    ],
)
def test_layouts(tmp_path, folders, expected, held_out):
    for prefix, count in folders.items():
        write_classes(tmp_path, prefix, a=count, b=count)
    splits = load_splits("folder", tmp_path)
    assert (sizes(splits), splits.held_out, splits.train.classes) == (expected, held_out, ["a", "b"])
    assert all((tmp_path / name).is_file() for name in splits.test.sample_ids)


def test_splits_inside_the_classes(tmp_path):
    root = write_clips(tmp_path, "a/train/0.json", "a/test/0.json", "b/train/0.json", "b/test/0.json")
    assert load_splits("folder", root).test.sample_ids == ["a/test/0.json", "b/test/0.json"]


def test_only_class_folders_are_classes(tmp_path, caplog):
    root = write_clips(write_classes(tmp_path, processed=2, test=2), "loose.json", "run/scores.json")
    write_text(root / "run/model.safetensors", "")
    write_text(root / "videos/a.mp4", "")
    write_text(root / "processed/notes.txt", "recorded on Monday")
    for _ in range(2):
        assert SkeletonFolder(root).classes == ["processed", "test"]
    assert "loose.json" in caplog.text and "videos" in caplog.text


def test_part_of_a_models_classes(tmp_path):
    root = write_clips(tmp_path, "wave/ann/0.json", "wave/bob/0.json")
    dataset = SkeletonFolder(root, classes=["bow", "wave"])
    assert dataset.labels.tolist() == [1, 1] and dataset.num_classes == 2
    with pytest.raises(InputError, match="not among the classes: jump"):
        SkeletonFolder(write_clips(root, "jump/0.json"), classes=["bow", "wave"])


def test_groups_are_never_split(tmp_path):
    root = write_clips(tmp_path, *(f"{c}/s{s}/{i}.json" for c in "ab" for s in range(5) for i in range(2)))
    tested = []
    for fold in (None, 1, 2, 3, 4, 5):
        splits = load_splits("folder", root, group=r"/(s\d+)/", fold=fold)
        (subject,) = {name.split("/")[1] for name in splits.test.sample_ids}
        assert sizes(splits) == [[8, 8], None, [2, 2]]
        assert len(set(splits.test.groups())) == 1 and len(set(splits.train.groups())) == 4
        tested.append(subject)
    assert len(set(tested[1:])) == 5


def test_copies_stay_on_one_side(tmp_path, caplog):
    root = write_classes(tmp_path, a=6, b=6)
    shutil.copytree(root / "a", root / "a/copies")
    shutil.copy(root / "a/0.json", root / "b/mislabelled.json")
    for options in [{"split_seed": seed} for seed in range(5)] + [{"fold": 1}, {"fold": 5}]:
        splits = load_splits("folder", root, **options)
        assert not set(splits.train.content_hashes) & set(splits.test.content_hashes)
    assert "a/0.json = a/copies/0.json = b/mislabelled.json" in caplog.text


def test_training_copies_of_given_test_clips_are_dropped(tmp_path, caplog):
    for prefix in ("train/", "val/", "test/"):
        write_classes(tmp_path, prefix, a=3, b=3)
    shutil.copy(tmp_path / "train/a/0.json", tmp_path / "test/a/copy.json")
    shutil.copy(tmp_path / "train/b/1.json", tmp_path / "val/b/copy.json")
    assert sizes(load_splits("folder", tmp_path)) == [[2, 2], [3, 4], [4, 3]]
    assert "Leaving out 2 train clips" in caplog.text and "train/b/1.json" in caplog.text


def test_a_class_without_test_clips_is_reported(tmp_path, caplog):
    splits = load_splits("folder", write_classes(tmp_path, common=5, single=1))
    assert sizes(splits) == [[4, 1], None, [1]]
    assert "no test clips, so no score covers them: single" in caplog.text


def test_an_empty_val_folder_is_reported(tmp_path, caplog):
    for prefix in ("train/", "test/"):
        write_classes(tmp_path, prefix, a=2, b=2)
    (tmp_path / "val/a").mkdir(parents=True)
    assert load_splits("folder", tmp_path).val is None
    assert f"hold no clip: {tmp_path / 'val'}." in caplog.text


def test_a_clip_without_scores_leaves_the_others_theirs(tmp_path):
    x = person(4, 17, 2) + 1
    write_arrays(tmp_path, {"a/0.npy": np.concatenate([x, np.full((4, 17, 1), 0.5)], -1), "a/1.npy": x * 2})
    dataset = SkeletonFolder(tmp_path, skeleton="coco17")
    assert dataset.has_scores and [clip.score.unique().item() for clip in dataset] == [0.5, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such name")
def test_a_latin_1_folder_is_a_class(tmp_path):
    root = write_classes(tmp_path, **{os.fsdecode("lüften".encode("latin-1")): 3, "b": 3})
    assert load_splits("folder", root).train.classes == ["b", "lüften"]


def test_a_stored_split_opens_where_none_could_be_chosen(tmp_path):
    dataset = SkeletonFolder(write_classes(tmp_path, a=1, b=1))
    assert dataset.with_split(None).copy([1]).sample_ids == ["b/0.json"]


def test_every_bad_clip_is_reported_at_once(tmp_path):
    root = write_classes(tmp_path, a=3, b=3)
    write_text(root / "a/cut.json", '{"skeletons": [[')
    write_text(root / "b/empty.json", "")
    write_ucla(root / "a/nobody.json", np.zeros((3, 20, 3)))
    write_movenet(root / "a/0_flat.json", distinct("flat", 17, 2))
    np.save(root / "b/unknown.npy", distinct("unknown", 7))
    with pytest.raises(InputError, match="5 of 11 clips") as raised:
        SkeletonFolder(root)
    lines = {line.split(": ")[0].rpartition("/")[2]: line for line in str(raised.value).splitlines()[1:]}
    assert set(lines) == {"cut.json", "empty.json", "nobody.json", "0_flat.json", "unknown.npy"}
    assert "nobody is in" in lines["nobody.json"] and "2 coordinates" in lines["0_flat.json"]
    assert "--skeleton" in lines["unknown.npy"]
    assert not list(root.glob(".stc_geometric/*.clips"))


def test_a_rarer_layout_is_converted_or_reported(tmp_path):
    root = write_classes(tmp_path, b=2)
    path = write_ntu(root / "a/0.skeleton", noisy_ntu_clip())
    dataset = SkeletonFolder(root)
    assert dataset.skeleton.name == "ucla20"
    assert torch.equal(dataset[0].x, SkeletonFolder(root, skeleton="ucla20")[0].x)
    assert torch.equal(dataset[0].x[:, :, 3:], select_actors(read(path)).x[:, :, 3:20])
    for name in ("1", "2"):
        shutil.copy(path, path.with_stem(name))
    with pytest.raises(InputError, match=r"b/1\.json: most clips have another skeleton.*--skeleton"):
        SkeletonFolder(root)


def test_frame_folders_are_clips(tmp_path):
    for clip in ("a/one", "a/two", "b/three"):
        for frame, pose in enumerate(distinct(clip, 18)):
            people = [{"pose_keypoints_2d": pose.ravel().tolist()}]
            write_json(tmp_path / clip / f"v_{frame:012}_keypoints.json", {"version": 1.3, "people": people})
    dataset = SkeletonFolder(tmp_path)
    assert dataset.sample_ids == ["a/one", "a/two", "b/three"]
    (tmp_path / "a/one/v_000000000000_keypoints.json").unlink()
    assert SkeletonFolder(tmp_path).frames[0] == dataset.frames[0] - 1
    with pytest.raises(InputError, match="Give each clip a folder of its own"):
        SkeletonFolder(tmp_path / "a")


def test_an_emptied_folder_is_not_served_from_its_processed_file(tmp_path):
    SkeletonFolder(write_classes(tmp_path, a=1))
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(MissingDataError, match="no clips were found"):
        SkeletonFolder(tmp_path)


@pytest.mark.parametrize(
    ("clips", "options", "cause"),
    [
        ("", {}, "no such folder"),
        ("0 1", {}, "no clips were found in class folders"),
        ("train/0 test/1", {}, "no clips were found in class folders"),
        ("a/0 a/1", {}, "only one class, 'a'"),
        ("a/0 b/0", {}, "no clip can be held out"),
        ("test/a/0 test/b/0", {}, "no clips to train on"),
        ("train/a/0 train/b/0 test/B/0", {}, "no training clips: B"),
        ("train/a/0 train/b/0 extra/a/0", {}, r"beside other folders \(extra\)"),
        ("train/a/0 train/b/0 test/a/0", {"fold": 1}, "its own split"),
        ("train/a/s1 train/b/s2 test/a/s1", {"group": r"s\d"}, "both in train/ and outside it: s1"),
        ("a/s1 b/x", {"group": r"s\d"}, r"does not match b/x\.json"),
        ("a/0 b/0", {"group": "("}, "not a regular expression"),
        ("a/0 b/0", {"fold": 1}, "5 folds need as many distinct clips"),
        ("a/0 b/0", {"fold": 6}, "a fold from 1 to 5"),
        ("a/0 b/0", {"test_fraction": 20}, "between 0 and 1"),
    ],
)
def test_mistakes_are_explained(tmp_path, clips, options, cause):
    root = write_clips(tmp_path / "data", *(f"{clip}.json" for clip in clips.split()))
    with pytest.raises(InputError, match=cause):
        load_splits("folder", root, **options)


def test_real_push_ups(unpacked):
    root = unpacked("pushups-movenet")
    splits = load_splits("folder", root)
    assert (len(splits.train), len(splits.test), splits.train.classes) == (212, 53, ["correct", "wrong"])
    assert (splits.test.skeleton.name, splits.test.channels, splits.test.has_scores) == ("coco17", 2, True)
    for item in splits.test[::10]:
        clip = read(root / item.sample_id)
        assert torch.equal(item.x, clip.x) and torch.equal(item.score, clip.score)
