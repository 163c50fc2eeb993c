"""A user's own clips: in a folder per class, in tables with a label column, or in a file per class."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from stc_geometric.datasets.base import Filter, SkeletonDataset, Transform
from stc_geometric.datasets.folder_layout import EXPECTED, Place, listed, place_files
from stc_geometric.datasets.kinship import components
from stc_geometric.datasets.labelling import Labeller
from stc_geometric.datasets.processing import Catalog
from stc_geometric.datasets.sides import Choice, Sides, links_of, stated_groups
from stc_geometric.datasets.table import Splits
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.files import PathLike
from stc_geometric.io import clip_files, find_clips
from stc_geometric.progress import logger
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton


def _files_of(clip: Path) -> list[Path]:
    try:
        return clip_files(clip)
    except InputError:
        return [clip]  # reading it fails too, and is reported with all other bad clips


class SkeletonFolder(SkeletonDataset):
    """Clips in ``root/<class>/`` or ``root/{train,val,test}/<class>/``, in any format that ``read`` knows.

    Without class folders, labels come from a label column or array, or else from the files' names.
    Without a ``test/`` folder, ``val/`` is the test split. With neither, test clips are held out by class,
    and ``held_out`` is true. Near copies of a clip, and the parts of one video, never fall on both sides.
    A clip's ``sample_id`` is its path from ``root``, followed by ``#`` and its name if its file holds several.
    Other arguments are those of :class:`SkeletonDataset`.

    Args:
        root: The folder, or one file of labelled clips.
        split: ``"train"``, ``"val"``, ``"test"``, or None for all clips.
        skeleton: The joints' layout, as for :func:`~stc_geometric.io.read`. By default, that of most clips.
        classes: The classes in the order of their labels, such as those of a trained model. The folder may
            lack some of them. By default, the class folders in alphabetical order.
        test_fraction: The share of each class to hold out.
        fold: Test on this part, from 1 to ``folds``, instead of holding out ``test_fraction``.
        folds: The number of parts in cross-validation.
        group: A regular expression whose match in a ``sample_id`` (its first group, if it has any) names the
            subject or video. It replaces what names and continuity suggest.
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
        self._choice = Choice(test_fraction, fold, folds, group, split_seed)
        self._skeleton = None if skeleton is None else Skeleton.resolve(skeleton)
        self._skeleton_file = Path(skeleton).resolve() if isinstance(skeleton, str | Path) else None
        self._reading = reading or Reading()
        self._classes = None if classes is None else list(classes)
        self._settled_now = False
        super().__init__(root, split, transform, pre_transform, pre_filter, force_reload, log)
        if not self._settled_now and (options := self.reading.mapping_options()):
            logger.info(f"The files were read as with {options}")
        for notice in self.store.notes["notices"]:
            logger.warning(notice)
        if empty := self.store.notes["empty"]:
            logger.warning(f"Left out {empty:,} clips with nobody in them: {self.store.notes['empty_ids']}.")
        self._report_conflicts()

    def cache_key(self) -> Any:
        return [self._skeleton and self._skeleton.to_dict(), self._classes, self._reading.to_dict()]

    def how_to_obtain(self) -> str:
        return f"no clips were found in class folders. {EXPECTED}"

    @cached_property
    def _places(self) -> dict[Path, Place]:
        if self.path.is_file():
            return {self.path: Place("", "", self.home)}
        if not self.path.is_dir():
            raise MissingDataError(f"{self.path}: no such folder or file. {EXPECTED}")
        clips = [clip for clip in find_clips(self.path) if clip != self._skeleton_file]
        runs = {
            path for path in {clip.parent for clip in clips} - {self.path} if any(path.glob("*.safetensors"))
        }
        clips = [clip for clip in clips if clip.parent not in runs]  # a run may lie inside its data's folder
        return place_files(self.path, clips, self._classes or (), self._reading.rows == "stills")

    def find_files(self) -> list[str]:
        return [str(file) for clip in self._places for file in _files_of(clip)]

    def list_clips(self, files: list[str], stack: ExitStack) -> Catalog:
        self._settled_now = True
        return Labeller(
            self.home, self._places, self._skeleton, self._reading, self._classes, self.log
        ).catalog()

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
                "Training needs two or more, as folders or as labels."
            )
        grouping = self._sides.grouping
        train, test = self.with_split("train"), self.with_split("test")
        return Splits(train, test, self.with_split("val") if self.has_val else None, self.held_out, grouping)

    def groups(self) -> np.ndarray:
        """A number for each clip, shared by those that a hold-out keeps together."""
        assert self.store.kinship is not None
        links = links_of(self.store.kinship, stated_groups(self.path, self.store, self._choice.group))
        return components(len(self.store), *links.values())[self.rows]

    def split_rows(self, split: str) -> np.ndarray:
        parts = np.array(self.store.parts)
        if split != "train" and "train" not in parts and split in parts:
            return np.flatnonzero(parts == split)
        if split == "val" and "val" in parts and not self.has_val:
            split = "test"
        return np.flatnonzero(self._sides.of == split)

    @cached_property
    def _sides(self) -> Sides:
        return Sides(self.path, self.store, self._choice)
