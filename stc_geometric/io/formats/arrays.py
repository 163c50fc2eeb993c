"""Home-made arrays: ``.npy``, and those that ``.npz``, MATLAB and HDF5 files and pickles hold by name."""

import io
import math
import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import clock, limits
from stc_geometric.io.formats import hdf5
from stc_geometric.io.formats.format import Format, Frames, Request, each
from stc_geometric.io.formats.json import read_document
from stc_geometric.io.layouts import part_of
from stc_geometric.io.recording import Recording
from stc_geometric.io.safe_pickle import load_pickle, unpickle
from stc_geometric.io.source import Source, blame, opening
from stc_geometric.io.tables.clips import recordings
from stc_geometric.io.tables.columns import choice, rank, squeezed
from stc_geometric.io.tables.rows import rows_of
from stc_geometric.io.tables.stacks import read_array
from stc_geometric.io.tables.table import Table

Arrays = dict[str, np.ndarray]
MIN_VALUES = 8  # of a pose
_DATA = re.compile(
    r"(?<![a-z])(x|data|features?|sequences?|keypoints|landmarks|poses|inputs?)(?![a-z])", re.I
)
_LABELS = ("y", "Y", "labels", "label", "classes", "targets")
_POSES = re.compile(
    r"keypoint|landmark|pose|skel|joint|kpt|position|coord|^(x|data|sequences?)(train|val|test)?$"
)
_OBJECTS = (
    "it is {} of Python objects, which could run code when loaded. Save arrays of numbers with numpy.save."
)


def _header(file: Any) -> tuple[tuple[int, ...], bool, np.dtype]:
    with opening("a NumPy array"):
        old = np.lib.format.read_magic(file) == (1, 0)
        return (np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0)(file)


def _load(file: Any, size: int, kind: str) -> np.ndarray:
    """Refuses a header that claims more than is there before anything is allocated."""
    shape, _, dtype = _header(file)
    if dtype.hasobject:
        raise InputError(_OBJECTS.format(kind))
    limits.check(size, limits.MAX_FILE_BYTES, "bytes")
    if math.prod(shape) * dtype.itemsize > size:
        raise InputError(f"it is cut short: it declares the shape {list(shape)}. Save or copy it again.")
    file.seek(0)
    with opening("a NumPy array"):
        return np.lib.format.read_array(file)


def _npy(source: Source) -> np.ndarray:
    with source.open() as file:
        return _load(file, source.size, "a .npy array")


def _shape(source: Source) -> tuple[int, ...]:
    return _header(io.BytesIO(source.head))[0]


def _is_labels(shape: tuple[int, ...], dtype: np.dtype, load: Callable[[], np.ndarray]) -> bool:
    """A class for each clip: a number, a name or a one-hot row."""
    if dtype.hasobject or not shape or len(shape) > 2:
        return False
    if dtype.kind in "SUb":
        return len(shape) == 1 or dtype.kind == "b"
    if math.prod(shape) > 2**22:
        return False
    array = load()
    if array.ndim == 2 and shape[1] > 1:
        return bool(np.isin(array, (0, 1)).all() and (array.sum(1) == 1).all())
    return bool(
        array.any() and (array == np.round(array)).all() and len(np.unique(array)) <= max(len(array) // 2, 2)
    )


def _npy_holds_poses(source: Source) -> bool:
    shape, _, dtype = _header(io.BytesIO(source.head))
    return not _is_labels(shape, dtype, lambda: _npy(source))


def _label_names(name: str) -> list[str]:
    """What the labels of ``X_train`` may be called: ``y_train``, ``labels_train``, ... and last ``y``."""
    return [_DATA.sub(word, name, 1) for word in _LABELS if _DATA.search(name)] + [f"{name}_labels", *_LABELS]


def _label_files(path: Path) -> list[Path]:
    if not _DATA.search(path.stem):
        return []
    return [file for name in _label_names(path.stem) if (file := path.with_name(f"{name}.npy")).is_file()][:1]


def _read_npy(source: Source, request: Request) -> list[Recording]:
    array, labels = _npy(source), None
    name, binding = choice(request.reading.label_column)
    files = _label_files(source.path) if source.on_disk and name != "none" else []
    if name and binding and name != "none" and not name.lstrip("-").isdecimal():
        files = [source.path.parent / (name if name.endswith(".npy") else f"{name}.npy")]
    for file in files:
        with blame(file):
            labels = _npy(Source(file))
        if labels.shape[:1] != array.shape[:1]:
            if binding or file.stem in _label_names(source.path.stem)[: len(_LABELS)]:
                raise InputError(
                    f"it holds {len(array)} entries, but {file.name} has the shape {list(labels.shape)}."
                )
            labels = None
    return read_array(array, labels, request, "npy", source.path.stem)


def _is_frame(source: Source) -> bool:
    shape = [size for size in _shape(source) if size != 1]
    return len(shape) == 1 or (
        len(shape) == 2 and shape[1] <= 4 and shape[0] in (17, 21, 25, 33, 42, 75, 133, 543)
    )


def _read_frames(frames: Frames, request: Request) -> list[Recording]:
    poses = {number: np.squeeze(pose) for number, pose in each(frames, _npy)}
    shapes = {pose.shape: path for pose, (_, path) in zip(poses.values(), frames, strict=True) if pose.size}
    if len(shapes) != 1:
        found = " and ".join(f"{path.name} has {list(shape)}" for shape, path in list(shapes.items())[:2])
        raise InputError(f"its frames are empty or differ in shape: {found}. Save every frame alike.")
    places, step = clock.count_frames(np.array(list(poses)))
    (shape,) = shapes
    limits.check_shape(1, int(places[-1]) + 1, 1, math.prod(shape), poses=len(poses))
    array = np.full((places[-1] + 1, *shape), np.nan)
    for place, pose in zip(places.tolist(), poses.values(), strict=True):
        array[place] = pose if pose.size else np.nan
    found_clips = read_array(array, None, request, "npy", frames[0][1].parent.name)
    for recording in found_clips:
        recording.numbered(frames[0][0], step)
    return found_clips


def _read_named(arrays: Arrays, request: Request, format: str, stem: str) -> list[Recording]:
    """Finds the poses among a file's arrays, with their labels, scores and frame rate."""
    poses = _pose_arrays(arrays, request)
    names = {squeezed(name): name for name in arrays}
    stated, binding = choice(request.reading.label_column)
    if binding and stated not in (*arrays, "none"):
        raise InputError(
            f"it has no array {stated!r} for --label-column. It has: {', '.join(list(arrays)[:12])}."
        )
    found = []
    for name, array in poses.items():
        offered = [
            stated or "",
            *_label_names(name),
            *(other for other in arrays if rank(other, "label") is not None),
        ]
        fitting = (
            arrays[n]
            for n in offered
            if n in arrays and arrays[n].shape[:1] == array.shape[:1] and arrays[n].ndim < 3
        )
        labels = None if stated == "none" or ("x" in names and name == "(x, y)") else next(fitting, None)
        scores = [
            a
            for n, a in arrays.items()
            if re.search("score|conf|vis", n.lower()) and a.shape == array.shape[:-1]
        ]
        own = request
        if scores and array.shape[-1] < 4 and labels is not scores[0]:
            values = ",".join([*"xyz"[: array.shape[-1]], "score"])
            own = (
                own
                if choice(own.reading.joint_values)[1]
                else own._replace(reading=replace(own.reading, joint_values=values))
            )
            array = np.concatenate([array, scores[0][..., None]], -1)
        own = own._replace(reading=replace(own.reading, label_column=None))
        for recording in read_array(array, labels, own, format, stem):
            found.append(recording.within(name, f"{stem}#{name}") if len(poses) > 1 else recording)
    rate = next((arrays[names[name]] for name in ("fps", "framerate") if name in names), np.zeros(0))
    return [r.knowing(fps=float(rate.item())) if rate.size == 1 and rate.item() > 0 else r for r in found]


def _pose_arrays(arrays: Arrays, request: Request) -> Arrays:
    name, _ = choice(request.reading.joint_columns)
    if name and name in arrays:
        return {name: arrays[name]}
    large = {
        name: array
        for name, array in arrays.items()
        if array.dtype.kind in "fiu"
        and array.ndim > 1
        and array[:1].size >= MIN_VALUES / (1 + 3 * (array.ndim == 2))
        if not _is_labels(array.shape, array.dtype, array.view)
        and not re.search("score|conf|vis|box", name.lower())
    }
    if large.keys() >= {"x", "y"} and large["x"].shape == large["y"].shape:
        return {"(x, y)": np.stack([large[axis] for axis in "xyz" if axis in large], -1)}
    parts = {part: array for name, array in large.items() if (part := part_of(name)) and "world" not in name}
    if parts.keys() >= {"left_hand", "right_hand"}:
        ordered = [parts[part] for part in ("body", "face", "left_hand", "right_hand") if part in parts]
        return {"(parts)": np.concatenate([part.reshape(len(part), -1) for part in ordered], 1)}
    chosen = {name: array for name, array in large.items() if _POSES.search(squeezed(name))} or large
    if not chosen:
        raise InputError(f"none of its arrays holds poses: {', '.join(list(arrays)[:12]) or 'it has none'}.")
    splits = all(re.search(r"train|val|test|\d$", name.lower()) for name in chosen) or chosen is large
    if len(chosen) > 1 and not (splits and len({array.shape[-1] for array in chosen.values()}) == 1):
        raise InputError(
            f"it holds the arrays {', '.join(list(chosen)[:12])}. Name one, as in --joint-columns {next(iter(chosen))}."
        )
    return chosen


def _members(source: Source) -> Arrays:
    with source.open() as file, opening("an .npz file"), zipfile.ZipFile(file) as archive:
        limits.check(sum(member.file_size for member in archive.infolist()), limits.MAX_FILE_BYTES, "bytes")
        arrays, objects = {}, False
        for member in archive.infolist():
            if _header(archive.open(member))[2].hasobject:
                objects = True
            else:
                arrays[member.filename.removesuffix(".npy")] = _load(
                    archive.open(member), member.file_size, ""
                )
    if objects and not any(array.ndim > 1 for array in arrays.values()):
        raise InputError(_OBJECTS.format("an .npz"))
    return arrays


def _npz_holds_poses(source: Source) -> bool:
    with source.open() as file, opening("an .npz file"), zipfile.ZipFile(file) as archive:
        headers = {member.filename: _header(archive.open(member)) for member in archive.infolist()[:32]}
    return any(
        len(shape) > 2 or dtype.hasobject or (len(shape) == 2 and shape[1] >= 16 and "logits" not in name)
        for name, (shape, _, dtype) in headers.items()
    )


def _matlab(source: Source) -> Arrays:
    from scipy.io import loadmat

    source.check_size()
    with source.open() as file, opening("a MATLAB file"):
        return {name: value for name, value in loadmat(file).items() if isinstance(value, np.ndarray)}


def _read_hdf5(source: Source, request: Request) -> list[Recording]:
    arrays: Arrays = {}
    with hdf5.opened(source) as root:
        framed = bool(hdf5.frames(root))
        if "model_weights" in root or "layers" in root:
            raise InputError("it is a Keras model, not poses.")
        if not framed:
            root.visititems(
                lambda name, item: arrays.update({name: hdf5.values(item)} if hasattr(item, "dtype") else {})
            )
    if not framed:
        return _read_named(arrays, request, "hdf5", source.path.stem)
    names, values, _ = hdf5.read_frame(source)
    rows = rows_of(Table(["_".join(name) for name in names], values.T), request)
    return recordings(rows, request.reading, "hdf5", source.path.stem)


def _hdf5_holds_poses(source: Source) -> bool:
    with hdf5.opened(source) as root:
        return not ("model_weights" in root or "layers" in root)


def _plain(value: Any) -> Any:
    """A pickle's content as JSON would hold it."""
    if isinstance(value, dict):
        return {str(name): _plain(member) for name, member in value.items()}
    if isinstance(value, list | tuple):
        return value if value and type(value[0]) is float else list(map(_plain, value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _read_pickle(source: Source, request: Request) -> list[Recording]:
    content = load_pickle(source.path) if source.on_disk else unpickle(source.content())
    if isinstance(content, np.ndarray):
        return read_array(content, None, request, "pickle", source.path.stem)
    if isinstance(content, tuple) and len(content) == 2:
        content = dict(zip(("data", "labels"), content, strict=True))
    if isinstance(content, dict) and len(content) < 16:
        arrays = {str(name): array for name, value in content.items() if (array := _even(value)) is not None}
        if any(array.ndim > 1 for array in arrays.values()):
            return _read_named(arrays, request, "pickle", source.path.stem)
    return read_document(_plain(content), request, "pickle", source.path.stem)


def _even(value: Any) -> np.ndarray | None:
    try:
        array = np.asarray(value)
    except ValueError:
        return None
    return None if array.dtype.hasobject else array


def _named(load: Callable[[Source], Arrays], format: str) -> Callable[[Source, Request], list[Recording]]:
    return lambda source, request: _read_named(load(source), request, format, source.path.stem)


NPY = Format(
    ".npy",
    [".npy"],
    lambda source: source.head.startswith(b"\x93NUMPY"),
    _read_npy,
    _npy_holds_poses,
    is_frame=_is_frame,
    read_frames=_read_frames,
    companions=_label_files,
    mapped=True,
)
NPZ = Format(
    ".npz",
    [".npz"],
    lambda source: source.head.startswith(b"PK") and b".npy" in source.head[:300],
    _named(_members, "npz"),
    _npz_holds_poses,
    mapped=True,
    twin=True,
)
MATLAB = Format(
    "MATLAB",
    [".mat"],
    lambda source: source.head.startswith(b"MATLAB 5"),
    _named(_matlab, "matlab"),
    mapped=True,
    twin=True,
)
HDF5 = Format("HDF5", hdf5.SUFFIXES, hdf5.recognise, _read_hdf5, _hdf5_holds_poses, mapped=True, twin=True)
PICKLE = Format(
    "pickles",
    [".pkl", ".pickle"],
    lambda source: source.head[:1] == b"\x80" and source.head[1:2] in b"\2\3\4\5",
    _read_pickle,
    lambda source: not re.search(rb"sklearn|torch|keras|xgboost", source.head),
    mapped=True,
    rank=2,
)
