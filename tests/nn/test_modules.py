"""Hooks, pruning and parametrisations act on every part of every layer, with and without kernels."""

import copy

import pytest
import torch
from torch.nn import Linear, Module, ModuleList
from torch.nn.utils import parametrize, prune
from torch.testing import assert_close

from stc_geometric import ops
from stc_geometric.models import STCNet
from stc_geometric.nn import (
    CTRGCNBlock,
    DilatedSkeletonConv,
    SpatioTemporalCurve,
    STCBlock,
    STGCNPlusPlusBlock,
    STGCNUnit,
)

ADJACENCY = torch.rand(2, 3, 5, 5, generator=torch.Generator().manual_seed(0)) / 5


class Graph(Module):
    def __init__(self):
        super().__init__()
        self.conv = DilatedSkeletonConv(8, 8)

    def forward(self, x):
        return self.conv(x, ADJACENCY[0])


LAYERS = {
    "graph": Graph,
    "straight": lambda: SpatioTemporalCurve(8, curve="straight"),
    "block": lambda: STCBlock(8, 16, ADJACENCY, stride=2),
    "curve block": lambda: STCBlock(8, 8, ADJACENCY, curve=SpatioTemporalCurve(8)),
    "unit": lambda: STGCNUnit(8, 16, ADJACENCY[0]),
    "plus plus": lambda: STGCNPlusPlusBlock(8, 16, ADJACENCY[0], stride=2),
    "ctr": lambda: CTRGCNBlock(8, 16, ADJACENCY[0], stride=2),
}
every_layer = pytest.mark.parametrize("name", LAYERS)
both_paths = pytest.mark.parametrize("fused", [False, True])


def run(layer, fused=True):
    torch.manual_seed(1)
    with ops.kernels(fused):
        return layer(torch.randn(2, 6, 5, 8, requires_grad=True))


def owners(layer):
    return {name: part for name, part in layer.named_modules() if list(part.parameters(recurse=False))}


def close(actual, expected):
    assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@every_layer
@both_paths
@pytest.mark.parametrize("kind", ["forward_pre", "forward", "full_backward_pre", "full_backward"])
def test_a_hook_on_any_one_part_fires(name, fused, kind):
    layer = LAYERS[name]()
    expected = run(layer, fused)
    for path, part in owners(layer).items():
        if "backward" in kind and path.endswith("weights"):  # a list has no input to send a gradient to
            continue
        calls = []
        with getattr(part, f"register_{kind}_hook")(lambda *_, calls=calls: calls.append(1)):
            out = run(layer, fused)
            out.sum().backward()
        assert calls == [1], path
        close(out, expected)


@every_layer
def test_a_global_hook_sees_every_part(name):
    layer, seen = LAYERS[name](), set()
    with torch.nn.modules.module.register_module_forward_hook(lambda part, *_: seen.add(part)):
        run(layer)
    assert seen >= set(owners(layer).values())


@every_layer
@both_paths
def test_a_pruned_layer_trains_and_computes_with_its_masks(name, fused):
    layer = LAYERS[name]()
    for part in owners(layer).values():
        for weight, _ in list(part.named_parameters(recurse=False)):
            prune.l1_unstructured(part, weight, 0.3)
    optimizer = torch.optim.SGD(layer.parameters(), 0.1)
    for _ in range(2):
        optimizer.zero_grad()
        run(layer, fused).square().mean().backward()
        optimizer.step()
    out = run(layer, fused)
    for part in owners(layer).values():
        for weight, _ in list(part.named_parameters(recurse=False)):
            prune.remove(part, weight.removesuffix("_orig"))
    close(out, run(layer, fused))


class Doubled(Module):
    def forward(self, x):
        return 2 * x


@every_layer
@pytest.mark.parametrize("how", ["parametrisation", "hook", "forward", "wrapper"])
def test_any_way_of_doubling_a_linear_part_doubles_its_weight(name, how):
    layer = LAYERS[name]()
    expected = copy.deepcopy(layer)
    for path, part in owners(layer).items():
        if type(part).__name__ != "Linear":
            continue
        expected.get_submodule(path).weight.data *= 2
        if how == "parametrisation":
            parametrize.register_parametrization(part, "weight", Doubled())
        elif how == "hook":
            part.register_forward_hook(lambda _, __, out: 2 * out)
        elif how == "forward":
            part.forward = lambda x, part=part: 2 * x @ part.weight.t()
        else:
            layer.set_submodule(path, torch.nn.Sequential(part, Doubled()))
    close(run(layer), run(expected))


def test_replacements_keep_their_biases():
    block = LAYERS["curve block"]()
    block.entry.embed = Linear(8, 4)
    block.convs = ModuleList(DilatedSkeletonConv(4, 4) for _ in range(2))
    run(block).square().sum().backward()
    assert block.entry.embed.bias.grad.any() and block.convs[0].bias.grad is not None


def test_the_norm_of_a_single_value_is_called_and_stays_in_training():
    norm, calls = torch.nn.BatchNorm1d(4), []
    norm.register_forward_hook(lambda *_: calls.append(1))
    close(ops.finish(torch.ones(1, 4), None, norm, None, False), torch.ones(1, 4))
    assert calls == [1] and norm.training


def test_a_frozen_copy_keeps_pruning_parametrisations_and_hooks():
    model, x, calls = STCNet("sbu15", 4, width=8), torch.randn(2, 1, 8, 15, 3), []
    prune.l1_unstructured(model.stem[0].convs[0].lin, "weight", 0.5)
    prune.l1_unstructured(model.stem[1].entry, "weight", 0.5)
    parametrize.register_parametrization(model.stem[2].entry.embed, "weight", Doubled())
    parametrize.register_parametrization(model.stem[3].entry, "weight", Doubled())
    model.trunk[0].convs[1].lin.register_forward_hook(lambda *_: calls.append(1))
    close(model.for_inference()(x), model.eval()(x))
    assert calls == [1, 1]
