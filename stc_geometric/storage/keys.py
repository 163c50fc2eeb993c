"""Digests of what processed data depends on: the raw files, and the code and state of callables."""

import hashlib
import io
import os
import pickle
import site
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch

_LIBRARY_FOLDERS = (
    sysconfig.get_path("stdlib"),
    site.getusersitepackages(),
    *site.getsitepackages(),
)


@cache
def _own_code() -> bytes:
    """A digest of the code that reads files. A version number would miss the changes between releases."""
    package = Path(__file__).parents[1]
    paths = sorted(path for part in ("io", "datasets", "skeleton") for path in (package / part).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def files_signature(files: Iterable[str], root: str) -> str:
    """Changes when a file is added, removed, renamed or written to, and with the code that reads them."""
    digest = hashlib.sha256(_own_code())
    for file in files:
        try:
            stat = os.stat(file)  # noqa: PTH116 (a Path per file would triple the time)
            state = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        except OSError:
            state = "unreadable"  # processing reports it
        digest.update(os.fsencode(f"{file.removeprefix(root)}\0{state}\0"))
    return digest.hexdigest()


def callables_signature(*callables: Any) -> str | None:
    """Changes with the callables' code, arguments, closures and globals. None if those are unknown."""
    buffer = io.BytesIO()
    try:
        _Describer(buffer).dump(callables)
    except pickle.PicklingError, TypeError, AttributeError, ValueError, RuntimeError:
        return None
    return hashlib.sha256(buffer.getvalue()).hexdigest()


def _library(module_name: str | None) -> tuple[str, str] | None:
    """The name and version of a module's installed package; None for the user's own code."""
    name = (module_name or "").partition(".")[0]
    module = sys.modules.get(name)
    file = getattr(module, "__file__", None) or ""
    installed = (
        name in sys.stdlib_module_names or name == "stc_geometric" or file.startswith(_LIBRARY_FOLDERS)
    )
    return (name, str(getattr(module, "__version__", ""))) if installed and name != "__main__" else None


def _names(code: CodeType) -> set[str]:
    """The globals and attributes that code, with the functions inside it, refers to."""
    return set(code.co_names).union(
        *(_names(const) for const in code.co_consts if isinstance(const, CodeType))
    )


def _tag(*description: Any) -> None:
    """Stands in a pickle for the constructor of a described object. These pickles are never loaded."""


class _Describer(pickle.Pickler):
    """Pickles the user's functions and classes by content, where pickle would write only their names."""

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, set | frozenset):  # their order differs between processes
            return sorted(value, key=repr)
        return None

    def reducer_override(self, value: Any) -> Any:
        description = None if value is _tag else self._describe(value)
        # As the state of the object, a description may refer back to it.
        return NotImplemented if description is None else (_tag, (), description)

    def _describe(self, value: Any) -> tuple[Any, ...] | None:
        if isinstance(value, torch.Tensor):
            return str(value.dtype), tuple(value.shape), value.detach().cpu().double().numpy().tobytes()
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, ModuleType):
            return value.__name__, _library(value.__name__)
        if isinstance(value, staticmethod | classmethod):
            return (value.__func__,)
        if isinstance(value, property):
            return (value.fget,)
        if isinstance(value, FunctionType):
            return self._describe_function(value)
        if isinstance(value, type) and not _library(value.__module__):
            members = {
                name: member
                for name, member in vars(value).items()
                if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_"))
            }
            members.pop("__annotate_func__", None)  # it holds all of the class's dict, caches included
            return value.__qualname__, value.__bases__, members
        return None

    def _describe_function(self, function: FunctionType) -> tuple[Any, ...]:
        closure = [cell.cell_contents for cell in function.__closure__ or ()]
        state = (function.__code__, function.__defaults__, function.__kwdefaults__, closure)
        if library := _library(function.__globals__.get("__name__")):
            return library, state
        names = sorted(_names(function.__code__))
        used = [function.__globals__[name] for name in names if name in function.__globals__]
        reachable = [*used, *closure]
        for value in reachable:  # grows: `config.SCALE` depends on what the user's module `config` holds
            if isinstance(value, ModuleType) and not _library(value.__name__):
                members = [vars(value)[name] for name in names if name in vars(value)]
                reachable += [new for new in members if not any(new is old for old in reachable)]
        return state, reachable
