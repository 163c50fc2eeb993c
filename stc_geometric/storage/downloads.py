"""Downloading a file so that only a complete and valid one ever bears its name."""

import hashlib
import http.client
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import platformdirs

from stc_geometric.errors import InputError
from stc_geometric.files import atomic_path, remove_partial_files
from stc_geometric.progress import logger
from stc_geometric.storage.locks import locked

TIMEOUT = 15.0  # seconds without an answer
MAX_DOWNLOAD_BYTES = 2**30


class DownloadError(InputError):
    """A server could not be reached, or did not send the file."""


def user_cache() -> Path:
    """This package's folder in the user's cache."""
    return platformdirs.user_cache_path("stc_geometric")


def _chunks(url: str) -> Iterator[bytes]:
    size = 0
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT) as response:
            promised = int(response.headers.get("Content-Length") or 0)
            while max(size, promised) <= MAX_DOWNLOAD_BYTES and (chunk := response.read(2**20)):
                size += len(chunk)
                yield chunk
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise DownloadError(
            f"{url}: {error.reason if type(error) is urllib.error.URLError else error}."
        ) from None
    if max(size, promised) > MAX_DOWNLOAD_BYTES:
        raise DownloadError(f"{url}: it is larger than the limit of {MAX_DOWNLOAD_BYTES:,} bytes.")
    if size < promised:
        raise DownloadError(f"{url}: the connection closed after {size:,} of {promised:,} bytes.")


def download(url: str, path: Path, check: Callable[[Path], object]) -> None:
    """Saves ``url`` as ``path`` unless ``check`` raises an InputError. The caller holds the lock."""
    logger.info(f"Downloading {url}")
    remove_partial_files(path.parent, path.name)
    with atomic_path(path) as temporary:
        with temporary.open("wb") as file:
            file.writelines(_chunks(url))
        try:
            check(temporary)
        except InputError as error:
            raise DownloadError(str(error).replace(str(temporary), url)) from None


def check_sha256(expected: str, path: Path) -> None:
    """Refuses a file with another SHA-256."""
    with path.open("rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if found != expected:
        raise InputError(f"{path}: its SHA-256 is {found}, not {expected}, so it is not the expected file.")


def cached_download(url: str, name: str, sha256: str) -> Path:
    """The file ``name`` in the user's cache. It is downloaded if it is absent or has another checksum."""
    path = user_cache() / name
    with suppress(FileNotFoundError, InputError):
        check_sha256(sha256, path)
        return path
    with locked(path.parent):
        try:
            check_sha256(sha256, path)  # another job may just have fetched it
        except FileNotFoundError, InputError:
            download(url, path, partial(check_sha256, sha256))
    return path
