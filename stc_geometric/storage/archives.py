"""Finding a dataset's files by name, in folders and inside zip archives, which are read in place."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from stc_geometric.errors import InputError

MAX_DEPTH = 6  # folders below the root that are searched
MAX_MEMBER_BYTES = 256 * 2**20
MAX_ARCHIVE_BYTES = 2**40
MAX_COMPRESSION = 200  # of a whole archive larger than one member may be; real ones stay below 20


@contextmanager
def zip_errors(origin: object) -> Iterator[None]:
    """Turns the many ways in which ``zipfile`` fails into one message."""
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError, OSError) as error:
        raise InputError(f"{origin}: cannot be read as a zip archive ({error}). Download it again.") from None


def open_zip(path: str | Path, max_compression: float = MAX_COMPRESSION) -> zipfile.ZipFile:
    """Opens an archive, unless it has paths outside its folder or unpacks to an absurd size."""
    with zip_errors(path), ExitStack() as stack:
        archive = stack.enter_context(zipfile.ZipFile(path))
        for member in archive.infolist():
            inner = member.filename
            if (".." in inner or ":" in inner or inner.startswith(("/", "\\"))) and _escapes(inner):
                raise InputError(f"{path}: its member {inner!r} lies outside the archive's folder.")
        size = sum(member.file_size for member in archive.infolist())
        allowed = max(MAX_MEMBER_BYTES, max_compression * Path(path).stat().st_size)
        if size > min(allowed, MAX_ARCHIVE_BYTES):
            raise InputError(
                f"{path}: it claims to unpack to {size:,} bytes, far more than any real dataset."
            )
        stack.pop_all()
    return archive


def _escapes(member: str) -> bool:
    path = PureWindowsPath(member)  # understands both separators
    return bool(path.anchor) or ".." in path.parts


@dataclass(frozen=True, slots=True)
class RawFile:
    """A file on disk, or a member of an open archive."""

    path: str
    archive: zipfile.ZipFile | None = None

    def __str__(self) -> str:
        return self.path if self.archive is None else f"{self.archive.filename}/{self.path}"

    def read_bytes(self) -> bytes:
        """The whole content."""
        try:
            size = (
                self.archive.getinfo(self.path).file_size if self.archive else Path(self.path).stat().st_size
            )
            if size > MAX_MEMBER_BYTES:
                raise InputError(f"{self}: it has {size:,} bytes; the limit is {MAX_MEMBER_BYTES:,}.")
            if self.archive is None:
                return Path(self.path).read_bytes()
        except OSError as error:
            raise InputError(f"{self}: cannot be read ({error.strerror}).") from None
        with zip_errors(self), self.archive.open(self.path) as member:
            return member.read(size)


class FileFinder:
    """Finds the files whose path ends in ``pattern``, where the group ``id`` names each one.

    An archive whose name matches ``archives`` is taken to belong to the dataset, so it is not opened
    to check for changes, and is reported if damaged. Any other archive counts if it holds such files.
    """

    def __init__(self, pattern: str, archives: str) -> None:
        self._pattern = re.compile(rf"(?:^|/)(?:{pattern})\Z", re.IGNORECASE)
        self._depth = pattern.replace("[^/]", "").count("/") + 1
        self._archives = re.compile(archives, re.IGNORECASE)

    def _match(self, path: str) -> re.Match[str] | None:
        parts = path.replace("\\", "/").rsplit("/", self._depth)
        return None if parts[-1].startswith(".") else self._pattern.search("/".join(parts[-self._depth :]))

    def find(self, root: Path) -> list[str]:
        """The matching files and the archives at or below ``root``, sorted."""
        if root.is_file():
            return [str(root)] if root.suffix.lower() == ".zip" else []
        found = []
        for folder, children, names in os.walk(root, followlinks=True):
            deep = folder.count(os.sep) - str(root).count(os.sep) >= MAX_DEPTH
            children[:] = (
                [] if deep else [name for name in children if not name.startswith((".", "__MACOSX"))]
            )
            for name in names:
                path = folder + os.sep + name
                if self._match(path) or (name.lower().endswith(".zip") and self._belongs(path, name)):
                    found.append(path)
        return sorted(found)

    def _belongs(self, path: str, name: str) -> bool:
        if name.startswith("."):
            return False
        if self._archives.search(name):
            return True
        try:
            with zip_errors(path), zipfile.ZipFile(path) as archive:
                return any(map(self._match, archive.namelist()))
        except InputError:
            return False

    def open(self, files: list[str], stack: ExitStack) -> dict[str, RawFile]:
        """Each file by its id, sorted. An unpacked file is preferred to an archive's member."""
        loose: dict[str, RawFile] = {}
        packed: dict[str, RawFile] = {}
        for file in files:
            if self._match(file):
                self._add(loose, RawFile(file))
                continue
            archive = stack.enter_context(open_zip(file))
            for member in archive.namelist():
                self._add(packed, RawFile(member, archive))
        return dict(sorted((packed | loose).items()))

    def _add(self, found: dict[str, RawFile], file: RawFile) -> None:
        if (match := self._match(file.path)) and match["id"]:
            first = found.setdefault(match["id"], file)
            if first is not file and first.read_bytes() != file.read_bytes():
                raise InputError(f"{first} and {file} have the same name but differ. Remove one of them.")
