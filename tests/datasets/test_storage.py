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
from stc_geometric.datasets.store import StoreWriter
from stc_geometric.errors import InputError
from tests.datasets.samples import write_all_sqe, write_clips
from tests.io.writers import person

STORED = Path(__file__).parents[1] / "stored" / "dataset-v1"


@pytest.fixture
def root(tmp_path):
    return write_all_sqe(tmp_path)


def test_the_stored_version_1_opens():
    dataset = KineticsSkeleton(STORED, split=None)
    expected = json.loads((STORED / "expected.json").read_text())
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
