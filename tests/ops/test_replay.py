"""A frozen model replays the passes whose shape recurs. The oracle is the same model on the plain operators."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest
import torch
from torch.testing import assert_close

from stc_geometric import ops
from stc_geometric.models import FAMILIES, STCNet


def warm(network=STCNet):
    model = network("sbu15", 4, width=8)
    torch.optim.swa_utils.update_bn([torch.randn(4, 2, 8, 15, 3)], model)
    frozen = model.for_inference()
    for _ in range(2):
        frozen(torch.randn(1, 2, 8, 15, 3))
    return frozen


def check(frozen, x):
    with ops.kernels(False):
        expected = frozen(x)
    assert_close(frozen(x), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", FAMILIES)
def test_new_clips_get_their_own_logits_without_running_the_layers(name):
    frozen, clips = warm(FAMILIES[name].network), torch.randn(3, 1, 2, 8, 15, 3)
    clips[1, :, :, 3, 4] = 0
    with ops.kernels(False):
        expected = [frozen.forward_frames(x) for x in clips]
    with mock.patch.object(type(frozen), "encode", side_effect=AssertionError), torch.inference_mode():
        assert_close([frozen.forward_frames(x) for x in clips], expected, atol=1e-4, rtol=1e-4)


def test_shapes_may_alternate():
    frozen = warm()
    for frames in [5, 8, 5, 5, 1, 2, 3, 4, 8, 8, 8]:
        check(frozen, torch.randn(1, 2, frames, 15, 3))


@pytest.mark.parametrize(
    "change",
    [
        lambda block: block.temporal.pointwise.weight.mul_(2),
        lambda block: setattr(block.adjacency, "data", block.adjacency * 3),
        lambda block: setattr(block.norm, "eps", 10.0),
        lambda block: setattr(block, "shortcut", None),
        lambda block: block.register_forward_hook(lambda _, __, out: out * 2),
    ],
)
def test_a_change_to_the_frozen_model_is_seen(change):
    frozen, x = warm(), torch.randn(1, 2, 8, 15, 3)
    before = frozen(x)
    change(frozen.trunk[-1])
    for _ in range(3):
        check(frozen, x)
    assert not torch.allclose(frozen(x), before, atol=1e-3)


def test_a_subclass_may_branch_on_values():
    class Branching(STCNet):
        def encode(self, x):
            return super().encode(x if x.sum() > 0 else -x)

    frozen, x = warm(Branching), torch.randn(1, 2, 8, 15, 3)
    assert_close(frozen(x), frozen(-x))


def test_gradients_threads_and_copies():
    frozen, clips = warm(), torch.randn(12, 1, 2, 8, 15, 3)
    expected = [frozen(x) for x in clips]
    with ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(frozen, clips)), expected, atol=1e-4, rtol=1e-4)
    for other in (copy.deepcopy(frozen), pickle.loads(pickle.dumps(frozen))):
        assert_close(other(clips[0]), expected[0])
    x = clips[0].clone().requires_grad_()
    assert torch.autograd.grad(frozen(x).sum(), x)[0].any()
