"""Bare arrays of numbers: ``.npy`` clips, nested JSON lists and MoveNet's raw output."""

from pathlib import Path
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.recording import Recording, assemble, clean, frame_numbers, numbers
from stc_geometric.io.source import notify
from stc_geometric.skeleton import Skeleton

NPY_MAGIC = b"\x93NUMPY"
IMAGE_LAYOUTS = ("coco17", "openpose18", "body25", "halpe26")  # their estimators give x, y and a score
DEPTH_LAYOUTS = ("ntu25", "ucla20", "sbu15")
MAX_SCORE = 1.25  # heat-map scores pass 1 a little
MIN_PIXELS = 20  # coordinates above this are neither metres nor fractions of the image
MIN_MOVENET_SCORE = 0.2  # MultiPose fills its six slots whether or not six people are there


def load_npy(path: Path) -> np.ndarray:
    """Maps the file, so that a header that claims more than is there allocates nothing."""
    limits.check(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError:
        raise
    except Exception as error:  # NumPy's header parser lets several kinds through
        raise InputError(
            f"it is cut short or is not a plain array of numbers ({error!s:.100}). "
            "Save a float array with numpy.save; pickled objects are never loaded."
        ) from None
    if array.dtype.kind not in "fiu":
        raise InputError(f"expected an array of numbers, found the type {array.dtype}.")
    return np.asarray(array)


def is_bare(value: Any) -> bool:
    """Whether it is a nested list that starts with a number, or with ``null`` for a missing one."""
    depth = 0
    while isinstance(value, list) and value:
        value, depth = value[0], depth + 1
    return depth > 1 if value is None else depth > 0 and isinstance(value, int | float)


def stack_frames(frames: list[tuple[Any, Any]]) -> np.ndarray:
    """Numbered nested lists as one array, with NaN for the empty and absent ones."""
    listed = frame_numbers([number for number, _ in frames])
    if len(np.unique(listed)) < len(listed):
        raise InputError("a frame number is repeated. Keep one clip in each file.")
    poses = numbers([content for _, content in frames if content], "poses")
    count = int(np.ptp(listed)) + 1
    limits.check_shape(1, count, 1, poses[0].size, poses=len(frames))
    array = np.full((count, *poses.shape[1:]), np.nan)
    array[listed[[bool(content) for _, content in frames]] - listed.min()] = poses
    return array


def read_array(array: np.ndarray, format: str, skeleton: Skeleton | None) -> Recording:
    """Reads ``[T, V, C]`` or ``[M, T, V, C]``. A fourth channel is the score, and a third may be."""
    shape = list(array.shape)
    if array.size and _is_movenet(array):
        return _read_movenet(array)
    if array.ndim not in (3, 4) or shape[-1] not in (2, 3, 4) or not array.size:
        raise InputError(
            "expected an array [T, V, C] or [M, T, V, C] (people, frames, joints, channels) "
            f"with 2, 3 or 4 channels and at least one frame, found {shape}."
        )
    array = array[None] if array.ndim == 3 else array
    limits.check_shape(*array.shape)
    layout = skeleton.name if skeleton else None
    if layout in DEPTH_LAYOUTS and len(array) == 3 and shape[-1] == 2:
        raise InputError(
            f"expected [M, T, V, C], but {shape} looks like [C, T, V, M]. Save array.transpose(3, 1, 2, 0)."
        )
    if shape[-1] == 4 or (shape[-1] == 3 and _third_is_score(array, layout)):
        return Recording(format, *clean(array[..., :-1], array[..., -1]), None)
    return Recording(format, *clean(array, None), None)


def _third_is_score(array: np.ndarray, layout: str | None) -> bool:
    third = array[..., 2]
    low, high = float(np.nanmin(third, initial=0)), float(np.nanmax(third, initial=0))
    if layout in DEPTH_LAYOUTS or low < 0 or high == 0:
        return False
    reach = float(np.nanmax(np.abs(array[..., :2]), initial=0))
    if reach > MIN_PIXELS:  # a depth in the units of x and y would not be this small
        return high <= (max(MAX_SCORE, reach / 50) if layout in IMAGE_LAYOUTS else MAX_SCORE)
    if layout not in IMAGE_LAYOUTS or high > MAX_SCORE:
        return False
    notify(
        f"Reading arrays of {layout} joints as x, y and score, since their third channel lies in 0..1. "
        "If it is z, save four channels: x, y, z and a score of 1."
    )
    return True


def _is_movenet(array: np.ndarray) -> bool:
    """Its outputs, ``[1, 1, 17, 3]`` or ``[1, 6, 56]``, stacked or joined along time."""
    if array.shape[1:] in ((1, 1, 17, 3), (1, 6, 56), (6, 56)):
        return True
    # As [M, T, V, C], this would be a crowd seen for a single frame.
    return array.shape[1:] == (1, 17, 3) and len(array) > 4 and not (np.abs(array - 0.5) > 1).any()


def _read_movenet(array: np.ndarray) -> Recording:
    limits.check(len(array), limits.MAX_FRAMES, "frames")
    listed = frames = np.arange(len(array))
    if array.shape[-1] == 56:
        slots = array.reshape(-1, 6, 56)
        frames, slot = np.nonzero(slots[..., 55] >= MIN_MOVENET_SCORE)
        array = slots[frames, slot, :51]
    poses = array.reshape(-1, 17, 3)
    return assemble(
        "movenet", poses[..., [1, 0]], poses[..., 2], Skeleton.named("coco17"), frames, listed=listed
    )


def split_score(array: np.ndarray, skeleton: Skeleton | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Coordinates and scores of bare keypoints ``[..., C]``. A fourth channel is the score, and a third may be."""
    channels = array.shape[-1]
    if channels == 4 or (channels == 3 and _third_is_score(array, skeleton.name if skeleton else None)):
        return array[..., :-1], array[..., -1]
    return array, None
