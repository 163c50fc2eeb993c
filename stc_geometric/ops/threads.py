"""Torch's OpenMP runtime, made safe to fork. Importing :mod:`stc_geometric.ops` does that."""

import ctypes
import os

import torch

openmp = ctypes.CDLL(torch._C.__file__)  # its symbols include those of the libraries that it has loaded

# A forked child inherits GNU OpenMP's record of the parent's idle threads, but not the threads, and waits for
# them for ever. Ending them first lets both processes start new ones.
if hasattr(openmp, "omp_pause_resource_all") and hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lambda: openmp.omp_pause_resource_all(1))  # 1 is omp_pause_soft
elif hasattr(openmp, "GOMP_parallel"):  # before GCC 9 they cannot be ended, so the child does without
    os.register_at_fork(after_in_child=lambda: torch.set_num_threads(1))
