"""ST-GCN and its baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Sequential

from stc_geometric.errors import InputError
from stc_geometric.models.base import normalize_input
from stc_geometric.models.checkpoints import Checkpoint, State
from stc_geometric.models.family import Family, Task
from stc_geometric.models.importable import ImportableClassifier, Importer, Stages, Translation, partition_of
from stc_geometric.nn import STGCNUnit
from stc_geometric.recipes import Recipe
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms.graph import PartitionAdjacency

# The released code's names for the parts of a unit, and those of PYSKL and MMAction2.
_RELEASED = ("tcn.0", "tcn.2", "tcn.3", "residual.0", "residual.1")
_MMLAB = ("gcn.bn", "tcn.conv", "tcn.bn", "residual.conv", "residual.bn")


def _translate(source: Checkpoint) -> Translation:
    source.expect({"type": "STGCN", "tcn_type": "unit_tcn", "gcn_with_res": False})
    names = source.blocks("st_gcn_networks.{}" if source.peer == "st-gcn" else "gcn.{}", "gcn.conv.weight")
    units = [_unit(source, name, index) for index, name in enumerate(names)]
    arguments = {
        "in_channels": units[0]["conv.lin.weight"].size(1),
        "partition": partition_of(units[0]["adjacency"]),
        "units": 9 if len(units) == 9 else 10,
        "edge_importance": "importance" in units[0],
    }
    return Translation(units[0]["adjacency"].size(1), arguments, units, source.norm("input_norm", "data_bn"))


def _unit(source: Checkpoint, name: str, index: int) -> State:
    released, key = source.peer == "st-gcn", f"edge_importance.{index}"
    if released:
        adjacency, importance = source.take("A").mT, source.take(key).mT if key in source else None
    else:
        adjacency, importance = source.graph(f"{name}.gcn")
    norm, temporal, temporal_norm, *shortcut = (
        f"{name}.{part}" for part in (_RELEASED if released else _MMLAB)
    )
    return {
        "adjacency": adjacency,
        **({} if importance is None else {"importance": importance}),
        "conv.lin.weight": source.take(f"{name}.gcn.conv.weight").flatten(1),
        "tap_bias": source.take(f"{name}.gcn.conv.bias").view(len(adjacency), -1),
        "temporal_weight": source.temporal(temporal),
        "temporal_bias": source.take(f"{temporal}.bias"),
        **source.norm("norm", norm),
        **source.norm("temporal_norm", temporal_norm),
        **source.shortcut("shortcut", *shortcut),
    }


class STGCN(ImportableClassifier):
    """The network of `"Spatial Temporal Graph Convolutional Networks for Skeleton-Based Action Recognition"
    <https://arxiv.org/abs/1801.07455>`_. :meth:`from_checkpoint` loads the weights of st-gcn, PYSKL and MMAction2.

    Args:
        skeleton: The layout of the joints, or its name.
        num_classes: The number of actions.
        in_channels: The channels of each joint.
        partition: A strategy of :class:`~stc_geometric.transforms.PartitionAdjacency`.
        width: The channels of the first units. Later units have two and four times as many.
        dropout: The share of features dropped in every unit but the first.
        units: 10, as released, or the paper's 9.
        edge_importance: Whether each unit learns a factor for every edge.
        radii: For ``partition="gravity"``, each joint's mean distance from the centre of gravity.
        baseline: ``"tcn"`` joins all joints into one vector per frame. ``"local"`` gives every edge its own
            filter. Neither has a partition or edge importance.
        peer: Set by :meth:`from_checkpoint`. The model then pools over empty slots too, as its source does.
        stages: The channels and the stride of each unit, in place of ``width`` and ``units``.

    Shapes:
        - **input:** ``[N, M, T, V, in_channels]``, or a batch of :class:`~stc_geometric.SkeletonData`
        - **output:** logits ``[N, num_classes]``

    Example:
        >>> STGCN(Skeleton.named("ntu25"), num_classes=60, width=16)(torch.randn(2, 1, 8, 25, 3)).shape
        torch.Size([2, 60])
    """

    importer = Importer(
        "plain ST-GCN",
        lambda source: "st_gcn_networks.0.tcn.2.weight" in source or "gcn.0.tcn.conv.weight" in source,
        _translate,
        "units",
    )

    def __init__(
        self,
        skeleton: Skeleton | str,
        num_classes: int,
        in_channels: int = 3,
        partition: str = "spatial",
        width: int = 64,
        dropout: float = 0.0,
        units: int = 10,
        edge_importance: bool = True,
        radii: Sequence[float] | None = None,
        baseline: str | None = None,
        peer: str | None = None,
        stages: Stages | None = None,
    ) -> None:
        radii = None if radii is None else list(map(float, radii))
        config = {
            name: value for name, value in locals().items() if name not in ("self", "skeleton", "__class__")
        }
        if units not in (9, 10):
            raise InputError(f"expected 9 or 10 units, received {units}.")
        super().__init__(skeleton, config, blocks=units)
        if baseline not in (None, "tcn", "local"):
            raise InputError(f"unknown baseline {baseline!r}. Use 'tcn' or 'local'.")
        features = self.skeleton.num_joints * in_channels
        if baseline == "tcn":
            adjacency, channels = torch.ones(1, 1, 1), features
        else:
            transform = (
                PartitionAdjacency("uniform") if baseline else PartitionAdjacency(partition, radii=radii)
            )
            adjacency, channels = transform.dense(self.skeleton), in_channels

        self.input_norm = BatchNorm1d(features)
        self.units = Sequential()
        for index, (_, after, stride) in enumerate(self.stages):
            unit = STGCNUnit(
                channels,
                after,
                adjacency,
                stride=stride,
                residual=index > 0,
                edge_importance=edge_importance and baseline is None,
                dropout=dropout if index > 0 else 0.0,
                shared=baseline != "local",
            )
            self.units.append(unit)
            channels = after

    def encode(self, x: Tensor) -> Tensor:
        """Maps people ``[P, T, V, C]`` to features ``[P, ceil(T / stride), V, features]``."""
        x = normalize_input(x, self.input_norm)
        return self.units(x.flatten(2)[:, :, None] if self.config["baseline"] == "tcn" else x)

    def joint_tensors(self) -> Iterator[Tensor]:
        """The graph kernels, their edges' importance and the input norm."""
        yield from (*self.input_norm.parameters(), *self.input_norm.buffers())
        for unit in self.modules():
            if isinstance(unit, STGCNUnit):
                yield from (tensor for tensor in (unit.adjacency, unit.importance) if tensor is not None)

    def matrices(self) -> list[Tensor]:
        """As for any classifier, without the units' biases, which have a row for each tap."""
        biases = {unit.tap_bias for unit in self.modules() if isinstance(unit, STGCNUnit)}
        return [matrix for matrix in super().matrices() if matrix not in biases]


def _released(task: Task) -> Recipe:
    if task.dataset == "kinetics":
        return Recipe("kinetics", 300, task.people, 50, 256, "sgd", 0.1, 1e-4, milestones=(20, 30, 40))
    recipe = Recipe("stgcn", 300, task.people, 80, 64, "sgd", 0.1, 1e-4, milestones=(10, 50), dropout=0.5)
    if task.dataset.startswith("ntu"):
        return recipe
    return replace(recipe, frames=min(task.longest, 300), batch_size=16)


def _paper(task: Task) -> Recipe:
    recipe = _released(task)
    return replace(recipe, learning_rate=0.01, milestones=tuple(range(10, recipe.epochs, 10)))


FAMILY = Family(
    "stgcn",
    STGCN,
    variants={
        "released": {},
        "paper": {"units": 9},
        # The paper's ablation, in which only the last row has edge importance
        "tcn": {"baseline": "tcn", "units": 9},
        "local": {"baseline": "local", "units": 9},
        **{
            partition.replace("*", "-star"): {"partition": partition, "edge_importance": False, "units": 9}
            for partition in ("uniform", "distance", "distance*", "spatial", "gravity")
        },
        "importance": {"partition": "gravity", "units": 9},
    },
    recipes={"paper": _paper, "released": _released},
    limits={"width": 512},
    measure=lambda arguments, task: (
        {"radii": task.radii()} if arguments.get("partition") == "gravity" else {}
    ),
)
