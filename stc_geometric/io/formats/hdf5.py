"""HDF5 files, and the pandas frames in them. ``pandas.read_hdf`` would run the pickles that name their columns."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import limits
from stc_geometric.io.safe_pickle import unpickle
from stc_geometric.io.source import Source, opening

SUFFIXES = (".h5", ".hdf5", ".hdf")


def recognise(source: Source) -> bool:
    return source.head.startswith(b"\x89HDF\r\n")


@contextmanager
def opened(source: Source) -> Iterator[Any]:
    import h5py

    source.check_size()
    with source.open() as file, opening("an HDF5 file of poses"), h5py.File(file) as root:
        yield root


def values(dataset: Any) -> np.ndarray:
    """A dataset's content, unless it is too large or lies in other files."""
    limits.check(dataset.size * dataset.dtype.itemsize // 8, limits.MAX_VALUES, "values")
    if dataset.external or dataset.is_virtual:
        raise InputError(
            f"its {dataset.name} lies in other files, which are not opened. Save it as one file."
        )
    return np.asarray(dataset[()])


def texts(dataset: Any) -> list[str]:
    return [
        text.decode() if isinstance(text, bytes) else str(text) for text in values(dataset).ravel().tolist()
    ]


def frames(root: Any) -> list[Any]:
    """The groups that pandas wrote."""
    return [group for group in root.values() if group is not None and "pandas_type" in group.attrs]


def has_frame(source: Source, level: bytes) -> bool:
    """Whether it holds a frame whose columns have a level of this name."""
    with opened(source) as root:
        return any(
            level in np.asarray(value).tobytes()
            for group in frames(root)[:1]
            for value in (
                group.attrs.get("info", b""),
                *(member.attrs.get("name", b"") for member in group.values()),
            )
        )


def read_frame(source: Source) -> tuple[list[tuple[str, ...]], np.ndarray, np.ndarray | None]:
    """The names and values of the first frame's columns of numbers, and its index if that is numbers."""
    with opened(source) as root:
        group = frames(root)[0]
        if "table" in group:
            table = values(group["table"])
            fields = [field for field in table.dtype.names or () if field != "index"]
            blocks = [
                (unpickle(bytes(group["table"].attrs[f"{field}_kind"])), table[field]) for field in fields
            ]
            index: Any = table["index"]
        else:
            blocks = [
                (_labels(group, f"block{block}_items"), values(group[f"block{block}_values"]))
                for block in range(group.attrs["nblocks"])
            ]
            index = values(group["axis1"]) if "axis1" in group else None
    blocks = [(names, block.reshape(len(block), -1)) for names, block in blocks if block.dtype.kind in "fiu"]
    names = [tuple(map(str, n if isinstance(n, tuple) else [n])) for labels, _ in blocks for n in labels]
    counted = index is not None and index.dtype.kind in "iu"
    return names, np.hstack([block for _, block in blocks], dtype=float), index if counted else None


def _labels(group: Any, axis: str) -> list[Any]:
    if axis in group:
        return texts(group[axis])
    levels = range(group.attrs[f"{axis}_nlevels"])
    columns = (np.array(texts(group[f"{axis}_level{n}"]))[values(group[f"{axis}_label{n}"])] for n in levels)
    return list(zip(*columns, strict=True))
