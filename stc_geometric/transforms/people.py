"""Transforms of the person axis."""

from dataclasses import dataclass

import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.transforms.base import ClipTransform, keep_missing

MAX_PEOPLE = 100  # that a model takes; the papers use 2


@dataclass
class SelectPeople(ClipTransform):
    """Gives every clip exactly ``people`` slots, dropping whole tracks or adding empty ones.

    Tracks are ranked by their summed score, so by how long and how clearly they are seen; a tie goes to the earlier
    slot. The kept tracks stay in their order and fill the first slots.

    Args:
        people: M of the result.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> SelectPeople(2)(SkeletonData(x=torch.ones(1, 30, 17, 2))).x.shape
        torch.Size([2, 30, 17, 2])
    """

    people: int

    def __post_init__(self) -> None:
        if not 1 <= self.people <= MAX_PEOPLE:
            raise InputError(f"expected from 1 to {MAX_PEOPLE} people, received {self.people}.")

    def kept(self, score: Tensor) -> Tensor:
        """Which slots are kept: ``[N, M]`` booleans for a score of ``[N, M, T, V]``."""
        total = score.sum((2, 3))
        slot = torch.arange(total.size(1), device=total.device)
        other, own = total[:, None, :], total[:, :, None]
        rank = ((other > own) | ((other == own) & (slot[None, :] < slot[:, None]))).long().sum(2)
        return (rank < self.people) & (total > 0)

    def apply(self, clips: Clips) -> Clips:
        kept = self.kept(clips.score)
        device = kept.device
        target = torch.arange(1, self.people + 1, device=device)
        chosen = (kept[:, None, :] & (kept.long().cumsum(1)[:, None, :] == target[:, None])).long()
        source = (chosen * torch.arange(kept.size(1), device=device)).sum(2)
        clip = torch.arange(kept.size(0), device=device)[:, None]
        filled = chosen.sum(2)[:, :, None, None].to(clips.x.dtype)
        return Clips(clips.x[clip, source] * filled[..., None], clips.score[clip, source] * filled)


@dataclass
class FollowMainPerson(ClipTransform):
    """Of two people, puts the one seen in more frames first, and empties the frames that lack that person.

    This is the rule of PYSKL's and MMAction2's ``PreNormalize3D``. Apply ``SelectPeople(2)`` first.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> FollowMainPerson()(SkeletonData(x=torch.tensor([1.0, 0, 0, 0, 2, 2]).view(2, 3, 1, 1))).x.flatten()
        tensor([0., 2., 2., 0., 0., 0.])
    """

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        frames = (score.amax(3) > 0).long().sum(2)
        swap = (frames[:, 1] > frames[:, 0]).view(-1, 1, 1, 1)
        x, score = torch.where(swap[..., None], x.flip(1), x), torch.where(swap, score.flip(1), score)
        return keep_missing(x, score * (score[:, :1].amax(3, keepdim=True) > 0))
