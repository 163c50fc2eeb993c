"""The tensor functions that the layers spend their time in. Activations are ``[N, T, V, C]`` throughout."""

from stc_geometric.ops.convolutions import graph_conv, pointwise, temporal_conv
from stc_geometric.ops.curves import attend, follow, nearest_joints, pool_curves, score_steps, walk
from stc_geometric.ops.plain import finish, mix_joints
from stc_geometric.ops.switch import kernels, prefer_kernels, uses_kernels

__all__ = [
    "attend",
    "finish",
    "follow",
    "graph_conv",
    "kernels",
    "mix_joints",
    "nearest_joints",
    "pointwise",
    "pool_curves",
    "prefer_kernels",
    "score_steps",
    "temporal_conv",
    "uses_kernels",
    "walk",
]
