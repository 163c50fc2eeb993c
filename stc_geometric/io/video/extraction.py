"""Running an estimator over videos, once: the poses are cached by the video's content and the estimator."""

import hashlib
import os
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from stc_geometric.errors import InputError, MissingExtraError
from stc_geometric.facts import Facts
from stc_geometric.files import atomic_path
from stc_geometric.io import limits
from stc_geometric.io.source import blame
from stc_geometric.io.video.decoding import Video, VideoError
from stc_geometric.io.video.estimator import Checked, Estimator, EstimatorError, settings
from stc_geometric.io.video.pose_file import Poses
from stc_geometric.io.video.slots import video_slots
from stc_geometric.progress import progress_bar
from stc_geometric.storage.downloads import user_cache
from stc_geometric.storage.locks import locked

VERSION = 1  # raise it with any change to how frames are decoded, numbered or linked
PART_FRAMES = 1000  # an interruption loses at most so many
MAX_THREADS = 8
FEW_FRAMES, FEW_SHARE = 10, 0.05  # poses in fewer frames than both are a false detection
Part = dict[str, np.ndarray]


def extract(path: Path, kind: type[Estimator], stop: threading.Event | None = None) -> Poses:
    """The poses in a video or image. Another thread that runs this passes ``stop``, and shows no progress."""
    with blame(path):
        if path.exists() and not path.is_file():
            raise InputError("it is not a regular file.")
        stat = path.stat()
        content = _digest(path.resolve(), (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    key = hashlib.sha256(f"{VERSION}\0{content}\0{settings(kind)}".encode()).hexdigest()[:32]
    file = user_cache() / "poses" / key / "poses.npz"
    if not (poses := _stored(file)):
        with _explained(path), locked(file.parent):
            if not (poses := _stored(file)):
                poses = _estimate(path, kind, file.parent, stop)
                poses.save(file)
                for part in file.parent.glob("*.part"):
                    part.unlink()
    seen = poses.score.any((0, 2))
    if seen.sum() < FEW_FRAMES and seen.mean() < FEW_SHARE:
        what = "no hand" if kind.name == "hands" else "nobody"
        with blame(path):
            raise VideoError(
                f"the estimator {kind.name!r} found {what} in it. It needs a clear view from nearby; "
                "--estimator chooses another."
            )
    return poses.of(path)


def extract_all(paths: Sequence[Path], kind: type[Estimator]) -> Generator[Poses | InputError]:
    """For each video in order, its poses or what is wrong with it. Several are worked on at once.

    Raises:
        EstimatorError: If the fault is the estimator's, so that the other videos would fail too.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    stop, pool = threading.Event(), ThreadPoolExecutor(min(cores, MAX_THREADS))
    ahead: deque[Future[Poses]] = deque()
    threaded = kind.parallel and len(paths) > 1
    try:
        if threaded:
            ahead.extend(pool.submit(extract, path, kind, stop) for path in paths)
        with progress_bar("Estimating poses", len(paths), show=threaded) as advance:
            for path in paths:
                try:
                    yield ahead.popleft().result() if threaded else extract(path, kind)
                except EstimatorError:
                    raise
                except InputError as error:
                    yield error
                advance()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


class _NoExtra(EstimatorError, MissingExtraError):
    """Commands that go on after a bad file go on after this, too: pose files need no extra."""


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    """Names the video in its errors, and tells those of the cache from them."""
    with blame(path):
        try:
            yield
        except MissingExtraError as error:
            raise _NoExtra(str(error)) from None
        except OSError as error:
            if error.filename == str(path):
                raise
            raise EstimatorError(
                f"its poses cannot be cached in {user_cache()} ({error.strerror}). "
                "Make room there, or on Linux set XDG_CACHE_HOME to a folder that you can write to."
            ) from None


@lru_cache(maxsize=2**16)
def _digest(path: Path, state: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _stored(file: Path) -> Poses | None:
    with suppress(OSError, InputError):  # a damaged one is made again
        return Poses.load(file)
    return None


def _estimate(path: Path, kind: type[Estimator], folder: Path, stop: threading.Event | None) -> Poses:
    """Goes on from the parts in ``folder``, and leaves a part there every so many frames."""
    video, estimator = Video(path), Checked(kind)
    parts: list[Part] = []
    with suppress(FileNotFoundError, safetensors.SafetensorError):
        while True:
            parts.append(safetensors.numpy.load((folder / f"{len(parts)}.part").read_bytes()))
    done = int(parts[-1]["end"][0]) if parts else 0
    rows: list[np.ndarray] = []  # the poses of each frame since the last part
    with (
        progress_bar(path.name, video.frames, done, show=stop is None and video.frames > 1) as advance,
        closing(video.pictures(done)) as pictures,
    ):
        for number, picture in pictures:
            if stop and stop.is_set():
                raise CancelledError
            while done + len(rows) < number:  # the last picture is still showing
                rows.append(rows[-1])
                advance()
            if len(rows) >= PART_FRAMES:
                parts.append(_part(rows, done))
                with atomic_path(folder / f"{len(parts) - 1}.part") as temporary:
                    temporary.write_bytes(safetensors.numpy.save(parts[-1]))
                done, rows = number, []
            rows.append(estimator(picture, number / (video.fps or 1)))
            advance()
    parts.append(_part(rows, done))
    facts = Facts(fps=video.fps, image_size=(picture.shape[1], picture.shape[0]), units="pixels", up=1)
    return Poses(*_slotted(parts), estimator.skeleton, facts, kind.name)


def _part(rows: list[np.ndarray], start: int) -> Part:
    """The poses of consecutive frames in one array, and the frame of each."""
    end = start + len(rows)
    return {
        "poses": np.concatenate([row for row in rows if len(row)] or rows[:1]),
        "frames": np.arange(start, end).repeat([len(row) for row in rows]),
        "end": np.array([end]),
    }


def _slotted(parts: list[Part]) -> tuple[np.ndarray, np.ndarray]:
    """``x`` and ``score``, with each person in a slot of their own."""
    poses = np.concatenate([part["poses"] for part in parts if len(part["poses"])] or [parts[0]["poses"]])
    frames = np.concatenate([part["frames"] for part in parts])
    slots = video_slots(poses, frames)
    shape = (int(slots.max(initial=0)) + 1, int(parts[-1]["end"][0]), poses.shape[1], poses.shape[2] - 1)
    limits.check_shape(*shape)
    x, score = np.zeros(shape, np.float32), np.zeros(shape[:3], np.float32)
    x[slots, frames], score[slots, frames] = poses[..., :-1], poses[..., -1]
    return x, score
