"""Graph convolution with a graph for each channel, one vector of channels at a time.

Each lane has its own graph, so the joints are mixed by a matrix product whose elements are whole vectors. The
taps' values and the graphs of one person and one vector of channels stay in the cache, and are never stored.
"""

from typing import Any, NamedTuple

from stc_geometric.ops.cpu.launch import Address, share
from stc_geometric.ops.cpu.product import matrix, product, transposed
from stc_geometric.ops.cpu.vectors import LANES, add_scaled, fma, helper, load, splat, store

# fmt: off


class Job(NamedTuple):
    parts: int
    people: int
    frames: int
    joints: int
    in_channels: int
    channels: int
    blocks: int  # vectors of channels
    taps: int
    rank: int  # the graphs in a mixture
    x: Address
    graphs: Address
    weight: Address  # [blocks, taps * LANES, in_channels], which only the backward pass reads
    flipped_weight: Address
    bias: Address  # [blocks, taps * LANES]
    mixture: Address  # [blocks, taps, LANES, rank], which only the backward pass reads
    flipped_mixture: Address
    scratch: Address  # and its pieces
    scratch_size: int
    values: int  # [frames, joints, taps, LANES]
    edges: int  # [joints, joints, taps, LANES]
    grad_edges: int
    grad_block: int  # [frames, joints, LANES]
    out: Address = None
    grad_out: Address = None
    grad_x: Address = None  # these start at zero
    grad_graphs: Address = None
    grad_weight: Address = None  # and these have a copy for each part
    grad_bias: Address = None
    grad_flipped_mixture: Address = None


def scratch(frames: int, joints: int, taps: int, backward: bool) -> dict[str, int]:
    edges = joints * joints * taps * LANES
    return {"values": frames * joints * taps * LANES, "edges": edges, "grad_edges": backward * edges,
            "grad_block": backward * frames * joints * LANES}


@helper
def _add_row(a: Any, b: Any, sums: Any) -> Any:
    return fma(a, b[0], sums[0]), fma(a, b[1], sums[1]), fma(a, b[2], sums[2])


@helper
def _store_row(at: int, columns: Any, sums: Any, lanes: int) -> None:
    store(at + columns[0], sums[0], lanes)
    store(at + columns[1], sums[1], lanes)
    store(at + columns[2], sums[2], lanes)


@helper
def _lane_product(out: Any, a: Any, b: Any, m: int, n: int, k: int, lanes: int) -> None:
    """``out[i, j] = sum(a[i, p] * b[j, p] for p in range(k))``, where every element is a vector.

    Each operand is an address and the steps of its two indices. Tiles are 4 x 3, and repeat their last row or
    column at the edges.
    """
    zero = splat(0.0)
    for i in range(0, m, 4):
        i1, i2, i3 = min(i + 1, m - 1), min(i + 2, m - 1), min(i + 3, m - 1)
        a0, a1, a2, a3 = a[0] + i * a[1], a[0] + i1 * a[1], a[0] + i2 * a[1], a[0] + i3 * a[1]
        for j in range(0, n, 3):
            j1, j2 = min(j + 1, n - 1), min(j + 2, n - 1)
            b0, b1, b2 = b[0] + j * b[1], b[0] + j1 * b[1], b[0] + j2 * b[1]
            s0 = s1 = s2 = s3 = (zero, zero, zero)
            for p in range(k):
                left, right = p * a[2], p * b[2]
                row = load(b0 + right, LANES), load(b1 + right, LANES), load(b2 + right, LANES)
                s0 = _add_row(load(a0 + left, LANES), row, s0)
                s1 = _add_row(load(a1 + left, LANES), row, s1)
                s2 = _add_row(load(a2 + left, LANES), row, s2)
                s3 = _add_row(load(a3 + left, LANES), row, s3)
            columns = j * out[2], j1 * out[2], j2 * out[2]
            _store_row(out[0] + i * out[1], columns, s0, lanes)
            _store_row(out[0] + i1 * out[1], columns, s1, lanes)
            _store_row(out[0] + i2 * out[1], columns, s2, lanes)
            _store_row(out[0] + i3 * out[1], columns, s3, lanes)


@helper
def _prepare(job: Job, person: int, block: int, values: int, edges: int) -> None:
    rows, pairs, wide, narrow = job.frames * job.joints, job.joints**2, job.taps * LANES, job.in_channels
    product(matrix(values, wide), matrix(job.x + person * rows * narrow, narrow),
            matrix(job.flipped_weight + block * narrow * wide, wide), m=rows, n=wide, k=narrow)
    for row in range(rows):
        add_scaled(values + row * wide, 1.0, job.bias + block * wide, wide)
    for tap in range(job.taps):
        graphs = job.graphs + (person * job.taps + tap) * pairs * job.rank
        mixture = job.flipped_mixture + (block * job.taps + tap) * job.rank * LANES
        product(matrix(edges + tap * LANES, wide), matrix(graphs, job.rank), matrix(mixture, LANES),
                m=pairs, n=LANES, k=job.rank)


def forward(job: Job, part: int) -> None:
    values, edges = job.values + part * job.scratch_size, job.edges + part * job.scratch_size
    sources, frame = job.joints * job.taps, job.joints * job.channels
    first, last = share(job.people * job.blocks, part, job.parts)
    for index in range(first, last):
        person, block = divmod(index, job.blocks)
        _prepare(job, person, block, values, edges)
        out = job.out + person * job.frames * frame + block * LANES
        _lane_product((out, frame, job.channels), (values, sources * LANES, LANES), (edges, sources * LANES, LANES),
                      job.frames, job.joints, sources, min(LANES, job.channels - block * LANES))


def backward(job: Job, part: int) -> None:
    own = part * job.scratch_size
    values, edges, grad_edges, grad = job.values + own, job.edges + own, job.grad_edges + own, job.grad_block + own
    rows, pairs, wide, narrow = job.frames * job.joints, job.joints**2, job.taps * LANES, job.in_channels
    sources, rank, frame = job.joints * job.taps, job.rank, job.joints * LANES
    first, last = share(job.people, part, job.parts)
    for index in range(first * job.blocks, last * job.blocks):
        person, block = divmod(index, job.blocks)
        _prepare(job, person, block, values, edges)
        for row in range(rows):
            at = job.grad_out + (person * rows + row) * job.channels + block * LANES
            store(grad + row * LANES, load(at, min(LANES, job.channels - block * LANES)), LANES)
        _lane_product((grad_edges, LANES, sources * LANES), (values, LANES, sources * LANES), (grad, LANES, frame),
                      sources, job.joints, job.frames, LANES)
        # The values have served, and their gradient takes their place.
        _lane_product((values, LANES, sources * LANES), (edges, LANES, sources * LANES), (grad, frame, LANES),
                      sources, job.frames, job.joints, LANES)

        slot, start = part * job.blocks + block, person * rows * narrow
        for row in range(rows):
            add_scaled(job.grad_bias + slot * wide, 1.0, values + row * wide, wide)
        target = job.grad_weight + slot * wide * narrow
        product(matrix(target, narrow), transposed(values, wide), matrix(job.x + start, narrow),
                m=wide, n=narrow, k=rows, plus=target)
        product(matrix(job.grad_x + start, narrow), matrix(values, wide),
                matrix(job.weight + block * wide * narrow, narrow), m=rows, n=narrow, k=wide, plus=job.grad_x + start)
        for tap in range(job.taps):
            start, changes = (person * job.taps + tap) * pairs * rank, matrix(grad_edges + tap * LANES, wide)
            target = job.grad_flipped_mixture + (slot * job.taps + tap) * rank * LANES
            product(matrix(target, LANES), transposed(job.graphs + start, rank), changes,
                    m=rank, n=LANES, k=pairs, plus=target)
            mixture = matrix(job.mixture + (block * job.taps + tap) * LANES * rank, rank)
            product(matrix(job.grad_graphs + start, rank), changes, mixture,
                    m=pairs, n=rank, k=LANES, plus=job.grad_graphs + start)
