"""Batch normalisation with its residual and ReLU, in pieces that run on rows still in cache."""

import math
from typing import NamedTuple

from stc_geometric.ops.cpu.launch import Address, share
from stc_geometric.ops.cpu.vectors import LANES, fma, get, helper, if_less, load, prefetch, put, splat, store

BLOCK = 16  # rows that are summed in registers
AHEAD = 1024  # floats by which prefetching leads; the hardware stops at the end of each page


class Job(NamedTuple):
    """A convolution and what follows it."""

    parts: int
    kind: int
    people: int
    in_frames: int
    frames: int
    joints: int
    in_channels: int
    channels: int
    chunk: int  # frames that pass through the cache together
    groups: int
    relu: int
    taps: int = 1
    stride: int = 1
    pooled: int = 0  # the width of the maximum, and of the identity
    rounded: int = 0  # from amx.rounding
    x: Address = None
    branches: Address = None  # from conv_kernels.list_branches
    adjacency: Address = None
    bias: Address = None  # [V, C]
    residual: Address = None
    y: Address = None  # before the norm
    out: Address = None
    gamma: Address = None
    beta: Address = None
    running_mean: Address = None
    running_var: Address = None
    settings: Address = None  # eps and momentum
    table: Address = None  # in training, a row each of mean, 1 / deviation, scale and shift
    grad_out: Address = None
    grad_residual: Address = None
    grad_x: Address = None
    scratch: Address = None  # and its pieces, which conv_kernels sizes
    scratch_size: int = 0
    factors: int = 0  # two rows, of the norm's sums or factors
    tapped: int = 0
    grad_y: int = 0
    flipped: int = 0
    grads: Address = None  # and its pieces: each part's share of the gradients, from zero
    grads_size: int = 0
    grad_gamma: int = 0
    grad_beta: int = 0
    grad_weights: int = 0
    grad_adjacency: int = 0
    grad_bias: int = 0


@helper
def running_factors(job: Job, scale: int) -> None:
    """Writes the scale and the shift of evaluation."""
    for c in range(job.channels):
        factor = get(job.gamma + c) / math.sqrt(get(job.running_var + c) + get(job.settings))
        put(scale + c, factor)
        put(scale + job.channels + c, get(job.beta + c) - get(job.running_mean + c) * factor)


@helper
def finish_rows(job: Job, scale: int, first: int, rows: int) -> None:
    """``out = relu(y * scale + shift + residual)``. NaN stays NaN."""
    channels, y, out, residual = job.channels, job.y, job.out, job.residual
    floor = splat(0.0 if job.relu else -math.inf)
    for row in range(first, first + rows):
        for c in range(0, channels, LANES):
            at, n = row * channels + c, channels - c
            value = fma(load(y + at, n), load(scale + c, n), load(scale + channels + c, n))
            prefetch(y + at + AHEAD)
            prefetch(out + at + AHEAD)
            if residual:
                prefetch(residual + at + AHEAD)
                value = value + load(residual + at, n)
            store(out + at, if_less(value, floor, floor, value), n)


@helper
def add_moments(y: int, rows: int, channels: int, sums: int, origin: int) -> None:
    """Sums ``y - origin`` and its square. An origin among the rows keeps the variance from cancelling."""
    for c in range(0, channels, LANES):
        n = channels - c
        center, linear, square = load(origin + c, n), splat(0.0), splat(0.0)
        for row in range(rows):
            value = load(y + row * channels + c, n) - center
            linear, square = linear + value, fma(value, value, square)
        store(sums + c, load(sums + c, n) + linear, n)
        store(sums + channels + c, load(sums + channels + c, n) + square, n)


def statistics(job: Job, _: int) -> None:
    """Joins the parts' moments into the table and the running statistics."""
    channels, frames, momentum = job.channels, job.people * job.frames, get(job.settings + 1)
    count = frames * job.joints
    for c in range(channels):
        linear, square = 0.0, 0.0
        for part in range(job.parts):
            first, last = share(frames, part, job.parts)
            sums, rows = job.factors + part * job.scratch_size + c, (last - first) * job.joints
            origin = 0.0 + get(job.y + first * job.joints * channels + c)
            linear += get(sums) + rows * origin
            square += get(sums + channels) + (2 * origin * get(sums) + rows * origin * origin)
        mean = linear / count
        variance = abs(square / count - mean * mean)
        inverse = 1 / math.sqrt(variance + get(job.settings))
        scale = get(job.gamma + c) * inverse
        put(job.table + c, mean)
        put(job.table + channels + c, inverse)
        put(job.table + 2 * channels + c, scale)
        put(job.table + 3 * channels + c, get(job.beta + c) - mean * scale)
        for running, value in ((job.running_mean, mean), (job.running_var, variance * count / (count - 1))):
            put(running + c, get(running + c) + momentum * (value - get(running + c)))


def normalize(job: Job, part: int) -> None:
    first, last = share(job.people * job.frames, part, job.parts)
    finish_rows(job, job.table + 2 * job.channels, first * job.joints, (last - first) * job.joints)


def norm_gradients(job: Job, part: int) -> None:
    """Sums each part's gradients of gamma and beta. With a residual, also stores the gradient before ReLU."""
    channels, table, zero = job.channels, job.table, splat(0.0)
    y, out, grad_out, grad_residual, relu = job.y, job.out, job.grad_out, job.grad_residual, job.relu
    first, last = share(job.people * job.frames, part, job.parts)
    grad_gamma, grad_beta = job.grad_gamma + part * job.grads_size, job.grad_beta + part * job.grads_size
    for top in range(first * job.joints, last * job.joints, BLOCK):
        ahead = (top + BLOCK) * channels + AHEAD
        for c in range(0, channels, LANES):
            n = channels - c
            mean = load(table + c, n)
            scale, shift = load(table + 2 * channels + c, n), load(table + 3 * channels + c, n)
            gamma, beta = zero, zero
            for row in range(top, min(top + BLOCK, last * job.joints)):
                at = row * channels + c
                value, grad = load(y + at, n), load(grad_out + at, n)
                prefetch(y + ahead)
                prefetch(grad_out + ahead)
                ahead += min(n, LANES)
                if grad_residual:
                    prefetch(out + ahead)
                    prefetch(grad_residual + ahead)
                    grad = if_less(zero, load(out + at, n), grad, zero)
                    store(grad_residual + at, grad, n)
                elif relu:
                    grad = if_less(zero, fma(value, scale, shift), grad, zero)
                gamma, beta = fma(grad, value - mean, gamma), beta + grad
            store(grad_gamma + c, fma(gamma, load(table + channels + c, n), load(grad_gamma + c, n)), n)
            store(grad_beta + c, beta + load(grad_beta + c, n), n)


@helper
def gradient_factors(job: Job, factors: int) -> None:
    """Writes the two rows that make the gradient of y ``scale * grad + slope * (y - mean) + offset``."""
    channels, count = job.channels, job.people * job.frames * job.joints
    for c in range(channels):
        gamma, beta = 0.0, 0.0
        for part in range(job.parts):
            gamma += get(job.grad_gamma + part * job.grads_size + c)
            beta += get(job.grad_beta + part * job.grads_size + c)
        scale = get(job.table + 2 * channels + c)
        put(factors + c, -scale * get(job.table + channels + c) * gamma / count)
        put(factors + channels + c, -scale * beta / count)


@helper
def gradient_rows(job: Job, factors: int, first: int, rows: int, target: int) -> None:
    """Writes some rows of the gradient of y, which is never stored whole."""
    channels, table, y, zero = job.channels, job.table, job.y, splat(0.0)
    source = job.grad_residual if job.grad_residual else job.grad_out
    masks = job.relu and not job.grad_residual
    for row in range(rows):
        for c in range(0, channels, LANES):
            at, n = (first + row) * channels + c, channels - c
            value, grad, scale = load(y + at, n), load(source + at, n), load(table + 2 * channels + c, n)
            prefetch(y + at + AHEAD)
            prefetch(source + at + AHEAD)
            if masks:
                grad = if_less(zero, fma(value, scale, load(table + 3 * channels + c, n)), grad, zero)
            rest = fma(value - load(table + c, n), load(factors + c, n), load(factors + channels + c, n))
            store(target + row * channels + c, fma(scale, grad, rest), n)
