"""The tensor functions that the layers spend their time in. Activations are ``[N, T, V, C]`` throughout."""

from stc_geometric.ops import threads  # noqa: F401 (it registers a hook)
from stc_geometric.ops.backends import kernels, kernels_for, prefer_kernels, uses_kernels
from stc_geometric.ops.convolutions import graph_conv, pointwise, temporal_conv
from stc_geometric.ops.curves import attend, nearest_joints, trace_curves
from stc_geometric.ops.edges import can_sum_edges, sum_edges
from stc_geometric.ops.plain import finish, join, linear, mix_joints, pool_curves
from stc_geometric.ops.topology import topology_conv

__all__ = [
    "attend",
    "can_sum_edges",
    "finish",
    "graph_conv",
    "join",
    "kernels",
    "kernels_for",
    "linear",
    "mix_joints",
    "nearest_joints",
    "pointwise",
    "pool_curves",
    "prefer_kernels",
    "sum_edges",
    "temporal_conv",
    "topology_conv",
    "trace_curves",
    "uses_kernels",
]
