"""Attention of every joint to the curves' keys, a block of joints at a time.

The weights are held as ``[keys, joints]``, so that a softmax never sums across lanes, and are not stored.
"""

from typing import NamedTuple

from stc_geometric.ops.cpu.launch import share
from stc_geometric.ops.cpu.product import product
from stc_geometric.ops.cpu.vectors import (
    LANES,
    clear,
    exp,
    fma,
    helper,
    if_less,
    load,
    splat,
    store,
    transpose,
)

BLOCK = 64


class Job(NamedTuple):
    """Tensors are addresses, and 0 where there is none."""

    parts: int
    people: int
    rows: int
    depth: int  # of a query
    channels: int
    length: int  # the number of keys
    split: int
    scratch_size: int
    scratch: int
    query: int
    keys: int
    values: int
    x: int  # in the backward pass, the output's gradient
    out: int = 0
    grad_query: int = 0
    grad_keys: int = 0
    grad_values: int = 0


@helper
def _compare(job: Job, target: int, keys: int, source: int, rows: int, width: int, flipped: int) -> None:
    """``target [length, BLOCK] = keys [length, width] @ source [rows, width].T``."""
    if rows < BLOCK:
        clear(flipped, width * BLOCK)
    transpose(flipped, BLOCK, source, width, rows, width)
    product(job.length, BLOCK, width, keys, width, 1, flipped, BLOCK, target, BLOCK, 0, 1, 0, 0)


@helper
def _weights(job: Job, person: int, row: int, rows: int, weights: int, flipped: int) -> None:
    keys = job.keys + person * job.length * job.depth
    _compare(job, weights, keys, job.query + row * job.depth, rows, job.depth, flipped)
    for first, last in ((0, job.split), (job.split, job.length)):
        for lane in range(weights, weights + BLOCK, LANES):
            most, sums = load(lane + first * BLOCK, LANES), splat(0.0)
            for key in range(first, last):
                value = load(lane + key * BLOCK, LANES)
                most = if_less(most, value, value, most)
            for key in range(first, last):
                value = exp(load(lane + key * BLOCK, LANES) - most)
                store(lane + key * BLOCK, value, LANES)
                sums = sums + value
            sums = splat(1.0) / sums
            for key in range(first, last):
                store(lane + key * BLOCK, load(lane + key * BLOCK, LANES) * sums, LANES)


def forward(job: Job, part: int) -> None:
    channels, length, blocks = job.channels, job.length, (job.rows + BLOCK - 1) // BLOCK
    first, last = share(job.people * blocks, part, job.parts)
    weights = job.scratch + part * job.scratch_size
    for index in range(first, last):
        person, block = divmod(index, blocks)
        row, rows = person * job.rows + block * BLOCK, min(BLOCK, job.rows - block * BLOCK)
        _weights(job, person, row, rows, weights, weights + length * BLOCK)
        values, out, x = (
            job.values + person * length * channels,
            job.out + row * channels,
            job.x + row * channels,
        )
        product(rows, channels, length, weights, 1, BLOCK, values, channels, out, channels, x, 1, 0, 0)


def backward(job: Job, part: int) -> None:
    depth, channels, length = job.depth, job.channels, job.length
    first, last = share(job.people, part, job.parts)
    weights = job.scratch + part * job.scratch_size
    grads, flipped = weights + length * BLOCK, weights + 2 * length * BLOCK
    for person in range(first, last):
        keys, grad_keys = job.keys + person * length * depth, job.grad_keys + person * length * depth
        at = person * length * channels
        for top in range(0, job.rows, BLOCK):
            row, rows = person * job.rows + top, min(BLOCK, job.rows - top)
            grad_out, target = job.x + row * channels, job.grad_values + at
            _weights(job, person, row, rows, weights, flipped)
            start = target if top else 0
            product(
                length,
                channels,
                rows,
                weights,
                BLOCK,
                1,
                grad_out,
                channels,
                target,
                channels,
                start,
                1,
                0,
                0,
            )
            _compare(job, grads, job.values + at, grad_out, rows, channels, flipped)
            for low, high in ((0, job.split), (job.split, length)):
                for lane in range(0, BLOCK, LANES):
                    mean = splat(0.0)
                    for i in range(low * BLOCK + lane, high * BLOCK, BLOCK):
                        mean = fma(load(weights + i, LANES), load(grads + i, LANES), mean)
                    for i in range(low * BLOCK + lane, high * BLOCK, BLOCK):
                        store(grads + i, load(weights + i, LANES) * (load(grads + i, LANES) - mean), LANES)
            query, target, start = (
                job.query + row * depth,
                job.grad_query + row * depth,
                grad_keys if top else 0,
            )
            product(rows, depth, length, grads, 1, BLOCK, keys, depth, target, depth, 0, 1, 0, 0)
            product(length, depth, rows, grads, BLOCK, 1, query, depth, grad_keys, depth, start, 1, 0, 0)
