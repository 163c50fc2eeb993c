"""A file of byte records and a JSON index, read through a memory map. Nothing in it is pickled.

It holds a header (magic, format version), the records, the index, and a footer (the index's position and checksum).
From version 2, the index holds a CRC-32 of each block of the records.
"""

import mmap
import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from stc_geometric.errors import InputError, check_format_version

FORMAT_VERSION = 2
BLOCK_BYTES = 2**20
EAGER_BYTES = 2**28  # a file up to this size is checked on opening; a larger one, as it is read
_MAGIC = b"STCCLIPS"
_HEADER = struct.Struct("<8sQ")  # magic, format version
_FOOTER = struct.Struct("<QQ8s")  # start of the index, its CRC-32, magic


class DamagedFileError(InputError):
    """A record file was cut or overwritten."""


class RecordWriter:
    """Appends records to an open file."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = 0
        self._checksums: list[int] = []
        self.append(_HEADER.pack(_MAGIC, FORMAT_VERSION))

    def append(self, *parts: bytes | memoryview) -> int:
        """Writes one record and returns its position, which is a multiple of 4."""
        start = self._size
        record = b"".join(parts)
        rest = memoryview(record + bytes(-len(record) % 4))
        self._file.write(rest)
        while rest:
            used = self._size % BLOCK_BYTES
            piece, rest = rest[: BLOCK_BYTES - used], rest[BLOCK_BYTES - used :]
            self._checksums.append(zlib.crc32(piece, self._checksums.pop() if used else 0))
            self._size += len(piece)
        return start

    def finish(self, index: dict[str, Any]) -> None:
        """Writes the index and the footer."""
        text = orjson.dumps(index | {"block_bytes": BLOCK_BYTES, "checksums": self._checksums})
        self._file.write(text + _FOOTER.pack(self._file.tell(), zlib.crc32(text), _MAGIC))


class RecordFile:
    """An open record file. Copies share the map, and a pickled one maps the same file again."""

    def __init__(self, path: Path, expected_checksum: int | None = None) -> None:
        self.path = path
        try:
            with path.open("rb") as file:
                self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            magic, self.version = _HEADER.unpack_from(self._map)
            end, self._checksum, last = _FOOTER.unpack(self._map[-_FOOTER.size :])
        except ValueError, struct.error:
            raise self.damaged() from None
        if magic != _MAGIC:
            raise self.damaged()
        check_format_version(path, self.version, FORMAT_VERSION)
        if last != _MAGIC or zlib.crc32(text := self._map[end : -_FOOTER.size]) != self._checksum:
            raise self.damaged()
        if expected_checksum not in (None, self._checksum):
            raise InputError(f"{path}: another job replaced it while it was in use. Open the dataset again.")
        self.index: dict[str, Any] = orjson.loads(text)
        self._records = memoryview(self._map)[:end]
        self._block = self.index.pop("block_bytes", BLOCK_BYTES)
        self._unchecked = dict(enumerate(self.index.pop("checksums", ())))
        self.is_small = end <= EAGER_BYTES
        if self.is_small:
            self.read(0, end)

    def damaged(self) -> DamagedFileError:
        """The error to raise."""
        return DamagedFileError(
            f"{self.path}: this processed file is cut or damaged. Delete it, and it is built again from the raw files."
        )

    def read(self, start: int, size: int) -> memoryview:
        """A read-only view of a record. Each block is checked when it is first read."""
        for block in range(start // self._block, (start + size - 1) // self._block + 1):
            if (expected := self._unchecked.get(block)) is not None:
                if zlib.crc32(self._records[block * self._block : (block + 1) * self._block]) != expected:
                    raise self.damaged()
                self._unchecked.pop(block, None)
        return self._records[start : start + size]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self._checksum)

    def __deepcopy__(self, memo: dict[int, Any]) -> RecordFile:
        return self
