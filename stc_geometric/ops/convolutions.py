"""Convolutions of ``x [N, T, V, C]``, each followed by ``relu(norm(y + bias) + residual)``.

Every part of that ending is optional. ``bias`` is ``[C]`` or ``[V, C]``.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import BatchNorm1d

from stc_geometric.errors import InputError
from stc_geometric.ops import plain
from stc_geometric.ops.switch import check_shape, cpu, is_eager, uses_kernels

CONVOLUTION_SIZE = 2**15  # from this many numbers on, a 1 x 1 convolution repays its set-up


def pointwise(
    x: Tensor,
    weight: Tensor,
    *,
    bias: Tensor | None = None,
    norm: BatchNorm1d | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """Multiplies every joint's channels by ``weight [out, in]``."""
    check_shape("x", x, "N, T, V, C", (None, None, None, weight.size(-1)))
    ending = bias, norm, residual, relu
    out = _fused(x, [weight], None, None, *ending, weight.size(0)) if weight.dim() == 2 else None
    return plain.finish(plain.pointwise(x, weight), *ending) if out is None else out


def linear(x: Tensor, weight: Tensor) -> Tensor:
    """``x [..., in] @ weight [out, in].T``, without loading any kernel."""
    if is_eager(x) and x.numel() >= CONVOLUTION_SIZE:
        return plain.pointwise(x.reshape(1, -1, 1, x.size(-1)), weight).reshape(*x.shape[:-1], -1)
    return torch.nn.functional.linear(x, weight)


def graph_conv(
    x: Tensor,
    weights: Sequence[Tensor],
    adjacency: Tensor,
    *,
    bias: Tensor | None = None,
    norm: BatchNorm1d | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """Convolves G equal shares of the channels, each with a weight ``[K * out, in]`` and ``[K, V, V]`` taps.

    ``adjacency`` is ``[G, K, V, V]``. The shares' results are joined along the channels.
    """
    groups, taps = len(weights), adjacency.size(1)
    wide, narrow = weights[0].size(0) // taps, weights[0].size(-1)
    check_shape("x", x, "N, T, V, C", (None, None, adjacency.size(-1), groups * narrow))
    check_shape("adjacency", adjacency, "G, K, V, V", (groups, taps, x.size(2), x.size(2)))
    for weight in weights:
        check_shape("each weight", weight, "K * out, in", (taps * wide, narrow))
    ending = bias, norm, residual, relu
    out = _fused(x, list(weights), adjacency, None, *ending, groups * wide)
    return plain.finish(plain.graph_conv(x, weights, adjacency), *ending) if out is None else out


def temporal_conv(
    x: Tensor,
    weights: Sequence[Tensor],
    dilations: Sequence[int],
    stride: int = 1,
    pooled: bool = False,
    *,
    bias: Tensor | None = None,
    norm: BatchNorm1d | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """Convolves equal shares of the channels over the frames, each with a weight ``[K, width, width]``.

    K is odd, and the ends are padded with zeros. ``pooled`` adds two more shares: the maximum of three
    frames, and the identity.
    """
    taps, width = weights[0].size(0) | 1, weights[0].size(-1)
    check_shape("x", x, "N, T, V, C", (None, None, None, (len(weights) + 2 * pooled) * width))
    for weight, dilation in zip(weights, dilations, strict=True):
        check_shape("each weight", weight, "K, width, width", (taps, width, width))
        if min(stride, dilation) < 1:
            raise InputError(f"expected a stride and dilations of 1 or more, received {stride}, {dilations}.")
    ending, temporal = (bias, norm, residual, relu), (tuple(dilations), stride, bool(pooled))
    out = _fused(x, list(weights), None, temporal, *ending, x.size(3))
    return plain.finish(plain.temporal_conv(x, weights, *temporal), *ending) if out is None else out


def _fused(
    x: Tensor,
    weights: list[Tensor],
    adjacency: Tensor | None,
    temporal: tuple[tuple[int, ...], int, bool] | None,
    bias: Tensor | None,
    norm: BatchNorm1d | None,
    residual: Tensor | None,
    relu: bool,
    channels: int,
) -> Tensor | None:
    """The kernel's result, or ``None`` for a case that it does not serve."""
    if not uses_kernels(x, channels):
        return None
    people, frames, joints, _ = x.shape
    shape = (people, frames if temporal is None else -(-frames // temporal[1]), joints, channels)
    tensors = [tensor for tensor in (x, *weights, adjacency, bias, residual) if tensor is not None]
    if norm is None:
        served = residual is None and not relu
    else:
        state = _state(norm, channels)
        tensors += state
        served = (
            bool(state) and (residual is None or residual.shape == shape) and people * shape[1] * joints > 1
        )
    differentiable = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    if (
        not served
        or len(weights) > 2
        or (differentiable and norm is not None and not norm.training)
        or not all(tensor.is_cpu and tensor.dtype is torch.float32 for tensor in tensors)
    ):
        return None
    return cpu().convolve(x, weights, adjacency, temporal, bias, norm, residual, relu, shape, differentiable)


def _state(norm: BatchNorm1d, channels: int) -> list[Tensor]:
    """The tensors of an ordinary batch norm. Nothing for one that must be called, such as SyncBatchNorm."""
    if (
        type(norm) is not BatchNorm1d
        or norm.momentum is None
        or norm._forward_hooks
        or norm._forward_pre_hooks
    ):
        return []
    state = [norm.weight, norm.bias, norm.running_mean, norm.running_var]
    usable = [
        part for part in state if part is not None and part.shape == (channels,) and part.is_contiguous()
    ]
    return usable if len(usable) == 4 and norm.track_running_stats else []
