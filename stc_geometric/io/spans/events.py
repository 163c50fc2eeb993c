"""Labelled events as their file gives them, before they meet a recording."""

import math
import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from stc_geometric.errors import InputError

# "index" counts a recording's frames from 0. "frames" are numbered as in its file, which may start later or skip.
Unit = Literal["index", "frames", "s", "ms", "frames or s", "frames or ms"]
Row = tuple[int, list[str]]  # a line's number and its cells
CLOCK = re.compile(r"(?:(\d{1,4}):)?(\d{1,5}):([0-5]?\d(?:[.,]\d+)?)")
TIMECODE = re.compile(r"\d+:\d\d:\d\d[:;]\d\d")
NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d{1,2})?")


class Event(NamedTuple):
    """``where`` places it for messages. ``track`` is its ELAN tier or BORIS subject."""

    start: float
    end: float
    label: str
    where: str
    track: str = ""


@dataclass
class Labels:
    """What one file says about one recording.

    Args:
        path: The file.
        unit: What the events' times count.
        names: What the file calls the recording, if anything.
        events: Those with an empty label are background.
        video: The frame rate and seconds of the video that was labelled, if the file tells.
        unstated: Whether the columns are plain ``start`` and ``end``, which may be frames or seconds.
    """

    path: Path
    unit: Unit = "s"
    names: tuple[str, ...] = ()
    events: list[Event] = field(default_factory=list)
    video: tuple[float, float] | None = None
    unstated: bool = False


def tidy(label: str) -> str:
    """Without stray spaces, and without the apostrophe that keeps a spreadsheet from running it."""
    label = " ".join(unicodedata.normalize("NFC", label).split())
    return re.sub(r"^' ?(?=[-=+@])", "", label)


def folded(label: str) -> str:
    """The same for labels that differ only by how they were typed."""
    return unicodedata.normalize("NFKC", tidy(label)).casefold().rstrip(".")


def text(cell: str, line: int) -> str:
    """A label or a name."""
    if "\N{REPLACEMENT CHARACTER}" in cell:
        raise InputError(f"{cell[:40]!r} on line {line} is not UTF-8. Save the file as UTF-8.")
    if re.search(r"[\r\n].*\d[\t,;]", cell):
        raise InputError(
            f"a quotation mark opens at {cell[:20]!r} and takes in the rows after it. Remove it."
        )
    return tidy(cell)


def moment(cell: str, line: int) -> float:
    """A number, or a clock time in seconds.

    Example:
        >>> moment("2,5", 1), moment("1:02.5", 1), moment("01:00:00", 1)
        (2.5, 62.5, 3600.0)
    """
    cell = unicodedata.normalize("NFKC", cell)
    if clock := CLOCK.fullmatch(cell):
        return 3600 * int(clock[1] or 0) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    if NUMBER.fullmatch(cell) and math.isfinite(value := float(cell.replace(",", "."))):
        return value
    if TIMECODE.fullmatch(cell):
        raise InputError(
            f"{cell} on line {line} is a timecode, whose rate is unknown. Export times as hh:mm:ss.ms or seconds."
        )
    raise InputError(
        f"expected a frame, seconds or a time such as 1:02.5 on line {line}, found {cell[:40]!r}. "
        "Save plain numbers, with no units or thousands separators."
    )


def cells(row: Row, header: list[str]) -> list[str]:
    """A row with as many cells as the header."""
    line, found = row
    if any(found[len(header) :]):
        raise InputError(
            f"line {line} has more cells than the header's {len(header)}. "
            "Put quotation marks around decimal commas and labels with commas."
        )
    return found[: len(header)] + [""] * (len(header) - len(found))
