import errno
import json
import multiprocessing
import os
import pickle
import shutil
import signal
import tempfile
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from stc_geometric.datasets import KineticsSkeleton, NorthwesternUCLA, SkeletonFolder
from stc_geometric.datasets.store import Store, StoreWriter
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.storage import record_file
from tests.datasets.samples import write_all_sqe, write_clips
from tests.io.writers import person, write_json, write_kinetics

STORED = Path(__file__).parents[1] / "stored" / "dataset-v1"


@pytest.fixture
def root(tmp_path):
    return write_all_sqe(tmp_path)


@pytest.mark.parametrize("stored", [STORED, STORED.with_name("dataset-v2")], ids=["1", "2"])
def test_each_stored_version_opens(stored):
    dataset = KineticsSkeleton(stored, split=None)
    expected = json.loads((stored / "expected.json").read_text())
    assert dataset.clip_facts == [
        Facts.from_dict(facts) for facts in expected.get("facts", [{}] * len(dataset))
    ]
    assert dataset.skeleton.name == "openpose18" and dataset.fingerprint == expected["fingerprint"]
    assert dataset.with_split("test").sample_ids == expected["test"]
    assert [
        {
            "id": clip.sample_id,
            "class": dataset.classes[clip.y],
            "x": clip.x.tolist(),
            "score": clip.score.tolist(),
        }
        for clip in dataset
    ] == expected["clips"]


def test_damaged_clips_of_version_1_are_refused(tmp_path):
    (path,) = shutil.copytree(STORED, tmp_path / "data").glob("processed/*")
    content = path.read_bytes()
    path.write_bytes(content[:16] + bytes(8) + content[24:])
    with pytest.raises(InputError, match="cut or damaged"):
        KineticsSkeleton(tmp_path / "data")


def test_version_1_is_replaced_where_the_raw_files_are(tmp_path, monkeypatch):
    (path,) = shutil.copytree(STORED, tmp_path / "data").glob("processed/*")
    signature = Store(path).signature
    monkeypatch.setattr("stc_geometric.datasets.base.files_signature", lambda *_: signature)
    write_kinetics(tmp_path / "data/kinetics_train/new.json", person(3, 18, 2)[None], np.ones((1, 3, 18)))
    labels = {"new": {"has_skeleton": True, "label": "a", "label_index": 0}}
    write_json(tmp_path / "data/kinetics_train_label.json", labels)
    assert KineticsSkeleton(tmp_path / "data").sample_ids == ["new"] and Store(path).version == 2


def test_a_large_file_is_checked_as_it_is_read(root, monkeypatch):
    monkeypatch.setattr(record_file, "BLOCK_BYTES", 500)
    monkeypatch.setattr(record_file, "EAGER_BYTES", 0)
    whole = NorthwesternUCLA(root, None)
    path, values = Path(whole.processed_paths[0]), [clip.x.numpy().tobytes() for clip in whole]
    path.write_bytes(path.read_bytes().replace(values[5], values[5][:-4] + bytes(4)))
    dataset = NorthwesternUCLA(root, None)
    assert [dataset[row].x.numpy().tobytes() for row in (0, -1)] == [values[0], values[-1]]
    for read in (lambda: dataset[5], lambda: dataset.padded([5]), lambda: dataset[5]):
        with pytest.raises(
            InputError, match=f"{path.name}: this processed file is cut or damaged. Delete it"
        ):
            read()


def test_it_opens_without_the_raw_files(root):
    before = NorthwesternUCLA(root).fingerprint
    shutil.rmtree(root / "all_sqe")
    assert NorthwesternUCLA(root).fingerprint == before
    with pytest.raises(FileNotFoundError, match="no Northwestern-UCLA files"):
        NorthwesternUCLA(root, pre_filter=lambda data: True)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:20],
        lambda content: content[: len(content) // 2],
        lambda content: content[:-1],
        lambda content: content[:100] + content[104:],
        lambda content: content[:100] + bytes(8) + content[108:],
        lambda content: content.replace(b"carry", b"marry"),
        lambda content: pickle.dumps(list(range(100))),
    ],
)
def test_a_damaged_file_is_rebuilt_or_refused(root, damage):
    dataset = NorthwesternUCLA(root)
    path, fingerprint = Path(dataset.processed_paths[0]), dataset.fingerprint
    content = path.read_bytes()
    path.write_bytes(damage(content))
    assert NorthwesternUCLA(root).fingerprint == fingerprint

    path.write_bytes(damage(content))
    shutil.rmtree(root / "all_sqe")
    with pytest.raises(InputError, match=f"{path.name}: this processed file is cut or damaged"):
        NorthwesternUCLA(root, download=False)


def test_a_newer_version_is_refused(root):
    path = Path(NorthwesternUCLA(root).processed_paths[0])
    path.write_bytes(b"STCCLIPS\x03" + path.read_bytes()[9:])
    with pytest.raises(InputError, match=r"format version is 3.*Upgrade"):
        NorthwesternUCLA(root)


def test_pygs_pickles_are_never_loaded(root):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(root / "ran"),)

    (root / "processed").mkdir()
    for name in ("pre_transform.pt", "pre_filter.pt", "data.pt"):
        (root / "processed" / name).write_bytes(pickle.dumps(MakesAFolder()))
    assert len(NorthwesternUCLA(root)) == len(NorthwesternUCLA(root)) == 8
    assert not (root / "ran").exists()


def test_a_read_only_root_uses_the_cache(root, monkeypatch, processed):
    def refuse(dir):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    assert len(NorthwesternUCLA(root)) == len(NorthwesternUCLA(root)) == 8
    assert len(processed) == 1 and not processed[0].is_relative_to(root)
    assert len(NorthwesternUCLA(write_clips(root, "all_sqe/a02_s01_e00_v01.json"))) == 9


def test_a_full_disk_leaves_the_previous_state(root, monkeypatch):
    path = Path(NorthwesternUCLA(root).processed_paths[0])
    before = path.read_bytes()

    def full(*arguments, **fields):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(StoreWriter, "finish", full)
    with pytest.raises(OSError, match=f"No space left.*{path.name}"):
        NorthwesternUCLA(root, force_reload=True)
    assert path.read_bytes() == before and not list(path.parent.glob(".partial*"))
    assert len(NorthwesternUCLA(root)) == 8


def test_a_killed_job_leaves_nothing_that_passes_for_finished(root):
    def job():
        StoreWriter.finish = lambda *arguments, **fields: os.kill(os.getpid(), signal.SIGKILL)
        NorthwesternUCLA(root)

    process = multiprocessing.get_context("fork").Process(target=job)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert list(root.glob("processed/.partial*")) and not list(root.glob("processed/[!.]*"))
    assert len(NorthwesternUCLA(root)) == 8
    assert not list(root.glob("processed/.partial*"))


def test_jobs_that_start_together_all_succeed_and_one_processes(root, processed):
    with ThreadPoolExecutor(4) as pool:
        fingerprints = list(pool.map(lambda _: NorthwesternUCLA(root).fingerprint, range(4)))
    assert len(set(fingerprints)) == 1 and len(processed) == 1


def test_processing_holds_only_a_few_clips_in_memory(tmp_path):
    (tmp_path / "a").mkdir()
    for index in range(60):
        np.save(tmp_path / "a" / f"{index}.npy", person(1000, seed=index))
    tracemalloc.start()
    try:
        dataset = SkeletonFolder(tmp_path, skeleton="ntu25")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < Path(dataset.processed_paths[0]).stat().st_size / 5
