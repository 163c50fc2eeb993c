"""The SBU Kinect Interaction benchmark."""

from contextlib import ExitStack
from functools import partial

from stc_geometric.datasets.base import Filter, SkeletonDataset, Transform
from stc_geometric.datasets.processing import Catalog, Entry, read_raw
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.storage.archives import FileFinder

_CLASSES = (
    "approaching",
    "departing",
    "kicking",
    "pushing",
    "shaking hands",
    "hugging",
    "exchanging",
    "punching",
)
_FOLDS = (  # the pairs of people that each fold tests, and their clips
    ("s01s02 s03s04 s05s02 s06s04", 55),
    ("s02s03 s02s07 s03s05 s05s03", 52),
    ("s01s03 s01s07 s07s01 s07s03", 56),
    ("s02s01 s02s06 s03s02 s03s06", 54),
    ("s04s02 s04s03 s04s06 s06s02 s06s03", 65),
)
_FILES = FileFinder(r"(?P<id>s\d\ds\d\d/\d\d/\d+)/skeleton_pos\.txt", archives=r"^s\d\ds\d\d\.zip")


class SBUKinect(SkeletonDataset):
    """SBU Kinect Interaction (Yun et al., 2012): 282 clips of two people, 8 actions, 15 joints in 3D.

    Each of its five folds tests on four or five of the 21 pairs of people and trains on the others.

    Args:
        root: Holds ``<pair>/<class>/<take>/skeleton_pos.txt``, unpacked or in zip archives.
        fold: From 1 to 5.
    """

    name = "sbu"

    def __init__(
        self,
        root: PathLike,
        split: str | None = "train",
        fold: int = 1,
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        pre_filter: Filter | None = None,
        force_reload: bool = False,
        log: bool = True,
    ) -> None:
        if fold not in range(1, len(_FOLDS) + 1):
            raise InputError(f"SBU's folds are numbered 1 to {len(_FOLDS)}, received {fold!r}.")
        self.fold = fold
        super().__init__(root, split, transform, pre_transform, pre_filter, force_reload, log)
        total, test = sum(clips for _, clips in _FOLDS), _FOLDS[fold - 1][1]
        self.compare_counts(f"SBU fold {fold}", train=total - test, test=test)

    def find_files(self) -> list[str]:
        return _FILES.find(self.path)

    def how_to_obtain(self) -> str:
        return (
            "no SBU Kinect Interaction files were found. Obtain the dataset from its authors "
            "(Yun et al., 2012) and put its folders here, as in s01s02/01/001/skeleton_pos.txt."
        )

    def list_clips(self, files: list[str], stack: ExitStack) -> Catalog:
        entries = []
        for name, file in _FILES.open(files, stack).items():
            pair, action, _ = name.lower().split("/")
            entries.append(Entry(name, int(action) - 1, str(file), partial(read_raw, file, "sbu15"), pair))
        return Catalog(_CLASSES, entries, drop_empty=True)

    def split_rows(self, split: str) -> list[int]:
        tested = _FOLDS[self.fold - 1][0].split()
        return [row for row, pair in enumerate(self.store.parts) if (pair in tested) == (split == "test")]
