"""What differs when a run learns a label for each frame: its recipe and its windows."""

import math
import re
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stc_geometric import transforms as T
from stc_geometric.data import Clips, SkeletonData
from stc_geometric.inference.frames import Framing, rate_between, take_frames
from stc_geometric.recipes import Recipe
from stc_geometric.training.preprocessing import Pipelines, mirror_axis
from stc_geometric.transforms.base import mirrored

WINDOW = 64  # frames of the network
EPOCHS = 40
WIDTH = 16  # the head does much of the work
SMALLEST_EPOCH = 384  # windows; fewer recordings are shown repeatedly
ACTION_FRAMES = 16  # of the network, in the median span of the briefest class, where SLOWEST_RATE allows
SLOWEST_RATE = 10  # frames a second; below it, a wave or a step is lost
USUAL_FPS = 30  # of recordings that do not say
SPEEDS = 1.5  # a window is played up to this much faster or slower
SPAN_COST = 0.5  # in log-probability for each frame of a class's brief spans
IGNORED = -100  # the target of a frame that teaches nothing, as cross-entropy has it


def _spans(train: Any) -> list[list[tuple[int, int, int]]]:
    """Each recording's start, stop and class index of every span."""
    labels = {name: label for label, name in enumerate(train.classes)}
    return [
        [(start, stop, labels[name]) for start, stop, name in facts.spans or ()] for facts in train.clip_facts
    ]


def make_framing(frames: int, train: Any) -> Framing:
    """Fits the window and the costs of spans to how long the actions last."""
    lengths: list[list[float]] = [[] for _ in train.classes]
    evidence: list[list[float]] = [[] for _ in train.classes]
    for spans, facts in zip(_spans(train), train.clip_facts, strict=True):
        rate = rate_between(facts.fps, train.facts.fps)
        for (start, stop, label), following in zip_longest(spans, spans[1:]):
            # A repetition must not cost more than the pause before it can pay.
            pause = following[0] - stop if following and following[2] == label else math.inf
            lengths[label].append((stop - start) / rate)
            evidence[label].append(min(stop - start, 2 * pause or math.inf) / rate)
    briefest = min(np.median(values) for values in lengths if values)
    step = max(min(round(briefest / ACTION_FRAMES), round((train.facts.fps or USUAL_FPS) / SLOWEST_RATE)), 1)
    costs = [SPAN_COST * np.quantile(values or [briefest], 0.25) for values in evidence]
    return Framing((frames + frames % 2) * step, step, tuple(costs))


def for_recordings(recipe: Recipe, train: Any) -> Recipe:
    """The ``fast`` recipe for clips, changed for windows."""
    windows = len(Windows(train, make_framing(WINDOW, train)).labels)
    recipe = replace(
        recipe,
        frames=WINDOW,
        width=WIDTH,
        optimizer="adamw",
        repeats=max(round(SMALLEST_EPOCH / windows), 1),
        label_smoothing=0.05,
    )
    return recipe.lasting(EPOCHS)


def window_pipelines(pipelines: Pipelines, framing: Framing) -> Pipelines:
    """The transforms for clips, with each frame kept in its place."""

    def changed(pipeline: T.Pipeline) -> T.Pipeline:
        return T.Pipeline(
            [T.MergeFrames(framing.step) if hasattr(s, "frames") else s for s in pipeline.steps]
        )

    return Pipelines(*map(changed, pipelines))


def mirror_twins(classes: list[str]) -> Tensor | None:
    """What each class, and background, becomes in a mirror, where names such as "left punch" and "right punch" say."""
    names = [name.casefold() for name in classes]
    swapped = [
        re.sub("left|right", lambda side: "left" if side[0] == "right" else "right", name) for name in names
    ]
    twins = [
        names.index(twin) if twin in names and twin != name else IGNORED
        for name, twin in zip(names, swapped, strict=True)
    ]
    return torch.tensor([*twins, len(classes)]) if max(twins) >= 0 else None


class Windows:
    """The training examples: a window somewhere on each span, and one on each stretch of each recording."""

    def __init__(self, train: Any, framing: Framing) -> None:
        self._train, self._window, self._background = train, framing.window, len(train.classes)
        self._spans = [np.array(spans, np.int64).reshape(-1, 3) for spans in _spans(train)]
        self._frames = train.frames.tolist()
        self._rates = [rate_between(facts.fps, train.facts.fps) for facts in train.clip_facts]
        places = []
        for index, (spans, frames) in enumerate(zip(self._spans, self._frames, strict=True)):
            size = max(round(framing.window * self._rates[index]), 1)
            stretches = [
                (start, min(start + size, frames), self._background) for start in range(0, frames, size)
            ]
            places += [(index, *place) for place in (*spans.tolist(), *stretches)]
        self._places = torch.tensor(places)
        self.labels = self._places[:, 3]
        self._twins = mirror_twins(train.classes) if train.skeleton.mirror else None

    @property
    def sample_ids(self) -> list[str]:
        """Names each example."""
        names = self._train.sample_ids
        return [f"{names[index]} near frame {start}" for index, start, _, _ in self._places.tolist()]

    def draw(self, rows: Tensor) -> tuple[Clips, Tensor]:
        """Windows at random places and speeds, and their frames' targets, with background last."""
        windows, targets = zip(*(self._one(*place[:3]) for place in self._places[rows].tolist()), strict=True)
        clips, labels = Clips.pad(windows), torch.stack(targets)
        if self._twins is None:
            return clips, labels
        chosen = torch.rand(len(rows)) < 0.5
        labels = torch.where(chosen[:, None] & (labels >= 0), self._twins[labels.clamp(min=0)], labels)
        return mirrored(clips, self._train.skeleton, mirror_axis(self._train), chosen), labels

    def _one(self, index: int, start: int, stop: int) -> tuple[SkeletonData, Tensor]:
        place, speed = torch.rand(2, dtype=torch.float64)
        offsets = (
            (torch.arange(self._window) - self._window / 2) * self._rates[index] * SPEEDS ** (2 * speed - 1)
        )
        frames = (start + place * (stop - start) + offsets).floor().long()
        inside = frames.clamp(0, self._frames[index] - 1)
        first = int(inside[0])
        x, score = take_frames(self._train.window(index, first, int(inside[-1]) + 1), inside - first)
        starts, stops, labels = torch.from_numpy(np.vstack([(0, 0, 0), self._spans[index]]).T.copy())
        span = torch.searchsorted(starts, inside, right=True) - 1
        targets = torch.where(inside < stops[span], labels[span], self._background)
        shown = (frames == inside) & (score[0].amax((0, 2)) > 0)
        return SkeletonData(x[0], score[0]), torch.where(shown, targets, IGNORED)
