"""What all datasets share: processing once, staying fresh, and serving clips from the processed file."""

import copy
import hashlib
import os
import statistics
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
import torch
from torch import Tensor
from torch_geometric.data import Batch, InMemoryDataset

from stc_geometric.data import Clips, SkeletonData
from stc_geometric.datasets.folder_layout import readable
from stc_geometric.datasets.footprint import Footprint
from stc_geometric.datasets.processing import Catalog, Processor
from stc_geometric.datasets.store import SUFFIX, Store
from stc_geometric.datasets.table import Splits
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.facts import Facts
from stc_geometric.files import PathLike
from stc_geometric.io.source import notify
from stc_geometric.progress import logger
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton
from stc_geometric.storage.downloads import user_cache
from stc_geometric.storage.keys import callables_signature, files_signature
from stc_geometric.storage.locks import locked, writable
from stc_geometric.storage.record_file import FORMAT_VERSION, DamagedFileError

Transform = Callable[[SkeletonData], SkeletonData]
Filter = Callable[[SkeletonData], bool]


class SkeletonDataset(InMemoryDataset):
    """Labelled clips, each with its own number of people and frames, in the units of their files.

    The raw files are read once into a memory-mapped file, which splits, subsets and ``DataLoader`` workers
    share. It is built again whenever the raw files, the settings, ``pre_transform`` or ``pre_filter`` change.
    An item is a :class:`~stc_geometric.SkeletonData` with ``x``, ``y``, ``sample_id``, ``skeleton``,
    ``edge_index``, ``facts`` and, if any clip has confidences, ``score``.
    All properties describe the subset at hand.

    A subclass defines :meth:`find_files` and :meth:`list_clips`, and may override the other hooks.
    They can use ``path`` (the resolved ``root``) and ``home`` (its folder).

    Args:
        root: The folder, or file, that holds the raw data.
        split: ``"train"``, ``"test"``, or None for all clips.
        transform: Applied to a clip on every access.
        pre_transform: Applied to each clip once, before it is stored.
        pre_filter: Tells which clips to store.
        force_reload: Whether to process the raw files even if nothing has changed.
        log: Whether to show progress.
    """

    name = "clips"  #: Starts the name of the processed file.
    split_names: tuple[str, ...] = ("train", "test")  #: What ``split`` may be, besides None.
    processed_folder = "processed"  #: Where below ``home`` the processed file lies.
    outlives_raw_files = True  #: Whether the processed file is served once all raw files are gone.

    def __init__(
        self,
        root: PathLike,
        split: str | None = None,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        pre_filter: Filter | None = None,
        force_reload: bool = False,
        log: bool = True,
    ) -> None:
        self._check_split(split)
        self._device: torch.device | int | str | None = None
        self.path = Path(root).expanduser().resolve()
        # With no process() or download() to call, PyG neither writes nor unpickles its own files.
        super().__init__(str(self.path), transform, pre_transform, pre_filter, log, force_reload)
        self.home = self.path.parent if self.path.is_file() or self._names_a_file() else self.path
        key = hashlib.sha256(os.fsencode(self.home)).hexdigest()[:16]
        self.cache = user_cache() / key
        self.store = self._open()
        for cause in self.store.notes.get("unusable", ()):
            notify(f"Left out {cause}")
        self._edge_index = self.store.skeleton.edge_index
        self._take(split)

    def cache_key(self) -> Any:
        """Hook: the JSON values, besides the raw files, that the clips depend on."""
        return None

    def find_files(self) -> list[str]:
        """Hook: the files that processing reads, in a fixed order. Empty if the clips are absent."""
        raise NotImplementedError

    def list_clips(self, files: list[str], stack: ExitStack) -> Catalog:
        """Hook: lists the clips in ``files``. What is entered on ``stack`` stays open until they have been read."""
        raise NotImplementedError

    def split_rows(self, split: str) -> Sequence[int] | np.ndarray:
        """Hook: the stored clips that belong to a split. By default, those whose ``Entry.part`` names it."""
        return [row for row, part in enumerate(self.store.parts) if part == split]

    def how_to_obtain(self) -> str:
        """Hook: says what is missing from ``root`` and where to get it."""
        return "no clips were found."

    def can_download(self) -> bool:
        """Hook: whether :meth:`fetch` supplies the clips."""
        return False

    def fetch(self, folder: Path, files: list[str]) -> None:
        """Hook: downloads into ``folder`` what is missing from ``files``, before they are processed."""

    def _check_split(self, split: str | None) -> None:
        if split not in (*self.split_names, None):
            raise InputError(f"split must be one of {self.split_names} or None, received {split!r}.")

    # Opening and processing.

    def _names_a_file(self) -> bool:
        return not self.path.is_dir() and self.path.suffix.lower() in (".zip", ".pkl", ".npz", ".npy")

    def _open(self) -> Store:
        callables: str | None = ""
        if self.pre_transform or self.pre_filter:
            callables = callables_signature(self.pre_transform, self.pre_filter)
        file = "" if self.path == self.home else readable(self.path.name)
        key = hashlib.sha256(orjson.dumps([file, self.cache_key(), callables])).hexdigest()
        name = f"{self.name}-{key[:12]}{SUFFIX}"
        folders = (self.home / self.processed_folder, self.cache / "processed")
        paths = [] if self.force_reload or callables is None else [folder / name for folder in folders]

        files = self.find_files()
        if store := self._reuse(paths, files):
            return store
        if not files and not self.can_download():
            raise MissingDataError(f"{self.path}: {self.how_to_obtain()}")
        in_place = writable(folders[0])
        path = folders[0 if in_place else 1] / name
        with locked(path.parent), ExitStack() as stack:
            self.fetch(self.home if in_place else self.cache, self.find_files())
            files = self.find_files()
            if store := self._reuse(paths, files):  # another job may just have written it
                return store
            if not in_place:
                logger.info(f"{self.home} is read-only, so the processed clips go to {path.parent}.")
            signature = uuid.uuid4().hex if callables is None else files_signature(files, str(self.home))
            processor = Processor(
                self.list_clips(files, stack), self.path, self.pre_transform, self.pre_filter
            )
            processor.write(path, signature, self.log)
            return Store(path)

    def _reuse(self, paths: list[Path], files: list[str]) -> Store | None:
        """The processed file that was made from ``files``; if they have all been deleted, the latest."""
        paths = [path for path in paths if os.access(path, os.R_OK)]
        if not paths or not (files or self.outlives_raw_files):
            return None
        signature = files_signature(files, str(self.home))
        for path in sorted(paths, key=lambda path: -path.stat().st_mtime):
            try:
                store = Store(path)
            except DamagedFileError as error:
                if not files and not self.can_download():
                    raise InputError(f"{error} Those are missing too: {self.how_to_obtain()}") from None
                continue
            if not files:
                logger.info(f"{self.path}: the raw files are gone; using the processed clips in {path}.")
            if not files or (store.signature == signature and store.version == FORMAT_VERSION):
                return store
        return None

    # Splits and subsets.

    def _take(self, split: str | None) -> None:
        self.split = split
        self._indices = None
        self._rows = np.asarray(range(len(self.store)) if split is None else self.split_rows(split), np.int64)
        if not len(self._rows):
            raise InputError(
                f"{self.path}: none of its {len(self.store)} clips belongs to the {split} split. "
                "Check that the dataset is complete."
            )

    def compare_counts(self, protocol: str, train: int, test: int) -> None:
        """Logs the size of each split beside the protocol's, as a warning if they differ."""
        found = len(self.split_rows("train")), len(self.split_rows("test"))
        message = (
            f"{protocol}: {found[0]:,} training and {found[1]:,} test clips; "
            f"the protocol has {train:,} and {test:,}."
        )
        if empty := self.store.notes["empty"]:
            message += f" Left out for having no skeleton: {empty:,}."
        (logger.info if found == (train, test) or self.pre_filter else logger.warning)(message)

    def splits(self) -> Splits:
        """The clips to train and test on."""
        return Splits(self.with_split("train"), self.with_split("test"))

    def with_split(self, split: str | None) -> Self:
        """Another split of the whole dataset, without opening it again."""
        self._check_split(split)
        other = copy.copy(self)
        other._take(split)
        return other

    def copy(self, idx: Any = None) -> Self:
        """The dataset, or a subset of it. The stored clips cannot change, so they are not duplicated."""
        other = copy.copy(self)
        other._rows, other._indices = (self if idx is None else self.index_select(idx)).rows, None
        return other

    @property
    def rows(self) -> np.ndarray:
        """Each clip's place among all stored clips, as in ``with_split(None)``."""
        return self._rows if self._indices is None else self._rows[np.asarray(self._indices, np.int64)]

    def len(self) -> int:
        """The number of clips in the split."""
        return len(self._rows)

    def get(self, idx: int) -> SkeletonData:
        """A copy of one clip of the split, untransformed."""
        store, row = self.store, self._rows.item(int(idx))
        x, score = store.arrays(row)
        clip = SkeletonData(
            x=torch.from_numpy(x.copy()),
            score=torch.from_numpy(score.copy()) if store.has_scores else None,
            y=store.labels.item(row),
            skeleton=store.skeleton,
            sample_id=store.sample_ids[row],
            facts=store.facts[row],
            **{"edge_index": self._edge_index.clone()} | store.extras(row),
        )
        return clip if self._device is None else clip.to(self._device)

    def padded(self, indices: Sequence[int] | Tensor | np.ndarray) -> Clips:
        """The clips at ``indices`` as one batch, without ``transform``, padded to their largest M and T."""
        chosen = indices.tolist() if isinstance(indices, Tensor | np.ndarray) else indices
        subset = self.indices()
        return self.store.padded(self._rows[[subset[index] for index in chosen]])

    def to(self, device: torch.device | int | str) -> Self:
        """Serves items, ``x`` and ``y`` on ``device``. The stored clips stay in their file."""
        self._device = device
        return self

    @property
    def data(self) -> SkeletonData:
        """All clips as one PyG batch, without ``transform``. They are padded to their largest M and T."""
        clips = [self.get(index) for index in self.indices()]
        for clip, x, score in zip(clips, *self.padded(range(len(self))), strict=True):
            clip.update(
                {"x": x.to(self._device)} | ({"score": score.to(self._device)} if self.has_scores else {})
            )
        return Batch.from_data_list(clips)

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or "_rows" not in self.__dict__ or not len(self) or key not in self.get(0):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {key!r}")
        return self.data[key]

    @property
    def raw_dir(self) -> str:
        """The folder of the raw files."""
        return str(self.home)

    @property
    def raw_file_names(self) -> list[str]:
        """The raw files, as paths from ``raw_dir``."""
        return [os.path.relpath(file, self.home) for file in self.find_files()]

    @property
    def processed_dir(self) -> str:
        """The folder of the processed file."""
        return str(self.store.path.parent)

    @property
    def processed_file_names(self) -> list[str]:
        """The name of the processed file."""
        return [self.store.path.name]

    @property
    def skeleton(self) -> Skeleton:
        """The layout of every clip's joints."""
        return self.store.skeleton

    @property
    def classes(self) -> list[str]:
        """The name of each label."""
        return list(self.store.classes)

    @property
    def num_classes(self) -> int:
        """The number of classes, including any that this subset lacks."""
        return len(self.store.classes)

    @property
    def channels(self) -> int:
        """C, the number of coordinates per joint. A score is not counted."""
        return self.store.channels

    @property
    def has_scores(self) -> bool:
        """Whether any clip comes with confidences. The others then have 1 for each joint that is there."""
        return self.store.has_scores

    @property
    def sample_ids(self) -> list[str]:
        """Each clip's name."""
        return [self.store.sample_ids[row] for row in self.rows.tolist()]

    @property
    def content_hashes(self) -> list[str]:
        """A digest of each clip's values as read. Copies of a clip have the same one."""
        return [self.store.content_hashes[row] for row in self.rows.tolist()]

    @property
    def labels(self) -> Tensor:
        """Each clip's class index."""
        return torch.from_numpy(self.store.labels[self.rows])

    @property
    def y(self) -> Tensor:
        """``labels``, on the device of the items."""
        return self.labels.to(self._device)

    @property
    def people(self) -> Tensor:
        """Each clip's M."""
        return torch.from_numpy(self.store.people[self.rows])

    @property
    def frames(self) -> Tensor:
        """Each clip's T."""
        return torch.from_numpy(self.store.frames[self.rows])

    @property
    def fingerprint(self) -> str:
        """A digest of the ids, labels, contents and classes. Paths and file times play no part."""
        clips = [self.sample_ids, self.labels.tolist(), self.content_hashes, self.store.transformed]
        return hashlib.sha256(orjson.dumps([clips, self.classes])).hexdigest()[:32]

    @property
    def reading(self) -> Reading:
        """How the files were read, as settled for all of them."""
        return self.store.reading

    @property
    def clip_facts(self) -> list[Facts]:
        """Each clip's facts."""
        facts = self.store.facts
        return [facts[row] for row in self.rows.tolist()]

    @property
    def facts(self) -> Facts:
        """The facts that all clips share, with the median of the known frame rates."""
        clips = self.clip_facts
        values = {fact.name: {getattr(clip, fact.name) for clip in clips} for fact in fields(Facts)}
        shared = {name: found.pop() for name, found in values.items() if len(found) == 1}
        rates = [clip.fps for clip in clips if clip.fps]
        return replace(Facts(**shared), fps=statistics.median(rates) if rates else None)

    def groups(self) -> np.ndarray:
        """A number for each clip, shared by copies and, unless this is a benchmark, by the parts of a video."""
        kinship = self.store.kinship
        return (
            kinship.groups() if kinship else np.unique(self.store.content_hashes, return_inverse=True)[1]
        )[self.rows]

    def footprint(self) -> Footprint:
        """What a model that is trained on these clips remembers of them."""
        kinship = self.store.kinship
        return kinship.footprint(self.rows) if kinship else Footprint.of_hashes(self.content_hashes)
