"""The geometry of a report's learning curves and timelines."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from stc_geometric.reports.frames import FrameScores
from stc_geometric.reports.segments import Segments
from stc_geometric.reports.tables import FRAME_METRICS

MOST_CHARTS = 8
MOST_EPOCHS = 500
MOST_TIMELINES = 60
MOST_SPANS = 12_000
MOST_SPANS_EACH = 3000  # of a recording, unless there are too few to fill the page
_SERIES = {"train": "training", "val": "validation"}
_FRACTIONS = {"top1": "Accuracy", **FRAME_METRICS}

Ticks = list[tuple[float, str]]


class Chart(NamedTuple):
    """Named lines and the axes' ticks. Places run from 0 to 1."""

    title: str
    lines: dict[str, list[list[float]]]
    x_ticks: Ticks
    y_ticks: Ticks


class Timeline(NamedTuple):
    """A recording's first ``frames``, with ``(start, stop, label)`` for true, predicted and wrong spans."""

    row: int
    accuracy: float
    frames: int
    tracks: list[list[list[int]]]
    ticks: Ticks


def learning_curves(history: Sequence[dict[str, float]]) -> list[Chart]:
    """A chart for each number in the epochs' entries. ``train_x`` and ``val_x`` share one."""
    measures: defaultdict[str, defaultdict[str, list]] = defaultdict(lambda: defaultdict(list))
    for index in np.linspace(0, len(history) - 1, min(len(history), MOST_EPOCHS)).round().astype(int):
        for key, value in history[index].items():
            if (
                key not in ("epoch", "seconds", "learning_rate")
                and value is not None
                and math.isfinite(value)
            ):
                prefix, _, rest = key.partition("_")
                measure, series = (rest, _SERIES[prefix]) if prefix in _SERIES else (key, "")
                measures[measure][series].append((history[index]["epoch"], value))
    return [_chart(measure, lines) for measure, lines in list(measures.items())[:MOST_CHARTS]]


def _chart(measure: str, lines: dict[str, list]) -> Chart:
    epochs, values = np.concatenate(list(lines.values())).T
    y = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(min(values.min(), 0), values.max() or 1)
    low, size = np.array([0, y[0]]), np.array([epochs.max(), y[-1] - y[0]])
    style = ".0%" if measure in _FRACTIONS and y[1] >= 0.01 else "g"
    return Chart(
        _FRACTIONS.get(measure, measure),
        {name: ((np.array(points) - low) / size).round(4).tolist() for name, points in lines.items()},
        [(tick / size[0], f"{tick:g}") for tick in _ticks(size[0], 6)],
        [((tick - low[1]) / size[1], format(tick, style)) for tick in y],
    )


def _ticks(end: float, count: int, steps: Sequence[float] = (1, 2, 5, 10)) -> list[float]:
    ticks = MaxNLocator(count, steps=list(steps), integer=True).tick_values(0, end)
    return [float(tick) for tick in ticks if 0 <= tick <= end]


def timelines(scores: FrameScores) -> list[Timeline]:
    """The recordings with the lowest frame accuracy, as many as a page can hold."""
    right, lengths = scores.tallies()["frame_accuracy"]
    rows = np.flatnonzero(lengths)
    shown, room, most = [], MOST_SPANS, max(MOST_SPANS // len(rows), MOST_SPANS_EACH)
    for row in rows[np.argsort(right[rows] / lengths[rows], kind="stable")[:MOST_TIMELINES]].tolist():
        true, found = scores.labels[scores.recording(row)], scores.predicted[scores.recording(row)]
        runs = [
            Segments.of(track, np.zeros(1, int)) for track in (true, found, np.where(true == found, -1, 0))
        ]
        starts = np.sort(np.concatenate([track.start for track in runs]))
        frames = int(starts[most]) if len(starts) > most else len(true)
        tracks = [
            np.column_stack([track.start, track.stop.clip(max=frames), track.label])[
                track.start < frames
            ].tolist()
            for track in runs
        ]
        if (room := room - sum(map(len, tracks))) < 0:
            break
        ticks = _time_ticks(frames, float(scores.fps[row]), max(len(tracks[0]) // 10, 8))
        shown.append(Timeline(row, right[row] / lengths[row], frames, tracks, ticks))
    return shown


def _time_ticks(frames: int, fps: float, count: int) -> Ticks:
    if math.isnan(fps):
        return [(tick / frames, f"{tick:,.0f}") for tick in _ticks(frames, count)]
    seconds = frames / fps
    unit = 60 if seconds > 30 * count else 1
    return [(tick * unit / seconds, clock(tick * unit)) for tick in _ticks(seconds / unit, count)]


def clock(seconds: float, decimals: int = 0) -> str:
    """A time as a video player shows it.

    >>> clock(59.96, 1), clock(3725)
    ('1:00.0', '1:02:05')
    """
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    return (
        f"{f'{hours}:{minutes:02}' if hours else minutes}:{rest:0{2 + decimals + bool(decimals)}.{decimals}f}"
    )
