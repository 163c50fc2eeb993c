"""Convolutions that treat each joint alone: pointwise and over frames."""

import math

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Module, Parameter

from stc_geometric import ops
from stc_geometric.errors import InputError
from stc_geometric.nn.modules import Weights


def init_kernel(weight: Tensor) -> None:
    """He initialisation by fan-out, for weights laid out as ``[..., out, in]``."""
    torch.nn.init.normal_(weight, std=math.sqrt(2 * weight.size(-1) / weight.numel()))


class PointwiseConv(Module):
    """A 1 x 1 convolution followed by batch normalisation and, optionally, ReLU.

    Args:
        in_channels: Size of each input sample.
        out_channels: Size of each output sample.
        stride: Keeps every ``stride``-th frame.
        relu: Whether to end with ReLU.
        bias: Whether the convolution has a bias of its own.

    Example:
        >>> PointwiseConv(3, 16, stride=2)(torch.randn(2, 9, 25, 3)).shape
        torch.Size([2, 5, 25, 16])
    """

    def __init__(
        self, in_channels: int, out_channels: int, stride: int = 1, relu: bool = True, bias: bool = False
    ) -> None:
        super().__init__()
        self.stride = stride
        self.relu = relu
        self.weight = Parameter(torch.empty(out_channels, in_channels))
        self.bias = Parameter(torch.empty(out_channels)) if bias else None
        self.norm = BatchNorm1d(out_channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Resets all learnable parameters."""
        init_kernel(self.weight)
        self.norm.reset_parameters()
        if self.bias is not None:
            torch.nn.init.zeros_(self.bias)

    def forward(self, x: Tensor) -> Tensor:
        """Maps ``[N, T, V, in_channels]`` to ``[N, ceil(T / stride), V, out_channels]``."""
        x = x[:, :: self.stride] if self.stride > 1 else x
        return ops.pointwise(x, self.weight, bias=self.bias, norm=self.norm, relu=self.relu)

    def extra_repr(self) -> str:
        return f"{self.weight.size(1)}, {self.weight.size(0)}, stride={self.stride}, relu={self.relu}"


class MultiScaleTemporalConv(Module):
    """STC-Net's temporal module: a pointwise convolution, then four branches over the frames.

    Each branch takes a quarter of the channels. They are convolutions of 5 frames at dilations 1 and 2, the
    maximum of 3 frames, and the identity. Batch normalisation, the optional residual and ReLU follow.

    Args:
        channels: Size of each input and output sample, a multiple of 4.
        stride: The step between output frames.

    Example:
        >>> MultiScaleTemporalConv(16, stride=2)(torch.randn(2, 9, 25, 16)).shape
        torch.Size([2, 5, 25, 16])
    """

    dilations = (1, 2)

    def __init__(self, channels: int, stride: int = 1) -> None:
        super().__init__()
        if channels < 4 or channels % 4:
            raise InputError(f"expected a width that is a multiple of 4, received {channels}.")
        self.stride = stride
        self.pointwise = PointwiseConv(channels, channels)
        self.weights = Weights(torch.empty(5, channels // 4, channels // 4) for _ in self.dilations)
        self.norm = BatchNorm1d(channels)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Resets all learnable parameters."""
        self.pointwise.reset_parameters()
        self.norm.reset_parameters()
        for weight in self.weights:
            init_kernel(weight)

    def forward(self, x: Tensor, residual: Tensor | None = None) -> Tensor:
        """Maps ``[N, T, V, C]`` to ``[N, ceil(T / stride), V, C]``, which is also the residual's shape."""
        return ops.temporal_conv(
            self.pointwise(x),
            self.weights(),
            self.dilations,
            self.stride,
            pooled=True,
            norm=self.norm,
            residual=residual,
            relu=True,
        )
