"""Runs a frozen network on a small input without the Python between its kernels, as a CUDA graph does on a GPU.

One pass is recorded with its tensors, which become the buffers of later passes of that shape.
"""

import threading
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch.overrides import TorchFunctionMode

from stc_geometric.ops.backends import uses_kernels
from stc_geometric.ops.checks import can_bypass

MOST_VALUES = 2**18  # people x frames x joints x width; above it, the kernels take nearly all the time
SHAPES = 4  # that are kept
_KNOWN = ("stc_geometric.", "torch.nn.", "torch_geometric.nn.")  # whose layers branch on shapes alone

recording: ContextVar[Tape | None] = ContextVar("recording", default=None)


def _tensors(value: Any) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors(item)]
    return [value] if isinstance(value, Tensor) else []


def _refill(outputs: list[Tensor], call: Callable[[], Any]) -> None:
    for output, result in zip(outputs, _tensors(call()), strict=True):
        output.copy_(result)


class Tape(TorchFunctionMode):
    """The steps of one pass. Torch's are noticed here, and a back end adds those of its kernels."""

    def __init__(self, function: Callable[[Tensor], Tensor], x: Tensor) -> None:
        super().__init__()
        self.steps: list[Callable[[], object]] = []
        token = recording.set(self)
        try:
            with torch.inference_mode(False), torch.no_grad():
                self._input = x.clone(memory_format=torch.contiguous_format)
                with self:
                    self._output = function(self._input)
        finally:
            recording.reset(token)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = (call := partial(func, *args, **kwargs or {}))()
        if (outputs := _tensors(result)) and func not in (torch.empty, torch.empty_like):
            if outputs[0].untyped_storage().data_ptr() not in {
                tensor.untyped_storage().data_ptr() for tensor in _tensors(args)
            }:
                self.steps.append(partial(_refill, outputs, call))
            elif result is args[0] and func.__name__.endswith("_"):  # in place; a view needs no step
                self.steps.append(call)
        return result

    def play(self, x: Tensor) -> Tensor:
        with torch.inference_mode():
            self._input.copy_(x)
            for step in self.steps:
                step()
        return self._output.clone()


class Replay:
    """Keeps a model's tapes, and drops them when any of its attributes, weights or hooks is replaced."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tapes: dict[tuple[int, ...], Tape | None] = {}
        self._tables: list[dict[Any, Any]] = []
        self._empty: list[dict[Any, Any]] = []  # hooks, mostly
        self._weights: list[Tensor] = []
        self._state: list[int] | None = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Replay, ()

    def __call__(self, model: Module, function: Callable[[Tensor], Tensor], x: Tensor, width: int) -> Tensor:
        """``function(x)``, which runs ``model`` on ``[P, T, V, C]``. A shape is recorded when it recurs."""
        fused = uses_kernels(x) and not torch.is_autocast_enabled("cpu")
        small = fused and x.numel() // x.size(3) * width <= MOST_VALUES
        differentiates = torch.is_grad_enabled() and any(t.requires_grad for t in (x, *model.parameters()))
        if not small or differentiates or not can_bypass(model, type(model)) or not self._lock.acquire(False):
            return function(x)
        try:
            tape = self._tape(model, function, x)
            return function(x) if tape is None else tape.play(x)
        finally:
            self._lock.release()

    def _tape(self, model: Module, function: Callable[[Tensor], Tensor], x: Tensor) -> Tape | None:
        if self._state != self._identities():
            self._watch(model)
        if not self._is_plain:
            return None
        key = (*x.shape, torch.get_num_threads())
        self._tapes[key] = (self._tapes.pop(key) or Tape(function, x)) if key in self._tapes else None
        if len(self._tapes) > SHAPES:
            del self._tapes[next(iter(self._tapes))]
        return self._tapes[key]

    def _watch(self, model: Module) -> None:
        modules = list(model.modules())
        self._is_plain = all(
            type(m).__module__.startswith(_KNOWN) and can_bypass(m, type(m)) and not m.training
            for m in modules
        )
        tables = [vars(module) for module in modules]
        tables += [value for table in tables for value in table.values() if isinstance(value, dict)]
        self._tables, self._empty = list(filter(None, tables)), [table for table in tables if not table]
        self._weights = [*model.parameters(), *model.buffers()]
        self._alive = [list(table.values()) for table in self._tables]  # so that no identity is reused
        self._tapes, self._state = {}, self._identities()

    def _identities(self) -> list[int]:
        values = chain.from_iterable(map(dict.values, self._tables))
        return [any(self._empty), *map(id, values), *map(Tensor.data_ptr, self._weights)]
