"""Transforms that undo a pose estimator's faults: markers for missing joints, glitches and gaps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps

import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.ops.backends import eager_device
from stc_geometric.transforms.base import ClipTransform, keep_missing, list_true

MARKERS = (999.0, 9999.0, 99999.0)  # of either sign
FAR = 4  # body lengths from the body's middle, beyond which a point is no joint of it
FEWEST_JOINTS = 10  # that outline a body well enough to say so
SPIKE_NOISE = 3  # a spike stands out by this many median deviations of its neighbours,
SPIKE_SIZE = 0.143  # plus this share of the body's extent, which whole pixels never tie with
_HUGE = 1e30
_PIECE = 2**16  # coordinates, whose intermediate results stay in a CPU's cache


def _unpadded(used: Tensor) -> Tensor:
    """The length of each row of ``used [N, L]`` up to its last true value, or L if it has none."""
    return used.size(1) - used.flip(1).byte().argmax(1)


def _in_pieces[Step](apply: Callable[[Step, Clips], Clips]) -> Callable[[Step, Clips], Clips]:
    """On a CPU, repairs a few clips of like size at a time. Raw batches are mostly padding, which that skips."""

    @wraps(apply)
    def repair(self: Step, clips: Clips) -> Clips:
        if eager_device(clips.x) != "cpu" or clips.x.numel() <= 2 * _PIECE:
            return apply(self, clips)
        shown = clips.score.amax(3) > 0
        people, frames = _unpadded(shown.any(2)), _unpadded(shown.any(1))
        x, score = map(torch.zeros_like, clips)
        order = frames.argsort(stable=True)
        for count in people.unique().tolist():
            alike = order[people[order] == count]
            size = count * int(frames[alike].median()) * x.size(3) * x.size(4)
            for rows in alike.split(max(_PIECE // size, 1)):
                piece = rows, slice(count), slice(int(frames[rows[-1]]))
                x[piece], score[piece] = apply(self, Clips(clips.x[piece], clips.score[piece]))
        return Clips(x, score)

    return repair


@dataclass
class IgnoreScore(ClipTransform):
    """Gives every seen joint the score 1, since no two estimators mean the same by a confidence.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> IgnoreScore()(SkeletonData(torch.ones(1, 1, 2, 2), torch.tensor([[[0.3, 0.0]]]))).score
        tensor([[[1., 0.]]])
    """

    def apply(self, clips: Clips) -> Clips:
        return Clips(clips.x, (clips.score > 0).to(clips.score.dtype))


@dataclass
class DropMarkers(ClipTransform):
    """Makes a joint missing, whatever its score, where it is all 0 or both x and y are -1, ±999, ±9999 or ±99999.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> DropMarkers()(SkeletonData(torch.tensor([[[[-1.0, -1.0], [-1.0, 5.0]]]]))).score
        tensor([[[0., 1.]]])
    """

    @_in_pieces
    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        first = x[..., 0]
        marked = first == -1
        for marker in MARKERS:
            marked = marked | (first.abs() == marker)
        marked = marked & (first == x[..., min(1, x.size(-1) - 1)])
        return keep_missing(x, score * (~marked & (x.abs().amax(-1) > 0)))


@dataclass
class DropGlitches(ClipTransform):
    """Makes a joint missing where it lies far from its body, or leaps away for a frame or two and returns.

    A leap is judged against the five nearest frames that show the joint, as by a Hampel filter, so quick motion and
    cuts remain. Both tests measure in body sizes, so units do not matter. Where most joints go, all do.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> DropGlitches()(SkeletonData(torch.tensor([1.0, 2, 90, 4, 5]).view(1, 5, 1, 1))).score.flatten()
        tensor([1., 1., 0., 1., 1.])
    """

    @_in_pieces
    def apply(self, clips: Clips) -> Clips:
        x, seen = _tracks(clips)
        low, high = _second_least(x, seen), -_second_least(-x, seen)
        joints = seen.long().sum(3, keepdim=True)
        extent = _typical((high - low).clamp(min=0), joints > 0)
        length = extent.amax(2, keepdim=True)
        outlined = (joints >= FEWEST_JOINTS) & (length > 0)
        far = ((x - (low + high) / 2).abs().amax(2, keepdim=True) > FAR * length) & outlined

        table, rank = list_true(seen)
        count = rank[..., -1:]
        start = torch.minimum(rank - 3, count - 5).clamp(min=0).expand_as(x)
        listed = _at(x, table)
        last = x.size(4)
        window = [listed.gather(4, (start + step).clamp(max=last)) for step in range(5)]
        middle = _median(*window)
        noise = _median(*((value - middle).abs() for value in window))
        excess = (x - middle).abs() - SPIKE_NOISE * noise - SPIKE_SIZE * extent
        spike = (excess.amax(2, keepdim=True) > 0) & (count >= 5)
        glitch = (far | spike) & seen
        glitch = glitch | (2 * glitch.long().sum(3, keepdim=True) > joints)
        return keep_missing(clips.x, clips.score * ~glitch[:, :, 0].transpose(2, 3))


@dataclass
class FillGaps(ClipTransform):
    """Interpolates each missing joint between the frames that show it, moving it along with its body.

    A filled joint has the mean of its other scores. Still missing are joints that are never seen, a person's frames
    before their first and after their last, and runs of two or more frames that show nobody.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> x = torch.tensor([[1.0, 9], [0, 9], [3, 9]]).view(1, 3, 2, 1)
        >>> FillGaps()(SkeletonData(x)).x[0, :, 0].flatten()
        tensor([1., 2., 3.])
    """

    @_in_pieces
    def apply(self, clips: Clips) -> Clips:
        x, seen = _tracks(clips)
        frame = torch.arange(x.size(4), device=x.device)
        previous = (frame - 1).clamp(min=0)
        both = seen & seen.index_select(4, previous)
        step = ((x - x.index_select(4, previous)) * both).sum(3, keepdim=True)
        path = (step / both.long().sum(3, keepdim=True).clamp(min=1)).cumsum(4)

        table, rank = list_true(seen)
        count = rank[..., -1:]
        before = table.gather(4, (rank - 1).clamp(min=0))
        after = table.gather(4, torch.minimum(rank, count - 1).clamp(min=0))
        weight = ((frame - before).to(x.dtype) / (after - before).clamp(min=1)).clamp(0, 1)
        offset = x - path
        start, end = _at(offset, before), _at(offset, after)
        filled = torch.where(seen, x, path + start + (end - start) * weight)

        shown = (clips.score.amax(3, keepdim=True) > 0).long()
        so_far = shown.cumsum(2)
        anybody = shown.amax(1, keepdim=True)
        following = (frame + 1).clamp(max=x.size(4) - 1)
        anybody = anybody + anybody.index_select(2, previous) * anybody.index_select(2, following)
        there = (so_far > 0) & (so_far - shown < so_far[:, :, -1:]) & (anybody > 0)
        mean = clips.score.sum(2, keepdim=True) / count[:, :, 0].transpose(2, 3).clamp(min=1)
        score = torch.where(clips.score > 0, clips.score, mean * there)
        return keep_missing(filled.permute(0, 1, 4, 3, 2).contiguous(), score)


def _tracks(clips: Clips) -> tuple[Tensor, Tensor]:
    """``x`` as ``[N, M, C, V, T]``, and what is seen as ``[N, M, 1, V, T]``. Long last axes are the fast ones."""
    seen = (clips.score > 0).transpose(2, 3).contiguous()
    return clips.x.permute(0, 1, 4, 3, 2).contiguous(), seen[:, :, None]


def _at(x: Tensor, frame: Tensor) -> Tensor:
    """Picks the frames ``[N, M, 1, V, F]`` of tracks."""
    return x.gather(4, frame.expand(-1, -1, x.size(2), -1, -1))


def _second_least(x: Tensor, seen: Tensor) -> Tensor:
    """In each frame of tracks, the least value of the seen joints but one."""
    x = torch.where(seen, x, _HUGE)
    return torch.where(x > x.amin(3, keepdim=True), x, _HUGE).amin(3, keepdim=True)


def _typical(values: Tensor, shown: Tensor) -> Tensor:
    """The median of five frames, spread evenly over those that are shown."""
    table, rank = list_true(shown)
    spread = torch.arange(1, 10, 2, device=values.device) * rank[..., -1:] // 10
    return _median(*_at(values, table.gather(4, spread)).split(1, 4))


def _median(a: Tensor, b: Tensor, c: Tensor, d: Tensor, e: Tensor) -> Tensor:
    """The median of five, by comparisons, which are faster than sorting and which ONNX has."""
    low = torch.maximum(torch.minimum(a, b), torch.minimum(c, d))
    high = torch.minimum(torch.maximum(a, b), torch.maximum(c, d))
    return torch.maximum(torch.minimum(low, high), torch.minimum(torch.maximum(low, high), e))
