"""Every dataset and protocol by the name that the command line uses. It imports no torch."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from stc_geometric import datasets
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.reading import Reading

if TYPE_CHECKING:
    from stc_geometric.datasets.base import SkeletonDataset
    from stc_geometric.skeleton import Skeleton

_DEFAULTS = {"fold": None, "folds": 5, "test_fraction": 0.2, "group": None, "split_seed": 0}


@dataclass(frozen=True)
class DatasetInfo:
    """What is known about a dataset before it is opened.

    Args:
        class_name: Its class in :mod:`stc_geometric.datasets`.
        arguments: What that class is given.
        options: The arguments of :func:`load_splits` that it takes. With ``"fold"``, it can be cross-validated.
        paper: The benchmark whose published training settings apply to it, if any.
        own: Whether the clips are the user's, of any camera, units and classes.
        class_folders: Whether :class:`SkeletonFolder` can open it.
        synthetic: Whether the clips are generated.
        frame_labels: Whether it holds long recordings with a label for each frame.
    """

    class_name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    options: tuple[str, ...] = ()
    paper: str | None = None
    own: bool = False
    class_folders: bool = False
    synthetic: bool = False
    frame_labels: bool = False


DATASETS = {
    "demo": DatasetInfo("SyntheticActions", class_folders=True, synthetic=True),
    "ucla": DatasetInfo("NorthwesternUCLA", paper="ucla"),
    "sbu": DatasetInfo("SBUKinect", options=("fold",)),
    "ntu60-xsub": DatasetInfo("NTURGBD", {"num_classes": 60, "protocol": "xsub"}, paper="ntu"),
    "ntu60-xview": DatasetInfo("NTURGBD", {"num_classes": 60, "protocol": "xview"}, paper="ntu"),
    "ntu120-xsub": DatasetInfo("NTURGBD", {"num_classes": 120, "protocol": "xsub"}, paper="ntu"),
    "ntu120-xset": DatasetInfo("NTURGBD", {"num_classes": 120, "protocol": "xset"}, paper="ntu"),
    "kinetics": DatasetInfo("KineticsSkeleton", paper="kinetics"),
    "folder": DatasetInfo(
        "SkeletonFolder", options=("skeleton", "reading", *_DEFAULTS), own=True, class_folders=True
    ),
    "recordings": DatasetInfo(
        "SkeletonRecordings", options=("skeleton", "reading", *_DEFAULTS), own=True, frame_labels=True
    ),
}


@dataclass(frozen=True)
class Splits:
    """The clips to train, test and validate on.

    ``held_out`` is true if no protocol or folder fixed them. ``grouping`` says how clips were kept together.
    """

    train: SkeletonDataset
    test: SkeletonDataset
    val: SkeletonDataset | None = None
    held_out: bool = False
    grouping: str = ""


def load_splits(
    name: str,
    data: PathLike,
    *,
    skeleton: Skeleton | PathLike | None = None,
    fold: int | None = None,
    folds: int = 5,
    test_fraction: float = 0.2,
    group: str | None = None,
    split_seed: int = 0,
    reading: Reading | None = None,
) -> Splits:
    """Opens a dataset for training. The keywords are those of :class:`SkeletonFolder`.

    Args:
        name: One of ``DATASETS``.
        data: Its folder or file. For ``"demo"``, the folder to write the clips to.
        fold: The fold to test on, from 1, for ``"sbu"`` (by default the first) or a ``"folder"``.
    """
    if name not in DATASETS:
        raise InputError(f"unknown dataset {name!r}. Choose one of: {', '.join(DATASETS)}.")
    info = DATASETS[name]
    given = dict(zip(_DEFAULTS, (fold, folds, test_fraction, group, split_seed), strict=True))
    chosen: dict[str, Any] = {key: value for key, value in given.items() if value != _DEFAULTS[key]}
    if chosen.keys() - set(info.options):
        raise InputError(f"{name} has a fixed split. The settings that choose one apply to a folder only.")
    if info.own:
        chosen |= {"skeleton": skeleton, "reading": reading}
    elif reading and (stated := reading.to_dict()):
        raise InputError(f"{name} says how its files are read. Give no {' or '.join(stated)}.")
    dataset = getattr(datasets, info.class_name)(data, split=None, **info.arguments, **chosen)
    if skeleton is not None and not info.own and dataset.skeleton.resolve(skeleton) != dataset.skeleton:
        raise InputError(f"{data}: {name} has the skeleton {dataset.skeleton.name}. Give no other skeleton.")
    return dataset.splits()
