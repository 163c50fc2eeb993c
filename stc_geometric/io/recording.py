"""What every reader produces: dense arrays, built from the poses that a file lists."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from stc_geometric.data import SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.linking import assign_slots
from stc_geometric.skeleton import Skeleton


@dataclass
class Recording:
    """A file's ``x [M, T, V, C]``, ``score [M, T, V]`` and, if the file tells, its layout.

    ``guessed`` marks a layout that is only the usual one for this format and joint count.
    """

    format: str
    x: np.ndarray
    score: np.ndarray | None
    skeleton: Skeleton | None
    guessed: bool = False

    def to_data(self) -> SkeletonData:
        score = None if self.score is None else torch.from_numpy(self.score)
        return SkeletonData(torch.from_numpy(self.x), score, skeleton=self.skeleton, format=self.format)


def numbers(values: Any, what: str, *shape: int) -> np.ndarray:
    """Nested lists as an array, of ``shape`` if one is given, where -1 is any size. ``null`` becomes NaN."""
    try:
        array = np.array(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"its {what} are not all numbers, or not equally many for every pose. Export it again."
        ) from None
    if not shape:
        return array
    if array.shape == (0,):
        return array.reshape(0, *(max(size, 0) for size in shape[1:]))
    if array.ndim != len(shape) or any(n not in (-1, m) for n, m in zip(shape, array.shape, strict=True)):
        expected = ", ".join("any" if size < 0 else str(size) for size in shape)
        raise InputError(f"expected its {what} in the shape [{expected}], found {list(array.shape)}.")
    return array


def triples(rows: Any, what: str, width: int = 3) -> tuple[np.ndarray, np.ndarray]:
    """Splits one flat ``x, y, score, x, y, score, ...`` list per pose into coordinates and scores."""
    flat = numbers(rows, what, -1, -1)
    if flat.shape[1] % width:
        raise InputError(f"expected {width} values per joint in its {what}, found {flat.shape[1]} in all.")
    points = flat.reshape(len(flat), flat.shape[1] // width, width)
    return points[..., :-1], points[..., -1]


def clean(x: np.ndarray, score: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns float32 copies in which every missing joint (NaN, or no positive score) is all zeros."""
    complete = True
    for values in (x, score):
        if values is not None and not float(np.abs(values).max(initial=0)) <= limits.MAX_MAGNITUDE:
            complete = False
            if (largest := float(np.nanmax(np.abs(values), initial=0))) > limits.MAX_MAGNITUDE:
                raise InputError(
                    f"it holds the value {largest:g}, above the limit of {limits.MAX_MAGNITUDE:g}. "
                    "If a spreadsheet saved it, check that the decimal marks survived."
                )
    x = np.array(x, dtype=np.float32, order="C")
    if score is None or (np.isnan(score).all() and np.nan_to_num(x).any()):
        if not complete:
            x[np.isnan(x).any(-1)] = 0
        return x, None
    score = np.array(score, dtype=np.float32, order="C")
    missing = ~(score > 0) if complete else ~(score > 0) | np.isnan(x).any(-1)
    x[missing], score[missing] = 0, 0
    return x, score


def frame_numbers(values: Sequence[Any] | np.ndarray) -> np.ndarray:
    """Checks that frame numbers are whole."""
    found = numbers(values, "frame numbers", -1)
    if (wrong := ~(np.abs(found) < 2**53) | (found != np.round(found))).any():
        raise InputError(f"expected whole frame numbers, found {found[wrong][0]:g}.")
    return found.astype(np.int64)


def assemble(
    format: str,
    x: np.ndarray,
    score: np.ndarray | None,
    skeleton: Skeleton | None,
    frames: Sequence[Any] | np.ndarray,
    *,
    listed: Sequence[Any] | np.ndarray | None = None,
    identities: Sequence[Any] | None = None,
    guessed: bool = False,
) -> Recording:
    """Puts poses in their frames and person slots. Frames without a pose stay empty.

    Args:
        format: The format's name.
        x: Coordinates of P poses, ``[P, V, C]``.
        score: Their confidences, ``[P, V]``.
        skeleton: The layout, if known.
        frames: The frame number of each pose.
        listed: The numbers of all frames in the file, where it lists empty ones too.
        identities: Who each pose is, or ``None`` for a pose that has to be linked by position.
        guessed: See :class:`Recording`.
    """
    frame = frame_numbers(frames)
    listed = frame if listed is None else frame_numbers(listed)
    if not len(listed):
        raise InputError("it holds no frames.")
    if score is not None and score.shape != x.shape[:2]:
        raise InputError(f"its poses have {x.shape[1]} joints but {score.shape[-1]} scores. Export it again.")
    if not len(x):  # nobody was found: only the format says what a pose would look like
        x = np.zeros((0, skeleton.num_joints if skeleton else 0, x.shape[2] or 2))
        score = None if score is None else x[..., 0]
    elif not x.shape[1] or x.shape[2] not in (2, 3):
        raise InputError(f"expected poses of joints with 2 or 3 coordinates, found {list(x.shape[1:])}.")
    first, count = int(listed.min()), int(listed.max() - listed.min()) + 1
    limits.check_shape(1, count, x.shape[1], x.shape[2], max(len(x), len(listed)))

    x, score = clean(x, score)
    weight = np.asarray(x.any(-1), np.float32) if score is None else score
    keep = np.flatnonzero(weight.any(-1))
    known = None if identities is None else [identities[pose] for pose in keep.tolist()]
    x, frame = x[keep], frame[keep] - first
    slot = assign_slots(x, weight[keep], frame, known)

    shape = (int(slot.max(initial=0)) + 1, count, x.shape[1], x.shape[2])
    limits.check_shape(*shape, max(len(x), len(listed)))
    recording = Recording(format, np.zeros(shape, np.float32), None, skeleton, guessed)
    recording.x[slot, frame] = x
    if score is not None:
        recording.score = np.zeros(shape[:3], np.float32)
        recording.score[slot, frame] = score[keep]
    return recording
