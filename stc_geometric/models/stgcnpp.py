"""ST-GCN++."""

from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor
from torch.nn import BatchNorm1d, Sequential

from stc_geometric.models.base import normalize_input
from stc_geometric.models.checkpoints import Checkpoint, State
from stc_geometric.models.family import Family, Task
from stc_geometric.models.importable import ImportableClassifier, Importer, Stages, Translation, partition_of
from stc_geometric.nn.baselines import STGCNPlusPlusBlock
from stc_geometric.recipes import Recipe
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms.graph import PartitionAdjacency

_BRANCHES = [(3, 1), (3, 2), (3, 3), (3, 4), ("max", 3), "1x1"]


def _translate(source: Checkpoint) -> Translation:
    source.expect({"type": "STGCN", "tcn_type": "mstcn", "gcn_with_res": True, "tcn_ms_cfg": _BRANCHES})
    blocks = [_block(source, name) for name in source.blocks("gcn.{}", "gcn.A")]
    first = blocks[0]
    arguments = {
        "in_channels": first["conv.lin.weight"].size(1),
        "partition": partition_of(first["adjacency"]),
    }
    return Translation(first["adjacency"].size(1), arguments, blocks, source.norm("input_norm", "data_bn"))


def _block(source: Checkpoint, name: str) -> State:
    adjacency, importance = source.graph(f"{name}.gcn")
    return {
        "adjacency": adjacency if importance is None else adjacency * importance,
        "conv.lin.weight": source.take(f"{name}.gcn.conv.weight").flatten(1),
        "tap_bias": source.take(f"{name}.gcn.conv.bias"),
        **source.norm("norm", f"{name}.gcn.bn"),
        **source.shortcut("spatial_shortcut", f"{name}.gcn.down.0", f"{name}.gcn.down.1"),
        **source.branches("temporal", f"{name}.tcn", 4, f"{name}.tcn.branches.5"),
        **source.norm("temporal.norm", f"{name}.tcn.transform.0"),
        **source.linear("exit_", f"{name}.tcn.transform.2"),
        **source.norm("exit_norm", f"{name}.tcn.bn"),
        **source.shortcut("shortcut", f"{name}.residual.conv", f"{name}.residual.bn"),
    }


class STGCNPlusPlus(ImportableClassifier):
    """The network of `"PYSKL: Towards Good Practices for Skeleton Action Recognition"
    <https://arxiv.org/abs/2205.09443>`_. :meth:`from_checkpoint` loads the weights of PYSKL and MMAction2.

    Args:
        skeleton: The layout of the joints, or its name.
        num_classes: The number of actions.
        in_channels: The channels of each joint.
        width: The channels of the first four blocks. Three more have twice as many, and three four times.
        dropout: The share of features dropped before the classifier.
        partition: The graph to start from, a strategy of :class:`~stc_geometric.transforms.PartitionAdjacency`.
        stages: The channels and the stride of each block, in place of the usual ten.
        peer: Set by :meth:`from_checkpoint`. The model then pools over empty slots too, as its source does.

    Shapes:
        - **input:** ``[N, M, T, V, in_channels]``, or a batch of :class:`~stc_geometric.SkeletonData`
        - **output:** logits ``[N, num_classes]``

    Example:
        >>> import torch
        >>> STGCNPlusPlus("ntu25", num_classes=60, width=16)(torch.randn(2, 1, 8, 25, 3)).shape
        torch.Size([2, 60])
    """

    importer = Importer("ST-GCN++", lambda source: "gcn.0.tcn.transform.2.weight" in source, _translate)

    def __init__(
        self,
        skeleton: Skeleton | str,
        num_classes: int,
        in_channels: int = 3,
        width: int = 64,
        dropout: float = 0.0,
        partition: str = "spatial",
        stages: Stages | None = None,
        peer: str | None = None,
    ) -> None:
        config = {
            name: value for name, value in locals().items() if name not in ("self", "skeleton", "__class__")
        }
        super().__init__(skeleton, config, dropout)
        adjacency = PartitionAdjacency(partition).dense(self.skeleton)
        self.input_norm = BatchNorm1d(self.skeleton.num_joints * in_channels)
        self.blocks = Sequential()
        for index, (before, after, stride) in enumerate(self.stages):
            self.blocks.append(STGCNPlusPlusBlock(before, after, adjacency, stride, residual=index > 0))

    def encode(self, x: Tensor) -> Tensor:
        """Maps people ``[P, T, V, C]`` to features ``[P, ceil(T / stride), V, features]``."""
        return self.blocks(normalize_input(x, self.input_norm))

    def joint_tensors(self) -> Iterator[Tensor]:
        """The graph kernels and the input norm."""
        yield from (*self.input_norm.parameters(), *self.input_norm.buffers())
        yield from (block.adjacency for block in self.modules() if isinstance(block, STGCNPlusPlusBlock))


def _paper(task: Task) -> Recipe:
    recipe = Recipe("pyskl", 100, task.people, 80, 128, "sgd", 0.1, 5e-4)
    return recipe if task.dataset.startswith(("ntu", "kinetics")) else replace(recipe, batch_size=16)


FAMILY = Family("stgcnpp", STGCNPlusPlus, recipes={"paper": _paper}, limits={"width": 512})
