"""Clips whose classes come from a column, an array or their files' names."""

import numpy as np
import pandas as pd
import pytest

from stc_geometric import Skeleton
from stc_geometric.datasets import SkeletonFolder, load_splits
from stc_geometric.errors import InputError
from stc_geometric.reading import Reading
from tests.datasets.samples import video

COLUMNS = [f"{joint}_{axis}" for joint in Skeleton.named("coco17").joints for axis in "xy"]
STILLS = Reading(rows="stills")


def table(x, **columns):
    return pd.DataFrame(x.reshape(len(x), -1).round(2), columns=COLUMNS).assign(**columns)


def write(path, *tables):
    path.parent.mkdir(parents=True, exist_ok=True)
    pd.concat(tables).to_csv(path, index=False)
    return path


def rows(dataset, path):
    """The rows of the table that the clips hold."""
    places = {
        tuple(row): at for at, row in enumerate(pd.read_csv(path)[COLUMNS].to_numpy(np.float32).tolist())
    }
    return np.array([places[tuple(frame)] for clip in dataset for frame in clip.x[0].flatten(1).tolist()])


def gap(splits, path):
    return np.abs(rows(splits.train, path)[:, None] - rows(splits.test, path)).min() - 1


def test_a_table_with_a_clip_column(tmp_path):
    clips = [
        table(video(n, 12), clip=n, label=["wave", "Bow", "WAVE ", "Bow"][n % 4 if n < 4 else n % 2])
        for n in range(10)
    ]
    path = write(tmp_path / "poses.csv", *clips)
    for root in (path, tmp_path):
        splits = load_splits("folder", root)
        assert splits.train.classes == ["Bow", "wave"] and (len(splits.train), len(splits.test)) == (8, 2)
    dataset = SkeletonFolder(path)
    assert dataset.sample_ids[:2] == ["poses.csv#0", "poses.csv#1"] and dataset.labels.tolist() == [1, 0] * 5
    assert rows(dataset, path).tolist() == list(range(120))
    assert (
        dataset.reading.label_column
        and SkeletonFolder(path, reading=dataset.reading).fingerprint == dataset.fingerprint
    )


@pytest.mark.parametrize("reading", [Reading(rows="frames"), None], ids=["windows", "stills"])
def test_one_run_for_each_class_is_tested_on_blocks_behind_a_gap(tmp_path, reading):
    path = write(tmp_path / "poses.csv", *(table(video(name, 200), label=name) for name in ("up", "down")))
    tested = []
    for fold in (None, 1, 2, 3, 4, 5):
        splits = load_splits("folder", path, fold=fold, reading=reading)
        test = rows(splits.test, path)
        assert len(test) == 80 and (np.diff(test) > 1).sum() <= 1
        assert gap(splits, path) >= 10 and len(rows(splits.train, path)) >= 240
        assert "only one take" in splits.grouping and "down, up" in splits.grouping
        tested += test.tolist() if fold else []
    assert sorted(tested) == list(range(400))


def test_a_recording_of_alternating_labels(tmp_path):
    path = write(
        tmp_path / "poses.csv", table(video(0, 400), label=np.tile(np.repeat(["up", "down"], 20), 10))
    )
    splits = load_splits("folder", path)
    assert splits.test.labels.tolist() == [1, 0] * 2 and gap(splits, path) >= 10


def test_several_takes_are_held_out_whole(tmp_path):
    path = write(tmp_path / "poses.csv", *(table(video(n, 30), label="ab"[n % 2]) for n in range(10)))
    splits = load_splits("folder", path, reading=STILLS)
    assert (len(splits.train), len(splits.test)) == (240, 60)
    assert len(set(rows(splits.test, path) // 30)) == 2


def test_a_file_for_each_class(tmp_path):
    for name in ("walk", "run"):
        write(tmp_path / f"{name}.csv", table(video(name, 200)))
    splits = load_splits("folder", tmp_path)
    assert splits.train.classes == ["run", "walk"] and "only one take" in splits.grouping
    assert splits.test.sample_ids == [f"{name}.csv#@{at}" for name in ("run", "walk") for at in (160, 180)]


@pytest.mark.parametrize("name", ["{}.csv", "{}/poses.csv", "tables/poses_{}.csv"])
def test_tables_named_after_splits(tmp_path, name):
    for part, count in (("train", 6), ("test", 2)):
        write(
            tmp_path / name.format(part),
            *(table(video((part, n), 9), clip=n, label=n % 2) for n in range(count)),
        )
    splits = load_splits("folder", tmp_path)
    assert (len(splits.train), len(splits.test), splits.held_out) == (6, 2, False)


def test_stacked_arrays(tmp_path):
    x = np.stack([video(n, 9) for n in range(12)]).astype(np.float32)
    np.save(tmp_path / "X.npy", x), np.save(tmp_path / "y.npy", np.arange(12) % 2 * 8 + 2)
    for root in (tmp_path, tmp_path / "X.npy"):
        dataset = SkeletonFolder(root, skeleton="coco17")
        assert dataset.classes == ["2", "10"] and np.array_equal(dataset.padded(range(12)).x[:, 0], x)
    np.save(tmp_path / "y.npy", np.arange(12) % 3)
    assert SkeletonFolder(tmp_path, skeleton="coco17").num_classes == 3


def test_what_is_left_out_is_counted_and_named(tmp_path, caplog):
    clips = [table(video(n, 9) * (n != 3), clip=n, label="ab"[n % 2]) for n in range(6)]
    write(tmp_path / "poses.csv", *clips), write(tmp_path / "stray.csv", table(video(9, 9)))
    for _ in range(2):
        caplog.clear()
        assert len(SkeletonFolder(tmp_path)) == 5
        assert (
            "1 clips without a label, in stray.csv" in caplog.text and "in them: poses.csv#3" in caplog.text
        )


def test_a_class_folder_wins_over_a_column_unless_that_is_named(tmp_path):
    for name in ("ann", "bob"):
        write(tmp_path / name / "0.csv", table(video(name, 8), label=["up"] * 4 + ["down"] * 4))
    assert SkeletonFolder(tmp_path).sample_ids == ["ann/0.csv", "bob/0.csv"]
    assert SkeletonFolder(tmp_path, reading=Reading(label_column="label")).classes == ["down", "up"]


def test_a_table_without_labels_names_the_option(tmp_path):
    path = write(tmp_path / "poses.csv", table(video(0, 8), remark=list("abcdefgh")))
    with pytest.raises(InputError, match=r"poses\.csv: .*--label-column remark"):
        SkeletonFolder(path)


def test_the_reading_is_part_of_the_key(tmp_path):
    path = write(tmp_path / "poses.csv", *(table(video(n, 9), clip=n, label=n % 2) for n in range(4)))
    assert [SkeletonFolder(path, reading=Reading(fps=fps)).facts.fps for fps in (10, 50, 10)] == [10, 50, 10]
