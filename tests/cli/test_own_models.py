"""Any Module from [N, M, T, V, C] to logits goes through every command, and no file causes an import."""

import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from stc_geometric import InputError, Recognizer
from stc_geometric.inference import ModelFile, export_onnx
from stc_geometric.training import Settings, ensemble, evaluate, train

SOURCE = """
import torch

class Net(torch.nn.Module):
    def __init__(self, skeleton, num_classes, in_channels, hidden=32):
        super().__init__()
        self.register_buffer("mask", torch.tensor([0.0, -torch.inf]))
        self.body = torch.nn.Sequential(torch.nn.LazyLinear(hidden), torch.nn.ReLU(), torch.nn.Dropout(0.1))
        self.out = torch.nn.Linear(hidden, num_classes)

    def forward(self, x):
        return self.out(self.body(x.flatten(3)).amax((1, 2)))
"""
QUICK = {"epochs": 4, "frames": 8, "batch_size": 64, "learning_rate": 0.03}


@pytest.fixture
def net(tmp_path, monkeypatch):
    """The class, in a module that lies in the working folder and has not been imported."""
    (tmp_path / "my_nets.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "my_nets"}
    exec(SOURCE, namespace)
    yield namespace["Net"]
    sys.modules.pop("my_nets", None)


def test_it_trains_evaluates_predicts_embeds_and_joins_in_python(net, actions, run, tmp_path):
    metrics = train(Settings("folder", actions, "own", model=net, **QUICK))
    assert metrics["top1"] > 0.7
    assert evaluate("own", model=net).metrics() == metrics
    clip = actions / np.load("own/scores.npz")["sample_ids"][0]
    recognizer = Recognizer.load("own", model=net)
    features, module = recognizer.embed(clip), recognizer.file.members[0].model.module
    assert features.shape == (32,)

    ensemble(["own", run], "both")
    found = [
        Recognizer.load(path, model=m).predict(clip) for path, m in (("own", net), (run, None), ("both", net))
    ]
    own, ours, both = (prediction.probabilities.log() for prediction in found)
    torch.testing.assert_close(both.exp(), ((own + ours) / 2).softmax(0))
    assert isinstance(module, net)
    assert "my_nets" not in sys.modules


def test_the_command_line_imports_only_what_it_is_told_to(net, stc, actions):
    options = ("--epochs", 1, "--frames", 8, "--json")
    metrics = stc(
        "train", "folder", "--data", actions, "--out", "own", "--model", "my_nets:Net", *options
    ).json
    del sys.modules["my_nets"]
    clip = next(actions.glob("test/*/*.json"))
    for command in (
        ("predict", "own", clip),
        ("evaluate", "own"),
        ("train", "--config", "own", "--out", "again"),
    ):
        assert "never imports code" in stc(*command).err
    assert "my_nets" not in sys.modules
    assert stc("evaluate", "own", "--model", "my_nets:Net", "--json").json == metrics
    assert stc("predict", "own", clip, "--model", "my_nets:Net").status == 0
    assert stc("timeline", "own", clip, "--model", "my_nets:Net").status == 0


def test_it_resumes_to_the_same_weights_and_fine_tunes(net, actions, tmp_path):
    def stop(epoch):
        if epoch.number == 3:
            raise KeyboardInterrupt

    settings = Settings(
        "folder", actions, "stopped", model=net, model_arguments={"hidden": 8}, resume=True, **QUICK
    )
    with pytest.raises(KeyboardInterrupt):
        train(settings, on_epoch=stop)
    train(settings), train(replace(settings, out="whole"))
    train(replace(settings, out="tuned", init="whole", epochs=1, learning_rate=1e-9))
    stopped, whole, tuned = (
        ModelFile.load(name, net).members[0].model for name in ("stopped", "whole", "tuned")
    )
    assert whole.module.out.in_features == 8
    torch.testing.assert_close(stopped.state_dict(), whole.state_dict(), atol=0, rtol=0)
    torch.testing.assert_close(tuned.state_dict(), whole.state_dict())


def test_it_exports(net, actions):
    runtime = pytest.importorskip("onnxruntime", reason="needs the onnx extra")
    train(Settings("folder", actions, "own", model=partial(net, hidden=4), **QUICK))
    recognizer = Recognizer.load("own", model=partial(net, hidden=4))
    export_onnx(recognizer.file, "own.onnx")
    clip = recognizer.read(next(actions.glob("test/*/*.json")))
    found = runtime.InferenceSession("own.onnx").run(["probabilities"], {"keypoints": clip.x[None].numpy()})
    assert found[0][0] == pytest.approx(recognizer.predict(clip).probabilities.numpy(), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": lambda skeleton: None}, r"must take \(skeleton, num_classes, in_channels\)"),
        ({"model": lambda *_: torch.nn.Linear(3, 6)}, r"must return logits as \[2, 6\]"),
        ({"model": torch.nn.Linear(1, 1)}, "expected the model's class"),
        ({"model": "my_nets:Absent"}, "cannot be imported"),
        ({"model": "my_nets:Net", "width": 8}, "no argument width"),
        ({"model": "my_nets:Net", "recipe": "paper"}, "no recipe 'paper'"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(net, actions, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        train(Settings("folder", actions, "own", **options))
    assert not list(tmp_path.glob("own/[!.]*"))
