"""Which clips each step sees."""

from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.datasets import SkeletonDataset
from stc_geometric.recipes import Recipe


def derived_seed(*parts: int) -> int:
    """A seed that depends on all ``parts``, such as the run's seed and the step."""
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


class Examples(Protocol):
    """What a run learns from: clips, or windows of recordings. ``labels`` has a class for each, to balance by."""

    labels: Tensor

    @property
    def sample_ids(self) -> list[str]:
        """Names each example."""

    def draw(self, rows: Tensor) -> tuple[Clips, Tensor]:
        """Raw clips, and the class of each, ``[N]``, or of each of their frames, ``[N, T]``."""


class WholeClips:
    """The clips of a dataset as :class:`Examples`."""

    def __init__(self, dataset: SkeletonDataset) -> None:
        self._dataset, self.labels, self.sample_ids = dataset, dataset.labels, dataset.sample_ids

    def draw(self, rows: Tensor) -> tuple[Clips, Tensor]:
        """The clips and their labels."""
        return self._dataset.padded(rows), self.labels[rows]


class Sampler:
    """Shuffles the training set into full batches. The few clips left over differ from epoch to epoch."""

    def __init__(self, labels: Tensor, recipe: Recipe, seed: int) -> None:
        counts = labels.bincount()
        showings = torch.full_like(labels, recipe.repeats)
        if recipe.balance:  # the square root is midway between equal clips and equal classes
            showings *= (counts.max() / counts[labels]).sqrt().round().long()
        self._rows = torch.arange(len(labels)).repeat_interleave(showings)
        self._seed = seed
        self.batch_size = min(recipe.batch_size, len(self._rows))
        self.steps = len(self._rows) // self.batch_size

    def epoch(self, number: int) -> Tensor:
        """The clips of one epoch, ``[steps, batch_size]``."""
        generator = torch.Generator().manual_seed(derived_seed(self._seed, number))
        order = torch.randperm(len(self._rows), generator=generator)[: self.steps * self.batch_size]
        return self._rows[order].view(self.steps, self.batch_size)
