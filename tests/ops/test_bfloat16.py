"""The kernels under autocast."""

import copy
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from stc_geometric import ops
from stc_geometric.models import FAMILIES
from stc_geometric.ops.cpu import amx, launch

needs_amx = pytest.mark.skipif(not amx.available(), reason="needs a CPU with AMX")
widths = st.sampled_from([3, 16, 40, 64, 100, 290, 530])


@needs_amx
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(widths, widths, st.integers(1, 9), st.sampled_from([17, 25, 300]))
def test_factors_that_bfloat16_holds_give_exact_products(narrow, wide, frames, joints):
    shapes = (1, frames, joints, narrow), (wide, narrow), (1, frames, joints, wide)
    x, weight, grad = (torch.randint(-20, 20, shape).float().requires_grad_() for shape in shapes)
    with ops.kernels(True), torch.autocast("cpu"):
        found = ops.pointwise(x, weight)
    results = [[out, *torch.autograd.grad(out, (x, weight), grad)] for out in (found, x @ weight.T)]
    assert_close(*results, atol=0, rtol=0)


@needs_amx
@pytest.mark.parametrize("channels, rounded", [(3, False), (128, True)])
def test_features_are_rounded_to_the_nearest_and_coordinates_not_at_all(channels, rounded):
    x = torch.randn(1, 4, 25, channels)
    with ops.kernels(True), torch.autocast("cpu"):
        out = ops.pointwise(x, torch.eye(1024, channels))[..., :channels]
    assert (out == (x.bfloat16() if rounded else x)).float().mean() > 0.999  # a tie may go either way


@pytest.mark.parametrize("name", FAMILIES)
def test_a_step_stays_on_the_kernels_and_errs_no_more_than_torchs(name):
    model, x = FAMILIES[name].network("ntu25", 5, width=32), torch.randn(4, 1, 16, 25, 3)

    def step(kernels, half):
        network = copy.deepcopy(model)
        torch.manual_seed(0)
        with ops.kernels(kernels), mock.patch.object(launch, "_launch", wraps=launch._launch) as spy:
            with torch.autocast("cpu", enabled=half):
                logits = network(x)
            logits.float().square().sum().backward()
        return spy.call_count, torch.cat([weight.grad.flatten() for weight in network.parameters()])

    (launches, exact), (count, ours), (_, plain) = step(True, False), step(True, True), step(False, True)
    assert count == launches
    assert (ours - exact).norm() < 1.2 * (plain - exact).norm()
