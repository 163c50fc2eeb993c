"""CSV as scripts save MediaPipe and others: wide (a row per pose) or long (a row per joint)."""

import re
from collections.abc import Callable

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.landmarks import format_name, usable_score
from stc_geometric.io.layouts import by_labels
from stc_geometric.io.recording import Recording, assemble, frame_numbers
from stc_geometric.io.source import frame_number
from stc_geometric.io.table import Table
from stc_geometric.skeleton import Skeleton

_SCORES = (
    "visibility",
    "vis",
    "v",
    "score",
    "confidence",
    "conf",
    "likelihood",
    "c",
    "presence",
)  # best first
_FIELD = "|".join(("x", "y", "z", *_SCORES))
_COLUMNS = [
    re.compile(
        rf"(?P<joint>.+?)(?:[ _.:-]+|(?<=\d)|(?-i:(?<=[a-z])(?=[A-Z])))\(?(?P<field>{_FIELD})\)?", re.I
    ),
    re.compile(rf"(?P<field>{_FIELD})(?:[ _.:-]+|(?=\d))(?P<joint>.+)", re.I),
]
_NOT_JOINTS = re.compile(r"b?box.*|image|frame|video", re.I)
_SUFFIX = "(id|idx|index|no|nr|num|number|count|name)?"
_FRAME = re.compile(f"frames?{_SUFFIX}")
_TIME = re.compile("time(stamp)?(s|ms|sec|seconds)?|t")
_PERSON = re.compile(f"(person|track|pose|individual|body){_SUFFIX}")
_JOINT = re.compile(f"(landmark|lm|keypoint|kp|joint|point|bodypart|part){_SUFFIX}")


def _find(header: list[str], pattern: re.Pattern[str] | str) -> int | None:
    names = (re.sub(r"[\W_]+", "", cell.casefold()) for cell in header)
    return next((column for column, name in enumerate(names) if re.fullmatch(pattern, name)), None)


def _wide_columns(header: list[str]) -> dict[str, dict[str, int]]:
    """The column of each field of each joint."""
    joints: dict[str, dict[str, int]] = {}
    for column, cell in enumerate(header):
        match = next((m for pattern in _COLUMNS if len(cell) < 100 and (m := pattern.fullmatch(cell))), None)
        if match and not _NOT_JOINTS.fullmatch(match["joint"]):
            fields = joints.setdefault(match["joint"], {})
            if fields.setdefault(match["field"].lower(), column) != column:
                raise InputError(f"the column {cell!r} is there twice. Remove one.")
    return {joint: fields for joint, fields in joints.items() if fields.keys() & {"x", "y"}}


def read_table(table: Table) -> Recording | None:
    """Reads the table below the first row that names joint columns, if there is one."""
    for row, header in enumerate(table.head):
        if _find(header, "x") is not None and _find(header, "y") is not None:
            return _read_long(table, row)
        joints = _wide_columns(header)
        if sum(fields.keys() >= {"x", "y"} for fields in joints.values()) > 1:
            return _read_wide(table, row, joints)
    return None


def _coder() -> tuple[dict[str, int], Callable[[str], float]]:
    """Numbers the distinct cells of a column as they come."""
    codes: dict[str, int] = {}
    return codes, lambda cell: codes.setdefault(cell, len(codes)) if cell else np.nan


def _recording(
    points: np.ndarray,
    fields: list[str],
    skeleton: Skeleton | None,
    frames: np.ndarray,
    listed: np.ndarray,
    people: np.ndarray | None,
) -> Recording:
    scored = fields[-1] in _SCORES
    x = points[..., :-1] if scored else points
    if x.shape[2] == 3 and np.isnan(x[..., 2]).all():
        x = x[..., :2]
    score = usable_score(points[..., -1], fields[-1]) if scored else None
    identities = None if people is None else [None if np.isnan(who) else who for who in people.tolist()]
    format = format_name(x.shape[1], "csv")
    return assemble(format, x, score, skeleton, frames, listed=listed, identities=identities)


def _fields(present: set[str]) -> list[str]:
    return ["x", "y", *({"z"} & present), *[field for field in _SCORES if field in present][:1]]


def _read_wide(table: Table, row: int, joints: dict[str, dict[str, int]]) -> Recording:
    header, names = table.head[row], list(joints)
    fields = _fields({field for columns in joints.values() for field in columns})
    whole = [name for name in names if joints[name].keys() >= set(fields)]
    if len(whole) < len(names):
        # Beside a complete layout, columns such as center_x are a script's own additions.
        if not whole or not getattr(by_labels(whole)[0], "name", None):
            name, field = next((n, f) for n in names for f in fields if f not in joints[n])
            raise InputError(f"it has no column for the {field} of {name}, although other joints have one.")
        names = whole
    skeleton, order = by_labels(names)
    frame, person = _find(header, _FRAME), _find(header, _PERSON)
    labels = {
        column: read for column, read in ((frame, frame_number), (person, _coder()[1])) if column is not None
    }
    columns = [joints[names[joint]][field] for joint in order for field in fields]
    values = table.numbers(row + 1, [*columns, *labels], len(header), labels, keep_empty=frame is None)
    points = values[:, : len(columns)].reshape(len(values), len(names), len(fields))
    people = None if person is None else values[:, -1]
    if frame is not None:
        frames = frame_numbers(values[:, len(columns)])
        _check_one_video(frames, people)
    elif people is not None and len(np.unique(people[~np.isnan(people)])) > 1:
        raise InputError(f"it has several values of {header[person or 0]!r} but no frame column. Add one.")
    else:
        frames = np.arange(len(values))
    return _recording(points, fields, skeleton, frames, frames, people)


def _check_one_video(frames: np.ndarray, people: np.ndarray | None) -> None:
    """Neighbouring rows of one frame are several people; a frame that comes round again is another video."""
    keys = np.stack([frames, np.nan_to_num(people, nan=-1) if people is not None else 0 * frames], axis=1)
    runs = keys[np.r_[True, (keys[1:] != keys[:-1]).any(1)]]
    distinct, counts = np.unique(runs, axis=0, return_counts=True)
    if (counts > 1).any():
        raise InputError(
            f"frame {distinct[counts.argmax(), 0]:.0f} comes twice. Keep one video in each file."
        )


def _read_long(table: Table, row: int) -> Recording:
    header = table.head[row]
    frame, time, person = (_find(header, pattern) for pattern in (_FRAME, _TIME, _PERSON))
    joint = next((c for p in (_JOINT, "id|name|index|idx") if (c := _find(header, p)) is not None), None)
    clock = time if frame is None else frame
    if clock is None or joint is None:
        raise InputError("with a row per joint, it needs the columns 'frame' and 'landmark' beside x and y.")
    found = {
        field: column for field in ("x", "y", "z", *_SCORES) if (column := _find(header, field)) is not None
    }
    fields = _fields(set(found))
    codes, code = _coder()
    labels = {joint: code} | {
        c: f for c, f in ((frame, frame_number), (person, _coder()[1])) if c is not None
    }
    columns = [clock, joint, *(found[field] for field in fields), *([] if person is None else [person])]
    values = table.numbers(row + 1, columns, len(header), labels)
    listed = np.unique(values[:, 0], return_inverse=True)[1] if frame is None else frame_numbers(values[:, 0])
    named = ~np.isnan(values[:, 1])  # a row with only a frame number says that nobody was found
    if not named.any() or not np.isnan(values[~named, 2:4]).all():
        raise InputError(f"a row has no value for {header[joint]!r}. Export it again.")
    values, frames = values[named], listed[named]

    skeleton, order = by_labels([name.removesuffix(".0") for name in codes])
    people = (
        np.zeros(len(values), np.int64)
        if person is None
        else np.nan_to_num(values[:, -1] + 1).astype(np.int64)
    )
    poses, pose = np.unique(np.stack([frames, people], axis=1), axis=0, return_inverse=True)
    limits.check_shape(1, len(poses), len(codes), len(fields), poses=len(values) // len(codes))
    cell = pose.ravel() * len(codes) + np.argsort(order)[values[:, 1].astype(np.int64)]
    if (counts := np.bincount(cell)).max() > 1:
        raise InputError(
            f"frame {poses[counts.argmax() // len(codes), 0]} lists a joint twice. "
            "Keep one video in each file, and tell people apart with a 'person' column."
        )
    points = np.full((len(poses) * len(codes), len(fields)), np.nan)
    points[cell] = values[:, 2 : 2 + len(fields)]
    return _recording(
        points.reshape(len(poses), len(codes), -1), fields, skeleton, poses[:, 0], listed, poses[:, 1]
    )
