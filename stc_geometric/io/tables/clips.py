"""The mapping: rows of poses become takes, people, frames and labelled clips."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import Any

import numpy as np

from stc_geometric.errors import InputError
from stc_geometric.io import clock
from stc_geometric.io.documents import NOT_UTF8
from stc_geometric.io.recording import Cut, Recording, assemble
from stc_geometric.io.tables.motion import apart, is_detection_order
from stc_geometric.io.tables.roles import Roles, find_roles
from stc_geometric.io.tables.rows import Rows, combined
from stc_geometric.reading import Reading

LONG_RUN = 300  # rows of one label beyond which, without a time column, they were collected as stills
JUMP = 0.12  # body sizes between neighbouring rows, beyond which they are not of one video
DAY = 86_400
PAUSE = 3_000  # frames without a row that end a take


def recordings(rows: Rows, reading: Reading, format: str, stem: str) -> list[Recording]:
    """A recording for each take. ``stem`` starts the takes' names."""
    x = rows.joints.x
    somebody = ~np.isnan(x[..., 0]).all(-1)
    roles = find_roles(rows, reading, somebody)
    if roles.label and any("\ufffd" in label for label in roles.label.values):
        raise InputError(NOT_UTF8)
    if roles.times is None:
        kept = np.arange(len(x) - int(somebody[::-1].argmax()))
    elif (untimed := np.isnan(roles.times) & somebody).any():
        row = int(untimed.argmax() if rows.at is None else rows.at[untimed.argmax()])
        raise InputError(
            f"{rows.table.place(row)} has a pose but no {roles.time_name}. Fill it in or remove the row."
        )
    else:
        kept = np.flatnonzero(~np.isnan(roles.times))
    if not len(kept):
        raise InputError("it holds no frames.")
    format = "mediapipe" if x.shape[1] in (21, 33) and format in ("csv", "json") else format
    mapper = _Mapper(rows, roles, format, stem)
    takes = mapper.takes(kept)
    mapper.named = len({tuple(column.codes[take[0]] for column in roles.clips) for take in takes}) == len(
        takes
    )
    many = roles.label is not None and len(roles.label.values) > 1
    kind = reading.rows or (("stills" if mapper.are_stills(takes) else "frames") if many else None)
    if kind == "stills":
        found = [mapper.stills(kept)]
    else:
        found = [
            mapper.take(take, number if len(takes) > 1 else None) for number, take in enumerate(takes, 1)
        ]
    mapping = replace(roles.mapping, joint_columns=rows.span, joint_values=rows.joints.values, rows=kind)  # type: ignore[arg-type]
    for recording in found:
        recording.mapping, recording.unused = mapping, roles.unused
    return found


@dataclass
class _Mapper:
    rows: Rows
    roles: Roles
    format: str
    stem: str
    named: bool = True  # whether the clip columns tell all takes apart

    def takes(self, kept: np.ndarray) -> list[np.ndarray]:
        """The rows of each take, in the order of time."""
        times, person, label = self.roles.times, self.roles.person, self.roles.label
        if times is None and not person and not self.roles.clips:
            return [kept]
        take = combined([column.codes[kept] for column in self.roles.clips], len(kept))
        if times is None:
            if person and len(person.values) > 1:
                raise InputError(
                    f"it has several values of {person.name!r} but no column of frames. Name that with --time-column, "
                    f"or pass --clip-column {person.name} if each is a clip."
                )
            return _groups(kept, take)
        moment = np.unique(times[kept], return_inverse=True)[1]
        who = [person.codes[kept]] if person else []
        if label and person and len(label.values) > 1:
            frame = combined([take, moment], len(kept))
            if combined([frame, label.codes[kept]], len(kept)).max() > frame.max():
                take = combined([take, *who], len(kept))  # each person has labels of their own
        order = np.argsort(take, kind="stable")
        kept, take, moment = kept[order], take[order], moment[order]
        if (back := (np.diff(moment) < 0) & (np.diff(take) == 0)).any():
            pose = combined([take, moment, *(codes[order] for codes in who)], len(kept))
            if np.count_nonzero(np.diff(pose)) > pose.max():  # a frame comes round again: another video
                take = np.r_[0, np.cumsum(back | (np.diff(take) != 0))]
        order = np.lexsort((moment, take))
        kept, take = kept[order], take[order]
        if label and self.roles.unit != "frames" and moment.max() > 1:
            paused = np.diff(times[kept]) > PAUSE * clock.usual_step(np.unique(times[kept]))
            take = np.r_[0, np.cumsum(paused | (np.diff(take) != 0))]
        return _groups(kept, take)

    def are_stills(self, takes: list[np.ndarray]) -> bool:
        """Whether labelled rows are pictures by themselves, rather than runs that each show an action."""
        assert self.roles.label is not None
        order = np.concatenate(takes)
        take = np.repeat(np.arange(len(takes)), [len(rows) for rows in takes])
        starts = np.flatnonzero(
            np.r_[True, (np.diff(self.roles.label.codes[order]) != 0) | (np.diff(take) != 0)]
        )
        length = float(np.median(np.diff(np.r_[starts, len(order)])))
        if length < 2:
            return True
        if self.roles.clips or (self.roles.times is not None and not self.roles.pictures):
            return False
        untimed = self.roles.times is None and (
            length > LONG_RUN or len(starts) <= len(self.roles.label.values)
        )
        return untimed or self._jumpy(order)

    def _jumpy(self, order: np.ndarray) -> bool:
        step = len(order) // 500 + 1
        distances = apart(self.rows.joints.x, order[:-1:step], order[1::step])
        return bool(np.count_nonzero(distances > JUMP) > np.count_nonzero(distances <= JUMP))

    def stills(self, kept: np.ndarray) -> Recording:
        """A frame for each row. Rows that follow each other in a video are one take."""
        recording = self._assemble(kept, np.arange(len(kept)), None)
        labels = self._labels(kept)
        codes = [column.codes[kept] for column in self.roles.clips]
        if not codes and self._jumpy(kept):
            takes = np.arange(len(kept))
        else:
            key = combined(codes or ([self.roles.label.codes[kept]] if self.roles.label else []), len(kept))
            takes = key if codes else np.r_[0, np.cumsum(np.diff(key) != 0)]
        seen = recording.x[0].any((1, 2)).tolist()
        recording.cuts = [
            Cut(at, at + 1, labels[at], f"row {row + 1}", f"{self.stem}#{take + 1}")
            for at, (row, take) in enumerate(zip(kept.tolist(), takes.tolist(), strict=True))
            if seen[at]
        ]
        return recording.knowing(spans=self._spans(labels, np.arange(len(kept)))[0])

    def take(self, kept: np.ndarray, number: int | None) -> Recording:
        frames, step = self._frames(kept)
        person = self.roles.person
        identities = (
            None if person is None else [None if who < 0 else who for who in person.codes[kept].tolist()]
        )
        recording = self._assemble(kept, frames, identities)
        if person and not re.search("track", person.name, re.I) and is_detection_order(recording.x):
            recording = self._assemble(kept, frames, None)
        counted = self.roles.times is not None and self.roles.unit == "frames"
        recording.numbered(self.roles.times[kept[0]] if counted else 0, step)  # type: ignore[index]
        if (seconds := self.roles.seconds) is not None:
            timed = np.flatnonzero(~np.isnan(seconds[kept]))
            if (
                len(timed)
                and frames[timed[-1]] > frames[timed[0]]
                and (span := np.diff(seconds[kept[timed[[0, -1]]]])[0]) > 0
            ):
                rate = float(f"{(frames[timed[-1]] - frames[timed[0]]) / span:.4g}")
                recording.knowing(fps=step * rate)
                if not counted and 0 <= seconds[kept[0]] < DAY:  # the time within a video
                    recording.numbered(round(seconds[kept[0]] * rate), 1)
        names = [
            column.values[column.codes[kept[0]]] for column in self.roles.clips if column.codes[kept[0]] >= 0
        ]
        names += [f"take {number}"] if number and not (names and self.named) else []
        name = "/".join(names) or None
        spans, starts = self._spans(self._labels(kept), frames)
        video = self._video(kept[0]) or (None if number is None else f"{self.stem}#{number}")
        if spans and (len(spans) > 1 or spans[0][1] - spans[0][0] < recording.x.shape[1]):
            recording.cuts = [
                Cut(start, end, label, f"{name + ', ' if name else ''}frames {start}-{end - 1}", take)
                for (start, end, label), take in zip(spans, self._run_takes(kept, starts, video), strict=True)
            ]
        return recording.knowing(name=name, video=video, spans=spans)

    def _video(self, row: int) -> str | None:
        """The name of the video file that a row came from, if a column gives it."""
        for column in self.roles.clips:
            value = column.values[column.codes[row]] if column.codes[row] >= 0 else ""
            if re.search(r"\.(mp4|mov|avi|mkv|webm|mpe?g|m4v)$", value, re.I):
                return PureWindowsPath(value).with_suffix("").as_posix()
        return None

    def _run_takes(self, kept: np.ndarray, starts: np.ndarray, video: str | None) -> list[str]:
        """Runs are of one take unless nothing times them and the body leaps from one to the next."""
        if video or self.roles.times is not None or self.roles.clips:
            return [video or self.stem] * len(starts)
        x, step = self.rows.joints.x, len(kept) // 500 + 1
        usual = np.median(np.nan_to_num(apart(x, kept[:-1:step], kept[1::step])))
        leaps = apart(x, kept[np.maximum(starts - 1, 0)], kept[starts]) > max(4 * usual, JUMP / 4)
        return [f"{self.stem}#{take + 1}" for take in np.cumsum(leaps).tolist()]

    def _frames(self, kept: np.ndarray) -> tuple[np.ndarray, float]:
        if self.roles.times is None:
            return np.arange(len(kept)), 1.0
        times = self.roles.times[kept]
        if self.roles.unit == "frames":
            frames, step = clock.count_frames(clock.frame_numbers(times))
        else:
            frames, step = clock.count_times(times), 1.0
        again = np.flatnonzero(np.diff(frames) == 0)
        if len(again) and self.roles.person is None:
            sample = again[:: len(again) // 500 + 1]
            distances = apart(self.rows.joints.x, kept[sample], kept[sample + 1])
            if np.count_nonzero(distances < JUMP) > np.count_nonzero(distances >= JUMP):
                # The same body twice in a frame: the number was repeated, or the clock is coarse.
                places = np.arange(len(frames))
                frames = np.maximum.accumulate(frames - places) + places
        return frames, step

    def _assemble(self, kept: np.ndarray, frames: np.ndarray, identities: list[Any] | None) -> Recording:
        x, score, skeleton, guessed, _ = self.rows.joints
        chosen = slice(kept[0], kept[-1] + 1) if (np.diff(kept) == 1).all() else kept
        score = None if score is None else score[chosen]
        recording = assemble(
            self.format, x[chosen], score, skeleton, frames, identities=identities, guessed=guessed
        )
        recording.facts = self.rows.facts
        return recording

    def _labels(self, kept: np.ndarray) -> list[str | None]:
        if (label := self.roles.label) is None:
            return [None] * len(kept)
        values = [*label.values, None]
        return [values[code] for code in label.codes[kept].tolist()]

    def _spans(self, labels: list[str | None], frames: np.ndarray) -> tuple[Any, np.ndarray]:
        """The labelled runs, and the row that each starts in."""
        if self.roles.label is None:
            return None, frames[:0]
        firsts = np.flatnonzero(np.r_[True, np.diff(frames) > 0]).tolist()
        edges = [row for before, row in pairwise([0, *firsts]) if not row or labels[row] != labels[before]]
        runs = [(start, end) for start, end in pairwise([*edges, len(labels)]) if labels[start] is not None]
        spans = tuple((int(frames[start]), int(frames[end - 1]) + 1, labels[start]) for start, end in runs)
        return spans, np.array([start for start, _ in runs], np.int64)


def _groups(rows: np.ndarray, key: np.ndarray) -> list[np.ndarray]:
    order = np.argsort(key, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(key[order])) + 1)
