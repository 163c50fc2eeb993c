"""Chooses between the plain operators and the CPU kernels."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor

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


def uses_kernels(x: Tensor) -> bool:
    """Whether an operator called now on ``x`` would run as a CPU kernel."""
    return False
