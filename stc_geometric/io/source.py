"""Getting at a file's content, and making every fault in it name the file."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.io import limits
from stc_geometric.io.documents import parse_json
from stc_geometric.io.grid import Grid
from stc_geometric.progress import logger

HEAD_BYTES = 2**14
_JSON = re.compile(rb'\s*(\{|\[\s*([\[\]{"\d-]|null|NaN|$))')  # not a title such as [Session 1]


class Source:
    """A file, or with ``content`` a member of an archive. Formats are recognised by its cheap properties."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path, self.suffix = path, path.suffix.lower()
        self.on_disk = content is None
        self._content = content

    def open(self) -> BinaryIO:
        if self._content is not None:
            return io.BytesIO(self._content)
        if not self.path.is_file() and self.path.exists():
            raise InputError("it is not a regular file.")
        return self.path.open("rb")

    @cached_property
    def size(self) -> int:
        return self.path.stat().st_size if self._content is None else len(self._content)

    @cached_property
    def head(self) -> bytes:
        """The first bytes, without a byte-order mark."""
        with self.open() as file:
            return file.read(HEAD_BYTES).removeprefix(codecs.BOM_UTF8)

    @cached_property
    def is_json(self) -> bool:
        return _JSON.match(self.head) is not None and b"\0" not in self.head

    @cached_property
    def is_text(self) -> bool:
        """Whether it is text other than JSON."""
        return not self.is_json and b"\0" not in self.head and bool(self.head.strip())

    def mentions(self, *keys: str) -> bool:
        """Whether it is JSON with one of these keys near its start."""
        return self.is_json and not self._quoted.isdisjoint(map(str.encode, keys))

    @cached_property
    def _quoted(self) -> set[bytes]:
        return set(self.head.split(b'"'))

    @cached_property
    def grid(self) -> Grid:
        """Its first rows, as delimited text."""
        return Grid.of_text(self.open, self.head)

    def content(self) -> bytes:
        """All of it, without a byte-order mark."""
        if len(self.head) < HEAD_BYTES - len(codecs.BOM_UTF8):
            return self.head
        self.check_size()
        with self.open() as file:
            return file.read().removeprefix(codecs.BOM_UTF8)

    def check_size(self) -> None:
        limits.check(self.size, limits.MAX_FILE_BYTES, "bytes")

    def json(self) -> Any:
        return parse_json(self.content())


@contextmanager
def blame(name: object) -> Iterator[None]:
    """Turns what goes wrong while taking a file apart into an InputError that starts with its name.

    Readers index parsed JSON as its format prescribes, so a file of another structure ends up here. So would a
    reader's own fault, and the message does not say which it is.
    """
    try:
        yield
    except InputError as error:
        if getattr(error, "blamed", False):
            raise
        raise _named(type(error), name, str(error)) from None
    except FileNotFoundError:
        raise _named(MissingDataError, name, "no such file or folder.") from None
    except OSError as error:
        raise _named(InputError, name, f"it cannot be read ({error.strerror or error}).") from None
    except MemoryError:
        raise _named(InputError, name, "it does not fit in memory. Split it into shorter clips.") from None
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"no field {error}" if isinstance(error, KeyError) else f"{type(error).__name__}: {error}"
        message = (
            f"its reader stopped at something that it did not expect ({cause:.200}). "
            "If the file is as its tool wrote it, the fault is in stc_geometric: please report it."
        )
        raise _named(InputError, name, message) from error


def _named(kind: type[InputError], name: object, message: str) -> InputError:
    error = kind(f"{name}: {message}")
    error.__dict__["blamed"] = True
    return error


@contextmanager
def opening(kind: str) -> Iterator[None]:
    """Around a library's call on a binary file, for which each library has errors of its own."""
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        raise InputError(
            f"it is cut short or is not {kind} ({error!s:.100}). Save or copy it again."
        ) from None


@lru_cache(maxsize=256)
def notify(message: str) -> None:
    """Warns once, however many files of a dataset give the same cause."""
    logger.warning(message)


def natural_key(name: object) -> list[Any]:
    """Sorts ``clip2`` before ``clip10``."""
    parts = re.split(r"([0-9]+)", str(name).casefold())
    return [[int(part) if index % 2 else part for index, part in enumerate(parts)], str(name)]
