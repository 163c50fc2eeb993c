"""The steps of other libraries' preprocessing, for weights that were trained there and for their recipes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms.base import ClipTransform, keep_missing, on_device, per_clip, uniform
from stc_geometric.transforms.people import SelectPeople
from stc_geometric.transforms.spatial import AlignAxes, Center, ScaleToBody
from stc_geometric.transforms.streams import ToBones
from stc_geometric.transforms.temporal import SampleFrames, _FixFrames, _occupied, _take

STREAMS = ("joint", "bone", "joint-motion", "bone-motion")
LARGEST_FRACTION = 2  # estimators place some joints outside the picture, but not most of a clip's


def _in_pixels(clips: Clips) -> Tensor:
    """Whether most joints of each clip lie too far out to be fractions of a picture, ``[N]``."""
    far = clips.x.abs().amax(-1) > LARGEST_FRACTION
    return 2 * far.long().sum((1, 2, 3)) > (clips.score > 0).long().sum((1, 2, 3))


def _within_clip(score: Tensor) -> Tensor:
    """Which frames are no padding, ``[N, 1, T, 1]``: all up to the last that shows somebody."""
    frame = torch.arange(1, score.size(2) + 1, device=score.device)[:, None]
    return frame <= (frame * (score.amax((1, 3), keepdim=True) > 0)).amax(2, keepdim=True)


def _next_frame(values: Tensor) -> Tensor:
    """Moves ``[N, M, T, ...]`` one frame earlier. The last frame becomes zero."""
    return F.pad(values, (0, 0) * (values.dim() - 3) + (0, 1))[:, :, 1:]


@dataclass
class NormalizePicture(ClipTransform):
    """Maps the width and the height of the picture onto one range. Clips may be in fractions or in pixels.

    Args:
        size: The picture's width and height, for clips in pixels. Without it they are refused, and an exported
            graph gives NaN.
        low: Where the left and the top edge go.
        high: Where the right and the bottom edge go.
        threshold: Joints with a score up to this go to the origin, and keep their score.
        move_missing: Puts the missing joints of everybody who appears into the top left corner, as MMAction2
            does.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> NormalizePicture((640, 480))(SkeletonData(x=torch.tensor([[[[160.0, 360.0]]]]))).x.flatten()
        tensor([-0.5000,  0.5000])
    """

    size: tuple[int, int] | None = None
    low: float = -1.0
    high: float = 1.0
    threshold: float = 0.0
    move_missing: bool = False

    def __post_init__(self) -> None:
        if self.size is not None and (len(self.size) != 2 or min(self.size) < 1):
            raise InputError(f"expected an image size in pixels, received {self.size}.")

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        pixels = _in_pixels(clips)
        if self.size is None and not torch.compiler.is_compiling() and pixels.any():
            raise InputError(
                "this model needs to know where in the picture the joints are, but the clip is in pixels and "
                "does not give the picture's size. Pass --image-size WIDTH HEIGHT, here or to stc import."
            )
        x = x / per_clip(torch.where(pixels[:, None], on_device(self.size or (torch.nan,) * 2, x), 1))
        if self.move_missing:
            placed = (score.amax((2, 3), keepdim=True) > 0) & _within_clip(score)
        else:
            placed = score > self.threshold
        return Clips((self.low + (self.high - self.low) * x) * placed[..., None], score)


def with_pictures(pipeline: Any, clips: Clips, facts: Sequence[Facts]) -> Clips:
    """Makes fractions of the clips that know their picture, if the pipeline has a :class:`NormalizePicture`."""
    if not any(isinstance(step, NormalizePicture) for step in pipeline.steps):
        return clips
    sizes = [
        known.image_size if known.image_size and (known.units == "pixels" or pixels) else (1, 1)
        for known, pixels in zip(facts, _in_pixels(clips).tolist(), strict=True)
    ]
    return Clips(clips.x / per_clip(clips.x.new_tensor(sizes)), clips.score)


@dataclass
class RankPeople(SelectPeople):
    """Fills the slots of each frame with its most visible people, best first, as st-gcn does on Kinetics.

    Args:
        people: M of the result.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> clip = SkeletonData(torch.arange(1.0, 5).view(2, 2, 1, 1), torch.eye(2).view(2, 2, 1))
        >>> RankPeople(1)(clip).x.flatten()
        tensor([1., 4.])
    """

    def apply(self, clips: Clips) -> Clips:
        total, slots = clips.score.sum(3, keepdim=True), []
        slot = torch.arange(total.size(1), device=total.device).view(-1, 1, 1)
        for _ in range(self.people):
            best = (slot == total.argmax(1, keepdim=True)) & (total > 0)
            slots.append(((clips.x * best[..., None]).sum(1), (clips.score * best).sum(1)))
            total = total * ~best
        return Clips(*(torch.stack(parts, 1) for parts in zip(*slots, strict=True)))


@dataclass
class RepeatPerson(ClipTransform):
    """Copies a clip's only person into its empty slots, as CTR-GCN does on NTU RGB+D 120.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> RepeatPerson()(SkeletonData(x=torch.tensor([3.0, 0.0]).view(2, 1, 1, 1))).x.flatten()
        tensor([3., 3.])
    """

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        alone = ((score.amax((2, 3)) > 0).long().sum(1) == 1).view(-1, 1, 1, 1)
        return Clips(torch.where(alone[..., None], x[:, :1], x), torch.where(alone, score[:, :1], score))


@dataclass
class CloseGaps(ClipTransform):
    """Moves the frames that show nobody to the end.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> CloseGaps()(SkeletonData(x=torch.tensor([1.0, 0.0, 2.0]).view(1, 3, 1, 1))).x.flatten()
        tensor([1., 2., 0.])
    """

    def apply(self, clips: Clips) -> Clips:
        table, length = _occupied(clips.score)
        frame = torch.arange(clips.x.size(2), device=table.device).expand(table.size(0), -1)
        x, score = _take(clips, table.gather(1, frame))
        return keep_missing(x, score * (frame < length)[:, None, :, None])


@dataclass
class WholeFrames(ClipTransform):
    """Gives every joint a score of 1, up to the clip's last frame.

    Later steps then treat a missing joint as a position and an empty frame as a frame, as other libraries do.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> WholeFrames()(SkeletonData(x=torch.tensor([0.0, 2.0, 0.0]).view(1, 3, 1, 1))).score.flatten()
        tensor([1., 1., 0.])
    """

    def apply(self, clips: Clips) -> Clips:
        return Clips(clips.x, _within_clip(clips.score) * torch.ones_like(clips.score))


@dataclass
class PeerStreams(ClipTransform):
    """Joins streams along the channels, as ``GenSkeFeat`` does. Apply :class:`WholeFrames` first.

    Args:
        streams: Each is ``"joint"``, ``"bone"``, ``"joint-motion"`` or ``"bone-motion"``.
        parents: The other end of each joint's bone.
        bone_score: Whether a bone's last channel is the mean of its ends', as for a score.
        motion_score: The same for the two frames of a motion.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> clip = SkeletonData(x=torch.tensor([1.0, 3.0]).view(1, 1, 2, 1))
        >>> PeerStreams(("joint", "bone"), parents=(0, 0))(clip).x.flatten()
        tensor([1., 0., 3., 2.])
    """

    streams: tuple[str, ...]
    parents: tuple[int, ...]
    bone_score: bool = False
    motion_score: bool = False

    def __post_init__(self) -> None:
        if not 0 < len(self.streams) <= len(STREAMS) or not set(self.streams) <= set(STREAMS):
            raise InputError(f"expected streams among {', '.join(STREAMS)}, received {self.streams}.")

    def apply(self, clips: Clips) -> Clips:
        parts = []
        for stream in self.streams:
            x = clips.x
            if stream.startswith("bone"):
                parents = on_device(torch.tensor(self.parents), x)
                x = _difference(x, x.index_select(3, parents), self.bone_score)
            if stream.endswith("motion"):
                x = _difference(_next_frame(x), x, self.motion_score) * _next_frame(clips.score)[..., None]
            parts.append(x)
        return Clips(torch.cat(parts, -1), clips.score)


def _difference(head: Tensor, tail: Tensor, scored: bool) -> Tensor:
    return torch.cat([(head - tail)[..., :-1], (head + tail)[..., -1:] / 2], -1) if scored else head - tail


@dataclass
class ToMotion(ClipTransform):
    """Replaces each joint by its step to the next frame. It is missing where either frame lacks the joint.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> ToMotion()(SkeletonData(x=torch.tensor([1.0, 3.0, 4.0]).view(1, 3, 1, 1))).x.flatten().tolist()[:2]
        [2.0, 1.0]
    """

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        return keep_missing(_next_frame(x) - x, torch.minimum(score, _next_frame(score)))


def stream_of(pipeline: Any) -> str:
    """The stream that a pipeline puts out, such as ``"bone-motion"``. Several are joined by ``+``."""
    for step in pipeline.steps:
        if isinstance(step, PeerStreams):
            return "+".join(step.streams)
    bone, motion = (any(isinstance(step, kind) for step in pipeline.steps) for kind in (ToBones, ToMotion))
    return STREAMS[bone + 2 * motion]


@dataclass
class RandomSegmentFrames(_FixFrames):
    """Cuts a clip into equal segments and draws a frame from each: PYSKL's uniform sampling.

    A shorter clip is looped from a random frame.

    Args:
        frames: T of the result.

    Example:
        >>> RandomSegmentFrames(100)
        RandomSegmentFrames(frames=100)
    """

    def apply(self, clips: Clips) -> Clips:
        table, length = _occupied(clips.score)
        step = torch.arange(self.frames, device=table.device)
        start, stop = step * length // self.frames, (step + 1) * length // self.frames
        drawn = start + (uniform(clips.x, 0, 1, self.frames) * (stop - start)).long()
        looped = step + (uniform(clips.x, 0, 1, 1) * length).long()
        return _take(clips, table.gather(1, torch.where(length < self.frames, looped, drawn) % length))


def pyskl_steps(
    skeleton: Skeleton, channels: int, frames: int
) -> tuple[list[ClipTransform], list[ClipTransform]]:
    """The steps for training and for testing in PYSKL's recipe. Its alignment is for NTU's 3D joints only."""
    fixed: list[ClipTransform] = [Center(), ScaleToBody()]
    if skeleton.name == "ntu25" and channels == 3:
        fixed = [Center(joint=1), AlignAxes(0, 1, axis=2), AlignAxes(4, 8, axis=0)]
    return [*fixed, RandomSegmentFrames(frames)], [*fixed, SampleFrames(frames, loop=True)]
