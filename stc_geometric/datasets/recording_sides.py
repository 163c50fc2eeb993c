"""Putting whole recordings on the sides of a split."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from stc_geometric.datasets.folder_layout import listed
from stc_geometric.datasets.holdout import assign_folds, hold_out
from stc_geometric.datasets.sides import Choice, Sides
from stc_geometric.datasets.store import Store
from stc_geometric.errors import InputError
from stc_geometric.progress import logger


class RecordingSides(Sides):
    """Recordings are grouped as clips are. ``spans`` has the class of each span of each recording."""

    noun = "recording"

    def __init__(self, root: Path, store: Store, choice: Choice, spans: Sequence[Sequence[str]]) -> None:
        self._spans = spans
        super().__init__(root, store, choice)

    def _chosen(self) -> np.ndarray:
        """Each span counts as a clip of its recording's group, and so does a recording that is all background."""
        choice, groups = self._choice, int(self._groups.max()) + 1
        if len(self._ids) == 1:
            raise InputError(
                f"{self._root}: it has only one recording, and a test needs another, since neighbouring frames are "
                "nearly alike. Add one, or cut this one in two and put the parts into train/ and test/."
            )
        if groups < (choice.folds if choice.fold else 2):
            purpose = f"{choice.folds} folds" if choice.fold else "a test"
            raise InputError(
                f"{self._root}: it has too few separate recordings for {purpose}. "
                f"{self.grouping} Add some, or say with --group which recordings belong together."
            )
        rows, names = zip(
            *((row, name) for row, own in enumerate(self._spans) for name in own or [""]), strict=True
        )
        spans = (
            np.unique(names, return_inverse=True)[1],
            [self._store.content_hashes[row] for row in rows],
            self._groups[list(rows)].tolist(),
        )
        test = np.zeros(len(self._ids), bool)
        if choice.fold is None:
            test[list(rows)] = hold_out(*spans, choice.test_fraction, choice.seed)
        else:
            test[list(rows)] = assign_folds(*spans, choice.folds, choice.seed) == choice.fold
        self.grouping += (
            f" Whole recordings are held out, {test.sum():,} of {len(test):,}, "
            "chosen so that each class has about its share of spans on both sides."
        )
        return np.where(test, "test", "train")

    def _rescue(self, sides: np.ndarray, lost: np.ndarray, later: np.ndarray) -> None:
        """Keeps the only take, if the user has cut it in two."""
        near = lost & ~self._kin.overlapping(later)
        sides[near] = "train"
        self.grouping = (
            "Training and test recordings are parts of one take, so the score is higher than a new one's."
        )

    def _check(self, held_out: bool) -> None:
        trained, tested, every = (
            {name for row in np.flatnonzero(rows).tolist() for name in self._spans[row]}
            for rows in (self.of == "train", self.of == "test", self.of != "")
        )
        if not trained:
            raise InputError(
                f"{self._root}: it has no labelled recording to train on, apart from any copies of test recordings."
            )
        if not tested and held_out:
            raise InputError(
                f"{self._root}: no labelled recording can be held out, since training needs each of them for a class. "
                "Record each class twice or more, or make train/ and test/ folders."
            )
        if unseen := sorted(every - trained):
            problem = f"{self._root}: these classes are in no training recording: {listed(unseen)}."
            if not held_out:
                raise InputError(f"{problem} Add some, and spell each class alike in all splits.")
            logger.warning(f"{problem} All their spans fall in this fold.")
        if untested := sorted(trained - tested):
            logger.warning(
                f"These classes are in no test recording, so no score covers them: {listed(untested)}."
            )
