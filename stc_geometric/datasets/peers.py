"""The dataset files of other projects: PYSKL and MMAction2 pickles, CTR-GCN's .npz and st-gcn's .npy."""

import math
import operator
import os
import tokenize
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import torch

from stc_geometric.data import SkeletonData
from stc_geometric.datasets.processing import Entry
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.facts import Facts
from stc_geometric.io.safe_pickle import load_pickle
from stc_geometric.storage.archives import MAX_MEMBER_BYTES, open_zip, zip_errors

SUFFIXES = (".pkl", ".npz", ".npy")
MAX_CLIPS = 2_000_000
_SKELETONS = {25: "ntu25", 17: "coco17", 18: "openpose18"}
_SPINE_MID = 1
_KINECT = Facts(fps=30, units="world", up=1)


class PeerFile(NamedTuple):
    """Clips whose ``part`` lists the file's splits that hold them, and the class count, if stated."""

    entries: list[Entry]
    num_classes: int | None = None


def find_peer_files(path: Path) -> list[str]:
    """The files of the one peer's dataset that ``path`` is, belongs to or holds. Empty if there is none."""
    if path.is_dir():
        found = [file for file in sorted(path.glob("[!.]*")) if file.suffix.lower() in SUFFIXES]
        found = [file for file in found if file.stem in ("train_data", "train_data_joint")] or found
        if len(found) > 1:
            raise InputError(
                f"{path}: it holds {', '.join(file.name for file in found)}. Give one of these files."
            )
        return find_peer_files(found[0]) if found else []
    if not path.is_file() or path.suffix.lower() not in SUFFIXES:
        return []
    if path.suffix.lower() != ".npy" and path.name not in ("train_label.pkl", "val_label.pkl"):
        return [str(path)]
    data = path.name.partition("_")[2]
    if data == "label.pkl":
        data = "data_joint.npy" if path.with_name("val_data_joint.npy").exists() else "data.npy"
    if data not in ("data.npy", "data_joint.npy"):
        raise InputError(
            f"{path}: expected st-gcn's train_data.npy or 2s-AGCN's train_data_joint.npy, beside "
            "train_label.pkl and the same for val. Bones and motion are computed from the joints."
        )
    files = []
    for split in ("train", "val"):
        values, labels = path.with_name(f"{split}_{data}"), path.with_name(f"{split}_label.pkl")
        if values.exists() and not labels.exists():
            raise MissingDataError(f"{labels}: no such file. It holds the labels of {values.name}.")
        files += [str(values), str(labels)] if values.exists() else []
    return files


def is_peer_file(file: str) -> bool:
    """Whether the suffix is that of a peer's file."""
    return file.lower().endswith(SUFFIXES)


def read_peer_files(files: list[str], stack: ExitStack, kinetics: bool) -> PeerFile:
    """Lists the clips in what :func:`find_peer_files` found."""
    paths = list(map(Path, files))
    if paths[0].suffix.lower() == ".pkl":
        return _read_pickle(paths[0], (17, 18) if kinetics else (17, 25))
    if paths[0].suffix.lower() == ".npy":
        pairs = zip(paths[::2], paths[1::2], strict=True)
        return PeerFile([entry for pair in pairs for entry in _read_npy(*pair, stack, kinetics)])
    if kinetics:
        raise InputError(f"{paths[0]}: CTR-GCN's .npz files hold NTU RGB+D, not Kinetics.")
    return _read_npz(paths[0], stack)


def _clip(x: np.ndarray, score: np.ndarray | None, facts: Facts) -> SkeletonData:
    return SkeletonData(
        x=torch.from_numpy(x.astype(np.float32)),
        score=None if score is None else torch.from_numpy(score.astype(np.float32)),
        skeleton=_SKELETONS[x.shape[2]],
        facts=facts,
    )


def _read_pickle(path: Path, joints: tuple[int, ...]) -> PeerFile:
    content = load_pickle(path)
    try:
        parts = defaultdict(list)
        for split, names in content["split"].items():
            for name in names:
                parts[name].append(split)
        entries = []
        for clip in content["annotations"]:
            name, label = clip["frame_dir"], operator.index(clip["label"])
            if "keypoint" not in clip:
                raise InputError(
                    f"{path}: it is only an index into other files, without keypoints of its own."
                )
            shape = clip.get("img_shape")
            size = None if shape is None else (int(shape[1]), int(shape[0]))
            load = partial(_pickled_clip, clip["keypoint"], clip.get("keypoint_score"), joints, size)
            entries.append(Entry(str(name), label, f"{path}: {name}", load, " ".join(parts[name])))
    except KeyError, TypeError, AttributeError, IndexError:
        raise InputError(
            f"{path}: not a PYSKL or MMAction2 dataset, which is a dict of 'split' and 'annotations', "
            "the latter each with 'frame_dir', 'label' and 'keypoint'."
        ) from None
    return PeerFile(entries)


def _pickled_clip(x: Any, score: Any, joints: tuple[int, ...], size: tuple[int, int] | None) -> SkeletonData:
    arrays = [x] if score is None else [x, score]
    if not all(isinstance(array, np.ndarray) and array.dtype.kind in "fiu" for array in arrays):
        raise InputError("its keypoints are not an array of numbers.")
    if x.ndim != 4 or x.shape[2] not in joints or x.shape[3] not in (2, 3):
        raise InputError(
            f"expected keypoints as [M, T, V, 2 or 3] with V in {joints}, received {list(x.shape)}."
        )
    facts = _KINECT if x.shape[2] == 25 else Facts(image_size=size, units="pixels", up=1)
    if score is None and x.shape[2] != 25 and x.shape[3] == 3:  # 2D layouts: the third value is the score
        return _clip(x[..., :2], x[..., 2], facts)
    return _clip(x, score, facts)


class _Rows:
    """The rows of an array in NumPy's format, read one at a time from a file or an archive's member."""

    def __init__(self, file: IO[bytes], size: int, origin: str) -> None:
        self._file, self._origin = file, origin
        npy = np.lib.format
        try:
            header = (
                npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            )
            self.shape, fortran, self._dtype = header(file)
        except (ValueError, SyntaxError, TypeError, tokenize.TokenError) as error:
            raise InputError(f"{origin}: not a NumPy array ({error}).") from None
        if self._dtype.kind not in "fiub" or fortran or len(self.shape) < 2:
            raise InputError(
                f"{origin}: expected rows of numbers in C order, received {self._dtype} {self.shape}."
            )
        self._start, self._step = file.tell(), math.prod(self.shape[1:]) * self._dtype.itemsize
        if self.shape[0] > MAX_CLIPS or not 0 < self._step <= MAX_MEMBER_BYTES:
            raise InputError(f"{origin}: its shape, {self.shape}, is beyond that of any real dataset.")
        if size < self._start + self.shape[0] * self._step:
            raise InputError(f"{origin}: it is too short for its shape, {self.shape}. Copy it again.")

    def __len__(self) -> int:
        return self.shape[0]

    def row(self, index: int) -> np.ndarray:
        """One row. In an archive, reading them in order is fastest."""
        with zip_errors(self._origin):
            self._file.seek(self._start + index * self._step)
            content = self._file.read(self._step)
        if len(content) < self._step:
            raise InputError(f"{self._origin}: it is cut short. Copy it again.")
        return np.frombuffer(content, self._dtype).reshape(self.shape[1:])


def _unpadded(x: np.ndarray) -> np.ndarray:
    """Drops the empty person slots and the empty frames at the end of ``[M, T, V, C]``."""
    present: Any = x.any((2, 3))
    return x[present.any(1), : np.flatnonzero(present.any(0)).max(initial=-1) + 1]


def _ntu_clip(x: np.ndarray, up: int = 1) -> SkeletonData:
    x = _unpadded(x).astype(np.float32)
    if len(x) == 2 and np.array_equal(
        x[0], x[1]
    ):  # CTR-GCN's NTU120 copies a lone actor into the second slot
        x = x[:1]
    # Centring left this joint at exactly zero, which would mark it as missing.
    x[x.any((2, 3)) & ~x[:, :, _SPINE_MID].any(-1), _SPINE_MID] = 1e-9
    return _clip(x, None, replace(_KINECT, up=up))


def _kinetics_clip(x: np.ndarray, y_sign: int) -> SkeletonData:
    x = _unpadded(x)
    return _clip(
        x[..., :2] * np.array([1, y_sign], np.float32) + 0.5,
        x[..., 2],
        Facts(fps=30, units="fractions", up=1),
    )


def _load_row(
    rows: _Rows,
    index: int,
    arrange: Callable[[np.ndarray], np.ndarray],
    make: Callable[[np.ndarray], SkeletonData],
) -> SkeletonData:
    return make(np.ascontiguousarray(arrange(rows.row(index))))


def _read_npz(path: Path, stack: ExitStack) -> PeerFile:
    archive = stack.enter_context(open_zip(path, max_compression=math.inf))  # padding packs to nothing
    expected = "x_train and x_test as [N, T, 150], with y_train and y_test as one-hot [N, classes]"

    def array(name: str) -> _Rows:
        if (member := f"{name}.npy") not in archive.namelist():
            raise InputError(f"{path}: it has no {name}. CTR-GCN's files hold {expected}.")
        with zip_errors(path):
            file = stack.enter_context(archive.open(member))
            return _Rows(file, archive.getinfo(member).file_size, f"{path}: {name}")

    def arrange(row: np.ndarray) -> np.ndarray:
        return row.reshape(-1, 2, 25, 3).swapaxes(0, 1)

    entries = []
    for split, part in (("train", "train"), ("test", "val")):
        x, y = array(f"x_{split}"), array(f"y_{split}")
        if x.shape[2:] != (150,) or len(y.shape) != 2 or len(x) != len(y):
            raise InputError(f"{path}: expected {expected}, received {x.shape} and {y.shape}.")
        for index in range(len(x)):
            if len(hot := np.flatnonzero(y.row(index))) != 1:
                raise InputError(f"{path}: row {index} of y_{split} is not one-hot.")
            load = partial(_load_row, x, index, arrange, _ntu_clip)
            entries.append(Entry(f"{split}_{index}", int(hot[0]), f"{path}: x_{split}[{index}]", load, part))
    return PeerFile(entries, y.shape[1])


def _read_npy(path: Path, label_path: Path, stack: ExitStack, kinetics: bool) -> list[Entry]:
    file = stack.enter_context(path.open("rb"))
    rows = _Rows(file, os.fstat(file.fileno()).st_size, str(path))
    joints, dataset = (18, "Kinetics") if kinetics else (25, "NTU RGB+D")
    if len(rows.shape) != 5 or rows.shape[1::2] != (3, joints):
        raise InputError(
            f"{path}: expected {dataset} as [N, 3, T, {joints}, M], received {list(rows.shape)}."
        )
    content = load_pickle(label_path)
    try:
        names, labels = content
        clips = [(str(name), operator.index(label)) for name, label in zip(names, labels, strict=True)]
    except TypeError, ValueError:
        raise InputError(f"{label_path}: expected a list of names and a list of as many labels.") from None
    if len(clips) != len(rows):
        raise InputError(
            f"{label_path}: it has {len(clips)} labels for the {len(rows)} clips of {path.name}."
        )

    # Both projects subtract 0.5 from Kinetics' coordinates. 2s-AGCN then negates y, and turns NTU's spines along z.
    agcn = "joint" in path.name
    make = (
        partial(_kinetics_clip, y_sign=-1 if agcn else 1)
        if kinetics
        else partial(_ntu_clip, up=2 if agcn else 1)
    )
    arrange = operator.methodcaller("transpose", 3, 1, 2, 0)
    part = path.name.partition("_")[0]
    return [
        Entry(
            name.removesuffix(".skeleton").removesuffix(".json"),
            label,
            f"{path}: {name}",
            partial(_load_row, rows, index, arrange, make),
            part,
        )
        for index, (name, label) in enumerate(clips)
    ]
