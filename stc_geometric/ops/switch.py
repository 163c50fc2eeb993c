"""Chooses between the plain operators and the CPU kernels."""

import importlib
import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from types import ModuleType

import torch
from torch import Tensor
from torch.nn import Parameter

from stc_geometric.errors import InputError

WORTHWHILE = 4 * 10**8  # multiply-adds in one layer, over a whole job, that repay loading the kernels
REPEATS = {True: 128, False: 4}  # how often a call outside any job is taken to recur, by whether it trains

_choice: ContextVar[bool | None] = ContextVar("kernels", default=None)


@contextmanager
def kernels(enabled: bool | None = True) -> Iterator[None]:
    """Turns the fused CPU kernels on or off, in this thread, for forward passes made inside the block.

    The kernels compute the same functions as the plain operators, up to rounding. They compile on first use
    and are then cached on disk. They serve float32 on the CPU: other devices and types, autocast, tracing,
    ``torch.compile`` and ``torch.func`` always get the plain operators. Second derivatives need those too.

    Args:
        enabled: ``None`` is the default state, in which large inputs and ``for_inference()`` copies use the
            kernels. It never depends on earlier calls, so results repeat exactly.

    Example:
        >>> from stc_geometric import ops
        >>> with ops.kernels(False):
        ...     ops.uses_kernels(torch.ones(64, 64, 25, 64))
        False
    """
    token = _choice.set(enabled)
    try:
        yield
    finally:
        _choice.reset(token)


def kernels_for(frames: float, joints: int, width: int = 64) -> AbstractContextManager[None]:
    """Turns the kernels on for a job that repays loading them, and off for another. An earlier choice stands.

    Args:
        frames: How many frames pass through the network in all: clips x people x frames x epochs.
        joints: The joints in each frame.
        width: The channels of the network's first layers.
    """
    choice = _choice.get()
    return kernels(_repays(frames, joints, width) if choice is None else choice)


def prefer_kernels() -> AbstractContextManager[None]:
    """:func:`kernels_for` a job without end, such as serving a model."""
    return kernels_for(math.inf, 1)


def _repays(frames: float, joints: int, width: int) -> bool:
    """A layer mixes each joint's channels, and each channel's joints."""
    return frames * joints * width * (width + joints) >= WORTHWHILE


def is_eager(x: Tensor) -> bool:
    """Whether ``x`` is an ordinary CPU tensor, and nothing is recording or transforming the operators."""
    return (
        not torch.compiler.is_compiling()
        and not torch.jit.is_tracing()
        and type(x) in (Tensor, Parameter)
        and x.is_cpu
        and not torch.is_autocast_enabled("cpu")
        and not torch._C._are_functorch_transforms_active()
        and not torch._C._len_torch_dispatch_stack()
    )


def uses_kernels(x: Tensor, channels: int = 0) -> bool:
    """Whether an operator from ``x [N, T, V, C]`` to that many channels would now run as a kernel."""
    if not is_eager(x) or x.dtype is not torch.float32 or x.dim() != 4 or x.numel() == 0:
        return False
    if (choice := _choice.get()) is not None:
        return choice
    people, frames, joints, width = x.shape
    return _repays(people * frames * REPEATS[torch.is_grad_enabled()], joints, max(width, channels))


@cache
def cpu() -> ModuleType:
    """The kernels. Numba is imported here, on first use."""
    return importlib.import_module("stc_geometric.ops.cpu")


def check_shape(name: str, tensor: Tensor, axes: str, expected: Sequence[int | None]) -> None:
    """Refuses a tensor of another shape. ``None`` admits any size."""
    shape = tensor.shape
    if len(shape) == len(expected):
        for size, wanted in zip(shape, expected, strict=True):
            if wanted is not None and size != wanted:
                break
        else:
            return
    sizes = ", ".join("any" if size is None else str(size) for size in expected)
    raise InputError(f"expected {name} as [{axes}] = [{sizes}], received {list(shape)}.")
