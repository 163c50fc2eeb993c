"""JSON records as rows of poses. Each list around the poses counts clips, frames or people."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.io import limits
from stc_geometric.io.documents import LIST, OBJECT
from stc_geometric.io.formats.format import Request
from stc_geometric.io.layouts import by_count
from stc_geometric.io.source import notify
from stc_geometric.io.tables import columns
from stc_geometric.io.tables.joints import Joints, bare_joints, named_joints, unclear, unflatten
from stc_geometric.io.tables.poses import is_joint
from stc_geometric.io.tables.rows import Rows, rows_of
from stc_geometric.io.tables.table import Table
from stc_geometric.io.tables.walker import FRAMES, Walker, is_nested

FEW = 6  # a list of poses no longer than this, within another list, holds people
_PEOPLE = re.compile(r"people|persons?|bodies|instances|detections|hands|skeletons|tracks|players|humans")
_SIZES = {"body": 33, "left_hand": 21, "right_hand": 21, "face": 468}


def as_table(document: Any) -> Table | None:
    """The table that flat records are, in any of the ways that pandas writes one."""
    if isinstance(document, OBJECT):
        if isinstance(names := document.get("columns"), list) and isinstance(document.get("data"), LIST):
            return Table(
                list(map(str, names)), [list(cells) for cells in zip(*document["data"], strict=True)]
            )
        names = tuple(map(str, document))
        if len(names) < 10_000 and (
            columns.joint_columns(names) or (columns.field_columns(names) and len(names) > 3)
        ):
            cells = [
                list(value.values() if isinstance(value, OBJECT) else value)
                for value in document.values()
                if is_nested(value)
            ]
            if (
                len(cells) == len(names)
                and len({len(c) for c in cells}) == 1
                and not any(map(is_nested, cells[-1][:1]))
            ):
                return Table(names, cells) if columns.joint_columns(names) or _is_timed(names) else None
        inner = [value for value in document.values() if isinstance(value, LIST)] if len(names) < 16 else []
        return as_table(inner[0]) if len(inner) == 1 else None
    if not (
        isinstance(document, LIST)
        and len(document)
        and is_joint(first := document[0])
        and _is_timed(tuple(first))
    ):
        return None
    found: dict[str, list[Any]] = {name: [] for name, value in first.items() if not is_nested(value)}
    for record in document:
        for name, column in found.items():
            column.append(record.get(name))
    return Table(list(found), list(found.values()))


def _is_timed(names: tuple[str, ...]) -> bool:
    return any(columns.rank(str(name), role) is not None for name in names for role in ("frame", "time"))


def rows_in(document: Any, request: Request, announced: bool = False) -> Rows:
    if (table := as_table(document)) is not None:
        return rows_of(table, request)
    walker = Walker()
    if not walker.walk(document, (), {}, part="body" if announced else None):
        raise InputError(
            'it holds no poses in a known form. Save each frame as {"keypoints": [{"x": ..., "y": ...}, ...]}.'
        )
    depth = max(map(len, walker.paths))
    paths = np.array([path + (-1,) * (depth - len(path)) for path in walker.paths]).reshape(
        len(walker.paths), depth
    )
    levels = _levels(walker, paths)
    order = np.lexsort(paths.T[::-1]) if depth else np.arange(len(paths))
    if levels.time is not None:
        order = order[paths[order, levels.time] >= 0]
    place = np.full(len(paths), -1)
    place[order] = np.arange(len(order))
    contexts = [walker.contexts[row] for row in order.tolist()]
    table, hints = _table(walker, levels, paths[order], contexts)
    joints = _joints(walker, place, len(order), request)
    return Rows(
        joints,
        table,
        range(len(table.names)),
        hints,
        facts=_facts(contexts[0], walker.world and joints.x.shape[-1] == 3),
    )


def is_one_frame(document: Any) -> bool:
    """Whether it holds a frame's few poses rather than a series of frames."""
    walker = Walker()
    if as_table(document) is not None or not walker.walk(document, (), {}) or len(walker.paths) > FEW:
        return False
    if not any(walker.paths):
        return not walker.keys or (
            isinstance(document, OBJECT) and not FRAMES.fullmatch(walker.keys[min(walker.keys)])
        )
    timed = any(_is_timed((name,)) and depth for name, depth in walker.depths.items())
    return (
        isinstance(document, OBJECT)
        and not timed
        and not any(map(FRAMES.fullmatch, walker.keys.values()))
        and (not all(re.search(r"\d", str(name)) for name in document))
    )


class _Levels(NamedTuple):
    """The places in a path that count clips, frames and people."""

    clips: list[int]
    time: int | None
    people: list[int]


def _levels(walker: Walker, paths: np.ndarray) -> _Levels:
    varying = [depth for depth in range(paths.shape[1]) if len(set(paths[:, depth].tolist()) - {-1}) > 1]

    def has(role: str, depth: int) -> bool:
        """Whether the items of a level have a field for the role."""
        return any(
            at == depth + 1 and columns.rank(str(name), role) is not None
            for name, at in walker.depths.items()
        )

    def counts_people(depth: int, innermost: bool) -> bool:
        key = walker.keys.get(depth, "")
        if FRAMES.fullmatch(key) or has("frame", depth) or has("time", depth):
            return False
        if _PEOPLE.fullmatch(key):
            return True
        if not innermost:
            return any(
                at == depth + 1 and columns.rank(str(n), "person") == 0 for n, at in walker.depths.items()
            )
        framed = any(has("frame", outer) for outer in range(depth))
        return framed or (depth > varying[0] and len(np.unique(paths[:, depth])) <= FEW + 1)

    people: list[int] = []
    while varying and counts_people(varying[-1], not people):
        people.append(varying.pop())
    time = varying.pop() if varying else None
    people += [depth for depth in varying if counts_people(depth, False)]
    return _Levels([depth for depth in varying if depth not in people], time, people)


def _table(
    walker: Walker, levels: _Levels, paths: np.ndarray, contexts: list[dict[str, Any]]
) -> tuple[Table, dict[str, list[int]]]:
    """The records' plain values as columns, and a column for each level that no field stands for."""
    names = list(
        dict.fromkeys(name for context in contexts for name in context if not str(name).startswith("#"))
    )
    if levels.time is not None:  # the date of a whole clip times no frame
        names = [name for name in names if not _is_timed((name,)) or walker.depths[name] > levels.time]
    limits.check(len(names), limits.MAX_JOINTS, "different fields")
    found = {str(name): [context.get(name) for context in contexts] for name in names}
    hints: dict[str, list[int]] = defaultdict(list)

    def add(role: str, depths: list[int], by_key: bool = True) -> None:
        parts = [
            [
                c.get(f"#{depth}", at) if by_key else at
                for c, at in zip(contexts, paths[:, depth].tolist(), strict=True)
            ]
            for depth in depths
        ]
        hints[role].append(len(found))
        found[f"({role})"] = (
            ["/".join(map(str, row)) for row in zip(*parts, strict=True)] if parts else [0] * len(paths)
        )

    def keys(depth: int) -> list[str]:
        return [str(context[f"#{depth}"]) for context in contexts[:99] if f"#{depth}" in context]

    numbered = (
        levels.time is not None
        and keys(levels.time)
        and all(re.search(r"\d", key) for key in keys(levels.time))
    )
    if numbered or levels.people:
        add("frame", [] if levels.time is None else [levels.time], bool(numbered))
    if outer := [depth for depth in levels.people if keys(depth) or depth < (levels.time or 0)]:
        add("person", outer)
    if levels.clips:
        add("clip", levels.clips)
        if keys(levels.clips[0]) and not any(re.search(r"\d", key) for key in keys(levels.clips[0])):
            add("label", levels.clips[:1])
    return Table(list(found), list(found.values()), lambda row: f"record {row + 1}"), hints


def _joints(walker: Walker, place: np.ndarray, count: int, request: Request) -> Joints:
    """Joins the parts of each pose. Scripts leave out the parts and joints that they do not trust."""
    stacks = walker.stacks
    parts = {kind[0] for kind in stacks}
    if "hand" in parts and len(parts) > 1:
        notify(
            "These files do not say which hand is which, so only the body is read. Save left_hand and right_hand."
        )
        stacks = {kind: stack for kind, stack in stacks.items() if kind[0] != "hand"}
    absent = walker.parts & {"left_hand", "right_hand", "face"} - parts
    several = bool(absent or parts - {"body", "hand"})
    blocks, labels = [], dict[str, int]()
    for (part, names, fields, width, size), (stack, rows) in stacks.items():
        values = stack.array(size)
        if not width and several and size % _SIZES[part] == 0:
            width = size // _SIZES[part]
        points = values.reshape(len(values), -1, width) if width else unflatten(values, *request)
        if points is None:
            raise unclear(values, request.skeleton)
        own = [
            f"{part}_{name}" if several and part != "body" else str(name)
            for name in names or range(points.shape[1])
        ]
        blocks.append((points, fields, place[rows], [labels.setdefault(name, len(labels)) for name in own]))
    if not blocks:
        return Joints(np.zeros((count, 0, 2)), np.zeros((count, 0)), None, False)
    if len(
        sizes := {
            (kind[0], block[0].shape[1]) for kind, block in zip(stacks, blocks, strict=True) if not kind[1]
        }
    ) > len({part for part, _ in sizes}):
        counts = sorted(size for _, size in sizes)
        raise InputError(f"its poses have between {counts[0]} and {counts[-1]} joints. Export it again.")
    for part in sorted(absent):
        labels |= {f"{part}_{joint}": len(labels) + joint for joint in range(_SIZES[part])}
    limits.check(len(labels), limits.MAX_JOINTS, "joints")
    named = [fields for _, fields, _, _ in blocks if fields]
    fields = columns.fields_among({field for fields in named for field in fields}) if named else None
    width = len(fields) if fields else max(block[0].shape[2] for block in blocks)
    limits.check_shape(1, count, len(labels), width)
    if len(blocks) == 1 and not absent and np.array_equal(blocks[0][2], np.arange(count)):
        points = blocks[0][0]
    else:
        points = np.full((count, len(labels), width), np.nan)
        for values, own_fields, poses, places in blocks:
            for at, name in enumerate(own_fields or range(min(values.shape[2], width))):
                if fields is None or name in fields or not own_fields:
                    channel = fields.index(name) if fields and own_fields else at
                    points[poses[poses >= 0, None], places, channel] = values[poses >= 0, :, at]
    unnamed = not several and not any(kind[1] for kind in stacks)
    if fields is None:
        return bare_joints(points, *request, None if unnamed else list(labels))
    joints = named_joints(points, fields, list(labels), request.skeleton)
    if joints.skeleton is None and joints.x.shape[1:] == (
        17,
        2,
    ):  # MoveNet, or another estimator of COCO's joints
        return joints._replace(skeleton=by_count(17, "coco17"), guessed=True)
    return joints


def _facts(context: dict[str, Any], world: bool) -> Facts:
    known = {
        columns.squeezed(str(name)): value
        for name, value in context.items()
        if isinstance(value, int | float) and value > 0
    }

    def first(pattern: str) -> Any:
        return next(
            (
                value
                for name, value in known.items()
                if re.fullmatch(f"(video|image|frame|img)?({pattern})", name)
            ),
            None,
        )

    fps, width, height = first("fps|framerate"), first("width"), first("height")
    size = (int(width), int(height)) if width and height and min(width, height) > 16 else None
    return Facts(
        fps=fps and float(fps), image_size=size, units="world" if world else None, up=1 if world else None
    )


def holds_poses(document: Any) -> bool:
    """Whether it seems to. One list of a few numbers may be anything."""
    if as_table(document) is not None:
        return True
    walker = Walker()
    walker.walk(document, (), {})
    kinds = walker.stacks.items()
    return bool(walker.parts) or any(
        width or (size > 32 and len(rows) > 1) for (*_, width, size), (_, rows) in kinds
    )
