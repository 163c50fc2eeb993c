"""DeepLabCut's ``.h5`` and CSV, of one animal or several."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.clock import frame_number
from stc_geometric.io.formats import hdf5
from stc_geometric.io.formats.format import Format, Request
from stc_geometric.io.layouts import by_names
from stc_geometric.io.recording import Recording, assemble
from stc_geometric.io.source import Source
from stc_geometric.io.tables.table import Table

_LEVELS = ("individuals", "bodyparts", "coords")
SCENE = "single"  # the individual that holds points of the arena
Key = tuple[str, str, str]  # a column's individual, body part and coordinate


def _header(source: Source) -> dict[str, int]:
    """The row of each level. Re-saved files can have an index column before its name."""
    rows = enumerate(source.grid.head if source.is_text else ())
    return {cell.casefold(): row for row, cells in rows for cell in cells[:2] if cell.casefold() in _LEVELS}


def _read_csv(source: Source, _: Request) -> Recording:
    rows, head = _header(source), source.grid.head
    if not rows.keys() >= {"bodyparts", "coords"}:
        raise InputError("expected DeepLabCut's header rows 'bodyparts' and 'coords'. Export it again.")
    coords = [cell.casefold() for cell in head[rows["coords"]]]

    def level(name: str) -> list[str]:
        cells = head[rows[name]] if name in rows else []
        padded = cells + [""] * (len(coords) - len(cells))
        for column in range(1, len(padded)):  # merged cells are saved as empty
            padded[column] = padded[column] or padded[column - 1]
        return padded

    keys = list(zip(level("individuals"), level("bodyparts"), coords, strict=False))
    table = Table.below(source.grid, max(rows.values()) + 1, len(coords), source)
    index = table.column(
        max(next((column for column, name in enumerate(coords) if name in ("x", "y")), 0) - 1, 0)
    )
    frames = np.array([*map(frame_number, index.values), np.nan])[index.codes]
    return _recording(keys, table.numbers, frames, source.path)


def _recognise_hdf5(source: Source) -> bool:
    return hdf5.recognise(source) and hdf5.has_frame(source, b"bodyparts")


def _read_hdf5(source: Source, _: Request) -> Recording:
    names, values, index = hdf5.read_frame(source)
    keys = [(name[-3] if len(name) > 3 else "", name[-2], name[-1].casefold()) for name in names]
    frames = np.arange(len(values)) if index is None else index
    return _recording(keys, lambda columns: values[:, columns], frames, source.path)


def _recording(
    keys: Sequence[Key], numbers: Callable[[list[int]], Any], frames: np.ndarray, path: Path
) -> Recording:
    coords = [key[2] for key in keys]
    fields = [field for field in ("x", "y", "z", "likelihood") if field in coords or field in ("x", "y")]
    columns = {key: column for column, key in enumerate(keys) if key[2] in fields}
    if not columns or len(columns) != sum(field in fields for field in coords):
        raise InputError("expected one x and one y column for each body part, each named once.")
    animals = list(dict.fromkeys(animal for animal, _, _ in columns))
    animals = [animal for animal in animals if animal.casefold() != SCENE] or animals
    limits.check(len(animals), limits.MAX_PEOPLE, "individuals")
    parts = list(dict.fromkeys(part for animal, part, _ in columns if animal in animals))
    skeleton, order = by_names(parts)
    wanted = [(animal, parts[part], field) for animal in animals for part in order for field in fields]
    if lacking := next((key for key in wanted if key not in columns), None):
        raise InputError(f"it has no column for {' '.join(lacking).strip()}. Export it again.")

    values = numbers([columns[key] for key in wanted])
    if (empty := np.isnan(frames) & np.isnan(values).all(1)).any():
        values, frames = values[~empty], frames[~empty]
    if len(np.unique(frames)) < len(frames):
        raise InputError("a frame number is repeated. Keep one video in each file.")
    points = values.reshape(len(values), len(animals), -1).swapaxes(0, 1).reshape(-1, len(parts), len(fields))
    x, score = (points[..., :-1], points[..., -1]) if "likelihood" in fields else (points, None)
    x[(x == 0).all(-1)] = np.nan  # empty cells that were filled in later
    identities = [animal for animal in animals for _ in range(len(values))]
    recording = assemble(
        "deeplabcut", x, score, skeleton, np.tile(frames, len(animals)), identities=identities
    )
    return recording.knowing(video=_video(path.stem))


def _video(stem: str) -> str:
    """DeepLabCut appends its network's name to the video's, and then ``_el`` or ``_filtered``."""
    return re.sub(r"(?<=.)(_?(DLC|DeepCut)_.*|_filtered)$", "", stem)


CSV = Format(
    "DeepLabCut", [".csv"], lambda source: _header(source).keys() & {"bodyparts", "coords"}, _read_csv
)
HDF5 = Format("DeepLabCut", hdf5.SUFFIXES, _recognise_hdf5, _read_hdf5, twin=True)
