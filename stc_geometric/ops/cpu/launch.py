"""Compiles kernels, caches them on disk, and runs them on torch's own threads."""

import ctypes
import hashlib
import os
from array import array
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba import types
from torch import Tensor

from stc_geometric.ops.cpu.vectors import INT64, OPTIONS, helper, instruction

PART_WORK = 2**17  # multiply-adds that are worth waking a thread for

# Numba notices changes only to a kernel's own file, so the cache's names carry a digest of all of them.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]

_CPU = torch.device("cpu")
_Serial = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)

# A second thread pool would spin against torch's, so kernels run in the OpenMP runtime that torch has loaded.
_parallel = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
if _parallel is not None:
    _parallel.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)
    _parallel.restype = None


def compiled(function: Callable[..., None], signature: Any) -> Any:
    """Loads a kernel from the disk cache, or compiles it."""
    function.__qualname__ = f"{function.__name__}_{_DIGEST}"
    try:
        return numba.cfunc(signature, cache=True, **OPTIONS)(function)
    except (RuntimeError, OSError):  # nowhere to write the cache
        return numba.cfunc(signature, **OPTIONS)(function)


@cache
def _kernel(function: Callable[..., None], fields: tuple[str, ...]) -> Any:
    """A kernel takes a job, which it sees as a record of integers, and the number of the part to do."""
    record = np.dtype([(name, np.int64) for name in ("taken", "kernel", *fields)])
    return compiled(function, types.void(numba.from_dtype(record), types.int64))


def address(tensor: Tensor | None) -> int:
    """Where a contiguous tensor starts, in floats; 0 for none. The caller keeps the tensor alive."""
    return 0 if tensor is None else tensor.data_ptr() >> 2


def empty(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Uninitialised memory for a kernel, whatever torch's default type and device are."""
    return torch.empty(shape, dtype=dtype, device=_CPU)


def count_parts(items: int, work: int) -> int:
    """Into how many parts to split ``items``. It depends on shapes and torch's thread count only."""
    return max(1, min(torch.get_num_threads(), items, work // PART_WORK))


def run(kernel: Callable[..., None], job: Any, serial: bool = False) -> None:
    """Runs a kernel on each of ``job.parts``. Results depend on the parts, not on who takes them."""
    function = _kernel(kernel, job._fields).address
    values = array("q", (0, function, *job))
    start = values.buffer_info()[0]
    if serial or job.parts == 1:
        _Serial(function)(start, 0)
    elif _parallel is not None:  # always the whole team: OpenMP would end and restart the threads left out
        _parallel(_worker().address, start, torch.get_num_threads(), 0)
    else:
        helpers = [_pool(os.getpid()).submit(_worker().ctypes, start) for _ in range(job.parts - 1)]
        try:
            _worker().ctypes(start)
        finally:
            wait(helpers)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads for a torch without GNU OpenMP. A forked process needs its own."""
    return ThreadPoolExecutor()


@instruction(types.boolean(types.voidptr))
def _do_next_part(builder: Any, job: Any) -> Any:
    taken, kernel, parts = (
        builder.gep(builder.bitcast(job, INT64.as_pointer()), [INT64(i)]) for i in range(3)
    )
    part = builder.atomic_rmw("add", taken, INT64(1), "monotonic")
    found = builder.icmp_signed("<", part, builder.load(parts))
    with builder.if_then(found):
        signature = ir.FunctionType(ir.VoidType(), [job.type, INT64])
        builder.call(builder.inttoptr(builder.load(kernel), signature.as_pointer()), [job, part])
    return found


def _work(job: Any) -> None:
    while _do_next_part(job):
        pass


@cache
def _worker() -> Any:
    return compiled(_work, types.void(types.voidptr))


@helper
def share(items: int, part: int, parts: int) -> tuple[int, int]:
    """The range of items that belongs to a part."""
    return items * part // parts, items * (part + 1) // parts
