"""What a model remembers of the clips that it was trained on."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from stc_geometric.datasets.matching import END, LOOK
from stc_geometric.errors import InputError

if TYPE_CHECKING:
    from stc_geometric.datasets.base import SkeletonDataset

_TABLES = {"contents": np.dtype("<i8"), "steps": np.dtype("<i8"), "looks": LOOK, "starts": END, "ends": END}


def content_keys(content_hashes: Iterable[str]) -> np.ndarray:
    """60 bits of each hash."""
    return np.array([int(digest[:15], 16) for digest in content_hashes], "<i8")


@dataclass(frozen=True, eq=False)
class Footprint:
    """Recognises clips, their near copies and the other parts of their videos. It holds no names or coordinates.

    ``dataset.footprint()`` makes one, ``Footprint()`` is empty, and ``a | b`` recognises the clips of both.
    """

    tables: dict[str, np.ndarray] = field(default_factory=dict)

    @staticmethod
    def of_hashes(content_hashes: Iterable[str]) -> Footprint:
        """Recognises the clips with these ``content_hashes`` only by their exact values."""
        return Footprint() | Footprint({"contents": content_keys(content_hashes)})

    def __getitem__(self, name: str) -> np.ndarray:
        return self.tables.get(name, np.zeros(0, _TABLES[name]))

    def __or__(self, other: Footprint) -> Footprint:
        tables = {}
        for name, kind in _TABLES.items():  # sorted, which also hides the clips' order
            rows = np.concatenate([self[name], other[name]]).view(f"V{kind.itemsize}")
            tables[name] = np.unique(rows).view(kind)
        return Footprint(tables)

    def __bool__(self) -> bool:
        return bool(len(self["contents"]))

    def covers(self, dataset: SkeletonDataset) -> np.ndarray:
        """Marks the clips of ``dataset`` that it recognises, and those that share a video with such a clip.

        A benchmark has its own protocol, so of its clips only exact copies are marked.
        """
        known = np.isin(content_keys(dataset.store.content_hashes), self["contents"])
        if self and (kinship := dataset.store.kinship):
            groups = kinship.groups()
            known = np.isin(groups, groups[known | kinship.matches(self)])
        return known[dataset.rows]

    def to_tensors(self) -> dict[str, Tensor]:
        """What a file stores."""
        return {name: torch.tensor(rows.view(np.uint8)) for name, rows in self.tables.items() if len(rows)}

    @staticmethod
    def from_tensors(tensors: dict[str, Tensor]) -> Footprint:
        """The inverse of :meth:`to_tensors`. No tensors give an empty footprint."""
        try:
            return Footprint(
                {name: part.numpy().ravel().view(_TABLES[name]) for name, part in tensors.items()}
            )
        except KeyError, ValueError, TypeError:
            raise InputError("its record of the training clips is damaged. Copy the file again.") from None
