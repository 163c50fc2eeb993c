"""One skeleton clip as a PyG graph, and clips as padded tensors."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor
from torch_geometric.data import Data

from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.skeleton import Skeleton

_first_of_batch: ContextVar[str] = ContextVar("first_of_batch")


class SkeletonData(Data):
    """A clip whose joints are the nodes of a PyG graph.

    ``x`` batches along its joint axis, so ``DataLoader`` builds a true disjoint union with a ``batch`` vector.
    A missing joint has coordinates 0 and score 0; an absent person has only missing joints. A joint that is given
    as NaN becomes a missing one.

    Args:
        x: Coordinates, ``[M, T, V, C]``: people, frames, joints, channels.
        score: Confidence, ``[M, T, V]``. Without it, a joint is missing where all its channels are 0.
        y: The class index.
        skeleton: The layout of the V axis, or its name. It also sets ``edge_index``.
        **kwargs: Further attributes, as for :class:`torch_geometric.data.Data`.

    Example:
        >>> clip = SkeletonData(x=torch.ones(1, 30, 17, 2), skeleton="coco17")
        >>> clip.num_people, clip.num_frames, clip.num_nodes, clip.num_edges
        (1, 30, 17, 32)
    """

    def __init__(
        self,
        x: Tensor | None = None,
        score: Tensor | None = None,
        y: Tensor | int | None = None,
        skeleton: Skeleton | str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(x=x, y=torch.tensor([y]) if isinstance(y, int) else y, **kwargs)
        if score is not None:
            self._store.score = score
        if skeleton is not None:
            self._store.skeleton = Skeleton.resolve(skeleton)
            if "edge_index" not in kwargs:
                self.edge_index = self._store.skeleton.edge_index
        if x is not None:
            self._check_shapes()
            if not all(_surely_finite(part) for part in (x, score) if part is not None):
                self.x, cleaned = Clips.of(x, score)
                if score is not None:
                    self._store.score = cleaned

    def _check_shapes(self) -> None:
        shape = list(self.x.shape)
        if len(shape) != 4:
            raise InputError(
                f"expected x as [M, T, V, C] (people, frames, joints, channels), received {shape}."
            )
        if self.score is not None and list(self.score.shape) != shape[:3]:
            raise InputError(f"expected score as [M, T, V] = {shape[:3]}, received {list(self.score.shape)}.")
        if self.skeleton is not None and shape[2] != self.skeleton.num_joints:
            raise InputError(
                f"expected x as [M, T, V, C] with V = {self.skeleton.num_joints} joints, received {shape}."
            )

    @property
    def score(self) -> Tensor | None:
        """Confidence per joint, ``[M, T, V]``, if the source has any."""
        return self._store.get("score")

    @score.setter
    def score(self, value: Tensor | None) -> None:
        self._store.score = value

    @property
    def skeleton(self) -> Skeleton | None:
        """The layout of the V axis, if known."""
        return self._store.get("skeleton")

    @skeleton.setter
    def skeleton(self, value: Skeleton | None) -> None:
        self._store.skeleton = value

    @property
    def facts(self) -> Facts:
        """What is known about the clip: its frame rate, picture, units and source."""
        return self._store.get("facts") or Facts()

    @facts.setter
    def facts(self, value: Facts) -> None:
        self._store.facts = value

    @property
    def num_people(self) -> int:
        """M, the number of person slots."""
        return self.x.size(0)

    @property
    def num_frames(self) -> int:
        """T, the number of frames."""
        return self.x.size(1)

    def __cat_dim__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key == "x":
            return -2
        if key == "score":
            return -1
        return super().__cat_dim__(key, value, *args, **kwargs)

    # PyG's collate has no hook that sees two clips. It shows the first to stores_as, and then each to __inc__.

    def stores_as(self, data: Self) -> Self:
        _first_of_batch.set(data._form())
        return super().stores_as(data)

    def __inc__(self, key: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        if key == "x" and args and (first := _first_of_batch.get(form := self._form())) != form:
            raise InputError(
                f"the clips of a batch must be alike, but one has {first} and another {form}. "
                "Transform them first, as with Pipeline([SelectPeople(2), Resample(32)])."
            )
        return super().__inc__(key, value, *args, **kwargs)

    def _form(self) -> str:
        """What the clips of a batch must share."""
        if not isinstance(self.x, Tensor) or self.x.dim() != 4:
            return "no x [M, T, V, C]"
        people, frames, _, channels = self.x.shape
        return f"M = {people}, T = {frames}, C = {channels} and {'no' if self.score is None else 'a'} score"


def _surely_finite(values: Tensor) -> bool:
    """Reading a value on another device would make the host wait."""
    return not isinstance(values, Tensor) or (values.is_cpu and bool(values.sum().isfinite()))


class Clips(NamedTuple):
    """Clips padded with missing joints to one size: ``x [N, M, T, V, C]`` and ``score [N, M, T, V]``."""

    x: Tensor
    score: Tensor

    @staticmethod
    def of(x: Tensor, score: Tensor | None = None) -> Clips:
        """Makes both tensors agree on what is missing: NaN, a score of 0 or less, or all-zero coordinates."""
        if score is None:
            score = (x != 0).any(-1).to(x.dtype)
        seen = (score > 0) & x.isfinite().all(-1)
        return Clips(torch.where(seen[..., None], x, 0), torch.where(seen, score.to(x.dtype), 0))

    @staticmethod
    def pad(clips: Sequence[SkeletonData]) -> Clips:
        """Stacks clips that may differ in people and frames."""
        people = max(clip.num_people for clip in clips)
        frames = max(clip.num_frames for clip in clips)
        first = clips[0].x
        x = first.new_zeros(len(clips), max(people, 1), max(frames, 1), *first.shape[2:], dtype=torch.float32)
        score = x.new_zeros(x.shape[:-1])
        for row, clip in enumerate(clips):
            part = (row, slice(clip.num_people), slice(clip.num_frames))
            x[part], score[part] = Clips.of(clip.x, clip.score)
        return Clips(x, score)

    def to(self, device: torch.device | str) -> Clips:
        """Moves both tensors to ``device``."""
        return Clips(self.x.to(device, non_blocking=True), self.score.to(device, non_blocking=True))
