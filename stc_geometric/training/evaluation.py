"""Testing a saved model."""

from pathlib import Path
from typing import Any

from stc_geometric.datasets import SkeletonDataset, SkeletonFolder, load_splits
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.inference import Recognizer
from stc_geometric.progress import logger
from stc_geometric.training.run import Run
from stc_geometric.training.scores import Scores


def evaluate(
    run: PathLike,
    data: PathLike | None = None,
    dataset: str | None = None,
    device: str = "auto",
) -> Scores:
    """Scores a run's model, in float32, without changing the run.

    Args:
        run: A run folder or a model file.
        data: Where the dataset is now, or another folder of labelled clips. Of a folder, the test split is used
            if it has one, and otherwise every clip that the run was not trained on.
        dataset: The kind of ``data``, as for ``stc train``. Defaults to the run's, or else ``"folder"``.
        device: As for ``stc train``.
    """
    recognizer = Recognizer.load(run, device)
    folder = Run(run if Path(run).is_dir() else Path(run).parent)
    recorded = folder.settings.exists() and (Path(run).is_dir() or Path(run) == folder.model)
    settings: dict[str, Any] = folder.read_record().get("settings", {}) if recorded else {}
    split = folder.read_split() if recorded else {}
    trained = set(split.get("train", {}).values())
    path = data or settings.get("data")
    if path is None:
        raise InputError(f"{run}: it does not record a dataset. Pass --data, and --dataset for a benchmark.")

    name = dataset or settings.get("dataset", "folder")
    if name in ("folder", "demo"):
        clips = _unseen(
            SkeletonFolder(path, skeleton=recognizer.skeleton, classes=recognizer.classes), trained
        )
    else:
        clips = load_splits(
            name, path, fold=settings.get("fold") if name == settings.get("dataset") else None
        ).test
    for what, found, expected in (
        ("classes", clips.classes, recognizer.classes),
        ("joints", clips.skeleton.joints, recognizer.skeleton.joints),
        ("coordinates per joint", clips.channels, recognizer.file.channels),
    ):
        if found != expected:
            raise InputError(
                f"{path}: the model's {what} are {expected!s:.200}, but the data's are {found!s:.200}."
            )
    if data is None and "test" in split and set(clips.content_hashes) != set(split["test"].values()):
        logger.warning(
            f"{path}: its clips have changed since training, so the test set is not the run's own."
        )
    return Scores.of(recognizer, clips, trained)


def _unseen(folder: SkeletonFolder, trained: set[str]) -> SkeletonDataset:
    clips = folder if folder.held_out else folder.with_split("test")
    rows = [row for row, digest in enumerate(clips.content_hashes) if digest not in trained]
    if not rows:
        raise InputError(
            f"{folder.root}: the model was trained on all of these clips, so they cannot test it."
        )
    if len(rows) < len(clips):
        logger.info(f"Leaving out {len(clips) - len(rows):,} clips that the model was trained on.")
    return clips.copy(rows)
