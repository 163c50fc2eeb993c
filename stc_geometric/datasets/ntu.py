"""The NTU RGB+D 60 and 120 benchmarks."""

import hashlib
import re
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import ClassVar

from stc_geometric.datasets.base import Filter, SkeletonDataset, Transform
from stc_geometric.datasets.ntu_protocols import (
    CLASSES,
    CLIPS,
    NAME,
    possible_protocols,
    protocols_of,
    splits_of,
)
from stc_geometric.datasets.peers import find_peer_files, is_peer_file, read_peer_files
from stc_geometric.datasets.processing import Catalog, Entry, read_raw
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.progress import logger
from stc_geometric.storage.archives import FileFinder, RawFile
from stc_geometric.storage.downloads import DownloadError, download

_ZIPS = ("nturgbd_skeletons_s001_to_s017.zip", "nturgbd_skeletons_s018_to_s032.zip")
_LISTS = {
    60: "NTU_RGBD_samples_with_missing_skeletons.txt",
    120: "NTU_RGBD120_samples_with_missing_skeletons.txt",
}
_FILES = FileFinder(
    rf"(?P<id>{NAME})\.skeleton|NTU_RGBD(120)?_samples_with_missing_skeletons\.txt",
    archives="nturgbd_skeletons",
)


def _read_missing(path: Path) -> set[str]:
    text = RawFile(str(path)).read_bytes().decode("latin-1")
    if not (names := {match[0] for match in re.finditer(NAME, text)}) and "<html" in text.lower():
        raise InputError(f"{path}: it is a web page, not the list of missing samples.")
    return names


class NTURGBD(SkeletonDataset):
    """NTU RGB+D 60 (Shahroudy et al., 2016) and 120 (Liu et al., 2019): one or two people, 25 joints in 3D.

    The skeletons must be obtained from https://rose1.ntu.edu.sg/dataset/actionRecognition/. Ghost bodies are
    removed and at most two actors are kept. The samples that the authors list as missing or incomplete are
    left out, as is any clip without a skeleton; the list is taken from ``root``, or downloaded into it.

    Args:
        root: A folder with the official zips or their ``.skeleton`` files. Or a PYSKL or MMAction2 ``.pkl``,
            a CTR-GCN ``.npz``, or st-gcn's ``train_data.npy``.
        num_classes: 60 or 120.
        protocol: ``"xsub"``, or ``"xview"`` for 60 classes, or ``"xset"`` for 120.
        download: Whether the list of missing samples may be downloaded.
    """

    url = (
        "https://raw.githubusercontent.com/shahroudy/NTURGB-D/ac2ebc87e6e9777ea6bac67e65e53b325b903f74/Matlab"
    )
    #: The SHA-256 of each list's sample names, sorted and joined.
    checksums: ClassVar[dict[int, str]] = {
        60: "2e70c7167693867aa697a72c1a63e32193a788220a8387de17e933d8b12caecf",
        120: "597eeeeb1dd730e7d048f7602b1c7cfb836824c8e6d7ea9a4589c78fa0a810f6",
    }

    def __init__(
        self,
        root: PathLike,
        num_classes: int = 60,
        protocol: str = "xsub",
        split: str | None = "train",
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        pre_filter: Filter | None = None,
        force_reload: bool = False,
        log: bool = True,
        *,
        download: bool = True,
    ) -> None:
        if (num_classes, protocol) not in CLIPS:
            raise InputError(
                "NTU RGB+D has the protocols xsub and xview for 60 classes, and xsub and xset for 120; "
                f"received {protocol!r} for {num_classes!r}."
            )
        self.protocol, self._size, self._may_download = protocol, num_classes, download
        self.name = f"ntu{num_classes}"
        super().__init__(root, split, transform, pre_transform, pre_filter, force_reload, log)
        self.compare_counts(f"NTU{num_classes} {protocol}", *CLIPS[num_classes, protocol])
        if self.store.notes.get("without_list"):
            logger.warning(
                "The authors' list of missing samples was not at hand, so clips with incomplete skeletons "
                "(about 0.5% of all) are included, and scores may differ slightly from published ones. "
                f"To follow the protocol, save {self.url}/{_LISTS[num_classes]} in {self.home}."
            )

    def find_files(self) -> list[str]:
        found = [] if is_peer_file(str(self.path)) else _FILES.find(self.path)
        lists = [Path(file) for file in found if file.lower().endswith(".txt")]
        files = [file for file in found if not file.lower().endswith(".txt")]
        if not files:
            return find_peer_files(self.path)
        if self._size == 60 and len(files) > 1:
            files = [file for file in files if not file.endswith(_ZIPS[1])]
        for name in (_LISTS[self._size], _LISTS[120]):  # the longer list includes the shorter
            for path in (*lists, self.home / name, self.cache / name):
                if path.name.lower() == name.lower() and path.is_file():
                    return [*files, str(path)]
        return files

    def how_to_obtain(self) -> str:
        return (
            "no NTU RGB+D skeletons were found. Request them at "
            "https://rose1.ntu.edu.sg/dataset/actionRecognition/ and put "
            f"{' and '.join(_ZIPS[: self._size // 60])} "
            "here, zipped or not. Or give the path of a PYSKL, MMAction2, CTR-GCN or st-gcn dataset file."
        )

    def fetch(self, folder: Path, files: list[str]) -> None:
        if self._may_download and not is_peer_file(files[0]) and not files[-1].lower().endswith(".txt"):
            try:
                download(f"{self.url}/{_LISTS[self._size]}", folder / _LISTS[self._size], self._check_list)
            except DownloadError as error:
                logger.info(f"The download failed: {error}")

    def _check_list(self, path: Path) -> None:
        if (
            hashlib.sha256("".join(sorted(_read_missing(path))).encode()).hexdigest()
            != self.checksums[self._size]
        ):
            raise InputError(f"{path}: its names do not have the checksum of the authors' list.")

    def list_clips(self, files: list[str], stack: ExitStack) -> Catalog:
        catalog = (
            self._peer_catalog(files, stack) if is_peer_file(files[0]) else self._raw_catalog(files, stack)
        )
        labels = {entry.label for entry in catalog.entries}
        if not catalog.entries:
            raise InputError(f"{self.path}: for {self._size} classes, {self.how_to_obtain()}")
        if self._size == 120 and labels in (set(range(60)), set(range(60, 120))):
            raise InputError(
                f"{self.path}: it holds only the actions {min(labels) + 1} to {max(labels) + 1}. "
                f"NTU120 is made of both {' and '.join(_ZIPS)}."
            )
        self._check_protocol(catalog.notes["protocols"])
        return catalog

    def _raw_catalog(self, files: list[str], stack: ExitStack) -> Catalog:
        listed = files[-1].lower().endswith(".txt")
        missing = _read_missing(Path(files[-1])) if listed else set()
        entries = []
        for name, file in _FILES.open(files, stack).items():
            action = int(name[-3:])
            if name.upper() not in missing and not self._size < action <= 120:
                part = sys.intern(" ".join(splits_of(name)))
                entries.append(
                    Entry(name.upper(), action - 1, str(file), partial(read_raw, file, "ntu25"), part)
                )
        notes = {"protocols": protocols_of(self._size), "without_list": not listed}
        return Catalog(CLASSES[: self._size], entries, drop_empty=True, notes=notes)

    def _peer_catalog(self, files: list[str], stack: ExitStack) -> Catalog:
        entries, stated = read_peer_files(files, stack, kinetics=False)
        splits = {split for entry in entries for split in entry.part.split()}
        protocols = sorted({split.partition("_")[0] for split in splits})
        if splits <= {"train", "val"}:
            protocols = possible_protocols(Path(files[0]), entries)
            parts = {split: " ".join(f"{protocol}_{split}" for protocol in protocols) for split in splits}
            entries = [entry._replace(part=parts.get(entry.part, "")) for entry in entries]
        stated = stated or next((size for size in _LISTS if sorted(protocols_of(size)) == protocols), None)
        if stated not in (None, self._size):
            raise InputError(
                f"{files[0]}: it holds {stated} classes, but NTU{self._size} was asked for. "
                f"Give a file of NTU{self._size}, or choose the dataset that this one holds."
            )
        if beyond := [entry for entry in entries if entry.label >= self._size]:
            raise InputError(
                f"{beyond[0].origin}: its label is {beyond[0].label}, but NTU{self._size}'s run from 0 to "
                f"{self._size - 1}. With {len(beyond):,} such clips, this is not a file of NTU{self._size}."
            )
        return Catalog(CLASSES[: self._size], entries, drop_empty=True, notes={"protocols": protocols})

    def _check_protocol(self, protocols: list[str]) -> None:
        if self.protocol not in protocols:
            raise InputError(
                f"{self.path}: its splits are those of {' or '.join(protocols)}, not {self.protocol}. "
                f"Give a file for {self.protocol}, or choose the protocol that this one follows."
            )

    def split_rows(self, split: str) -> list[int]:
        self._check_protocol(self.store.notes["protocols"])
        tag = f"{self.protocol}_{'train' if split == 'train' else 'val'}"
        return [row for row, part in enumerate(self.store.parts) if tag in part]
