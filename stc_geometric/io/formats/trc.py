"""TRC marker files, as OpenSim, OpenCap and Pose2Sim write them."""

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.formats.format import Format, Request
from stc_geometric.io.grid import is_number
from stc_geometric.io.layouts import by_names
from stc_geometric.io.recording import Recording, assemble
from stc_geometric.io.source import Source
from stc_geometric.io.tables.table import Table


def _read(source: Source, _: Request) -> Recording:
    head = source.grid.head
    row = next((row for row, cells in enumerate(head) if cells[0].lower().startswith("frame")), 0)
    names = [name for name in head[row][2:] if name]
    if row < 2 or not names:
        raise InputError("expected a TRC header whose row 'Frame#' names the markers. Export it again.")
    skeleton, order = by_names([name.rpartition(":")[2] for name in names] if _one_subject(names) else names)
    values = Table.below(source.grid, row + 2, 2 + 3 * len(names), source).numbers(range(2 + 3 * len(names)))
    values = values[~np.isnan(values[:, 0])]
    recording = assemble(
        "trc", values[:, 2:].reshape(len(values), -1, 3)[:, order], None, skeleton, values[:, 0]
    )
    rate = head[row - 1][0].replace(",", ".")
    return recording.knowing(fps=float(rate) or None if is_number(rate) else None, units="world")


def _one_subject(names: list[str]) -> bool:
    """Vicon puts the subject's name before each marker's."""
    return len({name.rpartition(":")[0] for name in names}) == 1


FORMAT = Format(
    "TRC", [".trc"], lambda source: source.head.lstrip(b' "').lower().startswith(b"pathfiletype"), _read
)
