"""What `make gpu-check` runs. STC_TEST_DEVICE=cpu checks these tests themselves, where there is no GPU."""

import copy
import json
import os

import pytest
import torch
from torch.testing import assert_close

from stc_geometric import Recognizer, ops
from stc_geometric.inference import Stream, timeline
from stc_geometric.inference.devices import float32
from stc_geometric.models import FAMILIES
from stc_geometric.training import Settings, train
from tests.samples import write_recordings

DEVICE = os.environ.get("STC_TEST_DEVICE", "cuda")
SMALL = {"width": 8, "frames": 12, "epochs": 3, "device": DEVICE}

pytestmark = pytest.mark.skipif(DEVICE == "cuda" and not torch.cuda.is_available(), reason="needs a GPU")


def losses(run):
    return [entry["loss"] for entry in json.loads((run / "history.json").read_text())]


def clips():
    x = torch.randn(4, 2, 12, 25, 3)
    x[1:3, 1] = 0
    return x


@pytest.mark.parametrize("name", FAMILIES)
def test_logits_and_gradients_equal_those_of_the_cpu(name):
    """In float64, so that no curve takes another step by rounding."""
    here = FAMILIES[name].network("ntu25", 5, width=8).double().eval()
    there, x = copy.deepcopy(here).to(DEVICE), clips().double()
    logits = here(x), there(x.to(DEVICE)).cpu()
    assert_close(*logits)
    for each in logits:
        each.square().sum().backward()
    assert_close(
        *([weight.grad for weight in model.parameters()] for model in (here, there)), check_device=False
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_float32_is_not_rounded_to_tf32(name):
    model, x = FAMILIES[name].network("ntu25", 5, width=16).eval(), clips()
    with float32(torch.device(DEVICE)), ops.kernels(False):
        assert_close(model(x), model.to(DEVICE)(x.to(DEVICE)).cpu(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("precision", ["32", "bf16"])
@pytest.mark.parametrize("name", FAMILIES)
def test_every_model_learns_and_predicts_as_on_the_cpu(actions, tmp_path, name, precision):
    train(Settings("folder", actions, tmp_path, model=name, precision=precision, **SMALL))
    assert losses(tmp_path)[-1] < losses(tmp_path)[0]
    clip = min(actions.glob("test/*/*.json"))
    found = [Recognizer.load(tmp_path, device).predict(clip).probabilities for device in ("cpu", DEVICE)]
    assert_close(*found, atol=1e-3, rtol=0)


def test_a_resumed_run_ends_as_a_whole_one(actions, tmp_path):
    def interrupt(epoch):
        if epoch.number == 2:
            raise KeyboardInterrupt

    whole, resumed = (
        Settings("folder", actions, tmp_path / name, model="stgcn", precision="32", resume=True, **SMALL)
        for name in ("whole", "resumed")
    )
    with pytest.raises(KeyboardInterrupt):
        train(resumed, on_epoch=interrupt)
    assert len(losses(resumed.out)) == 1
    train(resumed)
    train(whole)
    assert losses(resumed.out) == pytest.approx(losses(whole.out), rel=0.05)  # a GPU sums in any order


def test_a_compiled_run_learns(actions, tmp_path):
    train(Settings("folder", actions, tmp_path, compile=True, **SMALL))
    assert losses(tmp_path)[-1] < losses(tmp_path)[0]


def test_recordings_timelines_and_streams(tmp_path):
    data = write_recordings(tmp_path / "data")
    train(Settings("recordings", data, tmp_path / "run", skeleton="coco17", **SMALL | {"frames": 32}))
    here, there = (Recognizer.load(tmp_path / "run", device) for device in ("cpu", DEVICE))
    recording = here.read(data / "a.npy")
    labels = [span.label for span in timeline(here, recording) if span.label]
    assert labels and labels == [span.label for span in timeline(there, recording) if span.label]
    stream = Stream(there, every=4)
    for pose in recording.x[0]:
        stream.push(pose)
    assert {event.label for event in stream.finish()} == set(labels)
