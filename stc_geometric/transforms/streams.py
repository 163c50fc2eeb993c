"""Transforms that change what the channels mean. They come last in a pipeline."""

from dataclasses import dataclass

import torch

from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.skeleton import parents
from stc_geometric.transforms.base import ClipTransform, SkeletonTransform, keep_missing, on_device


@dataclass
class ToBones(SkeletonTransform):
    """Replaces each joint by its offset from its parent, the neighbour towards the centre.

    The centre's bone is zero. A bone with a missing end is missing.

    Args:
        skeleton: The layout, or its name.
        mean_score: Gives a bone the mean of its ends' scores, as PYSKL and MMAction2 do, instead of the lower.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> ToBones("ntu25")(SkeletonData(x=torch.randn(1, 8, 25, 3))).x[0, 0, 20]
        tensor([0., 0., 0.])
    """

    mean_score: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.skeleton.edges:
            raise InputError(
                "the bone stream needs a skeleton with edges. Pass --skeleton FILE.json with some."
            )
        self._parents = torch.tensor(parents(self.skeleton))

    def apply(self, clips: Clips) -> Clips:
        self.check_joints(clips)
        x, score = clips
        parent = on_device(self._parents, x)
        other = score.index_select(3, parent)
        lower = torch.minimum(score, other)
        return keep_missing(
            x - x.index_select(3, parent), (score + other) / 2 * (lower > 0) if self.mean_score else lower
        )


@dataclass
class AppendScore(ClipTransform):
    """Appends the score, capped at 1, as the last channel.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> AppendScore()(SkeletonData(x=torch.ones(1, 8, 17, 2), score=torch.ones(1, 8, 17))).x.size(-1)
        3
    """

    def apply(self, clips: Clips) -> Clips:
        return Clips(torch.cat([clips.x, clips.score.clamp(max=1)[..., None]], -1), clips.score)
