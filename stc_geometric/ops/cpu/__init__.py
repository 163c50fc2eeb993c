"""The back end for float32 on the CPU: fused kernels, written in Numba.

``vectors`` and ``product`` are the building blocks, ``*_kernels`` the compiled code, and the other modules
give it memory and connect it to autograd.
"""

import numba

from stc_geometric.ops.cpu.convolutions import graph_conv, pointwise, temporal_conv
from stc_geometric.ops.cpu.curves import attend, nearest_joints, trace_curves
from stc_geometric.ops.cpu.topology import mix_channels

AVAILABLE = not numba.config.DISABLE_JIT

__all__ = [
    "attend",
    "graph_conv",
    "mix_channels",
    "nearest_joints",
    "pointwise",
    "temporal_conv",
    "trace_curves",
]
