"""SBU Kinect Interaction's ``skeleton_pos.txt``: a frame number, then two people of 15 joints."""

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.formats.format import Format, Request
from stc_geometric.io.recording import Recording, assemble
from stc_geometric.io.source import Source
from stc_geometric.io.tables.table import Table
from stc_geometric.skeleton import Skeleton

COLUMNS = 91


def _recognise(source: Source) -> bool:
    if not source.is_text:
        return False
    wide = next((index for index, row in enumerate(source.grid.head) if len(row) > 3), None)
    return wide is not None and len(source.grid.head[wide]) == COLUMNS and wide == source.grid.first_numbers


def _read(source: Source, _: Request) -> Recording:
    table = Table.below(source.grid, source.grid.first_numbers or 0, COLUMNS, source)
    values = table.numbers(range(COLUMNS))
    values = values[~np.isnan(values).all(1)]
    if len(np.unique(values[:, 0])) < len(values):
        raise InputError("a frame number is repeated. Keep one clip in each file.")
    x, frames = values[:, 1:].reshape(-1, 15, 3), values[:, 0].repeat(2)
    recording = assemble("sbu", x, None, Skeleton.named("sbu15"), frames, identities=[0, 1] * len(values))
    return recording.knowing(
        fps=15.0, image_size=(640, 480), units="fractions", up=1, axis_lengths=(2560, 1920, 1280)
    )


FORMAT = Format("SBU", [".txt"], _recognise, _read)
