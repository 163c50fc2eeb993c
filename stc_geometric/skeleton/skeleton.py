"""The graph of a body's joints."""

import operator
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stc_geometric.errors import InputError
from stc_geometric.files import PathLike, read_json
from stc_geometric.skeleton.layouts import LAYOUTS

Pairs = tuple[tuple[int, int], ...]


@dataclass(frozen=True, init=False, repr=False)
class Skeleton:
    """Named joints and the undirected edges between them. Loops and separate pieces are allowed.

    Args:
        joints: The joints' names, in the order of the V axis.
        edges: Pairs of 0-based joint indices.
        center: The joint that centripetal edges point to. Defaults to the graph's centre.
        mirror: Pairs of (left, right) joints that swap in a mirror image.

    Example:
        >>> Skeleton(["shoulder", "elbow", "wrist"], [(0, 1), (1, 2)], center=0).num_joints
        3
        >>> Skeleton.named("ntu25").joints[20]
        'spine_shoulder'
    """

    joints: tuple[str, ...]
    edges: Pairs
    center: int | None
    mirror: Pairs

    def __init__(
        self,
        joints: Iterable[str],
        edges: Iterable[Sequence[int]],
        center: int | None = None,
        mirror: Iterable[Sequence[int]] = (),
    ) -> None:
        names = tuple(joints)
        if isinstance(joints, str) or not names or not all(isinstance(name, str) for name in names):
            raise InputError(f"joints must be a list of one or more names, received {joints!r:.80}.")
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"joint names must be distinct, but {repeated[0]!r} is repeated.")
        object.__setattr__(self, "joints", names)
        object.__setattr__(self, "edges", self._pairs(edges, "edges"))
        object.__setattr__(self, "center", None if center is None else self._index(center, "center"))
        object.__setattr__(self, "mirror", self._pairs(mirror, "mirror"))
        if len({joint for pair in self.mirror for joint in pair}) != 2 * len(self.mirror):
            raise InputError("mirror lists a joint more than once.")

    def _index(self, value: Any, field: str) -> int:
        if not hasattr(value, "__index__") or not 0 <= operator.index(value) < self.num_joints:
            raise InputError(
                f"{field}: expected a joint index from 0 to {self.num_joints - 1}, received {value!r}."
            )
        return operator.index(value)

    def _pairs(self, pairs: Iterable[Sequence[int]], field: str) -> Pairs:
        try:
            rows = [(first, second) for first, second in pairs]
        except TypeError, ValueError:
            raise InputError(f"{field} must be a list of index pairs, such as [[0, 1], [1, 2]].") from None
        return tuple((self._index(first, field), self._index(second, field)) for first, second in rows)

    @staticmethod
    @cache
    def named(name: str) -> Skeleton:
        """Returns a built-in layout, such as ``"ntu25"`` or ``"coco17"``."""
        if name.lower() not in LAYOUTS:
            raise InputError(f"unknown skeleton {name!r}. Use a .json file or one of: {', '.join(LAYOUTS)}.")
        joints, parents = LAYOUTS[name.lower()]
        edges = [(joint, parent) for joint, parent in enumerate(parents) if parent >= 0]
        mirror = [
            (index, joints.index(joint.replace("left_", "right_")))
            for index, joint in enumerate(joints)
            if joint.startswith("left_")
        ]
        return Skeleton(joints, edges, parents.index(-1), mirror)

    @staticmethod
    def resolve(skeleton: Skeleton | PathLike) -> Skeleton:
        """Accepts a skeleton, a layout's name, or the path of a JSON file in the form of :meth:`to_dict`."""
        if isinstance(skeleton, Skeleton):
            return skeleton
        path = Path(skeleton)
        if path.suffix.lower() != ".json":
            return Skeleton.named(str(skeleton))
        fields = read_json(path)
        try:
            return Skeleton.from_dict(fields)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    @staticmethod
    def from_dict(fields: Any) -> Skeleton:
        """The inverse of :meth:`to_dict`. ``center`` and ``mirror`` are optional."""
        if (
            not isinstance(fields, dict)
            or not isinstance(fields.get("joints"), list)
            or "edges" not in fields
        ):
            raise InputError('a skeleton has the form {"joints": [names], "edges": [[i, j], ...]}.')
        return Skeleton(fields["joints"], fields["edges"], fields.get("center"), fields.get("mirror") or ())

    def to_dict(self) -> dict[str, Any]:
        """Returns ``joints``, ``edges``, ``center`` and ``mirror`` as plain JSON values."""
        return {
            "joints": list(self.joints),
            "edges": [list(edge) for edge in self.edges],
            "center": self.center,
            "mirror": [list(pair) for pair in self.mirror],
        }

    @property
    def name(self) -> str | None:
        """The name of the built-in layout that this skeleton equals, if any."""
        return next((name for name in LAYOUTS if Skeleton.named(name) == self), None)

    @property
    def num_joints(self) -> int:
        """V, the number of joints."""
        return len(self.joints)

    @property
    def edge_index(self) -> Tensor:
        """Each edge once in both directions, as PyG's ``[2, E]`` tensor."""
        pairs = sorted({*self.edges, *((second, first) for first, second in self.edges)})
        return torch.tensor(pairs, dtype=torch.long).view(-1, 2).t().contiguous()

    def __repr__(self) -> str:
        if name := self.name:
            return f"Skeleton.named({name!r})"
        return f"Skeleton({self.joints}, {self.edges}, center={self.center}, mirror={self.mirror})"
