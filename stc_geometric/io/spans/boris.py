"""BORIS's exports: tabular events, with a row for each start and stop, and aggregated events, with one for both."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, pairwise
from pathlib import Path

from stc_geometric.errors import InputError
from stc_geometric.io.spans.events import Event, Labels, Row, cells, folded, moment, text

_Record = dict[str, str]
_MEDIA = ("media file name", "media file path", "media file")


def is_header(row: list[str]) -> bool:
    names = set(map(folded, row))
    return (
        "behavior" in names
        and bool(names & {"behavior type", "status"})
        and ("time" in names or {"start (s)", "stop (s)"} <= names)
    )


def read(path: Path, rows: list[Row], at: int) -> list[Labels]:
    """The events of each observation's media files. ``rows[at]`` is the header."""
    # Older versions write an observation's id, media and offset above the header.
    above = {folded(row[0]): row[1] for _, row in rows[:at] if len(row) > 1}
    header = list(map(folded, rows[at][1]))
    observations: defaultdict[str, list[tuple[int, _Record]]] = defaultdict(list)
    for row in rows[at + 1 :]:
        record = above | dict(zip(header, cells(row, header), strict=True))
        if record["behavior"] and row[1] != rows[at][1]:
            observations[record.get("observation id") or _medium(record)].append((row[0], record))
    if sum(row[0] == "Player #1" for _, row in rows[:at]) > 1:
        raise _playlist(above.get("observation id", ""))
    return [labels for name, found in observations.items() for labels in _observation(path, name, found)]


def _observation(path: Path, name: str, records: list[tuple[int, _Record]]) -> Iterator[Labels]:
    """Its times include an offset, and run on through all the media files of the first player."""
    line, first = records[0]
    offset = moment(first.get("time offset (s)") or "0", line)
    events = [e._replace(start=e.start - offset, end=e.end - offset) for e in _events(records)]
    lengths = _numbers(first.get("media duration (s)") or first.get("total length", ""))
    rates = _numbers(first.get("fps") or first.get("fps (frame/s)", ""))
    if source := re.match(r"player #1: ?([^|]*)", first.get("source", ""), re.I):
        media = source[1].split(";")
    else:
        media = sorted({_medium(record) for _, record in records} - {"", "NA", "Not found"})
    videos = list(zip(rates, lengths, strict=False))
    if len(media) <= 1:
        yield Labels(path, "s", tuple(filter(None, (*media, name))), events, videos[0] if videos else None)
        return
    if not source or len(lengths) != len(media):
        raise _playlist(name)
    bounds = [-float("inf"), *accumulate(lengths[:-1]), float("inf")]
    for index, (start, end) in enumerate(pairwise(bounds)):
        zero = max(start, 0)
        inside = [
            e._replace(start=max(e.start, start) - zero, end=min(e.end, end) - zero)
            for e in events
            if e.start < end and e.end > start
        ]
        yield Labels(path, "s", (media[index],), inside, videos[index] if index < len(videos) else None)


def _medium(record: _Record) -> str:
    return next((record[key] for key in _MEDIA if key in record), "")


def _playlist(name: str) -> InputError:
    return InputError(
        f"the observation {name!r} runs through several media files, and the table does not say how long each is. "
        "Export it again with a current BORIS."
    )


def _numbers(cell: str) -> list[float]:
    """The values for the first player's files."""
    with suppress(InputError):
        return [moment(value.strip(), 0) for value in cell.partition("|")[0].split(";")]
    return []


def _events(records: list[tuple[int, _Record]]) -> Iterator[Event]:
    begun: dict[tuple[str, ...], Event] = {}
    for line, record in records:
        label, subject = text(record["behavior"], line), text(record.get("subject", ""), line)
        status = (record.get("behavior type") or record.get("status", "")).upper()
        aggregated = "start (s)" in record
        start = moment(record["start (s)" if aggregated else "time"], line)
        event = Event(start, start, label, f"line {line}", subject or "No focal subject")
        key = (subject, label, *(value for name, value in record.items() if name.startswith("modifier")))
        if status == "POINT":
            yield event
        elif aggregated:
            yield event._replace(end=moment(record["stop (s)"], line))
        elif status == "START" and key not in begun:
            begun[key] = event
        elif status == "STOP" and key in begun:
            yield begun.pop(key)._replace(end=start)
        else:
            raise _unpaired(event)
    if begun:
        raise _unpaired(next(iter(begun.values())))


def _unpaired(event: Event) -> InputError:
    return InputError(
        f"{event.label!r} on {event.where} is not one of a START and a STOP that follow each other. "
        "Fix the unpaired events in BORIS, and export whole observations."
    )
