"""Summing weighted messages without a tensor that holds one per edge."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import Function

from stc_geometric.ops.backends import eager_device


def can_sum_edges(x: Tensor, weight: Tensor | None) -> bool:
    """Whether :func:`sum_edges` serves these tensors. It has no gradient for the edges' weights."""
    learned = weight is not None and weight.requires_grad
    plain = eager_device(x) == "cpu" and not torch.is_autocast_enabled("cpu")
    return plain and x.dtype in (torch.float, torch.double) and x.numel() > 0 and not learned


def sum_edges(x: Tensor, source: Tensor, target: Tensor, weight: Tensor | None, nodes: int) -> Tensor:
    """``out[..., target[e], :] += weight[e] * x[..., source[e], :]``, for an ``out`` of ``nodes`` rows."""
    return _SumEdges.apply(x, source, target, None if weight is None else weight.to(x.dtype), nodes)


def _order(target: Tensor, nodes: int) -> Tensor:
    if nodes <= 2**16:  # NumPy sorts 16-bit keys in linear time
        return torch.from_numpy(target.numpy().astype("uint16").argsort(kind="stable"))
    return target.int().argsort(stable=True)


class _SumEdges(Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, source: Tensor, target: Tensor, weight: Tensor | None, nodes: int
    ) -> Tensor:
        ctx.save_for_backward(source, target, weight)
        ctx.rows = rows = x.size(-2)
        order = _order(target, nodes)
        counts = torch.bincount(target, minlength=nodes)
        source, weight = (
            source.index_select(0, order),
            None if weight is None else weight.index_select(0, order),
        )
        if (copies := x.shape[:-2].numel()) > 1:
            source = (source + torch.arange(0, copies * rows, rows)[:, None]).flatten()
            counts, weight = counts.repeat(copies), None if weight is None else weight.repeat(copies)
        table, starts = x.detach().reshape(-1, x.size(-1)), counts.cumsum(0) - counts
        out = F.embedding_bag(source, table, starts, mode="sum", per_sample_weights=weight)
        return out.resize_(*x.shape[:-2], nodes, x.size(-1))  # autograd forbids changing a view in place

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        source, target, weight = ctx.saved_tensors
        return _SumEdges.apply(grad.contiguous(), target, source, weight, ctx.rows), None, None, None, None
