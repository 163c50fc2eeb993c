"""Sharing a dataset's folder with other jobs and users."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from stc_geometric.files import remove_partial_files
from stc_geometric.progress import logger


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Lets one job at a time write to ``folder``, and clears away what killed jobs left there."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(timeout=1)
    except Timeout:
        logger.info(f"Waiting for another job that is preparing {folder}.")
        lock.acquire()
    try:
        remove_partial_files(folder)
        yield
    finally:
        lock.release()


def writable(folder: Path) -> bool:
    """Whether this user can make ``folder``, lock it and write to it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        return False
    return not (folder / ".lock").exists() or os.access(folder / ".lock", os.W_OK)  # it may be another user's
