"""Labelling many files, a batch at a time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stc_geometric import io
from stc_geometric.data import SkeletonData
from stc_geometric.errors import InputError, is_out_of_memory
from stc_geometric.files import PathLike
from stc_geometric.inference.recognizer import BATCH_FRAMES, BATCH_SIZE, Prediction, Recognizer, operators_for
from stc_geometric.io.reader import prepare_files
from stc_geometric.skeleton import Skeleton


class _Result(NamedTuple):
    path: Path
    person: int | None
    result: Prediction | InputError


class FileResult(_Result):
    """The prediction for a file, or for one ``person`` in it, or the reason why there is none.

    It unpacks as ``path, person, result``. In a file of many clips, ``clip`` names the one that it is about.
    """

    clip: str | None = None

    def about(self, clip: str | None) -> FileResult:
        self.clip = clip
        return self


class _Waiting(NamedTuple):
    path: Path
    clip: str | None
    person: int | None
    data: SkeletonData


def predict_files(
    recognizer: Recognizer,
    paths: Sequence[PathLike],
    skeleton: Skeleton | PathLike | None = None,
    per_person: bool = False,
) -> Iterator[FileResult]:
    """Labels each clip of files, and of those found in folders, in order. A bad one yields its error at once.

    Args:
        recognizer: The model.
        paths: Pose files, videos or folders.
        skeleton: As for :meth:`Recognizer.predict`.
        per_person: Whether to label each person separately.
    """
    if not paths:
        raise InputError("name one or more pose files or folders to label.")
    layout = Skeleton.resolve(skeleton or recognizer.skeleton)
    files: list[Path] = []
    for given in map(Path, paths):
        found = io.find_clips(given) if given.is_dir() else [given]
        if not found:
            yield FileResult(given, None, InputError(f"{given}: no pose files were found in this folder."))
        files += found
    with suppress(InputError):  # each video reports it, and pose files are still done
        prepare_files(files, layout, recognizer.reading)
    waiting: list[_Waiting] = []
    frames = count = 0
    for path in files:
        for entry in _prepared(recognizer, path, layout, per_person):
            if isinstance(entry, FileResult):
                yield entry
                continue
            waiting.append(entry)
            frames, count = frames + entry.data.num_people * entry.data.num_frames, count + 1
            if len(waiting) >= BATCH_SIZE or frames > BATCH_FRAMES:
                yield from _labelled(recognizer, waiting, max(count, len(files)))
                waiting, frames = [], 0
    yield from _labelled(recognizer, waiting, max(count, len(files)))


def _prepared(
    recognizer: Recognizer, path: Path, layout: Skeleton, per_person: bool
) -> Iterator[_Waiting | FileResult]:
    try:
        clips = recognizer.read_clips(path, layout)
    except (InputError, RuntimeError) as error:
        yield FileResult(path, None, _reported(error, str(path)))
        return
    for clip in clips:
        name = clip.facts.name if len(clips) > 1 else None
        clip.source = f"{path}, {name}" if name else str(path)
        try:
            parts = (
                recognizer.people(clip, layout) if per_person else {None: recognizer.prepare(clip, layout)}
            )
        except (InputError, MemoryError, RuntimeError) as error:
            yield FileResult(path, None, _reported(error, clip.source)).about(name)
        else:
            yield from (_Waiting(path, name, person, data) for person, data in parts.items())


def _labelled(recognizer: Recognizer, waiting: list[_Waiting], total: int) -> Iterator[FileResult]:
    """Where a batch fails, its halves are tried, so that only the clip at fault goes without a label."""
    results: list[Prediction | InputError]
    try:
        with operators_for(total):
            results = [*recognizer.predict_prepared([entry.data for entry in waiting])]
    except (InputError, MemoryError, RuntimeError) as error:
        results = [_reported(error, str(waiting[0].path))]
    if len(results) < len(waiting):
        for half in (waiting[: len(waiting) // 2], waiting[len(waiting) // 2 :]):
            yield from _labelled(recognizer, half, total)
        return
    for at, (path, clip, person, _) in enumerate(waiting):
        yield FileResult(path, person, results[at]).about(clip)


def _reported(error: Exception, name: str) -> InputError:
    """The error as one that starts with the clip's name. A fault that is not the clip's is raised."""
    if is_out_of_memory(error):
        return InputError(f"{name}: there is not enough memory to label it. Split it into shorter clips.")
    if not isinstance(error, InputError):
        raise error
    return (
        error
        if str(error).startswith(name) or getattr(error, "blamed", False)
        else InputError(f"{name}: {error}")
    )
