"""The Kinetics-Skeleton benchmark."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path

import orjson

from stc_geometric.data import SkeletonData
from stc_geometric.datasets.base import Filter, SkeletonDataset, Transform
from stc_geometric.datasets.peers import find_peer_files, is_peer_file, read_peer_files
from stc_geometric.datasets.processing import Catalog, Entry, read_raw
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.files import PathLike
from stc_geometric.progress import logger
from stc_geometric.storage.archives import FileFinder, RawFile
from stc_geometric.transforms import SelectPeople

_NUM_CLASSES = 400
_PARTS = {"train": "train", "val": "test"}
_FILES = FileFinder(r"(?P<id>kinetics_(train|val)(_label|/[^/]+))\.json", archives="kinetics.skeleton")


def _load(file: RawFile) -> SkeletonData:
    data = read_raw(file, "openpose18")
    return SelectPeople(2)(data) if data.num_people > 2 else data


def _read_labels(file: RawFile) -> dict[str, tuple[int, str, bool]]:
    """Each clip's label, class name, and whether it has a skeleton."""
    content = file.read_bytes()
    try:
        return {
            name: (int(clip["label_index"]), str(clip["label"]), bool(clip["has_skeleton"]))
            for name, clip in orjson.loads(content.decode("utf-8-sig")).items()
        }
    except ValueError, KeyError, TypeError, AttributeError:
        raise InputError(
            f"{file}: expected JSON that gives each clip a label, a label_index and has_skeleton."
        ) from None


class KineticsSkeleton(SkeletonDataset):
    """Kinetics-Skeleton (Yan et al., 2018): OpenPose's 18 joints in 2D, with scores, for 400 actions.

    Coordinates are fractions of the picture's width and height. The two people with the highest total score
    are kept, and clips without a skeleton are left out. The test split is Kinetics' validation set.

    Args:
        root: A folder with ``kinetics_{train,val}/`` and ``kinetics_{train,val}_label.json``, zipped or not.
            Or st-gcn's ``train_data.npy``, whose class names come from a ``label_name.txt`` beside it.
        split: ``"train"``, ``"test"`` (also called ``"val"``), or None for all clips.
    """

    name = "kinetics"

    def __init__(
        self,
        root: PathLike,
        split: str | None = "train",
        transform: Transform | None = None,
        pre_transform: Transform | None = None,
        pre_filter: Filter | None = None,
        force_reload: bool = False,
        log: bool = True,
    ) -> None:
        split = "test" if split == "val" else split
        super().__init__(root, split, transform, pre_transform, pre_filter, force_reload, log)
        train, test = map(self.store.parts.count, _PARTS.values())
        logger.info(f"Kinetics-Skeleton: {train:,} training and {test:,} test clips.")

    def find_files(self) -> list[str]:
        files = [] if is_peer_file(str(self.path)) else _FILES.find(self.path)
        if not all(file.endswith(("kinetics_train_label.json", "kinetics_val_label.json")) for file in files):
            return files
        files, names = find_peer_files(self.path), self.home / "label_name.txt"
        return [*files, str(names)] if files and names.is_file() else files

    def how_to_obtain(self) -> str:
        return (
            "no Kinetics-Skeleton files were found. Download them as OLD_README.md at "
            "https://github.com/yysijie/st-gcn describes, and put kinetics_train/, kinetics_val/ and their "
            "label files here, zipped or not."
        )

    def list_clips(self, files: list[str], stack: ExitStack) -> Catalog:
        read = self._peer_entries if is_peer_file(files[0]) else self._raw_entries
        entries, names = read(files, stack)
        classes = [names.get(label, f"class {label}") for label in range(_NUM_CLASSES)]
        return Catalog(classes, entries, drop_empty=True)

    def _peer_entries(self, files: list[str], stack: ExitStack) -> tuple[list[Entry], dict[int, str]]:
        entries = read_peer_files(list(filter(is_peer_file, files)), stack, kinetics=True).entries
        if not any(entry.part in _PARTS for entry in entries):
            raise InputError(
                f"{files[0]}: it lacks Kinetics' splits, train and val, so it holds another dataset."
            )
        lines = (
            [] if is_peer_file(files[-1]) else Path(files[-1]).read_text("utf-8-sig", "replace").split("\n")
        )
        names = [line.strip() for line in lines if line.strip()]
        return [entry._replace(part=_PARTS.get(entry.part, "")) for entry in entries], dict(enumerate(names))

    def _raw_entries(self, files: list[str], stack: ExitStack) -> tuple[list[Entry], dict[int, str]]:
        found = _FILES.open(files, stack)
        entries, names = [], {}
        for split, part in _PARTS.items():
            prefix, label_file = f"kinetics_{split}/", found.get(f"kinetics_{split}_label")
            clips = {key.removeprefix(prefix): file for key, file in found.items() if key.startswith(prefix)}
            if clips and label_file is None:
                raise MissingDataError(f"{self.path}: kinetics_{split}_label.json is missing. Put it here.")
            labels = {} if label_file is None else _read_labels(label_file)
            if unlisted := [name for name in clips if name not in labels]:
                raise InputError(
                    f"{label_file}: it has no label for {len(unlisted)} clips, such as {unlisted[0]}."
                )
            if absent := sum(usable and name not in clips for name, (_, _, usable) in labels.items()):
                logger.warning(f"{label_file}: {absent:,} of the clips that it lists are not there.")
            for name, file in clips.items():
                label, class_name, usable = labels[name]
                if usable:
                    names[label] = class_name
                    entries.append(Entry(name, label, str(file), partial(_load, file), part))
        return entries, names
