"""The taps of a graph kernel as sparse matrices. Entry ``[i, j]`` is the edge from ``j`` to ``i``."""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array

from stc_geometric.errors import InputError
from stc_geometric.skeleton.topology import select

PARTITIONS = ("uniform", "distance", "distance*", "spatial", "gravity")
ALPHA = 0.001  # added to ST-GCN's degrees
MAX_PATHS = 500_000_000  # bounds the memory of one step outwards


def dilated_taps(
    graph: csr_array, depth: np.ndarray, dilation: int, kernel_size: int, exact_hops: bool = False
) -> list[csr_array]:
    """STC-Net's Eq. 11-12, from the farthest centripetal tap to the farthest centrifugal one."""
    distances = range(dilation, dilation * (kernel_size // 2) + 1, dilation)
    centripetal = _rings(_toward(graph, depth, np.less_equal), graph, distances)
    centrifugal = _rings(_toward(graph, depth, np.greater_equal), graph, distances)
    if exact_hops:
        exact = _rings(graph, graph, distances)
        centripetal = [ring.multiply(hops) for ring, hops in zip(centripetal, exact, strict=True)]
        centrifugal = [ring.multiply(hops) for ring, hops in zip(centrifugal, exact, strict=True)]
    return [_normalize(tap) for tap in (*reversed(centripetal), _identity(graph), *centrifugal)]


def partition_taps(graph: csr_array, partition: str, radii: np.ndarray) -> list[csr_array]:
    """ST-GCN's subsets of each neighbourhood. ``radii`` orders the nodes for the spatial strategies."""
    root = _identity(graph)
    if partition == "uniform":
        return [_normalize(root + graph, ALPHA)]
    if partition == "distance":
        return [_normalize(root, ALPHA), _normalize(graph, ALPHA)]
    if partition == "distance*":
        return [_normalize(graph, ALPHA) - _normalize(root, ALPHA)]
    level, nearer, farther = (_toward(graph, radii, order) for order in (np.equal, np.less, np.greater))
    return [_normalize(tap, ALPHA) for tap in (root + level, nearer, farther)]


def _identity(graph: csr_array) -> csr_array:
    return eye_array(graph.shape[0], dtype=bool, format="csr")


def _toward(graph: csr_array, rank: np.ndarray, order: np.ufunc) -> csr_array:
    """The edges for which ``order(rank of the source, rank of the target)`` holds."""
    target, source = graph.nonzero()
    keep = order(rank[source], rank[target])
    return select(target[keep], source[keep], graph.shape[0])


def _rings(first_step: csr_array, graph: csr_array, distances: range) -> list[csr_array]:
    """What each power of Eq. 11 adds to the one before. Boolean products apply the threshold λ."""
    ring, reached = first_step, first_step + _identity(graph)
    frontier, hops, rings = reached, 1, []
    degree = np.diff(graph.indptr)
    for distance in distances:
        while hops < distance and frontier.nnz:
            if (paths := int(degree[frontier.indices].sum())) > MAX_PATHS:
                raise InputError(
                    f"this graph has {paths:,} paths of {hops + 1} hops, over the limit of {MAX_PATHS:,}. "
                    "Use a smaller dilation or kernel size, or thin out its hubs."
                )
            frontier = ring = (frontier @ graph) > reached
            reached, hops = reached + ring, hops + 1
        rings.append(ring)
    return rings


def _normalize(tap: csr_array, alpha: float = 0.0) -> csr_array:
    """Divides by the roots of the row degree and the column degree. Empty rows stay empty."""
    tap = tap.astype(np.float64)
    left, right = (diags_array((np.maximum(tap.sum(axis), 1) + alpha) ** -0.5) for axis in (1, 0))
    return (left @ tap @ right).tocsr()
