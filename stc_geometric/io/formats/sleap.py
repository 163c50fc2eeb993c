"""SLEAP's analysis files, as ``.h5`` and as CSV."""

import re
from pathlib import PureWindowsPath

import numpy as np
import orjson

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.formats import hdf5, tables
from stc_geometric.io.formats.format import Format, Request
from stc_geometric.io.layouts import by_names
from stc_geometric.io.recording import Recording, assemble
from stc_geometric.io.source import Source
from stc_geometric.io.tables.joints import set_scores

_AXES = ["track", "frame", "node", "xy"]


def _recognise_hdf5(source: Source) -> bool:
    if not hdf5.recognise(source):
        return False
    with hdf5.opened(source) as root:
        return "pred_points" in root or ("tracks" in root and "node_names" in root)


def _read_hdf5(source: Source, _: Request) -> Recording:
    with hdf5.opened(source) as root:
        if "pred_points" in root:
            raise InputError("it is a SLEAP project. Export its poses with File > Export Analysis HDF5.")

        def ordered(name: str) -> np.ndarray:
            usual: list[str] = [
                axis for axis in ("track", "xy", "node", "frame") if axis in _AXES[: root[name].ndim]
            ]
            axes: list[str] = orjson.loads(root[name].attrs["dims"]) if "dims" in root[name].attrs else usual
            return hdf5.values(root[name]).transpose([axes.index(axis) for axis in _AXES[: len(axes)]])

        x, score = ordered("tracks"), ordered("point_scores") if "point_scores" in root else None
        edges = (
            hdf5.values(root["edge_inds"]).reshape(-1, 2).astype(int).tolist() if "edge_inds" in root else []
        )
        skeleton, order = by_names(hdf5.texts(root["node_names"]), edges)
        video = hdf5.texts(root["video_path"])[0] if "video_path" in root else ""
    limits.check(x.shape[1], limits.MAX_FRAMES, "frames")
    track, frame = np.nonzero(~np.isnan(x).all((2, 3)))
    listed, x = np.arange(x.shape[1]), x[track, frame][:, order]
    score = None if score is None else set_scores(x, score[track, frame][:, order])
    recording = assemble("sleap", x, score, skeleton, frame, listed=listed, identities=track.tolist())
    return recording.knowing(video=PureWindowsPath(video).stem or _video(source))


def _recognise_csv(source: Source) -> bool:
    return source.is_text and any(
        row[:3] == ["track", "frame_idx", "instance.score"] for row in source.grid.head[:3]
    )


def _read_csv(source: Source, request: Request) -> list[Recording]:
    recordings = tables.read_text(source, request)
    for recording in recordings:
        recording.knowing(video=_video(source)).format = "sleap"
    return recordings


def _video(source: Source) -> str | None:
    """SLEAP's own names are ``PROJECT.000_VIDEO.analysis``."""
    match = re.fullmatch(r"(?:.*\.\d{3}_)?(.+)\.analysis", source.path.stem)
    return match[1] if match else None


HDF5 = Format(
    "SLEAP",
    [*hdf5.SUFFIXES, ".slp"],
    _recognise_hdf5,
    _read_hdf5,
    lambda source: source.suffix != ".slp",
    twin=True,
)
CSV = Format("SLEAP", [".csv"], _recognise_csv, _read_csv)
