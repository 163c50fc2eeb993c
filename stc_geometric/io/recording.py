"""What every reader produces: dense arrays, built from the poses that a file lists."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from stc_geometric.data import SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.io import limits
from stc_geometric.io.clock import count_frames, frame_numbers
from stc_geometric.io.linking import assign_slots
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton

PLACEHOLDERS = (-1, -999, -9999, 9999, 99999)  # what scripts put in both x and y of a missing joint


class Cut(NamedTuple):
    """A clip within a recording: its frames, its label, its name and the take that it belongs to."""

    start: int
    end: int
    label: str | None
    name: str
    take: str


@dataclass
class Recording:
    """A file's ``x [M, T, V, C]``, ``score [M, T, V]`` and, if the file tells, its layout.

    Args:
        guessed: Marks a layout that is only the usual one for this format and joint count.
        facts: What the file says. Its ``fps`` counts the file's frame numbers, whatever their step.
        cuts: The clips that it holds, where it is not one.
        mapping: How a home-made file was read.
        unused: The columns that the mapping left out.
    """

    format: str
    x: np.ndarray
    score: np.ndarray | None
    skeleton: Skeleton | None
    guessed: bool = False
    facts: Facts = field(default_factory=Facts)
    cuts: Sequence[Cut] = ()
    mapping: Reading = field(default_factory=Reading)
    unused: Sequence[str] = ()

    def knowing(self, **facts: Any) -> Recording:
        """Adds to its facts."""
        self.facts = replace(self.facts, **facts)
        return self

    def numbered(self, first: float, step: float) -> Recording:
        """Records how its frames stand to the file's numbers."""
        return self.knowing(numbering=None if (first, step) == (0, 1) else (float(first), float(step)))

    def within(self, name: str, take: str) -> Recording:
        """Names it as one of a file's sheets or arrays."""
        self.cuts = [cut._replace(name=f"{name}/{cut.name}", take=f"{take}/{cut.take}") for cut in self.cuts]
        own, video = self.facts.name, self.facts.video
        return self.knowing(name=f"{name}/{own}" if own else name, video=f"{take}/{video}" if video else take)

    def has_background(self) -> bool:
        """Whether somebody is seen outside its cuts."""
        if not self.cuts:
            return False
        seen = np.asarray(self.x.any((0, 2, 3)))
        for cut in self.cuts:
            seen[cut.start : cut.end] = False
        return bool(seen.any())

    def clips(self) -> Iterator[Recording]:
        """Its cuts, each with the people who are in it; or itself."""
        if not self.cuts:
            yield self
        for start, end, label, name, take in self.cuts:
            people = np.flatnonzero(self.x[:, start:end].any((1, 2, 3))).tolist() or [0]
            spans = None if label is None else ((0, end - start, label),)
            facts = replace(self.facts, name=name, video=take, spans=spans, numbering=None)
            score = None if self.score is None else self.score[people, start:end]
            yield Recording(self.format, self.x[people, start:end], score, self.skeleton, facts=facts)

    def to_data(self) -> SkeletonData:
        score = None if self.score is None else torch.from_numpy(self.score)
        graph = (
            {} if self.skeleton is None else {"edge_index": torch.from_numpy(_edges(self.skeleton).copy())}
        )
        x = torch.from_numpy(self.x)
        return SkeletonData(x, score, skeleton=self.skeleton, format=self.format, facts=self.facts, **graph)


@lru_cache(maxsize=16)
def _edges(skeleton: Skeleton) -> np.ndarray:
    return skeleton.edge_index.numpy()


def triples(flat: np.ndarray, what: str, width: int = 3) -> tuple[np.ndarray, np.ndarray]:
    """Splits one flat ``x, y, score, x, y, score, ...`` list per pose into coordinates and scores."""
    if flat.shape[1] % width:
        raise InputError(f"expected {width} values per joint in its {what}, found {flat.shape[1]} in all.")
    points = flat.reshape(len(flat), flat.shape[1] // width, width)
    return points[..., :-1], points[..., -1]


def clean(x: np.ndarray, score: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns float32 copies in which every missing joint (NaN, a placeholder, no positive score) is all zeros."""
    complete = True
    for values in (x, score):
        if values is not None and not _reach(values, np.min, np.max) <= limits.MAX_MAGNITUDE:
            complete = False
            if (largest := _reach(values, np.nanmin, np.nanmax)) > limits.MAX_MAGNITUDE:
                raise InputError(
                    f"it holds the value {largest:g}, above the limit of {limits.MAX_MAGNITUDE:g}. "
                    "If a spreadsheet saved it, check that the decimal marks survived."
                )
    x = np.array(x, dtype=np.float32, order="C")
    missing = x[..., 0] == x[..., 1]
    if missing.any():
        missing[missing] = np.isin(x[missing][:, 0], PLACEHOLDERS)
    if not complete:
        missing |= np.isnan(x).any(-1)
    if score is None or (np.isnan(score).all() and np.nan_to_num(x).any()):
        x[missing] = 0
        return x, None
    score = np.array(score, dtype=np.float32, order="C")
    missing |= ~(score > 0)
    x[missing], score[missing] = 0, 0
    return x, score


def _reach(values: np.ndarray, lowest: Any, highest: Any) -> float:
    return max(-float(lowest(values, initial=0)), float(highest(values, initial=0)))


def assemble(
    format: str,
    x: np.ndarray,
    score: np.ndarray | None,
    skeleton: Skeleton | None,
    frames: Sequence[Any] | np.ndarray,
    *,
    listed: Sequence[Any] | np.ndarray | None = None,
    identities: Sequence[Any] | None = None,
    guessed: bool = False,
) -> Recording:
    """Puts poses in their frames and person slots. Frames without a pose stay empty.

    Args:
        format: The format's name.
        x: Coordinates of P poses, ``[P, V, C]``.
        score: Their confidences, ``[P, V]``.
        skeleton: The layout, if known.
        frames: The frame number of each pose.
        listed: The numbers of all frames in the file, where it lists empty ones too.
        identities: Who each pose is, or ``None`` for a pose that has to be linked by position.
        guessed: See :class:`Recording`.
    """
    frame = frame_numbers(frames)
    listed = frame if listed is None else frame_numbers(listed)
    if not len(listed):
        raise InputError("it holds no frames.")
    if score is not None and score.shape != x.shape[:2]:
        raise InputError(f"its poses have {x.shape[1]} joints but {score.shape[-1]} scores. Export it again.")
    if not len(x):  # nobody was found: only the format says what a pose would look like
        x = np.zeros((0, skeleton.num_joints if skeleton else 0, x.shape[2] or 2))
        score = None if score is None else x[..., 0]
    elif not x.shape[1] or x.shape[2] not in (2, 3):
        raise InputError(f"expected poses of joints with 2 or 3 coordinates, found {list(x.shape[1:])}.")
    counted, step = count_frames(np.concatenate([frame, listed]))
    frame, count = counted[: len(frame)], int(counted.max()) + 1
    limits.check_shape(1, count, x.shape[1], x.shape[2], max(len(x), len(listed)))

    x, score = clean(x, score)
    weight = np.asarray(x.any(-1), np.float32) if score is None else score
    keep = np.flatnonzero(weight.any(-1))
    known = None if identities is None else [identities[pose] for pose in keep.tolist()]
    x, frame = (x, frame) if len(keep) == len(x) else (x[keep], frame[keep])
    slot = assign_slots(x, weight[keep], frame, known)

    shape = (int(slot.max(initial=0)) + 1, count, x.shape[1], x.shape[2])
    limits.check_shape(*shape, max(len(x), len(listed)))
    recording = Recording(format, np.zeros(shape, np.float32), None, skeleton, guessed).numbered(
        listed.min(), step
    )
    recording.x[slot, frame] = x
    if score is not None:
        recording.score = np.zeros(shape[:3], np.float32)
        recording.score[slot, frame] = score[keep]
    return recording
