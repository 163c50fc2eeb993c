"""What all datasets share: processing once, staying fresh, and serving clips from the processed file."""

from __future__ import annotations

import copy
import hashlib
import os
import uuid
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
import platformdirs
import torch
from torch import Tensor
from torch_geometric.data import InMemoryDataset

from stc_geometric.data import Clips, SkeletonData
from stc_geometric.datasets.locking import locked, writable
from stc_geometric.datasets.processing import Catalog, Processor
from stc_geometric.datasets.signature import callables_signature, files_signature
from stc_geometric.datasets.storage import SUFFIX, DamagedStoreError, Store
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.files import PathLike
from stc_geometric.progress import logger
from stc_geometric.skeleton import Skeleton

Transform = Callable[[SkeletonData], SkeletonData]
Filter = Callable[[SkeletonData], bool]


class SkeletonDataset(InMemoryDataset):
    """Labelled clips, each with its own number of people and frames, in the units of their files.

    The raw files are read once into a memory-mapped file, which splits, subsets and ``DataLoader`` workers
    share. It is built again whenever the raw files, the settings, ``pre_transform`` or ``pre_filter`` change.
    An item is a :class:`~stc_geometric.SkeletonData` with ``x``, ``y``, ``sample_id``, ``skeleton``,
    ``edge_index`` and, if every clip has confidences, ``score``. All properties describe the subset at hand.

    Args:
        root: The folder, or file, that holds the raw data.
        split: ``"train"``, ``"test"``, or None for all clips.
        transform: Applied to a clip on every access.
        pre_transform: Applied to each clip once, before it is stored.
        pre_filter: Tells which clips to store.
        force_reload: Whether to process the raw files even if nothing has changed.
        log: Whether to show progress.
    """

    _processed_folder = "processed"
    _outlives_raw_files = True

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
        self._path = Path(root).expanduser().resolve()
        # With no process() or download() to call, PyG neither writes nor unpickles its own files.
        super().__init__(str(self._path), transform, pre_transform, pre_filter, log, force_reload)
        self._home = self._path.parent if self._path.is_file() or self._names_a_file() else self._path
        key = hashlib.sha256(os.fsencode(self._home)).hexdigest()[:16]
        self._cache = platformdirs.user_cache_path("stc_geometric") / key
        self._store = self._open()
        self._edge_index = self._store.skeleton.edge_index
        self._take(split)

    # What a subclass defines.

    def _settings(self) -> tuple[str, Any]:
        """A name for the processed file, and the JSON values that its contents depend on."""
        raise NotImplementedError

    def _raw_files(self) -> list[str]:
        """The files that processing reads, in a fixed order. Empty if the clips are absent."""
        raise NotImplementedError

    def _catalog(self, files: list[str], stack: ExitStack) -> Catalog:
        """Lists the clips in ``files``. What is entered on ``stack`` stays open until they have been read."""
        raise NotImplementedError

    def _split_rows(self, split: str) -> Sequence[int] | np.ndarray:
        """The stored clips that belong to a split."""
        return [row for row, part in enumerate(self._store.parts) if part == split]

    def _how_to_obtain(self) -> str:
        """Says what is missing from ``root`` and where to get it."""
        raise NotImplementedError

    def _can_download(self) -> bool:
        """Whether :meth:`_fetch` supplies the clips."""
        return False

    def _fetch(self, folder: Path, files: list[str]) -> None:
        """Downloads into ``folder`` what is missing from ``files``, before they are processed."""

    def _check_split(self, split: str | None) -> None:
        if split not in ("train", "test", None):
            raise InputError(f'split must be "train", "test" or None, received {split!r}.')

    # Opening and processing.

    def _names_a_file(self) -> bool:
        return not self._path.is_dir() and self._path.suffix.lower() in (".zip", ".pkl", ".npz", ".npy")

    def _open(self) -> Store:
        name, settings = self._settings()
        callables: str | None = ""
        if self.pre_transform or self.pre_filter:
            callables = callables_signature(self.pre_transform, self.pre_filter)
        file = "" if self._path == self._home else self._path.name
        name += f"-{hashlib.sha256(orjson.dumps([file, settings, callables])).hexdigest()[:12]}{SUFFIX}"
        folders = (self._home / self._processed_folder, self._cache / "processed")
        paths = [] if self.force_reload or callables is None else [folder / name for folder in folders]

        files = self._raw_files()
        if store := self._reuse(paths, files):
            return store
        if not files and not self._can_download():
            raise MissingDataError(f"{self._path}: {self._how_to_obtain()}")
        in_place = writable(folders[0])
        path = folders[0 if in_place else 1] / name
        with locked(path.parent), ExitStack() as stack:
            self._fetch(self._home if in_place else self._cache, self._raw_files())
            files = self._raw_files()
            if store := self._reuse(paths, files):  # another job may just have written it
                return store
            if not in_place:
                logger.info(f"{self._home} is read-only, so the processed clips go to {path.parent}.")
            signature = uuid.uuid4().hex if callables is None else files_signature(files, str(self._home))
            processor = Processor(
                self._catalog(files, stack), self._path, self.pre_transform, self.pre_filter
            )
            processor.write(path, signature, self.log)
            return Store(path)

    def _reuse(self, paths: list[Path], files: list[str]) -> Store | None:
        """The processed file that was made from ``files``; if they have all been deleted, the latest."""
        paths = [path for path in paths if os.access(path, os.R_OK)]
        if not paths or not (files or self._outlives_raw_files):
            return None
        signature = files_signature(files, str(self._home))
        for path in sorted(paths, key=lambda path: -path.stat().st_mtime):
            try:
                store = Store(path)
            except DamagedStoreError as error:
                if not files and not self._can_download():
                    raise InputError(f"{error} It cannot be rebuilt: {self._how_to_obtain()}") from None
                continue
            if not files:
                logger.info(f"{self._path}: the raw files are gone; using the processed clips in {path}.")
            if not files or store.signature == signature:
                return store
        return None

    # Splits and subsets.

    def _take(self, split: str | None) -> None:
        self.split = split
        self._indices = None
        self._rows = np.asarray(
            range(len(self._store)) if split is None else self._split_rows(split), np.int64
        )
        if not len(self._rows):
            raise InputError(
                f"{self._path}: none of its {len(self._store)} clips belongs to the {split} split. "
                "Check that the dataset is complete."
            )

    def _compare_counts(self, protocol: str, train: int, test: int) -> None:
        """Logs the size of each split beside the protocol's, as a warning if they differ."""
        found = len(self._split_rows("train")), len(self._split_rows("test"))
        message = (
            f"{protocol}: {found[0]:,} training and {found[1]:,} test clips; "
            f"the protocol has {train:,} and {test:,}."
        )
        if empty := self._store.notes["empty"]:
            message += f" Left out for having no skeleton: {empty:,}."
        (logger.info if found == (train, test) or self.pre_filter else logger.warning)(message)

    def with_split(self, split: str | None) -> Self:
        """Another split of the whole dataset, without opening it again."""
        self._check_split(split)
        other = copy.copy(self)
        other._take(split)
        return other

    def copy(self, idx: Any = None) -> Self:
        """The dataset, or a subset of it. The stored clips cannot change, so they are not duplicated."""
        other = copy.copy(self)
        other._rows, other._indices = (self if idx is None else self.index_select(idx))._selected, None
        return other

    @property
    def _selected(self) -> np.ndarray:
        return self._rows if self._indices is None else self._rows[np.asarray(self._indices, np.int64)]

    def len(self) -> int:
        """The number of clips in the split."""
        return len(self._rows)

    def get(self, idx: int) -> SkeletonData:
        """A copy of one clip of the split, untransformed."""
        store, row = self._store, self._rows.item(int(idx))
        x, score = store.arrays(row)
        return SkeletonData(
            x=torch.from_numpy(x.copy()),
            score=torch.from_numpy(score.copy()) if store.has_scores else None,
            y=store.labels.item(row),
            skeleton=store.skeleton,
            sample_id=store.sample_ids[row],
            **{"edge_index": self._edge_index.clone()} | store.extras(row),
        )

    def padded(self, indices: Sequence[int] | Tensor | np.ndarray) -> Clips:
        """The clips at ``indices`` as one batch, without ``transform``, padded to their largest M and T."""
        chosen = indices.tolist() if isinstance(indices, Tensor | np.ndarray) else indices
        subset = self.indices()
        return self._store.padded(self._rows[[subset[index] for index in chosen]])

    @property
    def processed_dir(self) -> str:
        """The folder of the processed file."""
        return str(self._store.path.parent)

    @property
    def processed_file_names(self) -> list[str]:
        """The name of the processed file."""
        return [self._store.path.name]

    @property
    def skeleton(self) -> Skeleton:
        """The layout of every clip's joints."""
        return self._store.skeleton

    @property
    def classes(self) -> list[str]:
        """The name of each label."""
        return list(self._store.classes)

    @property
    def num_classes(self) -> int:
        """The number of classes, including any that this subset lacks."""
        return len(self._store.classes)

    @property
    def channels(self) -> int:
        """C, the number of coordinates per joint. A score is not counted."""
        return self._store.channels

    @property
    def has_scores(self) -> bool:
        """Whether every clip comes with confidences."""
        return self._store.has_scores

    @property
    def sample_ids(self) -> list[str]:
        """Each clip's name."""
        return [self._store.sample_ids[row] for row in self._selected.tolist()]

    @property
    def content_hashes(self) -> list[str]:
        """A digest of each clip's values as read. Copies of a clip have the same one."""
        return [self._store.content_hashes[row] for row in self._selected.tolist()]

    @property
    def labels(self) -> Tensor:
        """Each clip's class index."""
        return torch.from_numpy(self._store.labels[self._selected])

    y = labels

    @property
    def people(self) -> Tensor:
        """Each clip's M."""
        return torch.from_numpy(self._store.people[self._selected])

    @property
    def frames(self) -> Tensor:
        """Each clip's T."""
        return torch.from_numpy(self._store.frames[self._selected])

    @property
    def fingerprint(self) -> str:
        """A digest of the ids, labels, contents and classes. Paths and file times play no part."""
        clips = [self.sample_ids, self.labels.tolist(), self.content_hashes, self._store.transformed]
        return hashlib.sha256(orjson.dumps([clips, self.classes])).hexdigest()[:32]
