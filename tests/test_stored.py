"""What a released version stored must open for ever. The files in tests/stored never change."""

import json
import re
import shutil
from pathlib import Path

import pytest

from stc_geometric import InputError, Recognizer

STORED = Path(__file__).parent / "stored" / "run-v1"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))
    return json.loads(Path("expected.json").read_text())


def probabilities(model):
    return Recognizer.load(model).predict("data/fast/0.npy").probabilities.tolist()


@pytest.mark.parametrize("model", ["run", "stgcn.safetensors"])
def test_models_give_the_same_probabilities(stored, model):
    assert probabilities(model) == pytest.approx(stored[model], abs=1e-5)


def test_a_run_evaluates_and_joins_an_ensemble(stc, stored):
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert stc("evaluate", "run", "--json").json == stc("ensemble", "run", "--json").json == metrics


def test_a_checkpoint_resumes(stc, stored):
    for name in ("model.safetensors", "metrics.json"):
        (Path("run") / name).unlink()
    assert "Resuming" in stc(*stored["command"].split(), "--resume").err
    assert probabilities("run") == pytest.approx(stored["run"], abs=1e-5)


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
