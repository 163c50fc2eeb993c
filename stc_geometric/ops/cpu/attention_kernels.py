"""Attention of every joint to the curves' keys, a block of joints at a time.

The weights are held as ``[keys, joints]``, so that a softmax never sums across lanes, and are not stored.
"""

from typing import NamedTuple

from stc_geometric.ops.cpu.launch import Address, share
from stc_geometric.ops.cpu.product import matrix, product, transposed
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

# fmt: off


class Job(NamedTuple):
    parts: int
    people: int
    rows: int
    depth: int  # of a query
    channels: int
    length: int  # the number of keys
    split: int
    query: Address
    keys: Address
    values: Address
    scratch: Address  # and its pieces
    scratch_size: int
    weights: int
    grad_weights: int
    flipped: int
    x: Address = None
    out: Address = None
    grad_out: Address = None
    grad_query: Address = None
    grad_keys: Address = None
    grad_values: Address = None


def scratch(length: int, depth: int, channels: int) -> dict[str, int]:
    return {"weights": length * BLOCK, "grad_weights": length * BLOCK, "flipped": max(depth, channels) * BLOCK}


@helper
def _compare(job: Job, target: int, keys: int, source: int, rows: int, width: int, flipped: int) -> None:
    """``target [length, BLOCK] = keys [length, width] @ source [rows, width].T``."""
    if rows < BLOCK:
        clear(flipped, width * BLOCK)
    transpose(flipped, BLOCK, source, width, rows, width)
    product(matrix(target, BLOCK), matrix(keys, width), matrix(flipped, BLOCK), m=job.length, n=BLOCK, k=width)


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
    weights, flipped = job.weights + part * job.scratch_size, job.flipped + part * job.scratch_size
    for index in range(first, last):
        person, block = divmod(index, blocks)
        row, rows = person * job.rows + block * BLOCK, min(BLOCK, job.rows - block * BLOCK)
        _weights(job, person, row, rows, weights, flipped)
        values = matrix(job.values + person * length * channels, channels)
        product(matrix(job.out + row * channels, channels), transposed(weights, BLOCK), values,
                m=rows, n=channels, k=length, plus=job.x + row * channels)


def backward(job: Job, part: int) -> None:
    depth, channels, length = job.depth, job.channels, job.length
    first, last = share(job.people, part, job.parts)
    weights, flipped = job.weights + part * job.scratch_size, job.flipped + part * job.scratch_size
    grads = job.grad_weights + part * job.scratch_size
    for person in range(first, last):
        keys, grad_keys = job.keys + person * length * depth, job.grad_keys + person * length * depth
        at = person * length * channels
        for top in range(0, job.rows, BLOCK):
            row, rows = person * job.rows + top, min(BLOCK, job.rows - top)
            grad_out, target = job.grad_out + row * channels, job.grad_values + at
            _weights(job, person, row, rows, weights, flipped)
            product(matrix(target, channels), matrix(weights, BLOCK), matrix(grad_out, channels),
                    m=length, n=channels, k=rows, plus=target if top else 0)
            _compare(job, grads, job.values + at, grad_out, rows, channels, flipped)
            for low, high in ((0, job.split), (job.split, length)):
                for lane in range(0, BLOCK, LANES):
                    mean = splat(0.0)
                    for i in range(low * BLOCK + lane, high * BLOCK, BLOCK):
                        mean = fma(load(weights + i, LANES), load(grads + i, LANES), mean)
                    for i in range(low * BLOCK + lane, high * BLOCK, BLOCK):
                        store(grads + i, load(weights + i, LANES) * (load(grads + i, LANES) - mean), LANES)
            product(matrix(job.grad_query + row * depth, depth), transposed(grads, BLOCK), matrix(keys, depth),
                    m=rows, n=depth, k=length)
            product(matrix(grad_keys, depth), matrix(grads, BLOCK), matrix(job.query + row * depth, depth),
                    m=length, n=depth, k=rows, plus=grad_keys if top else 0)
