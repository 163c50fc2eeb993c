import json
from pathlib import Path

import numpy as np
import pytest
import torch

from stc_geometric import Recognizer
from stc_geometric.training import Settings, train_ensemble
from tests.samples import TINY, write_hands


@pytest.fixture(scope="module")
def pair(actions, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    train_ensemble(Settings("folder", actions, folder, width=4, frames=8, epochs=1, batch_size=64), members=2)
    return folder


def test_a_saved_ensemble_predicts_the_mean_of_its_members_logits(stc, pair, actions, tmp_path):
    members = [pair / "joint-sigma0", pair / "bone-sigma0"]
    metrics = stc("ensemble", *members, "--out", tmp_path, "--json").json
    scores = [np.load(member / "scores.npz") for member in members]
    mean = (scores[0]["logits"] + scores[1]["logits"]) / 2
    assert metrics["top1"] == (mean.argmax(1) == scores[0]["labels"]).mean()
    assert stc("evaluate", tmp_path, "--json").json == metrics
    found = Recognizer.load(tmp_path).predict(actions / scores[0]["sample_ids"][5])
    torch.testing.assert_close(found.probabilities, torch.tensor(mean[5]).softmax(0))
    assert "never overwritten" in stc("ensemble", *members, "--out", tmp_path).err
    assert "never overwritten" in stc("ensemble", *members, "--out", members[0]).err


def test_more_members_leave_the_finished_ones_alone(stc, pair, actions):
    model = pair / "bone-sigma0" / "model.safetensors"
    written = model.stat().st_mtime_ns
    result = stc("train-ensemble", "folder", "--data", actions, "--out", pair, "--members", 4, *TINY)
    assert [line.split()[0] for line in result.out.splitlines()[2:]] == [
        *("joint-sigma0", "bone-sigma0", "joint-sigma1", "bone-sigma1", "ensemble2", "ensemble4")
    ]
    assert model.stat().st_mtime_ns == written
    members = Recognizer.load(pair / "ensemble4").file.members
    assert [member.model.config["sigma"] for member in members] == [0, 0, 1, 1]


def test_cross_validation_tests_each_clip_once_and_its_folds_do_not_join(stc, tmp_path):
    data = write_hands(tmp_path / "data", counts=(4, 4))
    results = stc(
        "cross-validate", "folder", "--data", data, "--out", tmp_path, "--folds", 2, *TINY, "--json"
    ).json
    tested = [
        name for fold in results for name in json.loads((tmp_path / fold / "split.json").read_text())["test"]
    ]
    assert sorted(map(Path, tested)) == sorted(path.relative_to(data) for path in data.glob("*hand/*.json"))
    result = stc("ensemble", tmp_path / "fold1", tmp_path / "fold2")
    assert result.status == 1
    assert "test set differs" in result.err
