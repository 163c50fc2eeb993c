import csv
import os
import pickle
import shutil
import zlib

import numpy as np
import pytest
import torch

from stc_geometric import transforms as T
from stc_geometric.datasets import SkeletonRecordings, load_splits
from stc_geometric.datasets.recording_labels import find_labels, labelled_videos
from stc_geometric.errors import InputError
from stc_geometric.io import read
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton

SPANS = "start,end,label\n10,30,wave\n30,45,bow\n70,95,wave\n"
LABELS = [-1] * 10 + [1] * 20 + [0] * 15 + [-1] * 25 + [1] * 25 + [-1] * 5


def poses(name, frames=100, people=1):
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    body = rng.uniform(100, 500, (people, 1, 17, 2))
    return (body + rng.normal(0, 2, (people, frames, 17, 2)).cumsum(1)).astype(np.float32)


@pytest.fixture
def add(tmp_path):
    def write(name, spans=SPANS, x=None):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(tmp_path / f"{name}.npy", poses(name) if x is None else x)
        if spans is not None:
            (tmp_path / f"{name}.spans.csv").write_text(spans)

    return write


@pytest.fixture
def opened(tmp_path):
    def open_dataset(split=None, fps=None, keep=None, **options):
        reading = Reading(fps=fps, keep_labels=keep)
        return SkeletonRecordings(tmp_path, split, "coco17", log=False, reading=reading, **options)

    return open_dataset


def spans_of(dataset):
    return dict(zip(dataset.sample_ids, (facts.spans for facts in dataset.clip_facts), strict=True))


def table(path, labels):
    names = [f"{joint}_{axis}" for joint in Skeleton.named("coco17").joints for axis in "xy"]
    rows = poses(path.name, len(labels))[0].reshape(len(labels), -1).tolist()
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [["label", *names], *([a, *row] for a, row in zip(labels, rows, strict=True))]
        )


def test_labels_and_windows(add, opened):
    add("a", "")
    add("b", x=poses("b", people=2))
    dataset = pickle.loads(pickle.dumps(opened(fps=25)))
    assert dataset.classes == ["bow", "wave"]
    assert dataset.frame_labels(0).tolist() == [-1] * 100
    assert dataset.facts.fps == 25
    for subset in (dataset[1:], dataset.copy([1])):
        assert subset.frame_labels(0).tolist() == subset[0].y.tolist() == LABELS
        assert subset.facts.spans is None
        for start, stop, kept in (
            (5, 9, slice(5, 9)),
            (-4, 3, slice(3)),
            (90, 120, slice(90, 100)),
            (-9, -2, slice(0)),
        ):
            x, score = subset.window(0, start, stop)
            assert np.array_equal(x, poses("b", people=2)[None, :, kept])
            assert torch.equal(score, torch.ones(x.shape[:-1]))


def test_segments_are_clips(add, opened):
    x = poses("a", people=2)
    x[0, :50] = x[:, 70:] = 0
    add("a", x=x)
    add("b", "start,end,label\n60,70,bow")
    dataset = opened()
    segments = pickle.loads(pickle.dumps(dataset.segments()))
    assert segments.sample_ids == ["a.npy#10-30", "a.npy#30-45", "b.npy#60-70"]
    assert (segments.labels.tolist(), segments.frames.tolist()) == ([1, 0, 0], [20, 15, 10])
    assert segments.people.tolist() == [1, 1, 1]
    assert np.array_equal(segments[1].x, x[1:, 30:45])
    assert np.array_equal(segments.padded([0, 2]).x[1, :, :10], poses("b")[:, 60:70])
    whole = dataset[1:].segments(background=True)
    assert whole.classes == ["bow", "wave", "background"]
    assert whole.labels.tolist() == [2] * 6 + [0] + [2] * 3
    assert whole.frames.tolist() == [10] * 10
    assert len(dataset[:0].segments(True)) == 0


def test_label_columns(tmp_path, add, opened):
    names = {-1: "", 0: "bow", 1: "wave"}
    table(tmp_path / "a.csv", [names[label] for label in LABELS])
    table(tmp_path / "b.csv", ["Background"] * 5 + ["Wave "] * 5)
    table(tmp_path / "c.csv", [""] * 10)
    table(tmp_path / "d.csv", ["person"] * 10)
    (tmp_path / "d.spans.csv").write_text("start,end,label\n2,8,bow")
    dataset = opened()
    assert dataset.frame_labels(0).tolist() == LABELS
    assert [facts.spans for facts in dataset.clip_facts[1:]] == [((5, 10, "wave"),), (), ((2, 8, "bow"),)]
    (tmp_path / "events.csv").write_text("file,start_frame,end_frame,label\nb.csv,0,3,bow")
    with pytest.raises(InputError, match=r"b\.csv: it has different labels in .*events\.csv"):
        opened()


def test_editing_spans_changes_the_dataset_without_processing(tmp_path, add, opened):
    add("a")
    before = opened()
    written = before.store.path.stat().st_mtime_ns
    os.utime(tmp_path / "a.spans.csv")
    assert opened().fingerprint == before.fingerprint
    (tmp_path / "a.spans.csv").write_text(SPANS.replace("95", "96"))
    after = opened()
    assert after.fingerprint != before.fingerprint
    assert after.frame_labels(0)[95] == 1
    assert after.store.path.stat().st_mtime_ns == written


def test_a_recording_without_labels_is_named(tmp_path, add, opened):
    add("a")
    add("day2/b", None)
    with pytest.raises(InputError, match=r"1 of 2 recordings have no labels: day2/b\.npy.*b\.spans\.csv"):
        opened()
    (tmp_path / "day2" / "b.tsv").write_text("start\tend\tlabel\n1\tsoon\twave")
    with pytest.raises(InputError, match=r"b\.tsv: .*'soon'"):
        opened()
    (tmp_path / "day2" / "b.spans.csv").touch()
    assert len(opened()) == 2


def test_one_unit_for_all_files(add, opened):
    add("a", "start,end,label\n1,3,wave")
    with pytest.raises(InputError, match="both as frames and as seconds"):
        opened(fps=10)
    add("b", "start,end,label\n1,2.5,wave")
    assert spans_of(opened(fps=10))["a.npy"] == ((10, 30, "wave"),)
    add("c")
    with pytest.raises(InputError, match=r"a\.spans\.csv: .*both as frames and as seconds"):
        opened(fps=10)
    add("b")
    assert spans_of(opened(fps=10))["a.npy"] == ((1, 3, "wave"),)


def test_one_table_for_many_recordings(tmp_path, add, opened, caplog):
    for name in ("adl/s1", "fall/s1", "fall/S2", "fall/s3"):
        add(name, None)
    rows = "adl/s1.mp4,0,2,sit\nC:\\all\\fall\\s1.mp4,1,3,fall\ns2,4,5,fall\ns3.mp4,,,\ngone.mp4,1,2,run\n"
    (tmp_path / "spans.csv").write_text(f"file,start_seconds,end_seconds,label\n{rows}")
    assert spans_of(opened(fps=10)) == {
        "adl/s1.npy": ((0, 20, "sit"),),
        "fall/s1.npy": ((10, 30, "fall"),),
        "fall/S2.npy": ((40, 50, "fall"),),
        "fall/s3.npy": (),
    }
    assert "gone.mp4" in caplog.text
    (tmp_path / "fall" / "S2.spans.json").write_text("[]")  # a timeline's other outputs may lie here
    (tmp_path / "spans.csv").write_text(
        f"file,start_seconds,end_seconds,label\n{rows}fall/s2,4,5,fall\nadl/s2,0,1,sit"
    )
    assert spans_of(opened(fps=10))["fall/S2.npy"] == ((40, 50, "fall"),)
    (tmp_path / "spans.csv").write_text(f"file,start_seconds,end_seconds,label\n{rows}s1,5,6,sit")
    with pytest.raises(InputError, match=r"may be those of .*adl/s1\.npy, .*fall/s1\.npy"):
        opened(fps=10)


def test_labelled_videos_are_taken_unless_they_have_a_pose_file(tmp_path):
    for name in ("take1", "take2", "take3", "take4"):
        (tmp_path / f"{name}.mp4").touch()
        if name != "take4":
            (tmp_path / f"{name}.spans.csv").touch()
    posed = [tmp_path / name for name in ("take10.npy", "take2.npz", "take3DLC_resnet50.csv")]
    assert labelled_videos(find_labels(tmp_path), posed) == [tmp_path / "take1.mp4"]


def test_choosing_among_overlapping_tiers(tmp_path, add, opened):
    add("a", None)
    (tmp_path / "a.txt").write_text(
        "pose\t\t0.0\t9.0\tsit\nhands\t\t1.0\t2.0\teat\nhands\t\t3.0\t4.0\tread\n"
    )
    with pytest.raises(InputError, match="--keep-labels 'hands'"):
        opened(fps=10)
    assert opened(fps=10, keep="hands").classes == ["eat", "read"]
    assert spans_of(opened(fps=10, keep="Sit")) == {"a.npy": ((0, 90, "sit"),)}
    with pytest.raises(InputError, match=r"names feet.*eat, read, sit.*hands, pose"):
        opened(fps=10, keep="feet")
    # A model that knows more classes than these recordings show still takes only what it was trained on.
    assert spans_of(opened(fps=10, keep="fall", classes=["fall"])) == {"a.npy": ()}


def test_classes(add, opened):
    add("a", SPANS.replace("70,95,wave", "70,95, WAVE."))
    assert opened().frame_labels(0).tolist() == LABELS
    assert opened(classes=["run", "Wave", "bow"]).frame_labels(0)[[0, 10, 30]].tolist() == [-1, 1, 2]
    with pytest.raises(InputError, match="not among the classes: bow"):
        opened(classes=["wave"])
    add("a", "start_frame,end_frame,label\n5,5,blink")
    with pytest.raises(InputError, match="points in time"):
        opened()


def test_a_pre_transform_must_keep_the_frames(add, opened):
    add("a")
    assert opened(pre_transform=T.Center(0)).frame_labels(0).tolist() == LABELS
    with pytest.raises(InputError, match="must keep a recording's frames"):
        opened(pre_transform=T.Resample(32))


def test_held_out_recordings_keep_their_copies_and_parts(add, opened):
    for take in range(8):
        add(f"take{take}", SPANS if take > 1 else SPANS.replace("bow", "rare"))
    add("idle", "")
    add("again", x=poses("take2") * 2)
    add("long_part1")
    add("long_part2")
    tested = []
    for options in [
        *({"fold": fold, "folds": 3} for fold in (1, 2, 3)),
        *({"split_seed": n} for n in range(4)),
    ]:
        splits = opened(**options).splits()
        test = set(splits.test.sample_ids)
        assert splits.held_out
        assert f"{len(test)} of 12" in splits.grouping
        assert not test & set(splits.train.sample_ids)
        assert ("again.npy" in test) == ("take2.npy" in test)
        assert ("long_part1.npy" in test) == ("long_part2.npy" in test)
        assert not splits.train.footprint().covers(splits.test).any()
        assert splits.train.segments().labels.unique().tolist() == [0, 1, 2]
        if "fold" in options:
            tested += test
        else:
            assert splits.test.segments().labels.unique().tolist() == [0, 1, 2]
    assert len(set(opened().groups())) == 10
    assert sorted(tested) == sorted(opened().sample_ids)


def test_too_few_recordings(add, opened):
    add("a")
    with pytest.raises(InputError, match="only one recording"):
        opened("train")
    add("b", "start,end,label\n0,50,run")
    with pytest.raises(InputError, match="no labelled recording can be held out"):
        opened("train")
    with pytest.raises(InputError, match="too few separate recordings for 5 folds"):
        opened("train", fold=1)


def test_given_splits(tmp_path, add, opened):
    x = poses("one", 200)
    add("train/one_part1", x=x[:, :100])
    add("Val/one_part2", x=x[:, 100:])
    splits = opened().splits()
    assert (len(splits.train), len(splits.test), splits.val, splits.held_out) == (1, 1, None, False)
    assert "one take" in splits.grouping
    add("train/a")
    add("train/copy", x=poses("test/b"))
    add("test/b")
    splits = opened().splits()
    assert (splits.train.sample_ids, splits.test.sample_ids) == (["train/a.npy"], ["test/b.npy"])
    add("test/c", SPANS.replace("bow", "run"))
    with pytest.raises(InputError, match="in no training recording: run"):
        opened("train")
    add("loose")
    with pytest.raises(InputError, match=r"in none: loose\.npy"):
        opened()


def test_precog(unpacked, tmp_path):
    root = shutil.copytree(unpacked("precog"), tmp_path / "data")
    splits = load_splits("recordings", root)
    assert (len(splits.train), len(splits.test), splits.train.num_classes) == (48, 22, 8)
    test = splits.test
    for index, name in enumerate(test.sample_ids):
        with (root / name).open() as file:
            expected = [row["label"] for row in csv.DictReader(file)]
        assert [[*test.classes, ""][label] for label in test.frame_labels(index)] == expected
    assert torch.equal(test.window(0, 7, 50).x[0], read(root / test.sample_ids[0]).x[:, 7:50])
