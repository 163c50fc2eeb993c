"""Transforms for windows of a recording, in which every frame keeps its place."""

from dataclasses import dataclass

import torch.nn.functional as F

from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.transforms.base import TINY, ClipTransform, keep_missing


@dataclass
class MergeFrames(ClipTransform):
    """Replaces each run of ``step`` frames by the mean of each joint where it is seen. Empty frames stay.

    Args:
        step: The frames to merge.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> MergeFrames(2)(SkeletonData(torch.tensor([1.0, 3, 0, 5, 0, 0]).view(1, 6, 1, 1))).x.flatten()
        tensor([2., 5., 0.])
    """

    step: int

    def __post_init__(self) -> None:
        if not 1 <= self.step <= 1000:
            raise InputError(f"expected a step from 1 to 1,000 frames, received {self.step}.")

    def apply(self, clips: Clips) -> Clips:
        rest = -clips.x.size(2) % self.step
        x = F.pad(clips.x, (0, 0, 0, 0, 0, rest)).unflatten(2, (-1, self.step))
        score = F.pad(clips.score, (0, 0, 0, rest)).unflatten(2, (-1, self.step))
        mean = (x * score[..., None]).sum(3) / score.sum(3).clamp(min=TINY)[..., None]
        return keep_missing(mean, score.amax(3))
