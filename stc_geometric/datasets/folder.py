"""A user's own clips, in a folder per class."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from stc_geometric.data import SkeletonData
from stc_geometric.datasets.base import Filter, SkeletonDataset, Transform
from stc_geometric.datasets.folder_layout import EXPECTED, Place, listed, place_clips
from stc_geometric.datasets.holdout import assign_folds, hold_out
from stc_geometric.datasets.processing import Catalog, Entry
from stc_geometric.datasets.table import Splits
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.files import PathLike
from stc_geometric.io import clip_files, find_clips, read
from stc_geometric.io.ntu import select_actors
from stc_geometric.progress import logger
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton


def _files_of(clip: Path) -> list[Path]:
    try:
        return clip_files(clip)
    except InputError:
        return [clip]  # reading it fails too, and is reported with all other bad clips


def _load(path: Path, skeleton: Skeleton | None) -> SkeletonData:
    data = read(path, skeleton)
    return select_actors(data) if data.format == "ntu" else data


class SkeletonFolder(SkeletonDataset):
    """Clips in ``root/<class>/`` or ``root/{train,val,test}/<class>/``, in any format that ``read`` knows.

    Without a ``test/`` folder, ``val/`` is the test split. With neither, test clips are held out by class,
    and ``held_out`` is true. Copies of one clip, and the clips of one group, never fall on both sides.
    A clip's ``sample_id`` is its path from ``root``.

    Args:
        root: The folder.
        split: ``"train"``, ``"val"``, ``"test"``, or None for all clips.
        skeleton: The joints' layout, as for :func:`~stc_geometric.io.read`. By default, that of most clips.
        classes: The classes in the order of their labels, such as those of a trained model. The folder may
            lack some of them. By default, the class folders in alphabetical order.
        test_fraction: The share of each class to hold out.
        fold: Test on this part, from 1 to ``folds``, instead of holding out ``test_fraction``.
        folds: The number of parts in cross-validation.
        group: A regular expression whose match in a ``sample_id`` (its first group, if it has any) names the
            subject or video.
        split_seed: Seeds the choice of test clips.
        reading: What the files do not say about themselves.

    Example:
        >>> import tempfile
        >>> from stc_geometric.datasets import write_synthetic_actions
        >>> root = write_synthetic_actions(tempfile.mkdtemp(), clips_per_class=5) / "train"
        >>> train, test = SkeletonFolder(root, "train"), SkeletonFolder(root, "test")
        >>> len(train), len(test), train.classes[:2]
        (24, 6, ['bow', 'clap'])
    """

    name = "folder"
    split_names = ("train", "val", "test")
    processed_folder = ".stc_geometric"  # hidden, so it is never taken for a class
    outlives_raw_files = False  # deleting one's clips changes the dataset

    def __init__(
        self,
        root: PathLike,
        split: str | None = None,
        skeleton: Skeleton | PathLike | None = None,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        pre_filter: Filter | None = None,
        force_reload: bool = False,
        log: bool = True,
        *,
        classes: Sequence[str] | None = None,
        test_fraction: float = 0.2,
        fold: int | None = None,
        folds: int = 5,
        group: str | None = None,
        split_seed: int = 0,
        reading: Reading | None = None,
    ) -> None:
        if not 0 < test_fraction < 1:
            raise InputError(f"the test fraction must lie between 0 and 1, received {test_fraction}.")
        if fold is not None and not (folds >= 2 and 1 <= fold <= folds):
            raise InputError(f"expected 2 or more folds and a fold from 1 to {folds}, received fold {fold}.")
        try:
            self._group = None if group is None else re.compile(group)
        except re.error as error:
            raise InputError(f"the group {group!r} is not a regular expression ({error}).") from None
        self._test_fraction, self._fold, self._folds, self._seed = test_fraction, fold, folds, split_seed
        self._skeleton = None if skeleton is None else Skeleton.resolve(skeleton)
        self._skeleton_file = Path(skeleton).resolve() if isinstance(skeleton, str | Path) else None
        self._reading = reading or Reading()
        self._classes = None if classes is None else list(classes)
        super().__init__(root, split, transform, pre_transform, pre_filter, force_reload, log)
        self._report_conflicts()

    def cache_key(self) -> Any:
        return [self._skeleton and self._skeleton.to_dict(), self._classes, self._reading.to_dict()]

    def how_to_obtain(self) -> str:
        return f"no clips were found in class folders. {EXPECTED}"

    @cached_property
    def _places(self) -> dict[Path, Place]:
        if not self.path.is_dir():
            cause = "it is a file, not a folder" if self.path.exists() else "no such folder"
            raise MissingDataError(f"{self.path}: {cause}. {EXPECTED}")
        clips = [clip for clip in find_clips(self.path) if clip != self._skeleton_file]
        runs = {path for path in {clip.parent for clip in clips} if any(path.glob("*.safetensors"))}
        clips = [clip for clip in clips if clip.parent not in runs]  # a run may lie inside its data's folder
        places = place_clips(self.path, clips, self._classes or ())
        outside = [clip for clip in clips if clip not in places]
        if frames := [clip for clip in outside if clip.is_dir()]:
            raise InputError(
                f"{listed(frames)}: the frames of a clip lie outside any class, or directly in its folder. "
                "Give each clip a folder of its own, as in <class>/<clip>/<frames>."
            )
        if places and outside:
            logger.warning(f"Passing over files that are in no class folder: {listed(outside)}.")
        used = {place.parent / place.name for place in places.values()}
        folders = {path for parent in {path.parent for path in used} for path in parent.iterdir()}
        if empty := sorted(path for path in folders - used if path.is_dir() and path.name[0] not in "._"):
            logger.warning(f"Passing over folders that hold no clip: {listed(empty)}.")
        return places

    def find_files(self) -> list[str]:
        return [str(file) for clip in self._places for file in _files_of(clip)]

    def list_clips(self, files: list[str], stack: ExitStack) -> Catalog:
        names = sorted({place.name for place in self._places.values()})
        classes = self._classes or names
        labels = {name: label for label, name in enumerate(classes)}
        if unknown := [name for name in names if name not in labels]:
            raise InputError(
                f"{self.path}: these folders are not among the classes: {listed(unknown)}. "
                f"The classes are: {listed(classes, 30)}."
            )
        entries = []
        for clip, (name, part, _) in self._places.items():
            sample_id = clip.relative_to(self.path).as_posix().encode(errors="backslashreplace").decode()
            entries.append(
                Entry(sample_id, labels[name], str(clip), partial(_load, clip, self._skeleton), part)
            )
        return Catalog(classes, entries, reading=self._reading)

    def _report_conflicts(self) -> None:
        store = self.store
        copies = defaultdict(list)
        for row, digest in enumerate(store.content_hashes):
            copies[digest].append(row)
        conflicts = [
            " = ".join(store.sample_ids[row] for row in rows)
            for rows in copies.values()
            if len(rows) > 1 and len(set(store.labels[rows])) > 1
        ]
        if conflicts:
            logger.warning(
                f"The same clip is in different classes, so a label is wrong: {listed(conflicts)}."
            )

    @property
    def held_out(self) -> bool:
        """Whether the test clips are chosen here, rather than given by the folders."""
        return not {"val", "test"} & set(self.store.parts)

    @property
    def has_val(self) -> bool:
        """Whether there is a validation split apart from the test split."""
        return {"val", "test"} <= set(self.store.parts)

    def splits(self) -> Splits:
        if self.num_classes < 2:
            raise InputError(
                f"{self.path}: it has only one class, {self.classes[0]!r}. "
                "Training needs two or more, each in a folder of its own."
            )
        train, test = self.with_split("train"), self.with_split("test")
        return Splits(train, test, self.with_split("val") if self.has_val else None, self.held_out)

    def split_rows(self, split: str) -> np.ndarray:
        parts = np.array(self.store.parts)
        if split != "train" and "train" not in parts and split in parts:
            return np.flatnonzero(parts == split)
        if split == "val" and "val" in parts and not self.has_val:
            split = "test"
        return np.flatnonzero(self._sides == split)

    @cached_property
    def _sides(self) -> np.ndarray:
        """The split of each clip, or "" for one that is left out."""
        groups = self._groups()
        sides = self._chosen_sides(groups) if self.held_out else self._given_sides(groups)
        trained, tested = (set(self.store.labels[sides == side].tolist()) for side in ("train", "test"))
        names = self.store.classes
        if not trained:
            raise InputError(
                f"{self.path}: it has no clips to train on, apart from any copies of test clips."
            )
        if not tested:
            raise InputError(
                f"{self.path}: no clip can be held out for testing, as a class needs two distinct "
                f"{'groups' if groups else 'clips'}. Add some, or make train/ and test/ folders."
            )
        if unseen := [names[label] for label in sorted(set(self.store.labels.tolist()) - trained)]:
            problem = f"{self.path}: these classes have no training clips: {listed(unseen)}."
            if not self.held_out:
                raise InputError(f"{problem} Add some, and spell each class alike in all splits.")
            logger.warning(f"{problem} All of theirs fall in this fold.")
        if untested := [names[label] for label in sorted(trained - tested)]:
            logger.warning(f"These classes have no test clips, so no score covers them: {listed(untested)}.")
        return sides

    def _groups(self) -> list[str] | None:
        if self._group is None:
            return None
        matches = {name: self._group.search(name) for name in self.store.sample_ids}
        if unmatched := [name for name, match in matches.items() if not match]:
            raise InputError(
                f"{self.path}: the group '{self._group.pattern}' must match every clip's path, "
                f"but does not match {listed(unmatched)}."
            )
        return [next(filter(None, match.groups()), match[0]) for match in matches.values() if match]

    def _chosen_sides(self, groups: list[str] | None) -> np.ndarray:
        clips = (self.store.labels, self.store.content_hashes, groups)
        if self._fold is None:
            return np.where(hold_out(*clips, self._test_fraction, self._seed), "test", "train")
        return np.where(assign_folds(*clips, self._folds, self._seed) == self._fold, "test", "train")

    def _given_sides(self, groups: list[str] | None) -> np.ndarray:
        if self._fold is not None:
            raise InputError(
                f"{self.path}: it has its own split, so a fold cannot be chosen. "
                "To cross-validate on the training clips, give their folder."
            )
        sides = np.array(self.store.parts)
        if not self.has_val:
            sides[sides == "val"] = "test"
        hashes, names = np.array(self.store.content_hashes), np.array(self.store.sample_ids)
        for side, later in (("train", ["val", "test"]), ("val", ["test"])):
            copied = (sides == side) & np.isin(hashes, hashes[np.isin(sides, later)])
            if copied.any():
                logger.warning(
                    f"Leaving out {copied.sum()} {side} clips that have copies among the "
                    f"{' or '.join(later) if self.has_val else 'test'} clips: {listed(names[copied])}."
                )
                sides[copied] = ""
        if groups is not None:
            owners = np.array(groups)
            if shared := sorted(set(owners[sides == "train"]) & set(owners[np.isin(sides, ["val", "test"])])):
                raise InputError(
                    f"{self.path}: these groups have clips both in train/ and outside it: {listed(shared)}. "
                    "Move each to one side, or give no group."
                )
        return sides
