"""``scores.npz``: an array for each field of a dataclass, and no pickle."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.files import atomic_path


def save(scores: Any, path: Path) -> None:
    """Writes the file atomically."""
    with atomic_path(path) as temporary:
        np.savez(temporary, **{field.name: getattr(scores, field.name) for field in fields(scores)})


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """Yields the arrays by name, and blames the file for what goes wrong in reading them."""
    try:
        with Path(path).open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            yield arrays
    except (ValueError, KeyError, EOFError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not a whole scores file ({error}). Copy it again.") from None


def load[Kind](kind: type[Kind], path: Path) -> Kind:
    """Reads the file as that dataclass."""
    with opened(path) as arrays:
        return kind(**{field.name: arrays[field.name] for field in fields(kind)})  # type: ignore[arg-type]
