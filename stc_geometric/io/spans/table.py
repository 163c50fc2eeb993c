"""A table of starts, ends and labels, as ``stc timeline`` writes it and as people type it."""

import re
from collections import defaultdict
from pathlib import Path

from stc_geometric.errors import InputError
from stc_geometric.io.spans.events import CLOCK, Event, Labels, Row, Unit, cells, moment, text

_ROLES = {
    **dict.fromkeys(("start", "begin", "onset", "from", "first"), "start"),
    **dict.fromkeys(("end", "stop", "offset", "to", "finish", "last"), "end"),
    **dict.fromkeys(("duration", "length"), "duration"),
}
_UNITS: dict[str, Unit] = {  # the first that a column's name has
    **dict.fromkeys(("frame", "frames"), "frames"),
    **dict.fromkeys(("index", "idx"), "index"),
    **dict.fromkeys(("s", "ss", "sec", "secs", "second", "seconds"), "s"),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), "ms"),
    **dict.fromkeys(("time", "timestamp", "t"), "s"),
}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_FILLERS = {"in", "hh", "mm", "number"}
_LABEL = (
    "label",
    "labels",
    "class",
    "action",
    "activity",
    "behavior",
    "behaviour",
    "annotation",
    "event",
    "name",
)
_TRACK = ("tier", "tier name", "subject", "person")
_RECORDING = re.compile(r"(file|video|recording|clip|media|observation)( ?(name|path|id|file))*|path")


def _words(cell: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", cell[:80]).casefold())


def _time_columns(header: list[str]) -> dict[str, dict[Unit, int]]:
    """For the start, the end and the duration, the first column in each unit."""
    found: defaultdict[str, dict[Unit, int]] = defaultdict(dict)
    for column, cell in enumerate(header):
        words = _words(cell)
        roles = [_ROLES[word] for word in words if word in _ROLES]
        if len(roles) == 1 and all(word in _ROLES or word in _UNITS or word in _FILLERS for word in words):
            units = [unit for word, unit in _UNITS.items() if word in words]
            found[roles[0]].setdefault(units[0] if units else "frames or s", column)
    return found


def is_header(row: list[str]) -> bool:
    columns = _time_columns(row)
    return "start" in columns and len(columns) > 1


def read(path: Path, header: list[str], rows: list[Row]) -> list[Labels]:
    """The events of each recording that the table names, or of its only one."""
    names = [" ".join(_words(cell)) for cell in header]
    unit, first, second, lasts = _times(header)
    recording = next((column for column, name in enumerate(names) if _RECORDING.fullmatch(name)), None)
    track = next((names.index(name) for name in _TRACK if name in names), None)
    timed = {column for columns in _time_columns(header).values() for column in columns.values()}
    label = _label_column(header, names, {recording, track, *timed})
    inclusive = "last" in names[second] and unit in ("frames", "index")

    found: defaultdict[str, list[Event]] = defaultdict(list)
    times: list[tuple[int, str]] = []
    for line, row in rows:
        row = cells((line, row), header)
        if row == header or (row[0].startswith("#") and not any(row[1:])):
            continue
        events = found["" if recording is None else text(row[recording], line)]
        if not (row[first] or row[second] or row[label]):
            continue
        start, end = moment(row[first], line), moment(row[second], line)
        times += [(line, row[first]), (line, row[second])]
        who = "" if track is None else text(row[track], line)
        events.append(
            Event(start, end + start * lasts + inclusive, text(row[label], line), f"line {line}", who)
        )

    if unit != "s":
        _refuse_thousands(times, unit)
    clock = next((line for line, cell in times if CLOCK.fullmatch(cell)), None)
    fraction = next((e for events in found.values() for e in events if e.start % 1 or e.end % 1), None)
    unstated = unit == "frames or s" and "probability" not in names
    if unit == "frames or s":
        unit = "s" if fraction or clock else "index" if "probability" in names else unit
    elif unit != "s" and clock:
        raise InputError(f"line {clock} has a clock time, but its column is called {header[first]!r}.")
    elif unit in ("frames", "index") and fraction:
        raise InputError(
            f"expected whole frames on {fraction.where}, found {fraction.start:g} and {fraction.end:g}. "
            "For seconds, call the columns start_seconds and end_seconds."
        )
    if recording is not None and "" in found and len(found) > 1 and found[""]:
        raise InputError(f"{found[''][0].where} names no recording under {header[recording]!r}. Fill it in.")
    return [
        Labels(path, unit, (name,) if name else (), events, None, unstated) for name, events in found.items()
    ]


def _refuse_thousands(times: list[tuple[int, str]], unit: Unit) -> None:
    """``1.200`` beside ``75`` may be a frame. Among ``0.500`` and ``3.250``, it is seconds."""
    marked = [(line, cell) for line, cell in times if not cell.isdecimal()]
    if marked and all(_THOUSANDS.fullmatch(cell) for _, cell in marked):
        line, cell = marked[0]
        if unit != "frames or s" or any(cell.isdecimal() and int(cell) for _, cell in times):
            raise InputError(
                f"the mark in {cell!r} on line {line} may separate either decimals or thousands. Save numbers with no "
                "thousands separator, or call the columns start_seconds and end_seconds."
            )


def _times(header: list[str]) -> tuple[Unit, int, int, bool]:
    """The unit, the columns of the start and the end, and whether the latter is a duration."""
    columns = _time_columns(header)
    starts, ends = columns["start"], columns.get("end") or columns["duration"]
    order: list[Unit] = ["index", "frames", "frames or s", "s", "ms"]
    if "s" in starts and "probability" not in map(str.casefold, header):
        order.remove("frames or s")
    if unit := next((unit for unit in order if unit in starts and unit in ends), None):
        return unit, starts[unit], ends[unit], "end" not in columns
    (unit, first), (other, second) = next(iter(starts.items())), next(iter(ends.items()))
    if "frames or s" not in (unit, other):
        raise InputError(f"the columns {header[first]!r} and {header[second]!r} are in different units.")
    return other if unit == "frames or s" else unit, first, second, "end" not in columns


def _label_column(header: list[str], names: list[str], taken: set[int | None]) -> int:
    for name in _LABEL:
        if names.count(name) > 1:
            raise InputError(f"it has several columns called {name!r}. Keep one.")
        if name in names:
            return names.index(name)
    others = [column for column, name in enumerate(names) if name and column not in taken]
    if len(others) != 1 or names[others[0]] == "probability":
        raise InputError(
            f"none of its columns ({', '.join(header):.200}) is called label. Name the one with classes so."
        )
    return others[0]
