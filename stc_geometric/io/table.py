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
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


def is_number(cell: str) -> bool:
    return len(cell) < 64 and _NUMBER.fullmatch(cell) is not None


class Table:
    """Rows of cells between commas, semicolons or tabs. ``head`` holds the first that are not empty."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        # Decimal commas can be as many as the semicolons or tabs between them, but not twice as many.
        sample = content[: 2**16]
        self._delimiter = max(
            ",;\t|", key=lambda mark: sample.count(mark.encode()) * (1 if mark == "," else 3)
        )
        self._decimal_comma: tuple[int, str] | None = None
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
        values, empty, decimal_point, first = array("d"), 0, False, self._lines[start]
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
            decimal_point = decimal_point or ("." in joined and "." in "".join(cells))
            if empty:
                values.extend([math.nan] * (empty * len(columns)))
                empty = 0
            values.extend(parsed)
            for column, number in labels.items():
                values.append(number(row[column].strip()))
        if self._decimal_comma and decimal_point:
            line, cell = self._decimal_comma
            raise InputError(
                f"{cell!r} on line {line} has a comma but other numbers have a point, so either may separate "
                "thousands. Save it with one decimal mark and no thousands separator."
            )
        position = {column: index for index, column in enumerate([*plain, *labels])}
        return np.frombuffer(values).reshape(-1, len(columns))[:, [position[column] for column in columns]]

    def _fit(self, row: list[str], width: int, line: int, plain: list[int]) -> list[str]:
        """Allows empty cells past the end, and a row that holds nothing but its frame number."""
        if len(row) > width and not "".join(row[width:]).strip():
            return row
        if len(row) == 1 and is_number(row[0].strip()) and self._content.endswith((b"\n", b"\r")):
            return row + [""] * (width - 1)
        cause = (
            "is cut short" if len(row) < width else "may use commas both as decimal marks and between cells"
        )
        raise InputError(f"line {line} has {len(row)} cells where {width} are expected: the file {cause}.")

    def _number(self, cell: str, line: int) -> float:
        cell = cell.strip().replace("\N{MINUS SIGN}", "-")
        if cell.lower() in _MISSING:
            return math.nan
        if "," in cell and self._decimal_comma is None:
            self._decimal_comma = line, cell
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            raise InputError(
                f"expected a number on line {line}, found {cell[:40]!r}. "
                "Save plain numbers, with no units or thousands separators."
            ) from None
