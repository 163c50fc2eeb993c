"""A table as rows of poses: wide with a header, long with a row per joint, or bare numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, product

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.io import clock, limits
from stc_geometric.io.formats.format import Request
from stc_geometric.io.grid import is_number
from stc_geometric.io.layouts import by_labels, part_of
from stc_geometric.io.tables import columns
from stc_geometric.io.tables.columns import choice, named_for, stated
from stc_geometric.io.tables.joints import (
    Joints,
    bare_joints,
    frame_width,
    joints_in,
    named_joints,
    unclear,
    unflatten,
)
from stc_geometric.io.tables.table import MISSING, Column, Table
from stc_geometric.reading import Reading

_FRAME_PREFIX = re.compile(r"(?:f|frame|t)_?\d+[_.](.+)", re.I)
MAX_EXTRAS = 4  # columns before the joints, or after them, that a table without a header may have


@dataclass
class Rows:
    """A pose in each row, and the columns that say when, who and what it is.

    Args:
        joints: The poses.
        table: Holds the other columns.
        others: Their places in it.
        hints: The columns for each role that the file's structure tells, where names do not.
        at: The table's row for each pose, if they differ.
        facts: What the file says of all its poses.
        span: The columns that held the joints, where no header said.
        whole: Whether each of the table's rows is a whole clip.
    """

    joints: Joints
    table: Table
    others: Sequence[int]
    hints: dict[str, list[int]] = field(default_factory=dict)
    at: np.ndarray | None = None
    facts: Facts = field(default_factory=Facts)
    span: str | None = None
    whole: bool = False

    def column(self, index: int) -> Column:
        column = self.table.column(index)
        if self.at is None:
            return column
        kept, codes = np.unique(column.codes[self.at], return_inverse=True)
        return Column(
            column.name, codes, [column.values[code] if code >= 0 else "" for code in kept.tolist()]
        )


def rows_of(table: Table, request: Request) -> Rows:
    if not choice(request.reading.joint_columns)[1]:
        if joints := columns.joint_columns(tuple(table.names)):
            fields = columns.field_columns(table.names)
            if not (fields and len(joints) < 5 and named_for("joint", table.names, range(len(table.names)))):
                return _wide(table, joints, request)
        if fields := columns.field_columns(table.names):
            return _long(table, fields, request)
    return _bare(table, request)


def whole_joints(joints: dict[str, dict[str, int]]) -> tuple[list[str], tuple[str, ...]]:
    """The joints that a header names, and their fields. Only a score may be absent from some."""
    fields = columns.fields_among({field for found in joints.values() for field in found})
    numbered = [name for name in joints if re.search(r"\d$", name)]
    for names in (
        [name for name in joints if joints[name].keys() >= set(fields)],
        [name for name in joints if joints[name].keys() >= set(fields) - set(columns.SCORES)],
        numbered,
    )[:: -1 if len(numbered) > 16 else 1]:
        # Beside a complete layout, columns such as center_x are a script's own additions.
        whole = names and all(joints[name].keys() >= set(fields) - set(columns.SCORES) for name in names)
        if whole and (len(names) == len(joints) or getattr(by_labels(tuple(names))[0], "name", None)):
            return names, fields
    name, lacking = next(
        (n, f) for n in joints for f in fields if f not in joints[n] and f not in columns.SCORES
    )
    raise InputError(f"it has no column for the {lacking} of {name}, although other joints have one.")


def _wide(table: Table, joints: dict[str, dict[str, int]], request: Request) -> Rows:
    names, fields = whole_joints(joints)
    places = np.array([joints[name].get(field, -1) for name in names for field in fields])
    points = table.numbers(places[places >= 0].tolist())
    if (places < 0).any():
        points, found = np.full((len(points), len(places)), np.nan), points
        points[:, places >= 0] = found
    used = {column for name in names for column in joints[name].values()}
    others = [column for column in range(len(table.names)) if column not in used]
    # Names such as frame0_nose_x: each row is a clip, one frame after another.
    timed = [match[1] for name in names if (match := _FRAME_PREFIX.fullmatch(name))]
    each = list(dict.fromkeys(timed))
    frames = len(names) // len(each) if len(each) > 1 and timed == each * (len(names) // len(each)) else 1
    labels = each if frames > 1 else names
    poses = named_joints(points.reshape(-1, len(labels), len(fields)), fields, labels, request.skeleton)
    if frames > 1:
        return Rows(poses, table, others, at=np.arange(len(table)).repeat(frames), whole=True)
    return Rows(poses, table, others)


def combined(codes: Sequence[np.ndarray], rows: int) -> np.ndarray:
    """A number for each combination of the columns' codes, in the order in which they first come."""
    key = np.zeros(rows, np.int64)
    for column in codes:
        _, first, key = np.unique(
            key * (column.max() + 2) + column + 1, return_index=True, return_inverse=True
        )
        key = np.argsort(np.argsort(first))[key]
    return key


def _occurrence(key: np.ndarray) -> np.ndarray:
    """How many earlier rows have the same key."""
    order = np.argsort(key, kind="stable")
    places = np.arange(len(key))
    count = np.empty(len(key), np.int64)
    count[order] = places - np.maximum.accumulate(np.where(np.r_[True, np.diff(key[order]) != 0], places, 0))
    return count


def _long(table: Table, found: dict[str, int], request: Request) -> Rows:
    fields = columns.fields_among(set(found))
    others = [column for column in range(len(table.names)) if column not in found.values()]
    naming = _joint_names(table, others)
    others = [column for column in others if column not in naming]
    values = table.numbers([found[field] for field in fields])
    named = table.column(naming[-1]).codes >= 0  # a row without a joint says that nobody was found
    if not named.any() or not np.isnan(values[~named, :2]).all():
        raise InputError(f"a row has no value for {table.names[naming[-1]]!r}. Export it again.")
    _, first, inverse = np.unique(
        combined([table.column(c).codes[named] for c in naming], int(named.sum())),
        return_index=True,
        return_inverse=True,
    )
    joint = np.full(len(values), -1)
    joint[named] = inverse
    limits.check(len(first), limits.MAX_JOINTS, "joints")
    labels = [
        "_".join(table.column(c).values[table.column(c).codes[row]] for c in naming)
        for row in np.flatnonzero(named)[first].tolist()
    ]
    pose = _poses(table, others, joint, request.reading)
    at = np.unique(pose, return_index=True)[1]
    limits.check_shape(1, len(at), len(labels), len(fields), poses=len(values) // len(labels))
    points = np.full((len(at), len(labels), len(fields)), np.nan)
    points[pose[named], inverse] = values[named]
    return Rows(named_joints(points, fields, labels, request.skeleton), table, others, at=at)


def _joint_names(table: Table, others: list[int]) -> list[int]:
    """The column that names a row's joint, after any that names its part of the body."""
    parts = [
        column
        for column in named_for("part", table.names, others)
        if all(map(part_of, table.column(column).values)) and table.column(column).values
    ]
    joints = [column for column in named_for("joint", table.names, others) if column not in parts]
    if not joints and not parts:
        raise InputError("with a row per joint, it needs a column that names the joint, such as 'landmark'.")
    return parts[:1] + joints[:1]


def _poses(table: Table, others: list[int], joint: np.ndarray, reading: Reading) -> np.ndarray:
    """The pose that each row belongs to. Where a joint comes again in a frame, another pose begins."""
    frames = named_for("frame", table.names, others)
    roles = ("image", "person", "clip", "label", *(() if frames else ("time",)))
    keys = frames + [column for role in roles for column in named_for(role, table.names, others)]
    for name in ("time_column", "person_column", "clip_column", "label_column"):
        keys += stated(getattr(reading, name), f"--{name.replace('_', '-')}", table.names, others) or []
    # A column that differs in nearly every row, such as a running number, is the joint's own.
    codes = [
        table.column(c).codes for c in keys if c in frames or len(table.column(c).values) < 0.7 * len(joint)
    ]
    pose, count = combined(codes, len(joint)), int(joint.max()) + 2
    if not (again := _occurrence(pose * count + joint + 1)).any():
        return pose
    if frames and (numbers := table.column(frames[0]).numbers) is not None:
        pose = combined([pose, np.r_[0, np.cumsum(np.diff(numbers) < 0)]], len(joint))  # the next video
        again = _occurrence(pose * count + joint + 1)
    split = combined([pose, again], len(joint))
    sizes = np.bincount(split)
    if count < 4 or (sizes[split] != sizes[split[np.unique(pose, return_index=True)[1]]][pose]).any():
        raise InputError(
            f"it lists a joint twice in one frame, on {table.place(int(again.argmax()))}. "
            "Name the columns that tell its poses apart with --time-column, --person-column or --clip-column."
        )
    return split


def _bare(table: Table, request: Request) -> Rows:
    """Finds the joints among columns whose names do not tell them."""
    wanted, reading = request
    width = len(table.names)
    for first, end, exact in _spans(table, request):
        points = unflatten(table.numbers(range(first, end)), wanted, reading, exact)
        if points is not None:
            others = [*range(first), *range(end, width)]
            span = f"{first}:{end}" if others else None
            chosen = choice(reading.joint_columns)[0] == span and len(others) > MAX_EXTRAS
            hints = {} if chosen else _roles_by_values(table, others)
            return Rows(bare_joints(points, wanted, reading), table, others, hints, span=span)
    numeric = [
        column
        for column in range(width)
        if MAX_EXTRAS <= column < width - MAX_EXTRAS or _marks(table, column) < 1
    ]
    if len(numeric) < 4 or table.column(numeric[len(numeric) // 2]).numbers is None:
        raise InputError(
            "no header names joints in it. Name the columns as in frame,nose_x,nose_y,... or frame,landmark,x,y."
        )
    first, end = numeric[0], numeric[-1] + 1
    flat = table.numbers(range(first, end))
    if (size := frame_width(flat, wanted)) and (
        points := unflatten(flat.reshape(-1, size), *request)
    ) is not None:
        others, at = [*range(first), *range(end, width)], np.arange(len(flat)).repeat(flat.shape[1] // size)
        hints = {"label": _roles_by_values(table, others)["label"]}
        return Rows(bare_joints(points, *request), table, others, hints, at, whole=True)
    raise unclear(flat, wanted, first)


def _spans(table: Table, request: Request) -> list[tuple[int, int, bool]]:
    """The runs of columns that may be the joints, likeliest first, and whether nothing had to be guessed."""
    width = len(table.names)
    value, binding = choice(request.reading.joint_columns)
    spans = []
    if value is not None and (binding or ":" in value):
        if not (match := re.fullmatch(r"(-?\d+)?:(-?\d+)?", value)):
            raise InputError(f"--joint-columns takes FIRST:END, as in 1:43; received {value!r}.")
        first, end, _ = slice(*(bound and int(bound) for bound in match.groups())).indices(width)
        fits = int(match[2] or 0) <= width and joints_in(end - first, *request) is not None
        if binding and not fits:
            raise InputError(
                f"--joint-columns {value} gives {end - first} of its {width} columns, which is not the same number "
                "of values for each joint of a known layout. Check it, --skeleton and --joint-values."
            )
        count = request.skeleton and request.skeleton.num_joints
        spans += [(first, end, True)] * (
            fits and (binding or not count or joints_in(width, *request) != count)
        )
        if binding:
            return spans
    # A header such as label,f0,f1,... or that of pandas
    stems = [re.sub(r"\d+$", "#", name) for name in table.names]
    runs = [[column for column, _ in run] for _, run in groupby(enumerate(stems), lambda entry: entry[1])]
    longest = max(runs, key=len)
    low, high = (longest[0], longest[-1] + 1) if len(longest) > width / 2 else (0, width)
    marks = {c: _marks(table, c) for c in range(low, high) if not low + MAX_EXTRAS <= c < high - MAX_EXTRAS}
    options = []
    for before, after in product(range(min(MAX_EXTRAS, width // 3) + 1), repeat=2):
        extras = [*range(low, low + before), *range(high - after, high)]
        inside = [column for column in marks if column not in extras]
        weakest = min(map(marks.__getitem__, extras), default=4)
        fits = joints_in(high - after - low - before, *request) is not None
        if fits and weakest and all(marks[column] < 3 for column in inside):
            options.append((len(extras), -weakest, after, (low + before, high - after, weakest > 1)))
    return spans + [option[-1] for option in sorted(options)]


def _marks(table: Table, index: int) -> float:
    """How surely a column is no coordinate: 3 for a name or text, 2 if it counts up, 1 for whole numbers.

    A column of zeros may as well be a missing joint, or the wrist that the others are measured from.
    """
    name = table.names[index]
    if (
        not name
        or name.startswith("Unnamed")
        or any(columns.rank(name, role) is not None for role in columns.ROLES)
    ):
        return 3
    try:
        values = table.numbers([index])[:, 0]
    except InputError:
        column = table.column(index)
        texts = [value for value in column.values if not is_number(value) and value.lower() not in MISSING]
        return 3 * (2 * len(texts) > len(column.values))
    if not len(values := values[~np.isnan(values)]):
        return 0
    if not values.any():
        return 0.5
    steps, whole = np.diff(values), bool((values == np.round(values)).all())
    if len(steps) and (steps > 0).all() and (whole or len(steps) > 8 or values[0] == 0):
        return 2
    return 0 if not whole else 2 if len(steps) > 2 and (steps == 1).mean() > 0.8 else 1


def _roles_by_values(table: Table, others: list[int]) -> dict[str, list[int]]:
    """What the columns without a name are for. A label may stand alone, but several such columns need an option."""
    hints: dict[str, list[int]] = {"time": [], "image": [], "label": []}
    for index in others:
        column = table.column(index)
        if not column.name.isdecimal():
            continue
        if column.numbers is not None:
            role = {0.5: "label", 1: "label", 2: "time"}.get(_marks(table, index), "")
        elif clock.seconds(column.values[:3]) is not None:
            role = "time"
        else:
            role = "image" if re.search(r"\.(jpe?g|png|bmp)$", column.values[0], re.I) else "label"
        hints.get(role, []).append(index)
    texts = [index for index in hints["label"] if table.column(index).numbers is None]
    hints["label"] = (
        texts
        if len(texts) == 1
        else [i for i in hints["label"] if len(table.column(i).values) > 1] or hints["label"][:1]
    )
    return hints
