"""BVH motion capture. It holds rotations, from which the joints' positions follow by forward kinematics."""

import re
from dataclasses import dataclass, field

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.formats.format import Format, Request
from stc_geometric.io.layouts import by_names
from stc_geometric.io.recording import Recording, clean
from stc_geometric.io.source import Source

_MOTION = re.compile(rb"\bMOTION\s+Frames:\s*(\d+)\s+Frame\s+Time:\s*(\S+)", re.I)
_ENTRY = re.compile(r"\b(ROOT|JOINT|End|OFFSET|CHANNELS)[ \t]+([^\r\n{}]*)|(\})", re.I)


@dataclass
class _Joint:
    name: str
    parent: int
    offset: list[float] = field(default_factory=lambda: [0, 0, 0])
    channels: list[str] = field(default_factory=list)


def _hierarchy(text: str) -> list[_Joint]:
    """The joints, parents first. An End Site only gives the last bone its length, and is left out."""
    joints: list[_Joint] = []
    path: list[int | None] = []
    for word, rest, closing in _ENTRY.findall(text):
        word = word.upper()
        if closing:
            path.pop()
        elif word == "END":
            path.append(None)
        elif word in ("ROOT", "JOINT"):
            joints.append(_Joint(rest.strip(), (path[-1] or 0) if path else -1))
            path.append(len(joints) - 1)
        elif (joint := path[-1]) is not None and word == "OFFSET":
            joints[joint].offset = list(map(float, rest.split()))
        elif joint is not None:
            joints[joint].channels = rest.lower().split()[1:]
    return joints


def _read(source: Source, _: Request) -> Recording:
    from scipy.spatial.transform import Rotation

    content = source.content()
    if not (motion := _MOTION.search(content)):
        raise InputError("it is BVH without a MOTION section, so it holds no frames. Export it again.")
    joints, frames = _hierarchy(content[: motion.start()].decode(errors="replace")), int(motion[1])
    skeleton, order = by_names(
        [joint.name for joint in joints],
        [(index, j.parent) for index, j in enumerate(joints) if j.parent >= 0],
    )
    limits.check_shape(1, frames, len(joints), 3)
    values, width = (
        np.fromstring(content[motion.end() :], sep=" "),
        sum(len(joint.channels) for joint in joints),
    )
    if not frames or len(values) != frames * width:
        raise InputError(
            f"it declares {frames} frames of {width} values, but has {len(values)} values. Copy it again."
        )
    channels = iter(values.reshape(frames, width).T)
    x, turns = np.zeros((frames, len(joints), 3)), list[Rotation]()
    for index, joint in enumerate(joints):
        shift, turn = np.tile(np.array(joint.offset, float), (frames, 1)), Rotation.identity(frames)
        for name in joint.channels:
            if name.endswith("position"):
                shift[:, "xyz".index(name[0])] = next(channels)
            else:
                turn = turn * Rotation.from_euler(name[0], next(channels)[:, None], degrees=True)
        x[:, index] = shift if joint.parent < 0 else x[:, joint.parent] + turns[joint.parent].apply(shift)
        turns.append(turn if joint.parent < 0 else turns[joint.parent] * turn)
    fps = round(1 / float(motion[2]), 2) if float(motion[2]) > 0 else None
    return Recording("bvh", *clean(x[None, :, order], None), skeleton).knowing(fps=fps, units="world", up=1)


FORMAT = Format("BVH", [".bvh"], lambda source: source.head.lstrip()[:9].upper() == b"HIERARCHY", _read)
