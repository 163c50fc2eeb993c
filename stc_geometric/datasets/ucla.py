"""The Northwestern-UCLA benchmark."""

import hashlib
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from stc_geometric.datasets.base import Filter, SkeletonDataset, Transform
from stc_geometric.datasets.processing import Catalog, Entry, read_raw
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.files import PathLike
from stc_geometric.storage.archives import FileFinder, RawFile
from stc_geometric.storage.downloads import DownloadError, download

_ACTIONS = {
    1: "pick up with one hand",
    2: "pick up with two hands",
    3: "drop trash",
    4: "walk around",
    5: "sit down",
    6: "stand up",
    8: "donning",
    9: "doffing",
    11: "throw",
    12: "carry",
}
CLASSES = tuple(_ACTIONS.values())
_FILES = FileFinder(r"(?P<id>a\d\d_s\d\d_e\d\d_v0[123])\.json", archives="all_sqe")


def digest_of(files: dict[str, RawFile]) -> str:
    """The SHA-256 of each clip's name and little-endian float32 coordinates."""
    digest = hashlib.sha256()
    for name, file in files.items():
        digest.update(name.encode() + read_raw(file, "ucla20").x.numpy().astype("<f4").tobytes())
    return digest.hexdigest()


class NorthwesternUCLA(SkeletonDataset):
    """Northwestern-UCLA (Wang et al., 2014): 1,484 clips of one person, 10 actions, 20 joints in 3D.

    Views 1 and 2 (1,020 clips) are for training and view 3 (464) is for testing. 95 of the test clips are
    copies of training clips, as ``content_hashes`` shows.

    Args:
        root: Holds ``all_sqe.zip`` or its JSON files. If it has neither, the archive is downloaded into it.
        download: Whether the archive may be downloaded.
    """

    name = "ucla"
    url = "https://www.dropbox.com/s/10pcm4pksjy6mkq/all_sqe.zip?dl=1"
    #: The SHA-256 of a download's clips, by their names and values, whatever way the archive packs them.
    checksum = "31e4b9b88712d05a2c0be1ad46895f9e898ccbe9d6487d48ed1a98584572efb7"

    def __init__(
        self,
        root: PathLike,
        split: str | None = "train",
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        pre_filter: Filter | None = None,
        force_reload: bool = False,
        log: bool = True,
        *,
        download: bool = True,
    ) -> None:
        self._may_download = download
        super().__init__(root, split, transform, pre_transform, pre_filter, force_reload, log)
        self.compare_counts("Northwestern-UCLA", train=1020, test=464)

    def find_files(self) -> list[str]:
        return _FILES.find(self.path) or _FILES.find(self.cache)

    def how_to_obtain(self) -> str:
        if packed := next(self.home.glob("*.tar*"), None):
            return f"no Northwestern-UCLA files were found. If {packed.name} holds them, unpack it."
        return f"no Northwestern-UCLA files were found. Save {self.url} in this folder, as all_sqe.zip."

    def can_download(self) -> bool:
        return self._may_download and self.path == self.home and not any(self.home.glob("*ucla*.tar*"))

    def fetch(self, folder: Path, files: list[str]) -> None:
        if not files:
            try:
                download(self.url, folder / "all_sqe.zip", self._check_archive)
            except DownloadError as error:
                raise MissingDataError(
                    f"{self.path}: {self.how_to_obtain()}\nThe download failed: {error}"
                ) from None

    def _check_archive(self, path: Path) -> None:
        with ExitStack() as stack:
            if not (files := _FILES.open([str(path)], stack)):
                raise InputError(f"{path}: it holds no Northwestern-UCLA files.")
            if digest_of(files) != self.checksum:
                raise InputError(f"{path}: its clips do not have the checksum of Northwestern-UCLA's.")

    def list_clips(self, files: list[str], stack: ExitStack) -> Catalog:
        labels = {action: label for label, action in enumerate(_ACTIONS)}
        entries = []
        for name, file in _FILES.open(files, stack).items():
            if (action := int(name[1:3])) not in labels:
                raise InputError(f"{file}: Northwestern-UCLA has no action {action}. Remove the file.")
            part = "test" if name.endswith("3") else "train"
            entries.append(Entry(name, labels[action], str(file), partial(read_raw, file, "ucla20"), part))
        return Catalog(CLASSES, entries, drop_empty=True)
