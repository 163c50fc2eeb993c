"""No printed score counts a clip that the model, or one that it started from, was trained on."""

import json
import shutil

import numpy as np
import pytest

from stc_geometric.cli import main
from tests.samples import TINY, write_hands

QUICK = (*TINY, "--repeats", 1)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A folder with `data`, and `run`, which holds out 6 of its 30 clips."""
    folder = tmp_path_factory.mktemp("first")
    data = write_hands(folder / "data", counts=(15, 15))
    assert main(list(map(str, ("train", "folder", "--data", data, "--out", folder / "run", *QUICK)))) == 0
    return folder


def clips(run, part):
    return set(json.loads((run / "split.json").read_text())[part])


def test_a_bare_model_file_knows_its_clips_and_its_ancestors(stc, first, tmp_path):
    shutil.copy(first / "run" / "model.safetensors", tmp_path / "bare.safetensors")
    assert (
        stc("evaluate", tmp_path / "bare.safetensors", "--data", first / "data", "--json").json["num_clips"]
        == 6
    )
    new = write_hands(tmp_path / "new", counts=(3, 3), seed=1)
    stc(
        "train",
        "folder",
        "--data",
        new,
        "--out",
        tmp_path / "tuned",
        "--init",
        tmp_path / "bare.safetensors",
        *QUICK,
    )
    (tmp_path / "tuned" / "model.safetensors").replace(tmp_path / "bare.safetensors")
    assert (
        stc("evaluate", tmp_path / "bare.safetensors", "--data", first / "data", "--json").json["num_clips"]
        == 6
    )


def test_init_is_not_tested_on_what_its_source_saw(stc, first, tmp_path):
    options = ("--init", first / "run", "--fold", 2, "--folds", 2, *QUICK, "--json")
    metrics = stc("train", "folder", "--data", first / "data", "--out", tmp_path, *options).json
    assert clips(tmp_path, "test") <= clips(first / "run", "test")
    assert metrics["num_clips"] == len(clips(tmp_path, "test")) > 0
    assert stc("evaluate", tmp_path, "--json").json == metrics


def test_init_that_saw_every_test_clip_is_refused(stc, first, tmp_path):
    for name in clips(first / "run", "train"):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(first / "data" / name, tmp_path / "data" / name)
    result = stc(
        "train", "folder", "--data", tmp_path / "data", "--out", tmp_path / "run", "--init", first / "run"
    )
    assert "trained on all the test clips" in result.err


def test_a_repeated_id_is_refused(stc, first, tmp_path):
    run = shutil.copytree(first / "run", tmp_path / "run")
    arrays = dict(np.load(run / "scores.npz"))
    np.savez(
        run / "scores.npz",
        **{k: v if k == "classes" else np.concatenate([v, v[:1]]) for k, v in arrays.items()},
    )
    assert "more than once" in stc("ensemble", run).err


def test_top5_is_printed_only_where_it_can_be_missed(stc, first, run):
    assert "top-5" not in stc("evaluate", first / "run").out + stc("ensemble", first / "run").out
    assert "top-5" in stc("evaluate", run).out
