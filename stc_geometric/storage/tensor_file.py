"""Tensors with a JSON header, a format version and a checksum, in a safetensors file."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from stc_geometric.errors import InputError, check_format_version
from stc_geometric.files import atomic_path

Contents = tuple[dict[str, Tensor], dict[str, Any]]

_KEY = "stc_geometric"


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, Any], version: int) -> None:
    """Writes the file atomically."""
    tensors = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    header = {"format_version": version, **header}
    metadata = {_KEY: orjson.dumps(header | {"sha256": _checksum(tensors, header)}).decode()}
    with atomic_path(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(tensors, metadata))


@contextmanager
def read_tensors(path: Path, version: int, remedy: str = "Copy it again.") -> Iterator[Contents]:
    """Yields the tensors and the header, and refuses a file newer than ``version``.

    The checksum is compared when the block ends, so that a fault which the caller can name is named.
    """
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = orjson.loads((file.metadata() or {}).get(_KEY, "{}"))
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, orjson.JSONDecodeError) as error:
        raise InputError(f"{path}: not a whole safetensors file ({error}). {remedy}") from None
    check_format_version(path, header.get("format_version") if isinstance(header, dict) else None, version)
    if "sha256" in header or header["format_version"] > 1:
        intact = header.pop("sha256", None) == _checksum(tensors, header)
    else:
        intact = not _has_zeroed_norm(tensors)
    yield tensors, header
    if not intact:
        raise InputError(f"{path}: it is damaged: its contents are not those that were saved. {remedy}")


def with_prefix(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The tensors whose names start with ``prefix``, without it."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def prefixed(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    """The inverse of :func:`with_prefix`."""
    return {prefix + name: tensor for name, tensor in tensors.items()}


def _checksum(tensors: dict[str, Tensor], header: dict[str, Any]) -> str:
    digest = hashlib.sha256(orjson.dumps(header, option=orjson.OPT_SORT_KEYS))
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        if tensor.numel():
            digest.update(tensor.flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _has_zeroed_norm(tensors: dict[str, Tensor]) -> bool:
    """Version 1 has no checksum. But no batch norm has both a scale and a variance of zero throughout."""
    norms = [name.removesuffix("running_var") for name in tensors if name.endswith("running_var")]
    return any(
        not (tensors[f"{n}running_var"].any() or tensors.get(f"{n}weight", torch.ones(1)).any())
        for n in norms
    )
