"""The kernels of graph convolution with a graph for each channel, as a differentiable operator."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.autograd.function import Function, once_differentiable

from stc_geometric.ops.cpu import topology_kernels
from stc_geometric.ops.cpu.launch import count_parts, divide, empty, run, serves
from stc_geometric.ops.cpu.vectors import LANES

# fmt: off


def mix_channels(x: Tensor, weight: Tensor, bias: Tensor, graphs: Tensor, mixture: Tensor) -> Tensor | None:
    if not serves(x, weight, bias, graphs, mixture):
        return None
    return _MixChannels.apply(x.contiguous(), graphs.contiguous(), _by_block(weight), _by_block(bias[..., None]),
                              _by_block(mixture), weight.size(1))


def _by_block(values: Tensor) -> Tensor:
    """``[K, out, D]`` as ``[blocks, K, LANES, D]``, with zeros for the channels that fill the last block."""
    return F.pad(values, (0, 0, 0, -values.size(1) % LANES)).unflatten(1, (-1, LANES)).transpose(0, 1).contiguous()


def _job(x: Tensor, graphs: Tensor, weight: Tensor, bias: Tensor, mixture: Tensor, channels: int,
         backward: bool) -> topology_kernels.Job:
    (people, frames, joints, in_channels), (blocks, taps, _, rank) = x.shape, mixture.shape
    work = people * frames * joints * taps * channels * (in_channels + joints)
    parts = count_parts(people if backward else people * blocks, work)
    return topology_kernels.Job(
        parts=parts, people=people, frames=frames, joints=joints, in_channels=in_channels, channels=channels,
        blocks=blocks, taps=taps, rank=rank, x=x, graphs=graphs, weight=weight, bias=bias, mixture=mixture,
        flipped_weight=weight.flatten(1, 2).mT.contiguous(), flipped_mixture=mixture.mT.contiguous(),
        **divide("scratch", parts, topology_kernels.scratch(frames, joints, taps, backward)))


class _MixChannels(Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, graphs: Tensor, weight: Tensor, bias: Tensor, mixture: Tensor,
                channels: int) -> Tensor:
        ctx.save_for_backward(x, graphs, weight, bias, mixture)
        out = empty(*x.shape[:3], channels)
        run(topology_kernels.forward, _job(x, graphs, weight, bias, mixture, channels, False)._replace(out=out))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        x, graphs, weight, bias, mixture = ctx.saved_tensors
        job = _job(x, graphs, weight, bias, mixture, grad_out.size(3), True)
        grads = [like.new_zeros(job.parts, *like.shape) for like in (weight, bias, job.flipped_mixture)]
        job = job._replace(
            grad_out=grad_out.contiguous(), grad_x=torch.zeros_like(x), grad_graphs=torch.zeros_like(graphs),
            grad_weight=grads[0], grad_bias=grads[1], grad_flipped_mixture=grads[2])
        run(topology_kernels.backward, job)
        return job.grad_x, job.grad_graphs, grads[0].sum(0), grads[1].sum(0), grads[2].sum(0).mT, None
