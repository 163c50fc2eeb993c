"""The residual blocks of STC-Net and ST-GCN."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import BatchNorm1d, Identity, Module, ModuleList, Parameter

from stc_geometric import ops
from stc_geometric.nn.conv import DilatedSkeletonConv
from stc_geometric.nn.curve import SpatioTemporalCurve
from stc_geometric.nn.modules import can_bypass, weight_of
from stc_geometric.nn.temporal import MultiScaleTemporalConv, PointwiseConv, init_kernel


class STCBlock(Module):
    """One block of STC-Net (its Figure 4): a spatial and a temporal module, each with a residual.

    The spatial module is a pointwise convolution or a curve module, and then one
    :class:`DilatedSkeletonConv` on each equal share of the channels.

    Args:
        in_channels: Size of each input sample.
        out_channels: Size of each output sample, a multiple of 4.
        adjacency: One kernel for each share, ``[shares, K, V, V]``.
        stride: The step between output frames.
        curve: Takes the pointwise convolution's place. The block must then keep its number of channels.
        residual: Whether the input is added to the output.
        learn_adjacency: Whether every entry of the kernels is a parameter.

    Example:
        >>> from stc_geometric import Skeleton
        >>> from stc_geometric.transforms import DilatedAdjacency
        >>> adjacency = torch.stack([DilatedAdjacency(d).dense(Skeleton.named("ntu25")) for d in (1, 2)])
        >>> STCBlock(3, 16, adjacency, stride=2)(torch.randn(2, 8, 25, 3)).shape
        torch.Size([2, 4, 25, 16])
    """

    adjacency: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        adjacency: Tensor,
        stride: int = 1,
        curve: SpatioTemporalCurve | None = None,
        residual: bool = True,
        learn_adjacency: bool = True,
    ) -> None:
        super().__init__()
        shares, taps = adjacency.shape[:2]
        if learn_adjacency:
            self.adjacency = Parameter(adjacency.clone())
        else:
            self.register_buffer("adjacency", adjacency.clone())
        self.entry = PointwiseConv(in_channels, out_channels) if curve is None else curve
        self.convs = ModuleList(
            _graph_conv(out_channels // shares, out_channels // shares, taps) for _ in range(shares)
        )
        self.norm = BatchNorm1d(out_channels)
        self.spatial_shortcut = _shortcut(in_channels, out_channels, 1)
        self.temporal = MultiScaleTemporalConv(out_channels, stride)
        self.shortcut = _shortcut(in_channels, out_channels, stride) if residual else None
        for norm in (self.norm, self.temporal.norm):  # so that ten untrained blocks keep the input's scale
            torch.nn.init.constant_(norm.weight, 0.5)

    def forward(self, x: Tensor) -> Tensor:
        """Maps ``[N, T, V, in_channels]`` to ``[N, ceil(T / stride), V, out_channels]``."""
        spatial = _convolve(
            list(self.convs), self.entry(x), self.adjacency, None, self.norm, self.spatial_shortcut(x)
        )
        return self.temporal(spatial, None if self.shortcut is None else self.shortcut(x))


class STGCNUnit(Module):
    """One unit of ST-GCN: a graph convolution, a convolution over 9 frames, and a residual.

    Args:
        in_channels: Size of each input sample.
        out_channels: Size of each output sample.
        adjacency: The partitioned graph, ``[K, V, V]``.
        stride: The step between output frames.
        residual: Whether the input is added to the output.
        edge_importance: Whether to learn a factor for each edge.
        dropout: The share of features dropped before the residual is added.
        shared: ``False`` gives every edge its own filter: the paper's local convolution.

    Example:
        >>> from stc_geometric import Skeleton
        >>> from stc_geometric.transforms import PartitionAdjacency
        >>> unit = STGCNUnit(3, 16, PartitionAdjacency().dense(Skeleton.named("ntu25")))
        >>> unit(torch.randn(2, 8, 25, 3)).shape
        torch.Size([2, 8, 25, 16])
    """

    adjacency: Tensor

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        adjacency: Tensor,
        stride: int = 1,
        residual: bool = True,
        edge_importance: bool = True,
        dropout: float = 0.0,
        shared: bool = True,
    ) -> None:
        super().__init__()
        self.stride, self.dropout = stride, dropout
        self.register_buffer("adjacency", adjacency.clone())
        self.importance = Parameter(torch.ones_like(adjacency)) if edge_importance else None
        self.conv = (
            _graph_conv(in_channels, out_channels, len(adjacency))
            if shared
            else _LocalConv(in_channels, out_channels, adjacency)
        )
        self.tap_bias = Parameter(torch.zeros(len(adjacency), out_channels))
        self.norm = BatchNorm1d(out_channels)
        self.temporal_weight = Parameter(torch.empty(9, out_channels, out_channels))
        self.temporal_bias = Parameter(torch.zeros(out_channels))
        self.temporal_norm = BatchNorm1d(out_channels)
        self.shortcut = _shortcut(in_channels, out_channels, stride, bias=True) if residual else None
        init_kernel(self.temporal_weight)

    def forward(self, x: Tensor) -> Tensor:
        """Maps ``[N, T, V, in_channels]`` to ``[N, ceil(T / stride), V, out_channels]``."""
        adjacency = self.adjacency if self.importance is None else self.adjacency * self.importance
        bias = adjacency.sum(2).t() @ self.tap_bias  # each tap's bias travels along its edges
        spatial = _convolve([self.conv], x, adjacency[None], bias, self.norm, None)
        residual = None if self.shortcut is None else self.shortcut(x)
        drops = self.training and self.dropout > 0
        out = ops.temporal_conv(
            spatial,
            [self.temporal_weight],
            [1],
            self.stride,
            bias=self.temporal_bias,
            norm=self.temporal_norm,
            residual=None if drops else residual,
            relu=not drops,
        )
        return ops.finish(F.dropout(out, self.dropout), None, None, residual, True) if drops else out


class _LocalConv(Module):
    """A graph convolution with a separate filter for every edge."""

    edges: Tensor

    def __init__(self, in_channels: int, out_channels: int, adjacency: Tensor) -> None:
        super().__init__()
        self.register_buffer("edges", adjacency.nonzero().t().contiguous(), persistent=False)
        self.weight = Parameter(
            torch.randn(self.edges.size(1), out_channels, in_channels) * (2 / out_channels) ** 0.5
        )

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        tap, target, source = self.edges
        messages = torch.einsum("ntei,eoi->nteo", x.index_select(2, source), self.weight)
        incidence = adjacency[tap, :, source].t() * F.one_hot(target, x.size(2)).t()
        return incidence @ messages


def _graph_conv(in_channels: int, out_channels: int, taps: int) -> DilatedSkeletonConv:
    conv = DilatedSkeletonConv(in_channels, out_channels, taps, bias=False)
    init_kernel(conv.lin.weight)
    return conv


def _shortcut(in_channels: int, out_channels: int, stride: int, bias: bool = False) -> Module:
    if in_channels == out_channels and stride == 1:
        return Identity()
    return PointwiseConv(in_channels, out_channels, stride, relu=False, bias=bias)


def _convolve(
    convs: Sequence[Module],
    x: Tensor,
    adjacency: Tensor,
    bias: Tensor | None,
    norm: BatchNorm1d,
    residual: Tensor | None,
) -> Tensor:
    """Applies each layer to its share of the channels, then the bias, the norm, the residual and ReLU."""
    weights = [weight for weight in map(_plain_weight, convs) if weight is not None]
    if len(weights) == len(convs):
        return ops.graph_conv(x, weights, adjacency, bias=bias, norm=norm, residual=residual, relu=True)
    # Without gradients, torch's FlopCounterMode fails on a module that is given a view of a parameter.
    shares = zip(convs, x.chunk(len(convs), -1), adjacency.clone().unbind(), strict=True)
    out = ops.join([conv(share, kernel) for conv, share, kernel in shares])
    return ops.finish(out, bias, norm, residual, True)


def _plain_weight(conv: Any) -> Tensor | None:
    """The weight of a graph layer that does nothing but what :func:`ops.graph_conv` does with it."""
    plain = can_bypass(conv, DilatedSkeletonConv) and not conv.is_observed()
    return weight_of(conv.lin) if plain and conv.bias is None and conv.root is None else None
