"""The curve module's kernels as differentiable operators."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from stc_geometric.ops.cpu import attention_kernels, curve_kernels
from stc_geometric.ops.cpu.launch import address, count_parts, empty, run
from stc_geometric.ops.cpu.vectors import padded


def nearest_joints(x: Tensor, k: int, same_joint: bool) -> Tensor:
    x = x.contiguous()
    people, frames, joints, channels = x.shape
    parts = count_parts(people * (frames - 1), x.numel() * joints)
    size = padded(joints) * (joints + 3 * channels + 1)
    scratch, candidates = empty(parts, size), empty(people, frames - 1, joints, k, dtype=torch.long)
    job = curve_kernels.Job(parts, people, frames, joints, channels, k, address(x), address(candidates))
    run(
        curve_kernels.nearest,
        job._replace(scratch=address(scratch), scratch_size=size, same_joint=same_joint),
    )
    return candidates


def trace_curves(*tensors: Tensor | None) -> tuple[Tensor, Tensor]:
    return _Trace.apply(*(None if tensor is None else tensor.contiguous() for tensor in tensors))


def attend(x: Tensor, query: Tensor, keys: Tensor, values: Tensor, split: int) -> Tensor:
    return _Attend.apply(x.contiguous(), query.contiguous(), keys.contiguous(), values.contiguous(), split)


class _Trace(Function):
    SAVED = (
        "x",
        "hidden",
        "candidates",
        "agent_weight",
        "pool_weight",
        "scores",
        "attention",
        "path",
        "pooled",
    )

    @staticmethod
    def job(saved: tuple[Tensor, ...], size: int = 0, **others: Tensor | None) -> curve_kernels.Job:
        x, _, candidates, agent_weight = saved[:4]
        tensors = dict(zip(_Trace.SAVED, saved, strict=True), **others)
        fields = {name: address(tensor) for name, tensor in tensors.items()}
        people, frames, joints, channels = x.shape
        fields |= {"k": candidates.size(3), "units": agent_weight.numel(), "scratch_size": size}
        return curve_kernels.Job(
            count_parts(len(x), x.numel() * 32), people, frames, joints, channels, **fields
        )

    @staticmethod
    def forward(ctx: Any, *tensors: Any) -> tuple[Tensor, Tensor]:
        *inputs, noise = tensors
        (people, frames, joints, channels), k = inputs[0].shape, inputs[2].size(3)
        scores, attention = empty(people, frames - 1, joints, k), empty(people, 2, frames - 1, joints)
        path, pooled = (
            empty(people, frames, joints, dtype=torch.long),
            empty(people, frames - 1 + joints, channels),
        )
        saved = (*inputs, scores, attention, path, pooled)
        run(curve_kernels.trace, _Trace.job(saved, noise=noise))
        ctx.save_for_backward(*saved)
        ctx.mark_non_differentiable(path)
        return pooled, path

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_pooled: Tensor, _: Any) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        x, hidden, candidates, agent_weight = saved[:4]
        people, _, joints, channels = x.shape
        size = padded(joints * (channels + 1) + 2 * candidates.size(3))
        tensors = {
            "scratch": empty(torch.get_num_threads(), size),
            "grad_pooled": grad_pooled.contiguous(),
            "grad_x": torch.empty_like(x),
            "grad_hidden": torch.empty_like(hidden),
            "grad_weights": empty(people, len(agent_weight) + channels),
        }
        run(curve_kernels.trace_backward, _Trace.job(saved, size, **tensors))
        grad_agent, grad_pool = tensors["grad_weights"].sum(0).split_with_sizes([len(agent_weight), channels])
        return tensors["grad_x"], tensors["grad_hidden"], None, grad_agent, grad_pool, None


class _Attend(Function):
    @staticmethod
    def launch(kernel: Any, split: int, query: Tensor, keys: Tensor, values: Tensor, *others: Any) -> None:
        (people, frames, joints, depth), (_, count, channels) = query.shape, values.shape
        parts = count_parts(people * frames, query.numel() * count)
        size = attention_kernels.BLOCK * (2 * count + max(depth, channels))
        scratch = empty(parts, size)
        tensors = map(address, (scratch, query, keys, values, *others))
        run(
            kernel,
            attention_kernels.Job(
                parts, people, frames * joints, depth, channels, count, split, size, *tensors
            ),
        )

    @staticmethod
    def forward(ctx: Any, x: Tensor, query: Tensor, keys: Tensor, values: Tensor, split: int) -> Tensor:
        out = torch.empty_like(x)
        _Attend.launch(attention_kernels.forward, split, query, keys, values, x, out)
        ctx.save_for_backward(query, keys, values)
        ctx.split = split
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        saved, grad_out = ctx.saved_tensors, grad_out.contiguous()
        grads = [torch.empty_like(tensor) for tensor in saved]
        _Attend.launch(attention_kernels.backward, ctx.split, *saved, grad_out, None, *grads)
        return grad_out, *grads, None
