"""The graph layer beside PyG's RGCNConv, and the adjacency transform at scale: python -m benchmarks.layers"""

import argparse
import os
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor
from torch.profiler import ProfilerActivity, profile
from torch_geometric.data import Batch, Data
from torch_geometric.nn import RGCNConv
from torch_geometric.utils import grid, to_undirected

from benchmarks.timing import parse, print_table
from stc_geometric import Skeleton
from stc_geometric.nn import DilatedSkeletonConv
from stc_geometric.transforms import DilatedAdjacency

CHANNELS = 64


def tree(nodes: int) -> Data:
    children = torch.arange(1, nodes)
    parents = (torch.rand(nodes - 1) * children).long()
    return Data(edge_index=to_undirected(torch.stack([children, parents])), num_nodes=nodes)


def mesh(side: int) -> Data:
    return Data(edge_index=grid(side, side)[0], num_nodes=side * side)


def skeletons(count: int) -> Data:
    one = DilatedAdjacency(2)(Data(edge_index=Skeleton.named("ntu25").edge_index, num_nodes=25))
    return Batch.from_data_list([one] * count)


def step(layer: torch.nn.Module, x: Tensor, edges: tuple[Tensor, ...], train: bool) -> None:
    with torch.set_grad_enabled(train):
        out = layer(x, *edges)
    if train:
        torch.autograd.grad(out, [x, *layer.parameters()], x.detach())


def peak_megabytes(function: Callable[[], None]) -> float:
    """The most that torch holds at once during the call, beyond what it held before."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        function()
    events = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    events.sort(key=lambda event: event.start_ns())
    return max(accumulate(event.nbytes() for event in events)) / 1e6


def convolutions(measure: Callable[..., dict[str, float]]) -> Iterator[list[str]]:
    graphs = {"1 skeleton": skeletons(1), **{f"{n:,} skeletons": skeletons(n) for n in (16, 64, 1024)}}
    graphs |= {f"tree of {n:,}": DilatedAdjacency(2)(tree(n)) for n in (10_000, 100_000)}
    ours, peer = DilatedSkeletonConv(CHANNELS, CHANNELS), RGCNConv(CHANNELS, CHANNELS, 3, root_weight=False)
    for name, data in graphs.items():
        x, edges = (
            torch.randn(data.num_nodes, CHANNELS, requires_grad=True),
            (data.edge_index, data.edge_type),
        )
        for train in (False, True):
            steps = {
                "ours": partial(step, ours, x, (*edges, data.edge_weight), train),
                "peer": partial(step, peer, x, edges, train),
            }
            times = measure(steps)
            yield [
                f"{name}, {'forward and backward' if train else 'forward'}",
                f"{data.num_edges:,}",
                *(f"{value * 1e3:.2f}" for value in times.values()),
                f"{times['peer'] / times['ours']:.1f}x",
                " / ".join(f"{peak_megabytes(function):.1f}" for function in steps.values()),
            ]


def adjacencies(measure: Callable[..., dict[str, float]]) -> Iterator[list[str]]:
    for name, data in (("random tree", tree(100_000)), ("mesh", mesh(317))):
        for dilation in (1, 2, 3):
            transform = partial(DilatedAdjacency(dilation), data)
            tracemalloc.start()
            edges, peak = transform().num_edges, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            seconds = measure({name: transform}, rounds=1)[name]
            yield [
                f"{name} of {data.num_nodes:,}, dilation {dilation}",
                f"{edges:,}",
                f"{seconds:.2f}",
                f"{peak / 1e6:.0f}",
            ]


def main() -> None:
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the profiler otherwise logs each start and stop
    parser = argparse.ArgumentParser(description=__doc__)
    _, measure = parse(parser, seconds=1.0)
    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads, {CHANNELS} channels, dilation 2\n")
    header = [
        "Graph",
        "Edges",
        "DilatedSkeletonConv, ms",
        "RGCNConv, ms",
        "Speed-up",
        "Peak MB, ours / PyG's",
    ]
    print_table(header, convolutions(measure))
    print_table(["DilatedAdjacency on", "Edges made", "Seconds", "Peak MB"], adjacencies(measure))


if __name__ == "__main__":
    main()
