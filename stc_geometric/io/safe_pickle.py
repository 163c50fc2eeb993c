"""Loading pickles of plain data, so that no file can run code."""

import codecs
import collections
import io
import mmap
import pickle
import pickletools
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.io.source import blame


class _Dtype:
    """Stands in for a dtype while loading: NumPy's own accepts a state that passes bytes off as objects."""

    def __init__(self, code: Any, *_flags: Any) -> None:
        self.dtype = np.dtype(code)
        if self.dtype.kind not in "biufSU":
            raise InputError(f"it holds an array of the type {self.dtype}; only numbers and text are loaded.")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _from_buffer(data: Any, dtype: _Dtype, shape: Any, order: Any, axes: Any = None) -> np.ndarray:
    data = data.encode("latin1") if isinstance(data, str) else data  # Python 2 wrote bytes as str
    values = np.frombuffer(data, np.dtype(dtype.dtype.str))
    return values.reshape(shape, order=order) if axes is None else values.reshape(shape).transpose(axes)


class _Array(np.ndarray):
    """An array that checks the state it is given."""

    def __setstate__(self, state: Any) -> None:
        shape, dtype, fortran, data = state[-4:]
        values = _from_buffer(data, dtype, shape, "F" if fortran else "C")
        data = data if isinstance(data, bytes) else values.tobytes("A")
        checked: Any = (1, values.shape, values.dtype, bool(fortran), data)
        super().__setstate__(checked)


def _array_type(*_arguments: Any) -> None:
    """Only ever named as an argument. Calling ``numpy.ndarray`` itself could allocate anything."""
    raise InputError("it builds an array in a way that NumPy never writes.")


_NUMPY: dict[str, Any] = {
    "ndarray": _array_type,
    "dtype": _Dtype,
    "_reconstruct": lambda *_: _Array((0,), np.uint8),
    "_frombuffer": lambda *arguments: _from_buffer(*arguments).view(_Array),
    "scalar": lambda dtype, data: _from_buffer(data, dtype, (), "C")[()],
}
_PLAIN: dict[tuple[str, str], Any] = {
    ("collections", "OrderedDict"): collections.OrderedDict,
    ("_codecs", "encode"): lambda text, _encoding: codecs.encode(text, "latin1"),
    **{(module, "bytes"): lambda: b"" for module in ("builtins", "__builtin__")},
    **{(module, kind.__name__): kind for module in ("builtins", "__builtin__") for kind in (set, frozenset)},
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = _NUMPY.get(name) if module.partition(".")[0] == "numpy" else _PLAIN.get((module, name))
        if allowed is None:
            raise InputError(
                f"it asks for {module:.60}.{name:.60}, which could run code. "
                "Only containers, numbers, text and NumPy arrays are loaded."
            )
        # A wrapper of its own, so that the file cannot set attributes on anything shared.
        return lambda *arguments: allowed(*arguments)


def _plain_arrays(value: Any, done: dict[int, Any]) -> Any:
    """Replaces the checked arrays inside containers by ordinary ones."""
    if not isinstance(value, dict | list | tuple):
        return value.view(np.ndarray) if isinstance(value, _Array) else value
    if id(value) not in done:
        done[id(value)] = (value, value)
        if isinstance(value, tuple):
            done[id(value)] = (value, tuple(_plain_arrays(item, done) for item in value))
        else:
            for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
                value[key] = _plain_arrays(item, done)
    return done[id(value)][1]


def _load(file: BinaryIO, content: Any) -> Any:
    """Refuses lengths and memo numbers that ``content`` is too small for, which the unpickler would allocate."""
    try:
        for opcode, argument, _ in pickletools.genops(content):
            if opcode.name.endswith(("PUT", "FRAME")) and argument and argument > len(content):
                raise ValueError(f"{opcode.name} {argument} is beyond its size")
        return _plain_arrays(_Unpickler(file, encoding="latin1").load(), {})
    except InputError:
        raise
    except (pickle.UnpicklingError, ValueError, TypeError, EOFError, RecursionError, SyntaxError) as error:
        raise InputError(f"it is cut short or is not a pickle ({error!s:.100}). Copy it again.") from None


def unpickle(content: bytes) -> Any:
    """As :func:`load_pickle`, for a pickle in memory."""
    return _load(io.BytesIO(content), content)


def load_pickle(path: PathLike) -> Any:
    """Loads a pickle that holds only containers, numbers, text and NumPy arrays of those.

    Raises:
        InputError: If the file is damaged or asks for anything else. Nothing that it names is imported.
    """
    with blame(path), Path(path).open("rb") as file:
        if not Path(path).stat().st_size:
            raise InputError("it is empty. Copy it again.")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return _load(file, content)
