"""The Northwestern-UCLA benchmark."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from stc_geometric.datasets.base import Filter, SkeletonDataset, Transform
from stc_geometric.datasets.download import DownloadError, download
from stc_geometric.datasets.processing import Catalog, Entry
from stc_geometric.datasets.raw import FileFinder
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.files import PathLike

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
_FILES = FileFinder(r"(?P<id>a\d\d_s\d\d_e\d\d_v0[123])\.json", archives="all_sqe")


class NorthwesternUCLA(SkeletonDataset):
    """Northwestern-UCLA (Wang et al., 2014): 1,484 clips of one person, 10 actions, 20 joints in 3D.

    Views 1 and 2 (1,020 clips) are for training and view 3 (464) is for testing. 95 of the test clips are
    copies of training clips, as ``content_hashes`` shows.

    Args:
        root: Holds ``all_sqe.zip`` or its JSON files. If it has neither, the archive is downloaded into it.
        split: ``"train"``, ``"test"``, or None for all clips.
        transform: Applied to a clip on every access.
        pre_transform: Applied to each clip once, before it is stored.
        pre_filter: Tells which clips to store.
        force_reload: Whether to process the raw files even if nothing has changed.
        log: Whether to show progress.
        download: Whether the archive may be downloaded.
    """

    url = "https://www.dropbox.com/s/10pcm4pksjy6mkq/all_sqe.zip?dl=1"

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
        self._compare_counts("Northwestern-UCLA", train=1020, test=464)

    def _settings(self) -> tuple[str, Any]:
        return "ucla", None

    def _raw_files(self) -> list[str]:
        return _FILES.find(self._path) or _FILES.find(self._cache)

    def _how_to_obtain(self) -> str:
        if packed := next(self._home.glob("*.tar*"), None):
            return f"no Northwestern-UCLA files were found. If {packed.name} holds them, unpack it."
        return f"no Northwestern-UCLA files were found. Save {self.url} in this folder, as all_sqe.zip."

    def _can_download(self) -> bool:
        return self._may_download and self._path == self._home and not any(self._home.glob("*ucla*.tar*"))

    def _fetch(self, folder: Path, files: list[str]) -> None:
        if not files:
            try:
                download(self.url, folder / "all_sqe.zip", self._check_archive)
            except DownloadError as error:
                raise MissingDataError(
                    f"{self._path}: {self._how_to_obtain()}\nThe download failed: {error}"
                ) from None

    def _check_archive(self, path: Path) -> None:
        with ExitStack() as stack:
            if not _FILES.open([str(path)], stack):
                raise InputError(f"{path}: it holds no Northwestern-UCLA files.")

    def _catalog(self, files: list[str], stack: ExitStack) -> Catalog:
        labels = {action: label for label, action in enumerate(_ACTIONS)}
        entries = []
        for name, file in _FILES.open(files, stack).items():
            if (action := int(name[1:3])) not in labels:
                raise InputError(f"{file}: Northwestern-UCLA has no action {action}. Remove the file.")
            part = "test" if name.endswith("3") else "train"
            entries.append(Entry(name, labels[action], str(file), partial(file.read_clip, "ucla20"), part))
        return Catalog(list(_ACTIONS.values()), entries, drop_empty=True)
