"""Kinetics-Skeleton's clips, as ST-GCN published them."""

import re

from stc_geometric.io.documents import Stack
from stc_geometric.io.formats.format import Format, Request
from stc_geometric.io.recording import Recording, assemble
from stc_geometric.io.source import Source
from stc_geometric.skeleton import Skeleton

_PEOPLE = re.compile(rb'"skeleton"\s*:\s*\[\s*(\]|\{\s*"(pose|score)"\s*:\s*\[)')
_NOBODY = re.compile(rb'"data"\s*:\s*\[\s*\]')


def _recognise(source: Source) -> bool:
    return source.mentions("data") and bool(
        (_PEOPLE if source.mentions("frame_index") else _NOBODY).search(source.head)
    )


def _read(source: Source, _: Request) -> Recording:
    poses, scores, frames, listed = Stack("poses"), Stack("scores"), [], []
    for frame in source.json()["data"]:
        listed.append(frame["frame_index"])
        for person in frame["skeleton"]:
            frames.append(listed[-1])
            poses.add(person["pose"])
            scores.add(person["score"])
    x, layout = poses.array(36).reshape(-1, 18, 2), Skeleton.named("openpose18")
    # The dataset has clips in which nobody was found and no frame is listed.
    recording = assemble("kinetics", x, scores.array(18), layout, frames, listed=listed or [0])
    return recording.knowing(fps=30.0, image_size=(340, 256))


FORMAT = Format("Kinetics-Skeleton", [".json"], _recognise, _read)
