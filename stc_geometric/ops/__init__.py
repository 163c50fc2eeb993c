"""The tensor functions that the layers spend their time in. Activations are ``[N, T, V, C]`` throughout."""

from stc_geometric.ops.convolutions import graph_conv, pointwise, temporal_conv
from stc_geometric.ops.curves import attend, nearest_joints, trace_curves
from stc_geometric.ops.plain import finish, mix_joints, pool_curves
from stc_geometric.ops.switch import kernels, prefer_kernels, uses_kernels

__all__ = [
    "attend",
    "finish",
    "graph_conv",
    "kernels",
    "mix_joints",
    "nearest_joints",
    "pointwise",
    "pool_curves",
    "prefer_kernels",
    "temporal_conv",
    "trace_curves",
    "uses_kernels",
]
