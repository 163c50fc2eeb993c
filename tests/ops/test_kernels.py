"""Every CPU kernel against its plain form, in float64, over random shapes."""

import copy
import os
import subprocess
import sys
from contextlib import contextmanager
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import BatchNorm1d

from stc_geometric import ops
from stc_geometric.errors import InputError
from stc_geometric.ops import cpu, plain
from stc_geometric.ops.cpu import launch, product, vectors

many = settings(
    max_examples=20 if "STC_LANES" in os.environ else 60, derandomize=True, deadline=None, database=None
)
seeds = st.integers(0, 2**16)
threads = st.integers(1, 3)
sizes = st.tuples(st.integers(1, 3), st.integers(1, 12), st.sampled_from([1, 2, 5, 17, 25, 33]))
widths = st.sampled_from([1, 3, 4, 6, 8, 16, 21, 32, 68])
endings = st.fixed_dictionaries(
    {
        "norm": st.sampled_from(["train", "train", "eval", None]),
        "bias": st.sampled_from([0, 1, 2]),
        "residual": st.booleans(),
        "relu": st.booleans(),
    }
)


@contextmanager
def fused(parts=1):
    """Kernels on, with the work split however small it is, and fresh memory full of NaN. Yields their spy."""
    before = torch.get_num_threads()
    torch.set_num_threads(parts)
    torch.use_deterministic_algorithms(True)
    try:
        with (
            ops.kernels(True),
            mock.patch.object(launch, "PART_WORK", 1),
            mock.patch.object(launch, "_kernel", wraps=launch._kernel) as spy,
        ):
            yield spy
    finally:
        torch.use_deterministic_algorithms(False)
        torch.set_num_threads(before)


def close(actual, expected):
    assert actual.shape == expected.shape
    assert (actual - expected).abs().max() <= 3e-4 * max(1, expected.abs().max())


def compare(function, tensors, parts, norm=None, backward=True):
    results = []
    for dtype in (torch.float32, torch.float64):
        inputs = [tensor.detach().to(dtype).requires_grad_(backward) for tensor in tensors]
        own = copy.deepcopy(norm).to(dtype).requires_grad_(backward) if norm else None
        with fused(parts) as kernels:
            out = function(own, *inputs)
            assert kernels.called == (dtype == torch.float32), "wrong path"
            found = [out]
            if backward:
                pull = torch.randn(out.shape, generator=torch.Generator().manual_seed(0)).to(dtype)
                found += torch.autograd.grad(out, [*inputs, *(own.parameters() if own else [])], pull)
        results.append([*found, *(own.buffers() if own else [])])
    for actual, expected in zip(*results, strict=True):
        close(actual, expected)


def compare_convolution(convolve, tensors, ending, parts):
    shape = convolve(*tensors).shape
    mode = ending["norm"] if shape[:3].numel() > 3 else None
    norm, extras = None, {}
    if ending["bias"]:
        extras["bias"] = torch.randn(shape[-ending["bias"] :])
    if mode:
        norm = BatchNorm1d(shape[3], momentum=0.3).train(mode == "train")
        for tensor in (norm.weight, norm.bias, norm.running_mean):
            tensor.data.normal_()
        norm.running_var.uniform_(0.5, 2)
        if ending["residual"]:
            extras["residual"] = torch.randn(shape)

    def function(norm, *inputs):
        named = dict(zip(extras, inputs[len(tensors) :], strict=True))
        return convolve(*inputs[: len(tensors)], norm=norm, relu=bool(mode and ending["relu"]), **named)

    compare(function, [*tensors, *extras.values()], parts, norm, backward=mode != "eval")


@many
@given(seeds, sizes, widths, widths, endings, threads)
def test_pointwise(seed, size, narrow, wide, ending, parts):
    torch.manual_seed(seed)
    compare_convolution(ops.pointwise, [torch.randn(*size, narrow), torch.randn(wide, narrow)], ending, parts)


@many
@given(seeds, sizes, widths, widths, st.integers(1, 3), st.integers(1, 5), endings, threads)
def test_graph_conv(seed, size, narrow, wide, groups, taps, ending, parts):
    torch.manual_seed(seed)
    x, adjacency = torch.randn(*size, groups * narrow), torch.randn(groups, taps, size[2], size[2])
    weights = [torch.randn(taps * wide, narrow) / narrow for _ in range(groups)]
    compare_convolution(
        lambda x, adjacency, *weights, **rest: ops.graph_conv(x, weights, adjacency, **rest),
        [x, adjacency, *weights],
        ending,
        parts,
    )


@settings(many, max_examples=2 * many.max_examples)
@given(
    seeds,
    sizes,
    st.lists(st.tuples(widths, st.integers(1, 4)), min_size=1, max_size=4),
    st.sampled_from([1, 3, 5, 9]),
    st.integers(1, 4),
    st.booleans(),
    endings,
    threads,
)
def test_temporal_conv(seed, size, branches, taps, stride, pooled, ending, parts):
    torch.manual_seed(seed)
    shares, dilations = zip(*branches, strict=True)
    x = torch.randn(*size, sum(shares) + 2 * pooled * shares[-1]).relu()  # zeros tie in the maximum
    weights = [torch.randn(taps, width, width) / width for width in shares]
    compare_convolution(
        lambda x, *weights, **rest: ops.temporal_conv(x, weights, dilations, stride, pooled, **rest),
        [x, *weights],
        ending,
        parts,
    )


@many
@given(seeds, sizes, widths, st.integers(1, 6), st.booleans(), threads)
def test_nearest_joints_break_ties_by_index(seed, size, channels, k, same_joint, parts):
    torch.manual_seed(seed)
    people, frames, joints = size[0], size[1] + 1, size[2] + 1
    k = min(k, joints - 1)
    x = torch.randint(-2, 3, (people, frames, joints, channels)).float() + 1000
    distance = (x[:, :-1, :, None] - x[:, 1:, None]).square().sum(-1)
    if not same_joint:
        distance += torch.eye(joints) * 1e9
    expected = distance.argsort(dim=-1, stable=True)[..., :k]
    assert torch.equal(plain.nearest_joints(x, k, same_joint), expected)
    with fused(parts) as kernels:
        assert torch.equal(ops.nearest_joints(x, k, same_joint), expected) and kernels.called


@many
@given(seeds, sizes, widths, widths, st.integers(1, 5), st.booleans(), threads)
def test_trace_curves(seed, size, channels, units, k, noisy, parts):
    torch.manual_seed(seed)
    people, steps, joints = size
    candidates = torch.randint(joints, (people, steps, joints, k))
    noise, paths = [torch.randn(candidates.shape)] * noisy, []

    def function(_, x, hidden, agent, pool, noise=None):
        pooled, path = ops.trace_curves(x, hidden, candidates, agent, pool, noise)
        paths.append(path)
        return pooled

    x, hidden = (torch.randn(people, steps + 1, joints, width) for width in (channels, 2 * units))
    compare(function, [x, hidden, torch.randn(units), torch.randn(channels) / channels**0.5, *noise], parts)
    assert torch.equal(*paths)


@many
@given(
    seeds, sizes, widths, widths, st.integers(0, 20), st.integers(1, 20), st.sampled_from([0.3, 5]), threads
)
def test_attend(seed, size, depth, channels, split, rest, sharpness, parts):
    torch.manual_seed(seed)
    people, frames, joints = size
    x, query = (torch.randn(people, frames + 1, joints, width) for width in (channels, depth))
    keys, values = (torch.randn(people, split + rest, width) for width in (depth, channels))
    compare(lambda _, *inputs: ops.attend(*inputs, split), [x, query * sharpness, keys, values], parts)


@pytest.mark.parametrize("lanes", sorted({4, 8, 16} - {vectors.LANES}))
def test_the_vector_widths_of_other_cpus(lanes):
    names = [
        "pointwise",
        "graph_conv",
        "temporal_conv",
        "nearest_joints",
        "trace_curves",
        "attend",
        "topology_conv",
        "asked_for",
    ]
    files = [__file__, __file__.replace("test_kernels", "test_topology")]
    command = [sys.executable, "-m", "pytest", "-qx", "--noconftest", *files, "-k", " or ".join(names)]
    done = subprocess.run(command, env=os.environ | {"STC_LANES": str(lanes)}, capture_output=True, text=True)
    assert done.returncode == 0 and f"{len(names)} passed" in done.stdout, done.stdout


def test_the_vector_width_is_the_one_asked_for():
    assert vectors.Vector.name == f"float32x{os.environ.get('STC_LANES', vectors.LANES)}"


@pytest.mark.parametrize("learned", [False, True])
def test_a_graph_of_many_joints(learned):
    x, weight, adjacency = torch.randn(2, 5, 203, 6), torch.randn(8, 6), torch.randn(1, 2, 203, 203)

    def convolve(_, x, weight, taps=adjacency):
        return ops.graph_conv(x, [weight], taps.to(x.dtype))

    compare(convolve, [x, weight, *[adjacency] * learned], 2)


def test_variance_survives_a_large_mean():
    x = torch.randn(4, 16, 25, 8) + 300
    compare(lambda norm, x: ops.pointwise(x, torch.eye(8, dtype=x.dtype), norm=norm), [x], 2, BatchNorm1d(8))


@pytest.mark.parametrize("training", [True, False])
def test_nan_reaches_the_output(training):
    x = torch.randn(2, 4, 5, 8)
    x[1, 2, 3, 4] = torch.nan
    with fused(), torch.no_grad():
        assert ops.pointwise(x, torch.eye(8), norm=BatchNorm1d(8).train(training), relu=True).isnan().any()
        assert 0 <= ops.nearest_joints(x, 3).min() <= ops.nearest_joints(x, 3).max() < 5


def test_strided_inputs_and_gradients():
    x, weight = torch.randn(8, 5, 6, 2).permute(3, 2, 1, 0), torch.randn(8, 4).t()
    compare(lambda norm, x, weight: ops.pointwise(x, weight, norm=norm), [x, weight], 1, BatchNorm1d(4))
    with fused():
        (grad,) = torch.autograd.grad(ops.pointwise(x, weight.requires_grad_()).sum(), weight)
    close(grad, x.sum((0, 1, 2)).expand(4, 8))


def test_kernels_run_without_openmp():
    x, weight = torch.randn(2, 9, 5, 8), torch.randn(4, 8)
    with mock.patch.object(launch, "_parallel", None):
        compare(lambda norm, x, weight: ops.pointwise(x, weight, norm=norm), [x, weight], 3, BatchNorm1d(4))


def test_kernels_compile_where_no_cache_can_be_written():
    def double(value):
        return 2 * value

    with mock.patch("numba.core.caching.CacheImpl._locator_classes", []):
        assert launch.compiled(double, "int64(int64)").ctypes(21) == 42


def test_compiling_is_announced_once_and_loading_is_not(caplog, monkeypatch):
    with fused():
        ops.pointwise(X, torch.eye(8))
    monkeypatch.setattr(launch._Notice, "given", False)
    monkeypatch.setattr(launch.logger, "handlers", [caplog.handler])
    monkeypatch.setattr(launch.logger, "propagate", False)
    with caplog.at_level("INFO", "stc_geometric"):
        launch.compiled.__wrapped__(product.multiply, product.SIGNATURE)
        assert not caplog.messages
        with mock.patch("numba.core.caching.CacheImpl._locator_classes", []):
            for function in (lambda value: value, lambda value: -value):
                launch.compiled(function, "int64(int64)")
    assert len(caplog.messages) == 1 and "Compiling" in caplog.messages[0]


def multiply_in_worker(_):
    with ops.kernels(True):
        return ops.pointwise(torch.ones(8, 32, 25, 16), torch.ones(4, 16))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_kernels_run_in_a_forked_loader_worker_after_the_parent_used_threads():
    with fused(2):
        expected = multiply_in_worker(None)
    options = {"num_workers": 1, "multiprocessing_context": "fork", "timeout": 60}
    (found,) = torch.utils.data.DataLoader([0], collate_fn=multiply_in_worker, **options)
    assert torch.equal(found, expected)


X = torch.ones(2, 3, 5, 8)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ops.pointwise(X, torch.ones(4, 7)),
        lambda: ops.graph_conv(X, [torch.ones(6, 8)], torch.ones(1, 3, 6, 6)),
        lambda: ops.graph_conv(X, [torch.ones(6, 4), torch.ones(9, 4)], torch.ones(2, 3, 5, 5)),
        lambda: ops.temporal_conv(X, [torch.ones(4, 8, 8)], [1]),
        lambda: ops.temporal_conv(X, [torch.ones(3, 8, 8)], [0]),
        lambda: ops.nearest_joints(X, 5),
        lambda: ops.trace_curves(X, X, torch.full((2, 2, 5, 1), 5), torch.ones(4), torch.ones(8)),
        lambda: ops.trace_curves(X, X, torch.full((2, 3, 5, 1), 0), torch.ones(4), torch.ones(8)),
        lambda: ops.attend(X, X, torch.ones(2, 4, 8), torch.ones(2, 3, 8)),
        lambda: ops.attend(X, X, torch.ones(2, 4, 8), torch.ones(2, 4, 8), 4),
    ],
)
def test_wrong_shapes_are_refused_before_memory_is_touched(call):
    with fused(), pytest.raises(InputError, match=r"expected.*received"):
        call()


def test_unusual_norms_and_transforms_get_the_plain_operators():
    weight = torch.randn(8, 8)
    with fused(), mock.patch.object(cpu.convolutions, "run", side_effect=AssertionError):
        for norm in (BatchNorm1d(8, affine=False), BatchNorm1d(8, momentum=None), BatchNorm1d(8).eval()):
            ops.pointwise(X, weight, norm=norm)
        close(torch.func.grad(lambda w: ops.pointwise(X, w).sum())(weight), torch.full((8, 8), 30.0))


def test_linear_is_torchs_at_every_size():
    weight = torch.randn(12, 64, requires_grad=True)
    for x in (torch.randn(5, 64), torch.randn(3, 200, 128)[..., :64]):
        found, expected = ops.linear(x, weight), x @ weight.t()
        close(found, expected)
        close(*(torch.autograd.grad(out, weight, expected)[0] for out in (found, expected)))
