"""Labelling many files, a batch at a time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stc_geometric.data import SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.inference.recognizer import BATCH_FRAMES, BATCH_SIZE, Prediction, Recognizer, operators_for
from stc_geometric.io import find_clips
from stc_geometric.skeleton import Skeleton


class FileResult(NamedTuple):
    """The prediction for a file, or for one ``person`` in it, or the reason why there is none."""

    path: Path
    person: int | None
    result: Prediction | InputError


def predict_files(
    recognizer: Recognizer,
    paths: Sequence[PathLike],
    skeleton: Skeleton | PathLike | None = None,
    per_person: bool = False,
) -> Iterator[FileResult]:
    """Labels files, and the clips found in folders, in order. A bad file yields its error at once.

    Args:
        recognizer: The model.
        paths: Pose files or folders.
        skeleton: As for :meth:`Recognizer.predict`.
        per_person: Whether to label each person separately.
    """
    if not paths:
        raise InputError("name one or more pose files or folders to label.")
    layout = None if skeleton is None else Skeleton.resolve(skeleton)
    clips: list[Path] = []
    for given in map(Path, paths):
        found = find_clips(given) if given.is_dir() else [given]
        if not found:
            yield FileResult(given, None, InputError(f"{given}: no pose files were found in this folder."))
        clips += found
    waiting: list[tuple[Path, int | None, SkeletonData]] = []
    for number, path in enumerate(clips, 1):
        try:
            parts = (
                recognizer.people(path, layout) if per_person else {None: recognizer.prepare(path, layout)}
            )
            waiting += [(path, person, clip) for person, clip in parts.items()]
        except InputError as error:
            yield FileResult(path, None, error)
        frames = sum(clip.num_people * clip.num_frames for _, _, clip in waiting)
        if len(waiting) >= BATCH_SIZE or frames > BATCH_FRAMES or number == len(clips):
            with operators_for(len(clips)):
                predictions = recognizer.predict_prepared([clip for _, _, clip in waiting])
            for (file, person, _), prediction in zip(waiting, predictions, strict=True):
                yield FileResult(file, person, prediction)
            waiting = []
