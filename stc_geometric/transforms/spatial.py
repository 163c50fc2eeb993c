"""Transforms that take the camera out of the coordinates: position, size and direction."""

from dataclasses import dataclass

import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.transforms.base import (
    TINY,
    ClipTransform,
    SkeletonTransform,
    keep_missing,
    linear_map,
    mirrored,
    on_device,
    per_clip,
    plane_rotation,
)

THINNEST = 0.04  # of a body's longer axis; a person seen from the side in a wide picture's fractions has 0.06
BODY_FRACTION = 0.1  # a small body's spread, in fractions of a picture


def weighted_mean(x: Tensor, weight: Tensor, dims: tuple[int, ...]) -> Tensor:
    """The mean of ``x [..., C]`` over ``dims``, which stay as axes of size 1. It is 0 without any weight."""
    weight = weight[..., None]
    return (x * weight).sum(dims, keepdim=True) / weight.sum(dims, keepdim=True).clamp(min=TINY)


def _first_seen(x: Tensor, score: Tensor) -> Tensor:
    """The value ``[N, C]`` of ``x [N, M, T, C]`` in the first frame, of the first person, that has it."""
    seen = (score > 0).flatten(1)
    first = seen & (seen.long().cumsum(1) == 1)
    return (x.flatten(1, 2) * first[..., None]).sum(1)


@dataclass
class Center(ClipTransform):
    """Moves each clip as a whole, so that motion and the distance between people remain.

    Args:
        joint: The joint to put at the origin, where it is first seen. By default, the mean of all joints in all
            frames, weighted by score, which needs no particular joint to be seen.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> Center()(SkeletonData(x=torch.tensor([1.0, 3.0]).view(1, 1, 2, 1))).x.flatten()
        tensor([-1.,  1.])
    """

    joint: int | None = None

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        if self.joint is None:
            return keep_missing(x - weighted_mean(x, score, (1, 2, 3)), score)
        return keep_missing(x - per_clip(_first_seen(x[:, :, :, self.joint], score[..., self.joint])), score)


@dataclass
class ScaleToBody(ClipTransform):
    """Divides each clip by its body size: the root mean square distance of joints from their person's middle.

    The result is the same in pixels or metres, near or far. Apply :class:`Center` first.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> ScaleToBody()(SkeletonData(x=torch.tensor([-50.0, 50.0]).view(1, 1, 2, 1))).x.flatten()
        tensor([-1.,  1.])
    """

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        body, whole = (
            weighted_mean(offset.square().sum(-1, keepdim=True), score, (1, 2, 3))
            for offset in (x - weighted_mean(x, score, (3,)), x)
        )
        return Clips(x / _body_or_path(body, whole).sqrt().clamp(min=TINY), score)


@dataclass
class ScaleAxes(ClipTransform):
    """Divides each axis of a clip by the body's spread along it, for pictures, whose axes have units of their own.

    The result is the same in pixels or fractions, portrait or landscape. Lying and leaning remain, as the axes along
    which the joints follow each other. An axis is enlarged at most 25 times as much as the other, so one that barely
    varies stays small. Apply :class:`Center` first.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> ScaleAxes()(SkeletonData(x=torch.tensor([[[[-50.0, -10.0], [50.0, 10.0]]]]))).x.flatten()
        tensor([-1., -1.,  1.,  1.])
    """

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        spread = _body_or_path(
            *(
                weighted_mean(offset.square(), score, (1, 2, 3))
                for offset in (x - weighted_mean(x, score, (3,)), x)
            )
        ).sqrt()
        least = THINNEST * spread[..., :2].amax(-1, keepdim=True)
        # Depth can be in fractions while x and y are in pixels.
        depth = torch.arange(x.size(-1), device=x.device) >= 2
        least = torch.where(depth, least.clamp(max=THINNEST * BODY_FRACTION), least)
        return Clips(x / torch.maximum(spread, least).clamp(min=TINY), score)


def _body_or_path(body: Tensor, whole: Tensor) -> Tensor:
    """A single point has no size: its path gives the scale."""
    return torch.where(body.sum(-1, keepdim=True) > 1e-10 * whole.sum(-1, keepdim=True), body, whole)


@dataclass
class ChooseSide(SkeletonTransform):
    """Mirrors the clips whose joints are skewed to the negative side, so that a clip and its mirror image are one.

    Apply :class:`Center` first, and train with :class:`RandomMirror`.

    Args:
        skeleton: The layout, or its name.
        axis: The axis to negate, a horizontal one.

    Example:
        >>> ChooseSide("coco17")
        ChooseSide(skeleton=Skeleton.named('coco17'), axis=0)
    """

    axis: int = 0

    def apply(self, clips: Clips) -> Clips:
        self.check_joints(clips)
        return mirrored(clips, self.skeleton, self.axis, clips.x[..., self.axis].pow(3).sum((1, 2, 3)) < 0)


@dataclass
class MinMaxScale(ClipTransform):
    """Maps each axis of each clip onto -1 to 1, as the usual Northwestern-UCLA preprocessing does.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> MinMaxScale()(SkeletonData(x=torch.tensor([1.0, 2.0, 5.0]).view(1, 1, 3, 1))).x.flatten()
        tensor([-1.0000, -0.5000,  1.0000])
    """

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        seen = (score > 0)[..., None]
        low = torch.where(seen, x, 1e30).amin((1, 2, 3), keepdim=True)
        high = torch.where(seen, x, -1e30).amax((1, 2, 3), keepdim=True)
        return Clips(torch.where(seen, (2 * x - (high + low)) / (high - low).clamp(min=TINY), 0), score)


@dataclass
class Affine(ClipTransform):
    """Computes ``x * scale + shift`` with the same numbers for every clip.

    Args:
        scale: One factor per channel.
        shift: One offset per channel.

    Example:
        >>> Affine(scale=(1, 1), shift=(-0.5, -0.5))  # Kinetics: the picture's middle becomes the origin
        Affine(scale=(1, 1), shift=(-0.5, -0.5))
    """

    scale: tuple[float, ...]
    shift: tuple[float, ...]

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        return keep_missing(x * on_device(self.scale, x) + on_device(self.shift, x), score)


@dataclass
class FaceForward(SkeletonTransform):
    """Turns each 3D clip about the vertical until its first person, on average, faces the same way.

    The direction from right to left comes from the shoulders and hips, or from all mirror pairs of a skeleton that
    has neither. Leaning and lying remain.

    Args:
        skeleton: The layout, or its name. It needs mirror pairs.
        up: The vertical axis: 1 for Kinect and MediaPipe, 2 for Human3.6M.

    Example:
        >>> FaceForward("ntu25")
        FaceForward(skeleton=Skeleton.named('ntu25'), up=1)
    """

    up: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        names, pairs = self.skeleton.joints, self.skeleton.mirror
        if not pairs:
            raise InputError("FaceForward needs a skeleton with mirror pairs.")
        torso = [
            pair for pair in pairs if any(part in names[pair[0]].lower() for part in ("shoulder", "hip"))
        ]
        self._sides = torch.tensor(torso or pairs).t()

    def heading(self, clips: Clips) -> Tensor:
        """Unit vectors ``[N, 2]`` from right to left, in the two horizontal axes. Unseen, it is (1, 0)."""
        self.check_joints(clips)
        if clips.x.size(-1) != 3:
            raise InputError(f"FaceForward: expected 3 channels, received {clips.x.size(-1)}.")
        x, score = clips.x[:, 0], clips.score[:, 0]
        left, right = on_device(self._sides, x)
        weight = torch.minimum(score[:, :, left], score[:, :, right])
        side = weighted_mean(x[:, :, left] - x[:, :, right], weight, (1, 2))[:, 0, 0]
        side = torch.cat([side[:, : self.up], side[:, self.up + 1 :]], 1)
        norm = side.square().sum(1, keepdim=True).sqrt()
        return torch.where(norm > TINY, side / norm.clamp(min=TINY), on_device((1, 0), x))

    def apply(self, clips: Clips) -> Clips:
        cos, sin = self.heading(clips).unbind(1)
        first, second = (axis for axis in range(3) if axis != self.up)
        return linear_map(clips, plane_rotation(cos, -sin, first, second, 3))


@dataclass
class AlignAxes(ClipTransform):
    """Turns each 3D clip by the shortest way until a pair of joints, where first seen, points along an axis.

    PYSKL and MMAction2 align NTU's spine with z and then its shoulders with x.

    Args:
        start: The joint at the arrow's tail.
        end: The joint at its head.
        axis: 0, 1 or 2.

    Example:
        >>> AlignAxes(start=0, end=1, axis=2)
        AlignAxes(start=0, end=1, axis=2)
    """

    start: int
    end: int
    axis: int

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        both = torch.minimum(score[..., self.start], score[..., self.end])
        arrow = _first_seen(x[:, :, :, self.end] - x[:, :, :, self.start], both)
        arrow = arrow / arrow.square().sum(1, keepdim=True).sqrt().clamp(min=TINY)
        eye = torch.eye(3, dtype=x.dtype, device=x.device)
        turn = eye[self.axis, :, None] * arrow[:, None, :] - arrow[:, :, None] * eye[self.axis]
        cos = arrow[:, self.axis, None, None]
        return linear_map(clips, eye + turn + turn @ turn / (1 + cos).clamp(min=TINY))  # Rodrigues' formula
