"""What both models promise, and what each variant changes."""

import copy
import json
from unittest import mock

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch

from stc_geometric import Skeleton, SkeletonData, ops
from stc_geometric.errors import InputError
from stc_geometric.models import MODELS, STGCN, VARIANTS, STCNet, count_operations, present_slots
from stc_geometric.models.stcnet import velocity
from stc_geometric.nn import SpatioTemporalCurve
from stc_geometric.transforms import DilatedAdjacency

SBU = Skeleton.named("sbu15")
both_models = pytest.mark.parametrize("name", MODELS)
both_paths = pytest.mark.parametrize("fused", [False, True])


def build(name, variant=None, skeleton=SBU, **options):
    options |= VARIANTS[name].get(variant, {})
    if options.get("partition") == "gravity":
        options["radii"] = torch.arange(15.0)
    return MODELS[name](skeleton, 5, width=8, **options)


def clips():
    x = torch.randn(3, 2, 9, 15, 3)
    x[0, 1] = x[2, 0] = x[1, 1, 4:] = 0
    return x


def seeded(model, *inputs):
    torch.manual_seed(1)
    return model(*inputs)


@pytest.mark.parametrize(
    ("name", "variant"), [(name, variant) for name in MODELS for variant in VARIANTS[name]]
)
def test_every_variant_trains_all_its_weights_and_rebuilds_from_its_config(name, variant):
    model, x, losses = build(name, variant), clips(), []
    optimizer = torch.optim.SGD(model.parameters(), 0.02)
    for _ in range(3):
        optimizer.zero_grad()
        with ops.kernels(True):
            losses.append(torch.nn.functional.cross_entropy(seeded(model, x), torch.arange(3)))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]
    assert not [
        key for key, weight in model.named_parameters() if weight.grad is None or not weight.grad.any()
    ]
    rebuilt = type(model)(model.skeleton, **json.loads(json.dumps(model.config))).eval()
    rebuilt.load_state_dict(model.state_dict())
    assert_close(model.for_inference()(x), rebuilt(x), atol=1e-4, rtol=1e-4)
    assert model.training and model.head.weight.requires_grad


@both_models
def test_kernels_give_the_plain_step_and_repeat_exactly(name):
    model, x, results = build(name), clips(), []
    for fused, dtype in ((True, torch.float32), (True, torch.float32), (False, torch.float64)):
        own = copy.deepcopy(model).to(dtype)
        with ops.kernels(fused):
            logits = seeded(own, x)
        results.append(
            [logits, *torch.autograd.grad(logits.square().sum(), own.parameters()), *own.buffers()]
        )
    assert_close(results[0], results[1], atol=0, rtol=0)
    assert_close(results[0], results[2], atol=2e-3, rtol=2e-3, check_dtype=False)


@both_models
@pytest.mark.parametrize("training", [False, True])
def test_absent_people_are_not_computed_and_change_no_logit(name, training):
    model, x = build(name).train(training), clips()
    with mock.patch.object(model, "encode", wraps=model.encode) as encode:
        padded = seeded(model, torch.cat([x * 0, x], 1))
    assert len(encode.call_args.args[0]) == 4
    assert_close(padded, seeded(model, x))
    assert_close(padded, seeded(model, x, present_slots(x)))


@both_models
def test_pooling_leaves_out_the_frames_without_the_person(name):
    model, x = build(name).eval(), clips()[1]
    first, second = model.encode(x).mean(2)
    assert_close(model.forward_features(x[None])[0], torch.cat([first, second[:1]]).mean(0))


@both_models
def test_nobody_gives_the_bias_and_a_gradient_for_every_weight_but_no_statistics(name):
    model = build(name)
    before = copy.deepcopy(model.state_dict())
    logits = model(clips() * 0)
    logits.sum().backward()
    assert_close(logits, model.head.bias.expand(3, 5))
    assert all(weight.grad.isfinite().all() for weight in model.parameters())
    assert_close(model.state_dict(), before)
    assert all(module.training for module in model.modules())


@both_models
@both_paths
@pytest.mark.parametrize(("frames", "joints"), [(1, 1), (2, 1), (1, 3), (2, 2), (5, 3)])
def test_one_tiny_clip_of_an_edgeless_skeleton(name, fused, frames, joints):
    model, x = build(name, skeleton=Skeleton(list("abc")[:joints], [])), torch.randn(1, 1, frames, joints, 3)
    with ops.kernels(fused):
        model(x).sum().backward()
        assert model.for_inference()(x).isfinite().all()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@both_models
def test_pyg_data_is_the_same_as_a_tensor(name):
    model, x = build(name).eval(), clips()
    data = [SkeletonData(x=clip, skeleton=SBU) for clip in x]
    assert_close(model(Batch.from_data_list(data)), model(x))
    assert_close(model(data[1]), model(x[1:2]))


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (torch.ones(2, 3, 8, 25, 1), r"V = 25 and C = 3, received \[2, 3, 8, 25, 1\]"),
        (torch.ones(1, 8, 25, 3), r"\[N, M, T, V, C\].*received \[1, 8, 25, 3\]"),
        (SkeletonData(x=torch.ones(1, 8, 50, 3)), "V = 25 joints, received V = 50"),
        (SkeletonData(x=torch.ones(1, 8, 25, 3), skeleton="body25"), "ntu25.*body25"),
    ],
)
def test_wrong_input_gives_expected_and_received(x, message):
    with pytest.raises(InputError, match=message):
        STGCN("ntu25", 5, width=4)(x)


@both_models
def test_bfloat16_autocast(name):
    model, x = build(name).eval(), clips()
    with torch.autocast("cpu"), ops.kernels(True):
        logits = model(x)
        copy.deepcopy(model).train()(x).sum().backward()
    assert_close(logits.float(), model(x), atol=0.2, rtol=0.1)


@both_models
def test_a_step_with_known_people_never_reads_from_the_device(name):
    x = clips()
    build(name).to("meta")(x.to("meta"), present_slots(x)).sum().backward()  # meta tensors have no values


def test_compiled_training_serves_any_number_of_people_with_one_graph():
    model, x, graphs = build("stcnet"), clips(), []
    compiled = torch.compile(model, fullgraph=True, backend=lambda graph, _: graphs.append(graph) or graph)
    for _ in range(2):
        present = present_slots(x)
        torch._dynamo.mark_dynamic(present, 0)
        assert_close(seeded(compiled, x, present), seeded(model, x), atol=1e-4, rtol=1e-4)
        x[0, 1] = 1
    assert len(graphs) == 1


@both_models
def test_export_keeps_the_batch_dynamic_and_masks_absent_people(name):
    model, x = build(name).for_inference(), clips()
    program = torch.export.export(model, (x[:2] + 1,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
    assert_close(program.module()(x), model(x), atol=1e-4, rtol=1e-4)


def test_missing_joints_have_no_velocity():
    x = torch.tensor([[1.0, 0], [3, 1], [0, 0], [4, 4], [4, 6]]).view(1, 5, 1, 2)
    assert velocity(x).view(5, 2).tolist() == [[2, 1], [0, 0], [0, 0], [0, 2], [0, 0]]


def test_curves_are_those_of_evaluation():
    model, x = build("stcnet"), clips()
    curves = model.curves(x)
    assert {block: list(path.shape) for block, path in curves.items()} == {
        3: [4, 9, 15],
        6: [4, 5, 15],
        9: [4, 3, 15],
    }
    assert_close(curves, model.curves(x))
    assert model.training and all((path[:, 1:] != path[:, :-1]).all() for path in curves.values())
    assert (build("stcnet", "straight").curves(x)[3] == torch.arange(15)).all()
    assert build("stcnet", "E").curves(x) == {}
    assert model.curves(x * 0)[3].shape == (0, 9, 15)


@pytest.mark.parametrize("row", ["A", "B m", "C ma", "D me", "E md", "F mae", "G maed", "H maec", "I maecd"])
def test_table_2(row):
    """m: motion, a: intra, e: inter, c: curve aggregation, d: dilated kernels."""
    model = build("stcnet", row[0])
    assert (model.motion_stem is not None) == ("m" in row)
    assert torch.equal(model.stem[0].adjacency[1], DilatedAdjacency(2 if "d" in row else 1).dense(SBU))
    found = [(m.intra, m.inter, m.aggregation) for m in model.modules() if isinstance(m, SpatioTemporalCurve)]
    assert found == [("a" in row, "e" in row, "c" in row)] * 4 * ("a" in row or "e" in row)


def test_sigma_kernel_size_hops_and_freezing_set_the_graphs():
    block = build("stcnet", sigma=1, kernel_size=5, exact_hops=True, learn_adjacency=False).trunk[0]
    expected = torch.stack([DilatedAdjacency(d, 5, exact_hops=True).dense(SBU) for d in (3, 4)])
    assert torch.equal(block.adjacency, expected) and not block.adjacency.requires_grad


@pytest.mark.parametrize(("kernel_size", "published"), [(3, 1.46e6), (5, 1.78e6), (7, 2.09e6)])
def test_parameters_match_table_3(kernel_size, published):
    parameters, _ = count_operations(STCNet("ntu25", 120, kernel_size=kernel_size), 4, 1)
    assert parameters == pytest.approx(published, rel=0.03)


def test_stgcn_has_the_released_size_and_its_arithmetic():
    expected, frames, before = 256 * 60, 8, 3
    for index, channels in enumerate([64] * 4 + [128] * 3 + [256] * 3):
        expected += frames * 25 * 3 * channels * (before + 25) + 3 * 25 * channels
        frames //= 2 if index in (4, 7) else 1
        expected += frames * 25 * channels * (9 * channels + before * (index in (4, 7)))
        before = channels
    assert count_operations(STGCN("ntu25", 60), 8, 1) == (3_098_832, expected)
    assert [unit.stride for unit in build("stgcn", "paper").units] == [1, 1, 1, 2, 1, 1, 2, 1, 1]
