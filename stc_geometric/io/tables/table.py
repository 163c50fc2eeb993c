"""Named columns, whatever file they came from."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.documents import NOT_UTF8
from stc_geometric.io.grid import Grid, is_number
from stc_geometric.io.source import Source

SMALL_BYTES = 2**16  # below which Arrow takes longer to set up than Python to read
MISSING = ["", "na", "n/a", "#n/a", "none", "null", "nan", "-", "--"]
_UNIT = re.compile(r"[\[(]?(|-|px|pixels?|[mc]?m|m?s|sec|deg)[\])]?", re.I)  # in a row below the header
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")


class Column:
    """A column's distinct ``values`` as text, and each row's index among them in ``codes``: -1 for an empty cell."""

    def __init__(self, name: str, codes: np.ndarray, cells: Sequence[Any]) -> None:
        self.name, self.values, self.codes = name, list[str](), codes
        with suppress(TypeError):
            if all(map(str.isdigit, cells)) and len(set(cells)) == len(
                cells
            ):  # frame numbers are many, and need no tidying
                self.values = list(cells)
                return
        index: dict[str, int] = {}
        merged = []
        for text in map(_text, cells):
            key = (
                (text.rstrip(".") or text).casefold() if len(text) > 1 else text
            )  # a and A may be two classes
            if key and key not in index:
                index[key] = len(self.values)
                self.values.append(text)
            merged.append(index.get(key, -1))
        self.codes = np.array([*merged, -1])[codes]

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """Each row's number, with NaN for an empty cell, unless it holds other text."""
        try:
            return self.spread([float(value.replace(",", ".")) for value in self.values])
        except ValueError:
            return None

    def spread(self, numbers: Iterable[float]) -> np.ndarray:
        """A number for each value, as a number for each row."""
        return np.array([*numbers, np.nan])[self.codes]


def _text(cell: Any) -> str:
    """One spelling for 1 and 1.0, and for an accent in one or two characters."""
    text = (
        str(cell, errors="replace") if isinstance(cell, bytes) else "" if cell is None else str(cell).strip()
    )
    if not text.isascii():
        return " ".join(unicodedata.normalize("NFKC", text).split())
    return "" if text.lower() == "nan" else text[:-2] if text.endswith(".0") and is_number(text) else text


def _listed(cells: Any) -> list[Any]:
    return [cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in cells.to_pylist()]


class Table:
    """Columns that are each an Arrow array or a list, or together the transpose of a NumPy array.

    Args:
        names: The header, or each column's number.
        cells: The columns.
        place: Says where a row stands in the file.
        marks: Whether a comma in a number may be a decimal mark without further evidence.
    """

    def __init__(
        self,
        names: Sequence[str],
        cells: Any,
        place: Callable[[int], str] = lambda row: f"row {row + 1}",
        marks: bool = True,
    ) -> None:
        self.names, self._cells, self.place, self._marks = list(names), cells, place, marks
        self._columns: dict[int, Column] = {}

    def __len__(self) -> int:
        return len(self._cells[0]) if self.names else 0

    @staticmethod
    def below(grid: Grid, start: int, header: Sequence[str] | int, source: Source | None = None) -> Table:
        """The rows from ``start`` of the grid's head on, under a header or in that many numbered columns."""
        names = [str(column) for column in range(header)] if isinstance(header, int) else header
        if start < len(grid.head) - 1 and all(map(_UNIT.fullmatch, grid.head[start])):
            start += 1
        if start >= len(grid.head):
            raise InputError("it has a header but no frames.")

        def rows() -> Iterator[tuple[int, list[str]]]:
            for line, row in grid.rows():
                row = row[grid.margin :] if grid.margin else row
                empty = not any(map(str.strip, row))
                if (
                    line >= grid.lines[start]
                    and not (empty and len(row) < len(names))
                    and row[: len(names)] != names
                ):
                    yield line, row

        cells: Any = _parse(source, grid, start, names) if source and source.size > SMALL_BYTES else None
        if cells is None:
            cells = _gather(rows(), len(names))
        if not len(cells[0]):
            raise InputError("it has a header but no frames.")
        last = Table(names, cells).cells(0, max(len(cells[0]) - 2, 0))
        if len(set(last)) == 2 and str(last[1]).strip().lower() in (
            "total",
            "totals",
            "sum",
        ):  # a spreadsheet's
            cells = cells[:, :-1] if isinstance(cells, np.ndarray) else [column[:-1] for column in cells]
        return Table(
            names, cells, lambda row: f"line {next(islice(rows(), row, None))[0]}", grid.delimiter != ","
        )

    def column(self, index: int) -> Column:
        if index not in self._columns:
            cells = self._cells[index]
            if isinstance(cells, list | np.ndarray):
                known: dict[Any, int] = {}
                listed = cells if isinstance(cells, list) else cells.tolist()
                codes = np.array([known.setdefault(cell, len(known)) for cell in listed], np.int64)
                distinct = list(known)
            else:
                coded = cells.combine_chunks().dictionary_encode()
                codes, distinct = (
                    coded.indices.fill_null(-1).to_numpy().astype(np.int64),
                    _listed(coded.dictionary),
                )
            self._columns[index] = Column(self.names[index], codes, distinct)
        return self._columns[index]

    def cells(self, index: int, start: int = 0, end: int | None = None) -> list[Any]:
        """Some of a column's cells as they are."""
        cells = self._cells[index][start:end]
        return list(cells) if isinstance(cells, list | np.ndarray) else _listed(cells)

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """The values ``[rows, columns]``. Empty cells are NaN."""
        if isinstance(self._cells, np.ndarray):
            block = self._cells.T[:, list(columns)]
            with suppress(ValueError):
                return block.astype(np.float64, copy=False)
            with suppress(ValueError):
                return np.where(block == "", "nan", block).astype(np.float64)
            return self._typed_numbers(columns)
        import pyarrow as pa

        chosen = [self._cells[column] for column in columns]
        try:
            if isinstance(chosen[0], list):
                return np.array(chosen, np.float64).T
            values, group = np.empty((len(chosen), len(self))), 2**17 // (len(self) + 1) + 1
            if len({cells.type for cells in chosen}) > 1:
                chosen = [cells.cast(pa.float64(), safe=False) for cells in chosen]
            for at in range(0, len(chosen), group):  # a call for each of many short columns would be slow
                joined = pa.chunked_array(
                    [c for cells in chosen[at : at + group] for c in cells.chunks], chosen[0].type
                )
                values[at : at + group].ravel()[:] = joined.cast(pa.float64(), safe=False).to_numpy()
            return values.T
        except TypeError, ValueError, pa.ArrowNotImplementedError:
            return self._typed_numbers(columns)

    def _typed_numbers(self, columns: Sequence[int]) -> np.ndarray:
        """Numbers as people and spreadsheets write them. A mark that may be either kind is refused."""
        values = np.full((len(columns), len(self)), math.nan)
        first: dict[str, tuple[int, str]] = {}  # the first number with each mark
        decimal, plain, marked = set(), 0, 0
        for at, column in enumerate(columns):
            for row, cell in enumerate(self.cells(column)):
                text = str(cell).strip().replace("\N{MINUS SIGN}", "-")
                if text.lower() in MISSING:
                    continue
                try:
                    values[at, row] = float(text.replace(",", "."))
                except ValueError:
                    raise InputError(
                        NOT_UTF8
                        if "\ufffd" in text
                        else f"expected a number on {self.place(row)}, found {text[:40]!r}. "
                        "Save plain numbers, with no units or thousands separators."
                    ) from None
                mark = "," if "," in text else "." if "." in text else ""
                plain, marked = plain + (not mark and text != "0"), marked + bool(mark)
                if mark and mark not in decimal:
                    first.setdefault(mark, (row, text))
                    if not _THOUSANDS.fullmatch(text):
                        decimal.add(mark)
        if "," in first and self._marks and "." not in first and plain < marked / 10:
            decimal.add(",")
        if "," in first and (
            doubtful := next((first[mark] for mark in ",." if mark in first.keys() - decimal), None)
        ):
            raise InputError(
                f"the mark in {doubtful[1]!r} on {self.place(doubtful[0])} may separate either decimals or thousands. "
                "Save the file with one decimal mark and no thousands separator."
            )
        return values.T


def _parse(source: Source, grid: Grid, start: int, names: Sequence[str]) -> list[Any] | None:
    """The columns of a regular file, by Arrow's reader. Any other is left to :func:`_gather`."""
    import pyarrow as pa
    from pyarrow import csv

    source.check_size()
    width = grid.widths[start]
    if width != grid.margin + len(names) or b', "' in source.head or b'; "' in source.head:
        return None
    columns = [str(column) for column in range(width)]
    block = max(2**20, min(width * 2**13, 2**24))
    try:
        with pa.OSFile(str(source.path)) if source.on_disk else pa.BufferReader(source.content()) as file:
            table = csv.read_csv(
                file,
                csv.ReadOptions(
                    use_threads=False, block_size=block, skip_rows=grid.lines[start] - 1, column_names=columns
                ),
                csv.ParseOptions(delimiter=grid.delimiter),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(columns, pa.binary()),
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
    except pa.ArrowInvalid, UnicodeError:
        return None
    cells = table.columns[grid.margin :]
    repeated = not is_number(names[-1]) and cells[-1].index(names[-1].encode()).as_py() >= 0
    return None if repeated else cells  # a script that appends writes its header again


def _gather(rows: Iterator[tuple[int, list[str]]], width: int) -> Any:
    """The columns of rows that may differ in length. Many are packed, as Python's strings are large."""
    import pyarrow as pa

    size = 2**18 // width + 1
    chunks: list[list[Any]] = [[] for _ in range(width)]
    while batch := [_fit(row, width, line) for line, row in islice(rows, size)]:
        if len(batch) < size and not chunks[0]:
            return np.array(batch, object).T
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array([cell or None for cell in cells], pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def _fit(row: list[str], width: int, line: int) -> list[str]:
    """Allows empty cells past the end, a row that only numbers its frame, and one that lacks a whole hand."""
    if not (lacking := width - len(row)):
        return row
    if lacking <= 0 and not "".join(row[width:]).strip():
        return row[:width]
    if lacking in (42, 63, 84) or (len(row) <= 1 + (width > 16) and is_number(row[0].strip())):
        return row + [""] * lacking
    cause = "it is cut short or is no frame" if lacking > 0 else "it may have unquoted decimal commas"
    raise InputError(f"line {line} ({row[0][:20]!r}...) has {len(row)} cells, not {width}: {cause}.")
