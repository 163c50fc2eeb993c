"""What a released version stored must open for ever. The files in tests/stored never change."""

import json
import re
import shutil
from pathlib import Path

import pytest

from stc_geometric import InputError, Recognizer
from stc_geometric.datasets import SkeletonFolder

STORED = Path(__file__).parent / "stored" / "run-v1"


every_version = pytest.mark.parametrize("stored", ["run-v1", "run-v2"], indirect=True)


@pytest.fixture
def stored(request, tmp_path, monkeypatch):
    folder = STORED.with_name(getattr(request, "param", STORED.name))
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "stored"))
    return json.loads(Path("expected.json").read_text())


def probabilities(model):
    return Recognizer.load(model).predict("data/fast/0.npy").probabilities.tolist()


@pytest.mark.parametrize("model", ["run", "stgcn.safetensors"])
def test_models_give_the_same_probabilities(stored, model):
    assert probabilities(model) == pytest.approx(stored[model], abs=1e-5)


@every_version
def test_a_run_evaluates_and_joins_an_ensemble(stc, stored):
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert stc("evaluate", "run", "--json").json == stc("ensemble", "run", "--json").json == metrics


@every_version
def test_a_checkpoint_resumes(stc, stored):
    for name in ("model.safetensors", "metrics.json"):
        (Path("run") / name).unlink()
    assert "Resuming" in stc(*stored["command"].split(), "--resume").err
    assert probabilities("run") == pytest.approx(stored["run"], abs=1e-5)


@pytest.mark.parametrize("stored", ["run-v2"], indirect=True)
def test_models_keep_their_calibration_their_training_clips_and_their_frames(stored):
    recognizer, clips = Recognizer.load("run"), SkeletonFolder("data", skeleton="skeleton.json")
    prediction = recognizer.predict("data/fast/0.npy")
    assert prediction.probabilities.tolist() == pytest.approx(stored["run"], abs=1e-5)
    assert prediction.novelty == pytest.approx(stored["novelty"], abs=1e-3)
    trained = json.loads(Path("run/split.json").read_text())["train"]
    assert recognizer.file.trained.covers(clips).tolist() == [name in trained for name in clips.sample_ids]

    recognizer = Recognizer.load("frames.safetensors")
    labels, found = recognizer.label_frames(recognizer.read("recording.npy"))
    assert found.mean(0).tolist() == pytest.approx(stored["frames.safetensors"], abs=1e-4)
    assert "".join(".ab"[label + 1] for label in labels) == stored["labels"]


@pytest.mark.parametrize("name", ["settings.json", "checkpoint.safetensors"])
def test_newer_versions_are_refused(stc, stored, name):
    path = Path("run") / name
    path.write_bytes(re.sub(rb'(format_version\\?": ?)1', rb"\g<1>9", path.read_bytes()))
    Path("run/metrics.json").unlink()
    assert f"{name}: its format version is 9" in stc(*stored["command"].split(), "--resume").err


def test_an_unfinished_run_ends_as_it_would_have(stc, tmp_path, monkeypatch):
    """It has the fast recipe of its day, with scores, turning and mirroring, and a split that today's rules forbid."""
    monkeypatch.chdir(shutil.copytree(STORED.with_name("unfinished-v1"), tmp_path / "stored"))
    expected = json.loads(Path("expected.json").read_text())
    assert "Resuming" in stc(*expected["command"].split(), "--resume").err
    found = Recognizer.load("run").predict("data/fast/take_part0.npy").probabilities
    assert found.tolist() == pytest.approx(expected["run"], abs=1e-3)
    history = json.loads(Path("run/history.json").read_text())
    assert [entry["loss"] for entry in history] == pytest.approx(expected["losses"], abs=1e-3)


def test_a_half_zeroed_model_is_refused(stored):
    content = Path("run/model.safetensors").read_bytes()
    Path("run/model.safetensors").write_bytes(content[:-20_000] + bytes(20_000))
    with pytest.raises(InputError, match="damaged"):
        Recognizer.load("run")
