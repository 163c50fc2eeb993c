"""DeepLabCut's CSV, of one animal or several."""

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.layouts import by_names
from stc_geometric.io.recording import Recording, assemble
from stc_geometric.io.source import frame_number
from stc_geometric.io.table import Table

_LEVELS = ("individuals", "bodyparts", "coords")
SCENE = "single"  # the individual that holds points of the arena


def header(table: Table) -> dict[str, tuple[int, int]]:
    """The row and column of each header row's name. Re-saved files can have an index column before it."""
    return {
        cell.casefold(): (row, column)
        for row, cells in enumerate(table.head)
        for column, cell in enumerate(cells[:2])
        if cell.casefold() in _LEVELS
    }


def read_deeplabcut(table: Table) -> Recording:
    places = header(table)
    if not places.keys() >= {"bodyparts", "coords"}:
        raise InputError("expected DeepLabCut's header rows 'bodyparts' and 'coords'. Export it again.")
    coords = [cell.casefold() for cell in table.head[places["coords"][0]]]

    def level(name: str) -> list[str]:
        cells = table.head[places[name][0]] if name in places else []
        padded = cells + [""] * (len(coords) - len(cells))
        for column in range(1, len(padded)):  # merged cells are saved as empty
            padded[column] = padded[column] or padded[column - 1]
        return padded

    fields = [field for field in ("x", "y", "z", "likelihood") if field in coords or field in ("x", "y")]
    keys = list(zip(level("individuals"), level("bodyparts"), coords, strict=False))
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

    index = min(columns.values()) - 1
    start = max(row for row, _ in places.values()) + 1
    values = table.numbers(
        start, [index, *map(columns.__getitem__, wanted)], len(coords), {index: frame_number}
    )
    if len(np.unique(values[:, 0])) < len(values):
        raise InputError("a frame number is repeated. Keep one video in each file.")
    points = values[:, 1:].reshape(len(values), len(animals), -1).swapaxes(0, 1)
    points = points.reshape(-1, len(parts), len(fields))
    x, score = (points[..., :-1], points[..., -1]) if "likelihood" in fields else (points, None)
    x[(x == -1).all(-1) | (x == 0).all(-1)] = np.nan  # the PyTorch engine's padding; cells filled in later
    identities = [animal for animal in animals for _ in range(len(values))]
    return assemble(
        "deeplabcut", x, score, skeleton, np.tile(values[:, 0], len(animals)), identities=identities
    )
