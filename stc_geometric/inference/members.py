"""A network with its preprocessing: from raw clips to logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.transforms import DropMarkers, Pipeline


class Member(NamedTuple):
    """A network, and the preprocessing that turns raw clips into its input."""

    model: Any
    preprocessing: Pipeline


def mean_logits(members: Sequence[Member], clips: Clips) -> Tensor:
    """The members' logits for raw clips, averaged with equal weights."""
    return torch.stack([model(preprocessing.apply(clips).x) for model, preprocessing in members]).mean(0)


def without_markers(members: Sequence[Member], clips: Clips) -> Clips:
    """The joints that the members will take as seen. Those that drop markers such as -1 do so first of all."""
    drop = DropMarkers()
    return drop.apply(clips) if all(drop in steps.steps[:1] for _, steps in members) else clips
