"""The processed file: clips of any size, one after another, read through a memory map.

It holds a header (magic, format version), each clip's float32 coordinates and scores, a JSON index, and a
footer (the index's position and checksum). Nothing in it is pickled.
"""

from __future__ import annotations

import hashlib
import mmap
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import orjson
import safetensors.torch
import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.errors import InputError, check_format_version
from stc_geometric.skeleton import Skeleton

FORMAT_VERSION = 1
SUFFIX = ".clips"
_MAGIC = b"STCCLIPS"
_HEADER = struct.Struct("<8sQ")  # magic, format version
_FOOTER = struct.Struct("<QQ8s")  # start of the index, its CRC-32, magic
_FLOAT = np.dtype("<f4")
_JSON_KEY = "__json__"


class DamagedStoreError(InputError):
    """A processed file was cut or overwritten."""


class Row(NamedTuple):
    """What the index holds about one clip. Positions and sizes are in bytes."""

    sample_id: str
    part: str
    content_hash: str
    label: int
    people: int
    frames: int
    start: int
    extras_start: int
    extras_size: int


def content_hash(x: np.ndarray, score: np.ndarray) -> str:
    """Identifies a clip by its shape and values."""
    digest = hashlib.sha256(repr(x.shape).encode())
    digest.update(np.add(x, 0, order="C").data)  # adding 0 turns -0.0 into 0.0
    digest.update(np.ascontiguousarray(score).data)
    return digest.hexdigest()[:32]


def encode_extras(extras: dict[str, Any]) -> bytes:
    """Serialises the attributes that a ``pre_transform`` added: tensors and JSON values."""
    tensors = {key: value.contiguous().clone() for key, value in extras.items() if isinstance(value, Tensor)}
    plain = {key: value for key, value in extras.items() if key not in tensors}
    try:
        tensors[_JSON_KEY] = torch.frombuffer(bytearray(orjson.dumps(plain)), dtype=torch.uint8)
    except TypeError as error:
        raise InputError(
            f"pre_transform added an attribute that is neither a tensor nor a JSON value ({error}). "
            "Pass it as transform instead."
        ) from None
    return safetensors.torch.save(tensors)


class StoreWriter:
    """Appends clips to an open file, keeping only their index in memory."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._rows: list[Row] = []
        self._extras = (b"", 0)  # the last attributes written and where: clips mostly share them
        file.write(_HEADER.pack(_MAGIC, FORMAT_VERSION))

    def add(
        self,
        sample_id: str,
        part: str,
        digest: str,
        label: int,
        x: np.ndarray,
        score: np.ndarray,
        extras: bytes,
    ) -> None:
        """Writes ``x [M, T, V, C]``, ``score [M, T, V]`` and the result of :func:`encode_extras`, if any."""
        if extras and extras != self._extras[0]:
            self._extras = (extras, self._file.tell())
            self._file.write(extras + bytes(-len(extras) % _FLOAT.itemsize))
        place = (self._file.tell(), self._extras[1], len(extras))
        self._rows.append(Row(sample_id, part, digest, label, x.shape[0], x.shape[1], *place))
        for values in (x, score):
            self._file.write(np.ascontiguousarray(values, _FLOAT).data)

    def finish(self, **fields: Any) -> None:
        """Writes the index with ``fields``, which :class:`Store` reads back, and the footer."""
        columns = {name: [row[at] for row in self._rows] for at, name in enumerate(Row._fields)}
        index = orjson.dumps({**fields, "columns": columns})
        self._file.write(index + _FOOTER.pack(self._file.tell(), zlib.crc32(index), _MAGIC))


class Store:
    """An open processed file. Copies share the map, and a pickled store maps the same file again."""

    def __init__(self, path: Path, expected_checksum: int | None = None) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            magic, version = _HEADER.unpack_from(self._map)
            end, self._checksum, last = _FOOTER.unpack(self._map[-_FOOTER.size :])
        except (ValueError, struct.error):
            raise self._damaged() from None
        if magic != _MAGIC:
            raise self._damaged()
        check_format_version(path, version, FORMAT_VERSION)
        if last != _MAGIC or zlib.crc32(text := self._map[end : -_FOOTER.size]) != self._checksum:
            raise self._damaged()
        if expected_checksum not in (None, self._checksum):
            raise InputError(f"{path}: another job replaced it while it was in use. Open the dataset again.")

        index = orjson.loads(text)
        self.signature: str = index["signature"]
        self.transformed: str = index["transformed"]
        self.notes: dict[str, Any] = index["notes"]
        self.classes: list[str] = index["classes"]
        self.skeleton = Skeleton.from_dict(index["skeleton"])
        self.channels: int = index["channels"]
        self.has_scores: bool = index["has_scores"]
        columns = index["columns"]
        self.sample_ids: list[str] = columns["sample_id"]
        self.parts: list[str] = columns["part"]
        self.content_hashes: list[str] = columns["content_hash"]
        self.labels, self.people, self.frames, self._starts, self._extras_starts, self._extras_sizes = (
            np.array(columns[name], np.int64) for name in Row._fields[3:]
        )
        self._values = np.frombuffer(self._map, _FLOAT, end // _FLOAT.itemsize)

    def _damaged(self) -> DamagedStoreError:
        return DamagedStoreError(f"{self.path}: this processed file is cut or damaged.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Store, (self.path, self._checksum)

    def __deepcopy__(self, memo: dict[int, Any]) -> Store:
        return self

    def __len__(self) -> int:
        return len(self.labels)

    def arrays(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Read-only views of one clip's coordinates and scores."""
        shape = (self.people.item(row), self.frames.item(row), self.skeleton.num_joints)
        points = shape[0] * shape[1] * shape[2]
        start = self._starts.item(row) // _FLOAT.itemsize
        middle = start + points * self.channels
        x, score = self._values[start:middle], self._values[middle : middle + points]
        return x.reshape(*shape, self.channels), score.reshape(shape)

    def extras(self, row: int) -> dict[str, Any]:
        """The inverse of :func:`encode_extras` for one clip."""
        start, size = self._extras_starts.item(row), self._extras_sizes.item(row)
        if not size:
            return {}
        tensors = safetensors.torch.load(self._map[start : start + size])
        return orjson.loads(tensors.pop(_JSON_KEY).numpy().tobytes()) | tensors

    def padded(self, rows: np.ndarray) -> Clips:
        """Copies clips into one batch, padded with missing joints."""
        people, frames = self.people[rows].max(initial=1), self.frames[rows].max(initial=1)
        shape = (len(rows), people, frames, self.skeleton.num_joints)
        x, score = np.zeros((*shape, self.channels), np.float32), np.zeros(shape, np.float32)
        for slot, row in enumerate(rows.tolist()):
            clip_x, clip_score = self.arrays(row)
            part = (slot, slice(clip_x.shape[0]), slice(clip_x.shape[1]))
            x[part], score[part] = clip_x, clip_score
        return Clips(torch.from_numpy(x), torch.from_numpy(score))
