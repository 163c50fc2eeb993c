"""What a model remembers of the clips that it was trained on."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

if TYPE_CHECKING:
    from stc_geometric.datasets.base import SkeletonDataset


def _keys(hashes: Iterable[str]) -> np.ndarray:
    return np.array([int(digest[:15], 16) for digest in hashes], np.int64)


@dataclass(frozen=True, eq=False)
class Footprint:
    """Digests that recognise clips. ``a | b`` recognises those of both."""

    contents: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))

    @staticmethod
    def of_hashes(content_hashes: Iterable[str]) -> Footprint:
        """Recognises exact copies of the clips with these ``content_hashes``."""
        return Footprint(np.unique(_keys(content_hashes)))

    def __or__(self, other: Footprint) -> Footprint:
        return Footprint(np.union1d(self.contents, other.contents))

    def __bool__(self) -> bool:
        return bool(len(self.contents))

    def covers(self, dataset: SkeletonDataset) -> np.ndarray:
        """Marks the clips of ``dataset`` that it recognises."""
        return np.isin(_keys(dataset.content_hashes), self.contents)

    def to_tensors(self) -> dict[str, Tensor]:
        """What a file stores."""
        return {"contents": torch.from_numpy(self.contents)}

    @staticmethod
    def from_tensors(tensors: dict[str, Tensor]) -> Footprint:
        """The inverse of :meth:`to_tensors`. No tensors give an empty footprint."""
        return Footprint(**{name: tensor.numpy() for name, tensor in tensors.items()})
