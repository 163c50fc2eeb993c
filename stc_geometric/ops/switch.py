"""Chooses between the plain operators and the CPU kernels."""

import importlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import ModuleType

import torch
from torch import Tensor
from torch.nn import Parameter

from stc_geometric.errors import InputError

# Without a choice, inputs with fewer numbers than this are not worth loading the kernels for.
TRAINING_SIZE = 2**16
INFERENCE_SIZE = 2**20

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


@contextmanager
def prefer_kernels() -> Iterator[None]:
    """Turns the kernels on for inputs of any size, unless the caller has turned them off."""
    with kernels(_choice.get() is not False):
        yield


def uses_kernels(x: Tensor, channels: int = 0) -> bool:
    """Whether an operator on ``x [N, T, V, C]``, with that many output channels, would now run as a kernel."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    if type(x) not in (Tensor, Parameter) or not x.is_cpu or x.dtype is not torch.float32 or x.dim() != 4:
        return False
    choice, size = _choice.get(), x.numel()
    if choice is None and size:
        least = TRAINING_SIZE if torch.is_grad_enabled() else INFERENCE_SIZE
        choice = max(size, size // x.size(3) * channels) >= least
    return bool(
        choice
        and size
        and not torch.is_autocast_enabled("cpu")
        and not torch._C._are_functorch_transforms_active()
        and not torch._C._len_torch_dispatch_stack()  # a mode such as FlopCounterMode must see the operators
    )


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
