"""What a format tells the table of formats."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from stc_geometric.data import SkeletonData
from stc_geometric.io.recording import Recording
from stc_geometric.io.source import Source, blame
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton

Frames = Sequence[tuple[int, Path]]  # each frame's number and file


class Request(NamedTuple):
    """What the user says about a file. The clip is converted to ``skeleton`` after it is read."""

    skeleton: Skeleton | None
    reading: Reading


@dataclass(frozen=True)
class Format:
    """How one format is recognised and read.

    Args:
        name: What messages call it.
        suffixes: The files that a search of a folder looks into.
        recognise: Whether a file is in this format, by its first bytes or its suffix.
        read: Gives the file's recording, or one for each take.
        holds_poses: For a container such as JSON, whether a recognised file seems to hold poses.
        is_frame: Whether a file holds a single frame, so that its numbered neighbours are one clip with it.
        read_frames: Reads such files.
        companions: The other files that reading a file looks at.
        actors: Drops the false bodies that the format is known for.
        settle: Gets all of a dataset's files in formats that share it, and completes the reading.
        mapped: Whether it is home-made, and read by a mapping.
        twin: Whether it is a copy of a file beside it that has the same stem and another format.
        rank: A search lists only the files of the lowest rank that it finds.
    """

    name: str
    suffixes: Sequence[str]
    recognise: Callable[[Source], Any]
    read: Callable[[Source, Request], Recording | list[Recording]]
    holds_poses: Callable[[Source], Any] = lambda _: True
    is_frame: Callable[[Source], Any] = lambda _: False
    read_frames: Callable[[Frames, Request], Recording | list[Recording]] | None = None
    companions: Callable[[Path], list[Path]] = lambda _: []
    actors: Callable[[SkeletonData], SkeletonData] | None = None
    settle: Callable[[list[Path], Skeleton | None, Reading], Reading] | None = None
    mapped: bool = False
    twin: bool = False
    rank: int = 0


def each[T](frames: Frames, parse: Callable[[Source], T]) -> Iterator[tuple[int, T]]:
    """Parses frame files one at a time. An error names the file."""
    for number, path in frames:
        with blame(path):
            parsed = parse(Source(path))
        yield number, parsed
