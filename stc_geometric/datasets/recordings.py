"""A user's own uncut recordings, with a label for each frame."""

import hashlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import torch
from torch import Tensor

from stc_geometric import io
from stc_geometric.data import Clips, SkeletonData
from stc_geometric.datasets.base import Filter, SkeletonDataset, Transform
from stc_geometric.datasets.folder import _files_of
from stc_geometric.datasets.folder_layout import _SPLITS, listed, readable
from stc_geometric.datasets.kinship import components
from stc_geometric.datasets.processing import Catalog, Entry
from stc_geometric.datasets.recording_labels import (
    BACKGROUND,
    Labelling,
    find_labels,
    is_run,
    labelled_videos,
)
from stc_geometric.datasets.recording_sides import RecordingSides
from stc_geometric.datasets.segments import Segments
from stc_geometric.datasets.sides import Choice, links_of, stated_groups
from stc_geometric.datasets.table import Splits
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.facts import Facts
from stc_geometric.files import PathLike
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton

_EXPECTED = "Expected pose files or videos in the folder, or in its folders train, val and test."


@dataclass
class _KeepingFrames:
    transform: Transform

    def __call__(self, recording: SkeletonData) -> SkeletonData:
        frames, facts = recording.num_frames, recording.facts
        result = self.transform(recording)
        if isinstance(result, SkeletonData):
            if result.num_frames != frames:
                raise InputError("pre_transform must keep a recording's frames, since each has a label.")
            result.facts = facts
        return result


class SkeletonRecordings(SkeletonDataset):
    """Uncut recordings in ``root`` or ``root/{train,val,test}``, in any format that ``read`` knows.

    Each has a label column, a file ``NAME.spans.csv`` beside it, or events in a table of BORIS or ELAN.
    Frames without a label are background, which is none of ``classes``. An item is a whole recording, with its
    ``facts.spans``, and with a ``y`` for each frame. Splits are as in :class:`SkeletonFolder`, whose arguments
    these are, and keep each recording whole. Labels are read on every opening, so editing them costs no processing.

    Args:
        classes: The classes in the order of their labels. By default, the labels in alphabetical order.
    """

    name = "recordings"
    split_names = ("train", "val", "test")
    processed_folder = ".stc_geometric"
    outlives_raw_files = False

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
        self._check_split(split)
        keeping = pre_transform and _KeepingFrames(pre_transform)
        super().__init__(root, None, transform, keeping, pre_filter, force_reload, log)
        paths = {self._id(path): path for path in self._parts}
        labelling = Labelling(
            self.path,
            [paths[name] for name in self.store.sample_ids],
            self.store.frames.tolist(),
            self.store.facts,
            self.__dict__.pop("_found"),
            classes,
            self._reading.keep_labels,
        )
        self._facts, self._classes = labelling.facts, labelling.classes
        self._labels = {name: label for label, name in enumerate(self._classes)}
        self._take(split)

    def cache_key(self) -> Any:
        return [
            self._skeleton and self._skeleton.to_dict(),
            replace(self._reading, keep_labels=None).to_dict(),
        ]

    def how_to_obtain(self) -> str:
        return f"no recordings were found. {_EXPECTED}"

    def _id(self, path: Path) -> str:
        return readable(path.relative_to(self.path).as_posix())

    @cached_property
    def _parts(self) -> dict[Path, str]:
        """Each recording, with the split that its folder states."""
        if not self.path.is_dir():
            cause = "it is a file, not a folder" if self.path.exists() else "no such folder"
            raise MissingDataError(f"{self.path}: {cause}. {_EXPECTED}")
        # A fault in the labels is told before any video is processed.
        self._found = find_labels(self.path)
        paths = [p for p in io.find_clips(self.path) if p != self._skeleton_file]
        paths += labelled_videos(self._found, paths)
        runs = set(filter(is_run, {path.parent for path in paths} - {self.path}))
        folders = {path: path.relative_to(self.path).parts[:-1] for path in paths if path.parent not in runs}
        parts = {
            path: next(filter(None, (_SPLITS.get(name.casefold()) for name in names)), "")
            for path, names in folders.items()
        }
        if any(parts.values()) and (outside := [self._id(path) for path in parts if not parts[path]]):
            raise InputError(
                f"{self.path}: it has folders of splits, but these recordings are in none: {listed(outside)}. "
                "Move them into a split or out of the folder."
            )
        return parts

    def find_files(self) -> list[str]:
        return [str(file) for path in self._parts for file in _files_of(path)]

    def list_clips(self, files: list[str], stack: ExitStack) -> Catalog:
        reading = io.settle(
            list(self._parts), self._skeleton, replace(self._reading, rows="frames", keep_labels=None)
        )
        entries = [
            Entry(self._id(path), 0, str(path), partial(io.read, path, self._skeleton, reading), part)
            for path, part in self._parts.items()
        ]
        return Catalog(["recording"], entries, reading=reading, traced=True)

    # Splits.

    @property
    def held_out(self) -> bool:
        """Whether the test recordings are chosen here, rather than given by the folders."""
        return not {"val", "test"} & set(self.store.parts)

    @property
    def has_val(self) -> bool:
        """Whether there is a validation split apart from the test split."""
        return {"val", "test"} <= set(self.store.parts)

    def splits(self) -> Splits:
        grouping = self._sides.grouping
        train, test = self.with_split("train"), self.with_split("test")
        return Splits(train, test, self.with_split("val") if self.has_val else None, self.held_out, grouping)

    def groups(self) -> np.ndarray:
        """A number for each recording, shared by those that a hold-out keeps together."""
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
    def _sides(self) -> RecordingSides:
        spans = [[label for _, _, label in facts.spans or ()] for facts in self._facts]
        return RecordingSides(self.path, self.store, self._choice, spans)

    # Labels and frames.

    @property
    def classes(self) -> list[str]:
        """The name of each label. Background has none."""
        return list(self._classes)

    @property
    def num_classes(self) -> int:
        """The number of classes without background, including any that this subset lacks."""
        return len(self._classes)

    @property
    def clip_facts(self) -> list[Facts]:
        """Each recording's facts, with its ``spans``."""
        return [self._facts[row] for row in self.rows.tolist()]

    @property
    def reading(self) -> Reading:
        """How the files were read, as settled for all of them."""
        return replace(self.store.reading, keep_labels=self._reading.keep_labels)

    @property
    def facts(self) -> Facts:
        """The facts that all recordings share, with the median of the known frame rates."""
        return replace(super().facts, spans=None)

    @property
    def labels(self) -> Tensor:
        """A recording has no single label."""
        raise InputError(
            "recordings have a label for each frame. Use frame_labels(index) or segments().labels."
        )

    @property
    def fingerprint(self) -> str:
        """A digest of the ids, spans, contents and classes. Paths and file times play no part."""
        spans = [facts.spans for facts in self.clip_facts]
        held = [self.sample_ids, spans, self.content_hashes, self.store.transformed, self.classes]
        return hashlib.sha256(orjson.dumps(held)).hexdigest()[:32]

    def get(self, idx: int) -> SkeletonData:
        """A copy of one whole recording of the split, untransformed."""
        recording, row = super().get(idx), self._rows.item(int(idx))
        recording.facts, recording.y = self._facts[row], self._frame_labels(row).to(self._device)
        return recording

    def _row(self, index: int) -> int:
        return self._rows.item(int(self.indices()[int(index)]))

    def frame_labels(self, index: int) -> Tensor:
        """The class index of each of a recording's frames, ``[T]``, with -1 for background."""
        return self._frame_labels(self._row(index))

    def _frame_labels(self, row: int) -> Tensor:
        labels = np.full(self.store.frames.item(row), -1, np.int64)
        for start, end, name in self._facts[row].spans or ():
            labels[start:end] = self._labels[name]
        return torch.from_numpy(labels)

    def window(self, index: int, start: int, stop: int) -> Clips:
        """Those of the frames ``start`` to ``stop - 1`` that a recording has, as a batch of one.

        It reads no other frames, and does not apply ``transform``.
        """
        row = self._row(index)
        frames = self.store.frames.item(row)
        start = min(max(int(start), 0), frames)
        x, score = self.store.window(row, start, min(max(int(stop), start), frames))
        return Clips(torch.from_numpy(x[None]), torch.from_numpy(score[None]))

    def segments(self, background: bool = False) -> SkeletonDataset:
        """The spans in which somebody is seen, as a dataset of clips. Nothing is copied.

        Args:
            background: Whether what lies between them is a last class, in clips no longer than the longest span.
        """
        return Segments(self, BACKGROUND if background else None)
