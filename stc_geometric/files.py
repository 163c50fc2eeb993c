"""Writing files so that a kill or a full disk never leaves half of one, and reading JSON."""

import glob
import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import orjson
import platformdirs

from stc_geometric.errors import InputError, MissingDataError

PathLike = str | os.PathLike[str]


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yields a hidden temporary path, with the same suffix, that replaces ``path`` if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.errno is not None and error.filename in (None, str(temporary)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def guard_output(path: PathLike, overwrite: bool = False) -> Iterator[None]:
    """Surrounds a command's writing of ``path``. An existing file must be one that a command left there, unchanged.

    What a file holds cannot tell that: labels that somebody has corrected look like those that we wrote. So the
    digest of each output is kept in the user's state folder.
    """
    path = Path(path)
    key = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    receipt = platformdirs.user_state_path("stc_geometric") / "outputs" / key
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: it is not a regular file. Choose another --out.")
    precious = path.exists() and path.stat().st_size and not overwrite
    if precious and not (receipt.exists() and receipt.read_bytes() == _digest(path)):
        raise InputError(
            f"{path}: it exists, and stc did not write it or it has changed since. "
            "Choose another --out, or add --overwrite."
        )
    yield
    with suppress(OSError):  # without a receipt, the file is only safer
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.write_bytes(_digest(path))


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def remove_partial_files(folder: Path, name: str = "") -> None:
    """Deletes what killed writers left in ``folder``. The caller holds the lock on it."""
    for path in folder.glob(f".partial-*-{glob.escape(name)}*"):
        path.unlink()


def write_json(path: PathLike, value: Any) -> None:
    """Writes indented JSON atomically."""
    with atomic_path(path) as temporary:
        temporary.write_bytes(orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


def read_json(path: PathLike) -> Any:
    """Reads a small JSON file, such as a skeleton or a run's settings."""
    try:
        return orjson.loads(Path(path).read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise MissingDataError(f"{path}: no such file.") from None
    except ValueError as error:
        raise InputError(f"{path}: not valid UTF-8 JSON ({error}).") from None
