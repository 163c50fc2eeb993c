"""The back end for ONNX export: convolutions with the channels first, and with each norm in their weights.

The changes of layout between two operators cancel, and a runtime fuses each convolution with its residual and ReLU.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import BatchNorm1d

from stc_geometric.ops.checks import can_bypass


def _folding(convolve: Callable[..., Tensor]) -> Callable[..., Tensor | None]:
    """Makes an operator of ``convolve``, which takes ``[N, C, T, V]`` and each output channel's scale and shift."""

    @wraps(convolve)
    def operator(x: Tensor, *arguments: Any) -> Tensor | None:
        bias, norm, residual, relu = arguments[-1]
        if (
            not can_bypass(norm, BatchNorm1d)
            or norm.training
            or not (norm.affine and norm.track_running_stats)
        ):
            return None
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        shift = norm.bias - norm.running_mean * scale
        if bias is not None and bias.dim() == 1:
            shift, bias = shift + bias * scale, None
        y = convolve(x.permute(0, 3, 1, 2), *arguments[:-1], scale, shift)
        if bias is not None:
            y = y + (bias * scale).t()[:, None]
        if residual is not None:
            y = y + residual.permute(0, 3, 1, 2)
        return (y.relu() if relu else y).permute(0, 2, 3, 1)

    return operator


@_folding
def pointwise(x: Tensor, weight: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return F.conv2d(x, (weight * scale[:, None])[:, :, None, None], shift)


@_folding
def graph_conv(
    x: Tensor, weights: Sequence[Tensor], adjacency: Tensor, scale: Tensor, shift: Tensor
) -> Tensor:
    (groups, taps, joints, _), channels = map(int, adjacency.shape), int(x.size(1))
    people, frames = x.size(0), x.size(2)
    mixed = x.reshape(people, groups, 1, channels // groups * frames, joints) @ adjacency.transpose(2, 3)
    kernel = torch.cat([torch.cat(weight.chunk(taps), 1) for weight in weights]) * scale[:, None]
    return F.conv2d(
        mixed.reshape(people, taps * channels, frames, joints), kernel[:, :, None, None], shift, groups=groups
    )


@_folding
def temporal_conv(
    x: Tensor,
    weights: Sequence[Tensor],
    dilations: Sequence[int],
    stride: int,
    pooled: bool,
    scale: Tensor,
    shift: Tensor,
) -> Tensor:
    widths = [int(weight.size(-1)) for weight in weights]
    widths += widths[-1:] * 2 * pooled
    parts, scales, shifts = x.split(widths, 1), scale.split(widths), shift.split(widths)
    branches = []
    for part, weight, dilation, factor, offset in zip(
        parts, weights, dilations, scales, shifts, strict=False
    ):
        kernel, padding = (weight * factor[:, None]).permute(1, 2, 0), dilation * (int(weight.size(0)) // 2)
        branches.append(F.conv2d(part, kernel[..., None], offset, (stride, 1), (padding, 0), (dilation, 1)))
    if pooled:
        most = F.max_pool2d(parts[-2], (3, 1), (stride, 1), (1, 0))
        for part, index, step in ((most, -2, 1), (parts[-1], -1, stride)):
            factor = scales[index][:, None, None, None]
            branches.append(F.conv2d(part, factor, shifts[index], (step, 1), groups=widths[-1]))
    return torch.cat(branches, 1)
