"""Reads and checks the forms in which a layer is given its edges."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.typing import SparseTensor

from stc_geometric.errors import InputError


class Edges(NamedTuple):
    """``graph`` is ``edge_index [2, E]`` or a dense adjacency. ``size`` is its sources and targets, if known."""

    graph: Tensor
    type: Tensor | None
    weight: Tensor | None
    size: tuple[int | None, int | None]


def read_edges(graph: Any, edge_type: Tensor | None, edge_weight: Tensor | None) -> Edges:
    """Lists the entries of a sparse matrix, in its own order. Its rows are the targets, as everywhere in PyG."""
    if isinstance(graph, EdgeIndex):
        return Edges(graph.as_tensor(), edge_type, edge_weight, graph.sparse_size())
    if isinstance(graph, SparseTensor):
        (target, source, values), (targets, sources) = graph.coo(), graph.sparse_sizes()
    elif not isinstance(graph, Tensor):
        raise InputError(
            f"expected edge_index or an adjacency as a tensor, received a {type(graph).__name__}."
        )
    elif graph.layout == torch.strided:
        sizes = (graph.size(-1), graph.size(-2)) if graph.dim() > 2 else (None, None)
        return Edges(graph, edge_type, edge_weight, sizes)
    else:
        indices, values = _entries(graph, ordered=edge_type is not None or edge_weight is not None)
        (*taps, target, source), (targets, sources) = indices, graph.shape[-2:]
        if taps and edge_type is not None:
            raise InputError("an adjacency [K, V, V] holds the types of its edges: leave out edge_type.")
        edge_type = taps[0] if taps else edge_type
    if (
        values is not None
        and edge_type is None
        and not values.is_floating_point()
        and values.dtype != torch.bool
    ):
        edge_type = values
    elif values is not None:
        _check_length("edge_weight", edge_weight, len(values))
        edge_weight = values if edge_weight is None else edge_weight * values
    return Edges(torch.stack([source, target]), edge_type, edge_weight, (sources, targets))


def _entries(matrix: Tensor, ordered: bool) -> tuple[Tensor, Tensor]:
    """Repeated entries stay apart, since two nodes may be joined by edges of several types."""
    if matrix.dim() not in (2, 3) or matrix.dense_dim():
        raise InputError(
            f"expected a sparse adjacency as [V, V] or [K, V, V] of numbers, received {list(matrix.shape)}."
        )
    if matrix.layout == torch.sparse_csc and matrix.dim() == 2:
        indices, values = _entries(matrix.t(), ordered)
        return indices.flip(0), values
    matrix = matrix.to_sparse_coo()
    if matrix.is_coalesced():
        return matrix.indices(), matrix.values()
    if not matrix.requires_grad:
        return matrix._indices(), matrix._values()
    if ordered:
        raise InputError(
            "torch gives gradients only to a coalesced matrix: call coalesce(), or use edge_weight."
        )
    return _entries(matrix.coalesce(), ordered)


def check_edges(edges: Edges, x: Tensor, targets: int, taps: int) -> None:
    """Refuses edges that do not lead from the nodes of ``x [..., V, C]`` to that many targets."""
    graph, sources = edges.graph, x.size(-2)
    if graph.dim() > 2:
        expected = [*x.shape[:-2][: graph.dim() - 3], taps, targets, sources]
        if list(graph.shape) != expected:
            raise InputError(
                f"expected the adjacency as [K, V, V], after any first axes of x, = {expected} for "
                f"x {list(x.shape)} as [..., V, C], received {list(graph.shape)}."
            )
        if edges.type is not None or edges.weight is not None:
            raise InputError("a dense adjacency holds its edges' types and weights: leave them out.")
        return
    if graph.dim() != 2 or graph.size(0) != 2 or graph.is_floating_point():
        raise InputError(
            f"expected edge_index [2, E] or an adjacency [K, V, V], received {list(graph.shape)}."
        )
    if edges.type is None and taps > 1:
        raise InputError(
            "edge_type is missing. The DilatedAdjacency transform sets it, and a sparse matrix may hold it as integers."
        )
    _check_length("edge_type", edges.type, graph.size(1))
    _check_length("edge_weight", edges.weight, graph.size(1))
    if edges.type is not None and edges.type.is_floating_point():
        raise InputError("expected integers as edge_type. The order is edge_index, edge_type, edge_weight.")
    if graph.size(1) and not torch.compiler.is_compiling():
        nodes = f"nodes in edge_index, for x {list(x.shape)} as [..., V, C],"
        _check_range(graph if sources == targets else graph[0], sources, nodes)
        if sources != targets:
            _check_range(graph[1], targets, "targets in edge_index")
        if edges.type is not None:
            _check_range(edges.type, taps, f"edge_type, for kernel_size {taps},")


def _check_length(name: str, values: Tensor | None, edges: int) -> None:
    if values is not None and list(values.shape) != [edges]:
        raise InputError(f"expected {name} as [{edges}], received {list(values.shape)}.")


def _check_range(values: Tensor, size: int, what: str) -> None:
    low, high = torch.aminmax(values)
    if not values.is_cpu:  # reading the result would make the host wait for the device
        torch._assert_async((low >= 0) & (high < size), f"expected {what} from 0 to {size - 1}.")
    elif int(low) < 0 or int(high) >= size:
        raise InputError(f"expected {what} from 0 to {size - 1}, received {int(low)} to {int(high)}.")
