import pytest
import torch
from torch.testing import assert_close

from stc_geometric import ops
from stc_geometric.nn import MultiScaleTemporalConv, STCBlock, STGCNUnit


@pytest.mark.parametrize("stride", [1, 2])
def test_temporal_branches_frame_by_frame(stride):
    module, x = MultiScaleTemporalConv(8, stride).eval(), torch.randn(1, 7, 3, 8)
    parts, frames = module.pointwise(x)[0].chunk(4, -1), []
    for t in range(0, 7, stride):
        branches = [
            sum(part[t + d * k] @ weight[k + 2].t() for k in range(-2, 3) if 0 <= t + d * k < 7)
            for part, weight, d in zip(parts, module.weights, (1, 2), strict=False)
        ]
        frames.append(
            module.norm(torch.cat([*branches, parts[2][max(t - 1, 0) : t + 2].amax(0), parts[3][t]], -1))
        )
    assert_close(module(x)[0], torch.stack(frames).relu())


def test_a_block_runs_its_graph_layers_when_they_are_watched():
    block, x, calls = STCBlock(3, 8, torch.rand(2, 3, 5, 5) / 5, stride=2), torch.randn(2, 4, 5, 3), []
    with ops.kernels(True):
        expected = block(x)
        block.convs[1].register_message_forward_hook(lambda *_: calls.append(1))
        assert_close(block(x), expected)
    assert calls == [1]


def test_local_convolution_with_equal_filters_is_the_shared_one():
    adjacency, x = torch.rand(1, 5, 5) * (torch.rand(5, 5) < 0.5), torch.randn(2, 4, 5, 3)
    shared, local = STGCNUnit(3, 8, adjacency), STGCNUnit(3, 8, adjacency, shared=False)
    local.load_state_dict(shared.state_dict(), strict=False)
    assert local.conv.weight.shape == (adjacency.count_nonzero(), 8, 3)
    local.conv.weight.data[:] = shared.conv.lin.weight
    assert_close(local(x), shared(x), atol=1e-4, rtol=1e-4)


def test_dropout_spares_the_residual_and_evaluation():
    unit, x = STGCNUnit(8, 8, torch.rand(1, 5, 5), dropout=1.0), torch.randn(2, 4, 5, 8)
    assert_close(unit(x), x.relu())
    assert not torch.allclose(unit.eval()(x), x.relu())
