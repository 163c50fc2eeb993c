"""The residual blocks of ST-GCN++ and CTR-GCN."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import BatchNorm1d, Module, Parameter

from stc_geometric import ops
from stc_geometric.errors import InputError
from stc_geometric.nn.blocks import _convolve, _graph_conv, _shortcut
from stc_geometric.nn.modules import Weights
from stc_geometric.nn.temporal import PointwiseConv, init_kernel


class TemporalBranches(Module):
    """Branches over the frames, each from its own pointwise convolution, then a norm, a residual and ReLU.

    The branches are a convolution at each dilation, the maximum of 3 frames, and the identity. All but the last
    begin with batch normalisation and ReLU.

    Args:
        widths: The channels of each dilated branch. The maximum has as many as the last of them.
        channels: Size of each input and output sample. The identity has those that remain.
        kernel_size: The frames of each convolution.
        stride: The step between output frames.

    Example:
        >>> TemporalBranches([4, 4], 16, kernel_size=5, stride=2)(torch.randn(2, 9, 25, 16)).shape
        torch.Size([2, 5, 25, 16])
    """

    def __init__(self, widths: Sequence[int], channels: int, kernel_size: int, stride: int = 1) -> None:
        super().__init__()
        self.stride, self.widths = stride, list(widths)
        activated = sum(widths) + widths[-1]
        self.entry = PointwiseConv(channels, activated, bias=True)
        self.identity_weight = Parameter(torch.empty(channels - activated, channels))
        self.identity_bias = Parameter(torch.zeros(channels - activated))
        self.weights = Weights(torch.empty(kernel_size, width, width) for width in widths)
        self.bias = Parameter(torch.zeros(sum(widths)))
        self.norm = BatchNorm1d(channels)
        for weight in (self.identity_weight, *self.weights):
            init_kernel(weight)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        """Maps ``[N, T, V, C]`` to ``[N, ceil(T / stride), V, C]``, which is also the residual's shape."""
        x = ops.join([self.entry(x), ops.pointwise(x, self.identity_weight)])
        bias = torch.cat([F.pad(self.bias, (0, self.widths[-1])), self.identity_bias])
        weights, dilations = self.weights(), range(1, len(self.widths) + 1)
        if spare := self.identity_bias.size(0) - self.widths[-1]:  # the operator's identity is no wider
            y = ops.temporal_conv(x[..., :-spare], weights, dilations, self.stride, True)
            return ops.finish(
                ops.join([y, x[:, :: self.stride, :, -spare:]]), bias, self.norm, residual, True
            )
        return ops.temporal_conv(
            x, weights, dilations, self.stride, True, bias=bias, norm=self.norm, residual=residual, relu=True
        )

    def kernel_weights(self) -> list[Tensor]:
        return [self.identity_weight, *self.weights]


class STGCNPlusPlusBlock(Module):
    """One block of `ST-GCN++ <https://arxiv.org/abs/2205.09443>`_.

    A graph convolution whose every entry is learned, with a residual of its own, precedes six temporal branches:
    3 frames at dilations 1 to 4, the maximum and the identity. A pointwise convolution mixes them.

    Args:
        in_channels: Size of each input sample.
        out_channels: Size of each output sample, 3 or more. Below 6 there are fewer dilations.
        adjacency: The graph to start from, ``[K, V, V]``.
        stride: The step between output frames.
        residual: Whether the input is added to the output.

    Example:
        >>> from stc_geometric import Skeleton
        >>> from stc_geometric.transforms import PartitionAdjacency
        >>> block = STGCNPlusPlusBlock(3, 16, PartitionAdjacency().dense(Skeleton.named("ntu25")), stride=2)
        >>> block(torch.randn(2, 8, 25, 3)).shape
        torch.Size([2, 4, 25, 16])
    """

    def __init__(
        self, in_channels: int, out_channels: int, adjacency: Tensor, stride: int = 1, residual: bool = True
    ) -> None:
        super().__init__()
        _check_width(out_channels, 3)
        self.adjacency = Parameter(adjacency.clone())
        self.conv = _graph_conv(in_channels, out_channels, len(adjacency))
        self.tap_bias = Parameter(torch.zeros(len(adjacency) * out_channels))
        self.norm = BatchNorm1d(out_channels)
        self.spatial_shortcut = _shortcut(in_channels, out_channels, 1, bias=True)
        branches = min(out_channels, 6)
        share, spare = divmod(out_channels, branches)
        self.temporal = TemporalBranches([share + spare] + [share] * (branches - 3), out_channels, 3, stride)
        self.exit_weight = Parameter(torch.empty(out_channels, out_channels))
        self.exit_bias = Parameter(torch.zeros(out_channels))
        self.exit_norm = BatchNorm1d(out_channels)
        self.shortcut = _shortcut(in_channels, out_channels, stride, bias=True) if residual else None
        init_kernel(self.exit_weight)

    def forward(self, x: Tensor) -> Tensor:
        """Maps ``[N, T, V, in_channels]`` to ``[N, ceil(T / stride), V, out_channels]``."""
        tap_bias = self.tap_bias.view(self.adjacency.size(0), -1)
        bias = self.adjacency.sum(2).t() @ tap_bias  # each tap's bias travels along its edges
        spatial = _convolve([self.conv], x, self.adjacency[None], bias, self.norm, self.spatial_shortcut(x))
        return ops.pointwise(
            self.temporal(spatial),
            self.exit_weight,
            bias=self.exit_bias,
            norm=self.exit_norm,
            residual=None if self.shortcut is None else self.shortcut(x),
            relu=True,
        )

    def kernel_weights(self) -> list[Tensor]:
        return [self.exit_weight]


class ChannelTopologyConv(Module):
    r"""The graph convolution of `CTR-GCN <https://arxiv.org/abs/2107.12213>`_: a graph for each clip and channel.

    .. math::
        \mathbf{x}'_i = \sum_k \sum_j \left( A_{kij} + \alpha \, \xi_k \left( \tanh \left(
        \psi_k(\bar{\mathbf{x}}_i) - \phi_k(\bar{\mathbf{x}}_j) \right) \right) \right) \odot \theta_k(\mathbf{x}_j)

    :math:`\psi`, :math:`\phi`, :math:`\xi` and :math:`\theta` are affine, and :math:`\bar{\mathbf{x}}` is the mean
    over the frames. :math:`\alpha` starts at zero.

    Args:
        in_channels: Size of each input sample.
        out_channels: Size of each output sample.
        adjacency: The shared graph to start from, ``[K, V, V]``, whose ``[k, i, j]`` is the edge ``j -> i``.
        relations: The channels in which joints are compared. By default an eighth of ``in_channels``, and 8 for
            16 or fewer.

    Example:
        >>> ChannelTopologyConv(3, 16, torch.eye(25)[None])(torch.randn(2, 8, 25, 3)).shape
        torch.Size([2, 8, 25, 16])
    """

    def __init__(
        self, in_channels: int, out_channels: int, adjacency: Tensor, relations: int | None = None
    ) -> None:
        super().__init__()
        taps, relations = len(adjacency), relations or (8 if in_channels <= 16 else in_channels // 8)
        self.adjacency = Parameter(adjacency.clone())
        self.alpha = Parameter(torch.zeros(1))
        self.compare_weight = Parameter(
            torch.empty(2 * taps * relations, in_channels)
        )  # targets, then sources
        self.compare_bias = Parameter(torch.zeros(2 * taps * relations))
        self.expand_weight = Parameter(torch.empty(taps * out_channels, relations))
        self.expand_bias = Parameter(torch.zeros(taps * out_channels))
        self.weight = Parameter(torch.empty(taps * out_channels, in_channels))
        self.bias = Parameter(torch.zeros(taps * out_channels))
        for weight in (*self.compare_weight.chunk(2 * taps), *self.expand_weight.chunk(taps)):
            init_kernel(weight)
        init_kernel(self.weight)

    def forward(self, x: Tensor) -> Tensor:
        """Maps ``[N, T, V, in_channels]`` to ``[N, T, V, out_channels]``."""
        taps = self.adjacency.size(0)
        ends = F.linear(x.sum(1) / x.size(1), self.compare_weight, self.compare_bias)
        target, source = ends.unflatten(2, (2, taps, -1)).permute(2, 0, 3, 1, 4)  # each [N, K, V, R]
        related = (target[:, :, :, None] - source[:, :, None]).tanh()
        # The bias and the shared graph are two more relations, so that one product gives every channel's graph.
        shared = F.pad(self.adjacency[..., None], (1, 0), value=1.0).to(related.dtype)
        graphs = torch.cat([related, shared.expand(x.size(0), -1, -1, -1, -1)], -1)
        refinement = self.alpha * torch.cat([self.expand_weight, self.expand_bias[:, None]], 1)
        weight, bias, mixture = (
            part.unflatten(0, (taps, -1))
            for part in (self.weight, self.bias, F.pad(refinement, (0, 1), value=1.0))
        )
        return ops.topology_conv(x, weight, bias, graphs, mixture)


class CTRGCNBlock(Module):
    """One block of CTR-GCN: a :class:`ChannelTopologyConv` with a residual, and four temporal branches.

    The branches are 5 frames at dilations 1 and 2, the maximum and the identity.

    Args:
        in_channels: Size of each input sample.
        out_channels: Size of each output sample, 4 or more.
        adjacency: The graph to start from, ``[K, V, V]``.
        stride: The step between output frames.
        residual: Whether the input is added to the output.
        relations: As for :class:`ChannelTopologyConv`.
        branch_relu: Whether ReLU also precedes the residual, as in PYSKL and MMAction2.

    Example:
        >>> CTRGCNBlock(3, 16, torch.eye(25)[None], stride=2)(torch.randn(2, 8, 25, 3)).shape
        torch.Size([2, 4, 25, 16])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        adjacency: Tensor,
        stride: int = 1,
        residual: bool = True,
        relations: int | None = None,
        branch_relu: bool = False,
    ) -> None:
        super().__init__()
        _check_width(out_channels, 4)
        self.branch_relu = branch_relu
        self.conv = ChannelTopologyConv(in_channels, out_channels, adjacency, relations)
        self.norm = BatchNorm1d(out_channels)
        self.spatial_shortcut = _shortcut(in_channels, out_channels, 1, bias=True)
        self.temporal = TemporalBranches([out_channels // 4] * 2, out_channels, 5, stride)
        self.shortcut = _shortcut(in_channels, out_channels, stride, bias=True) if residual else None
        torch.nn.init.constant_(self.norm.weight, 1e-6)  # the graph convolution fades in as it learns

    def forward(self, x: Tensor) -> Tensor:
        """Maps ``[N, T, V, in_channels]`` to ``[N, ceil(T / stride), V, out_channels]``."""
        spatial = ops.finish(self.conv(x), None, self.norm, self.spatial_shortcut(x), True)
        residual = None if self.shortcut is None else self.shortcut(x)
        if self.branch_relu and residual is not None:
            return ops.finish(self.temporal(spatial), None, None, residual, True)
        return self.temporal(spatial, residual)


def _check_width(channels: int, least: int) -> None:
    if channels < least:
        raise InputError(f"expected a width of {least} or more, received {channels}.")
