"""Nothing is lost to a kill, a signal, a full disk or a second job."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch
from filelock import FileLock

from stc_geometric.datasets import SkeletonDataset
from stc_geometric.training.loop import Loop
from tests.samples import write_hands

OPTIONS = ("--width", 4, "--frames", 8, "--epochs", 3, "--batch-size", 64)  # 4 steps an epoch


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_hands(tmp_path_factory.mktemp("hands"))


@pytest.fixture
def train(stc, data, tmp_path):
    return lambda *options, out="run": stc(
        "train", "folder", "--data", data, "--out", tmp_path / out, *OPTIONS, *options
    )


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def before_step(patch, step, action):
    original = Loop._step

    def hooked(self, batch):
        if self._position.step == step:
            action()
        return original(self, batch)

    patch.setattr(Loop, "_step", hooked)


@pytest.mark.parametrize(
    ("number", "step", "recipe"),
    [(signal.SIGINT, 1, "fast"), (signal.SIGTERM, 6, "paper"), (signal.SIGTERM, 11, "fast")],
)
def test_a_signal_saves_and_the_resumed_run_ends_with_the_same_weights(
    train, tmp_path, monkeypatch, number, step, recipe
):
    monkeypatch.setattr("stc_geometric.ops.backends.WORTHWHILE", 0 if step == 6 else 10**18)
    options = ("--recipe", recipe, *(("--batch-size", 4) if recipe == "paper" else ()))
    with pytest.MonkeyPatch.context() as patch:
        before_step(patch, step, lambda: signal.raise_signal(number))
        result = train(*options)
    assert result.status == 128 + number
    assert "--resume" in result.err
    assert not (tmp_path / "run" / "metrics.json").exists()
    assert "Resuming" in train(*options, "--resume").err
    train(*options, "--resume", out="whole")
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")
    losses = [
        [e["loss"] for e in json.loads((tmp_path / n / "history.json").read_text())] for n in ("run", "whole")
    ]
    assert losses[0] == losses[1]


def test_a_killed_process_resumes_to_the_same_weights(train, data, tmp_path):
    command = ["train", "folder", "--data", data, "--out", tmp_path / "run", *OPTIONS, "--epochs", 12]
    environment = os.environ | {"OMP_NUM_THREADS": str(torch.get_num_threads())}
    with subprocess.Popen(
        [sys.executable, "-m", "stc_geometric", *map(str, command)], env=environment
    ) as process:
        while process.poll() is None and not (tmp_path / "run" / "history.json").exists():
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "run" / "metrics.json").exists()
    assert train("--epochs", 12, "--resume").status == train("--epochs", 12, out="whole").status == 0
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")


@pytest.mark.parametrize("name", ["checkpoint.safetensors", "model.safetensors", "metrics.json"])
def test_a_full_disk_leaves_the_previous_state(train, tmp_path, name):
    write_bytes = Path.write_bytes

    def fill(path, content):
        if path.name.endswith(name) and (tmp_path / "run" / "history.json").exists():
            write_bytes(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write_bytes(path, content)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill)
        result = train()
    assert f"{name}: No space left" in result.err
    assert not list((tmp_path / "run").glob("*metrics*"))
    assert train("--resume").status == train(out="whole").status == 0
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")


def test_a_finished_run_is_never_changed(train, stc, data, tmp_path):
    first = train()
    files = {path: path.read_bytes() for path in (tmp_path / "run").glob("[!.]*")}
    assert "never overwritten" in train().err
    assert train("--resume").out == first.out
    assert "seed: was 0, is now 1" in train("--resume", "--seed", 1).err
    assert "epochs: was 3, is now 5" in train("--resume", "--epochs", 5).err
    moved = shutil.copytree(data, tmp_path / "moved")
    assert train("--resume", "--data", moved).out == first.out
    (moved / "left hand" / "0.json").unlink()
    assert "train clips: was 16" in train("--resume", "--data", moved).err
    assert files == {path: path.read_bytes() for path in (tmp_path / "run").glob("[!.]*")}


def test_a_second_job_and_foreign_files_are_refused(train, tmp_path):
    with FileLock(tmp_path / "run" / ".lock"):
        assert "another job" in train().err
    (tmp_path / "run" / "settings.json").write_text('{"theme": "dark"}')
    assert "did not write it" in train("--resume").err
    assert (tmp_path / "run" / "settings.json").read_text() == '{"theme": "dark"}'


def test_a_non_finite_loss_names_the_clips_and_keeps_the_last_good_state(train, tmp_path):
    padded = SkeletonDataset.padded

    def spoiled(self, rows):
        clips = padded(self, rows)
        return clips._replace(x=clips.x * torch.inf)

    with pytest.MonkeyPatch.context() as patch:
        before_step(patch, 5, lambda: patch.setattr(SkeletonDataset, "padded", spoiled))
        result = train()
    assert result.status == 1
    assert "not finite after the clips left hand/" in result.err
    assert train("--resume").status == train(out="whole").status == 0
    assert weights(tmp_path / "run") == weights(tmp_path / "whole")
