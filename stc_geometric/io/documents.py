"""JSON as Python objects. They take eight times the text's memory, so a large file is parsed piece by piece."""

import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import orjson

from stc_geometric.errors import InputError

PIECE_BYTES = 2**21
NOT_UTF8 = "it is not UTF-8 text. Save it as UTF-8 (in Excel, as CSV UTF-8)."


class Items(Sequence[Any]):
    """A long list, whose items are parsed when they are asked for."""

    def __init__(self, pieces: Sequence[Any]) -> None:
        self._pieces = pieces

    def __len__(self) -> int:
        return len(self._pieces)

    def __getitem__(self, index: Any) -> Any:
        return Items(self._pieces[index]) if isinstance(index, slice) else _parsed(self._pieces[index])

    def __iter__(self) -> Iterator[Any]:
        return map(_parsed, self._pieces)


class Members(Mapping[str, Any]):
    """A large object, whose values are parsed when they are asked for."""

    def __init__(self, pieces: dict[str, Any]) -> None:
        self._pieces = pieces

    def __len__(self) -> int:
        return len(self._pieces)

    def __contains__(self, key: object) -> bool:
        return key in self._pieces

    def __getitem__(self, key: str) -> Any:
        return _parsed(self._pieces[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._pieces)


LIST = (list, Items, tuple)
OBJECT = (dict, Members)


class _Invalid(InputError):
    """Text that is no JSON. A large file may show that only when one of its pieces is asked for."""


def _parsed(piece: Any) -> Any:
    text = memoryview(piece)
    try:
        if len(text) > PIECE_BYTES:
            if (start := text[:1024].tobytes().lstrip()[:1]) == b"[":
                return Items(msgspec.json.decode(text, type=list[msgspec.Raw]))
            if start == b"{":
                return Members(msgspec.json.decode(text, type=dict[str, msgspec.Raw]))
        return orjson.loads(text)
    except (orjson.JSONDecodeError, msgspec.DecodeError, RecursionError) as error:
        if "memory" in str(error).lower():
            raise MemoryError from None
        if "UTF-8" in str(error):
            raise InputError(NOT_UTF8) from None
        raise _Invalid(f"it is cut short or is not valid JSON ({error}). Export it again.") from None


def parse_json(text: bytes) -> Any:
    """Parses JSON or JSON Lines, with the NaN that Python's own ``json`` writes for a missing value."""
    try:
        return _parsed(text)
    except _Invalid as error:
        message = str(error)
    text = text.replace(b"NaN", b"null")
    with suppress(_Invalid):
        return _parsed(text)
    with suppress(msgspec.DecodeError, RecursionError):
        if lines := [
            msgspec.json.decode(line, type=msgspec.Raw) for line in io.BytesIO(text) if line.strip()
        ]:
            return Items(lines)
    raise InputError(message)


def numbers(values: Any, what: str, *shape: int) -> np.ndarray:
    """Nested lists as an array, of ``shape`` if one is given, where -1 is any size. ``null`` becomes NaN."""
    if isinstance(values, Items):
        stack = Stack(what)
        for row in values:
            stack.add(numbers(row, what))
        values = stack.array()
    try:
        array = np.asarray(values, dtype=np.float64)
    except TypeError, ValueError:
        raise _uneven(what) from None
    if not shape:
        return array
    if array.shape == (0,):
        return array.reshape(0, *(max(size, 0) for size in shape[1:]))
    if array.ndim != len(shape) or any(n not in (-1, m) for n, m in zip(shape, array.shape, strict=True)):
        expected = ", ".join("any" if size < 0 else str(size) for size in shape)
        raise InputError(f"expected its {what} in the shape [{expected}], found {list(array.shape)}.")
    return array


def _uneven(what: str) -> InputError:
    return InputError(f"its {what} are not all numbers, or not equally many for every pose. Export it again.")


class Stack:
    """Gathers a nested list for each pose into one array, and lets go of the lists as it goes."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._rows: list[Any] = []
        self._blocks: list[np.ndarray] = []

    def add(self, row: Any) -> None:
        self._rows.append(row)
        if len(self._rows) == 256:
            self._pack()

    def extend(self, rows: np.ndarray) -> None:
        self._pack()
        self._blocks.append(rows)

    def _pack(self) -> None:
        if self._rows:
            self._blocks.append(numbers(self._rows, self._what))
            self._rows = []

    def array(self, *shape: int) -> np.ndarray:
        """The poses, each of ``shape`` as for :func:`numbers`. It empties the stack."""
        self._pack()
        blocks, self._blocks = self._blocks or [np.zeros(0)], []
        if len({block.shape[1:] for block in blocks}) > 1:
            raise _uneven(self._what)
        whole = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]
        return numbers(whole, self._what, -1, *shape) if shape else whole
