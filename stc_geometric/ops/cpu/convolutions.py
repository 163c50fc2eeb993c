"""A convolution, its batch norm, residual and ReLU as one differentiable operator."""

from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable
from torch.nn import BatchNorm1d

from stc_geometric.ops.cpu import conv_kernels, norm_kernels
from stc_geometric.ops.cpu.conv_kernels import GRAPH, POINTWISE, TEMPORAL
from stc_geometric.ops.cpu.launch import address, count_parts, empty, run
from stc_geometric.ops.cpu.norm_kernels import Job
from stc_geometric.ops.cpu.vectors import padded

CHUNK_ROWS = 100  # enough for the product to run at full speed
CHUNK_FLOATS = 4096  # a narrow layer takes more rows, while they fit the first-level cache
_SIZES = Job._fields.index("scratch")  # the fields before the first address


def convolve(
    x: Tensor,
    weights: list[Tensor],
    adjacency: Tensor | None,
    temporal: tuple[tuple[int, ...], int, bool] | None,
    bias: Tensor | None,
    norm: BatchNorm1d | None,
    residual: Tensor | None,
    relu: bool,
    shape: tuple[int, int, int, int],
    differentiable: bool,
) -> Tensor:
    """Runs one convolution, whose output has ``shape``. ``temporal`` is dilations, stride and pooling."""
    people, frames, joints, channels = shape
    dilations, stride, pooled = temporal or ((1,), 1, False)
    kind, taps = POINTWISE, 1
    if adjacency is not None:
        kind, taps, adjacency = GRAPH, adjacency.size(1), adjacency.contiguous()
    elif temporal is not None:
        kind, taps = TEMPORAL, weights[0].size(0)
    _, in_frames, _, in_channels = x.shape
    chunk = max(1, CHUNK_ROWS // joints, CHUNK_FLOATS // (joints * channels))
    parts = count_parts(people * frames, people * frames * joints * channels * max(in_channels, 32))
    scratch_size = padded(3 * channels) + padded(chunk * joints * taps * channels if kind == GRAPH else 0)
    # fmt: off
    job = Job(parts, kind, people, in_frames, frames, joints, in_channels, channels, chunk, len(weights),
              taps, stride, pooled, dilations[0], dilations[-1], relu, scratch_size)
    # fmt: on
    bias = None if bias is None else bias.expand(joints, channels).contiguous()
    residual = None if residual is None else residual.contiguous()
    gamma, beta = (None, None) if norm is None else (norm.weight, norm.bias)
    arguments: tuple[Any, ...] = (job, norm, x.contiguous(), adjacency, bias, residual, gamma, beta, *weights)
    return _Convolve.apply(*arguments) if differentiable else _forward(*arguments)[0]


@cache
def _settings(eps: float, momentum: float) -> Tensor:
    return torch.tensor([eps, momentum], dtype=torch.float32, device="cpu")


def _forward(
    job: Job,
    norm: Any,
    x: Tensor,
    adjacency: Tensor | None,
    bias: Tensor | None,
    residual: Tensor | None,
    gamma: Tensor | None,
    beta: Tensor | None,
    *weights: Tensor,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Returns the output, the convolution's own result and the batch's statistics."""
    training = norm is not None and norm.training
    y = empty(job.people, job.frames, job.joints, job.channels)
    out, table = (torch.empty_like(y), empty(4, job.channels)) if training else (y, None)
    scratch, flipped = empty(job.parts, job.scratch_size), [weight.mT.contiguous() for weight in weights]
    tensors = [scratch, x, flipped[0], flipped[-1], adjacency, bias, residual, y, out]
    if norm is not None:
        state = norm.running_mean, norm.running_var, norm.num_batches_tracked
        tensors += [gamma, beta, *state, _settings(norm.eps, norm.momentum), table]
    job = Job(*job[:_SIZES], *map(address, tensors))
    run(conv_kernels.forward, job)
    if training:
        run(norm_kernels.statistics, job, serial=True)
        run(norm_kernels.normalize, job)
    return out, y, table


class _Convolve(Function):
    @staticmethod
    def forward(ctx: Any, job: Job, norm: BatchNorm1d | None, *tensors: Any) -> Tensor:
        x, adjacency, _, residual, _, _, *weights = tensors
        out, y, table = _forward(job, norm, *tensors)
        ctx.job = job
        # Without a residual, y tells where ReLU passed.
        gate = out if residual is not None and job.relu else None
        ctx.save_for_backward(x, adjacency, None if table is None else y, gate, table, *weights)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        x, adjacency, y, gate, table, *weights = ctx.saved_tensors
        _, _, _, needs_adjacency, needs_bias, needs_residual, *_ = ctx.needs_input_grad
        job, grad_out, weights = ctx.job, grad_out.contiguous(), [weight.contiguous() for weight in weights]
        joints, channels, span = job.joints, job.channels, padded(job.joints)
        sizes = [channels, channels, *(weight.numel() for weight in weights)]
        sizes += [needs_adjacency * job.groups * job.taps * joints * span, needs_bias * joints * channels]
        size = sum(sizes)
        buffered = job.frames if job.kind == TEMPORAL else job.chunk
        scratch_size = padded(3 * channels) + padded(buffered * joints * channels)
        if job.kind == GRAPH:
            scratch_size += job.chunk * span * (job.in_channels + job.taps * max(job.in_channels, channels))
        scratch, grads = empty(job.parts, scratch_size), empty(job.parts, size)
        grad_x, grad_residual = torch.empty_like(x), None if gate is None else torch.empty_like(gate)
        job = job._replace(
            scratch_size=scratch_size,
            scratch=address(scratch),
            x=address(x),
            first_weight=address(weights[0]),
            second_weight=address(weights[-1]),
            adjacency=address(adjacency),
            y=address(y),
            out=address(gate),
            table=address(table),
            grad_out=address(grad_out),
            grad_residual=address(grad_residual),
            grad_x=address(grad_x),
            grads=address(grads),
            grads_size=size,
            grad_adjacency=needs_adjacency * sum(sizes[:-2]),
            grad_bias=needs_bias * sum(sizes[:-1]),
        )
        if table is not None:
            run(norm_kernels.norm_gradients, job)
        run(conv_kernels.backward, job)

        total = grads[0] if job.parts == 1 else grads.sum(0)
        gamma, beta, *grad_weights, grad_adjacency, grad_bias = total.split_with_sizes(sizes)
        return (
            None,
            None,
            grad_x,
            grad_adjacency.view(job.groups, job.taps, joints, span)[..., :joints]
            if needs_adjacency
            else None,
            grad_bias.view(joints, channels) if needs_bias else None,
            (grad_out if gate is None else grad_residual) if needs_residual else None,
            None if table is None else gamma,
            None if table is None else beta,
            *(grad.view_as(weight) for grad, weight in zip(grad_weights, weights, strict=True)),
        )
