"""Telling files of labels from pose files, and handing each to its reader."""

import re
from itertools import islice
from pathlib import Path

from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.io import limits
from stc_geometric.io.documents import NOT_UTF8
from stc_geometric.io.formats.tables import SPREADSHEET, sheets
from stc_geometric.io.grid import Grid
from stc_geometric.io.source import Source, blame
from stc_geometric.io.spans import boris, elan, table
from stc_geometric.io.spans.events import CLOCK, NUMBER, Labels, Row

MAX_BYTES = 2**27
_TABLES = (".csv", ".tsv", ".txt")
SUFFIXES = (*_TABLES, *SPREADSHEET.suffixes, ".eaf")
_HEAD_ROWS = 100  # BORIS lists an observation's variables above its header
_NAMED = re.compile(r"(?:(.*)[._ -])?(?:spans|labels|annotations|events|boris|elan)", re.I)
_HINT = re.compile(
    rb"start|begin|onset|from|first|behavior| - (hh:|ss\.|msec)|\d:\d\d:\d\d\.\d|^[^\d\s][^\n]*[\t,]\d",
    re.I | re.M,
)
_COORDINATE = re.compile(r"(.*[\W_\d])?x[\W_]?\d*", re.I)


def owner(path: Path) -> str:
    """The NAME of ``NAME.spans.csv`` or ``NAME_events.tsv``, or else nothing."""
    match = _NAMED.fullmatch(path.stem)
    return (match and match[1]) or ""


def is_named_as_spans(path: Path) -> bool:
    return path.suffix.lower() == ".eaf" or path.stem.lower().rpartition(".")[2] == "spans"


def is_spans_file(path: Path) -> bool:
    """Whether a file holds labels rather than poses, by its name or else by its first rows."""
    if is_named_as_spans(path):
        return True
    try:
        source = Source(path)
        hinted = source.suffix in _TABLES and _HINT.search(source.head[:8192])
        return bool(hinted or source.suffix in SPREADSHEET.suffixes) and any(
            map(_holds_labels, _grids(source))
        )
    except OSError, InputError:
        return False


def _holds_labels(grid: Grid) -> bool:
    rows = _rows(grid, _HEAD_ROWS)
    if (at := _header(rows)) is not None:
        return not any(map(_COORDINATE.fullmatch, rows[at][1]))
    if (columns := elan.layout(rows)) is None:
        return False
    first, second, value = columns
    rest = rows[-1][1][value:]  # a pose table may have two rising columns too, but then more numbers
    has_durations = value - first == 3 * (second - first)
    return len(rest) <= 4 and (has_durations or (bool(rest) and not NUMBER.fullmatch(rest[0])))


def read_labels(path: PathLike) -> list[Labels]:
    """Reads a spans file, a table of BORIS or ELAN, or an ``.eaf`` file: an entry for each recording in it."""
    path = Path(path)
    with blame(path):
        limits.check(path.stat().st_size, MAX_BYTES, "bytes")
        if path.suffix.lower() == ".eaf":
            with path.open("rb") as file:
                return [elan.read_eaf(path, file)]
        grids = _grids(Source(path))
        grids = list(filter(_holds_labels, grids)) or grids
        return [labels for grid in grids for labels in _read_table(path, _rows(grid))] or [Labels(path)]


def _grids(source: Source) -> list[Grid]:
    if source.suffix in SPREADSHEET.suffixes:
        return [grid for _, grid in sheets(source)]
    if b"\0" in source.head:
        raise InputError(NOT_UTF8)
    return [source.grid]


def _rows(grid: Grid, most: int | None = None) -> list[Row]:
    rows = ((line, [cell.strip() for cell in row[grid.margin :]]) for line, row in grid.rows())
    return list(islice((row for row in rows if any(row[1])), most))


def _header(rows: list[Row]) -> int | None:
    for at, (_, row) in enumerate(rows[:_HEAD_ROWS]):
        if boris.is_header(row) or elan.is_header(row) or table.is_header(row):
            return at
    return None


def _read_table(path: Path, rows: list[Row]) -> list[Labels]:
    if not rows:
        return []
    if (at := _header(rows)) is not None:
        header = rows[at][1]
        if boris.is_header(header):
            return boris.read(path, rows, at)
        if elan.is_header(header):
            return elan.read_tiers(path, rows, at)
        return table.read(path, header, rows[at + 1 :])
    timed = [bool(NUMBER.fullmatch(cell) or CLOCK.fullmatch(cell)) for cell in rows[0][1]]
    if timed in ([True, True, False], [False, True, True]):
        return table.read(path, ["start", "end", "label"] if timed[0] else ["label", "start", "end"], rows)
    if columns := elan.layout(rows):
        return elan.read_rows(path, rows, columns)
    raise InputError(
        "expected the columns start,end,label, or an export of BORIS or ELAN with begin and end times, "
        f"but line {rows[0][0]} is {', '.join(rows[0][1])!r:.100}. Add that header."
    )
