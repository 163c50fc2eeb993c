"""A run does what its settings ask, or refuses."""

import json
from dataclasses import dataclass, fields
from pathlib import Path

import pytest
import torch

from stc_geometric import InputError, Recognizer
from stc_geometric import transforms as T
from stc_geometric.inference import ModelFile
from stc_geometric.models import FAMILIES, STCNet
from stc_geometric.training import Recipe, Settings, read_config, train
from tests.samples import TINY

SMALL = {"width": 4, "epochs": 1, "batch_size": 64, "repeats": 1}


def recorded(folder):
    return json.loads((folder / "settings.json").read_text())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"recipe": "fsat"}, "no recipe 'fsat'"),
        ({"recipe": "released"}, "stcnet has no recipe"),
        ({"model": "stcent"}, "unknown model"),
        ({"stream": "bones"}, "expected stream"),
        ({"precision": "half"}, "expected precision"),
        ({"epochs": 2.5}, "expected epochs"),
        ({"mirror": "no"}, "expected mirror"),
        ({"label_smoothing": 1.5}, "below 1"),
        ({"recipe": "paper", "align": True}, "--align needs"),
        ({"model_arguments": {"depth": 3}}, "no argument depth"),
        ({"augment": [lambda clip: clip]}, "derived from ClipTransform"),
        ({"train_transforms": [T.Resample(8)]}, "go together"),
    ],
)
def test_a_slip_is_refused(actions, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        train(Settings("folder", actions, tmp_path, **options))


def test_each_field_of_a_recipe_and_each_model_is_an_option():
    assert {field.name for field in fields(Recipe)} <= {field.name for field in fields(Settings)}
    assert all(name in Settings.__doc__ for name in FAMILIES)


def test_a_recipe_object_a_callback_and_tensorboard(actions, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    recipe = Recipe("fast", 8, 1, 2, 48, "sgd", 0.03, 0.0, milestones=(1,), width=4)
    seen = []

    def on_epoch(epoch):
        seen.append(Recognizer(epoch.file).predict(torch.randn(9, 20, 3)))
        epoch.metrics["bias"] = epoch.model.head.bias.detach()[0]

    train(Settings("folder", actions, tmp_path, recipe=recipe, tensorboard=True), on_epoch=on_epoch)
    history = json.loads((tmp_path / "history.json").read_text())
    assert [entry["learning_rate"] for entry in history] == pytest.approx([0.03, 0.003])
    assert len(seen) == 2
    assert history[1]["bias"] == ModelFile.load(tmp_path).members[0].model.head.bias[0]
    logged = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("loss")
    assert [(event.step, event.value) for event in logged] == [
        (e["epoch"], pytest.approx(e["loss"])) for e in history
    ]
    assert Settings(out=tmp_path, **read_config(tmp_path)).recipe == recipe


def test_an_own_augmentation_runs_and_survives_resuming(actions, tmp_path):
    calls = []

    @dataclass
    class Count(T.ClipTransform):
        def apply(self, clips):
            calls.append(len(clips.x))
            return clips

    settings = Settings("folder", actions, tmp_path, augment=[Count()], frames=8, resume=True, **SMALL)
    train(settings)
    for name in ("model.safetensors", "checkpoint.safetensors"):
        (tmp_path / name).unlink()
    train(settings)
    assert calls == [48, 32, 16] * 2  # one step, and the calibration


def test_a_config_file_is_overridden_by_options_and_a_run_repeats(stc, actions, tmp_path):
    (tmp_path / "clips").symlink_to(actions)
    (tmp_path / "run.toml").write_text("""
        dataset = "folder"
        data = "clips"
        epochs = 7
        batch-size = 64
        width = 4
        train_transforms = [{name = "RandomResizedCrop", frames = 8, crop = [0.8, 1]}, {name = "Center"}]
        test_transforms = [{name = "Resample", frames = 8}, {name = "Center"}]
        model_arguments = {motion = false}
        [recipe]
        weight_decay = 0.5
        repeats = 1
    """)
    first = stc(
        "train", "--config", tmp_path / "run.toml", "--out", tmp_path / "a", "--epochs", 2, "--json"
    ).json
    record = recorded(tmp_path / "a")
    assert (record["recipe"]["epochs"], record["recipe"]["weight_decay"], record["network"]["motion"]) == (
        2,
        0.5,
        False,
    )
    assert ModelFile.load(tmp_path / "a").members[0].preprocessing == T.Pipeline([T.Resample(8), T.Center()])
    assert (
        stc("train", "--config", tmp_path / "a" / "settings.json", "--out", tmp_path / "b", "--json").json
        == first
    )
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in "ab"}) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epoch = 3", "Did you mean 'epochs'"),
        ("epochs = ", "not valid UTF-8 TOML"),
        ('epochs = "three"', "expected epochs"),
        ('augment = [{name = "eval"}]', "unknown or incomplete"),
    ],
)
def test_a_bad_config_is_named(stc, actions, tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    result = stc(
        "train", "folder", "--data", actions, "--out", tmp_path / "run", "--config", tmp_path / "bad.toml"
    )
    assert result.status == 1
    assert cause in result.err and "bad.toml" in result.err


def test_init_keeps_the_sources_model_recipe_and_stream(stc, actions, tmp_path):
    common = ("train", "folder", "--data", actions, *TINY)
    stc(*common, "--out", tmp_path / "a", "--model", "stgcn", "--stream", "bone", "--repeats", 1)
    assert stc(*common, "--out", tmp_path / "b", "--init", tmp_path / "a", "--recipe", "paper").status == 0
    record = recorded(tmp_path / "b")
    assert (record["settings"]["model"], record["recipe"]["learning_rate"]) == ("stgcn", 0.01)
    assert any(
        isinstance(step, T.ToBones) for step in ModelFile.load(tmp_path / "b").members[0].preprocessing.steps
    )
    for conflict in (("--model", "stcnet"), ("--width", 8), ("--variant", "tcn")):
        result = stc(*common, "--out", tmp_path / "c", "--init", tmp_path / "a", *conflict)
        assert f"Leave out {conflict[0]}" in result.err


def test_reduced_precision_does_not_round_the_coordinates(actions, tmp_path, monkeypatch):
    inputs, encode = [], STCNet.encode

    def watched(model, x):
        if torch.is_autocast_enabled("cpu"):
            inputs.append(x)
        return encode(model, x)

    monkeypatch.setattr(STCNet, "encode", watched)
    train(Settings("folder", actions, Path(tmp_path), precision="bfloat16", frames=8, **SMALL))
    assert (inputs[0] != inputs[0].bfloat16().float()).float().mean() > 0.9
