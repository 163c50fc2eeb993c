"""Tensors with a JSON header and a format version, in a safetensors file."""

from pathlib import Path
from typing import Any

import orjson
import safetensors
import safetensors.torch
from torch import Tensor

from stc_geometric.errors import InputError, check_format_version
from stc_geometric.files import atomic_path

_KEY = "stc_geometric"


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any], version: int) -> None:
    """Writes the file atomically."""
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    metadata = {_KEY: orjson.dumps({"format_version": version, **header}).decode()}
    with atomic_path(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(tensors, metadata))


def read_tensors(path: Path, version: int) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """Returns the tensors and the header. Refuses a file newer than ``version``."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = orjson.loads((file.metadata() or {}).get(_KEY, "{}"))
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, orjson.JSONDecodeError) as error:
        raise InputError(
            f"{path}: not a whole safetensors file ({error}). Copy it again, or use `stc import` for a "
            "checkpoint of another library."
        ) from None
    check_format_version(path, header.get("format_version") if isinstance(header, dict) else None, version)
    return tensors, header


def with_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors whose names start with ``prefix``, without it."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
