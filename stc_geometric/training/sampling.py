"""Which clips each step sees."""

import numpy as np
import torch
from torch import Tensor

from stc_geometric.recipes import Recipe


def derived_seed(*parts: int) -> int:
    """A seed that depends on all ``parts``, such as the run's seed and the step."""
    return int(np.random.SeedSequence(parts).generate_state(1)[0])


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
