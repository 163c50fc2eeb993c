"""The clip files of Northwestern-UCLA, Kinetics-Skeleton and SBU Kinect Interaction."""

from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.recording import Recording, assemble, numbers
from stc_geometric.io.table import Table
from stc_geometric.skeleton import Skeleton

SBU_COLUMNS = 91


def read_ucla(document: dict[str, Any]) -> Recording:
    x = numbers(document["skeletons"], "skeletons", -1, 20, 3)
    return assemble("ucla", x, None, Skeleton.named("ucla20"), np.arange(len(x)))


def read_kinetics(document: dict[str, Any]) -> Recording:
    poses = [(frame["frame_index"], person) for frame in document["data"] for person in frame["skeleton"]]
    x = numbers([person["pose"] for _, person in poses], "poses", -1, 36).reshape(-1, 18, 2)
    score = numbers([person["score"] for _, person in poses], "scores", -1, 18)
    # The dataset has clips in which nobody was found and no frame is listed.
    listed = [frame["frame_index"] for frame in document["data"]] or [0]
    frames = [frame for frame, _ in poses]
    return assemble("kinetics", x, score, Skeleton.named("openpose18"), frames, listed=listed)


def read_sbu(table: Table, start: int) -> Recording:
    values = table.numbers(start, range(SBU_COLUMNS), SBU_COLUMNS)
    if len(np.unique(values[:, 0])) < len(values):
        raise InputError("a frame number is repeated. Keep one clip in each file.")
    x, frames = values[:, 1:].reshape(-1, 15, 3), values[:, 0].repeat(2)
    return assemble("sbu", x, None, Skeleton.named("sbu15"), frames, identities=[0, 1] * len(values))
