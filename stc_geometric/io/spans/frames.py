"""Laying events onto a recording's frames."""

import math
from collections.abc import Sequence
from itertools import pairwise

from stc_geometric.errors import InputError
from stc_geometric.facts import Facts, LabelledSpan
from stc_geometric.io.source import blame
from stc_geometric.io.spans.events import Event, Labels, Unit
from stc_geometric.progress import logger

_SLOWEST_FPS = 4  # of a recording that does not tell its rate
_USUAL_FPS = 30
_UNIT_NAMES = "start_frame and end_frame, start_seconds and end_seconds, or start_ms and end_ms"


def frame_rate(labels: Labels, frames: int, facts: Facts) -> float | None:
    """The recording's rate, or else that of the labelled video if it has as many frames."""
    if facts.fps or not labels.video:
        return facts.fps
    fps, seconds = labels.video
    return fps if fps > 0 and abs(fps * seconds - frames) <= 2 + frames / 100 else None


def certain_unit(labels: Labels, frames: int, facts: Facts) -> Unit | None:
    """The unit of the events, unless they are whole numbers that fit the recording in two units."""
    last = max((event.end for event in labels.events), default=math.inf)
    first, step = facts.numbering or (0, 1)
    end = first + frames * step
    if labels.unit == "frames or s":
        return "frames" if last > end / step / (facts.fps or _SLOWEST_FPS) + 1 else None
    if labels.unit == "frames or ms":
        return "ms" if last > end + 1 else None
    return labels.unit


def to_frames(
    labels: Labels, frames: int, facts: Facts, unit: Unit | None = None
) -> tuple[LabelledSpan, ...]:
    """Sorted spans that lie within the recording and do not overlap. An event that covers no frame is left out.

    Args:
        labels: The events.
        frames: The recording's length.
        facts: The recording's facts.
        unit: The events' unit, where neither the file nor the recording tells it.
    """
    with blame(labels.path):
        events = sorted((event for event in labels.events if event.label), key=lambda event: event[:2])
        for event in events:
            if math.isnan(event.start + event.end):
                raise InputError(
                    f"{_describe(event)} has no times of its own. Align it, or choose other tiers with --keep-labels."
                )
            if not 0 <= event.start <= event.end:
                cause = "starts before the recording" if event.start < 0 else "ends before it starts"
                raise InputError(f"{_describe(event)} {cause}.")
        if not events:
            return ()
        if not (unit := certain_unit(labels, frames, facts) or unit):
            other = "seconds" if labels.unit == "frames or s" else "milliseconds"
            raise InputError(
                f"its whole numbers fit the recording both as frames and as {other}. "
                f"Say which in its header, with the columns {_UNIT_NAMES}."
            )
        fps = frame_rate(labels, frames, facts)
        if unit == "frames":
            events = _without_inclusive_ends(events)
        elif unit != "index" and not fps:
            raise InputError(
                "its spans are times, but the recording does not tell its frame rate. "
                "Pass --fps (reading=Reading(fps=...) in Python)."
            )
        scale, zero = _clock(labels, events, unit, frames, facts, fps or 0)
        placed = []
        for event in events:
            start, end = (math.floor(time * scale - zero + 0.5) for time in event[:2])
            # People round the last end up to a whole second.
            if end > frames + (fps or _USUAL_FPS) + 1 or (start >= frames and end > frames + 1):
                length = f"{frames:,} frames" + (f" or {frames / fps:,.1f} s at {fps:g} fps" if fps else "")
                raise InputError(
                    f"{_describe(event)} runs past the end of the recording, which has {length}. Check that the "
                    f"file belongs to it, the frame rate (--fps), and the unit, which the columns {_UNIT_NAMES} state."
                )
            if max(start, 0) < min(end, frames):
                placed.append((max(start, 0), min(end, frames), event))
            elif event.start < event.end:
                logger.warning(f"{labels.path}: leaving out {_describe(event)}, which covers no frame.")
        return _disjoint(placed)


def _clock(
    labels: Labels, events: Sequence[Event], unit: Unit, frames: int, facts: Facts, fps: float
) -> tuple[float, float]:
    """An event's time, times the first and less the second, is a frame of the recording."""
    first, step = facts.numbering or (0, 1)
    last = max(event.end for event in events)
    if unit == "index":
        return 1, 0
    if unit != "frames":
        scale = fps / 1000 if unit == "ms" else fps
        return (
            scale,
            first / step if first > 1 and last * scale > first / step else 0,
        )  # some tools count from 1
    stated = labels.unit == "frames"
    if last <= first or (not stated and first <= 1 and step == 1):
        return 1, 0
    if not stated and last <= frames:
        raise InputError(
            f"the recording's frames are numbered {first:g}, {first + step:g} and so on. Call the columns start_frame "
            "and end_frame if they hold those numbers, or start_index and end_index if they count its frames from 0."
        )
    return 1 / step, first / step


def _without_inclusive_ends(events: list[Event]) -> list[Event]:
    """Spans such as 0-9, 10-19 and 20-29 name their last frames."""
    if len(events) > 2 and all(after.start - before.end == 1 for before, after in pairwise(events)):
        return [event._replace(end=event.end + 1) for event in events]
    return events


def _disjoint(placed: list[tuple[int, int, Event]]) -> tuple[LabelledSpan, ...]:
    """A frame that two neighbours share goes to the later. Spans of one label that share more are joined."""
    spans: list[tuple[int, int, Event]] = []
    for start, end, event in placed:
        if spans and start < spans[-1][1]:
            first, stop, earlier = spans.pop()
            if first < start == stop - 1 and end > stop:
                spans.append((first, start, earlier))
            elif earlier.label == event.label:
                start, end, event = first, max(stop, end), max(earlier, event, key=lambda e: e.end)
            else:
                example = event.track if event.track != earlier.track else event.label
                raise InputError(
                    f"{_describe(earlier)} overlaps {_describe(event)}, but a frame has one label. End one where the "
                    f"other starts, or choose labels, tiers or subjects, as in --keep-labels {example!r}."
                )
        spans.append((start, end, event))
    return tuple((start, end, event.label) for start, end, event in spans)


def _describe(event: Event) -> str:
    track = f" of {event.track!r}" if event.track else ""
    return f"{event.label!r}{track} ({event.start:.10g} to {event.end:.10g}, {event.where})"
