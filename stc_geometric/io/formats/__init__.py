"""The table of formats. The first that recognises a file reads it, so tools' own come before home-made ones."""

from stc_geometric.io.formats import (
    alphapose,
    arrays,
    bvh,
    deeplabcut,
    footage,
    json,
    kinetics,
    mmpose,
    ntu,
    openpose,
    sbu,
    sleap,
    tables,
    trc,
    ucla,
    yolo,
)
from stc_geometric.io.formats.format import Format
from stc_geometric.io.source import Source

FORMATS: list[Format] = [
    footage.VIDEO,
    footage.IMAGE,
    footage.POSES,
    ntu.FORMAT,
    ucla.FORMAT,
    kinetics.FORMAT,
    mmpose.FORMAT,
    alphapose.FORMAT,
    openpose.FORMAT,
    yolo.JSON,
    json.FORMAT,
    sleap.HDF5,
    deeplabcut.HDF5,
    arrays.NPY,
    tables.SPREADSHEET,
    arrays.NPZ,
    arrays.MATLAB,
    arrays.HDF5,
    arrays.PICKLE,
    tables.PARQUET,
    bvh.FORMAT,
    trc.FORMAT,
    sbu.FORMAT,
    yolo.TEXT,
    yolo.CSV,
    deeplabcut.CSV,
    sleap.CSV,
    tables.TEXT,
]


def recognise(source: Source) -> Format | None:
    return next((format for format in FORMATS if format.recognise(source)), None)
