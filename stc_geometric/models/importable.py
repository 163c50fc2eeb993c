"""What ST-GCN, ST-GCN++ and CTR-GCN share: a stack of blocks of any depth, and loading others' weights."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import torch

from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.io.source import blame
from stc_geometric.models.base import SkeletonClassifier
from stc_geometric.models.checkpoints import Checkpoint, State
from stc_geometric.progress import logger
from stc_geometric.skeleton import Skeleton

Stages = Sequence[Sequence[int]]

MAX_BLOCKS = 64
MAX_STRIDE = 64
MAX_AREA = 64 * 512**2  # the blocks' squared channels, summed: ten blocks at a width of 512


def usual_stages(width: int, blocks: int = 10) -> list[list[int]]:
    """The channels and stride of each block, where the sixth and the third from the end double and halve.

    Example:
        >>> usual_stages(64)[3:5]
        [[64, 1], [128, 2]]
    """
    factors = [1] * (blocks - 6) + [2] * 3 + [4] * 3
    return [[width * factor, 2 if blocks - index in (6, 3) else 1] for index, factor in enumerate(factors)]


def partition_of(adjacency: torch.Tensor) -> str:
    """The partition that has as many subsets as a checkpoint's graph."""
    if not 1 <= len(adjacency) <= 3:
        raise InputError(f"expected a graph of 1 to 3 subsets, received {len(adjacency)}.")
    return ("uniform", "distance", "spatial")[len(adjacency) - 1]


def _checked(stages: Stages) -> list[list[int]]:
    if not 1 <= len(stages) <= MAX_BLOCKS or any(
        len(s) != 2 or s[0] < 1 or s[1] not in (1, 2) for s in stages
    ):
        raise InputError(
            f"expected 1 to {MAX_BLOCKS} stages, each of channels and a stride of 1 or 2, received {stages!r:.200}."
        )
    if math.prod(s for _, s in stages) > MAX_STRIDE or sum(c**2 for c, _ in stages) > MAX_AREA:
        raise InputError(
            f"its stages exceed the limits: a stride of {MAX_STRIDE} in all, and the size of ten blocks at width 512."
        )
    return [[int(channels), int(stride)] for channels, stride in stages]


class Translation(NamedTuple):
    """Another library's network in our terms.

    Args:
        joints: How many it has.
        arguments: Those that are particular to the network, and ``in_channels``.
        blocks: Each block's tensors, under our names.
        state: The other tensors, apart from the classifier's.
    """

    joints: int
    arguments: dict[str, Any]
    blocks: list[State]
    state: State


class Importer(NamedTuple):
    """Reads other libraries' weights of one network.

    Args:
        title: The network's name in messages.
        recognises: Whether a checkpoint holds this network.
        translate: Converts one that does.
        blocks: The attribute that holds the network's blocks.
    """

    title: str
    recognises: Callable[[Checkpoint], bool]
    translate: Callable[[Checkpoint], Translation]
    blocks: str = "blocks"


class ImportableClassifier(SkeletonClassifier):
    """A stack of blocks that can take other libraries' weights.

    Args:
        skeleton: The layout of the joints, or its name.
        config: The subclass's other arguments, among them ``width``, ``stages`` and ``peer``.
        dropout: The share of features dropped before the classifier.
        blocks: How many there are, unless ``stages`` is given.

    Attributes:
        stages: The input channels, output channels and stride of each block.
    """

    importer: ClassVar[Importer]

    def __init__(
        self, skeleton: Skeleton | str, config: dict[str, Any], dropout: float = 0.0, blocks: int = 10
    ) -> None:
        if config["stages"] is not None:
            config = config | {"stages": _checked(config["stages"])}
        channels, strides = zip(*(config["stages"] or usual_stages(config["width"], blocks)), strict=True)
        super().__init__(skeleton, config, dropout, features=channels[-1], stride=math.prod(strides))
        self.stages = list(zip((config["in_channels"], *channels[:-1]), channels, strides, strict=True))
        self.peer = config["peer"]
        self.pools_absent = self.peer is not None

    @classmethod
    def from_checkpoint(
        cls, path: PathLike, skeleton: Skeleton | str | None = None, config: PathLike | None = None
    ) -> Self:
        """Loads another library's weights of this network, in evaluation mode. No code in the files runs.

        The depth, the widths and the graphs come from the checkpoint. ``peer`` is then ``"st-gcn"``, ``"pyskl"``,
        ``"mmaction2"`` or ``"ctr-gcn"``. Like its source, the model averages over all person slots, so give it as
        many as it was trained with.

        Args:
            path: The ``.pt`` or ``.pth`` file.
            skeleton: The layout of the joints. By default, whichever of ``ntu25``, ``hand21``, ``ucla20``,
                ``openpose18`` and ``coco17`` has as many.
            config: The config of PYSKL or MMAction2, if the checkpoint holds none. It is needed where a block
                widens without halving the frames, and for ``gcn_adaptive="offset"``.

        Raises:
            InputError: If the file is damaged, holds another network or is for another number of joints.
        """
        model = cls.from_peer(Checkpoint(path, config), skeleton)
        logger.info(f"These {model.peer} weights keep their source's pooling: empty person slots count too.")
        return model

    @classmethod
    def from_peer(cls, checkpoint: Checkpoint, skeleton: Skeleton | PathLike | None = None) -> Self:
        """As :meth:`from_checkpoint`, for a checkpoint that has been read."""
        importer = cls.importer
        with blame(checkpoint.path):
            if not importer.recognises(checkpoint):
                raise InputError(f"it is no {importer.title}. `stc import` finds the network that it holds.")
            joints, arguments, blocks, state = importer.translate(checkpoint)
            state |= checkpoint.head()
            if checkpoint.unused:
                raise InputError(f"it also holds {min(checkpoint.unused)!r}, so it is no {importer.title}.")
            for index, block in enumerate(blocks):
                state |= {f"{importer.blocks}.{index}.{key}": value for key, value in block.items()}
            stages = _checked(checkpoint.stages(blocks))
            usual = stages == usual_stages(stages[0][0], arguments.get("units", 10))
            arguments |= {
                "num_classes": len(state["head.bias"]),
                "width": stages[0][0],
                "stages": None if usual else stages,
                "peer": checkpoint.peer,
            }
            layout = checkpoint.layout(joints, skeleton)
            with torch.device("meta"):  # the sizes come from the file, so check them before allocating
                _check_state(state, cls(layout, **arguments).state_dict(), importer.title)
            model = cls(layout, **arguments)
        model.load_state_dict(state)
        return model.eval()


def _check_state(state: State, expected: State, title: str) -> None:
    for key in expected | state:
        ours, theirs = (
            list(source[key].shape) if key in source else "nothing" for source in (expected, state)
        )
        if ours != theirs and not key.endswith("num_batches_tracked"):
            raise InputError(
                f"expected {ours} for {key}, received {theirs}. It is no {title}, or its config is another's."
            )
    if not all(tensor.isfinite().all() for tensor in state.values()):
        raise InputError("its weights are not finite, so its training had diverged.")
