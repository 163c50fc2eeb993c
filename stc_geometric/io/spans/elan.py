"""ELAN's own files, and its tab-delimited export, which has either no header or a column for each tier."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from math import nan
from pathlib import Path
from typing import BinaryIO, NoReturn
from urllib.parse import unquote
from xml.etree import ElementTree

from stc_geometric.errors import InputError
from stc_geometric.io.spans.events import (
    CLOCK,
    NUMBER,
    TIMECODE,
    Event,
    Labels,
    Row,
    Unit,
    cells,
    moment,
    text,
    tidy,
)

# The words before the dash are in the user's language.
_TIME_COLUMN = re.compile(r"(.+) - (hh:mm:ss\.ms|ss\.msec|msec|pal(?:.?50)?|ntsc)", re.I)
_FORMATS = ("hh:mm:ss.ms", "ss.msec", "msec", "timecode")  # in the order of their columns


def is_header(row: list[str]) -> bool:
    return bool(_TIME_COLUMN.fullmatch(row[0])) and len(_time_columns(row)) > 1


def _time_columns(header: list[str]) -> list[list[int]]:
    """The columns of the begin time, the end time and the duration."""
    found = defaultdict(list)
    for column, cell in enumerate(header):
        if match := _TIME_COLUMN.fullmatch(cell):
            found[match[1]].append(column)
    return list(found.values())


def read_tiers(path: Path, rows: list[Row], at: int) -> list[Labels]:
    """An export with a column for each tier. ``rows[at]`` is the header."""
    header = rows[at][1]
    times = _time_columns(header)
    first, second = times[0][0], times[1][0]
    if header[first].casefold().startswith("end"):
        raise InputError("it has no begin times. Export it again with begin and end times.")
    lasts = header[second].casefold().startswith("duration")
    found: defaultdict[str, list[Event]] = defaultdict(list)
    for name, (line, row) in _named_rows(rows[:at] + rows[at + 1 :]):
        if line > rows[at][0] and row != header:
            row = cells((line, row), header)
            start, end = moment(row[first], line), moment(row[second], line)
            found[name] += [
                Event(
                    start, end + start * lasts, text(row[column], line), f"line {line}", tidy(header[column])
                )
                for column in range(times[-1][-1] + 1, len(header))
                if row[column] and not _is_file(row[column])
            ]
    unit: Unit = "ms" if header[first].casefold().endswith(" msec") else "s"
    return [Labels(path, unit, (name,) if name else (), events) for name, events in found.items()]


def _is_comment(row: list[str]) -> bool:
    return not any(row[1:])


def _is_file(cell: str) -> bool:
    return cell.casefold().endswith(".eaf")


def _named_rows(rows: list[Row]) -> Iterator[tuple[str, Row]]:
    """An export of several files names each in its rows, or in a comment above them."""
    name = ""
    for line, row in rows:
        if not _is_comment(row):
            yield next(filter(_is_file, reversed(row)), name), (line, row)
        elif _is_file(row[0]):
            name = row[0].removeprefix("#")
        elif re.search(r"-- offset: -?[1-9]", row[0]):
            raise InputError(
                f"line {line} gives the video an offset, which its times may or may not include. "
                "Use the .eaf file instead."
            )


def _format(cell: str) -> str:
    if NUMBER.fullmatch(cell):
        return "msec" if cell.isdecimal() else "ss.msec"
    return "hh:mm:ss.ms" if CLOCK.fullmatch(cell) else "timecode" if TIMECODE.fullmatch(cell) else ""


def layout(rows: list[Row]) -> tuple[int, int, int] | None:
    """The columns of the begin time, end time and value, in rows that have no header."""
    body = [row for _, row in rows if not _is_comment(row)]
    formats = []
    for column in zip(*body, strict=False):
        found = set(map(_format, column))
        # A spreadsheet saves 2.0 as 2.
        formats.append(found.pop() if len(found) == 1 else "ss.msec" * (found == {"msec", "ss.msec"}))
    if not formats:
        return None

    def values(column: int) -> list[float]:
        return [moment(row[column], 0) for row in body]

    # A tier and a participant may come first. The latter or the value may be a number, so the times must add up.
    for blocks in (3, 2):
        for first, count in product((0,) if formats[0] else (2, 1), (4, 3, 2, 1)):
            found_formats = formats[first : first + blocks * count]
            block = [name for name in _FORMATS if name in found_formats[:count]]
            if len(block) < count or found_formats != block * blocks:
                continue
            if block[0] == "timecode":
                return first, first + count, first + blocks * count
            times = zip(*(values(first + index * count) for index in range(blocks)), strict=True)
            if all(
                abs(end - start - sum(rest)) < 0.015 if rest else end >= start for start, end, *rest in times
            ):
                return first, first + count, first + blocks * count
    return None


def read_rows(path: Path, rows: list[Row], columns: tuple[int, int, int]) -> list[Labels]:
    """An export with a row for each annotation."""
    first, second, value = columns
    found = defaultdict(list)
    whole = True
    for name, (line, row) in _named_rows(rows):
        label = text(row[value], line) if value < len(row) else ""
        start, end = moment(row[first], line), moment(row[second], line)
        found[name].append(Event(start, end, label, f"line {line}", text(row[0], line) if first else ""))
        whole &= row[first].isdecimal() and row[second].isdecimal()
    unit: Unit = "frames or ms" if whole else "s"
    return [Labels(path, unit, (name,) if name else (), _labelled(events)) for name, events in found.items()]


def _labelled(events: list[Event]) -> list[Event]:
    """A tier whose annotations are all empty is itself the label."""
    written = {event.track for event in events if event.label}
    return [event if event.track in written else event._replace(label=event.track) for event in events]


class _Builder(ElementTree.TreeBuilder):
    def doctype(self, *_: str) -> NoReturn:
        raise InputError("it has a DOCTYPE, which ELAN does not write. Save it again with ELAN.")


def read_eaf(path: Path, file: BinaryIO) -> Labels:
    """An ``.eaf`` file. An annotation that refers to another has that one's times."""
    try:
        root = ElementTree.parse(file, ElementTree.XMLParser(target=_Builder())).getroot()
    except ElementTree.ParseError as error:
        raise InputError(f"it is cut short or is not XML ({error}). Save it again with ELAN.") from None
    if root.tag != "ANNOTATION_DOCUMENT":
        raise InputError("it is not an ELAN file.")
    media = root.findall("HEADER/MEDIA_DESCRIPTOR")
    origin = float(media[0].get("TIME_ORIGIN", 0)) if media else 0
    slots = {s.get("TIME_SLOT_ID"): float(s.get("TIME_VALUE", nan)) + origin for s in root.iter("TIME_SLOT")}
    times = {
        note.get("ANNOTATION_ID"): (slots[note.get("TIME_SLOT_REF1")], slots[note.get("TIME_SLOT_REF2")])
        for note in root.iter("ALIGNABLE_ANNOTATION")
    }
    _inherit(times, root.iter("REF_ANNOTATION"))
    events = [
        Event(
            *times.get(note.get("ANNOTATION_ID"), (nan, nan)),
            tidy(note.findtext("ANNOTATION_VALUE", "")),
            f"annotation {note.get('ANNOTATION_ID')}",
            tidy(tier.get("TIER_ID", "")),
        )
        for tier in root.iter("TIER")
        for note in tier.iterfind("ANNOTATION/*")
    ]
    names = tuple(unquote(medium.get("MEDIA_URL", "")) for medium in media[:1])
    return Labels(path, "ms", names, _labelled(events))


def _inherit(times: dict[str | None, tuple[float, float]], notes: Iterable[ElementTree.Element]) -> None:
    children = defaultdict(list)
    for note in notes:
        children[note.get("ANNOTATION_REF")].append(note.get("ANNOTATION_ID"))
    known = list(times)
    while known:
        parent = known.pop()
        for child in children.pop(parent, ()):
            times[child] = times[parent]
            known.append(child)
