"""ST-GCN and its baselines."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import torch
from torch import Tensor
from torch.nn import BatchNorm1d, Sequential

from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.io.source import blame
from stc_geometric.models.base import SkeletonClassifier, normalize_input
from stc_geometric.models.checkpoints import load_tensors, translate
from stc_geometric.models.family import Family, Task
from stc_geometric.nn import STGCNUnit
from stc_geometric.progress import logger
from stc_geometric.recipes import Recipe
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms.graph import PartitionAdjacency


class STGCN(SkeletonClassifier):
    """The network of `"Spatial Temporal Graph Convolutional Networks for Skeleton-Based Action Recognition"
    <https://arxiv.org/abs/1801.07455>`_.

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

    Shapes:
        - **input:** ``[N, M, T, V, in_channels]``, or a batch of :class:`~stc_geometric.SkeletonData`
        - **output:** logits ``[N, num_classes]``

    Example:
        >>> STGCN(Skeleton.named("ntu25"), num_classes=60, width=16)(torch.randn(2, 1, 8, 25, 3)).shape
        torch.Size([2, 60])
    """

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
    ) -> None:
        radii = None if radii is None else list(map(float, radii))
        config = {
            name: value for name, value in locals().items() if name not in ("self", "skeleton", "__class__")
        }
        super().__init__(skeleton, config, features=4 * width, stride=4)
        if units not in (9, 10):
            raise InputError(f"expected 9 or 10 units, received {units}.")
        if baseline not in (None, "tcn", "local"):
            raise InputError(f"unknown baseline {baseline!r}. Use 'tcn' or 'local'.")
        self.peer = peer
        self.pools_absent = peer is not None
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
        for index, factor in enumerate([1] * (units - 6) + [2] * 3 + [4] * 3):
            unit = STGCNUnit(
                channels,
                width * factor,
                adjacency,
                stride=2 if units - index in (6, 3) else 1,
                residual=index > 0,
                edge_importance=edge_importance and baseline is None,
                dropout=dropout if index > 0 else 0.0,
                shared=baseline != "local",
            )
            self.units.append(unit)
            channels = width * factor

    def encode(self, x: Tensor) -> Tensor:
        """Maps people ``[P, T, V, C]`` to features ``[P, ceil(T / 4), V, 4 * width]``."""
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

    @classmethod
    def from_checkpoint(cls, path: PathLike, skeleton: Skeleton | str | None = None) -> Self:
        """Loads an ST-GCN saved by st-gcn, PYSKL or MMAction2 1.x, in evaluation mode. No code in it runs.

        The graph comes from the checkpoint. ``peer`` is then ``"st-gcn"``, ``"pyskl"`` or ``"mmaction2"``.
        Like its source, the model averages over all person slots, so give it as many as it was trained with.

        Args:
            path: The ``.pt`` or ``.pth`` file.
            skeleton: The layout of the joints. By default, whichever of ``ntu25``, ``openpose18`` and
                ``coco17`` has as many.

        Raises:
            InputError: If the file is damaged, holds another network or is for another number of joints.
        """
        layout = None if skeleton is None else Skeleton.resolve(skeleton)
        with blame(path):
            layout, config, state = translate(load_tensors(Path(path)), layout)
            with torch.device("meta"):  # the sizes come from the file, so check them before allocating
                expected = cls(layout, **config).state_dict()
            for key, value in state.items():
                if value.shape != expected[key].shape:
                    raise InputError(
                        f"expected {list(expected[key].shape)} for {key}, received {list(value.shape)}. "
                        "Only the standard ST-GCN loads."
                    )
            model = cls(layout, **config)
        model.load_state_dict(state)
        logger.info(f"These {model.peer} weights keep their source's pooling: empty person slots count too.")
        return model.eval()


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
