"""A script's numbers as coordinates, scores and a layout."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.io import limits
from stc_geometric.io.layouts import MEDIAPIPE, by_count, by_labels, plain_name
from stc_geometric.io.source import notify
from stc_geometric.io.tables.columns import SCORES, choice
from stc_geometric.reading import Reading
from stc_geometric.skeleton import LAYOUTS, Skeleton

IMAGE_LAYOUTS = ("coco17", "openpose18", "body25", "halpe26")  # their estimators give x, y and a score
DEPTH_LAYOUTS = ("ntu25", "ucla20", "sbu15")
MAX_SCORE = 1.25  # heat-map scores pass 1 a little
MIN_PIXELS = 20  # coordinates above this are neither metres nor fractions of the image
BODY = 33  # MediaPipe's joints that have a visibility
# The rows that MediaPipe's users save, and their joints. In some the body has four values and the rest three.
_USUAL = {42: 21, 63: 21, 99: 33, 126: 42, 132: 33, 225: 75, 1629: 543, 2004: 501, 2172: 543}
_MIXED = {258: 75, 1536: 501, 1662: 543}
_MEDIAPIPE_JOINTS = {joint for name in MEDIAPIPE for joint in LAYOUTS[name].joints}


class Joints(NamedTuple):
    """``x [..., V, C]`` and ``score [..., V]``. ``values`` is their order in the file, where no header said."""

    x: np.ndarray
    score: np.ndarray | None
    skeleton: Skeleton | None
    guessed: bool
    values: str | None = None


def stated_values(reading: Reading) -> tuple[list[str], bool]:
    """The order of each joint's values that the user gave, and whether it binds."""
    value, binding = choice(reading.joint_values)
    if value is None:
        return [], False
    words = [word.strip() for word in value.lower().split(",")] if "," in value else list(value.lower())
    fields = ["score" if word in (*SCORES, "s") else word for word in words]
    named = [field for field in fields if field != "_"]
    if len(set(named)) < len(named) or not {"x", "y"} <= set(named) <= {"x", "y", "z", "score"}:
        raise InputError(f"--joint-values takes x, y, z, score and _, as in y,x,score; received {value!r}.")
    return fields, binding


def joints_in(width: int, wanted: Skeleton | None, reading: Reading) -> int | None:
    """How many joints a flat row of this many values holds, if that can be told."""
    fields, binding = stated_values(reading)
    count = wanted.num_joints if wanted else None
    if fields and width % len(fields) == 0 and ((binding and not count) or width // len(fields) == count):
        return width // len(fields)
    if count and not binding and width in (2 * count, 3 * count, 4 * count):
        return count
    usual = _MIXED.get(width) or _USUAL.get(width)
    fits = not binding or (usual and len(fields) == (4 if width in _MIXED else width // usual))
    return usual if fits else None


def unflatten(
    flat: np.ndarray, wanted: Skeleton | None, reading: Reading, exact: bool = True
) -> np.ndarray | None:
    """``[..., V * C]`` as ``[..., V, C]``. ``exact`` is false for rows that only fit without some columns."""
    width, lead = flat.shape[-1], flat.shape[:-1]
    if (joints := joints_in(width, wanted, reading)) is None:
        return None
    if (choice(reading.axes)[0] or "").upper().endswith("CV"):
        return flat.reshape(*lead, -1, joints).swapaxes(-1, -2)
    if width % joints:
        points = np.full((*lead, joints, 4), np.nan, np.float32)
        points[..., :BODY, :] = flat[..., : 4 * BODY].reshape(*lead, BODY, 4)
        points[..., BODY:, :3] = flat[..., 4 * BODY :].reshape(*lead, -1, 3)
        return points
    if not stated_values(reading)[1] and joints > 10:
        unlike = _unlikeness(flat)
        if _is_planar(flat, width // joints) or (
            width // joints in unlike
            and min(unlike.values()) < (0.25 if exact else 0.6) * unlike[width // joints]
        ):
            return None
    return flat.reshape(*lead, joints, -1)


def _means(flat: np.ndarray) -> np.ndarray:
    rows = flat.reshape(-1, flat.shape[-1])
    return np.nan_to_num(rows[:: len(rows) // 64 + 1]).mean(0)


def _is_planar(flat: np.ndarray, channels: int) -> bool:
    """Whether all x seem to come before all y: neighbouring columns are alike, and the blocks are not."""
    means, unlike = _means(flat), _unlikeness(flat)
    if channels not in unlike or len(means) % channels or (means == 0).mean() > 0.1:
        return False
    blocks, turns = means.reshape(channels, -1).mean(1).std(), means.reshape(-1, channels).mean(0).std()
    return bool(unlike[1] < 1.2 * unlike[channels] and blocks > max(5 * turns, 0.7 * means.std()))


def frame_width(flat: np.ndarray, wanted: Skeleton | None) -> int | None:
    """The values of a frame, where each row holds a whole clip. A joint is then most like itself a frame later."""
    widths = {*_USUAL, *_MIXED, *(wanted.num_joints * channels for channels in (2, 3, 4) if wanted)}
    means, total = _means(flat), flat.shape[-1]
    unlike = {
        w: np.median(np.abs(means[w:] - means[:-w])) for w in widths if total % w == 0 and total >= 4 * w
    }
    best = min(sorted(unlike), key=unlike.__getitem__, default=None)
    return best if best and unlike[best] < min(_unlikeness(flat).values(), default=0) / 2 else None


def _unlikeness(flat: np.ndarray) -> dict[int, float]:
    """How far apart the columns' values are at each distance. An x is like the next joint's x."""
    means = np.trim_zeros(_means(flat))
    return {
        step: float(np.median(np.abs(means[step:] - means[:-step])))
        for step in (1, 2, 3, 4)
        if len(means) > 16
    }


def unclear(flat: np.ndarray, wanted: Skeleton | None, first: int = 0) -> InputError:
    """Asks for the options that say how rows of bare numbers, which start in column ``first``, hold joints."""
    width, unlike = flat.shape[-1], _unlikeness(flat)
    step = min(unlike, key=lambda step: unlike[step] * (1 + step / 10), default=2)
    cause = f"no header says which joint each of its {width} values in a row belongs to."
    if step == 1 or _is_planar(flat, 2) or _is_planar(flat, 3):
        return InputError(
            f"{cause} If all x come before all y, pass --axes TCV, and the layout with --skeleton."
        )
    values = ",".join(("x", "y", "z", "score")[:step])
    counts = {
        name: len(layout.joints) for name, layout in LAYOUTS.items() if step * len(layout.joints) <= width
    }
    if wanted and step * wanted.num_joints <= width:
        name, count = wanted.name or "FILE.json", wanted.num_joints
    else:
        name, count = max(counts.items(), key=lambda entry: entry[1], default=("FILE.json", width // step))
    return InputError(
        f"{cause} Name the layout, the columns to slice and how to reshape them, as in "
        f"--skeleton {name} --joint-columns {first}:{first + step * count} --joint-values {values}."
    )


def named_joints(
    points: np.ndarray, fields: Sequence[str], labels: Sequence[str], wanted: Skeleton | None
) -> Joints:
    """Joints ``[..., V, fields]`` that the file labels."""
    x, score = _split(points, fields)
    return _finish(x, score, *by_labels(tuple(labels), wanted))


def bare_joints(
    points: np.ndarray, wanted: Skeleton | None, reading: Reading, labels: Sequence[str] | None = None
) -> Joints:
    """Joints ``[..., V, C]`` whose values have no names."""
    count, channels = points.shape[-2:]
    limits.check(count, limits.MAX_JOINTS, "joints")
    if labels:
        skeleton, order, guessed = by_labels(tuple(labels), wanted)
    else:
        own = wanted if wanted and wanted.num_joints == count else None
        skeleton, order, guessed = own or by_count(count, *MEDIAPIPE), None, not own
    fields, binding = stated_values(reading)
    if len(fields) != channels:
        if binding or channels not in (2, 3, 4):
            raise InputError(
                f"each joint has {channels} values. Say what they are with --joint-values, as in "
                f"{','.join((['x', 'y', 'z', 'score'] + ['_'] * channels)[: min(channels, 16)])}."
            )
        first = points[(0,) * (points.ndim - 2)][:, 0]
        numbered = int(
            channels > 2 and count > 4 and np.array_equal(first, np.arange(count))
        )  # [number, x, y]
        scored = split_score(points[..., numbered:], skeleton or wanted)[1] is not None
        fields = [*"_" * numbered, *"xyz"[: channels - numbered - scored], *["score"] * scored]
    return _finish(*_split(points, fields), skeleton, order, guessed)._replace(values=",".join(fields))


def _split(points: np.ndarray, fields: Sequence[str]) -> tuple[np.ndarray, np.ndarray | None]:
    axes = [fields.index(axis) for axis in "xyz" if axis in fields]
    if len(axes) == 3 and np.isnan(points[..., axes[2]]).all():
        axes.pop()
    score = next((points[..., at] for at, field in enumerate(fields) if field in SCORES), None)
    return points[..., : len(axes)] if axes == [0, 1, 2][: len(axes)] else points[..., axes], score


def _finish(
    x: np.ndarray, score: np.ndarray | None, skeleton: Skeleton | None, order: list[int] | None, guessed: bool
) -> Joints:
    if order is not None and order != list(range(x.shape[-2])):
        x = np.where(np.array(order)[:, None] < 0, np.nan, x[..., order, :])
        score = None if score is None else score[..., order]
    return Joints(x, None if score is None else set_scores(x, score), skeleton, guessed)


def set_scores(x: np.ndarray, score: np.ndarray) -> np.ndarray | None:
    """Scores that a tool never set erase nothing: empty ones, or 0 throughout, or 0 in all of the face and hands."""
    if not (score > 0).any():
        return None if (np.abs(x) > 0).any() else score
    unset = np.isnan(score)
    if score.shape[-1] > BODY and not (score[..., BODY:] > 0).any():
        unset[..., BODY:] = True
    return np.where(unset, x.any(-1), score) if unset.any() else score


def split_score(array: np.ndarray, skeleton: Skeleton | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Coordinates and scores of bare keypoints ``[..., C]``. A fourth channel is the score, and a third may be."""
    channels = array.shape[-1]
    if channels == 4 or (channels == 3 and _third_is_score(array, skeleton.name if skeleton else None)):
        return array[..., :-1], array[..., -1]
    return array, None


def _third_is_score(array: np.ndarray, layout: str | None) -> bool:
    third = array[..., 2]
    if float(np.nanmin(third, initial=0)) < 0:
        third = third[(array[..., :2] != -1).any(-1)]  # -1 throughout stands for a missing joint
    low, high = float(np.nanmin(third, initial=0)), float(np.nanmax(third, initial=0))
    if layout in DEPTH_LAYOUTS or low < 0 or high == 0:
        return False
    reach = float(np.nanmax(np.abs(array[..., :2]), initial=0))
    if reach > MIN_PIXELS:  # a depth in the units of x and y would not be this small
        return high <= (max(MAX_SCORE, reach / 50) if layout in IMAGE_LAYOUTS else MAX_SCORE)
    if layout not in IMAGE_LAYOUTS or high > MAX_SCORE:
        return False
    notify(
        f"Reading arrays of {layout} joints as x, y and score, since their third channel lies in 0..1. "
        "If it is z, pass --joint-values x,y,z."
    )
    return True


def space_of(x: np.ndarray, skeleton: Skeleton | None) -> Facts:
    """The units and vertical axis of coordinates ``[..., V, C]`` whose format does not fix them.

    MediaPipe's are a picture's with a depth, unless they are its world landmarks: metres around the hips.
    """
    layout = skeleton.name if skeleton else None
    mediapipe = layout in MEDIAPIPE or (skeleton and not layout and _is_mediapipes(skeleton))
    if x.shape[-1] == 3 and not mediapipe and (layout in DEPTH_LAYOUTS or not _has_relative_depth(x)):
        return Facts(units="world")
    plane = x[..., :2]
    if (np.abs(plane) > MIN_PIXELS).any():
        return Facts(units="pixels", up=1)
    world = x.shape[-1] == 3 and np.count_nonzero(plane < 0) > np.count_nonzero(plane) / 4
    return Facts(units="world" if world else "fractions", up=1)


def _has_relative_depth(x: np.ndarray) -> bool:
    """Whether x and y lie in a picture and z around 0, as MediaPipe's do under whatever names."""
    points = x.reshape(-1, 3)[:: x.size // 30_000 + 1]
    points = points[np.abs(points).sum(1) > 0]
    if not len(points) or (points[:, 2] < 0).mean() < 0.2 or (points[:, :2] < 0).mean() > 0.02:
        return False
    reach = np.quantile(points[:, :2], 0.9)
    return bool(reach < 1.1 or np.abs(points[:, 2]).max() < reach / 50)


def _is_mediapipes(skeleton: Skeleton) -> bool:
    """Whether a script kept some of MediaPipe's joints. Other trackers have a neck, a head or a spine."""
    return {plain_name(joint) for joint in skeleton.joints} <= _MEDIAPIPE_JOINTS
