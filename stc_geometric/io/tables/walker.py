"""Finding the poses in JSON, with the plain values around each."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from stc_geometric.io.documents import LIST, OBJECT, Members, Stack
from stc_geometric.io.layouts import part_of
from stc_geometric.io.tables import columns
from stc_geometric.io.tables.poses import Pose, is_joint, is_plain, pose_of, poses_of, with_scores

MAX_DEPTH = 8
BATCH = 128
_POSES = re.compile(
    r"(multi)?(pose|body|hands?|world|normalized|[23]d)*"
    r"(keypoints?|landmarks?|joints?|kpts?|kps|points|poses?|skeleton|coordinates|coords)([23]d|xyn?|list)?"
)
FRAMES = re.compile(r"\w*frames?(data)?|sequence|timeline")
_ABOUT = re.compile(r"meta(data)?|\w*info|video|header|settings")
_NOT_POSES = re.compile(
    r"box|edge|connection|link|bone|colou?r|angle|matrix|camera|size|shape|score|conf|visib|handedness|rotation|names"
)
Path = tuple[int, ...]
Item = tuple[int, Any, dict[str, Any]]  # its number, itself and the plain values around it


class _Plan(NamedTuple):
    """What an object's keys say: those of the pose's parts, of its scores, and of facts about it."""

    parts: dict[str, str]
    scores: str | None
    about: list[str]


@lru_cache(maxsize=256)
def _plan(keys: tuple[str, ...]) -> _Plan:
    names = {key: columns.squeezed(str(key)) for key in keys}
    parts: dict[str, str] = {}
    # Of two keys for one part, the picture's landmarks come before the world's, and a full name before "pose".
    for key in sorted(
        keys, key=lambda key: ("world" in names[key], not re.search("keypoint|landmark", names[key]))
    ):
        part = part_of(str(key))
        if _POSES.fullmatch(names[key]):
            parts.setdefault("hand" if "hand" in names[key] else "body", key)
        elif part and re.fullmatch(
            r"(left|right|l|r|lh|rh|hands?|face|mesh|world|landmarks?|keypoints?|2d)+", names[key]
        ):
            parts.setdefault(part, key)
    scores = next(
        (k for k in keys if re.fullmatch(r"(keypoints?)?(scores?|conf(idence)?s?|visibility)", names[k])),
        None,
    )
    return _Plan(parts, scores, [key for key in keys if _ABOUT.fullmatch(names[key])])


class Walker:
    """Finds the poses. A path numbers the lists and objects that lead to one, and ``keys`` names those."""

    def __init__(self) -> None:
        self.rows: dict[Path, int] = {}
        self.paths: list[Path] = []
        self.contexts: list[dict[str, Any]] = []
        self.stacks: dict[tuple[Any, ...], tuple[Stack, list[int]]] = {}
        self.keys: dict[int, str] = {}
        self.depths: dict[str, int] = {}
        self.members: dict[str, int] = {}
        self.parts: set[str] = set()
        self.world = False

    def row(self, path: Path, context: dict[str, Any]) -> int:
        key = path
        while key and not key[-1]:  # a list of one pose stands for the pose
            key = key[:-1]
        row = self.rows.setdefault(key, len(self.paths))
        if row == len(self.paths):
            self.paths.append(path)
            self.contexts.append(context)
        elif len(path) > len(self.paths[row]):
            self.paths[row], self.contexts[row] = path, context
        return row

    def add(self, pose: Pose, part: str, path: Path, context: dict[str, Any]) -> None:
        stack, rows = self._stack(pose, part)
        stack.add(pose.values)
        rows.append(self.row(path, context))

    def _stack(self, pose: Pose, part: str) -> tuple[Stack, list[int]]:
        kind = (part, pose.labels, pose.fields, pose.width, len(pose.values))
        if kind not in self.stacks:
            self.stacks[kind] = Stack("joints"), []
        return self.stacks[kind]

    def walk(
        self, node: Any, path: Path, context: dict[str, Any], key: str = "", part: str | None = None
    ) -> bool:
        """Whether anything at or below ``node`` speaks of poses."""
        if len(path) > MAX_DEPTH:
            return False
        if type(node) is not dict and isinstance(node, LIST):
            if pose := pose_of(node, part is not None):
                self.add(pose, part or "body", path, context)
                return True
            return self._items(((at, item, context) for at, item in enumerate(node)), path, key, part)
        if type(node) is not dict and not isinstance(node, Members):
            return False
        keys = tuple(node)
        plan = _plan(keys) if len(keys) < 100 else _Plan({}, None, [])
        pose = (
            None
            if plan.parts and len(keys) < 10 and not _are_points(node)
            else pose_of(node, part is not None)
        )
        context = self._context(node, plan, context, len(path), bool(pose))
        if pose:
            self.add(pose, part or "body", path, context)
            return True
        found = False
        for name, member in plan.parts.items():
            found |= self._part(node, member, name, plan.scores, path, context)
        if found and any(not _is_empty(node[member]) for member in plan.parts.values()):
            return True
        nested = [
            name
            for name in keys
            if name not in plan.about[: len(keys) > 1] and not _NOT_POSES.search(str(name).lower())
        ]
        nested = [
            name for name in nested if FRAMES.fullmatch(columns.squeezed(str(name))) and is_nested(node[name])
        ] or nested
        if len(keys) > 1 and all(re.search(r"\d", str(name)) for name in keys[:9]):
            entries = (
                (self._member(name), node[name], {**context, f"#{len(path)}": name}) for name in nested
            )
            return self._items(entries, path, key, part)
        for name in nested:
            if is_nested(value := node[name]) and name not in plan.parts.values():
                inner = (*path, self._member(name))
                found |= self.walk(value, inner, {**context, f"#{len(path)}": name}, str(name), part)
        return found

    def _plain_frames(self, items: list[Item], path: Path) -> bool:
        """Takes many of the commonest frame at once: an object with one list of unnamed joints."""
        keys, depth = tuple(items[0][1]), len(path) + 1
        plan = _plan(keys)
        ((part, member),) = plan.parts.items()
        if not all(type(node) is dict and tuple(node) == keys for _, node, _ in items):
            return False
        if (pose := poses_of([node[member] for _, node, _ in items])) is None:
            return False
        stack, rows = self._stack(pose._replace(values=pose.values[0]), part)
        stack.extend(pose.values)
        for at, node, context in items:
            own = self._context(node, plan, context, depth) if len(keys) > 1 else context
            rows.append(self.row((*path, at), own))
        return True

    def _others(self, items: Iterator[Item], path: Path) -> Iterator[Item | None]:
        """The items that are no plain frames, and ``None`` for each batch that was."""
        for item in items:
            plan = _plan(tuple(item[1])) if type(item[1]) is dict and len(item[1]) < 10 else None
            member = next(iter(plan.parts.values())) if plan and len(plan.parts) == 1 else None
            if member and "orld" not in member and is_plain(item[1][member]):
                batch = [item, *islice(items, BATCH - 1)]
                yield from [None] if self._plain_frames(batch, path) else batch
            else:
                yield item

    def _member(self, name: str) -> int:
        return self.members.setdefault(name, len(self.members))

    def _items(self, items: Iterator[Item], path: Path, key: str, part: str | None) -> bool:
        found, empty = False, []
        for entry in self._others(items, path):
            if entry is None:
                found = True
                continue
            at, item, context = entry
            if self.walk(item, (*path, at), context, "", part):
                found = True
            elif item is None or isinstance(item, (*LIST, dict)):
                scalars = (
                    self._context(item, _Plan({}, None, []), context, len(path) + 1)
                    if type(item) is dict
                    else context
                )
                empty.append(((*path, at), scalars))
            elif not found and at > 8:
                return False
        if found:
            self.keys.setdefault(len(path), columns.squeezed(key))
            for place, scalars in empty:  # frames in which nobody was found
                self.row(place, scalars)
        return found

    def _part(
        self, node: Any, member: str, part: str, scores: str | None, path: Path, context: dict[str, Any]
    ) -> bool:
        value = node[member]
        if _is_empty(value):
            self.parts.add(part)
            self.row(path, context)
            return True
        pose = pose_of(value, True)
        if pose and scores:
            pose = with_scores(pose, node[scores])
        self.world |= "orld" in member
        if pose:
            self.add(pose, part, path, context)
        return bool(pose) or self.walk(value, path, context, member, part)

    def _context(
        self, node: Any, plan: _Plan, outer: dict[str, Any], depth: int, wide: bool = False
    ) -> dict[str, Any]:
        """The plain values of an object, which hold for every pose within it."""
        if len(node) >= 100 and not wide:
            return outer
        found = {name: value for name, value in node.items() if isinstance(value, str | int | float)}
        if wide:
            joints = columns.joint_columns(tuple(map(str, node)))
            used = {place for fields in joints.values() for place in fields.values()}
            found = {
                name: found[name] for place, name in enumerate(node) if place not in used and name in found
            }
        for name in plan.about:
            if isinstance(about := node[name], dict):
                found = {k: v for k, v in about.items() if isinstance(v, str | int | float)} | found
        for name in found:
            self.depths[name] = max(depth, self.depths.get(name, 0))
        return outer | found if found else outer


def is_nested(value: Any) -> bool:
    return isinstance(value, (*LIST, *OBJECT))


def _is_empty(value: Any) -> bool:
    return value is None or (is_nested(value) and not len(value))


def _are_points(node: Any) -> bool:
    """Whether keys such as ``left_hand`` name single joints."""
    return type(node) is dict and any(
        is_joint(value) or (type(value) is list and 1 < len(value) < 4 and isinstance(value[0], int | float))
        for name, value in node.items()
        if name in _plan(tuple(node)).parts.values()
    )
