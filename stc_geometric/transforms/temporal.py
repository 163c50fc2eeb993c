"""Transforms that give clips a fixed number of frames."""

from dataclasses import dataclass

import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.transforms.base import ClipTransform, keep_missing, list_true, uniform

MAX_FRAMES = 10_000  # of a transform's result; the papers use 52 to 300


def _occupied(score: Tensor) -> tuple[Tensor, Tensor]:
    """Lists the frames that show somebody, ``[N, T + 1]``, and counts them, ``[N, 1]`` (1 for an empty clip)."""
    table, rank = list_true(score.amax((1, 3)) > 0)
    return table, rank[:, -1:].clamp(min=1)


def _take(clips: Clips, frame: Tensor) -> Clips:
    """Picks frames ``[N, F]`` of each clip."""
    count, people, frames = clips.score.shape[:3]
    track = torch.arange(count * people, device=frame.device).view(count, people, 1)
    rows = (track * frames + frame[:, None, :]).flatten()
    return Clips(*(part.flatten(0, 2)[rows].unflatten(0, (count, people, frame.size(1))) for part in clips))


def _resize(clips: Clips, table: Tensor, start: Tensor, length: Tensor, frames: int) -> Clips:
    """Interpolates ``length`` listed frames from ``start`` to ``frames``, as ``align_corners=False`` does."""
    step = torch.arange(frames, device=table.device)
    # Positions are whole multiples of 1 / (2 * frames), so that every device and runtime picks the same frames.
    position = ((2 * step + 1) * length - frames).clamp(min=0)
    index = position // (2 * frames)
    weight = ((position % (2 * frames)).to(clips.x.dtype) / (2 * frames))[:, None, :, None]
    before = _take(clips, table.gather(1, start + index))
    after = _take(clips, table.gather(1, start + torch.minimum(index + 1, length - 1)))
    # A missing joint is no position to interpolate from: take the nearer frame instead.
    both = torch.minimum(before.score, after.score) > 0
    weight = torch.where(both, weight, (weight > 0.5).to(weight.dtype))
    return Clips(
        before.x + (after.x - before.x) * weight[..., None],
        before.score + (after.score - before.score) * weight,
    )


def _blend(clips: Clips, start: Tensor, length: Tensor, frames: int) -> Clips:
    """Like :func:`_resize`, but in shrinking it averages over all frames, as ``antialias=True`` does."""
    x, score = clips
    shown = score.amax((1, 3)) > 0
    place = shown.long().cumsum(1) - 1 - start
    inside = shown & (place >= 0) & (place < length)
    # Distances are whole multiples of 1 / (2 * frames), and so exact on every device and runtime.
    centre = (2 * torch.arange(frames, device=x.device) + 1) * length
    distance = (((2 * place + 1) * frames)[:, None, :] - centre[:, :, None]).abs()
    weight = ((2 * length.clamp(min=frames)[:, :, None] - distance).clamp(min=0) * inside[:, None, :]).to(
        x.dtype
    )
    weight = (weight / weight.sum(2, keepdim=True).clamp(min=1))[:, None]
    share = weight @ (score > 0).to(x.dtype)
    factor = (share > 0.4999) / share.clamp(min=0.4)  # a joint is there if most of what is averaged shows it
    return Clips(
        (weight @ x.flatten(3)).unflatten(3, x.shape[3:]) * factor[..., None], weight @ score * factor
    )


@dataclass
class _FixFrames(ClipTransform):
    frames: int

    def __post_init__(self) -> None:
        if not 1 <= self.frames <= MAX_FRAMES:
            raise InputError(f"expected from 1 to {MAX_FRAMES:,} frames, received {self.frames}.")


@dataclass
class Resample(_FixFrames):
    """Interpolates the frames that show somebody linearly to a fixed number.

    Args:
        frames: T of the result.
        crop: The central share of the clip to keep.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> Resample(64)(SkeletonData(x=torch.ones(1, 30, 17, 2))).num_frames
        64
    """

    crop: float = 1.0

    def apply(self, clips: Clips) -> Clips:
        table, length = _occupied(clips.score)
        margin = length * round((1 - self.crop) * 1000) // 2000
        return _resize(clips, table, margin, (length - 2 * margin).clamp(min=1), self.frames)


@dataclass
class RandomResizedCrop(_FixFrames):
    """Like :class:`Resample`, on a random run of frames.

    Args:
        frames: T of the result.
        crop: The smallest and largest share of the clip to keep.
        min_frames: The shortest run, where the clip has that many frames.
        antialias: Averages over the frames in between, so that it does not matter on which ones the samples fall.

    Example:
        >>> RandomResizedCrop(64, crop=(0.5, 1.0), min_frames=64)
        RandomResizedCrop(frames=64, crop=(0.5, 1.0), min_frames=64, antialias=False)
    """

    crop: tuple[float, float] = (0.5, 1.0)
    min_frames: int = 1
    antialias: bool = False

    def apply(self, clips: Clips) -> Clips:
        table, total = _occupied(clips.score)
        length = (uniform(clips.x, *self.crop, 1) * total).long().clamp(min=self.min_frames).minimum(total)
        spare = total - length
        start = (uniform(clips.x, 0, 1, 1) * (spare + 1)).long().minimum(spare)
        if self.antialias:
            return _blend(clips, start, length, self.frames)
        return _resize(clips, table, start, length, self.frames)


@dataclass
class SampleFrames(_FixFrames):
    """Picks evenly spaced frames, from the first that shows somebody to the last, without interpolating.

    Args:
        frames: T of the result.
        loop: Repeats a shorter clip at its own speed, as PYSKL and MMAction2 do, instead of stretching it.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> SampleFrames(3)(SkeletonData(x=torch.arange(1.0, 6).view(1, 5, 1, 1))).x.flatten()
        tensor([1., 3., 5.])
    """

    loop: bool = False

    def apply(self, clips: Clips) -> Clips:
        table, length = _occupied(clips.score)
        step = torch.arange(self.frames, device=table.device)
        index = step * (length - 1) // max(self.frames - 1, 1)
        if self.loop:
            index = torch.where(length < self.frames, step % length, index)
        return _take(clips, table.gather(1, index))


@dataclass
class RandomSampleFrames(_FixFrames):
    """Draws frames at random, with replacement, and keeps them in order.

    Args:
        frames: T of the result.

    Example:
        >>> RandomSampleFrames(52)
        RandomSampleFrames(frames=52)
    """

    def apply(self, clips: Clips) -> Clips:
        table, length = _occupied(clips.score)
        index = (uniform(clips.x, 0, 1, self.frames).sort(1).values * length).long().minimum(length - 1)
        return _take(clips, table.gather(1, index))


@dataclass
class PadFrames(_FixFrames):
    """Pads the end with empty frames and keeps every gap, as ST-GCN does. A longer clip is thinned evenly.

    Args:
        frames: T of the result.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> PadFrames(4)(SkeletonData(x=torch.ones(1, 2, 1, 1))).x.flatten()
        tensor([1., 1., 0., 0.])
    """

    def apply(self, clips: Clips) -> Clips:
        table, count = _occupied(clips.score)
        length = table.gather(1, count - 1) + 1
        step = torch.arange(self.frames, device=table.device)
        frame = step * length.clamp(min=self.frames) // self.frames
        x, score = _take(clips, torch.minimum(frame, length - 1))
        return keep_missing(x, score * (frame < length)[:, None, :, None])


@dataclass
class RandomWindow(_FixFrames):
    """Keeps consecutive frames from a random start, padding included: ST-GCN's ``random_choose``.

    Args:
        frames: T of the result. Apply :class:`PadFrames` first, with at least as many.

    Example:
        >>> RandomWindow(150)
        RandomWindow(frames=150)
    """

    def apply(self, clips: Clips) -> Clips:
        count, _, total = clips.score.shape[:3]
        if total < self.frames:
            raise InputError(f"RandomWindow: expected at least {self.frames} frames, received {total}.")
        device = clips.x.device
        start = torch.randint(total - self.frames + 1, (count, 1), device=device)
        # The window starts no later than the last frame that shows somebody, so it is never all padding.
        table, length = _occupied(clips.score)
        start = start % (table.gather(1, length - 1) + 1)
        return _take(clips, start + torch.arange(self.frames, device=device))
