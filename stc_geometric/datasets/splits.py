"""Every dataset and protocol by the name that the command line uses."""

from dataclasses import dataclass

from stc_geometric.datasets.base import SkeletonDataset
from stc_geometric.datasets.folder import SkeletonFolder
from stc_geometric.datasets.kinetics import KineticsSkeleton
from stc_geometric.datasets.ntu import NTURGBD
from stc_geometric.datasets.sbu import SBUKinect
from stc_geometric.datasets.synthetic import SyntheticActions
from stc_geometric.datasets.ucla import NorthwesternUCLA
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.skeleton import Skeleton

DATASETS = (
    "demo",
    "ucla",
    "sbu",
    "ntu60-xsub",
    "ntu60-xview",
    "ntu120-xsub",
    "ntu120-xset",
    "kinetics",
    "folder",
)


@dataclass(frozen=True)
class Splits:
    """The clips to train, test and validate on. ``held_out`` is true if no protocol or folder fixed them."""

    train: SkeletonDataset
    test: SkeletonDataset
    val: SkeletonDataset | None = None
    held_out: bool = False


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
) -> Splits:
    """Opens a dataset for training.

    Args:
        name: One of ``DATASETS``.
        data: Its folder or file. For ``"demo"``, the folder to write the clips to.
        skeleton: The layout of a ``"folder"``'s clips.
        fold: The fold to test on, from 1, for ``"sbu"`` (by default the first) or a ``"folder"``.
        folds: As for :class:`SkeletonFolder`.
        test_fraction: As for :class:`SkeletonFolder`.
        group: As for :class:`SkeletonFolder`.
        split_seed: As for :class:`SkeletonFolder`.
    """
    if name not in DATASETS:
        raise InputError(f"unknown dataset {name!r}. Choose one of: {', '.join(DATASETS)}.")
    if name == "folder":
        folder = SkeletonFolder(
            data,
            skeleton=skeleton,
            test_fraction=test_fraction,
            fold=fold,
            folds=folds,
            group=group,
            split_seed=split_seed,
        )
        if folder.num_classes < 2:
            raise InputError(
                f"{data}: it has only one class, {folder.classes[0]!r}. "
                "Training needs two or more, each in a folder of its own."
            )
        train, test = folder.with_split("train"), folder.with_split("test")
        return Splits(train, test, folder.with_split("val") if folder.has_val else None, folder.held_out)

    if (folds, test_fraction, group, split_seed) != (5, 0.2, None, 0) or (fold is not None and name != "sbu"):
        raise InputError(f"{name} has a fixed split. The settings that choose one apply to a folder only.")
    dataset = _open_benchmark(name, data, 1 if fold is None else fold)
    if skeleton is not None and Skeleton.resolve(skeleton) != dataset.skeleton:
        raise InputError(f"{data}: {name} has the skeleton {dataset.skeleton.name}. Give no other skeleton.")
    return Splits(dataset, dataset.with_split("test"))


def _open_benchmark(name: str, data: PathLike, fold: int) -> SkeletonDataset:
    if name == "sbu":
        return SBUKinect(data, fold=fold)
    if name.startswith("ntu"):
        size, protocol = name.removeprefix("ntu").split("-")
        return NTURGBD(data, int(size), protocol)
    return {"demo": SyntheticActions, "ucla": NorthwesternUCLA, "kinetics": KineticsSkeleton}[name](data)
