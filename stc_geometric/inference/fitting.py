"""Bringing a clip into the form that a model takes: its layout, its coordinates and a score."""

import os
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from stc_geometric.data import Clips, SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.inference.members import without_markers
from stc_geometric.inference.model_file import ModelFile
from stc_geometric.io import convert
from stc_geometric.io.tables.joints import MAX_SCORE, space_of, split_score
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms import DropMarkers

ClipFile = str | os.PathLike
ClipSource = SkeletonData | Tensor | np.ndarray | PathLike


def name_of(clip: ClipSource) -> str:
    """What a message calls the clip."""
    return str(Path(clip)) if isinstance(clip, ClipFile) else getattr(clip, "source", "the clip")


def as_float_tensor(values: ArrayLike) -> Tensor:
    """A tensor, array or nested list as a float32 tensor on the CPU."""
    if isinstance(values, Tensor):
        return values.detach().float().cpu()
    return torch.from_numpy(np.array(values, np.float32))


def from_array(array: ArrayLike, layout: Skeleton, channels: int) -> SkeletonData:
    """Raw keypoints for a model of ``channels`` coordinates. A last channel beyond those may be the score."""
    x = as_float_tensor(array)
    x = x[None] if x.dim() == 3 else x
    if x.dim() != 4 or x.size(2) != layout.num_joints or x.size(3) <= channels:
        return SkeletonData(x)
    joints = x[DropMarkers().apply(Clips.of(x[..., :-1])).score > 0].nan_to_num()
    last = joints[:, -1]
    if ((last >= 0) & (last <= MAX_SCORE)).all() or split_score(joints.numpy(), layout)[1] is not None:
        return SkeletonData(x[..., :-1], x[..., -1])
    return SkeletonData(x)


def fit(data: SkeletonData, assumed: Skeleton, file: ModelFile) -> SkeletonData:
    """The clip as the model takes it. ``assumed`` is its layout, unless it has one."""
    layout, shape = data.skeleton or assumed, list(data.x.shape)
    expected = f"expected [M, T, V, C] with {layout.num_joints} joints and {file.channels} coordinates, "
    expected += f"received {shape}."
    if len(shape) != 4 or shape[2] != layout.num_joints:
        raise InputError(
            f"{expected} Check the order of the axes, or name the clip's layout with --skeleton."
        )
    if (shape[3], file.channels) == (3, 2) and _units(data, layout) == "world":
        raise InputError(
            f"{expected} The model was trained on 2D poses, and these are in 3D space, not a picture's x and y "
            "with a depth. Give it those, or train one on clips like this."
        )
    if shape[3] != file.channels and (shape[3], file.channels) != (3, 2):
        raise InputError(
            f"{expected} The model was trained on {file.channels}D poses: give it those, "
            "or train one on clips like this."
        )
    if file.channels == 3:
        _check_space(data, file)
    score = None if data.score is None else as_float_tensor(data.score)
    x, score = without_markers(file.members, Clips.of(as_float_tensor(data.x)[..., : file.channels], score))
    fitted = SkeletonData(x, score, skeleton=layout, format=getattr(data, "format", None), facts=data.facts)
    return fitted if layout == file.skeleton else convert(fitted, file.skeleton)


def _units(data: SkeletonData, layout: Skeleton) -> str | None:
    """The clip's units: as stated, or else as a file of bare numbers would be read."""
    x = DropMarkers().apply(Clips.of(as_float_tensor(data.x))).x
    return data.facts.units or space_of(x.numpy(), layout).units


def _check_space(data: SkeletonData, file: ModelFile) -> None:
    """Refuses what is known to differ from the training clips in a way that preprocessing cannot undo."""
    given, trained = data.facts, file.facts
    if trained.units == "world" and given.units not in (None, "world"):
        raise InputError(
            "it is in a picture's coordinates, whose axes have different units, but the model was trained on "
            "poses in 3D space. Give it those, or train one on clips like this."
        )
    if given.up is not None and trained.up is not None and given.up != trained.up:
        raise InputError(
            f"its vertical axis is {'xyz'[given.up]}, but that of the training clips was {'xyz'[trained.up]}. "
            "Turn it to match, or train a model on clips like this."
        )


def tracks(data: SkeletonData) -> dict[int, SkeletonData]:
    """Each person who appears in a clip, by slot, as a clip of their own."""
    x, score = Clips.of(data.x, data.score)
    return {
        slot: SkeletonData(x[slot, None], score[slot, None], skeleton=data.skeleton, facts=data.facts)
        for slot in score.flatten(1).any(1).nonzero().flatten().tolist()
    }
