"""Choosing the device to compute on."""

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
