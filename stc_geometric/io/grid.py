"""The first rows of delimited text or of a sheet, in which a header is looked for."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO

from stc_geometric.errors import InputError

HEAD_ROWS = 30
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|nan", re.I)
Lines = Iterable[tuple[int, list[str]]]  # each row with the number of its last line


def is_number(cell: str) -> bool:
    return len(cell) < 64 and _NUMBER.fullmatch(cell) is not None


class Grid:
    """``head`` holds the first rows that are not empty, and ``lines`` their numbers. ``rows()`` gives all."""

    def __init__(self, rows: Callable[[], Lines], delimiter: str = "") -> None:
        self.rows, self.delimiter = rows, delimiter
        found, numeric = [], 0
        for line, row in rows():
            if any(map(str.strip, row)):
                found.append((line, row))
                numeric += len(row) > 8 and is_number(row[len(row) // 2])
            if len(found) == HEAD_ROWS or numeric == 3:  # a header comes before the numbers
                break
        self.lines = [line for line, _ in found]
        self.widths = [len(row) for _, row in found]
        # A table that was pasted further right has empty columns before it.
        self.margin = min((next(i for i, c in enumerate(row) if c.strip()) for _, row in found), default=0)
        self.head = [list(map(str.strip, row[self.margin :])) for _, row in found]
        for row in self.head:
            while not row[-1]:
                row.pop()

    @staticmethod
    def of_text(opened: Callable[[], BinaryIO], sample: bytes) -> Grid:
        # Decimal commas can be as many as the marks between them, and spaces can follow each comma.
        weights = {",": 1, ";": 3, "\t": 3, "|": 3, " ": 0 if b'"' in sample else 0.05}
        delimiter = max(weights, key=lambda mark: sample.count(mark.encode()) * weights[mark])

        def rows() -> Iterator[tuple[int, list[str]]]:
            with io.TextIOWrapper(opened(), "utf-8-sig", errors="replace", newline="") as text:
                reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
                try:
                    for row in reader:
                        yield reader.line_num, row
                except csv.Error as error:
                    raise InputError(f"line {reader.line_num} is not a row of a table ({error}).") from None

        return Grid(rows, delimiter)

    @property
    def first_numbers(self) -> int | None:
        """The first row of ``head`` that is mostly numbers."""
        for index, row in enumerate(self.head):
            cells = [cell for cell in row[:40] if cell]
            if len(cells) > 3 and 2 * sum(map(is_number, cells)) > len(cells):
                return index
        return None
