import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Batch

from benchmarks.curves import JOINTS, follow
from stc_geometric import SkeletonData, ops
from stc_geometric.errors import InputError
from stc_geometric.nn import SpatioTemporalCurve

VARIANTS = [
    {},
    {"k": 2},
    {"k": 6, "noise": False},
    {"curve": "include_self"},
    {"curve": "straight"},
    {"intra": False},
    {"aggregation": False},
    {"aggregation": False, "inter": False},
]


def by_the_paper(module, x, noise):
    """Eq. 1-8 for one person: one curve and one frame at a time."""
    s = module.embed(x)
    frames, joints, _ = s.shape
    paths, curves = [], []
    for here in range(joints):
        path, points = [here], []
        for t in range(frames - 1):
            point = s[t + 1, here]
            if module.curve != "straight":
                options = [u for u in range(joints) if u != here or module.curve == "include_self"]
                options = sorted(options, key=lambda u: (s[t, here] - s[t + 1, u]).norm().item())[: module.k]
                first_layer = torch.cat(module.agent.weight.chunk(2), 1)
                pairs = torch.stack([torch.cat([s[t, here], s[t + 1, u]]) for u in options])
                scores = module.agent_score((pairs @ first_layer.t()).relu())[:, 0] + noise[t, here]
                soft = scores.softmax(0)
                point = (torch.eye(module.k)[scores.argmax()] + soft - soft.detach()) @ s[t + 1, options]
                here = options[scores.argmax()]
            path.append(here)
            points.append(point)
        paths.append(path)
        curves.append(torch.stack(points))
    curves = torch.stack(curves)  # [curve, step, C]
    if module.aggregation:
        pooled = [(module.pool_score(curves).softmax(axis) * curves).sum(axis) for axis in (0, 1)]
    else:
        pooled = [curves.mean(0), curves.mean(1)]
    pooled = [part for part, used in zip(pooled, (module.intra, module.inter), strict=True) if used]
    features = []
    for index, part in enumerate(pooled if module.aggregation else [torch.cat(pooled)]):
        keys = module.keys[index](part)
        features.append((s @ keys.t() / s.size(-1) ** 0.5).softmax(-1) @ module.values[index](keys))
    aggregate = torch.cat([layer.weight for layer in module.project], 1)
    return x + torch.cat(features, -1) @ aggregate.t(), torch.tensor(paths).t()


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("options", VARIANTS, ids=str)
def test_matches_the_equations_frame_by_frame(options, training, fused):
    module, x = (
        SpatioTemporalCurve(12, **options).train(training),
        torch.randn(2, 6, 7, 12, requires_grad=True),
    )
    torch.manual_seed(1)
    gumbel = -(-torch.rand(2, 5, 7, module.k).log()).log() * (training and module.noise)
    torch.manual_seed(1)
    with ops.kernels(fused):
        out, path = module(x, return_curves=True)
    people = [by_the_paper(module, *person) for person in zip(x, gumbel, strict=True)]
    expected, expected_path = map(torch.stack, zip(*people, strict=True))
    assert torch.equal(path, expected_path)
    assert_close(out, expected, atol=1e-4, rtol=1e-4)
    pull, inputs = torch.randn_like(x), [x, *module.parameters()]
    gradients = torch.autograd.grad(out, inputs, pull)
    assert_close(gradients, torch.autograd.grad(expected, inputs, pull), atol=1e-3, rtol=1e-3)
    assert all(gradient.any() for gradient in gradients)


@pytest.mark.parametrize("curve", ["exclude_self", "include_self"])
@pytest.mark.parametrize("joints", [1, 2, 4, 25])
def test_both_back_ends_find_the_same_neighbours(curve, joints):
    pytest.importorskip("torch_cluster", reason="needs the cluster extra")
    x = torch.randn(3, 6, joints, 8)
    x[0] = x[0, 0]  # a person who stands still is nearest to the same joint
    dense, cluster = (
        SpatioTemporalCurve(8, knn=knn, curve=curve).eval() for knn in ("dense", "torch_cluster")
    )
    assert torch.equal(dense.neighbors(x), cluster.neighbors(x))
    cluster.load_state_dict(dense.state_dict())
    assert_close(cluster(x), dense(x))
    assert cluster(x * 0).shape == cluster(x * torch.nan).shape == x.shape


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize(("frames", "joints"), [(1, 1), (1, 5), (2, 2), (3, 3)])
def test_tiny_clips(frames, joints, fused):
    module, x = SpatioTemporalCurve(8), torch.randn(1, frames, joints, 8)
    with ops.kernels(fused):
        out, path = module(x, return_curves=True)
    out.sum().backward()
    assert out.shape == x.shape and path.shape == x.shape[:3]
    assert all(parameter.grad.isfinite().all() for parameter in module.parameters())


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("joints", [(5, 5, 5), (5, 3, 1, 5)])
def test_curves_stay_within_their_clip(joints, fused):
    module, clips = SpatioTemporalCurve(8).eval(), [torch.randn(2, 6, size, 8) for size in joints]
    batch = Batch.from_data_list([SkeletonData(x=clip) for clip in clips])
    x, shuffled = batch.x.requires_grad_(), torch.randperm(sum(joints))
    with ops.kernels(fused):
        out, path = module(x, True, batch=batch.batch)
        outs, paths = zip(*(module(clip, True) for clip in x.split(joints, 2)), strict=True)
        assert_close(module(x[:, :, shuffled], batch=batch.batch[shuffled] * 2), out[:, :, shuffled])
    assert_close(out, torch.cat(outs, 2))
    assert torch.equal(
        path, torch.cat([own + first for own, first in zip(paths, batch.ptr, strict=False)], 2)
    )
    assert_close(
        *(torch.autograd.grad(y.square().sum(), x) for y in (out, torch.cat(outs, 2))), atol=1e-4, rtol=1e-4
    )


def test_bad_input_is_explained():
    with pytest.raises(InputError, match=r"batch as \[V\] = \[5\]"):
        SpatioTemporalCurve(8)(torch.ones(2, 4, 5, 8), batch=torch.arange(2))
    with pytest.raises(InputError, match="batch="):
        SpatioTemporalCurve(8)(torch.ones(2, 4, 5, 8), torch.zeros(5).long())
    with pytest.raises(InputError, match=r"C = 8, received \[1, 8, 4, 5\]"):
        SpatioTemporalCurve(8)(torch.ones(1, 8, 4, 5))
    for options in ({"knn": "tree"}, {"curve": "wavy"}, {"k": 0}, {"intra": False, "inter": False}):
        with pytest.raises(InputError):
            SpatioTemporalCurve(8, **options)


def test_the_agent_learns_to_follow_a_mark_that_it_can_reach():
    right, followed = follow(0, k=JOINTS, aggregation=False)
    assert right > 0.8 and followed > 0.8  # straight lines get 0.47 and 0.05
