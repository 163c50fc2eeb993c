"""Giving each of a folder's recordings its spans, with one unit and one spelling of each class."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from operator import eq, itemgetter
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from stc_geometric.datasets.folder_layout import listed
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.io.spans import Event, Labels, is_spans_file, read_labels, to_frames
from stc_geometric.io.spans.events import Unit, folded, tidy
from stc_geometric.io.spans.files import SUFFIXES, is_named_as_spans, owner
from stc_geometric.io.spans.frames import certain_unit, frame_rate
from stc_geometric.io.video.decoding import SUFFIXES as VIDEO_SUFFIXES
from stc_geometric.progress import logger

BACKGROUND = "background"
_UNLABELLED = {"", "-", BACKGROUND, "none", "null", "nan", "na", "n/a"}
_SUFFIX = re.compile(r"\.[a-z]\w{1,7}$")
_SKIPPED = re.compile(r"\.|~\$|__macosx", re.I)


class Found(NamedTuple):
    """What the files of labels hold, what is wrong with other tables that look like such, and all videos."""

    labels: list[Labels]
    doubts: list[str]
    videos: list[Path]


def find_labels(root: Path) -> Found:
    """Reads all files of labels below ``root``."""
    found, visited = Found([], [], []), set()
    problems: list[str] = []
    for parent, folders, names in os.walk(root, followlinks=True):
        visited.add(Path(parent).resolve())
        folders[:] = sorted(
            name
            for name in folders
            if not (
                _SKIPPED.match(name) or is_run(Path(parent, name)) or Path(parent, name).resolve() in visited
            )
        )
        for path in (Path(parent, name) for name in sorted(names) if not _SKIPPED.match(name)):
            found.videos.extend([path] if path.suffix.lower() in VIDEO_SUFFIXES else [])
            try:
                if path.suffix.lower() in SUFFIXES and is_spans_file(path):
                    found.labels.extend(read_labels(path))
            except InputError as error:
                (problems if is_named_as_spans(path) else found.doubts).append(str(error))
    _refuse(root, problems)
    return found


def labelled_videos(found: Found, clips: Sequence[Path]) -> list[Path]:
    """The videos that have labels but no pose file. Beside pose files, ``find_clips`` lists none."""
    named = {PureWindowsPath(name).stem.casefold() for labels in found.labels for name in labels.names}
    named |= {(owner(labels.path) or labels.path.stem).casefold() for labels in found.labels}
    # An estimator may add to a video's name, as in take1DLC_resnet50.csv, but take10.csv is another video's.
    posed = {
        name[:end]
        for name in {clip.name.casefold() for clip in clips}
        for end in range(len(name) + 1)
        if not name[end : end + 1].isdigit()
    }
    named -= posed
    return [video for video in found.videos if video.stem.casefold() in named]


def is_run(folder: Path) -> bool:
    """A run may lie inside its data's folder."""
    return any(folder.glob("*.safetensors"))


def _refuse(root: Path, problems: list[str]) -> None:
    if len(problems) > 1:
        lines = [f"{root}: there are {len(problems)} problems with its labels.", *problems[:10]]
        raise InputError("\n  ".join(lines + ["..."] * (len(problems) > 10)))
    if problems:
        raise InputError(problems[0])


def _title(labels: Labels) -> str:
    return f"{labels.path} ({labels.names[-1]})" if labels.names else str(labels.path)


def _names(path: Path, facts: Facts) -> set[str]:
    """What a recording may be called: ``a.mp4.npz`` is also ``a.mp4`` and ``a``."""
    name = tidy(path.name.removesuffix("*")).casefold()
    stem = _SUFFIX.sub("", name)
    video = tidy(facts.video or name).casefold()
    return {
        name,
        stem,
        _SUFFIX.sub("", stem) if name.endswith(".npz") else stem,
        video,
        _SUFFIX.sub("", video),
    }


def _parts(name: str) -> list[str]:
    return re.split(r"[/\\]", tidy(name).casefold())


def _shared_folders(name: str, folder: Path) -> int:
    """How many of the last folders in a recording's name agree with ``folder``."""
    return sum(takewhile(bool, map(eq, _parts(str(folder))[::-1], _parts(name)[-2::-1], strict=False)))


class _Matcher:
    """Finds the recordings that labels are about."""

    def __init__(self, paths: Sequence[Path], facts: Sequence[Facts]) -> None:
        self._paths = paths
        self._called: defaultdict[str, list[int]] = defaultdict(list)
        for row, (path, known) in enumerate(zip(paths, facts, strict=True)):
            for name in _names(path, known):
                self._called[name].append(row)

    def match(self, labels: Labels, alone: bool) -> list[int]:
        """By the file's own name if it is about one recording, and otherwise by the name that it gives."""
        own = self._rows(owner(labels.path) or labels.path.stem, labels.path)
        beside = [row for row in own if self._paths[row].parent == labels.path.parent]
        if beside and alone:
            return beside
        named = next(filter(None, (self._rows(name, labels.path) for name in labels.names)), own * alone)
        if len({self._paths[row].parent for row in named}) > 1:
            raise InputError(
                f"{labels.path}: its labels may be those of {listed(self._paths[row] for row in named)}. "
                "Put it beside its recording, or name the recordings with their folders."
            )
        return [row for row in named if row in beside or not (beside and owner(labels.path))]

    def _rows(self, name: str, table: Path) -> list[int]:
        """Of the recordings with that name, those whose folders agree best with its own, and then with the table's."""
        stem = _parts(name)[-1]
        rows = self._called.get(stem) or self._called.get(_SUFFIX.sub("", stem), [])

        def nearness(row: int) -> tuple[bool, int, bool, bool]:
            parent = self._paths[row].parent
            below = parent.is_relative_to(table.parent)
            return (
                below,
                _shared_folders(name, parent),
                parent == table.parent,
                parent.name == table.parent.name,
            )

        best = max(map(nearness, rows), default=None)
        return [row for row in rows if nearness(row) == best]


class Labelling:
    """``facts`` has each recording's spans, and ``classes`` their labels.

    Args:
        root: The dataset's folder.
        paths: The recordings.
        frames: Their lengths.
        facts: Their facts, with the spans of any label column.
        found: What the files of labels hold.
        classes: The classes, if they are given.
        keep: As ``Reading.keep_labels``.
    """

    def __init__(
        self,
        root: Path,
        paths: Sequence[Path],
        frames: Sequence[int],
        facts: Sequence[Facts],
        found: Found,
        classes: Sequence[str] | None,
        keep: str | None,
    ) -> None:
        self._root, self._paths, self._frames, self.facts = root, paths, frames, list(facts)
        self._given = classes
        sources = self._sources(found)
        every = [labels for own in sources for labels in own]
        unit = self._usual_unit(sources)
        self._spell(every, classes)
        self._keep(every, keep)
        problems = []
        for row, own in enumerate(sources):
            try:
                self._place(row, own, unit)
            except InputError as error:
                problems.append(str(error))
        _refuse(root, problems)
        used = {label for known in self.facts for _, _, label in known.spans or ()}
        self.classes = sorted(used) if classes is None else list(classes)
        self._check([event for labels in every for event in labels.events if event.label], used)

    def _sources(self, found: Found) -> list[list[Labels]]:
        """Each recording's own spans file; or else its label column and the other files that label it."""
        matcher, entries = _Matcher(self._paths, self.facts), Counter(labels.path for labels in found.labels)
        sources: list[list[Labels]] = [[] for _ in self._paths]
        matches = [matcher.match(labels, entries[labels.path] == 1) for labels in found.labels]
        for labels, rows in zip(found.labels, matches, strict=True):
            for row in rows:
                sources[row].append(replace(labels))
        used = {labels.names for own in sources for labels in own} - {()}
        if strays := [
            _title(labels)
            for labels, rows in zip(found.labels, matches, strict=True)
            if not rows and labels.names not in used
        ]:
            logger.warning(f"Passing over labels that belong to no recording: {listed(strays)}.")
        for own, path, known in zip(sources, self._paths, self.facts, strict=True):
            # A table may list both fall/s1.mp4 and sit/s1.mp4, of which only one is here.
            fits = [_shared_folders((*labels.names, "")[0], path.parent) for labels in own]
            best = {
                labels.path: fit for fit, labels in sorted(zip(fits, own, strict=True), key=itemgetter(0))
            }
            own[:] = [labels for fit, labels in zip(fits, own, strict=True) if fit == best[labels.path]]
            if chosen := [labels for labels in own if labels.path.stem.lower().endswith(".spans")]:
                own[:] = chosen
            elif known.spans or (known.spans is not None and not own):
                own.append(
                    Labels(path, "index", (), [Event(*span, "its label column") for span in known.spans])
                )
        if not all(sources):
            _refuse(self._root, found.doubts)
        for doubt in found.doubts:
            logger.warning(f"Passing over {doubt}")
        if bare := [path for path, own in zip(self._paths, sources, strict=True) if not own]:
            raise InputError(
                f"{self._root}: {len(bare)} of {len(sources)} recordings have no labels: "
                f"{listed(path.relative_to(self._root) for path in bare)}. Give each a label column (--label-column "
                f"names it) or a file such as {bare[0].stem}.spans.csv beside it, with the columns start,end,label. "
                "An empty spans file says that a recording is all background."
            )
        return sources

    def _usual_unit(self, sources: list[list[Labels]]) -> Unit | None:
        """The unit of all files that have plain ``start`` and ``end`` columns and can be in only one."""
        units = [
            certain_unit(labels, self._frames[row], self.facts[row])
            for row, own in enumerate(sources)
            for labels in own
            if labels.unstated and labels.events
        ]
        if len(told := set(units) - {None}) != 1:
            return None
        unit = told.pop()
        if None in units:
            name = "seconds" if unit == "s" else "frames"
            logger.info(
                f"Spans that would fit both as frames and as seconds are read as {name}, like the others."
            )
        return unit

    def _spell(self, every: list[Labels], classes: Sequence[str] | None) -> None:
        """Labels that differ only by how they were typed are one class, spelt as given or as most often."""
        counts = Counter(tidy(event.label) for labels in every for event in labels.events)
        ranked = sorted(counts, key=lambda label: (counts[label], label == folded(label), label))
        usual = {folded(label): label for label in ranked} | dict.fromkeys(_UNLABELLED, "")
        usual |= {folded(name): name for name in classes or ()}
        spelt = {label: label if label in (classes or ()) else usual[folded(label)] for label in counts}
        if changed := [f"{old!r} as {new or BACKGROUND!r}" for old, new in spelt.items() if old != new]:
            logger.info(f"Reading the labels {listed(changed)}.")
        for labels in every:
            labels.events = [event._replace(label=spelt[tidy(event.label)]) for event in labels.events]

    def _keep(self, every: list[Labels], keep: str | None) -> None:
        if not keep:
            return
        wanted = set(map(folded, keep.split(","))) - {""}
        names = {event.label for labels in every for event in labels.events} - {""}
        tracks = {event.track for labels in every for event in labels.events} - {""}
        kept_names = {name for name in names if folded(name) in wanted}
        kept_tracks = {track for track in tracks if folded(track) in wanted} - kept_names
        if unknown := sorted(wanted - set(map(folded, names | tracks))):
            others = f" The tiers or subjects are: {listed(sorted(tracks), 30)}." if tracks else ""
            problem = (
                f"{self._root}: --keep-labels names {listed(unknown)}, which no recording has. "
                f"The labels are: {listed(sorted(names), 30)}.{others}"
            )
            if self._given is None:
                raise InputError(problem)
            kept_names |= wanted & set(map(folded, self._given))
        for labels in every:
            # What is left out stays as background, since it still tells the unit.
            labels.events = [
                event
                if event.label in (kept_names or names)
                and (not event.track or event.track in (kept_tracks or tracks))
                else event._replace(label="")
                for event in labels.events
            ]

    def _place(self, row: int, own: list[Labels], unit: Unit | None) -> None:
        frames, known = self._frames[row], self.facts[row]
        spans = [to_frames(labels, frames, known, unit if labels.unstated else None) for labels in own]
        if len(set(spans)) > 1:
            raise InputError(
                f"{self._paths[row]}: it has different labels in {listed(map(_title, own))}. Keep one set."
            )
        self.facts[row] = replace(known, spans=spans[0], fps=frame_rate(own[0], frames, known))

    def _check(self, events: list[Event], used: set[str]) -> None:
        points = [event.label for event in events if event.start == event.end]
        if not self.classes:
            cause = "all its events are points in time" if points else "no frame has a label"
            raise InputError(
                f"{self._root}: {cause}. Training needs labels that last from a start to an end."
            )
        if unknown := sorted(used - set(self.classes)):
            raise InputError(
                f"{self._root}: these labels are not among the classes: {listed(unknown)}. The classes are: "
                f"{listed(self.classes, 30)}. To take the others as background, name the classes in --keep-labels."
            )
        if points:
            logger.warning(
                f"Leaving out {len(points)} events that are points in time and so label no frame: "
                f"{listed(sorted(set(points)))}."
            )
