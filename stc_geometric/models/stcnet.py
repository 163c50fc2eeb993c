"""STC-Net."""

from collections.abc import Iterator
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn import BatchNorm1d, Sequential
from torch_geometric.data import Data

from stc_geometric.errors import InputError
from stc_geometric.models.base import SkeletonClassifier, evaluating, normalize_input, present_slots
from stc_geometric.models.family import Family, Task
from stc_geometric.nn import SpatioTemporalCurve, STCBlock
from stc_geometric.recipes import Recipe
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms.graph import DilatedAdjacency

WIDTHS = (1, 1, 1, 1, 2, 2, 2, 4, 4, 4)  # of blocks 1 to 10, as multiples of the first
STRIDED_BLOCKS = (5, 8)
CURVE_BLOCKS = (3, 6, 9)


class STCNet(SkeletonClassifier):
    r"""The network of `"Leveraging Spatio-Temporal Dependency for Skeleton-Based Action Recognition"
    <https://arxiv.org/abs/2212.04761>`_.

    It has ten :class:`~stc_geometric.nn.STCBlock` layers. Coordinates and their motion each pass their own
    blocks 1 to 4; blocks 3, 6 and 9 hold a :class:`~stc_geometric.nn.SpatioTemporalCurve`.

    Args:
        skeleton: The layout of the joints, or its name.
        num_classes: The number of actions.
        in_channels: The channels of each joint.
        sigma: The two graph kernels of each block have dilations :math:`2\sigma + 1` and :math:`2\sigma + 2`.
        kernel_size: The odd number of taps in each graph kernel.
        width: The channels of blocks 1 to 4, a multiple of 4. Later blocks have two and four times as many.
        dropout: The share of features dropped before the classifier.
        k: The number of candidates for each step of a curve.
        knn: The neighbour search, ``"dense"`` or ``"torch_cluster"``.
        motion: Whether there is a motion stem.
        intra: Whether joints attend to the curves' steps.
        inter: Whether joints attend to whole curves. Without either, there are no curve modules.
        aggregation: ``False`` replaces the curve aggregation with a plain non-local block.
        curve: ``"exclude_self"``, ``"include_self"`` or ``"straight"``.
        dilated: ``False`` gives both graph kernels dilation 1.
        exact_hops: As for :class:`~stc_geometric.transforms.DilatedAdjacency`.
        learn_adjacency: ``False`` freezes the graph kernels.
        noise: Whether training adds Gumbel noise to the scores of the curves' steps.

    Shapes:
        - **input:** ``[N, M, T, V, in_channels]``, or a batch of :class:`~stc_geometric.SkeletonData`
        - **output:** logits ``[N, num_classes]``

    Example:
        >>> STCNet(Skeleton.named("ntu25"), num_classes=60, width=16)(torch.randn(2, 1, 8, 25, 3)).shape
        torch.Size([2, 60])
    """

    def __init__(
        self,
        skeleton: Skeleton | str,
        num_classes: int,
        in_channels: int = 3,
        sigma: int = 0,
        kernel_size: int = 3,
        width: int = 64,
        dropout: float = 0.0,
        k: int = 4,
        knn: str = "dense",
        motion: bool = True,
        intra: bool = True,
        inter: bool = True,
        aggregation: bool = True,
        curve: str = "exclude_self",
        dilated: bool = True,
        exact_hops: bool = False,
        learn_adjacency: bool = True,
        noise: bool = True,
    ) -> None:
        config = {
            name: value for name, value in locals().items() if name not in ("self", "skeleton", "__class__")
        }
        super().__init__(
            skeleton, config, dropout, features=width * WIDTHS[-1], stride=2 ** len(STRIDED_BLOCKS)
        )
        if sigma < 0 or (sigma > 0 and not dilated):
            raise InputError(f"expected sigma of 0 or more, and 0 without dilated kernels, received {sigma}.")
        if width % 4:
            raise InputError(f"expected a width that is a multiple of 4, received {width}.")
        dilations = (2 * sigma + 1, 2 * sigma + 2) if dilated else (1, 1)
        adjacency = torch.stack(
            [DilatedAdjacency(d, kernel_size, exact_hops=exact_hops).dense(self.skeleton) for d in dilations]
        )

        def blocks(numbers: range, channels: int) -> Sequential:
            layers = Sequential()
            for number in numbers:
                out_channels, stride = width * WIDTHS[number - 1], 2 if number in STRIDED_BLOCKS else 1
                module = None
                if number in CURVE_BLOCKS and (intra or inter):
                    module = SpatioTemporalCurve(channels, k, knn, curve, intra, inter, aggregation, noise)
                layers.append(
                    STCBlock(channels, out_channels, adjacency, stride, module, number > 1, learn_adjacency)
                )
                channels = out_channels
            return layers

        features = self.skeleton.num_joints * in_channels
        self.input_norm = BatchNorm1d(features)
        self.stem = blocks(range(1, 5), in_channels)
        self.motion_norm = BatchNorm1d(features) if motion else None
        self.motion_stem = blocks(range(1, 5), in_channels) if motion else None
        self.trunk = blocks(range(5, 11), 2 * width if motion else width)

    def encode(self, x: Tensor) -> Tensor:
        """Maps people ``[P, T, V, C]`` to features ``[P, ceil(T / 4), V, 4 * width]``."""
        out = self.stem(normalize_input(x, self.input_norm))
        if self.motion_stem is not None and self.motion_norm is not None:
            out = torch.cat([out, self.motion_stem(normalize_input(velocity(x), self.motion_norm))], -1)
        return self.trunk(out)

    def joint_tensors(self) -> Iterator[Tensor]:
        """The graph kernels and the input norms."""
        yield from (block.adjacency for block in self.modules() if isinstance(block, STCBlock))
        for norm in filter(None, (self.input_norm, self.motion_norm)):
            yield from (*norm.parameters(), *norm.buffers())

    @torch.no_grad()
    def curves(self, x: Tensor | Data) -> dict[int, Tensor]:
        """Returns the curves that evaluation follows, by block number. Block 3 is that of the coordinates.

        Each value is ``[people present, frames of that block, V]``: the joint that each curve visits at each
        frame. Block 6 has half the frames and block 9 a quarter. A variant without curves returns ``{}``.
        """
        clips = self._clips(x)
        people = clips.flatten(0, 1)[present_slots(clips)]
        inputs: dict[SpatioTemporalCurve, Tensor] = {}
        modules = {
            number: block.entry
            for number, block in enumerate([*self.stem, *self.trunk], 1)
            if isinstance(block.entry, SpatioTemporalCurve)
        }
        hooks = [
            module.register_forward_pre_hook(lambda module, args: inputs.update({module: args[0]}))
            for module in modules.values()
        ]
        try:
            with evaluating(self):
                self.encode(people)
                return {number: module(inputs[module], True)[1] for number, module in modules.items()}
        finally:
            for hook in hooks:
                hook.remove()


def velocity(x: Tensor) -> Tensor:
    """The next frame minus this one, for ``[P, T, V, C]``. It is zero where either joint is missing."""
    following = F.pad(x, (0, 0, 0, 0, 0, 1))[:, 1:]
    return (following - x) * ((x != 0).any(-1, keepdim=True) & (following != 0).any(-1, keepdim=True))


def _paper(task: Task) -> Recipe:
    recipe = Recipe(
        "sgn", 64, task.people, 90, 64, "sgd", 0.1, 4e-4, warmup_epochs=5, final_learning_rate=1e-4
    )
    if task.dataset == "ucla":
        return replace(recipe, preprocessing="ucla", frames=52, batch_size=16, repeats=5)
    if task.dataset == "kinetics":
        return replace(recipe, preprocessing="kinetics", frames=300)
    return recipe if task.dataset.startswith("ntu") else replace(recipe, batch_size=16)


_NO_CURVES = {"intra": False, "inter": False}

FAMILY = Family(
    "stcnet",
    STCNet,
    variants={
        # Table 2
        "A": {**_NO_CURVES, "dilated": False, "motion": False},
        "B": {**_NO_CURVES, "dilated": False},
        "C": {"inter": False, "aggregation": False, "dilated": False},
        "D": {"intra": False, "aggregation": False, "dilated": False},
        "E": {**_NO_CURVES},
        "F": {"aggregation": False, "dilated": False},
        "G": {"aggregation": False},
        "H": {"dilated": False},
        "I": {},
        # Table 7: rows A, B, E and F. Its baseline, C, D and G are B, H, E and I above.
        "straight-undilated": {"curve": "straight", "dilated": False},
        "include-self-undilated": {"curve": "include_self", "dilated": False},
        "straight": {"curve": "straight"},
        "include-self": {"curve": "include_self"},
        # Table 3
        "kernel3": {"kernel_size": 3},
        "kernel5": {"kernel_size": 5},
        "kernel7": {"kernel_size": 7},
        # Other readings of the paper
        "exact-hops": {"exact_hops": True},
        "frozen-adjacency": {"learn_adjacency": False},
        "k2": {"k": 2},
        "k8": {"k": 8},
        "all-joints": {"k": 1000, "noise": False},
    },
    recipes={"paper": _paper},
    limits={"width": 512, "kernel_size": 15, "sigma": 100, "k": 1000},
    portable={"knn": "dense"},
)
