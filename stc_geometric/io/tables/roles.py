"""Which of a table's other columns give the time, the person, the clip and the label."""

import re
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import clock
from stc_geometric.io.grid import is_number
from stc_geometric.io.tables.columns import named_for, rank, squeezed, stated
from stc_geometric.io.tables.rows import Rows, combined
from stc_geometric.io.tables.table import Column
from stc_geometric.reading import Reading

_PICTURE = re.compile(r"\.(jpe?g|png|bmp|webp|tiff?)$", re.I)
_UNITS = {"ms": "ms(ec)?|milli(second)?s", "us": "us(ec)?", "ns": "ns", "s": r"secs?|seconds?"}


@dataclass
class Roles:
    """``times`` orders the rows, in ``unit``; ``seconds`` gives the frame rate. ``mapping`` names the choices."""

    times: np.ndarray | None = None
    unit: str = "frames"
    time_name: str | None = None
    pictures: bool = False
    seconds: np.ndarray | None = None
    person: Column | None = None
    clips: list[Column] = field(default_factory=list)
    label: Column | None = None
    mapping: Reading = field(default_factory=Reading)
    unused: list[str] = field(default_factory=list)


def find_roles(rows: Rows, reading: Reading, somebody: np.ndarray) -> Roles:
    """Options decide first, then the columns' names where their values bear them out."""
    if not rows.others and not rows.whole and not reading.to_dict():
        return Roles()
    return _Finder(rows, reading, somebody).roles()


class _Finder:
    def __init__(self, rows: Rows, reading: Reading, somebody: np.ndarray) -> None:
        self.rows, self.reading, self.somebody = rows, reading, somebody
        self.names, self.column = rows.table.names, cache(rows.column)
        self.given = {
            role: stated(getattr(reading, f"{role}_column"), f"--{role}-column", self.names, rows.others)
            for role in ("time", "person", "clip", "label")
        }
        self.taken = {column for columns in self.given.values() for column in columns or ()}
        self.found = Roles()

    def offered(self, role: str) -> list[int]:
        columns = named_for(role, self.names, self.rows.others) + self.rows.hints.get(role, [])
        return [
            column
            for column in dict.fromkeys(columns)
            if column not in self.taken and self.column(column).values
        ]

    def chosen(self, role: str, likely: list[int]) -> list[Column]:
        columns = likely if self.given[role] is None else self.given[role] or []
        self.taken.update(columns)
        return [self.column(column) for column in columns]

    def roles(self) -> Roles:
        found = self.found
        unit = None if self.rows.whole else self._time()
        if self.rows.whole and (at := self.rows.at) is not None:
            found.clips.append(Column("(row)", at, [f"row {row + 1}" for row in range(at[-1] + 1)]))
        found.clips += self.chosen(
            "clip", [column for column in self.offered("clip") if self._is_clip(column)]
        )
        found.person = next(iter(self.chosen("person", self._person())), None)
        found.label = next(iter(self.chosen("label", self._label())), None)
        mapping = Reading(
            time_column=found.time_name if found.time_name in self.names else None,
            time_unit=unit,  # type: ignore[arg-type]
            person_column=found.person.name if found.person else None,
            clip_column="+".join(column.name for column in found.clips if column.name != found.time_name)
            or None,
            label_column=found.label.name if found.label else None,
        )
        # Names in brackets stand for the levels of JSON and the labels of arrays, which need no option.
        found.mapping = Reading.from_dict(
            {k: v for k, v in mapping.to_dict().items() if not v.startswith("(")}
        )
        found.unused = [
            self.names[c] for c in self.rows.others if c not in self.taken and self.names[c][:1] not in "("
        ]
        return found

    def _time(self) -> str | None:
        """Sets the order of the rows and their seconds. Returns the unit of the column that orders them."""
        found, given = self.found, self.given["time"]
        if given == []:
            return None
        frames = self.offered("frame")
        # A total such as frame_count is the same in every row, as is the frame number of a single picture.
        varying = [column for column in frames if len(self.column(column).values) > 1]
        counts = (
            given or varying or [column for column in frames if "count" not in squeezed(self.names[column])]
        )
        clocks = [column for column in self.offered("time") if self._is_clock(column)]
        pictures = [c for c in self.offered("image") if _PICTURE.search(self.column(c).values[0])]
        for index in [*counts[:1], *clocks, *pictures]:
            column = self.column(index)
            # A stated unit is that of the stated column, or else of the clock rather than the frame numbers.
            meant = (
                index in given
                if given
                else self.reading.time_column is None and (index in clocks or not clocks)
            )
            times, unit = self._values(column, self.reading.time_unit if meant else None, index in frames)
            if times is None and index in counts:
                times = self._named_frames(column)
            if times is None:
                continue
            if found.times is None:
                found.times, found.unit, found.time_name = times, unit, column.name
                found.pictures = bool(_PICTURE.search(column.values[0]))
                self.taken.add(index)
            if unit != "frames":
                found.seconds = times / clock.UNITS[unit]
                self.taken.add(index)
                break
        known = (
            found.time_name and found.unit != "ticks" and (found.unit != "frames" or self.reading.time_unit)
        )
        return found.unit if known and not str(found.time_name).startswith("(") else None

    def _named_frames(self, column: Column) -> np.ndarray:
        """Names such as ``3-12`` or ``walk_12.jpg`` number the frames of several videos. Others are only sorted."""
        videos, numbers = zip(*map(clock.image_number, column.values), strict=True)
        if None in numbers and not all(map(_PICTURE.search, column.values)):
            wrong = column.values[numbers.index(None)]
            raise InputError(f"expected a frame number or a time in {column.name!r}, found {wrong!r:.40}.")
        if None in numbers or np.mean(np.diff(numbers) == 1) < 0.5:
            return column.spread(map(clock.number_images(column.values).__getitem__, column.values))
        self.found.clips.append(Column(column.name, column.codes, videos))
        return column.spread(numbers)

    def _values(self, column: Column, unit: str | None, counts: bool) -> tuple[np.ndarray | None, str]:
        if (numbers := column.numbers) is None:
            if (seconds := clock.seconds(column.values)) is not None:
                return column.spread(seconds), "s"
            numbered = clock.sequence_numbers(column.values)
            return None if numbered is None else column.spread(
                map(numbered.__getitem__, column.values)
            ), "frames"
        known = numbers[~np.isnan(numbers)]
        if not np.isfinite(known).all():
            raise InputError(f"{column.name!r} holds an infinite value. Correct it.")
        words = re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column.name).lower())
        named = next(
            (u for u, pattern in _UNITS.items() if re.fullmatch(pattern, words[-1] or words[-2:][0])), None
        )
        if counts and not unit and (known == np.round(known)).all():
            return numbers, "frames"
        return numbers, unit or named or clock.likely_unit(known)

    def _is_clock(self, index: int) -> bool:
        """Not a date that all rows share, nor the time that each frame took to process."""
        column = self.column(index)
        if len(column.values) < 2:
            return False
        numbers = column.numbers
        if numbers is None or np.isinf(numbers).any():
            wrong = [value for value in column.values if not is_number(value)]
            if 0 < 2 * len(wrong) < len(column.values):
                raise InputError(f"expected a time in {column.name!r}, found {wrong[0]!r:.40}.")
            return numbers is None
        numbers = numbers[~np.isnan(numbers)]
        steps = np.diff(numbers)
        back = int((steps < 0).sum()) / max(int((steps != 0).sum()), 1)
        return back < 0.3 or (len(np.unique(numbers)) > 1 and clock.is_even(np.unique(numbers)))

    def _is_clip(self, index: int) -> bool:
        """A column that differs in every row only numbers the rows. So may one that says how a frame was found."""
        column = self.column(index)
        runs = int(np.count_nonzero(np.diff(column.codes))) + 1
        hinted = index in self.rows.hints.get("clip", ())
        return hinted or (
            1 < len(column.values) < len(column.codes) and (runs <= len(column.codes) / 2 or self._repeats())
        )

    def _repeats(self, *also: Column) -> bool:
        """Whether poses share a frame of a clip, and any values of ``also``."""
        if self.found.times is None:
            return False
        moment = np.unique(np.nan_to_num(self.found.times, nan=-np.inf), return_inverse=True)[1]
        codes = [moment, *(column.codes for column in (*self.found.clips, *also))]
        poses = int(self.somebody.sum())
        return poses > 0 and int(combined([code[self.somebody] for code in codes], poses).max()) + 1 < poses

    def _person(self) -> list[int]:
        """A name such as ``pose`` or ``id`` means a person only where it tells a frame's poses apart."""
        for index in self.offered("person"):
            column = self.column(index)
            sure = rank(column.name, "person") != 1
            if self.found.times is None and len(column.values) > 1:
                blocks = np.count_nonzero(np.diff(column.codes)) + 1
                if blocks < len(column.codes) / 4 and (sure or squeezed(column.name) == "id"):
                    self.found.clips += self.chosen("clip", [index]) if self.given["clip"] is None else []
                    continue
            if sure or (self._repeats() and not self._repeats(column) and self._interleaved(column)):
                return [index]
        return []

    def _interleaved(self, column: Column) -> bool:
        """Values in blocks, with frames that start again in each, are clips or labels, unless in a long table."""
        return self.rows.at is not None or int(np.count_nonzero(np.diff(column.codes))) >= len(column.values)

    def _label(self) -> list[int]:
        offered = self.offered("label") or named_for("label", self.names, self.rows.others)[:1]
        offered = [column for column in offered if column not in self.taken]
        if self.rows.joints.x.shape[1] == 21 and self._repeats():  # MediaPipe calls a hand's side its label
            offered = [
                c
                for c in offered
                if not {value.lower() for value in self.column(c).values} <= {"left", "right"}
            ]
        unnamed = [column for column in offered if self.names[column].isdecimal()]
        if len(unnamed) > 1 and unnamed == offered and self.given["label"] is None:
            raise InputError(
                f"its columns {' and '.join(self.names[c] for c in unnamed)} have no names, and either may be "
                f"the class. Say which, as in --label-column {self.names[unnamed[-1]]} "
                f"--clip-column {self.names[unnamed[0]]}."
            )
        # Of a class's number and its name, the name; of several names, one that varies.
        return sorted(
            offered, key=lambda c: (len(self.column(c).values) < 2, self.column(c).numbers is not None)
        )[:1]
