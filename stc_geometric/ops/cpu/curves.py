"""The curve module's kernels as differentiable operators."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from stc_geometric.errors import InputError
from stc_geometric.ops.cpu import attention_kernels, curve_kernels
from stc_geometric.ops.cpu.launch import count_parts, divide, empty, run, serves

# fmt: off


def nearest_joints(x: Tensor, k: int, same_joint: bool) -> Tensor:
    people, frames, joints, channels = x.shape
    parts = count_parts(people * (frames - 1), x.numel() * joints)
    candidates = empty(people, frames - 1, joints, k, dtype=torch.long)
    run(curve_kernels.nearest, curve_kernels.Search(
        parts=parts, people=people, frames=frames, joints=joints, channels=channels, k=k, same_joint=same_joint,
        x=x.contiguous(), candidates=candidates,
        **divide("scratch", parts, curve_kernels.nearest_scratch(joints, channels))))
    return candidates


def trace_curves(x: Tensor, hidden: Tensor, candidates: Tensor, *others: Any) -> tuple[Tensor, Tensor] | None:
    indices = candidates.dtype is torch.long and candidates.is_cpu and candidates.numel()
    if not (indices and all(map(torch.is_tensor, others[:2])) and serves(x, hidden, *others)):
        return None
    low, high = map(int, torch.aminmax(candidates))
    if low < 0 or high >= x.size(2):
        raise InputError(f"expected candidates from 0 to {x.size(2) - 1}, received {low} to {high}.")
    return _Trace.apply(*(None if part is None else part.contiguous() for part in (x, hidden, candidates, *others)))


def attend(x: Tensor, query: Tensor, keys: Tensor, values: Tensor, split: int) -> Tensor | None:
    if not serves(x, query, keys, values):
        return None
    return _Attend.apply(x.contiguous(), query.contiguous(), keys.contiguous(), values.contiguous(), split)


class _Trace(Function):
    SAVED = ("x", "hidden", "candidates", "agent_weight", "pool_weight", "scores", "attention", "path", "pooled")

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        x, hidden, candidates, agent_weight, pool_weight, noise = inputs
        (people, frames, joints, channels), steps = x.shape, x.size(1) - 1
        ctx.sizes = {"parts": count_parts(people, x.numel() * 32), "people": people, "frames": frames,
                     "joints": joints, "channels": channels, "k": candidates.size(3), "units": len(agent_weight)}
        job = curve_kernels.Job(
            **ctx.sizes, x=x, hidden=hidden, candidates=candidates, agent_weight=agent_weight, pool_weight=pool_weight,
            noise=noise, scores=empty(*candidates.shape), attention=empty(people, 2, steps, joints),
            path=empty(people, frames, joints, dtype=torch.long), pooled=empty(people, steps + joints, channels))
        run(curve_kernels.trace, job)
        ctx.save_for_backward(*(getattr(job, name) for name in _Trace.SAVED))
        ctx.mark_non_differentiable(job.path)
        return job.pooled, job.path

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_pooled: Tensor, _: Any) -> tuple[Tensor | None, ...]:
        job = curve_kernels.Job(**ctx.sizes, **dict(zip(_Trace.SAVED, ctx.saved_tensors, strict=True)))
        job = job._replace(
            grad_pooled=grad_pooled.contiguous(), grad_x=torch.empty_like(job.x),
            grad_hidden=torch.empty_like(job.hidden), grad_weights=empty(job.people, job.units + job.channels),
            grad_noise=torch.zeros_like(job.scores) if ctx.needs_input_grad[5] else None,
            **divide("scratch", job.parts, curve_kernels.backward_scratch(job.joints, job.channels, job.k)))
        run(curve_kernels.trace_backward, job)
        grad_agent, grad_pool = job.grad_weights.sum(0).split_with_sizes([job.units, job.channels])
        return job.grad_x, job.grad_hidden, None, grad_agent, grad_pool, job.grad_noise


class _Attend(Function):
    @staticmethod
    def launch(kernel: Any, split: int, query: Tensor, keys: Tensor, values: Tensor, **others: Any) -> None:
        (people, frames, joints, depth), (_, length, channels) = query.shape, values.shape
        parts = count_parts(people * frames, query.numel() * length)
        run(kernel, attention_kernels.Job(
            parts=parts, people=people, rows=frames * joints, depth=depth, channels=channels, length=length,
            split=split, query=query, keys=keys, values=values, **others,
            **divide("scratch", parts, attention_kernels.scratch(length, depth, channels))))

    @staticmethod
    def forward(ctx: Any, x: Tensor, query: Tensor, keys: Tensor, values: Tensor, split: int) -> Tensor:
        out, ctx.split = torch.empty_like(x), split
        _Attend.launch(attention_kernels.forward, split, query, keys, values, x=x, out=out)
        ctx.save_for_backward(query, keys, values)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        saved, grad_out = ctx.saved_tensors, grad_out.contiguous()
        query, keys, values = map(torch.empty_like, saved)
        _Attend.launch(attention_kernels.backward, ctx.split, *saved, grad_out=grad_out, grad_query=query,
                       grad_keys=keys, grad_values=values)
        return grad_out, query, keys, values, None
