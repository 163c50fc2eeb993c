"""Compiles kernels, caches them on disk, and runs them on torch's own threads."""

import ctypes
import hashlib
import os
from array import array
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
import numpy as np
import torch
from llvmlite import binding, ir
from numba import types
from numba.core import event
from torch import Tensor
from torch.nn import Parameter

from stc_geometric.ops.cpu import product
from stc_geometric.ops.cpu.vectors import INT64, LANES, OPTIONS, helper, instruction
from stc_geometric.ops.replay import recording
from stc_geometric.ops.threads import openmp
from stc_geometric.progress import logger

Address = Any  # a job holds a contiguous tensor or None here, and a kernel sees where it starts or 0
PART_WORK = 2**17  # multiply-adds that are worth waking a thread for

# Numba notices changes only to a kernel's own file, so the cache's names carry a digest of all of them.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:8]

_TENSORS = (Tensor, Parameter)
_CPU = torch.device("cpu")
_WORK = types.void(types.voidptr)
_Serial = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)

# A second thread pool would spin against torch's, so kernels run in the OpenMP runtime that torch has loaded.
_parallel = getattr(openmp, "GOMP_parallel", None)
if _parallel is not None:
    _parallel.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint)
    _parallel.restype = None


class _Notice(event.Listener):
    """Explains the wait, once, when a kernel was not in the cache."""

    given = False

    def on_start(self, _: Any) -> None:
        if not _Notice.given:
            _Notice.given = True
            logger.info(
                "Compiling the CPU kernels. This takes some seconds, and they are cached for later runs."
            )

    def on_end(self, _: Any) -> None: ...


@cache
def compiled(function: Callable[..., None], signature: Any) -> Any:
    """Loads a kernel from the disk cache, or compiles it."""
    function.__qualname__ = f"{function.__name__}_{_DIGEST}_{LANES}"
    with event.install_listener("numba:run_pass", _Notice()):
        try:
            return numba.cfunc(signature, cache=True, **OPTIONS)(function)
        except RuntimeError, OSError:  # nowhere to write the cache
            return numba.cfunc(signature, **OPTIONS)(function)


@cache
def linked(function: Callable[..., None], signature: Any) -> Any:
    """:func:`compiled`, for a function that calls the product."""
    binding.add_symbol(product.SYMBOL, compiled(product.multiply, product.SIGNATURE).address)
    return compiled(function, signature)


@cache
def _kernel(function: Callable[..., None], fields: tuple[str, ...]) -> Any:
    """A kernel takes a job, which it sees as a record of integers, and the number of the part to do."""
    record = np.dtype([(name, np.int64) for name in ("taken", "kernel", *fields)])
    return linked(function, types.void(numba.from_dtype(record), types.int64))


def serves(*tensors: Tensor | None) -> bool:
    """Whether kernels can read the memory of all these as floats."""
    for t in tensors:
        if not (t is None or (type(t) in _TENSORS and t.dtype is torch.float32 and t.is_cpu and t.numel())):
            return False
    return True


def empty(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Uninitialised memory for a kernel, whatever torch's default type and device are."""
    return torch.empty(shape, dtype=dtype, device=_CPU)


def divide(block: str, parts: int, sizes: dict[str, int], unit: int = LANES) -> dict[str, Any]:
    """Allocates a piece of each size for every part, and returns the job's fields that describe them.

    ``block`` holds the memory, and a part's piece is at ``job.NAME + part * job.BLOCK_size``. Pieces start on
    whole units, and an empty one is at 0.
    """
    fields, total = {}, 0
    for name, size in sizes.items():
        fields[name], total = total, total - (-size // unit) * unit
    memory = empty(parts, total)
    first = memory.data_ptr() >> 2
    for name, size in sizes.items():
        fields[name] = size and first + fields[name]
    return {**fields, block: memory, block + "_size": total}


def count_parts(items: int, work: int) -> int:
    """Into how many parts to split ``items``. It depends on shapes and torch's thread count only."""
    return max(1, min(torch.get_num_threads(), items, work // PART_WORK))


def run(kernel: Callable[..., None], job: Any, serial: bool = False) -> None:
    """Runs a kernel on each of ``job.parts``. Results depend on the parts, not on who takes them."""
    function = _kernel(kernel, job._fields).address
    fields = [
        0 if f is None else f if type(f) is int else f.data_ptr() >> 2 if isinstance(f, Tensor) else f
        for f in job
    ]
    launch = partial(_launch, array("q", [0, function, *fields]), job, serial)
    if (tape := recording.get()) is not None:
        tape.steps.append(launch)
    launch()


def _launch(values: array, job: Any, serial: bool) -> None:
    """``values`` points into the job's tensors, and starts with the number of parts taken and the kernel."""
    values[0], start = 0, values.buffer_info()[0]
    if serial or job.parts == 1:
        _Serial(values[1])(start, 0)
        return
    worker = compiled(_work, _WORK)
    if _parallel is not None:  # always the whole team: OpenMP would end and restart the threads left out
        _parallel(worker.address, start, torch.get_num_threads(), 0)
    else:
        helpers = [_pool(os.getpid()).submit(worker.ctypes, start) for _ in range(job.parts - 1)]
        try:
            worker.ctypes(start)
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


@helper
def share(items: int, part: int, parts: int) -> tuple[int, int]:
    """The range of items that belongs to a part."""
    return items * part // parts, items * (part + 1) // parts
