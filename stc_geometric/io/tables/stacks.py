"""Arrays as clips: what each axis counts, and the labels of stacked clips."""

import math
from dataclasses import replace

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.formats import movenet
from stc_geometric.io.formats.format import Request
from stc_geometric.io.recording import Recording, clean
from stc_geometric.io.tables.clips import recordings
from stc_geometric.io.tables.columns import choice
from stc_geometric.io.tables.joints import DEPTH_LAYOUTS, Joints, bare_joints, joints_in, unclear, unflatten
from stc_geometric.io.tables.motion import overlap
from stc_geometric.io.tables.rows import Rows, rows_of
from stc_geometric.io.tables.table import Column, Table
from stc_geometric.reading import Reading
from stc_geometric.skeleton import LAYOUTS

CROWD = 16  # more than this many along the first of four axes are no people
_COUNTS = {len(layout.joints) for layout in LAYOUTS.values()}


def read_array(
    array: np.ndarray, labels: np.ndarray | None, request: Request, format: str, stem: str
) -> list[Recording]:
    """The clips of an array. ``labels`` has a class, or a one-hot row, for each entry of its first axis."""
    if array.dtype.kind in "SU" and array.ndim == 2:
        return recordings(
            rows_of(Table(_numbered(array), array.T.tolist()), request), request.reading, format, stem
        )
    if array.dtype.kind not in "fiu":
        raise InputError(f"expected an array of numbers, found the type {array.dtype}.")
    if not array.size or not 0 < array.ndim < 6:
        raise InputError(
            f"expected an array of poses, such as [T, V, C], with at least one frame; found {list(array.shape)}."
        )
    limits.check(array.size, limits.MAX_VALUES, "values")
    if not any(map(_binds, (request.reading.axes, request.reading.joint_values))) and movenet.recognise(
        array
    ):
        return [movenet.read(array)]
    axes = _stated_axes(array, request) or _likely_axes(array, labels is not None, request)
    classes = None if labels is None else _classes(labels)
    if axes == "TV" and classes is None:
        return recordings(rows_of(Table(_numbered(array), array.T), request), request.reading, format, stem)
    order = [axis for axis in "NMTVC" if axis in axes]
    arranged = array.transpose([axes.index(axis) for axis in order])
    points = arranged if "C" in axes else _unflatten(arranged, request)
    points = points[tuple(slice(None) if axis in axes else None for axis in "NMT")]
    limits.check_shape(*points.shape[1:])
    joints = bare_joints(points, *request)
    if ("T" not in axes and "M" not in axes) or (
        "N" not in axes and classes and axes[0] == "T" and "M" not in axes
    ):
        return _rows(joints, classes, "N" in axes, request, format, stem)
    found = _stacked(joints, classes, format, stem) if "N" in axes else [_clip(joints, 0, format)]
    mapping = Reading(joint_values=joints.values, axes=axes)
    for recording in found:
        recording.mapping = mapping
    return found


def _binds(option: str | None) -> bool:
    return choice(option)[1]


def _numbered(array: np.ndarray) -> list[str]:
    return [str(column) for column in range(array.shape[1])]


def _unflatten(flat: np.ndarray, request: Request) -> np.ndarray:
    value, binding = choice(request.reading.joint_columns)
    bounds = [int(bound) if bound.lstrip("-").isdecimal() else None for bound in (value or "").split(":")]
    if len(bounds) == 2 and (binding or joints_in(flat.shape[-1], *request) is None):
        flat = flat[..., bounds[0] : bounds[1]]
    if (points := unflatten(flat, *request)) is None:
        raise unclear(flat, request.skeleton)
    return points


def _stated_axes(array: np.ndarray, request: Request) -> str | None:
    value, binding = choice(request.reading.axes)
    if value is None:
        return None
    axes = value.upper().replace(",", "")
    if len(set(axes)) < len(axes) or "V" not in axes or not set(axes) <= set("NMTVC"):
        raise InputError(
            f"--axes takes V and any of N, M, T and C, each once, as in NTVC; received {value!r}."
        )
    # One clip of a stack has no N, and all x before all y lie along one axis.
    flat = axes[:-2] + "V" if axes.endswith("CV") else axes
    for option in (axes, flat, axes.replace("N", ""), flat.replace("N", "")):
        size = dict(zip(option, array.shape, strict=False))
        fits = size.get("C", 0) <= 7 and ("C" in option or joints_in(size.get("V", 0), *request))
        if len(option) == array.ndim and (fits or (binding and option == axes == flat)):
            return option
    if binding:
        raise InputError(f"--axes {value} does not fit its array of the shape {list(array.shape)}.")
    return None


def _likely_axes(array: np.ndarray, labelled: bool, request: Request) -> str:
    shape, wanted = array.shape, request.skeleton
    counts = _COUNTS | {wanted.num_joints} if wanted else _COUNTS
    stated = len(choice(request.reading.joint_values)[0] or "") > 0 and shape[-1] <= 7
    if (shape[-1] > 4 and not stated) or array.ndim == 1:
        if array.ndim > 2 and joints_in(shape[-1], *request) is None and not request.reading.joint_columns:
            channels = [axis for axis, size in enumerate(shape) if 2 <= size <= 4]
            joints = [axis for axis, size in enumerate(shape) if size in counts]
            if array.ndim == 3 and len(channels) == len(joints) == 1:
                return "".join(
                    "C" if axis in channels else "V" if axis in joints else "T" for axis in range(3)
                )
            if channels:
                raise _ask(shape, "NCTV" if array.ndim == 4 else "TCV")
        if array.ndim == 3 and shape[1] <= 2 < shape[0] and not labelled:
            return "TMV"
        return ("V", "TV", "NTV", "NMTV", "")[array.ndim - 1] or _refuse(shape)
    if array.ndim == 5:
        if (shape[1] == 3 and shape[4] <= 2) or shape[4] == 1:
            return "NCTVM"
        return "NMTVC" if shape[4] > 2 and shape[1] <= 4 else _refuse(shape)
    if array.ndim < 4:
        return "VC" if array.ndim == 2 else "TVC"
    if shape[3] == 1 or (wanted and wanted.name in DEPTH_LAYOUTS and shape[0] == 3 and shape[3] == 2):
        raise InputError(
            f"expected [M, T, V, C], but {list(shape)} looks like [C, T, V, M]. If so, pass --axes CTVM."
        )
    if labelled:
        return "NTVC"
    if shape[0] > CROWD:
        return "NTVC" if shape[1] > 6 else "TMVC"
    return "NTVC" if shape[0] > 4 and shape[1] > 1 and overlap(array) else "MTVC"


def _ask(shape: tuple[int, ...], likely: str) -> InputError:
    return InputError(
        f"it does not say what the axes of its array {list(shape)} are. Name them, as in --axes {likely} "
        "(N clips, M people, T frames, V joints, C values)."
    )


def _refuse(shape: tuple[int, ...]) -> str:
    raise _ask(shape, "NMTVC")


def _classes(labels: np.ndarray) -> Column:
    if labels.ndim == 2:
        labels = labels.argmax(1) if labels.shape[1] > 1 else labels[:, 0]
    return Table(["label"], [labels.tolist()]).column(0)


def _clip(joints: Joints, index: int, format: str) -> Recording:
    score = None if joints.score is None else joints.score[index]
    return Recording(format, *clean(joints.x[index], score), joints.skeleton, joints.guessed)


def _stacked(joints: Joints, classes: Column | None, format: str, stem: str) -> list[Recording]:
    found: list[Recording] = []
    take = 0
    for index in range(len(joints.x)):
        clip = _clip(joints, index, format)
        frames = clip.x.shape[1] - int(np.flip(clip.x.any((0, 2, 3))).argmax())  # stacking pads short clips
        clip.x, clip.score = clip.x[:, :frames], None if clip.score is None else clip.score[:, :frames]
        # Windows that slide over a video share frames.
        first = clip.x[:, :1]
        take += not (found and first.any() and (found[-1].x == first).all((0, 2, 3)).any())
        label = classes.values[classes.codes[index]] if classes and classes.codes[index] >= 0 else None
        spans = None if label is None else ((0, frames, label),)
        single = len(joints.x) == 1
        found.append(
            clip.knowing(spans=spans)
            if single
            else clip.knowing(name=str(index), video=f"{stem}#{take}", spans=spans)
        )
    return found


def _rows(
    joints: Joints, classes: Column | None, stills: bool, request: Request, format: str, stem: str
) -> list[Recording]:
    """An array with a pose in each row is a table."""
    count = math.prod(joints.x.shape[:3])
    score = None if joints.score is None else joints.score.reshape(count, -1)
    poses = joints._replace(x=joints.x.reshape(count, *joints.x.shape[3:]), score=score)
    cells = [[[*classes.values, None][code] for code in classes.codes.tolist()]] if classes else []
    reading = replace(request.reading, label_column=None, rows="stills" if stills else request.reading.rows)
    table = Table(["(label)"] * len(cells), cells)
    return recordings(Rows(poses, table, range(len(cells))), reading, format, stem)
