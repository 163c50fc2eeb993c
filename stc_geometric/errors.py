"""Errors that a user can mend. The command line prints them without a traceback."""

import importlib
import re
from pathlib import Path
from types import ModuleType
from typing import Any, get_type_hints


class InputError(ValueError):
    """A file, tensor or setting cannot be used. The message names it, the cause and the remedy."""


class MissingDataError(InputError, FileNotFoundError):
    """A file or dataset is not where it was expected."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or says how to install the extra that holds it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        flags = (
            "--no-build-isolation " if extra == "cluster" else ""
        )  # these build against the installed torch
        raise MissingExtraError(
            f"{module} is needed here but cannot be imported ({error}). "
            f'In a clone of stc_geometric, run: pip install {flags}".[{extra}]"'
        ) from error


def check_format_version(path: Path, found: object, supported: int) -> None:
    """Refuses a stored file that has no format version or a newer one than this release reads."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path}: it has no valid format version, so stc_geometric did not write it.")
    if found > supported:
        raise InputError(
            f"{path}: its format version is {found}, but this release reads up to version {supported}. "
            "Upgrade stc_geometric."
        )


def is_out_of_memory(error: BaseException) -> bool:
    """Whether Python or torch could not allocate memory. On a CPU, torch raises a plain RuntimeError."""
    return isinstance(error, MemoryError) or bool(
        re.search("can't allocate memory|out of memory|bad_alloc", str(error))
    )


def check_types(settings: Any) -> None:
    """Refuses a dataclass with a field that is not of its declared type, as a typing slip or a file can give."""
    from typeguard import CollectionCheckStrategy, TypeCheckError, check_type

    for name, kind in get_type_hints(type(settings)).items():
        try:
            check_type(
                getattr(settings, name), kind, collection_check_strategy=CollectionCheckStrategy.ALL_ITEMS
            )
        except TypeCheckError:
            expected = re.sub(
                r"typing\.|collections\.abc\.|Literal|\| None",
                "",
                getattr(kind, "__name__", "") if isinstance(kind, type) else str(kind),
            )
            raise InputError(
                f"expected {name} as {expected.strip()}, received {getattr(settings, name)!r:.80}."
            ) from None


class Interrupted(KeyboardInterrupt):
    """Training stopped for Ctrl-C or SIGTERM, after saving its state."""

    def __init__(self, signal_number: int, message: str) -> None:
        super().__init__(message)
        self.signal_number = signal_number
