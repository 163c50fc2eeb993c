"""The neighbours between frames, and the curves' walk and pooling, one person at a time."""

import math
from typing import NamedTuple

from stc_geometric.ops.cpu.launch import Address, share
from stc_geometric.ops.cpu.product import matrix, product
from stc_geometric.ops.cpu.vectors import (
    LANES,
    add_scaled,
    clear,
    dot,
    fma,
    get,
    get_index,
    helper,
    if_less,
    load,
    padded,
    put,
    put_index,
    splat,
    store,
    total,
    transpose,
)


class Search(NamedTuple):
    """The search for each joint's ``k`` nearest of the next frame."""

    parts: int
    people: int
    frames: int
    joints: int
    channels: int
    k: int
    same_joint: int
    x: Address
    candidates: Address
    scratch: Address  # and its pieces
    scratch_size: int
    distances: int
    queries: int
    found: int
    moved: int  # both frames, with the later one's first joint as the origin


def nearest_scratch(joints: int, channels: int) -> dict[str, int]:
    span = padded(joints)
    return {
        "distances": joints * span,
        "queries": channels * span,
        "found": span,
        "moved": 2 * joints * channels,
    }


def nearest(job: Search, part: int) -> None:
    """Each lane serves one joint of the earlier frame, so that no minimum is taken across lanes."""
    joints, channels, span = job.joints, job.channels, padded(job.joints)
    first, last = share(job.people * (job.frames - 1), part, job.parts)
    own = part * job.scratch_size
    distances, queries, found, moved = (
        job.distances + own,
        job.queries + own,
        job.found + own,
        job.moved + own,
    )
    later = moved + joints * channels
    clear(queries, channels * span)
    for pair in range(first, last):
        x = job.x + (pair + pair // (job.frames - 1)) * joints * channels
        for row in range(2 * joints):
            for c in range(0, channels, LANES):
                at, n = row * channels + c, channels - c
                store(moved + at, load(x + at, n) - load(x + joints * channels + c, n), n)
        transpose(queries, span, moved, channels, joints, channels)
        product(
            matrix(distances, span),
            matrix(later, channels),
            matrix(queries, span),
            m=joints,
            n=span,
            k=channels,
        )
        for u in range(joints):
            square = splat(dot(later + u * channels, later + u * channels, channels))
            for at in range(distances + u * span, distances + (u + 1) * span, LANES):
                store(at, fma(splat(-2.0), load(at, LANES), square), LANES)
        for u in range(0 if job.same_joint else joints):
            put(distances + u * span + u, math.inf)
        for j in range(job.k):
            for v in range(0, span, LANES):
                least, index = splat(math.inf), splat(0.0)
                for u in range(joints):
                    value = load(distances + u * span + v, LANES)
                    least, index = if_less(value, least, value, least), if_less(value, least, splat(u), index)
                store(found + v, index, LANES)
            for v in range(joints):
                put_index(job.candidates, (pair * joints + v) * job.k + j, int(get(found + v)))
                put(distances + int(get(found + v)) * span + v, math.inf)


class Job(NamedTuple):
    """The curves' walk. S = T - 1 is the number of steps."""

    parts: int
    people: int
    frames: int
    joints: int
    channels: int
    k: int
    units: int  # of the agent
    x: Address
    hidden: Address  # [N, T, V, 2 * units]
    candidates: Address  # [N, S, V, k]
    agent_weight: Address
    pool_weight: Address
    scores: Address  # [N, S, V, k], by curve and with the noise
    attention: Address  # [N, 2, S, V]: the weights of intra and inter pooling
    path: Address  # [N, T, V]
    pooled: Address  # [N, S + V, C]
    noise: Address = None  # [N, S, V, k]
    grad_pooled: Address = None
    grad_x: Address = None
    grad_hidden: Address = None
    grad_noise: Address = None  # zeros, or None if it is not wanted
    grad_weights: Address = None  # [N, units + C]
    scratch: Address = None  # and its pieces
    scratch_size: int = 0
    grad_points: int = 0
    leader: int = 0  # per joint: 1 + one of the curves on it, or 0
    soft: int = 0  # a step's scores, and the gain from each candidate


@helper
def _softmax(values: int, count: int, step: int) -> None:
    most, sum_ = get(values), 0.0
    for i in range(count):
        most = max(most, get(values + i * step))
    for i in range(count):
        put(values + i * step, math.exp(get(values + i * step) - most))
        sum_ += get(values + i * step)
    for i in range(count):
        put(values + i * step, get(values + i * step) / sum_)


def trace(job: Job, part: int) -> None:
    """Walks the curves and pools them. The agent looks only at joints that a curve has reached."""
    steps, joints, channels, units, k = job.frames - 1, job.joints, job.channels, job.units, job.k
    zero = splat(0.0)
    first, last = share(job.people, part, job.parts)
    for person in range(first, last):
        start = person * job.frames * joints
        intra = job.attention + person * 2 * steps * joints
        inter, pooled = intra + steps * joints, job.pooled + person * (steps + joints) * channels
        for curve in range(joints):
            put_index(job.path, start + curve, curve)
        for step in range(steps):
            here, there = start + step * joints, start + (step + 1) * joints
            for curve in range(joints):
                joint = get_index(job.path, here + curve)
                options = ((person * steps + step) * joints + joint) * k
                query, best, most = job.hidden + (here + joint) * 2 * units, 0, -math.inf
                for j in range(k):
                    key = job.hidden + (there + get_index(job.candidates, options + j)) * 2 * units + units
                    sums = zero
                    for c in range(0, units, LANES):
                        value = load(query + c, units - c) + load(key + c, units - c)
                        sums = fma(
                            if_less(value, zero, zero, value), load(job.agent_weight + c, units - c), sums
                        )
                    score = total(sums) + get(job.noise + options + j) if job.noise else total(sums)
                    put(job.scores + options + (curve - joint) * k + j, score)
                    best, most = j if score > most else best, max(most, score)
                chosen = get_index(job.candidates, options + best)
                put_index(job.path, there + curve, chosen)
                score = dot(job.x + (there + chosen) * channels, job.pool_weight, channels)
                put(intra + step * joints + curve, score)
                put(inter + step * joints + curve, score)
            _softmax(intra + step * joints, joints, 1)
        clear(pooled, (steps + joints) * channels)
        for curve in range(joints):
            _softmax(inter + curve, steps, joints)
        for step in range(steps):
            for curve in range(joints):
                there, at = start + (step + 1) * joints, step * joints + curve
                point = job.x + (there + get_index(job.path, there + curve)) * channels
                add_scaled(pooled + step * channels, get(intra + at), point, channels)
                add_scaled(pooled + (steps + curve) * channels, get(inter + at), point, channels)


def backward_scratch(joints: int, channels: int, k: int) -> dict[str, int]:
    return {"grad_points": joints * channels, "leader": joints, "soft": 2 * k}


def trace_backward(job: Job, part: int) -> None:
    """Curves that stand on one joint take the same step, so their gradients are summed before the agent's."""
    steps, joints, channels, units, k = job.frames - 1, job.joints, job.channels, job.units, job.k
    first, last = share(job.people, part, job.parts)
    own = part * job.scratch_size
    grad_points, leader, soft = job.grad_points + own, job.leader + own, job.soft + own
    for person in range(first, last):
        start, keys = person * job.frames * joints, person * (steps + joints) * channels
        grad_agent = job.grad_weights + person * (units + channels)
        clear(grad_agent, units + channels)
        clear(job.grad_x + start * channels, job.frames * joints * channels)
        clear(job.grad_hidden + start * 2 * units, job.frames * joints * 2 * units)
        for step in range(steps):
            here, there = start + step * joints, start + (step + 1) * joints
            clear(grad_points, joints * channels)
            clear(leader, joints)
            for curve in range(joints):
                joint = get_index(job.path, here + curve)
                point = job.x + (there + get_index(job.path, there + curve)) * channels
                grad_point, grad_score = grad_points + joint * channels, 0.0
                for side, row in ((0, step), (1, steps + curve)):
                    weight = get(job.attention + ((2 * person + side) * steps + step) * joints + curve)
                    grad, key = job.grad_pooled + keys + row * channels, job.pooled + keys + row * channels
                    grad_score += weight * (dot(grad, point, channels) - dot(grad, key, channels))
                    add_scaled(grad_point, weight, grad, channels)
                add_scaled(grad_point, grad_score, job.pool_weight, channels)
                add_scaled(grad_agent + units, grad_score, point, channels)
                put(leader + joint, curve + 1)
            for joint in range(joints):
                curve = int(get(leader + joint)) - 1
                if curve >= 0:
                    grad_point, index = grad_points + joint * channels, (person * steps + step) * joints
                    chosen = there + get_index(job.path, there + curve)
                    add_scaled(job.grad_x + chosen * channels, 1.0, grad_point, channels)
                    for j in range(k):
                        put(soft + j, get(job.scores + (index + curve) * k + j))
                    _agent_backward(
                        job, here + joint, there, (index + joint) * k, soft, grad_point, grad_agent
                    )


@helper
def _agent_backward(
    job: Job, row: int, there: int, options: int, soft: int, grad: int, grad_agent: int
) -> None:
    """Straight-through: the choice's gradient goes to the softmax of the noisy scores at ``soft``."""
    channels, units, zero, mean = job.channels, job.units, splat(0.0), 0.0
    _softmax(soft, job.k, 1)
    for j in range(job.k):
        gain = dot(grad, job.x + (there + get_index(job.candidates, options + j)) * channels, channels)
        put(soft + job.k + j, gain)
        mean += get(soft + j) * gain
    for j in range(job.k):
        change = get(soft + j) * (get(soft + job.k + j) - mean)
        if job.grad_noise:
            put(job.grad_noise + options + j, change)
        grad_score = splat(change)
        query, key = row * 2 * units, (there + get_index(job.candidates, options + j)) * 2 * units + units
        for c in range(0, units, LANES):
            n = units - c
            value = load(job.hidden + query + c, n) + load(job.hidden + key + c, n)
            active = if_less(zero, value, grad_score, zero)
            store(grad_agent + c, fma(active, value, load(grad_agent + c, n)), n)
            for target in (job.grad_hidden + query + c, job.grad_hidden + key + c):
                store(target, fma(active, load(job.agent_weight + c, n), load(target, n)), n)
