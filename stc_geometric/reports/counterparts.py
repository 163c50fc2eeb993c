"""Finding the clip of another class that is most like a given one, and laying it over that one."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.skeleton import Skeleton

COMPARED_FRAMES = 8


class Pair(NamedTuple):
    """Two clips of one shape, as ``[M, T, V, C + 1]``: coordinates, NaN where missing, and then the score.

    ``other`` has the duration, size, heading and mean place of ``clip``. Adding ``gap [M, T, 1, C]`` to its
    coordinates puts each of its bodies where that of ``clip`` is in each frame.
    """

    clip: Tensor
    other: Tensor
    gap: Tensor


def marked(clips: Clips) -> Tensor:
    """The first of ``clips``, in the form of :class:`Pair`."""
    x, score = clips.x[0], clips.score[0, ..., None]
    return torch.cat([x.where(score > 0, torch.nan), score], -1)


def nearest(clip: Tensor, others: Sequence[Tensor], skeleton: Skeleton, up: int | None) -> tuple[int, Pair]:
    """Which of ``others`` has poses most like those of ``clip``, and the two as a pair.

    The others may be turned about the axis ``up``, if it is given.
    """
    people = max(len(clip), min(max(map(len, others)), 2))
    clip = _with_slots(clip, people)
    slots = _by_visibility(clip).argsort()

    def resized(other: Tensor, frames: int) -> Tensor:
        return _with_slots(_lasting(other, frames)[_by_visibility(other)], people)[slots]

    brief = _lasting(clip, COMPARED_FRAMES)[..., :-1]
    laid, gap = _lay(
        brief, torch.stack([resized(o, COMPARED_FRAMES) for o in others])[..., :-1], skeleton, up
    )
    size = (brief - brief.nanmean(-2, keepdim=True)).norm(dim=-1).nanmean().nan_to_num()
    distance = (laid + gap - brief).norm(dim=-1).nan_to_num() + size * (laid.isnan() != brief.isnan())[..., 0]
    best = int(distance.flatten(1).sum(1).argmin())
    other = resized(others[best], clip.size(1))
    laid, gap = _lay(clip[..., :-1], other[None, ..., :-1], skeleton, up)
    return best, Pair(clip, torch.cat([laid[0], other[..., -1:]], -1), gap[0])


def _by_visibility(clip: Tensor) -> Tensor:
    return (clip[..., -1] > 0).sum((1, 2)).argsort(descending=True, stable=True)


def _with_slots(clip: Tensor, people: int) -> Tensor:
    absent = clip.new_full((max(people - len(clip), 0), *clip.shape[1:]), torch.nan)
    absent[..., -1] = 0
    return torch.cat([clip[:people], absent])


def _lasting(clip: Tensor, frames: int) -> Tensor:
    time = torch.linspace(0, clip.size(1) - 1, frames, dtype=torch.float64)
    return clip[:, time.floor().long()].lerp(clip[:, time.ceil().long()], time.frac().float()[:, None, None])


def _lay(x: Tensor, others: Tensor, skeleton: Skeleton, up: int | None) -> tuple[Tensor, Tensor]:
    """Moves ``others [N, M, T, V, C]`` onto ``x``. Medians keep the few joints that differ from moving the rest."""
    first, second = torch.tensor(skeleton.edges or ((0, -1),)).T
    own, theirs = ((points[..., first, :] - points[..., second, :]).norm(dim=-1) for points in (x, others))
    scale = (own / theirs).flatten(1).nanmedian(1).values.nan_to_num(1, 1)
    others = others * scale.view(-1, 1, 1, 1, 1)
    if up is not None:
        level = [axis for axis in range(3) if axis != up]
        own, theirs = (torch.view_as_complex(points[..., level].contiguous()) for points in (x, others))
        agreement = _centred(own) * _centred(theirs).conj()
        turn = torch.exp(1j * agreement.sum((1, 2, 3), keepdim=True).angle())
        others[..., level] = torch.view_as_real(theirs * turn)
    gap = (x - others).nanmedian(3, keepdim=True).values
    place = gap.nanmedian(2, keepdim=True).values
    place = place.where(place.isfinite(), place.nanmean(1, keepdim=True)).nan_to_num()
    return others + place, (gap - place).nan_to_num()


def _centred(points: Tensor) -> Tensor:
    """Complex ``[..., V]`` about each body's mean, and 0 where missing."""
    parts = torch.view_as_real(points)
    return torch.view_as_complex((parts - parts.nanmean(-2, keepdim=True)).nan_to_num())
