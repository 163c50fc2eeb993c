"""Delimited text as scripts write it and as spreadsheets save it again."""

import csv
import io
import math
import re
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from stc_geometric.errors import InputError

HEAD_ROWS = 30  # a header is looked for in this many rows that are not empty
_MISSING = {"", "na", "n/a", "#n/a", "none", "null", "-", "--"}
_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def is_number(cell: str) -> bool:
    return len(cell) < 64 and _NUMBER.fullmatch(cell) is not None


def _ambiguous(line: int, cell: str) -> InputError:
    return InputError(
        f"the mark in {cell!r} on line {line} may separate either decimals or thousands. "
        "Save the file with one decimal mark and no thousands separator."
    )


class Table:
    """Rows of cells between commas, semicolons or tabs. ``head`` holds the first that are not empty."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        # Decimal commas can be as many as the semicolons or tabs between them, but not twice as many.
        sample = content[: 2**16]
        self._delimiter = max(
            ",;\t|", key=lambda mark: sample.count(mark.encode()) * (1 if mark == "," else 3)
        )
        self._comma: tuple[int, str] | None = None  # the first number with a comma
        self._comma_is_decimal = False
        rows = list(islice(((line, row) for line, row in self._rows() if "".join(row).strip()), HEAD_ROWS))
        self._lines = [line for line, _ in rows]
        # A table that was pasted further right has empty columns before it.
        self._margin = min((next(i for i, c in enumerate(row) if c.strip()) for _, row in rows), default=0)
        self.head = [[cell.strip() for cell in row[self._margin :]] for _, row in rows]
        for row in self.head:
            while not row[-1]:
                row.pop()

    def _rows(self) -> Iterator[tuple[int, list[str]]]:
        text = io.TextIOWrapper(io.BytesIO(self._content), "utf-8", errors="replace", newline="")
        reader = csv.reader(text, delimiter=self._delimiter, skipinitialspace=True)
        try:
            for row in reader:
                yield reader.line_num, row
        except csv.Error as error:
            raise InputError(f"line {reader.line_num} is not a row of a table ({error}).") from None

    def numbers(
        self,
        start: int,
        columns: Sequence[int],
        width: int,
        labels: Mapping[int, Callable[[str], float]] | None = None,
        keep_empty: bool = False,
    ) -> np.ndarray:
        """The values ``[rows, columns]`` from row ``start`` of :attr:`head` on. Empty cells are NaN.

        Args:
            start: The first row of values.
            columns: The columns wanted.
            width: How many cells a whole row has.
            labels: For columns that may hold text, the function that numbers a cell.
            keep_empty: Whether a row of empty cells between others counts, as a frame with nobody in it.
        """
        if start >= len(self.head):
            raise InputError("it has a header but no frames.")
        labels = labels or {}
        plain = [column for column in columns if column not in labels]
        values, empty, first = array("d"), 0, self._lines[start]
        point: tuple[int, str] | None = None
        point_is_decimal = False
        for line, row in self._rows():
            if line < first:
                continue
            row = row[self._margin :]
            if not (joined := "".join(row).strip()):
                empty += keep_empty and len(row) >= width
                continue
            if len(row) != width:
                row = self._fit(row, width, line, plain)
            cells = [row[column] for column in plain]
            try:
                parsed = list(map(float, cells))
            except ValueError:
                parsed = [self._number(cell, line) for cell in cells]
            if not point_is_decimal and "." in joined and (dotted := [c for c in cells if "." in c]):
                point = point or (line, dotted[0])
                point_is_decimal = not all(map(_THOUSANDS.fullmatch, dotted))
            if empty:
                values.extend([math.nan] * (empty * len(columns)))
                empty = 0
            values.extend(parsed)
            for column, number in labels.items():
                values.append(number(row[column].strip()))
        if self._comma and not self._comma_is_decimal and (point or self._delimiter == ","):
            raise _ambiguous(*self._comma)
        if self._comma and point and not point_is_decimal:
            raise _ambiguous(*point)
        position = {column: index for index, column in enumerate([*plain, *labels])}
        return np.frombuffer(values).reshape(-1, len(columns))[:, [position[column] for column in columns]]

    def _fit(self, row: list[str], width: int, line: int, plain: list[int]) -> list[str]:
        """Allows empty cells past the end, and a row that holds nothing but its frame number."""
        if len(row) > width and not "".join(row[width:]).strip():
            return row
        if len(row) == 1 and is_number(row[0].strip()) and self._content.endswith((b"\n", b"\r")):
            return row + [""] * (width - 1)
        cause = (
            "it is cut short or is no frame" if len(row) < width else "it may have unquoted decimal commas"
        )
        raise InputError(f"line {line} ({row[0][:20]!r}...) has {len(row)} cells, not {width}: {cause}.")

    def _number(self, cell: str, line: int) -> float:
        cell = cell.strip().replace("\N{MINUS SIGN}", "-")
        if cell.lower() in _MISSING:
            return math.nan
        if "," in cell and not self._comma_is_decimal:
            self._comma = self._comma or (line, cell)
            self._comma_is_decimal = not _THOUSANDS.fullmatch(cell)
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            raise InputError(
                f"expected a number on line {line}, found {cell[:40]!r}. "
                "Save plain numbers, with no units or thousands separators."
            ) from None
