"""Centres of a graph and distances from them, in time and memory linear in its edges."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csgraph, csr_array
from torch import Tensor

from stc_geometric.skeleton.skeleton import Skeleton

EXACT_CENTER_NODES = 1000  # a larger piece with loops gets an estimated centre


def undirected(edge_index: Tensor, num_nodes: int) -> csr_array:
    """The symmetric Boolean adjacency matrix, without self-loops or repeats."""
    first, second = edge_index.cpu().numpy()
    apart = first != second
    graph = select(first[apart], second[apart], num_nodes)
    return (graph + graph.T).tocsr()


def select(rows: np.ndarray, columns: np.ndarray, size: int) -> csr_array:
    """The square Boolean matrix that is true at the given entries."""
    entries = rows.astype(np.int32), columns.astype(np.int32)
    return csr_array((np.ones(len(rows), bool), entries), shape=(size, size))


def depths(graph: csr_array, centers: Sequence[int] = ()) -> np.ndarray:
    """Each node's hops from the centre of its piece: one of ``centers``, or else the piece's own."""
    if graph.shape[0] == 0:
        return np.zeros(0, np.int64)
    _, piece = csgraph.connected_components(graph, directed=False)
    given = np.asarray(centers, np.int64)
    if len(np.unique(piece[given])) == piece.max() + 1:
        return _hops(graph, given)
    found = _piece_centers(graph, piece)
    found[piece[given]] = given
    return _hops(graph, found)


def parents(skeleton: Skeleton) -> list[int]:
    """Each joint's neighbour towards the centre: the lowest if there are several, and itself for a centre.

    Example:
        >>> parents(Skeleton(["shoulder", "elbow", "wrist"], [(0, 1), (1, 2)], center=0))
        [0, 0, 1]
    """
    graph = undirected(skeleton.edge_index, skeleton.num_joints)
    depth = depths(graph, () if skeleton.center is None else [skeleton.center])
    joint, neighbor = graph.nonzero()
    inward = depth[neighbor] < depth[joint]
    parent = np.where(depth == 0, np.arange(len(depth)), len(depth))
    np.minimum.at(parent, joint[inward], neighbor[inward])
    return parent.tolist()


def _hops(graph: csr_array, sources: np.ndarray) -> np.ndarray:
    return csgraph.dijkstra(graph, indices=sources, unweighted=True, min_only=True).astype(np.int64)


def _least(values: np.ndarray, piece: np.ndarray) -> np.ndarray:
    """The node with the least value in each piece; the lowest such node on a tie."""
    order = np.lexsort((values, piece))
    return order[np.unique(piece[order], return_index=True)[1]]


def _piece_centers(graph: csr_array, piece: np.ndarray) -> np.ndarray:
    # The middle of a double breadth-first search, for all pieces at once. On a tree that is the exact centre.
    from_any = _hops(graph, _least(np.zeros_like(piece), piece))
    from_end = _hops(graph, _least(-from_any, piece))
    from_other_end = _hops(graph, _least(-from_end, piece))
    centers = _least(np.maximum(from_end, from_other_end), piece)

    nodes = np.bincount(piece)
    edges = np.bincount(piece, np.diff(graph.indptr)) // 2
    order, ends = np.argsort(piece, kind="stable"), np.cumsum(nodes)
    grouped = graph[order][:, order]
    for index in np.flatnonzero((edges >= nodes) & (nodes <= EXACT_CENTER_NODES)):
        span = slice(ends[index] - nodes[index], ends[index])
        distances = csgraph.dijkstra(grouped[span, span], unweighted=True)
        centers[index] = order[span][distances.max(1).argmin()]
    return centers
