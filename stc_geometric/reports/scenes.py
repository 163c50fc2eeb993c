"""Skeletons as the page's player draws them: upright, to scale, and few enough to keep the page small."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stc_geometric.facts import Facts
from stc_geometric.skeleton import Skeleton

MOST_PEOPLE = 4
MOST_FRAMES = 120
MOST_POINTS = 10_000  # people x frames x joints of one figure
GRID = 500  # coordinates are whole numbers, mostly within this distance of 0
_ABOVE_AND_BELOW = (("head|nose|neck|shoulder", "hip|knee|ankle|foot"), ("_mcp$", "wrist$"))


@dataclass(frozen=True)
class View:
    """How clips stand in space.

    Args:
        up: The vertical axis of 3D space, or None for a flat picture.
        sign: 1 if that axis, or a picture's y, grows upwards, and -1 if downwards.
        aspect: The length of a picture's unit of x, in units of y.
    """

    up: int | None
    sign: int
    aspect: float = 1

    @staticmethod
    def of(facts: Facts, skeleton: Skeleton, clips: Sequence[Tensor]) -> View:
        """Follows the facts. What they leave open, such as the sign of ``up``, follows from where heads are."""
        channels = clips[0].size(-1) - 1
        if facts.units in ("pixels", "fractions") or (channels != 3 and facts.units != "world"):
            width, height = (facts.units == "fractions" and facts.image_size) or (1, 1)
            return View(None, -1, width / height)
        rise = torch.stack([_rise(clip, skeleton) for clip in clips]).nanmean(0).nan_to_num()
        if channels != 3:
            return View(None, -1 if rise[-1] < 0 else 1)
        up = facts.up if facts.up is not None else int(rise.abs().argmax()) if rise.any() else 1
        return View(up, -1 if rise[up] < 0 else 1)

    def upright(self, x: Tensor) -> Tensor:
        """Coordinates as right, up and, in space, towards a viewer on the side of the origin."""
        if self.up is None:
            flat = torch.nn.functional.pad(x, (0, 1))[..., :2]
            return flat * torch.tensor([self.aspect, self.sign])
        return x.roll(1 - self.up, -1) * torch.tensor([-self.sign, self.sign, -1])


def _rise(clip: Tensor, skeleton: Skeleton) -> Tensor:
    """The direction from the lower joints to the upper ones. NaN if the joints' names do not tell."""
    for patterns in _ABOVE_AND_BELOW:
        above, below = (
            clip[..., [bool(re.search(pattern, name, re.I)) for name in skeleton.joints], :-1].nanmean(2)
            for pattern in patterns
        )
        if (rise := (above - below).nanmean((0, 1))).isfinite().all():
            break
    return rise / rise.norm()


def scene(clips: Sequence[Tensor], view: View) -> dict[str, Any]:
    """What the player needs to show clips of one shape side by side, on one scale.

    ``figures`` is ``[clips, frames, people x V x axes]``, with None for a missing joint.
    """
    stacked = torch.stack(list(clips))
    seen = (stacked[..., -1] > 0).sum((0, 2, 3))
    people = seen.argsort(descending=True, stable=True)[: min(max(int((seen > 0).sum()), 1), MOST_PEOPLE)]
    length, joints = stacked.shape[2:4]
    count = min(length, MOST_FRAMES, MOST_POINTS // (len(people) * joints))
    frames = torch.linspace(0, length - 1, count, dtype=torch.float64).round().long()
    points = view.upright(stacked[:, :, frames][:, people, ..., :-1]).transpose(1, 2).double().numpy()
    known = points[np.isfinite(points).all(-1)]
    if not len(known):
        known = np.zeros((1, points.shape[-1]))
    # Bounds that hold every joint but for glitches.
    low, high = np.quantile(known, [0.05, 0.95], axis=0)
    slack = (high - low).max()
    inside = known[((known >= low - slack) & (known <= high + slack)).all(1)]
    low, high = inside.min(0), inside.max(0)
    scale = 2 * GRID / ((high - low).max() or 1)
    points = ((points - (low + high) / 2) * scale).clip(-4 * GRID, 4 * GRID).round()
    grid = np.nan_to_num(points).astype(int).astype(object)
    grid[np.isnan(points).any(-1)] = None
    return {
        "figures": grid.reshape(len(clips), count, -1).tolist(),
        "extent": ((high - low) * scale).round().tolist(),
        "frames": frames.tolist(),
        "length": length,
        "poster": length // 2,
        "people": people.tolist(),
    }
