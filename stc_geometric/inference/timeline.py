"""From a long recording to labelled spans."""

import csv
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from stc_geometric.data import SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike, atomic_path, write_json
from stc_geometric.inference.fitting import ClipSource, tracks
from stc_geometric.inference.recognizer import BATCH_SIZE, Recognizer
from stc_geometric.skeleton import Skeleton


@dataclass(frozen=True)
class Span:
    """Frames ``start`` to ``end - 1``, counted from 0, with one label.

    Args:
        start: The first frame.
        end: One past the last frame.
        label: The class name, or ``None`` where nobody is seen.
        probability: The label's mean probability over the span, or ``None``.
    """

    start: int
    end: int
    label: str | None
    probability: float | None


def timeline(
    recognizer: Recognizer,
    recording: ClipSource,
    window: int | None = None,
    stride: int | None = None,
    person: int | None = None,
    skeleton: Skeleton | PathLike | None = None,
) -> list[Span]:
    """Splits a recording into spans that cover all its frames.

    Every ``stride`` frames take the label of the windows around them, and neighbours with one label merge. Where
    nobody is seen for ``stride`` frames or more, the span has no label and no window reaches across it. Only one
    batch of windows is in memory at a time.

    Args:
        recognizer: The model.
        recording: A pose file or clip, as for :meth:`Recognizer.predict`.
        window: Frames per window. Defaults to as long as the median training clip lasts.
        stride: Frames between windows. Defaults to a quarter of the window.
        person: The slot of the one person to follow. By default, each window takes its most visible people.
        skeleton: The recording's layout, where it is not the model's and the recording does not say.
    """
    data = recognizer.read(recording, skeleton)
    window = recognizer.window(data.facts.fps) if window is None else window
    stride = max(window // 4, 1) if stride is None else stride
    if not 1 <= stride <= window:
        raise InputError(f"expected 1 <= stride <= window, received stride {stride} and window {window}.")
    if person is not None:
        if person not in (people := tracks(data)):
            listed = ", ".join(map(str, people)) or "nobody"
            raise InputError(f"the recording has no person {person}. Its people are {listed}.")
        data = people[person]
    score: Tensor = data.score  # type: ignore[assignment]

    def cut(frames: slice) -> SkeletonData:
        present = score[:, frames].flatten(1).any(1)
        return SkeletonData(x=data.x[present, frames], score=score[present, frames], facts=data.facts)

    spans: list[Span] = []
    for first, stop in _scenes(score.any(2).any(0), stride):
        starts = range(first, stop, stride)
        lefts = (max(min(start - (window - stride) // 2, stop - window), first) for start in starts)
        windows = (cut(slice(left, min(left + window, stop))) for left in lefts)
        probabilities = torch.empty(len(recognizer.classes), len(starts))
        for step in range(0, len(starts), BATCH_SIZE):
            batch = recognizer.predict_prepared(list(islice(windows, BATCH_SIZE)))
            probabilities[:, step : step + BATCH_SIZE] = torch.stack([p.probabilities for p in batch], 1)
        if window >= 3 * stride:  # the neighbouring windows cover the step too, so they have a say
            probabilities = torch.nn.functional.avg_pool1d(probabilities, 3, 1, 1, count_include_pad=False)
        _extend(spans, Span(spans[-1].end if spans else 0, first, None, None))
        for start, probability, label in zip(starts, *probabilities.max(0), strict=True):
            _extend(
                spans,
                Span(start, min(start + stride, stop), recognizer.file.classes[label], float(probability)),
            )
    _extend(spans, Span(spans[-1].end if spans else 0, data.num_frames, None, None))
    return spans


def _scenes(seen: Tensor, gap: int) -> list[tuple[int, int]]:
    """The start and end of each run of frames that has no ``gap`` empty frames in a row."""
    frames = seen.nonzero().flatten()
    scenes = torch.tensor_split(frames, (frames.diff() > gap).nonzero().flatten() + 1)
    return [(int(scene[0]), int(scene[-1]) + 1) for scene in scenes if len(scene)]


def _extend(spans: list[Span], new: Span) -> None:
    if new.end == new.start:
        return
    if spans and spans[-1].label == new.label:
        old = spans.pop()
        total = sum((span.probability or 0) * (span.end - span.start) for span in (old, new))
        new = Span(old.start, new.end, new.label, total / (new.end - old.start))
    spans.append(new)


def write_timeline(spans: Sequence[Span], path: PathLike) -> None:
    """Writes spans as CSV if ``path`` ends in ``.csv``, else as JSON."""
    if Path(path).suffix.lower() != ".csv":
        write_json(path, [asdict(span) for span in spans])
        return
    with atomic_path(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(field.name for field in fields(Span))
        for span in spans:
            label = span.label or ""
            if label.lstrip().startswith(("=", "+", "-", "@")):
                label = f"'{label}"  # or a spreadsheet would run the class name as a formula
            writer.writerow([span.start, span.end, label, span.probability])
