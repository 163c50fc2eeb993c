"""Videos and images as a format of :func:`stc_geometric.io.read`."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from stc_geometric.errors import InputError
from stc_geometric.io.recording import Recording
from stc_geometric.io.video.decoding import IMAGE_SUFFIXES, SUFFIXES
from stc_geometric.io.video.estimator import choose
from stc_geometric.io.video.extraction import extract, extract_all
from stc_geometric.io.video.pose_file import SUFFIX, estimator_of
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton


def is_footage(path: Path) -> bool:
    """Whether its suffix is a video's or an image's."""
    return path.suffix.lower() in SUFFIXES + IMAGE_SUFFIXES


def read_video(path: Path, reading: Reading, skeleton: Skeleton | None = None) -> Recording:
    """The poses that ``reading``'s estimator finds, or else the built-in one that suits ``skeleton``."""
    poses = extract(path, choose(reading.estimator, skeleton))
    return poses.recording("video" if poses.facts.fps else "image")


def settle_videos(paths: Sequence[Path], skeleton: Skeleton | None, reading: Reading) -> Reading:
    """Names the estimator of these videos and pose files, and runs it on all cores. Other paths are ignored.

    What is wrong with a file is left for reading it to report.
    """
    if reading.estimator is None:
        names = set()
        for path in paths:
            if path.suffix.lower() == SUFFIX:
                with suppress(InputError, OSError, ValueError, LookupError, TypeError):
                    names.add(estimator_of(path))
        if len(names) == 1:
            reading = replace(reading, estimator=names.pop())
    if videos := [path for path in paths if is_footage(path)]:
        kind = choose(reading.estimator, skeleton)
        for _ in extract_all(videos, kind):
            pass
        reading = replace(reading, estimator=kind.name)
    return reading
