"""Clips of any size in a record file: each one's float32 coordinates, then its scores."""

import hashlib
import math
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import orjson
import safetensors.torch
import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.datasets.kinship import Kinship
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton
from stc_geometric.storage.record_file import RecordFile, RecordWriter

SUFFIX = ".clips"
_FLOAT = np.dtype("<f4")
_JSON_KEY = "__json__"
Arrays = tuple[np.ndarray, np.ndarray]  # x [M, T, V, C] and score [M, T, V]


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
    facts: int  # its place among the distinct facts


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
    """Appends clips to an open file, keeping only their index and traces in memory."""

    def __init__(self, file: BinaryIO) -> None:
        self._records = RecordWriter(file)
        self._rows: list[Row] = []
        self._facts: dict[Facts, int] = {}
        self._traces: list[bytes] = []  # written last and together, so that grouping reads no clip
        self._extras = (b"", 0)  # the last attributes written and where: clips mostly share them

    def add(
        self,
        sample_id: str,
        part: str,
        label: int,
        digest: str,
        clip: Arrays,
        facts: Facts,
        extras: bytes = b"",
        trace: bytes = b"",
    ) -> None:
        """Writes a clip and any results of :func:`encode_extras` and ``traces.measure``."""
        if extras and extras != self._extras[0]:
            self._extras = (extras, self._records.append(extras))
        start = self._records.append(*(np.ascontiguousarray(values, _FLOAT).data for values in clip))
        self._traces.append(trace)
        people, frames = clip[0].shape[:2]
        places = (start, self._extras[1], len(extras), self._facts.setdefault(facts, len(self._facts)))
        self._rows.append(Row(sample_id, part, digest, label, people, frames, *places))

    def finish(self, **fields: Any) -> None:
        """Writes the index with ``fields``, which :class:`Store` reads back."""
        columns = {name: [row[at] for row in self._rows] for at, name in enumerate(Row._fields)}
        fields["traces"] = [(self._records.append(trace), len(trace)) for trace in self._traces if trace]
        self._records.finish(
            {**fields, "columns": columns, "facts": [facts.to_dict() for facts in self._facts]}
        )


class Store(RecordFile):
    """An open processed file."""

    def __init__(self, path: Path, expected_checksum: int | None = None) -> None:
        super().__init__(path, expected_checksum)
        index = self.index
        self.signature: str = index["signature"]
        self.transformed: str = index["transformed"]
        self.notes: dict[str, Any] = index["notes"]
        self.classes: list[str] = index["classes"]
        self.skeleton = Skeleton.from_dict(index["skeleton"])
        self.channels: int = index["channels"]
        self.has_scores: bool = index["has_scores"]
        columns = index.pop("columns")
        self.sample_ids: list[str] = columns["sample_id"]
        self.parts: list[str] = columns["part"]
        self.content_hashes: list[str] = columns["content_hash"]
        self.labels, self.people, self.frames, self._starts, self._extras_starts, self._extras_sizes = (
            np.array(columns[name], np.int64) for name in Row._fields[3:-1]
        )
        self.reading = Reading.from_dict(index.get("reading", {}))
        self._facts_places = columns.get("facts") or [0] * len(self)
        # Version 1 has no checksums, but the content hashes of untransformed clips serve as such.
        self._unhashed = set(range(len(self)) if self.version == 1 and not self.transformed else ())
        for row in list(self._unhashed) if self.is_small else ():
            self.arrays(row)

    @cached_property
    def facts(self) -> list[Facts]:
        """Each clip's facts."""
        distinct = [Facts.from_dict(facts) for facts in self.index.get("facts", [{}])]
        return [distinct[place] for place in self._facts_places]

    @cached_property
    def kinship(self) -> Kinship | None:
        """Which clips belong together, if they were traced."""
        return Kinship(self) if self.index.get("traces") else None

    def trace(self, row: int) -> memoryview:
        """What ``traces.measure`` gave for one clip."""
        return self.read(*self.index["traces"][row])

    def __len__(self) -> int:
        return len(self.labels)

    def arrays(self, row: int) -> Arrays:
        """Read-only views of one clip's coordinates and scores."""
        shape = (self.people.item(row), self.frames.item(row), self.skeleton.num_joints)
        points = math.prod(shape)
        size = points * (self.channels + 1) * _FLOAT.itemsize
        values = np.frombuffer(self.read(self._starts.item(row), size), _FLOAT)
        clip = values[:-points].reshape(*shape, self.channels), values[-points:].reshape(shape)
        if row in self._unhashed and content_hash(*clip) != self.content_hashes[row]:
            raise self.damaged()
        self._unhashed.discard(row)
        return clip

    def window(self, row: int, start: int, stop: int) -> Arrays:
        """A copy of some of a clip's frames. No others are read."""
        people, frames, joints = self.people.item(row), self.frames.item(row), self.skeleton.num_joints
        first, parts = self._starts.item(row), []
        for shape in ((joints, self.channels), (joints,)):
            step = math.prod(shape) * _FLOAT.itemsize
            views = [
                self.read(first + (m * frames + start) * step, (stop - start) * step) for m in range(people)
            ]
            parts.append(np.frombuffer(bytearray().join(views), _FLOAT).reshape(people, stop - start, *shape))
            first += people * frames * step
        return parts[0], parts[1]

    def extras(self, row: int) -> dict[str, Any]:
        """The inverse of :func:`encode_extras` for one clip."""
        start, size = self._extras_starts.item(row), self._extras_sizes.item(row)
        if not size:
            return {}
        tensors = safetensors.torch.load(bytes(self.read(start, size)))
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
