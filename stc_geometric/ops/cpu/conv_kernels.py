"""Pointwise, graph and temporal convolutions as calls of the one product, a few frames at a time.

The forward pass reads weights as ``[in, out]``, the backward pass as ``[out, in]``.
"""

import math

from stc_geometric.ops.cpu.launch import share
from stc_geometric.ops.cpu.norm_kernels import (
    Job,
    add_moments,
    finish_rows,
    gradient_factors,
    gradient_rows,
    running_factors,
)
from stc_geometric.ops.cpu.product import product
from stc_geometric.ops.cpu.vectors import (
    LANES,
    add_scaled,
    clear,
    helper,
    if_less,
    load,
    padded,
    splat,
    store,
    transpose,
)

POINTWISE, GRAPH, TEMPORAL = range(3)

# fmt: off


@helper
def _graph(job: Job, x: int, y: int, frames: int, taps: int) -> None:
    joints, count = job.joints, job.taps
    narrow, wide = job.in_channels // job.groups, job.channels // job.groups
    row = count * wide
    for group in range(job.groups):
        weight = job.second_weight if group else job.first_weight
        adjacency = job.adjacency + group * count * joints * joints
        product(frames * joints, row, narrow, x + group * narrow, job.in_channels, 1, weight, row,
                taps, row, 0, 1, 0, 0)
        for frame in range(frames):
            product(joints, wide, joints, adjacency, joints, 1, taps + frame * joints * row, row,
                    y + frame * joints * job.channels + group * wide, job.channels, 0,
                    count, joints * joints, wide)


@helper
def _graph_backward(job: Job, first: int, frames: int, grad_y: int, grads: int, scratch: int) -> None:
    joints, count, in_channels, channels = job.joints, job.taps, job.in_channels, job.channels
    narrow, wide = in_channels // job.groups, channels // job.groups
    rows, span = frames * joints, padded(joints)
    flipped, taps = scratch, scratch + job.chunk * narrow * span
    for group in range(job.groups):
        weight = job.second_weight if group else job.first_weight
        adjacency = job.adjacency + group * count * joints * joints
        offset, grad = first * joints * in_channels + group * narrow, grad_y + group * wide

        # The weights' gradient, from the gradient sent back along each tap's edges.
        for frame in range(frames):
            for tap in range(count):
                product(joints, wide, joints, adjacency + tap * joints * joints, 1, joints,
                        grad + frame * joints * channels, channels,
                        taps + (frame * joints * count + tap) * wide, count * wide, 0, 1, 0, 0)
        target = grads + 2 * channels + group * count * wide * narrow
        product(count * wide, narrow, rows, taps, 1, count * wide, job.x + offset, in_channels,
                target, narrow, target, 1, 0, 0)

        # The other two, from the gradient sent back through each tap's weights.
        for tap in range(count):
            product(rows, narrow, wide, grad, channels, 1, weight + tap * wide * narrow, narrow,
                    taps + tap * rows * narrow, narrow, 0, 1, 0, 0)
        for frame in range(frames):
            here = offset + frame * joints * in_channels
            product(joints, narrow, joints, adjacency, 1, joints, taps + frame * joints * narrow, narrow,
                    job.grad_x + here, in_channels, 0, count, joints * joints, rows * narrow)
            if job.grad_adjacency:
                transpose(flipped + frame * narrow * span, span, job.x + here, in_channels, joints, narrow)
        for tap in range(count if job.grad_adjacency else 0):
            target = grads + job.grad_adjacency + (group * count + tap) * joints * span
            product(joints, span, narrow, taps + tap * rows * narrow, narrow, 1, flipped, span,
                    target, span, target, frames, joints * narrow, narrow * span)


@helper
def _temporal(job: Job, index: int) -> None:
    """One output frame."""
    person, frame = divmod(index, job.frames)
    joints, channels, half = job.joints, job.channels, job.taps // 2
    width, step, center = channels // (job.groups + 2 * job.pooled), joints * channels, frame * job.stride
    x, y = job.x + (person * job.in_frames + center) * step, job.y + index * step
    for group in range(job.groups):
        weight = job.second_weight if group else job.first_weight
        dilation = job.second_dilation if group else job.first_dilation
        before, after = min(half, center // dilation), min(half, (job.in_frames - 1 - center) // dilation)
        product(joints, width, width, x - before * dilation * step + group * width, channels, 1,
                weight + (half - before) * width * width, width, y + group * width, channels, 0,
                before + 1 + after, dilation * step, width * width)
    if job.pooled:
        earlier, later = x - step * (center > 0), x + step * (center + 1 < job.in_frames)
        for c in range(0, width, LANES):
            n = width - c
            for joint in range(joints):
                at = joint * channels + job.groups * width + c
                best, other = load(x + at, n), load(earlier + at, n)
                best, other = if_less(best, other, other, best), load(later + at, n)
                store(y + at, if_less(best, other, other, best), n)
                store(y + at + width, load(x + at + width, n), n)


@helper
def _temporal_backward(job: Job, person: int, grad_y: int, grads: int) -> None:
    """One person, for whom ``grad_y`` holds all frames."""
    joints, channels, half, stride = job.joints, job.channels, job.taps // 2, job.stride
    width, step = channels // (job.groups + 2 * job.pooled), joints * channels
    x, grad_x = job.x + person * job.in_frames * step, job.grad_x + person * job.in_frames * step
    for group in range(job.groups):
        weight = job.second_weight if group else job.first_weight
        dilation = job.second_dilation if group else job.first_dilation
        skip = stride // math.gcd(stride, dilation)  # between the taps that reach one input frame
        for frame in range(job.in_frames):
            tap = max(0, half - ((job.frames - 1) * stride - frame) // dilation)
            last = min(2 * half, half + frame // dilation)
            while tap <= last and (frame - (tap - half) * dilation) % stride:
                tap += 1
            source = grad_y + (frame - (tap - half) * dilation) // stride * step + group * width
            product(joints, width, width, source, channels, 1, weight + tap * width * width, width,
                    grad_x + frame * step + group * width, channels, 0, max(0, (last - tap) // skip + 1),
                    -(skip * dilation // stride) * step, skip * width * width)
        for top in range(0, job.frames, 2 * job.chunk):
            for tap in range(job.taps):
                shift = (tap - half) * dilation
                first = max(top, -(shift // stride))
                last = min(top + 2 * job.chunk, job.frames, (job.in_frames - 1 - shift) // stride + 1)
                target = grads + 2 * channels + (group * job.taps + tap) * width * width
                product(width, width, joints, grad_y + first * step + group * width, 1, channels,
                        x + (first * stride + shift) * step + group * width, channels, target, width, target,
                        max(0, last - first), step, stride * step)
    if job.pooled:
        _pool_backward(job, x, grad_x, grad_y, width)


# fmt: on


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
            clear(grad_x + cleared * channels + job.groups * width, 2 * width)
            cleared += 1
        for c in range(0, width, LANES):
            n = width - c
            for joint in range(job.joints):
                at = joint * channels + job.groups * width + c
                a, b, d = load(x + earlier + at, n), load(x + here + at, n), load(x + later + at, n)
                grad, best = load(grad_y + frame * step + at, n), if_less(a, b, b, a)
                kept = if_less(best, d, zero, grad)
                store(grad_x + earlier + at, load(grad_x + earlier + at, n) + if_less(a, b, zero, kept), n)
                store(grad_x + here + at, load(grad_x + here + at, n) + if_less(a, b, kept, zero), n)
                store(grad_x + later + at, load(grad_x + later + at, n) + if_less(best, d, grad, zero), n)
                store(grad_x + here + at + width, load(grad_y + frame * step + at + width, n), n)


def forward(job: Job, part: int) -> None:
    """Writes y. In training it also sums y's moments; in evaluation it goes on to the output, in place."""
    joints, in_channels, channels = job.joints, job.in_channels, job.channels
    first, last = share(job.people * job.frames, part, job.parts)
    scratch = job.scratch + part * job.scratch_size
    if job.table:
        clear(scratch, 2 * channels)
    elif job.gamma:
        running_factors(job, scratch)
    for top in range(first, last, job.chunk):
        frames = min(job.chunk, last - top)
        rows, x, y = frames * joints, job.x + top * joints * in_channels, job.y + top * joints * channels
        if job.kind == POINTWISE:
            weight = job.first_weight
            product(rows, channels, in_channels, x, in_channels, 1, weight, channels, y, channels, 0, 1, 0, 0)
        elif job.kind == GRAPH:
            _graph(job, x, y, frames, scratch + padded(3 * channels))
        else:
            for frame in range(top, top + frames):
                _temporal(job, frame)
        for frame in range(frames if job.bias else 0):
            add_scaled(y + frame * joints * channels, 1.0, job.bias, joints * channels)
        if job.table:
            add_moments(y, rows, channels, scratch, job.y + first * joints * channels)
        elif job.gamma:
            finish_rows(job, scratch, top * joints, rows)


def backward(job: Job, part: int) -> None:
    """Writes the gradient of x and each part's share of the gradients of the weights, adjacency and bias."""
    joints, narrow, wide = job.joints, job.in_channels, job.channels
    unit = job.frames if job.kind == TEMPORAL else 1  # a frame's gradient needs its neighbours'
    chunk = job.frames if job.kind == TEMPORAL else job.chunk
    first, last = share(job.people * job.frames // unit, part, job.parts)
    factors, grads = job.scratch + part * job.scratch_size, job.grads + part * job.grads_size
    buffer = factors + padded(3 * wide)
    scratch = buffer + padded(chunk * joints * wide)
    clear(grads + 2 * wide, job.grads_size - 2 * wide)
    clear(scratch, job.chunk * narrow // job.groups * padded(joints) if job.grad_adjacency else 0)
    if job.table:
        gradient_factors(job, factors)
    for top in range(first * unit, last * unit, chunk):
        frames = min(chunk, last * unit - top)
        rows, grad_y = frames * joints, buffer if job.table else job.grad_out + top * joints * wide
        if job.table:
            gradient_rows(job, factors, top * joints, rows, buffer)
        for frame in range(frames if job.grad_bias else 0):
            add_scaled(grads + job.grad_bias, 1.0, grad_y + frame * joints * wide, joints * wide)
        if job.kind == POINTWISE:
            at, target = top * joints * narrow, grads + 2 * wide
            product(
                rows,
                narrow,
                wide,
                grad_y,
                wide,
                1,
                job.first_weight,
                narrow,
                job.grad_x + at,
                narrow,
                0,
                1,
                0,
                0,
            )
            product(wide, narrow, rows, grad_y, 1, wide, job.x + at, narrow, target, narrow, target, 1, 0, 0)
        elif job.kind == GRAPH:
            _graph_backward(job, top, frames, grad_y, grads, scratch)
        else:
            _temporal_backward(job, top // unit, grad_y, grads)
