"""Telling from names which clips come from one video."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from stc_geometric.facts import Facts

_SUFFIX = re.compile(r"\.[a-z]\w{1,7}$")
_COPY = re.compile(
    r"([ _.-]+(filt(ered)?|smooth(ed)?|mirror(ed)?|h?flip(ped)?|resampled|(aug(mented)?|copy)[ _-]?\(?\d*\)?))+$"
)
# The second kind of word also numbers separate videos, as in wave/wave_clip3.
_PART = re.compile(r"(.*?)[ _.-]*(?<![a-z])(?:(part|seg|segment|chunk|slice|window)|clip|cut|rep)[ _.-]?\d+")


class _File(NamedTuple):
    row: int
    label: int
    folder: str
    stem: str
    certain: bool  # that the name is a video's


def file_of(sample_id: str, facts: Facts) -> str:
    """The path in a clip's id, without what tells the clips of one file apart."""
    return sample_id.removesuffix(f"#{facts.name}")


def named_videos(sample_ids: Sequence[str], labels: Sequence[int], facts: Sequence[Facts]) -> list[list[int]]:
    """The sets of files, each a single clip, whose names or facts say that they come from one video."""
    videos: defaultdict[tuple[str, str], list[_File]] = defaultdict(list)
    files: defaultdict[int, int] = defaultdict(int)
    for row, (sample_id, label, known) in enumerate(zip(sample_ids, labels, facts, strict=True)):
        if file_of(sample_id, known) != sample_id:
            continue
        files[label] += 1
        folder, _, name = sample_id.casefold().rpartition("/")
        stem = _SUFFIX.sub("", name)
        if known.video:
            videos["stated", known.video].append(_File(row, label, folder, stem, False))
        video, certain = _COPY.sub("", stem), True
        if part := _PART.match(video):
            video, certain = part[1], bool(part[2])
        if video or certain:  # without a name of their own, parts have their folder's
            videos["named", video or f"{folder}/"].append(_File(row, label, folder, stem, certain))

    def is_video(found: list[_File]) -> bool:
        """A name that nearly a whole class shares, such as ``output``, says nothing."""
        counts = Counter(file.label for file in found)
        return found[-1].certain or not any(n > 2 and n >= 0.9 * files[label] for label, n in counts.items())

    return [
        [file.row for file in found]
        for named in videos.values()
        if len(named) > 1 and is_video(named)
        for found in _by_scope(named)
    ]


def _by_scope(files: list[_File]) -> list[list[_File]]:
    """A file name that recurs in another folder shows that each class, or each folder, numbers its own videos."""
    for scope in (lambda file: None, lambda file: file.label, lambda file: file.folder):
        videos: defaultdict[Hashable, list[_File]] = defaultdict(list)
        for file in files:
            videos[scope(file)].append(file)
        names = {(scope(file), file.stem) for file in files}
        if len(names) == len({(scope(file), file.stem, file.folder) for file in files}):
            break
    return list(videos.values())
