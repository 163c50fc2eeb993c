"""Home-made tables: delimited text, spreadsheets and Parquet."""

import re
import warnings
from collections.abc import Iterator
from typing import Any

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.formats.format import Format, Frames, Request, each
from stc_geometric.io.formats.json import read_frames
from stc_geometric.io.grid import Grid, is_number
from stc_geometric.io.recording import Recording
from stc_geometric.io.source import Source, opening
from stc_geometric.io.tables import columns
from stc_geometric.io.tables.cells import cell_records, has_nested
from stc_geometric.io.tables.clips import recordings
from stc_geometric.io.tables.records import rows_in
from stc_geometric.io.tables.rows import rows_of
from stc_geometric.io.tables.table import Table

MIN_VALUES = 16  # in a row without a header, for a search to take it for a pose
_NESTED = re.compile(r"[\[({].*\d|x: -?\d", re.S)
_LATE_JSON = re.compile(rb'\n[\[{][\s\[{]*"\w+"\s*:')


def _joint_header(grid: Grid) -> tuple[list[str], int] | None:
    """The first row that names joints or x and y, and the row of ``head`` after it."""
    for row, cells in enumerate(grid.head):
        if all(map(is_number, cells[1:4])):
            continue
        if row and [cell.lower() for cell in cells].count("x") > 1:
            cells = _stacked(grid.head[:row], cells)
        if columns.joint_columns(tuple(cells)) or columns.field_columns(cells):
            return cells, row + 1
    return None


def _stacked(above: list[list[str]], fields: list[str]) -> list[str]:
    """A header of two rows, in which each joint's name stands above its x, y and z."""
    count = [cell.lower() for cell in fields].count("x")
    upper = next((row for row in reversed(above) if len(set(filter(None, row))) >= count), [])
    names, joint = [], ""
    for name, field in zip(upper + [""] * len(fields), fields, strict=False):
        joint = name.rpartition(":")[2] or joint
        names.append(
            f"{joint}_{field}" if field.lower() in ("x", "y", "z", *columns.SCORES) else field or name
        )
    return names


def _table(grid: Grid, source: Source | None = None) -> Table:
    if header := _joint_header(grid):
        return Table.below(grid, header[1], header[0], source)
    first = grid.first_numbers
    if first is None:
        first = next(
            (row for row, cells in enumerate(grid.head) if any(map(_NESTED.match, cells[1:] or cells))), None
        )
    if first is None:
        raise InputError("it is text, but no table of poses. Name the columns as in frame,nose_x,nose_y,...")
    cells = grid.head[first]
    counted = [cell for cell in cells if cell.isdecimal()]
    if len(counted) > 3 and any(counted == [str(n + start) for n in range(len(counted))] for start in (0, 1)):
        return Table.below(grid, first + 1, cells, source)  # pandas numbers columns that have no names
    width = max(map(len, grid.head[first:]))
    above = [row for row in grid.head[:first] if len(row) >= width and not any(map(is_number, row[1:4]))]
    if above:
        return Table.below(grid, grid.head.index(above[-1]) + 1, above[-1], source)
    return Table.below(
        grid, first, max(width, grid.widths[first] - grid.margin - (width + 1 == grid.widths[first])), source
    )


def _holds_poses(grid: Grid) -> bool:
    try:
        header = _joint_header(grid)
    except InputError:
        return True
    rows = grid.head[header[1] :] if header else grid.head
    if header and not rows:
        return len(grid.head) == 1 and all(len(cell.split()) < 4 for cell in header[0])
    if header:
        return any(is_number(cell) for row in rows for cell in row[:40])
    nested = (cell for row in rows[:5] for cell in row if _NESTED.match(cell))
    return (
        any(sum(map(is_number, row[:40])) >= MIN_VALUES for row in rows)
        or len(re.findall(r"\d\b[^.]", " ".join(nested))) > 3
    )


def _read(table: Table, request: Request, format: str, source: Source) -> list[Recording]:
    plain = columns.joint_columns(tuple(table.names)) or columns.field_columns(table.names)
    if not plain and has_nested(table, [*range(len(table.names))][:: len(table.names) // 16 + 1]):
        rows = rows_in(cell_records(table), request, announced=True)
    else:
        rows = rows_of(table, request)
    del table
    return recordings(rows, request.reading, format, source.path.stem)


def read_text(source: Source, request: Request) -> list[Recording]:
    if _LATE_JSON.search(source.head[:1000]):
        raise InputError("it has a comment, title or code fence before its JSON. Remove that.")
    return _read(_table(source.grid, source), request, "csv", source)


def _is_frame(source: Source) -> bool:
    """Whether it lists the joints of one pose, or is one row."""
    header = _joint_header(source.grid)
    if header is None or len(source.grid.head) == header[1]:
        return header is None and len(source.grid.head) == 1
    names, table = header[0], _table(source.grid, source)
    joints = columns.named_for("joint", names, range(len(names)))
    return bool(columns.field_columns(names)) and (
        not joints or len(table.column(joints[0]).values) == len(table)
    )


def _frame(source: Source) -> Any:
    if len(source.grid.head) < 2:
        return [float(cell) for row in source.grid.head for cell in row if is_number(cell)]
    table = _table(source.grid, source)
    fields = columns.field_columns(table.names)
    joints = [dict(zip(fields, row, strict=True)) for row in table.numbers(list(fields.values())).tolist()]
    for column in columns.named_for("joint", table.names, range(len(table.names)))[:1]:
        joints = [joint | {"name": name} for joint, name in zip(joints, table.cells(column), strict=True)]
    return joints


def _read_frames(frames: Frames, request: Request) -> list[Recording]:
    return read_frames(each(frames, _frame), request, "csv", frames[0][1].parent.name)


def _is_spreadsheet(source: Source) -> bool:
    return source.suffix in SPREADSHEET.suffixes and source.head.startswith((b"PK", b"\xd0\xcf\x11\xe0"))


def sheets(source: Source) -> Iterator[tuple[str, Grid]]:
    """Each sheet of a spreadsheet, by name."""
    import zipfile

    from python_calamine import CalamineWorkbook

    with source.open() as file, opening("a spreadsheet"):
        if source.head.startswith(b"PK"):
            limits.check(
                sum(member.file_size for member in zipfile.ZipFile(file).infolist()),
                limits.MAX_FILE_BYTES,
                "bytes",
            )
            file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
    for name in book.sheet_names:
        with opening("a spreadsheet"), warnings.catch_warnings():
            # It warns of a default that its older releases have no argument for.
            warnings.simplefilter("ignore", DeprecationWarning)
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        grid = Grid(lambda rows=rows: ((line, list(map(_cell, row))) for line, row in enumerate(rows, 1)))  # type: ignore[misc]
        yield name, grid


def _cell(value: Any) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _read_spreadsheet(source: Source, request: Request) -> list[Recording]:
    read = {
        name: _read(_table(grid), request, "spreadsheet", source)
        for name, grid in sheets(source)
        if _holds_poses(grid)
    }
    if not read:
        raise InputError(
            "it is a spreadsheet, but no sheet holds poses. Name the columns as in frame,nose_x,nose_y,..."
        )
    for name, found in read.items() if len(read) > 1 else ():
        for recording in found:
            recording.within(name, f"{source.path.stem}#{name}")
    return [recording for found in read.values() for recording in found]


def _parquet(source: Source) -> Table:
    import pyarrow as pa
    from pyarrow import parquet

    source.check_size()
    with source.open() as file, opening("a Parquet file"):
        reader = parquet.ParquetFile(file)
        limits.check(reader.metadata.num_rows * reader.metadata.num_columns, limits.MAX_VALUES, "values")
        table = reader.read(use_threads=False)
    cells = [c.cast(c.type.value_type) if pa.types.is_dictionary(c.type) else c for c in table.columns]
    return Table([re.sub("^__index_level_.*", "", name) for name in table.column_names], cells)


def _parquet_holds_poses(source: Source) -> bool:
    from pyarrow import parquet, types

    with source.open() as file, opening("a Parquet file"):
        schema = parquet.read_schema(file)
    named = columns.joint_columns(tuple(schema.names)) or columns.field_columns(schema.names)
    return bool(named) or len(schema) >= MIN_VALUES or any(map(types.is_nested, schema.types))


TEXT = Format(
    "CSV",
    [".csv", ".tsv", ".txt"],
    lambda source: source.is_text and source.suffix not in (".npy", ".npz", ".xlsx", ".h5", ".parquet"),
    read_text,
    lambda source: _holds_poses(source.grid),
    is_frame=_is_frame,
    read_frames=_read_frames,
    mapped=True,
)
SPREADSHEET = Format(
    "spreadsheets",
    [".xlsx", ".xlsm", ".xls", ".ods"],
    _is_spreadsheet,
    _read_spreadsheet,
    lambda source: any(_holds_poses(grid) for _, grid in sheets(source)),
    mapped=True,
    twin=True,
)
PARQUET = Format(
    "Parquet",
    [".parquet", ".pq"],
    lambda source: source.head.startswith(b"PAR1"),
    lambda source, request: _read(_parquet(source), request, "parquet", source),
    _parquet_holds_poses,
    mapped=True,
    twin=True,
)
