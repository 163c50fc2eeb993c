"""Random changes of the coordinates, for training."""

import math
from dataclasses import dataclass

import torch

from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.transforms.base import (
    ClipTransform,
    SkeletonTransform,
    keep_missing,
    linear_map,
    mirrored,
    on_device,
    per_clip,
    plane_rotation,
    uniform,
)

_PLANES = {"x": (1, 2), "y": (2, 0), "z": (0, 1)}


@dataclass
class RandomRotate(ClipTransform):
    """Turns each clip about the origin by a random angle per axis. 2D clips turn about z only.

    Args:
        degrees: The largest angle, either way.
        axes: The axes to turn about, in order.

    Example:
        >>> RandomRotate(60, axes="yx")
        RandomRotate(degrees=60, axes='yx')
    """

    degrees: float
    axes: str = "xyz"

    def __post_init__(self) -> None:
        if not set(self.axes) <= set(_PLANES):
            raise InputError(f"axes: expected letters of 'xyz', received {self.axes!r}.")

    def apply(self, clips: Clips) -> Clips:
        x, limit = clips.x, math.radians(self.degrees)
        channels = x.size(-1)
        matrix = torch.eye(channels, dtype=x.dtype, device=x.device)
        for first, second in (_PLANES[axis] for axis in self.axes if max(_PLANES[axis]) < channels):
            angle = uniform(x, -limit, limit)
            matrix = plane_rotation(angle.cos(), angle.sin(), first, second, channels) @ matrix
        return linear_map(clips, matrix)


@dataclass
class RandomScale(ClipTransform):
    """Stretches each axis of each clip by its own random factor.

    Args:
        amount: Factors lie between ``1 - amount`` and ``1 + amount``.

    Example:
        >>> RandomScale(0.15)
        RandomScale(amount=0.15)
    """

    amount: float

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        return Clips(x * per_clip(uniform(x, 1 - self.amount, 1 + self.amount, x.size(-1))), score)


@dataclass
class RandomJitter(ClipTransform):
    """Shifts each joint by its own random offset, the same in all frames, as another build of body would.

    Args:
        std: The offsets' standard deviation, in the clip's units.

    Example:
        >>> RandomJitter(0.05)
        RandomJitter(std=0.05)
    """

    std: float

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        return keep_missing(x + self.std * torch.randn_like(x[:, :, :1]), score)


@dataclass
class RandomMirror(SkeletonTransform):
    """Mirrors some of the clips: negates one axis and swaps the left and right joints.

    Do not use it where classes differ by side, such as "left hand" and "right hand".

    Args:
        skeleton: The layout, or its name.
        p: The share of clips to mirror.
        axis: The axis to negate, a horizontal one.

    Example:
        >>> RandomMirror("coco17")
        RandomMirror(skeleton=Skeleton.named('coco17'), p=0.5, axis=0)
    """

    p: float = 0.5
    axis: int = 0

    def apply(self, clips: Clips) -> Clips:
        self.check_joints(clips)
        return mirrored(clips, self.skeleton, self.axis, uniform(clips.x, 0, 1) < self.p)


@dataclass
class RandomMove(ClipTransform):
    """Imitates a moving camera on 2D clips: ST-GCN's ``random_move``.

    Angle, scale and shift are drawn for the first and the last frame and interpolated in between.

    Args:
        degrees: The angles to draw from.
        scales: The factors to draw from.
        shifts: The offsets to draw from, for x and y separately.

    Example:
        >>> RandomMove(degrees=(0,)).scales
        (0.9, 1.0, 1.1)
    """

    degrees: tuple[float, ...] = (-10, -5, 0, 5, 10)
    scales: tuple[float, ...] = (0.9, 1.0, 1.1)
    shifts: tuple[float, ...] = (-0.2, -0.1, 0, 0.1, 0.2)

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        if x.size(-1) != 2:
            raise InputError(f"RandomMove: expected 2 channels, received {x.size(-1)}.")
        time = torch.linspace(0, 1, x.size(2), dtype=x.dtype, device=x.device)

        def path(choices: tuple[float, ...]) -> torch.Tensor:
            start, end = on_device(choices, x)[
                torch.randint(len(choices), (2, x.size(0), 1), device=x.device)
            ]
            return (start + (end - start) * time)[:, None]

        angle = path(self.degrees).deg2rad()
        matrix = plane_rotation(angle.cos(), angle.sin(), 0, 1, 2) * path(self.scales)[..., None, None]
        shift = torch.stack([path(self.shifts), path(self.shifts)], -1)
        return keep_missing(x @ matrix.mT + shift[:, :, :, None], score)


@dataclass
class RandomDropScore(ClipTransform):
    """Sets the scores of some clips' visible joints to 1, so that a model also serves clips without scores.

    Args:
        p: The share of clips.

    Example:
        >>> RandomDropScore(0.2)
        RandomDropScore(p=0.2)
    """

    p: float

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        chosen = (uniform(x, 0, 1) < self.p).view(-1, 1, 1, 1)
        return Clips(x, torch.where(chosen & (score > 0), 1, score))


@dataclass
class RandomDropJoints(ClipTransform):
    """Makes some joints of some clips missing in all frames, as an estimator with a stricter threshold would.

    Args:
        p: The share of clips.
        most: Each such clip loses a random share of its joints, up to this. Nobody loses all.

    Example:
        >>> RandomDropJoints(0.3)
        RandomDropJoints(p=0.3, most=0.25)
    """

    p: float
    most: float = 0.25

    def apply(self, clips: Clips) -> Clips:
        x, score = clips
        share = uniform(x, 0, self.most, 1, 1, 1) * (uniform(x, 0, 1, 1, 1, 1) < self.p)
        left = score * (uniform(x, 0, 1, x.size(1), 1, x.size(3)) >= share)
        return keep_missing(x, torch.where(left.amax((2, 3), keepdim=True) > 0, left, score))
