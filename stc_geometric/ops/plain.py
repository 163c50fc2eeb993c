"""Every operator in plain torch. This is the definition that the kernels are tested against."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import BatchNorm1d

from stc_geometric.ops.backends import eager_device

Scorer = Tensor | Callable[[Tensor], Tensor]  # weights [C], or a layer from [..., C] to [..., 1]


class Ending(NamedTuple):
    """What follows a convolution: the arguments of :func:`finish`."""

    bias: Tensor | None
    norm: BatchNorm1d | None
    residual: Tensor | None
    relu: bool


def finish(
    y: Tensor, bias: Tensor | None, norm: BatchNorm1d | None, residual: Tensor | None, relu: bool
) -> Tensor:
    """``relu(norm(y + bias) + residual)`` over the last axis, where each part is optional."""
    if bias is not None:
        y = y + bias.to(y.dtype)
    if norm is not None:
        rows = y.reshape(-1, y.size(-1))
        if norm.training and rows.size(0) == 1:  # one value has no variance
            try:
                rows = norm.eval()(rows)
            finally:
                norm.train()
        else:
            rows = norm(rows)
        y = rows.view(y.shape)
    if residual is not None:
        y = y + residual
    return y.relu() if relu else y


def _convolve_1x1(x: Tensor, weight: Tensor) -> Tensor:
    # As a channels-last convolution this needs no copy, and on some CPUs it is twice as fast as F.linear.
    # A dilation changes nothing in a 1 x 1 kernel, but keeps torch from leaving oneDNN on a single thread.
    dilation = 2 if eager_device(x) == "cpu" and torch.get_num_threads() == 1 else 1
    return F.conv2d(x.permute(0, 3, 1, 2), weight[:, :, None, None], dilation=dilation).permute(0, 2, 3, 1)


def linear(x: Tensor, weight: Tensor) -> Tensor:
    """``x [..., in] @ weight [out, in].T``, without loading any kernel."""
    if eager_device(x) == "cpu" and x.numel() >= 2**15:  # from here on, a convolution repays its set-up
        return _convolve_1x1(x.reshape(1, -1, 1, x.size(-1)), weight).reshape(*x.shape[:-1], -1)
    return F.linear(x, weight)


def pointwise(x: Tensor, weight: Tensor, ending: Ending) -> Tensor:
    return finish(_convolve_1x1(x, weight), *ending)


def mix_joints(taps: Tensor, adjacency: Tensor) -> Tensor:
    """Sums ``taps [..., V, K * C]`` over ``adjacency [K, U, V]`` in one product, giving ``[..., U, C]``.

    Any further axes in front of the adjacency are the first axes of ``taps``, as in ``[N, K, U, V]``.
    """
    count, targets, joints = adjacency.size(-3), adjacency.size(-2), adjacency.size(-1)
    channels, own = taps.size(-1) // count, adjacency.dim() - 3
    matrix = adjacency.transpose(-3, -2).transpose(-2, -1).flatten(-2).to(taps.dtype)
    if own > 0:
        for _ in range(taps.dim() - 2 - own):
            matrix = matrix.unsqueeze(own)
        return matrix @ taps.unflatten(-1, (count, channels)).flatten(-3, -2)
    frames = taps.reshape(-1, joints * count, channels)
    mixed = torch.bmm(matrix.expand(frames.size(0), -1, -1), frames)
    return mixed.view(list(taps.shape[:-2]) + [targets, channels])  # noqa: RUF005 (TorchScript cannot unpack)


def graph_conv(x: Tensor, weights: Sequence[Tensor], adjacency: Tensor, ending: Ending) -> Tensor:
    groups = zip(x.chunk(len(weights), -1), weights, adjacency.unbind(), strict=True)
    return finish(join([mix_joints(linear(part, weight), taps) for part, weight, taps in groups]), *ending)


def temporal_conv(
    x: Tensor, weights: Sequence[Tensor], dilations: Sequence[int], stride: int, pooled: bool, ending: Ending
) -> Tensor:
    widths = [weight.size(-1) for weight in weights]
    parts = x.permute(0, 3, 1, 2).split(widths + widths[-1:] * 2 * pooled, 1)
    branches = []
    for part, weight, dilation in zip(parts, weights, dilations, strict=False):
        padding = dilation * (weight.size(0) // 2)
        kernel = weight.permute(1, 2, 0)[..., None]
        branches.append(F.conv2d(part, kernel, None, (stride, 1), (padding, 0), (dilation, 1)))
    if pooled:
        branches += [F.max_pool2d(parts[-2], (3, 1), (stride, 1), (1, 0)), parts[-1][:, :, ::stride]]
    return finish(join([branch.permute(0, 2, 3, 1) for branch in branches]), *ending)


def join(parts: list[Tensor]) -> Tensor:
    """Concatenates along the channels, without copying a single part."""
    return parts[0] if len(parts) == 1 else torch.cat(parts, -1)


def nearest_joints(x: Tensor, k: int, same_joint: bool) -> Tensor:
    with nullcontext() if x.is_meta else torch.autocast(x.device.type, enabled=False):
        x = x.detach().to(torch.promote_types(x.dtype, torch.float32))
        origin = x[:, 1:, :1]  # a nearby origin keeps the expanded square from cancelling
        queries, candidates = x[:, :-1] - origin, x[:, 1:] - origin
        distance = candidates.square().sum(-1)[:, :, None] - 2 * (queries @ candidates.transpose(-1, -2))
    joints = torch.arange(x.size(2), device=x.device)
    if not same_joint:
        distance = distance.masked_fill(joints[:, None] == joints, torch.inf)
    nearest = []
    for _ in range(k):  # unlike topk, argmin promises the lowest index on a tie
        nearest.append(distance.argmin(-1, keepdim=True))
        distance = distance.scatter(-1, nearest[-1], torch.inf)
    return torch.cat(nearest, -1)


def _gather_next(x: Tensor, joints: Tensor) -> Tensor:
    """``x[n, t + 1, joints[n, t, v, j]]`` as ``[N, T - 1, V, k, C]``."""
    people, frames, size, channels = x.shape
    first = torch.arange(people * frames, device=x.device).view(people, frames, 1, 1)[:, 1:] * size
    return x.reshape(-1, channels).index_select(0, (first + joints).flatten()).view(*joints.shape, channels)


def _walk(steps: Tensor) -> Tensor:
    start = torch.arange(steps.size(2), device=steps.device).expand(steps.size(0), 1, -1)
    path, span = torch.cat([start, steps], 1), 1
    while span < path.size(1):  # a prefix scan: each round doubles the steps composed
        path = torch.cat([path[:, :span], path[:, span:].gather(2, path[:, :-span])], 1)
        span *= 2
    return path


def _score(features: Tensor, scorer: Scorer) -> Tensor:
    return (features * scorer).sum(-1) if isinstance(scorer, Tensor) else scorer(features)[..., 0]


def trace_curves(
    x: Tensor,
    hidden: Tensor,
    candidates: Tensor,
    agent_weight: Scorer,
    pool_weight: Scorer,
    noise: Tensor | None,
) -> tuple[Tensor, Tensor]:
    query, key = hidden.chunk(2, -1)
    scores = _score((query[:, :-1, :, None] + _gather_next(key, candidates)).relu(), agent_weight)
    scores = scores if noise is None else scores + noise
    best = scores.argmax(-1, keepdim=True)
    path = _walk(candidates.gather(-1, best).squeeze(-1))
    curves = _gather_next(x, path[:, 1:, :, None]).squeeze(3)
    if scores.requires_grad:  # straight-through: this adds zeros, with the gradient of the soft choice
        here = path[:, :-1, :, None].expand_as(candidates)
        soft = scores.gather(2, here).softmax(-1).to(x.dtype)
        options = _gather_next(x.detach(), candidates.gather(2, here))
        curves = curves + ((soft - soft.detach())[..., None] * options).sum(-2)
    return pool_curves(curves, pool_weight), path


def pool_curves(curves: Tensor, weight: Scorer) -> Tensor:
    """Attentive pooling of ``curves [N, S, V, C]``, scored by ``weight [C]`` or a layer, as ``[N, S + V, C]``.

    The first S rows pool all curves at one step; the other V pool all steps of one curve.
    """
    score = _score(curves, weight)
    intra = (score.softmax(2)[..., None] * curves).sum(2)
    inter = (score.softmax(1)[..., None] * curves).sum(1)
    return torch.cat([intra, inter], 1)


def attend(x: Tensor, query: Tensor, keys: Tensor, values: Tensor, split: int) -> Tensor:
    logits = query.flatten(1, 2) @ keys.transpose(1, 2)
    groups = [logits[..., :split], logits[..., split:]] if split else [logits]
    return x + (join([group.softmax(-1) for group in groups]).to(values.dtype) @ values).view(x.shape)
