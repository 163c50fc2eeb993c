"""No command replaces a file that it did not make, and damage is refused or rebuilt."""

import shutil

import pytest
import torch

from stc_geometric import InputError, Recognizer
from stc_geometric.progress import progress_bar
from tests.samples import TINY


@pytest.fixture
def clip(actions):
    return next(actions.glob("test/wave/*.json"))


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("timeline {run} {clip}", "poses.json"),
        ("timeline {run} {clip}", "labels.csv"),
        ("timeline {run} {clip}", "photo.png"),
        ("plot {run} {clip}", "photo.png"),
        ("plot-kernels coco17", "photo.png"),
        ("export {run}", "other.onnx"),
    ],
)
def test_a_users_file_is_not_replaced(stc, run, clip, tmp_path, command, name):
    (tmp_path / name).write_text("mine")
    result = stc(*(word.format(run=run, clip=clip) for word in command.split()), "--out", tmp_path / name)
    assert (result.status, (tmp_path / name).read_text()) == (1, "mine")
    assert name in result.err


def test_an_output_is_replaced_until_somebody_edits_it(stc, run, clip, tmp_path):
    command = ("timeline", run, clip, "--out", tmp_path / "spans.csv")
    assert stc(*command).status == stc(*command, "--window", 9).status == 0
    with (tmp_path / "spans.csv").open("a") as file:
        file.write("90,99,corrected,\n")
    assert "--overwrite" in stc(*command).err
    assert stc(*command, "--overwrite").status == 0
    assert stc("timeline", run, clip, "--out", run / "metrics.json").status == 1


@pytest.mark.parametrize("name", ["split.json", "history.json", "confusion.png", "model.safetensors"])
def test_a_folder_that_is_no_run_keeps_its_files(stc, actions, run, tmp_path, name):
    (tmp_path / name).write_text("mine")
    assert name in stc("train", "folder", "--data", actions, "--out", tmp_path, *TINY, "--resume").err
    assert name in stc("ensemble", run, "--out", tmp_path).err
    assert [(path.name, path.read_text()) for path in tmp_path.glob("[!.]*")] == [(name, "mine")]


def zero_the_end(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1000] + bytes(1000))


def test_any_changed_byte_of_a_model_is_noticed(run, tmp_path):
    content = (run / "model.safetensors").read_bytes()
    for damaged in (
        content[:-9] + bytes([content[-9] ^ 1]) + content[-8:],
        content.replace(b"wave", b"wove"),
    ):
        (tmp_path / "model.safetensors").write_bytes(damaged)
        with pytest.raises(InputError, match=r"model\.safetensors: it is damaged"):
            Recognizer.load(tmp_path)


@pytest.mark.parametrize("harm", [zero_the_end, lambda path: path.unlink()])
def test_resume_rebuilds_a_lost_model_and_refuses_a_damaged_checkpoint(stc, run, tmp_path, harm):
    copy = shutil.copytree(run, tmp_path / "run")
    harm(copy / "model.safetensors")
    command = ("train", "--config", copy, "--out", copy, "--resume")
    assert "from its checkpoint" in stc(*command).err
    assert (copy / "model.safetensors").read_bytes() == (run / "model.safetensors").read_bytes()
    harm(copy / "metrics.json"), zero_the_end(copy / "checkpoint.safetensors")
    assert "checkpoint.safetensors: it is damaged" in stc(*command).err


def test_running_out_of_memory_gets_a_message(stc, run, monkeypatch):
    monkeypatch.setattr(Recognizer, "logits", lambda *_, **__: torch.empty(2**60))
    assert "out of memory" in stc("evaluate", run).err


def test_a_slow_first_step_is_no_part_of_the_estimate(monkeypatch, capsys):
    clock = iter([0, 100, 130])
    monkeypatch.setattr("stc_geometric.progress.time", type("Time", (), {"monotonic": lambda: next(clock)}))
    with progress_bar("Training", 4) as advance:
        advance(), advance()
    assert capsys.readouterr().err == "Training: 2/4, 0:01:00 remaining\n"
