"""The ways in which scripts write one pose as JSON."""

from functools import lru_cache
from itertools import chain
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io.tables import columns
from stc_geometric.io.tables.rows import whole_joints

_NUMBER = (int, float, type(None))
_LISTS = (list, tuple)
_LABELS = ("name", "id", "index", "idx", "part", "joint", "landmark", "keypoint", "bodypart", "label", "type")
_POSITIONS = ("position", "pos", "coordinates", "coords", "point", "location", "xyz", "xy")
MAX_VALUES = 7  # of a joint: its position and its rotation


class Pose(NamedTuple):
    """Flat ``values``. Where the file does not say, ``labels`` and ``fields`` are ``None`` and ``width`` is 0."""

    labels: tuple[str, ...] | None
    fields: tuple[str, ...] | None
    width: int
    values: Any


class _Joint(NamedTuple):
    """The keys of an object that is one joint."""

    fields: tuple[str, ...]
    keys: tuple[str, ...]
    label: str | None
    position: str | None


@lru_cache(maxsize=256)
def _joint(keys: tuple[str, ...]) -> _Joint | None:
    spelled = {columns.squeezed(str(key)): key for key in keys}
    position = None if "x" in spelled else next((spelled[key] for key in _POSITIONS if key in spelled), None)
    if (position is None and not spelled.keys() >= {"x", "y"}) or (
        spelled.keys() & {"w", "width"} and "z" not in spelled
    ):
        return None
    named = [key for key in keys if columns.rank(str(key), "joint") == 0]
    label = next((spelled[key] for key in _LABELS if key in spelled), None)
    fields = columns.fields_among(set(spelled))
    return _Joint(
        fields,
        tuple(spelled.get(f, f) for f in fields),
        label if label and not named else next(iter(named), None),
        position,
    )


def _flattened(joint: Any, position: str) -> dict[str, Any]:
    place = joint[position] if joint else None
    rest = {key: value for key, value in (joint or {}).items() if key != position}
    return rest | (place if isinstance(place, dict) else dict(zip("xyz", place or (), strict=False)))


def is_joint(value: Any) -> bool:
    if type(value) is not dict or (joint := _joint(tuple(value))) is None:
        return False
    if joint.position is None:
        return not isinstance(value[joint.keys[0]], (*_LISTS, dict))
    place = value[joint.position]
    return is_joint(place) or (
        isinstance(place, _LISTS) and 2 <= len(place) <= 3 and isinstance(place[0], _NUMBER)
    )


def _of_objects(joints: list[Any], sample: dict[str, Any], labels: tuple[str, ...] | None = None) -> Pose:
    plan = _joint(tuple(sample))
    assert plan is not None
    if plan.position:
        return _of_objects(
            [_flattened(j, plan.position) for j in joints], _flattened(sample, plan.position), labels
        )
    try:
        values = list(chain.from_iterable(map(itemgetter(*plan.keys), joints)))
    except KeyError, TypeError:  # a joint is null, or lacks its score
        if any(joint and not joint.keys() >= set(plan.keys[:2]) for joint in joints):
            raise InputError(
                f"a joint lacks its {plan.keys[0]} or {plan.keys[1]}. Export it again."
            ) from None
        values = [joint.get(key) if joint else None for joint in joints for key in plan.keys]
    if labels is None and plan.label and sample[plan.label] is not None:
        labels = tuple(str(joint[plan.label]) for joint in joints)
        if len(set(labels)) < len(labels):
            raise InputError(f"two joints of one pose have the same {plan.label}. Export it again.")
    return Pose(labels, plan.fields, len(plan.fields), values)


def _is_point(value: Any) -> bool:
    return isinstance(value, _LISTS) and 2 <= len(value) <= MAX_VALUES and isinstance(value[0], _NUMBER)


def _of_lists(joints: list[Any], sample: list[Any], labels: tuple[str, ...] | None = None) -> Pose:
    absent = [None] * len(sample)
    values = list(chain.from_iterable([joint or absent for joint in joints]))
    if len(values) != len(joints) * len(sample):
        raise InputError("its joints do not all have equally many values. Export it again.")
    return Pose(labels, None, len(sample), values)


def pose_of(node: Any, announced: bool) -> Pose | None:
    """The pose that ``node`` is. ``announced`` says that its key speaks of poses, so that it may be small."""
    if isinstance(node, _LISTS):
        first: Any = node[0] if node and node[0] else next((item for item in node if item), None)
        if is_joint(first):
            return _of_objects(list(node), first)
        labelled = isinstance(first, _LISTS) and len(node) > 4 and type(first[0]) is str
        if labelled and (labels := _leading_labels(node)):
            return _of_lists([joint[1:] for joint in node], first[1:], labels)
        if _is_point(first) and len(node) > (1 if announced else 4):
            return _of_lists(list(node), first)
        flat = isinstance(first, _NUMBER) and len(node) >= (4 if announced else 16) and node[-1] != []
        return (
            Pose(None, None, 0, list(node)) if flat and (first or isinstance(node[0], int | float)) else None
        )
    if type(node) is not dict:
        return None
    if joints := _named_columns(tuple(node)):
        names, fields, keys = joints
        if isinstance(node[keys[0]], (*_NUMBER, str)):
            return Pose(
                names, fields, len(fields), [node.get(key) if node.get(key) != "" else None for key in keys]
            )
    if (plan := _joint(tuple(node))) and not plan.position and _is_axis(node[plan.keys[0]]):
        return Pose(
            None, plan.fields, len(plan.fields), [*chain(*zip(*itemgetter(*plan.keys)(node), strict=True))]
        )
    members = {name: value for name, value in node.items() if isinstance(value, (*_LISTS, dict)) and value}
    for is_one, build in ((is_joint, _of_objects), (_is_point, _of_lists)):
        found: dict[str, Any] = {
            str(name): value
            for name, value in members.items()
            if is_one(value) and "box" not in str(name).lower()
        }
        if len(found) > len(members) / 2 and (len(found) > 4 or announced or is_one is is_joint):
            return build(list(found.values()), next(iter(found.values())), tuple(found))  # type: ignore[operator]
    return None


def is_plain(joints: Any) -> bool:
    """Whether it is a list of objects that each hold a joint's values and no name."""
    plan = (
        _joint(tuple(joints[0])) if type(joints) is list and len(joints) > 4 and is_joint(joints[0]) else None
    )
    return plan is not None and not plan.label and not plan.position


def poses_of(lists: list[Any]) -> Pose | None:
    """Equally long plain lists as one pose whose values are an array with a row for each."""
    plan = _joint(tuple(lists[0][0]))
    if not plan or set(map(type, lists)) != {list} or len(set(map(len, lists))) > 1:
        return None
    try:
        values = np.fromiter(
            chain.from_iterable(map(itemgetter(*plan.keys), chain.from_iterable(lists))), float
        )
    except KeyError, TypeError, ValueError:
        return None
    return Pose(None, plan.fields, len(plan.fields), values.reshape(len(lists), -1))


def with_scores(pose: Pose, scores: Any) -> Pose:
    """Joins a pose of bare coordinates and the list of its scores beside it."""
    fits = isinstance(scores, list) and len(scores) * pose.width == len(pose.values)
    if not fits or pose.fields or pose.width > 3:
        return pose
    axes = (pose.values[axis :: pose.width] for axis in range(pose.width))
    return Pose(
        pose.labels,
        (*"xyz"[: pose.width], "score"),
        pose.width + 1,
        [*chain(*zip(*axes, scores, strict=True))],
    )


def _leading_labels(joints: Any) -> tuple[str, ...] | None:
    """The names of joints written as ``[name, x, y]``."""
    if not all(isinstance(joint, _LISTS) and len(joint) > 2 and _is_point(joint[1:]) for joint in joints):
        return None
    labels = [joint[0] for joint in joints]
    named = all(type(label) is str for label in labels) and len(set(labels)) == len(labels)
    return tuple(map(str, labels)) if named else None


def _is_axis(value: Any) -> bool:
    return isinstance(value, _LISTS) and len(value) > 1 and isinstance(value[0], _NUMBER)


@lru_cache(maxsize=64)
def _named_columns(keys: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...], list[Any]] | None:
    """An object whose keys are like a wide table's header."""
    if not 3 < len(keys) < 10_000 or not (joints := columns.joint_columns(tuple(map(str, keys)))):
        return None
    names, fields = whole_joints(joints)
    return (
        tuple(names),
        fields,
        [keys[joints[n][f]] if f in joints[n] else None for n in names for f in fields],
    )
