import json
import shutil
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
import torch

from stc_geometric import Recognizer
from stc_geometric.inference import ModelFile
from stc_geometric.models import VARIANTS
from tests.io.writers import noisy_ntu_clip, person, write_kinetics
from tests.samples import TINY, raising_hand, write_hands, write_ntu_dataset

RUN_FILES = {
    "model.safetensors",
    "checkpoint.safetensors",
    "metrics.json",
    "scores.npz",
    "history.json",
    "split.json",
    "settings.json",
    "confusion.png",
    "report.html",
    "learning_curves.png",
}


@pytest.fixture(scope="module")
def ntu(tmp_path_factory):
    return write_ntu_dataset(tmp_path_factory.mktemp("ntu"), lambda seed: noisy_ntu_clip(seed=seed))


def test_the_demo_learns_and_says_that_it_is_synthetic(stc, tmp_path):
    result = stc("demo", "--out", tmp_path)
    assert result.status == 0
    assert "synthetic" in result.out
    assert json.loads((tmp_path / "metrics.json").read_text())["top1"] > 0.9
    assert stc("demo", "--out", tmp_path, "--resume").out == result.out


def test_a_short_run_is_tested_with_its_own_statistics(stc, tmp_path):
    options = ("--epochs", 2, "--width", 16, "--frames", 16, "--json")
    metrics = stc("train", "demo", "--data", tmp_path / "data", "--out", tmp_path / "run", *options).json
    assert metrics["top1"] > 0.6  # half of that if the batch norms keep part of their initial variance


def test_help_does_not_load_torch():
    code = "import sys\nfrom stc_geometric.cli import main\ntry: main(['train', '--help'])\n"
    code += "finally: assert 'torch' not in sys.modules"
    assert "--recipe" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_a_run_holds_its_files_and_evaluates_to_its_metrics(stc, run):
    assert {path.name for path in run.glob("[!.]*")} == RUN_FILES
    metrics = json.loads((run / "metrics.json").read_text())
    assert stc("evaluate", run, "--json").json == metrics
    assert metrics["num_clips"] == 18
    assert len(json.loads((run / "history.json").read_text())) == 4


def test_own_2d_clips_are_learned_at_any_resolution_and_place(stc, tmp_path):
    data = write_hands(tmp_path / "data", counts=(30, 10))
    options = ("--width", 8, "--frames", 8, "--epochs", 5)
    assert (
        stc("train", "folder", "--data", data, "--out", tmp_path / "run", *options, "--json").json["top1"]
        == 1
    )
    split = json.loads((tmp_path / "run" / "split.json").read_text())
    assert (len(split["train"]), len(split["test"])) == (32, 8)
    assert stc("evaluate", tmp_path / "run", "--data", data, "--json").json["num_clips"] == 8

    recognizer = Recognizer.load(tmp_path / "run")
    x, score = raising_hand("right", seed=99)
    found = recognizer.predict(np.dstack([x, score]))
    assert found.label == recognizer.predict(x).label == "right hand"
    moved = recognizer.predict(np.dstack([x / 1080 + 0.3, score]))
    torch.testing.assert_close(moved.probabilities, found.probabilities, atol=1e-3, rtol=0)


@pytest.mark.parametrize(("model", "variant"), [(m, v) for m in VARIANTS for v in VARIANTS[m]])
def test_every_variant_trains_and_reloads(stc, ntu, tmp_path, monkeypatch, model, variant):
    monkeypatch.setattr("stc_geometric.plots.save", lambda *_: None)
    options = ("--model", model, "--variant", variant, "--recipe", "paper", *TINY, "--epochs", 2)
    assert (
        stc("train", "ntu60-xsub", "--data", ntu, "--out", tmp_path, *options, "--json").json["num_clips"]
        == 3
    )
    assert VARIANTS[model][variant].items() <= ModelFile.load(tmp_path).members[0].model.config.items()


def test_raw_ntu_files_get_the_answer_of_evaluation(stc, ntu, tmp_path):
    stc("train", "ntu60-xsub", "--data", ntu, "--out", tmp_path, "--stream", "bone", "--sigma", 1, *TINY)
    scores, recognizer = np.load(tmp_path / "scores.npz"), Recognizer.load(tmp_path)
    for name, logits in zip(scores["sample_ids"], scores["logits"], strict=True):
        found = recognizer.predict(ntu / f"{name}.skeleton")
        torch.testing.assert_close(found.probabilities, torch.tensor(logits).softmax(0))


@pytest.mark.parametrize("options", [("--model", "stgcn", "--recipe", "released"), ("--recipe", "paper")])
def test_kinetics_trains_with_its_scores_and_augmentations(stc, tmp_path, options):
    for part in ("train", "val"):
        labels = {}
        for label in range(3):
            x = person(12, 18, 2, seed=label + len(part))[None] / 4 + 0.5
            write_kinetics(
                tmp_path / f"kinetics_{part}" / f"{part}{label}.json", x, None, f"act {label}", label
            )
            labels[f"{part}{label}"] = {"has_skeleton": True, "label": f"act {label}", "label_index": label}
        (tmp_path / f"kinetics_{part}_label.json").write_text(json.dumps(labels))
    result = stc(
        "train", "kinetics", "--data", tmp_path, "--out", tmp_path / "run", *options, *TINY, "--json"
    )
    assert {"top1", "top5"} <= result.json.keys()
    assert ModelFile.load(tmp_path / "run").members[0].model.config["in_channels"] == 3


def test_ucla_reports_its_score_without_duplicates(stc, unpacked, tmp_path):
    data = unpacked("nw-ucla")
    result = stc("train", "ucla", "--data", data, "--out", tmp_path, *TINY)
    assert "1,020 clips" in result.err
    assert "on 464 clips" in result.out
    assert "on 369 clips" in result.out


def test_a_validation_folder_is_scored_every_epoch(stc, tmp_path):
    for seed, part in enumerate(("train", "val", "test")):
        write_hands(tmp_path / "data" / part, counts=(3, 2 + seed), seed=seed)
    result = stc("train", "folder", "--data", tmp_path / "data", "--out", tmp_path / "run", *TINY, "--json")
    assert result.json["num_clips"] == 7
    assert "val_top1" in json.loads((tmp_path / "run" / "history.json").read_text())[0]


@pytest.mark.parametrize("same_skeleton", [True, False])
def test_fine_tuning_starts_from_the_other_run_and_says_what_it_reused(
    stc, run, actions, tmp_path, same_skeleton
):
    data = tmp_path / "data"
    if same_skeleton:
        shutil.copytree(actions / "test" / "wave", data / "wave")
        shutil.copytree(actions / "test" / "bow", data / "nod")
    else:
        write_hands(data, counts=(4, 4))
    options = ("--init", run, "--learning-rate", 1e-9, *TINY[2:])
    result = stc("train", "folder", "--data", data, "--out", tmp_path / "run", *options)
    assert f"the classifier for {int(same_skeleton)} of 2 classes" in result.err
    assert ("skeleton differs" not in result.err) == same_skeleton
    old, new = (ModelFile.load(folder).members[0].model for folder in (run, tmp_path / "run"))
    for (name, before), after in zip(old.trunk.named_parameters(), new.trunk.parameters(), strict=True):
        if same_skeleton or "adjacency" not in name:
            torch.testing.assert_close(after, before)


def test_another_folder_is_evaluated_by_class_name(stc, run, actions, tmp_path):
    shutil.copytree(actions / "test" / "wave", tmp_path / "new" / "wave")
    shutil.copytree(actions / "train" / "wave", tmp_path / "new" / "wave", dirs_exist_ok=True)
    labels = [line["label"] for line in stc("predict", run, actions / "test" / "wave", "--json").json_lines]
    metrics = stc("evaluate", run, "--data", tmp_path / "new", "--json").json
    assert (metrics["num_clips"], metrics["top1"]) == (3, labels.count("wave") / 3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--epochs", 0), "--epochs must be above 0"),
        (("--variant", "Z"), "no variant 'Z'"),
        (("--device", "tpu"), "unknown device"),
        (("--device", "cuda:99"), "no device"),
        (("--width", 10**6), "above the limit"),
        (("--frames", 10**9), "10,000 frames"),
        (("--model", "stgcn", "--sigma", 1), "belongs to stcnet"),
        (("--init", "nowhere"), "nowhere: no such model file"),
        (("--data", "nowhere"), "no such folder"),
    ],
)
def test_a_mistake_gets_a_message_and_does_not_block_the_next_try(stc, actions, tmp_path, options, cause):
    result = stc("train", "folder", "--data", actions, "--out", tmp_path, *options)
    assert (result.status, result.out) == (1, "")
    assert cause in result.err
    assert not list(tmp_path.glob("[!.]*"))


def test_compiled_training_builds_one_graph_although_the_people_vary(stc, tmp_path, monkeypatch):
    for index in range(12):
        people = [person(6, 15, seed=index + 50 * slot, at=slot) for slot in range(1 + (index % 3 == 0))]
        (tmp_path / f"class{index % 2}").mkdir(exist_ok=True)
        np.save(tmp_path / f"class{index % 2}" / f"{index}.npy", np.stack(people))
    graphs = []
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=lambda g, _: graphs.append(g) or g))
    options = ("--skeleton", "sbu15", "--model", "stgcn", "--compile", *TINY)
    assert stc("train", "folder", "--data", tmp_path, "--out", tmp_path / ".run", *options).status == 0
    assert len(graphs) == 1


def test_bfloat16_training_saves_float32_weights(stc, actions, tmp_path):
    assert (
        stc("train", "folder", "--data", actions, "--out", tmp_path, "--precision", "bf16", *TINY).status == 0
    )
    assert {p.dtype for p in ModelFile.load(tmp_path).members[0].model.parameters()} == {torch.float32}
