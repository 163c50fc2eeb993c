"""CTR-GCN."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, ModuleList, Sequential

from stc_geometric.errors import InputError
from stc_geometric.models.base import normalize_input
from stc_geometric.models.checkpoints import Checkpoint, State
from stc_geometric.models.family import Family, Task
from stc_geometric.models.importable import ImportableClassifier, Importer, Stages, Translation, partition_of
from stc_geometric.nn.baselines import ChannelTopologyConv, CTRGCNBlock
from stc_geometric.recipes import Recipe
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms.graph import PartitionAdjacency
from stc_geometric.transforms.people import MAX_PEOPLE

MAX_RELATIONS = 256


def _translate(source: Checkpoint) -> Translation:
    source.expect({"type": "CTRGCN", "dilations": [1, 2]})
    own = source.peer == "ctr-gcn"
    names = source.blocks("l{}", "gcn1.alpha", first=1) if own else source.blocks("net.{}", "gcn1.alpha")
    blocks = [_block(source, name, own) for name in names]
    source.unused.discard("A")  # the graph that the blocks started from
    joints, channels = blocks[0]["conv.adjacency"].size(1), blocks[0]["conv.weight"].size(1)
    norms = {key: value.split(joints * channels) for key, value in source.norm("", "data_bn").items()}
    state = {
        f"input_norms.{slot}{key}": part for key, parts in norms.items() for slot, part in enumerate(parts)
    }
    arguments = {
        "in_channels": channels,
        "partition": partition_of(blocks[0]["conv.adjacency"]),
        "relations": [block["conv.expand_weight"].size(1) for block in blocks],
        "branch_relu": not own,
        "slots": len(norms[".weight"]),
    }
    return Translation(joints, arguments, blocks, state)


def _block(source: Checkpoint, name: str, own: bool) -> State:
    gcn, tcn = f"{name}.gcn1", f"{name}.tcn1"
    taps = source.blocks(gcn + ".convs.{}", "conv1.weight")
    first, second, values, expand = ([f"{tap}.conv{number}" for tap in taps] for number in (1, 2, 3, 4))
    if own:
        adjacency, compare = source.take(f"{gcn}.PA"), source.linear("conv.compare_", *first, *second)
    else:  # these multiply by the transposed graph, so conv1 sees the source and conv2 the target
        adjacency = source.take(f"{gcn}.A").mT
        compare = {key: -value for key, value in source.linear("conv.compare_", *second, *first).items()}
    norms = (f"{tcn}.branches.{part}" for part in ("0.3.bn", "1.3.bn", "2.4", "3.1"))
    return {
        "conv.adjacency": adjacency,
        "conv.alpha": source.take(f"{gcn}.alpha"),
        **compare,
        **source.linear("conv.expand_", *expand),
        **source.linear("conv.", *values),
        **source.norm("norm", f"{gcn}.bn"),
        **source.shortcut("spatial_shortcut", f"{gcn}.down.0", f"{gcn}.down.1"),
        **source.branches("temporal", tcn, 2, f"{tcn}.branches.3.0"),
        **source.norm("temporal.norm", *norms),
        **source.shortcut("shortcut", f"{name}.residual.conv", f"{name}.residual.bn"),
    }


class CTRGCN(ImportableClassifier):
    """The network of `"Channel-wise Topology Refinement Graph Convolution for Skeleton-Based Action Recognition"
    <https://arxiv.org/abs/2107.12213>`_. :meth:`from_checkpoint` loads the weights of its authors' code, of PYSKL
    and of MMAction2.

    Args:
        skeleton: The layout of the joints, or its name.
        num_classes: The number of actions.
        in_channels: The channels of each joint.
        width: The channels of the first four blocks. Three more have twice as many, and three four times.
        dropout: The share of features dropped before the classifier.
        partition: The graph to start from, a strategy of :class:`~stc_geometric.transforms.PartitionAdjacency`.
        stages: The channels and the stride of each block, in place of the usual ten.
        relations: For each block, the channels in which it compares joints.
        branch_relu: Whether ReLU follows the temporal branches before the residual, as in PYSKL and MMAction2.
        peer: Set by :meth:`from_checkpoint`. The model then pools over empty slots too, as its source does.
        slots: With ``peer``, the person slots of a clip, each of which has its own input norm.

    Shapes:
        - **input:** ``[N, M, T, V, in_channels]``, or a batch of :class:`~stc_geometric.SkeletonData`
        - **output:** logits ``[N, num_classes]``

    Example:
        >>> CTRGCN("ntu25", num_classes=60, width=16)(torch.randn(2, 1, 8, 25, 3)).shape
        torch.Size([2, 60])
    """

    importer = Importer(
        "CTR-GCN",
        lambda source: any(f"{block}.gcn1.convs.0.conv4.weight" in source for block in ("l1", "net.0")),
        _translate,
    )

    def __init__(
        self,
        skeleton: Skeleton | str,
        num_classes: int,
        in_channels: int = 3,
        width: int = 64,
        dropout: float = 0.0,
        partition: str = "spatial",
        stages: Stages | None = None,
        relations: Sequence[int] | None = None,
        branch_relu: bool = False,
        peer: str | None = None,
        slots: int = 1,
    ) -> None:
        config = {
            name: value for name, value in locals().items() if name not in ("self", "skeleton", "__class__")
        }
        super().__init__(skeleton, config, dropout)
        if relations and (
            len(relations) != len(self.stages) or not all(0 < n <= MAX_RELATIONS for n in relations)
        ):
            raise InputError(
                f"expected 1 to {MAX_RELATIONS} relations for each block, received {relations!r:.200}."
            )
        if not 1 <= slots <= MAX_PEOPLE:
            raise InputError(f"expected from 1 to {MAX_PEOPLE} slots, received {slots}.")
        adjacency = PartitionAdjacency(partition).dense(self.skeleton)
        features = self.skeleton.num_joints * in_channels
        self.input_norms = ModuleList(BatchNorm1d(features) for _ in range(slots if peer else 1))
        self.blocks = Sequential()
        for index, (before, after, stride) in enumerate(self.stages):
            own = relations[index] if relations else None
            self.blocks.append(CTRGCNBlock(before, after, adjacency, stride, index > 0, own, branch_relu))

    def encode(self, x: Tensor) -> Tensor:
        """Maps people ``[P, T, V, C]`` to features ``[P, ceil(T / stride), V, features]``."""
        norms: list[Any] = list(self.input_norms)
        if len(norms) == 1:
            return self.blocks(normalize_input(x, norms[0]))
        slots = x.unflatten(0, (-1, len(norms))).unbind(1)
        return self.blocks(
            torch.stack(list(map(normalize_input, slots, norms, strict=False)), 1).flatten(0, 1)
        )

    def _clips(self, x: Tensor) -> Tensor:
        clips, slots = super()._clips(x), len(self.input_norms)
        if slots > 1 and clips.size(1) != slots:
            raise InputError(
                f"these weights normalise each of {slots} person slots in its own way, received {clips.size(1)}. "
                f"Apply SelectPeople({slots}) first."
            )
        return clips

    def joint_tensors(self) -> Iterator[Tensor]:
        """The shared graphs and the input norms."""
        yield from (*self.input_norms.parameters(), *self.input_norms.buffers())
        yield from (conv.adjacency for conv in self.modules() if isinstance(conv, ChannelTopologyConv))


def _paper(task: Task) -> Recipe:
    recipe = Recipe("sgn", 64, task.people, 65, 64, "sgd", 0.1, 4e-4, warmup_epochs=5, milestones=(35, 55))
    if task.dataset == "ucla":
        return replace(
            recipe,
            preprocessing="ucla",
            frames=52,
            batch_size=16,
            weight_decay=1e-4,
            milestones=(50,),
            repeats=5,
        )
    if task.dataset == "kinetics":
        return replace(recipe, preprocessing="kinetics", frames=300)
    return recipe if task.dataset.startswith("ntu") else replace(recipe, batch_size=16)


FAMILY = Family("ctrgcn", CTRGCN, recipes={"paper": _paper}, limits={"width": 512})
