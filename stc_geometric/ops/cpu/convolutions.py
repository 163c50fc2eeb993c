"""A convolution, its batch norm, residual and ReLU as one differentiable operator."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable
from torch.nn import BatchNorm1d

from stc_geometric.ops.checks import can_bypass
from stc_geometric.ops.cpu import amx, conv_kernels, norm_kernels
from stc_geometric.ops.cpu.conv_kernels import GRAPH, POINTWISE, TEMPORAL, list_branches
from stc_geometric.ops.cpu.launch import count_parts, divide, empty, run, serves
from stc_geometric.ops.cpu.norm_kernels import Job
from stc_geometric.ops.cpu.vectors import padded
from stc_geometric.ops.plain import Ending

CHUNK_ROWS = 100  # enough for the product to run at full speed
CHUNK_FLOATS = 4096  # a narrow layer takes more rows, while they fit the first-level cache

# fmt: off


def pointwise(x: Tensor, weight: Tensor, ending: Ending) -> Tensor | None:
    return _convolve(x, [weight], None, ending, weight.size(0), kind=POINTWISE)


def graph_conv(x: Tensor, weights: Sequence[Tensor], adjacency: Tensor, ending: Ending) -> Tensor | None:
    groups, taps = adjacency.shape[:2]
    return _convolve(x, weights, adjacency, ending, groups * weights[0].size(0) // taps, kind=GRAPH, taps=taps)


def temporal_conv(
    x: Tensor, weights: Sequence[Tensor], dilations: Sequence[int], stride: int, pooled: bool, ending: Ending
) -> Tensor | None:
    return _convolve(x, weights, None, ending, x.size(3), dilations, kind=TEMPORAL, taps=weights[0].size(0),
                     stride=stride, pooled=weights[-1].size(-1) if pooled else 0)


def _convolve(
    x: Tensor, weights: Sequence[Tensor], adjacency: Tensor | None, ending: Ending, channels: int,
    dilations: Sequence[int] = (), **sizes: int,
) -> Tensor | None:
    """Runs one convolution to that many channels. ``sizes`` are the job's fields that its kind sets."""
    (people, in_frames, joints, in_channels), (bias, norm, residual, relu) = x.shape, ending
    frames = -(-in_frames // sizes.get("stride", 1))
    state = [] if norm is None else _state(norm, channels)
    tensors = [tensor for tensor in (x, *weights, adjacency, bias, residual, *state) if tensor is not None]
    differentiable = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
    if norm is None:
        served = residual is None and not relu
    else:
        fits = residual is None or residual.shape == (people, frames, joints, channels)
        served = bool(state) and fits and people * frames * joints > 1 and (norm.training or not differentiable)
    if not served or not serves(*tensors):
        return None
    parts = count_parts(people * frames, people * frames * joints * channels * max(in_channels, 32))
    job = _plan(parts=parts, people=people, in_frames=in_frames, frames=frames, joints=joints,
                in_channels=in_channels, channels=channels, groups=len(weights), relu=relu, rounded=amx.rounding(),
                **sizes)
    bias = None if bias is None else bias.expand(joints, channels)
    inputs = [None if tensor is None else tensor.contiguous() for tensor in (x, adjacency, bias, residual)]
    arguments: tuple[Any, ...] = (job, norm, dilations or [1] * len(weights), *inputs, *(state or (None,) * 4))
    return _Convolve.apply(*arguments, *weights) if differentiable else _forward(*arguments, *weights).out


@lru_cache(1024)
def _plan(**sizes: int) -> Job:
    joints = sizes["joints"]
    least = joints // 64 if sizes["kind"] == GRAPH else 0  # a large adjacency is read once for several frames
    return Job(chunk=max(1, least, CHUNK_ROWS // joints, CHUNK_FLOATS // (joints * sizes["channels"])), **sizes)


def _state(norm: BatchNorm1d, channels: int) -> list[Tensor]:
    """The tensors of an ordinary batch norm. Nothing for one that must be called, such as SyncBatchNorm."""
    if not can_bypass(norm, BatchNorm1d) or norm.momentum is None:
        return []
    own = norm._parameters | norm._buffers  # several times as fast as a module's attributes
    state = map(own.get, ("weight", "bias", "running_mean", "running_var"))
    usable = [part for part in state if part is not None and part.shape == (channels,) and part.is_contiguous()]
    return usable if len(usable) == 4 and norm.track_running_stats else []


@cache
def _settings(eps: float, momentum: float) -> Tensor:
    return torch.tensor([eps, momentum], dtype=torch.float32, device="cpu")


def _forward(job: Job, norm: Any, dilations: Sequence[int], *inputs: Any) -> Job:
    """Returns the job with its results: ``out``, the convolution's own ``y`` and, in training, ``table``."""
    x, adjacency, bias, residual, gamma, beta, running_mean, running_var, *weights = inputs
    training = norm is not None and norm.training
    y, flipped = empty(job.people, job.frames, job.joints, job.channels), [w.mT.contiguous() for w in weights]
    fields = divide("scratch", job.parts, conv_kernels.forward_scratch(job))
    if training:
        fields["table"] = empty(4, job.channels)
        norm.num_batches_tracked.add_(1)
    job = job._replace(x=x, branches=list_branches(flipped, dilations), adjacency=adjacency, bias=bias,
                       residual=residual, gamma=gamma, beta=beta, running_mean=running_mean, running_var=running_var,
                       settings=None if norm is None else _settings(norm.eps, norm.momentum),
                       y=y, out=torch.empty_like(y) if training else y, **fields)
    run(conv_kernels.forward, job)
    if training:
        run(norm_kernels.statistics, job, serial=True)
        run(norm_kernels.normalize, job)
    return job


class _Convolve(Function):
    @staticmethod
    def forward(ctx: Any, job: Job, norm: BatchNorm1d | None, dilations: Sequence[int], *inputs: Any) -> Tensor:
        x, adjacency, _, residual, _, _, _, _, *weights = inputs
        ctx.job, ctx.dilations, done = job, tuple(dilations), _forward(job, norm, dilations, *inputs)
        gate = done.out if residual is not None and job.relu else None  # otherwise y tells where ReLU passed
        ctx.save_for_backward(x, adjacency, None if norm is None else done.y, gate, done.table, *weights)
        return done.out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        saved: list[Any] = [None if tensor is None else tensor.contiguous() for tensor in ctx.saved_tensors]
        x, adjacency, y, gate, table, *weights = saved
        _, _, _, _, needs_adjacency, needs_bias, needs_residual, *_ = ctx.needs_input_grad
        job, joints, channels, counts = ctx.job, ctx.job.joints, ctx.job.channels, [w.numel() for w in weights]
        sizes = {"grad_gamma": channels, "grad_beta": channels, "grad_weights": sum(counts),
                 "grad_adjacency": needs_adjacency * job.groups * job.taps * joints * padded(joints),
                 "grad_bias": needs_bias * joints * channels}
        job = job._replace(x=x, branches=list_branches(weights, ctx.dilations), adjacency=adjacency, y=y,
                           out=gate, table=table, grad_out=grad_out.contiguous(), grad_x=torch.empty_like(x),
                           grad_residual=None if gate is None else torch.empty_like(gate),
                           **divide("scratch", job.parts, conv_kernels.backward_scratch(job)),
                           **divide("grads", job.parts, sizes, unit=1))
        job.grads.zero_()
        if table is not None:
            run(norm_kernels.norm_gradients, job)
        run(conv_kernels.backward, job)
        total = job.grads[0] if job.parts == 1 else job.grads.sum(0)
        gamma, beta, grad_weights, grad_adjacency, grad_bias = total.split_with_sizes(list(sizes.values()))
        return (
            None, None, None, job.grad_x,
            grad_adjacency.view(job.groups, job.taps, joints, -1)[..., :joints] if needs_adjacency else None,
            grad_bias.view(joints, channels) if needs_bias else None,
            (job.grad_out if gate is None else job.grad_residual) if needs_residual else None,
            *((None, None) if table is None else (gamma, beta)), None, None,
            *map(Tensor.view_as, grad_weights.split_with_sizes(counts), weights, strict=False),
        )
