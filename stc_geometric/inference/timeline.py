"""From a long recording to labelled spans."""

import csv
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stc_geometric.data import Clips, SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike, atomic_path, write_json
from stc_geometric.inference.cuts import find_cuts
from stc_geometric.inference.decoding import BACKGROUND, clip_costs, clip_evidence, decode
from stc_geometric.inference.fitting import ClipSource, tracks
from stc_geometric.inference.recognizer import BATCH_SIZE, Recognizer, operators_for
from stc_geometric.inference.repetitions import count_repetitions
from stc_geometric.skeleton import Skeleton

_ALWAYS = ("start", "end", "label", "probability")


@dataclass(frozen=True)
class Span:
    """Frames ``start`` to ``end - 1``, counted from 0, with one label.

    Args:
        start: The first frame.
        end: One past the last frame.
        label: The class name, or ``None`` where nobody is seen or no class is done.
        probability: The label's mean probability over the span, or ``None``.
        start_seconds: The start, where the frame rate is known.
        end_seconds: The end, likewise.
        repetitions: How often the movement is repeated in a span with a label.
    """

    start: int
    end: int
    label: str | None
    probability: float | None
    start_seconds: float | None = None
    end_seconds: float | None = None
    repetitions: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values, without the times and repetitions that it lacks."""
        return {name: value for name, value in asdict(self).items() if name in _ALWAYS or value is not None}


@dataclass(frozen=True)
class Total:
    """How much of one class a timeline holds. ``seconds`` is ``None`` where the frame rate is unknown."""

    spans: int
    repetitions: int
    frames: int
    seconds: float | None


def timeline(
    recognizer: Recognizer,
    recording: ClipSource,
    window: int | None = None,
    stride: int | None = None,
    person: int | None = None,
    skeleton: Skeleton | PathLike | None = None,
) -> list[Span]:
    """Splits a recording into spans that cover all its frames. Only one batch of windows is in memory at a time.

    A model of recordings labels each frame. A model of clips labels a window around every ``stride`` frames, and no
    window reaches across a cut, or that many frames with nobody in them. Either way, the label changes only where the
    evidence outweighs the cost of a new span.

    Args:
        recognizer: The model.
        recording: A pose file, video or clip, as for :meth:`Recognizer.predict`.
        window: Frames per window of a clip model. Defaults to as long as the median training clip lasts.
        stride: Frames between its windows. Defaults to a quarter of the window.
        person: The slot of the one person to follow. By default, each window takes its most visible people.
        skeleton: The recording's layout, where it is not the model's and the recording does not say.
    """
    data = recognizer.read(recording, skeleton)
    if person is not None:
        if person not in (people := tracks(data)):
            listed = ", ".join(map(str, people)) or "nobody"
            raise InputError(f"the recording has no person {person}. Its people are {listed}.")
        data = people[person]
    if recognizer.file.framing is None:
        labels, probability = _label_windows(recognizer, data, window, stride)
    elif window is stride is None:
        labels, probabilities = recognizer.label_frames(data)
        probability = probabilities[torch.arange(len(labels)), labels]
    else:
        raise InputError(
            "a model that was trained on recordings has its own window. Give no window or stride."
        )

    fps, spans = data.facts.fps or recognizer.reading.fps, []
    for start, end in pairwise([0, *(labels.diff().nonzero().flatten() + 1).tolist(), len(labels)]):
        since, until = (round(frame / fps, 3) if fps else None for frame in (start, end))
        span = Span(start, end, None, None, since, until)
        if labels[start] != BACKGROUND:
            span = replace(
                span,
                label=recognizer.file.classes[int(labels[start])],
                probability=float(probability[start:end].mean()),
                repetitions=count_repetitions(Clips.pad([_cut(data, start, end)])),
            )
        spans.append(span)
    return spans


def _cut(data: SkeletonData, start: int, stop: int) -> SkeletonData:
    assert data.score is not None
    present = data.score[:, start:stop].flatten(1).any(1)
    return SkeletonData(data.x[present, start:stop], data.score[present, start:stop], facts=data.facts)


def _label_windows(
    recognizer: Recognizer, data: SkeletonData, window: int | None, stride: int | None
) -> tuple[Tensor, Tensor]:
    """Each frame's label and its probability, by a model of clips."""
    window = recognizer.window(data.facts.fps) if window is None else window
    stride = max(window // 4, 1) if stride is None else stride
    if not 1 <= stride <= window:
        raise InputError(f"expected 1 <= stride <= window, received stride {stride} and window {window}.")
    assert data.score is not None
    labels, probability = torch.full((data.num_frames,), BACKGROUND), torch.zeros(data.num_frames)
    cuts = find_cuts(Clips(data.x, data.score))
    for first, stop in _scenes(data.score.any(2).any(0), stride):
        inner = cuts[(cuts > first) & (cuts < stop)].tolist()
        steps = [
            (
                start,
                min(start + stride, end),
                max(min(start - (window - stride) // 2, end - window), begin),
                end,
            )
            for begin, end in pairwise([first, *inner, stop])
            for start in range(begin, end, stride)
        ]
        starts, stops, lefts, ends = torch.tensor(steps).T
        windows, index = torch.stack([lefts, (lefts + window).minimum(ends)], 1).unique(
            dim=0, return_inverse=True
        )
        with operators_for(data.num_frames // stride, recognizer):
            found = [
                prediction
                for batch in windows.split(BATCH_SIZE)
                for prediction in recognizer.predict_prepared([_cut(data, *pair) for pair in batch.tolist()])
            ]
        probabilities = torch.stack([prediction.probabilities for prediction in found])[index]
        evidence = clip_evidence(
            probabilities, torch.tensor([prediction.novelty for prediction in found])[index]
        )
        chosen = decode(evidence * (stops - starts)[:, None], clip_costs(len(recognizer.classes), window))
        step = torch.arange(len(steps)).repeat_interleave(stops - starts)
        labels[first:stop], probability[first:stop] = chosen[step], probabilities[step, chosen[step]]
    return labels, probability


def _scenes(seen: Tensor, gap: int) -> list[tuple[int, int]]:
    """The start and end of each run of frames that has no ``gap`` empty frames in a row."""
    frames = seen.nonzero().flatten()
    scenes = torch.tensor_split(frames, (frames.diff() > gap).nonzero().flatten() + 1)
    return [(int(scene[0]), int(scene[-1]) + 1) for scene in scenes if len(scene)]


def totals(spans: Sequence[Span]) -> dict[str, Total]:
    """The count and the total time of each class that has a span."""
    found = {}
    for label in sorted({span.label for span in spans if span.label is not None}):
        own = [span for span in spans if span.label == label]
        seconds = sum((span.end_seconds or 0) - (span.start_seconds or 0) for span in own)
        frames, repetitions = (
            sum(span.end - span.start for span in own),
            sum(span.repetitions or 1 for span in own),
        )
        found[label] = Total(len(own), repetitions, frames, round(seconds, 3) or None)
    return found


def write_timeline(spans: Sequence[Span], path: PathLike) -> None:
    """Writes spans as CSV if ``path`` ends in ``.csv``, else as JSON."""
    rows = [span.to_dict() for span in spans]
    if Path(path).suffix.lower() != ".csv":
        write_json(path, rows)
        return
    with atomic_path(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(
            file, list(dict.fromkeys([*_ALWAYS, *(name for row in rows for name in row)]))
        )
        writer.writeheader()
        for row in rows:
            if (row["label"] or "").lstrip().startswith(("=", "+", "-", "@")):
                row["label"] = f"'{row['label']}"  # or a spreadsheet would run the class name as a formula
            writer.writerow(row)
