"""Testing a saved model."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from stc_geometric import datasets
from stc_geometric.datasets import DATASETS, Footprint, SkeletonDataset, SkeletonFolder, load_splits
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.inference import Recognizer
from stc_geometric.inference.model_file import OwnModels
from stc_geometric.inference.recognizer import operators_for
from stc_geometric.progress import logger, track
from stc_geometric.reading import Reading
from stc_geometric.reports import FrameScores, Scores, write_report
from stc_geometric.training.run import Run, load_model


def score(recognizer: Recognizer, dataset: Any, trained: Collection[str] = ()) -> Scores | FrameScores:
    """Scores clips or, for a model of recordings, each frame. ``trained`` holds the training clips' hashes."""
    if recognizer.file.framing is None:
        return Scores.of(recognizer, dataset, trained)
    rates, predicted, probability = [facts.fps for facts in dataset.clip_facts], [], []
    with operators_for(int(dataset.frames.sum()) // recognizer.file.framing.window * 2, recognizer):
        for index in track(range(len(dataset)), "Evaluating", len(dataset)):
            frames = int(dataset.frames[index])
            labels, probabilities = recognizer.label_pieces(
                partial(dataset.window, index), frames, rates[index]
            )
            predicted.append(labels.numpy())
            probability.append(probabilities[torch.arange(frames), labels].numpy())
    return FrameScores(
        np.array(dataset.sample_ids),
        dataset.frames.numpy(),
        np.concatenate([dataset.frame_labels(index).numpy() for index in range(len(dataset))]),
        np.concatenate(predicted),
        np.concatenate(probability),
        np.array(dataset.classes),
        np.array(dataset.content_hashes),
        np.array(rates, np.float64),
    )


def evaluate(
    run: PathLike,
    data: PathLike | None = None,
    dataset: str | None = None,
    device: str = "auto",
    model: OwnModels = None,
    reading: Reading | None = None,
    report: PathLike | None = None,
) -> Scores | FrameScores:
    """Scores a run's model, in float32, without changing the run.

    Args:
        run: A run folder or a model file.
        data: Where the dataset is now, or other labelled clips. Of a folder, the test split is used if it has one,
            and otherwise every clip. Clips that the model or its ancestors were trained on are left out, and so are
            their near copies and other parts of their videos.
        dataset: The kind of ``data``, as for ``stc train``. Defaults to the run's, or else ``"folder"``.
        device: As for ``stc train``.
        model: As for :meth:`~stc_geometric.inference.ModelFile.load`.
        reading: What the files do not say, where it differs from the training files.
        report: An HTML file to write the scores and the worst mistakes to.
    """
    file, folder = load_model(run, model), Run.holding(run)
    recognizer = Recognizer(file, device)
    settings: dict[str, Any] = folder.read_record().get("settings", {}) if folder else {}
    split = folder.read_split() if folder else {}
    path = data or settings.get("data")
    if path is None:
        raise InputError(f"{run}: it does not record a dataset. Pass --data, and --dataset for a benchmark.")
    if not file.trained:
        logger.warning(
            f"{run}: it does not record what it was trained on, so those clips cannot be left out."
        )

    name = dataset or settings.get("dataset", "recordings" if file.framing else "folder")
    if name in DATASETS and DATASETS[name].frame_labels != bool(file.framing):
        items = "recordings" if file.framing else "clips"
        raise InputError(f"{run}: it was trained on {items}, and is tested on {items}. Leave out --dataset.")
    tested = set(split.get("test", {}).values())
    if name in DATASETS and (DATASETS[name].class_folders or file.framing):
        reading = (reading or Reading()).over(file.reading)
        kind = getattr(datasets, DATASETS[name].class_name) if file.framing else SkeletonFolder
        whole = kind(path, skeleton=file.skeleton, classes=file.classes, reading=reading)
        clips = whole if whole.held_out else whole.with_split("test")
        copies: set[str] = set()
    else:
        fold = settings.get("fold") if name == settings.get("dataset") else None
        splits = load_splits(name, path, fold=fold, reading=reading)
        clips, copies = splits.test, set(splits.train.content_hashes)  # a benchmark keeps its own duplicates
    for what, found, expected in (
        ("classes", clips.classes, recognizer.classes),
        ("joints", clips.skeleton.joints, file.skeleton.joints),
        ("coordinates per joint", clips.channels, file.channels),
    ):
        if found != expected:
            raise InputError(
                f"{path}: the model's {what} are {expected!s:.200}, but the data's are {found!s:.200}."
            )
    hashes = np.array(clips.content_hashes)
    if data is None and tested and tested <= set(hashes):
        clips = clips.copy(np.flatnonzero(np.isin(hashes, list(tested))).tolist())
    else:
        if data is None and tested:
            logger.warning(
                f"{path}: its clips have changed since training, so the test set is not the run's own."
            )
        clips = _unseen(clips, file.trained, copies | tested, Path(path))
    seen = file.trained.covers(clips)
    scores = score(recognizer, clips, copies.intersection(np.array(clips.content_hashes)[seen]))
    if report is not None:
        write_report(
            report, f"{Path(run).resolve().name} on {Path(path).resolve().name}", scores, recognizer, clips
        )
    return scores


def _unseen(clips: SkeletonDataset, trained: Footprint, kept: set[str], path: Path) -> SkeletonDataset:
    seen = trained.covers(clips) & ~np.isin(clips.content_hashes, list(kept))
    if seen.all():
        raise InputError(
            f"{path}: the model was trained on all of these clips or their videos, so they cannot test it."
        )
    if seen.any():
        logger.info(f"Leaving out {seen.sum():,} clips: the model was trained on them, or on their videos.")
    return clips.copy(np.flatnonzero(~seen).tolist())
