"""A label for each frame, from any of our networks."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import GELU, Conv1d, Dropout, Linear, Module, ModuleList, Sequential

from stc_geometric.errors import InputError
from stc_geometric.models.base import SkeletonClassifier
from stc_geometric.models.stcnet import velocity

CHANNELS = 64
DILATIONS = (1, 2, 4, 8)


class FrameNetwork(Module):
    """Labels every frame of a window. The last class is background.

    The network's features come at its own stride. The pose and motion of each frame join them, which places
    boundaries exactly, and dilated convolutions relate each frame to those around it.

    Args:
        network: A :class:`SkeletonClassifier`, with a class for background.
        step: How many frames of the recording each input frame stands for.

    Shapes:
        - **input:** ``[N, M, T, V, C]``
        - **output:** logits ``[N, step * T, num_classes]``
    """

    def __init__(self, network: Any, step: int) -> None:
        super().__init__()
        self.network, self.step = network, step
        self.skeleton, self.config = network.skeleton, network.config
        if not isinstance(self.backbone, SkeletonClassifier):
            raise InputError(
                "recordings need features for each frame. Derive the model from SkeletonClassifier, and write encode."
            )
        self.features = Linear(self.backbone.features, CHANNELS)
        self.pose = Linear(2 * self.skeleton.num_joints * self.config["in_channels"], CHANNELS)
        self.layers = ModuleList(
            Sequential(
                Conv1d(CHANNELS, CHANNELS, 3, padding=dilation, dilation=dilation),
                GELU(),
                Conv1d(CHANNELS, CHANNELS, 1),
                Dropout(0.2),
            )
            for dilation in DILATIONS
        )
        self.out = Linear(CHANNELS, self.config["num_classes"])

    @property
    def backbone(self) -> SkeletonClassifier:
        """The network, also where it is a user's subclass."""
        return getattr(self.network, "module", self.network)

    def forward(self, x: Tensor, present: Tensor | None = None) -> Tensor:
        """Returns the logits."""
        return self.classify(x, present)[1]

    def classify(self, x: Tensor, present: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Returns the network's features, averaged over the window, and the logits."""
        backbone, frames = self.backbone, x.size(2)
        features = backbone.forward_frames(x, present)
        coarse = torch.cat([self.features(features), backbone.head(backbone.drop(features))], 2)
        hidden, logits = _stretched(coarse.mT, backbone.stride)[..., :frames].split(
            [CHANNELS, self.out.out_features], 1
        )
        people = x.flatten(0, 1)
        poses = torch.cat([people, 4 * velocity(people)], 3).flatten(2).unflatten(0, x.shape[:2])
        seen = (x != 0).flatten(3).any(3, keepdim=True)
        hidden = hidden + ((F.gelu(self.pose(poses)) * seen).sum(1) / seen.sum(1).clamp(min=1)).mT
        for layer in self.layers:
            hidden = hidden + layer(hidden)
        return features.mean(1), _stretched(logits + self.out(hidden.mT).mT, self.step).mT

    def forward_features(self, x: Tensor, present: Tensor | None = None) -> Tensor:
        """The network's pooled features."""
        return self.backbone.forward_features(x, present)

    def joint_tensors(self) -> Iterator[Tensor]:
        """As for :class:`SkeletonClassifier`."""
        yield from (*self.backbone.joint_tensors(), self.pose.weight)

    def matrices(self) -> list[Tensor]:
        """As for :class:`SkeletonClassifier`."""
        own = [value for part in self.children() if part is not self.network for value in part.parameters()]
        return self.backbone.matrices() + [value for value in own if value.dim() > 1]

    def for_inference(self) -> Self:
        """A frozen copy in evaluation mode."""
        frozen = copy.deepcopy(self, {id(self.network): self.network.for_inference()})
        return frozen.eval().requires_grad_(False)


def _stretched(values: Tensor, factor: int) -> Tensor:
    return F.interpolate(values, scale_factor=float(factor), mode="linear") if factor > 1 else values
