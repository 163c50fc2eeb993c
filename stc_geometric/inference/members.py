"""A network with its preprocessing: from raw clips to logits."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.inference.novelty import Novelty
from stc_geometric.transforms import DropMarkers, Pipeline


class Member(NamedTuple):
    """A network, and the preprocessing that turns raw clips into its input."""

    model: Any
    preprocessing: Pipeline


def judge(
    members: Sequence[Member], novelty: Novelty | None, inputs: Sequence[Tensor], channels: int
) -> tuple[Tensor, Tensor]:
    """The members' mean logits for their preprocessed ``inputs``, and how strange the first finds each clip."""
    features, first = members[0].model.classify(inputs[0])
    others = [member.model(x) for member, x in zip(members[1:], inputs[1:], strict=True)]
    strange = novelty(inputs[0][..., :channels], features) if novelty else first.new_zeros(first.size(0), 1)
    return torch.stack([first, *others]).mean(0), strange


def without_markers(members: Sequence[Member], clips: Clips) -> Clips:
    """The joints that the members will take as seen. Those that drop markers such as -1 do so first of all."""
    drop = DropMarkers()
    return drop.apply(clips) if all(drop in steps.steps[:1] for _, steps in members) else clips
