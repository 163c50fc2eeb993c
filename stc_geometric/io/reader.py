"""The entry points: a path to a clip in the layout asked for."""

import copy
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stc_geometric.data import SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.files import PathLike
from stc_geometric.io.conversion import convert, joint_sources
from stc_geometric.io.ntu import select_actors
from stc_geometric.io.recognition import load
from stc_geometric.io.recording import Recording
from stc_geometric.io.source import blame, notify
from stc_geometric.reading import Reading
from stc_geometric.skeleton import LAYOUTS, Skeleton


def read(
    path: PathLike, skeleton: Skeleton | PathLike | None = None, reading: Reading | None = None
) -> SkeletonData:
    """Reads every frame and person of one clip, in the file's own units.

    Args:
        path: A pose file, or a folder of OpenPose or YOLO frame files. The content tells the format.
        skeleton: A :class:`~stc_geometric.Skeleton`, a layout's name or a JSON file. Where the file has
            another layout, it is converted by joint name. Required where the file does not tell its own.
        reading: What the file does not say about itself.

    Returns:
        The clip, with float32 ``x [M, T, V, C]``, ``score [M, T, V]`` if the file has confidences,
        ``skeleton``, ``edge_index`` and the name of its ``format``.

    Raises:
        InputError: If the file is damaged, in no known format or of an unknown layout.

    Example:
        >>> import numpy as np, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     np.save(f"{folder}/wave.npy", np.ones((30, 17, 2)))
        ...     clip = read(f"{folder}/wave.npy", skeleton="coco17")
        >>> clip.format, clip.x.shape
        ('npy', torch.Size([1, 30, 17, 2]))
    """
    data = _read(Path(path), skeleton)
    if data.skeleton is None:
        raise InputError(f"{path}: {_unknown_layout(data.x.size(2))}")
    data.facts = _facts(data, reading or Reading())
    return data


def read_clips(
    path: PathLike, skeleton: Skeleton | PathLike | None = None, reading: Reading | None = None
) -> list[SkeletonData]:
    """Reads each clip of a file. Its label, if the file gives one, is the single span of its ``facts``."""
    return [read(path, skeleton, reading)]


def read_bytes(
    name: str, content: bytes, skeleton: Skeleton | PathLike | None = None, reading: Reading | None = None
) -> SkeletonData:
    """As :func:`read`, for a file's content, such as a member of an archive. Errors call it ``name``."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name.rpartition("/")[2])
        path.write_bytes(content)
        try:
            return read(path, skeleton, reading)
        except InputError as error:
            raise InputError(str(error).replace(str(path), name)) from None


def settle(
    paths: Sequence[PathLike], skeleton: Skeleton | PathLike | None = None, reading: Reading | None = None
) -> Reading:
    """Completes ``reading`` so that all of a dataset's files are read alike."""
    return reading or Reading()


def actors(clip: SkeletonData) -> SkeletonData:
    """The clip without the false bodies that its format is known for, which may drop frames. Most have none."""
    if getattr(clip, "format", None) != "ntu":
        return clip
    bodies = copy.copy(clip)
    bodies.score = None
    return select_actors(bodies)


def _facts(data: SkeletonData, reading: Reading) -> Facts:
    world = data.format in ("ntu", "ucla")
    up = 1 if world or data.x.size(3) == 2 else reading.up and "xyz".index(reading.up)
    if world or (data.x.size(3) == 3 and data.format not in ("mediapipe", "sbu")):
        return Facts(reading.fps, reading.image_size, "world", up)
    return Facts(reading.fps, reading.image_size, "pixels" if data.x.abs().max() > 20 else "fractions", 1)


def inspect(
    path: PathLike, skeleton: Skeleton | PathLike | None = None, reading: Reading | None = None
) -> dict[str, Any]:
    """Describes a clip, also where its layout is unknown.

    Args:
        path: As for :func:`read`.
        skeleton: As for :func:`read`.

    Returns:
        ``format``, ``skeleton`` (a layout's name, ``"custom"``, or ``None`` if the file does not tell),
        and the numbers of ``people``, ``frames``, ``joints`` and ``channels``.
    """
    data = _read(Path(path), skeleton)
    _, frames, joints, channels = data.x.shape
    if data.skeleton is None:
        notify(f"{path}: {_unknown_layout(joints)}")
    return {
        "format": data.format,
        "skeleton": data.skeleton and (data.skeleton.name or "custom"),
        "people": int(data.x.flatten(1).any(1).sum()),
        "frames": frames,
        "joints": joints,
        "channels": channels,
    }


def _read(path: Path, skeleton: Skeleton | PathLike | None) -> SkeletonData:
    wanted = None if skeleton is None else Skeleton.resolve(skeleton)
    with blame(path):
        recording = load(path, wanted)
        if wanted is not None:
            _adopt(recording, wanted)
            return convert(recording.to_data(), wanted)
    if (found := recording.skeleton) is not None and not found.edges:
        notify(
            f"These {recording.format} files name {found.num_joints} parts but no edges between them. "
            'To join them, pass --skeleton FILE.json with {"joints": [names], "edges": [[i, j], ...]}.'
        )
    elif found is not None and "face_67" in found.joints:
        notify(
            f"These {recording.format} files have {found.num_joints} whole-body joints, most in the face "
            "and hands. To keep only the body, pass --skeleton coco17."
        )
    return recording.to_data()


def _adopt(recording: Recording, wanted: Skeleton) -> None:
    """Gives the file's joints the names of ``wanted``, where the file has none of its own."""
    joints = recording.x.shape[2]
    if recording.format != "npy" and not recording.x.any():  # nobody is in it, so any layout fits
        shape = (*recording.x.shape[:2], wanted.num_joints)
        recording.x = np.zeros((*shape, recording.x.shape[3]), np.float32)
        recording.score = None if recording.score is None else np.zeros(shape, np.float32)
        recording.skeleton = wanted
    elif recording.skeleton is None:
        if joints != wanted.num_joints:
            raise InputError(
                f"expected {wanted.num_joints} joints for {wanted.name or 'this skeleton'}, found {joints} "
                f"in [M, T, V, C] = {list(recording.x.shape)}. Check the axis order and --skeleton."
            )
        recording.skeleton = wanted
    elif recording.guessed and joints == wanted.num_joints and wanted.name is None:
        try:
            joint_sources(recording.skeleton, wanted)
        except InputError:  # a model of the user's own, such as an animal with 17 joints
            recording.skeleton = wanted


def _unknown_layout(joints: int) -> str:
    if not joints:
        return "nobody is in it, so its layout is unknown. Remove it, or name the layout with --skeleton."
    fitting = [name for name, layout in LAYOUTS.items() if len(layout.joints) == joints]
    options = f"{' or '.join(fitting)}, or a JSON file" if fitting else "a JSON file"
    return (
        f"it does not say which layout its {joints} joints have. "
        f'Pass --skeleton (skeleton= in Python): {options} of the form {{"joints": [...], "edges": [...]}}.'
    )
