"""Fused float32 CPU kernels, written in Numba. Importing this package imports Numba.

``vectors`` and ``product`` are the building blocks, ``*_kernels`` the compiled code, and the other modules
give it memory and connect it to autograd. The callers in :mod:`stc_geometric.ops` have checked all shapes.
"""

from stc_geometric.ops.cpu.convolutions import convolve
from stc_geometric.ops.cpu.curves import attend, nearest_joints, trace_curves

__all__ = ["attend", "convolve", "nearest_joints", "trace_curves"]
