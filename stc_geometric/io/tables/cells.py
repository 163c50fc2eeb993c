"""Tables whose cells hold lists or objects, as pandas and ``csv`` write them, as JSON records."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import orjson

from stc_geometric.errors import InputError
from stc_geometric.io.documents import Items
from stc_geometric.io.tables.table import Table

_NESTED = re.compile(r"\s*([\[({]|x: -?\d)")
_PROTOBUF = re.compile(r"(?<![a-z])(x|y|z|visibility|presence)(?:: |=)(-?[\d.]+(?:e[-+]?\d+)?)")
_NUMPY = re.compile(r"(?:np\.float\d*|tensor|array)\(([^()]*?)(?:,\s*dtype=\w+)?\)")
_BATCH = 256


def has_nested(table: Table, among: Sequence[int]) -> bool:
    return any(_is_nested(cell) for column in among for cell in table.cells(column, 0, 50))


def _is_nested(cell: Any) -> bool:
    return isinstance(cell, list | dict) or (isinstance(cell, str) and bool(_NESTED.match(cell)))


def cell_records(table: Table) -> Items:
    """An object for each row, without its empty cells."""
    rows = []
    for start in range(0, len(table), _BATCH):
        columns = [table.cells(column, start, start + _BATCH) for column in range(len(table.names))]
        for row, cells in enumerate(zip(*columns, strict=True), start):
            try:
                record = {
                    name: _value(cell)
                    for name, cell in zip(table.names, cells, strict=True)
                    if cell not in (None, "")
                }
            except SyntaxError, ValueError, RecursionError:
                raise InputError(
                    f"a cell on {table.place(row)} is cut short, or was shortened with '...' when it was printed. "
                    "Save whole lists, as tolist() gives them."
                ) from None
            if record:
                rows.append(orjson.dumps(record, default=str))
    return Items(rows)


def _value(cell: Any) -> Any:
    if not isinstance(cell, str) or not _NESTED.match(cell):
        return cell
    with suppress(orjson.JSONDecodeError):
        return orjson.loads(
            cell.translate(str.maketrans("'()", '"[]')) if "(" not in cell[1:] or cell[1] == "(" else cell
        )
    if fields := _PROTOBUF.findall(cell):  # a landmark of MediaPipe's, as it prints
        joints: list[dict[str, float]] = []
        for name, number in fields:
            joints += [{}] * (name == "x")
            joints[-1][name] = float(number)
        return joints if len(joints) > 1 else joints[0]
    if not re.search(r"\d", cell) or (re.match(r"\s*[\[(]\s*[A-Z]", cell) and "None" not in cell):
        return cell
    text = re.sub(r"\bnan\b", "None", _NUMPY.sub(r"\1", cell.strip()))
    if "..." in text:
        raise ValueError
    if "," not in text:  # NumPy prints no commas
        text = re.sub(r"(?<=[\w.\]])\s+(?=[\w.\[-])", ",", text)
    return ast.literal_eval(text)
