"""A network with its preprocessing: from raw clips to logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.transforms import Pipeline


class Member(NamedTuple):
    """A network, and the preprocessing that turns raw clips into its input."""

    model: Any
    preprocessing: Pipeline


def mean_logits(members: Sequence[Member], clips: Clips) -> Tensor:
    """The members' logits for raw clips, averaged with equal weights."""
    return torch.stack([model(preprocessing.apply(clips).x) for model, preprocessing in members]).mean(0)
