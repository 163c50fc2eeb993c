"""Giving a user's clips their classes: from their folders, from a label column, or from their files' names."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from stc_geometric import io
from stc_geometric.data import SkeletonData
from stc_geometric.datasets.folder_layout import EXPECTED, Place, listed, place_loose, split_and_name
from stc_geometric.datasets.processing import Catalog, Entry
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.progress import logger, track
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton

WINDOW_SECONDS = 2
USUAL_FPS = 30
_WINDOWS = 10  # the fewest that a class's only recording is cut into, if it is long enough
_MIN_WINDOW = 8  # frames


class _Found(NamedTuple):
    sample_id: str
    name: str
    part: str
    origin: str
    load: Callable[[], SkeletonData | list[SkeletonData]]


@dataclass
class Labeller:
    """Lists the clips in ``places``, whose ``name`` is empty for a file that lies in no class folder."""

    home: Path
    places: dict[Path, Place]
    skeleton: Skeleton | None
    reading: Reading
    classes: Sequence[str] | None
    show: bool

    def catalog(self) -> Catalog:
        """Settles the reading. Files in class folders are read later, one at a time."""
        if self._only_wraps_tables():
            self.places = place_loose(self.home, list(self.places))
        by_folder = all(place.name for place in self.places.values()) and self.reading.label_column in (
            None,
            "none",
        )
        if by_folder:
            self.reading = replace(self.reading, label_column="none")
        self.reading = io.settle(list(self.places), self.skeleton, self.reading)
        self._notices: list[str] = []
        found = [self._file(path) for path in self.places] if by_folder else self._by_labels()
        names = sorted({clip.name for clip in found})
        if not by_folder and all(name.isdecimal() for name in names):
            names.sort(key=int)
        classes = self.classes or names
        labels = {name: label for label, name in enumerate(classes)}
        if unknown := [name for name in names if name not in labels]:
            raise InputError(
                f"{self.home}: these {'folders' if by_folder else 'labels'} are not among the classes: "
                f"{listed(unknown)}. The classes are: {listed(classes, 30)}."
            )
        entries = [
            Entry(clip.sample_id, labels[clip.name], clip.origin, clip.load, clip.part) for clip in found
        ]
        return Catalog(classes, entries, notes={"notices": self._notices}, reading=self.reading, traced=True)

    def _only_wraps_tables(self) -> bool:
        """Whether there is a lone folder, which is no known class and whose first file has labels."""
        names = {place.name for place in self.places.values()}
        if len(names) > 1 or names & {"", *(self.classes or ())}:
            return False
        try:
            return any(clip.facts.spans for clip in self._read(next(iter(self.places))))
        except InputError:
            return False

    def _read(self, path: Path) -> list[SkeletonData]:
        clips = [io.actors(clip) for clip in io.read_clips(path, self.skeleton, self.reading)]
        if self.skeleton is None:
            clips = [
                io.convert(clip, io.without_face(clip.skeleton)) if clip.skeleton else clip for clip in clips
            ]
        return clips

    def _file(self, path: Path) -> _Found:
        sample_id = path.relative_to(self.home).as_posix().encode(errors="backslashreplace").decode()
        place = self.places[path]
        return _Found(sample_id, place.name, place.part, str(path), partial(self._read, path))

    def _by_labels(self) -> list[_Found]:
        files, problems = {}, []
        for path in track(self.places, "Reading files", len(self.places), self.show):
            try:
                files[path] = self._read(path)
            except InputError as error:
                problems.append(str(error))
        if problems:
            lead = f"{self.home}: {len(problems)} of {len(self.places)} files cannot be used."
            raise InputError("\n  ".join([lead, *problems]) if len(self.places) > 1 else problems[0])
        labelled = any(clip.facts.spans for clips in files.values() for clip in clips)
        names = {path: self.places[path].name for path in files}
        if not labelled and not any(names.values()):
            names = self._file_names()
        clips = [
            (path, clip.facts.spans[0][2].strip() if clip.facts.spans else names[path], clip)
            for path, found in files.items()
            for clip in found
        ]
        if unlabelled := Counter(self._file(path).sample_id for path, name, _ in clips if not name):
            self._notices.append(
                f"Left out {unlabelled.total():,} clips without a label, in {listed(unlabelled)}."
            )
        clips = self._windows(_spelled_alike([clip for clip in clips if clip[1]], self.classes or ()))
        found, whole = [], {path: self._file(path) for path in files}
        counts = Counter(path for path, _, _ in clips)
        for path, name, clip in clips:
            file, inner = whole[path], f"#{clip.facts.name}" * (counts[path] > 1)
            found.append(
                _Found(file.sample_id + inner, name, file.part, file.origin + inner, partial(_given, clip))
            )
        return found

    def _file_names(self) -> dict[Path, str]:
        """Each file's class, if the files are named like classes rather than numbered like clips."""
        names = {path: split_and_name(path)[1] for path in self.places}
        if set(names.values()) <= set(self.classes or ()) or (
            len(set(names.values())) > 1
            and not any(re.search(r"(^|\d\)?)$", name) for name in names.values())
        ):
            logger.info(f"Each file's name is taken for its class: {listed(dict.fromkeys(names.values()))}.")
            return names
        path = next(iter(self.places))
        unused = io.inspect(path, self.skeleton, self.reading).get("unused")
        raise MissingDataError(
            f"{path if len(names) == 1 else self.home}: no clips were found in class folders, and none has a label. "
            + (f"Name the label column, as in --label-column {unused[0]}." if unused else EXPECTED)
        )

    def _windows(self, clips: list[tuple[Path, str, SkeletonData]]) -> list[tuple[Path, str, SkeletonData]]:
        """Cuts all clips to one length if most classes have only one to train on."""
        training = [clip for clip in clips if self.places[clip[0]].part in ("", "train")]
        counts = Counter(name for _, name, _ in training)
        only = [
            clip for _, name, clip in training if counts[name] == 1 and clip.num_frames >= 4 * _MIN_WINDOW
        ]
        if not only or 2 * len(only) < len(counts):
            return clips
        longest = round(WINDOW_SECONDS * (only[0].facts.fps or USUAL_FPS))
        length = max(min(longest, *(clip.num_frames // _WINDOWS for clip in only)), _MIN_WINDOW)
        self._notices.append(
            f"Most classes have a single recording, so all are cut into clips of about {length} frames."
        )
        return [(path, name, window) for path, name, clip in clips for window in _cut(clip, length, name)]


def _given(clip: SkeletonData) -> SkeletonData:
    return clip.clone()


def _cut(clip: SkeletonData, length: int, label: str) -> list[SkeletonData]:
    windows, count = [], max(clip.num_frames // length, 1)
    for index in range(count):
        start, stop = (clip.num_frames * edge // count for edge in (index, index + 1))
        name = f"{clip.facts.name}@{start}" if clip.facts.name else f"@{start}"
        video = clip.facts.video or clip.facts.name or label
        facts = replace(clip.facts, name=name, video=video, spans=((0, stop - start, label),), numbering=None)
        score = None if clip.score is None else clip.score[:, start:stop]
        windows.append(SkeletonData(clip.x[:, start:stop], score, skeleton=clip.skeleton, facts=facts))
    return windows


def _spelled_alike(
    clips: list[tuple[Path, str, SkeletonData]], known: Sequence[str]
) -> list[tuple[Path, str, SkeletonData]]:
    """Labels that differ only in letter case are one class, unless they are single letters."""

    def key(name: str) -> str:
        return name.casefold() if len(name) > 1 else name

    commonest = [name for name, _ in Counter(name for _, name, _ in clips).most_common()]
    spellings = {key(name): name for name in reversed([*known, *commonest])}
    return [(path, name if name in known else spellings[key(name)], clip) for path, name, clip in clips]
