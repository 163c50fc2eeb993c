"""Graph convolution with another graph for every clip and channel."""

import torch
from torch import Tensor

from stc_geometric.ops.backends import dispatch
from stc_geometric.ops.checks import check_shape


def topology_conv(x: Tensor, weight: Tensor, bias: Tensor, graphs: Tensor, mixture: Tensor) -> Tensor:
    """Convolves ``x [N, T, V, in]`` over K taps, whose graph for each channel is a mixture of R graphs.

    Args:
        x: The features.
        weight: ``[K, out, in]``, applied before the joints are mixed.
        bias: ``[K, out]``, likewise.
        graphs: ``[N, K, V, V, R]``, whose ``[n, k, i, j]`` belongs to the edge ``j -> i``.
        mixture: ``[K, out, R]``, the share of each graph in each channel's.
    """
    check_shape("weight", weight, "K, out, in", (None, None, None))
    taps, channels, narrow = weight.shape
    check_shape("x", x, "N, T, V, C", (None, None, None, narrow))
    check_shape("bias", bias, "K, out", (taps, channels))
    check_shape("graphs", graphs, "N, K, V, V, R", (x.size(0), taps, x.size(2), x.size(2), None))
    check_shape("mixture", mixture, "K, out, R", (taps, channels, graphs.size(4)))
    return dispatch(mix_channels, x, weight, bias, graphs, mixture, channels=channels)


def mix_channels(x: Tensor, weight: Tensor, bias: Tensor, graphs: Tensor, mixture: Tensor) -> Tensor:
    """The plain form of :func:`topology_conv`. With the channels first, each one's graph is a matrix."""
    (people, frames, joints, _), channels = x.shape, weight.size(1)
    columns = x.transpose(1, 2).reshape(people, joints * frames, -1).mT
    out = x.new_zeros(())
    for tap in range(weight.size(0)):
        values = torch.baddbmm(bias[tap, :, None], weight[tap].expand(people, -1, -1), columns)
        graph = torch.bmm(mixture[tap].expand(people, -1, -1), graphs[:, tap].flatten(1, 2).mT)
        factors = graph.reshape(-1, joints, joints), values.reshape(people * channels, joints, frames)
        out = torch.baddbmm(out, *factors) if tap else torch.bmm(*factors)
    return out.reshape(people, channels, joints, frames).permute(0, 3, 2, 1).contiguous()
