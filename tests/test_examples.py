"""Runs the examples at small size. tests/inference/test_export.py runs the ONNX one."""

import re
import runpy
import sys
from itertools import product
from pathlib import Path

import pytest

from tests.io.writers import noisy_ntu_clip, person, write_ucla
from tests.samples import write_hands, write_ntu_dataset

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(monkeypatch, capsys):
    def call(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return call


@pytest.mark.parametrize("knn", ["dense", "torch_cluster"])
def test_ntu_with_empty_frames_a_ghost_and_a_third_body(example, stc, tmp_path, knn):
    if knn == "torch_cluster":
        pytest.importorskip("torch_cluster", reason="needs the cluster extra")
    data = write_ntu_dataset(tmp_path, lambda seed: noisy_ntu_clip(seed=seed))
    out = example(
        "train_ntu.py", "--data", data, "--epochs", 3, "--width", 8, "--knn", knn, "--out", tmp_path / ".run"
    )
    losses = [float(loss) for loss in re.findall(r"loss (\S+),", out)]
    assert losses[-1] < losses[0]
    assert out.count("on 3 clips") == 3
    assert stc("predict", tmp_path / ".run", min(data.glob("*.skeleton")), "--json").json["probability"] > 0


def test_custom_model(example):
    assert int(re.search(r"(\d+)%", example("custom_model.py"))[1]) > 80


def test_compare_models(example, tmp_path):
    data = write_hands(tmp_path / "data")
    out = example(
        "compare_models.py", "--data", data, "--out", tmp_path / "runs", "--epochs", 1, "--rivals", "stgcn"
    )
    assert re.findall(r"^(\w+) +[\d,]+ +\d+\.\d%", out, re.M) == ["JointAttention", "stgcn"]


def test_explain(example):
    out = example("explain.py")
    assert "predicted: wave" in out
    assert out.count(" -> ") == 3


def test_own_data(example, tmp_path):
    out = example("own_data.py", write_hands(tmp_path / "data"), tmp_path / "run", "--epochs", 1)
    assert "on 4 held-out clips" in out
    assert (tmp_path / "run" / "model.onnx").stat().st_size > 10**5


def test_streaming(example, run, actions):
    assert example("streaming.py", run, min((actions / "test" / "squat").iterdir())).endswith(
        "person 0 ends squat\n"
    )


def test_baseline(example, tmp_path):
    assert "mean top-1: 100.0%" in example("pose_statistics_baseline.py", write_hands(tmp_path))


def test_reproduce_ucla(example, tmp_path, monkeypatch):
    monkeypatch.setattr("stc_geometric.training.fast.SMALLEST_EPOCH", 1)
    monkeypatch.setattr("stc_geometric.plots.save", lambda *_: None)
    for seed, (action, view) in enumerate(product((1, 2), (1, 2, 3))):
        write_ucla(
            tmp_path / "all_sqe" / f"a0{action}_s01_e00_v0{view}.json", person(9, 20, seed=seed), action
        )
    options = ["--seeds", "0", "--members", "2", "--epochs", "1", "--width", "4"]
    out = example("reproduce_ucla.py", "--data", tmp_path, "--out", tmp_path / "runs", *options)
    assert len(re.findall(r"\| \d+\.\d \| \d+\.\d \|", out)) == 12
    assert re.search(r"best epoch on the test clips \(1\) \| [\d.]+ \|", out)
