"""MoveNet's raw output, which puts y first. Only its shape tells it, in whichever kind of file."""

import numpy as np

from stc_geometric.io import limits
from stc_geometric.io.recording import Recording, assemble
from stc_geometric.skeleton import Skeleton

MIN_SCORE = 0.2  # MultiPose fills its six slots whether or not six people are there


def recognise(array: np.ndarray) -> bool:
    """Its outputs, ``[1, 1, 17, 3]`` or ``[1, 6, 56]``, stacked or joined along time."""
    if array.shape[1:] in ((1, 1, 17, 3), (1, 6, 56), (6, 56)):
        return True
    # As [M, T, V, C], this would be a crowd seen for a single frame.
    return array.shape[1:] == (1, 17, 3) and len(array) > 4 and not (np.abs(array - 0.5) > 1).any()


def read(array: np.ndarray) -> Recording:
    limits.check(len(array), limits.MAX_FRAMES, "frames")
    listed = frames = np.arange(len(array))
    if array.shape[-1] == 56:
        slots = array.reshape(-1, 6, 56)
        frames, slot = np.nonzero(slots[..., 55] >= MIN_SCORE)
        array = slots[frames, slot, :51]
    poses = array.reshape(-1, 17, 3)
    return assemble(
        "movenet", poses[..., [1, 0]], poses[..., 2], Skeleton.named("coco17"), frames, listed=listed
    )
