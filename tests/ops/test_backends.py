"""The choice between plain operators and kernels, and the processes that they run in."""

import os
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from torch.autograd import forward_ad
from torch.testing import assert_close

from stc_geometric import ops
from stc_geometric.models import STGCN, STCNet
from stc_geometric.nn import STCBlock
from stc_geometric.ops import backends
from stc_geometric.ops.cpu import launch

SMALL, LARGE = torch.ones(2, 3, 5, 8), torch.empty(16, 24, 20, 16)


def test_the_default_choice_depends_on_size_only():
    assert ops.uses_kernels(LARGE) and not ops.uses_kernels(SMALL)
    assert not ops.uses_kernels(LARGE.double()) and not ops.uses_kernels(LARGE.to("meta"))


def test_work_grows_with_the_square_of_the_joints():
    assert ops.uses_kernels(torch.empty(1, 2, 540, 16)) and not ops.uses_kernels(torch.empty(1, 54, 20, 16))
    for frames, joints, expected in ((100, 540, True), (2700, 20, False)):
        with ops.kernels_for(frames, joints, 16):
            assert ops.uses_kernels(SMALL) == ops.uses_kernels(LARGE) == expected


def test_an_earlier_choice_stands():
    with ops.prefer_kernels():
        assert ops.uses_kernels(SMALL)
    with ops.kernels(False), ops.prefer_kernels():
        assert not ops.uses_kernels(LARGE)
    with ops.kernels(True), ops.kernels_for(1, 1):
        assert ops.uses_kernels(SMALL)


def test_a_back_end_is_one_module_and_one_line(monkeypatch):
    def graph_conv(x, weights, adjacency, ending):
        calls.append(x.device.type)
        return x

    calls, module = [], SimpleNamespace(graph_conv=graph_conv, pointwise=lambda *_: None)
    monkeypatch.setitem(sys.modules, "meta_kernels", module)
    monkeypatch.setitem(backends.BACKENDS, ("meta", torch.float32), "meta_kernels")
    monkeypatch.setattr(backends, "eager_device", lambda x: x.device.type)  # it stands in for a GPU
    with ops.kernels(True):
        out = STCBlock(8, 8, torch.ones(2, 3, 5, 5), stride=2).to("meta")(SMALL.to("meta"))
    assert calls == ["meta"] and out.shape == (2, 2, 5, 8)


@pytest.mark.parametrize("network", [STCNet, STGCN])
def test_a_frozen_model_runs_on_kernels_alone(network):
    model, x = network("sbu15", 4, width=8).eval(), torch.randn(1, 1, 8, 15, 3)
    expected, frozen = model(x), model.for_inference()
    with (
        mock.patch.object(launch, "_kernel", wraps=launch._kernel) as spy,
        mock.patch("torch.nn.functional.conv2d", side_effect=AssertionError),
        mock.patch("torch.bmm", side_effect=AssertionError),
    ):
        assert_close(frozen(x), expected, atol=1e-4, rtol=1e-4)
    ran = Counter(
        f"{call.args[0].__module__.split('.')[-1]}.{call.args[0].__name__}" for call in spy.mock_calls
    )
    assert ran.pop("conv_kernels.forward") > 20
    curves = dict.fromkeys(["curve_kernels.nearest", "curve_kernels.trace", "attention_kernels.forward"], 4)
    assert ran == (curves if network is STCNet else {})


def test_forward_mode_gradients_are_not_dropped():
    weight = torch.randn(4, 8)
    with ops.kernels(True), forward_ad.dual_level():
        out = ops.pointwise(forward_ad.make_dual(SMALL, SMALL), weight)
        assert_close(forward_ad.unpack_dual(out).tangent, SMALL @ weight.t())


def python(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr


def test_without_numbas_compiler_the_plain_operators_serve(tmp_path):
    script = """
import torch
from stc_geometric import ops
with ops.kernels(True):
    assert ops.pointwise(torch.ones(2, 3, 5, 8), torch.ones(4, 8)).eq(8).all()
"""
    python(script, NUMBA_DISABLE_JIT="1", NUMBA_CACHE_DIR=str(tmp_path))  # nothing is compiled yet


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_worker_forked_after_work_on_two_threads_goes_on():
    script = """
import os, signal, torch
from stc_geometric import ops
torch.set_num_threads(2)
x, weight = torch.randn(8, 32, 25, 16), torch.randn(32, 16)
for fused in (False, True):
    with ops.kernels(fused):
        expected = ops.pointwise(x, weight).exp()
        if (child := os.fork()) == 0:
            signal.alarm(30)
            os._exit(not torch.allclose(ops.pointwise(x, weight).exp(), expected))
        assert os.waitpid(child, 0)[1] == 0
        assert torch.equal(ops.pointwise(x, weight).exp(), expected) and torch.get_num_threads() == 2
"""
    python(script, OMP_WAIT_POLICY="passive")
