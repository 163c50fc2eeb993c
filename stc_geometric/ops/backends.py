"""The one place that chooses between an operator's plain form and a kernel, on any device.

A back end is a module with some of the functions of :mod:`~stc_geometric.ops.plain`, under the same names and
with the same arguments, whose shapes have been checked. Each returns ``None`` for a case that it does not serve.
A module that cannot run at all sets ``AVAILABLE = False``.
"""

import importlib
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import Parameter
from torch.utils._pytree import tree_map_only

BACKENDS = {("cpu", torch.float32): "stc_geometric.ops.cpu"}  # each is imported on first use
EXPORTED = "stc_geometric.ops.exported"  # for ONNX, on any device

WORTHWHILE = 4 * 10**8  # multiply-adds in one layer, over a whole job, that repay loading the kernels
REPEATS = {True: 128, False: 4}  # how often a call outside any job is taken to recur, by whether it trains

_choice: ContextVar[bool | None] = ContextVar("kernels", default=None)


@contextmanager
def kernels(enabled: bool | None = True) -> Iterator[None]:
    """Turns the fused CPU kernels on or off, in this thread, for forward passes made inside the block.

    The kernels compute the same functions as the plain operators, up to rounding. They compile on first use
    and are then cached on disk. They serve float32 on the CPU: other devices and types, tracing,
    ``torch.compile``, ``torch.func`` and forward-mode gradients always get the plain operators. Second
    derivatives need those too. Under autocast they return float32, and round the factors of large products to
    bfloat16 on a CPU with AMX.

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


def eager_device(x: Tensor) -> str:
    """The type of device that ``x`` is on, or ``""`` if anything is recording or transforming the operators."""
    if torch.compiler.is_compiling() or torch.jit.is_tracing() or type(x) not in (Tensor, Parameter):
        return ""
    if torch._C._are_functorch_transforms_active() or torch._C._len_torch_dispatch_stack():
        return ""
    device, tangents = "cpu" if x.is_cpu else x.device.type, forward_ad._current_level >= 0
    return "" if tangents or x.is_meta else device


def _is_exporting() -> bool:
    return (torch.jit.is_tracing() or torch.compiler.is_exporting()) and torch.onnx.is_in_onnx_export()


@cache
def _load(name: str) -> Any:
    module = importlib.import_module(name)
    return module if getattr(module, "AVAILABLE", True) else None


def _backend(x: Tensor, channels: int) -> Any:
    name = BACKENDS.get((eager_device(x), x.dtype))
    if name is None or x.dim() != 4 or x.numel() == 0:
        return None
    if (wanted := _choice.get()) is None:
        people, frames, joints, width = x.shape
        wanted = _repays(people * frames * REPEATS[torch.is_grad_enabled()], joints, max(width, channels))
    return _load(name) if wanted else None


def uses_kernels(x: Tensor, channels: int = 0) -> bool:
    """Whether an operator from ``x [N, T, V, C]`` to that many channels would now go to a back end."""
    return _backend(x, channels) is not None


def dispatch[Result](plain: Callable[..., Result], x: Tensor, *arguments: Any, channels: int = 0) -> Result:
    """Computes ``plain(x, *arguments)``, whose result has that many channels, by a kernel if one serves."""
    backend = _load(EXPORTED) if _is_exporting() else _backend(x, channels)
    kernel = getattr(backend, plain.__name__, None)
    if kernel is not None and torch.is_autocast_enabled("cpu"):  # torch's layers have rounded some
        arguments = tree_map_only(Tensor, lambda t: t.to(x.dtype) if t.is_floating_point() else t, arguments)
    result = None if kernel is None else kernel(x, *arguments)
    return plain(x, *arguments) if result is None else result
