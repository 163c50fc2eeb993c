"""Pointwise, graph and temporal convolutions as calls of the one product, a few frames at a time.

The forward pass reads weights as ``[in, out]``, the backward pass as ``[out, in]``.
"""

import math
from array import array
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor

from stc_geometric.ops.cpu.launch import share
from stc_geometric.ops.cpu.norm_kernels import (
    Job,
    add_moments,
    finish_rows,
    gradient_factors,
    gradient_rows,
    running_factors,
)
from stc_geometric.ops.cpu.product import matrix, product, transposed
from stc_geometric.ops.cpu.vectors import (
    LANES,
    add_scaled,
    clear,
    get_index,
    helper,
    if_less,
    load,
    padded,
    splat,
    store,
    transpose,
)

POINTWISE, GRAPH, TEMPORAL = range(3)
BAND = 48  # rows of a large adjacency that stay in the cache while the frames pass

# fmt: off


class Branch(NamedTuple):
    """A group of channels with a weight of its own."""

    weight: int
    dilation: int
    width: int
    channel: int  # the first of the group
    grad: int  # where its weight starts among the weights' gradients


def list_branches(weights: Sequence[Tensor], dilations: Sequence[int]) -> Tensor:
    """A :class:`Branch` for each contiguous weight, which the caller keeps alive."""
    return _table(*[(weight.data_ptr() >> 2, weight.shape) for weight in weights], dilations=tuple(dilations))


@lru_cache(1024)
def _table(*weights: tuple[int, torch.Size], dilations: tuple[int, ...]) -> Tensor:
    rows, channel, grad = array("q"), 0, 0
    for (weight, shape), dilation in zip(weights, dilations, strict=True):
        rows.extend(Branch(weight=weight, dilation=dilation, width=shape[-1], channel=channel, grad=grad))
        channel, grad = channel + shape[-1], grad + shape.numel()
    return torch.frombuffer(rows, dtype=torch.long)


@helper
def _branch(job: Job, group: int) -> Branch:
    rows, at = job.branches, 5 * group
    return Branch(get_index(rows, at), get_index(rows, at + 1), get_index(rows, at + 2), get_index(rows, at + 3),
                  get_index(rows, at + 4))


@helper
def _graph(job: Job, part: int, x: int, y: int, frames: int) -> None:
    joints, channels, tapped = job.joints, job.channels, job.tapped + part * job.scratch_size
    narrow, wide = job.in_channels // job.groups, channels // job.groups
    row = job.taps * wide
    for group in range(job.groups):
        weight = matrix(_branch(job, group).weight, row)
        product(matrix(tapped, row), matrix(x + group * narrow, job.in_channels), weight,
                m=frames * joints, n=row, k=narrow, by=job.rounded)
        for low in range(0, joints, BAND):
            band = matrix(job.adjacency + (group * job.taps * joints + low) * joints, joints, term=joints * joints)
            for top in range(0, frames * joints, joints):
                product(matrix(y + (top + low) * channels + group * wide, channels), band,
                        matrix(tapped + top * row, row, term=wide),
                        m=min(BAND, joints - low), n=wide, k=joints, terms=job.taps)


@helper
def _graph_backward(job: Job, part: int, first: int, frames: int, grad_y: int) -> None:
    joints, taps, in_channels, channels = job.joints, job.taps, job.in_channels, job.channels
    narrow, wide = in_channels // job.groups, channels // job.groups
    rows, row, span, square = frames * joints, taps * wide, padded(joints), joints * joints
    flipped, tapped = job.flipped + part * job.scratch_size, job.tapped + part * job.scratch_size
    for group in range(job.groups):
        weight = _branch(job, group).weight
        adjacency = job.adjacency + group * taps * square
        offset, grad = first * joints * in_channels + group * narrow, grad_y + group * wide

        # The weights' gradient, from the gradient sent back along each tap's edges.
        for tap in range(taps):
            for low in range(0, joints, BAND):
                band = transposed(adjacency + tap * square + low, joints)
                for top in range(0, rows, joints):
                    product(matrix(tapped + (top + low) * row + tap * wide, row), band,
                            matrix(grad + top * channels, channels), m=min(BAND, joints - low), n=wide, k=joints)
        target = job.grad_weights + part * job.grads_size + group * row * narrow
        product(matrix(target, narrow), transposed(tapped, row), matrix(job.x + offset, in_channels),
                m=row, n=narrow, k=rows, plus=target, by=job.rounded)

        # The gradient of x has gone through both the edges and the weights, in whichever order is cheaper.
        edges_first = wide <= joints or not job.grad_adjacency
        if edges_first:
            product(matrix(job.grad_x + offset, in_channels), matrix(tapped, row), matrix(weight, narrow),
                    m=rows, n=narrow, k=row, by=job.rounded)
        if not job.grad_adjacency:
            continue

        # The adjacency's gradient, from the gradient sent back through each tap's weights.
        for tap in range(taps):
            product(matrix(tapped + tap * rows * narrow, narrow), matrix(grad, channels),
                    matrix(weight + tap * wide * narrow, narrow), m=rows, n=narrow, k=wide, by=job.rounded)
        for frame in range(frames):
            here = offset + frame * joints * in_channels
            if not edges_first:
                source = matrix(tapped + frame * joints * narrow, narrow, term=rows * narrow)
                product(matrix(job.grad_x + here, in_channels), transposed(adjacency, joints, term=square), source,
                        m=joints, n=narrow, k=joints, terms=taps)
            transpose(flipped + frame * narrow * span, span, job.x + here, in_channels, joints, narrow)
        for tap in range(taps):
            target = job.grad_adjacency + part * job.grads_size + (group * taps + tap) * joints * span
            product(matrix(target, span), matrix(tapped + tap * rows * narrow, narrow, term=joints * narrow),
                    matrix(flipped, span, term=narrow * span), m=joints, n=span, k=narrow, terms=frames, plus=target)


@helper
def _temporal(job: Job, index: int) -> None:
    """One output frame."""
    person, frame = divmod(index, job.frames)
    joints, channels, half = job.joints, job.channels, job.taps // 2
    step, center = joints * channels, frame * job.stride
    x, y = job.x + (person * job.in_frames + center) * step, job.y + index * step
    for group in range(job.groups):
        weight, dilation, width, channel, _ = _branch(job, group)
        before, after = min(half, center // dilation), min(half, (job.in_frames - 1 - center) // dilation)
        source = matrix(x - before * dilation * step + channel, channels, term=dilation * step)
        taps = matrix(weight + (half - before) * width * width, width, term=width * width)
        product(matrix(y + channel, channels), source, taps, m=joints, n=width, k=width, terms=before + 1 + after)
    if job.pooled:
        width = job.pooled
        earlier, later = x - step * (center > 0), x + step * (center + 1 < job.in_frames)
        for c in range(0, width, LANES):
            n = width - c
            for joint in range(joints):
                at = (joint + 1) * channels - 2 * width + c
                best, other = load(x + at, n), load(earlier + at, n)
                best, other = if_less(best, other, other, best), load(later + at, n)
                store(y + at, if_less(best, other, other, best), n)
                store(y + at + width, load(x + at + width, n), n)


@helper
def _temporal_backward(job: Job, person: int, grad_y: int, grad_weights: int) -> None:
    """One person, for whom ``grad_y`` holds all frames."""
    joints, channels, half, stride = job.joints, job.channels, job.taps // 2, job.stride
    step = joints * channels
    x, grad_x = job.x + person * job.in_frames * step, job.grad_x + person * job.in_frames * step
    for group in range(job.groups):
        weight, dilation, width, channel, grad = _branch(job, group)
        skip = stride // math.gcd(stride, dilation)  # between the taps that reach one input frame
        for frame in range(job.in_frames):
            tap = max(0, half - ((job.frames - 1) * stride - frame) // dilation)
            last = min(2 * half, half + frame // dilation)
            while tap <= last and (frame - (tap - half) * dilation) % stride:
                tap += 1
            source = grad_y + (frame - (tap - half) * dilation) // stride * step + channel
            product(matrix(grad_x + frame * step + channel, channels),
                    matrix(source, channels, term=-(skip * dilation // stride) * step),
                    matrix(weight + tap * width * width, width, term=skip * width * width),
                    m=joints, n=width, k=width, terms=max(0, (last - tap) // skip + 1))
        for top in range(0, job.frames, 2 * job.chunk):
            for tap in range(job.taps):
                shift = (tap - half) * dilation
                first = max(top, -(shift // stride))
                last = min(top + 2 * job.chunk, job.frames, (job.in_frames - 1 - shift) // stride + 1)
                target = grad_weights + grad + tap * width * width
                product(matrix(target, width), transposed(grad_y + first * step + channel, channels, term=step),
                        matrix(x + (first * stride + shift) * step + channel, channels, term=stride * step),
                        m=width, n=width, k=joints, terms=max(0, last - first), plus=target)
    if job.pooled:
        _pool_backward(job, x, grad_x, grad_y, job.pooled)


@helper
def _pool_backward(job: Job, x: int, grad_x: int, grad_y: int, width: int) -> None:
    """The maximum's gradient goes to the first of equal frames, as in torch; the identity's to its own."""
    channels, step, zero = job.channels, job.joints * job.channels, splat(0.0)
    cleared = 0
    for frame in range(job.frames):
        center = frame * job.stride
        earlier, here, later = (
            max(center - 1, 0) * step,
            center * step,
            min(center + 1, job.in_frames - 1) * step,
        )
        while cleared < min(center + job.stride + 1, job.in_frames) * job.joints:
            clear(grad_x + (cleared + 1) * channels - 2 * width, 2 * width)
            cleared += 1
        for c in range(0, width, LANES):
            n = width - c
            for joint in range(job.joints):
                at = (joint + 1) * channels - 2 * width + c
                a, b, d = load(x + earlier + at, n), load(x + here + at, n), load(x + later + at, n)
                grad, best = load(grad_y + frame * step + at, n), if_less(a, b, b, a)
                kept = if_less(best, d, zero, grad)
                store(grad_x + earlier + at, load(grad_x + earlier + at, n) + if_less(a, b, zero, kept), n)
                store(grad_x + here + at, load(grad_x + here + at, n) + if_less(a, b, kept, zero), n)
                store(grad_x + later + at, load(grad_x + later + at, n) + if_less(best, d, grad, zero), n)
                store(grad_x + here + at + width, load(grad_y + frame * step + at + width, n), n)


def forward_scratch(job: Job) -> dict[str, int]:
    row = job.taps * job.channels // job.groups if job.kind == GRAPH else 0
    return {"factors": 2 * job.channels, "tapped": job.chunk * job.joints * row}


def forward(job: Job, part: int) -> None:
    """Writes y. In training it also sums y's moments; in evaluation it goes on to the output, in place."""
    joints, in_channels, channels = job.joints, job.in_channels, job.channels
    first, last = share(job.people * job.frames, part, job.parts)
    factors = job.factors + part * job.scratch_size
    if job.table:
        clear(factors, 2 * channels)
    elif job.gamma:
        running_factors(job, factors)
    for top in range(first, last, job.chunk):
        frames = min(job.chunk, last - top)
        rows, x, y = frames * joints, job.x + top * joints * in_channels, job.y + top * joints * channels
        if job.kind == POINTWISE:
            product(matrix(y, channels), matrix(x, in_channels), matrix(_branch(job, 0).weight, channels),
                    m=rows, n=channels, k=in_channels, by=job.rounded)
        elif job.kind == GRAPH:
            _graph(job, part, x, y, frames)
        else:
            for frame in range(top, top + frames):
                _temporal(job, frame)
        for frame in range(frames if job.bias else 0):
            add_scaled(y + frame * joints * channels, 1.0, job.bias, joints * channels)
        if job.table:
            add_moments(y, rows, channels, factors, job.y + first * joints * channels)
        elif job.gamma:
            finish_rows(job, factors, top * joints, rows)


def backward_scratch(job: Job) -> dict[str, int]:
    rows = (job.frames if job.kind == TEMPORAL else job.chunk) * job.joints
    sizes = {"factors": 2 * job.channels, "grad_y": rows * job.channels}
    if job.kind == GRAPH:
        sizes["tapped"] = rows * job.taps * max(job.in_channels, job.channels) // job.groups
        sizes["flipped"] = job.chunk * job.in_channels // job.groups * padded(job.joints)
    return sizes


def backward(job: Job, part: int) -> None:
    """Writes the gradient of x and each part's share of the gradients of the weights, adjacency and bias."""
    joints, narrow, wide = job.joints, job.in_channels, job.channels
    unit = job.frames if job.kind == TEMPORAL else 1  # a frame's gradient needs its neighbours'
    chunk = job.frames if job.kind == TEMPORAL else job.chunk
    first, last = share(job.people * job.frames // unit, part, job.parts)
    factors, buffer = job.factors + part * job.scratch_size, job.grad_y + part * job.scratch_size
    grad_weights, grad_bias = job.grad_weights + part * job.grads_size, job.grad_bias + part * job.grads_size
    if job.grad_adjacency:
        clear(job.flipped + part * job.scratch_size, job.chunk * narrow // job.groups * padded(joints))
    if job.table:
        gradient_factors(job, factors)
    for top in range(first * unit, last * unit, chunk):
        frames = min(chunk, last * unit - top)
        rows, grad_y = frames * joints, buffer if job.table else job.grad_out + top * joints * wide
        if job.table:
            gradient_rows(job, factors, top * joints, rows, buffer)
        for frame in range(frames if job.grad_bias else 0):
            add_scaled(grad_bias, 1.0, grad_y + frame * joints * wide, joints * wide)
        if job.kind == POINTWISE:
            at = top * joints * narrow
            product(matrix(job.grad_x + at, narrow), matrix(grad_y, wide), matrix(_branch(job, 0).weight, narrow),
                    m=rows, n=narrow, k=wide, by=job.rounded)
            product(matrix(grad_weights, narrow), transposed(grad_y, wide), matrix(job.x + at, narrow),
                    m=wide, n=narrow, k=rows, plus=grad_weights, by=job.rounded)
        elif job.kind == GRAPH:
            _graph_backward(job, part, top, frames, grad_y)
        else:
            _temporal_backward(job, top // unit, grad_y, grad_weights)
