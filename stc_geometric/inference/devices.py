"""Choosing the device to compute on, and its arithmetic."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from stc_geometric.errors import InputError


def resolve_device(name: torch.device | str) -> torch.device:
    """Turns ``--device`` into a device that exists."""
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(str(name).lower())
    except RuntimeError:
        device = torch.device("meta")
    if device.type not in ("cpu", "cuda"):
        raise InputError(f"unknown device {name!r}. Use auto, cpu, cuda or cuda:N.")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"no device {name!r}: torch sees {torch.cuda.device_count()} GPUs. Use --device cpu."
        )
    return device


class _FullPrecision:
    """Turns off the process-wide switches that round float32 products, for as long as any thread is inside."""

    def __init__(self) -> None:
        backends: Any = torch.backends
        self._switches = (
            backends.cudnn.conv,
            backends.cuda.matmul,
            backends.mkldnn.conv,
            backends.mkldnn.matmul,
        )
        self._lock = threading.Lock()
        self._users = 0
        self._before: list[str] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._before = [switch.fp32_precision for switch in self._switches]
                self._set(["ieee"] * len(self._switches))
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._set(self._before)

    def _set(self, values: list[str]) -> None:
        for switch, value in zip(self._switches, values, strict=True):
            switch.fp32_precision = value


_full_precision = _FullPrecision()


@contextmanager
def float32(device: torch.device) -> Iterator[None]:
    """Computes without gradients in true float32: no autocast, and no TF32, which is cuDNN's default."""
    with torch.no_grad(), torch.autocast(device.type, enabled=False), _full_precision:
        yield
