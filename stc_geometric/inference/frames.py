"""Running a model that was trained on recordings: windows, their blending, and from probabilities to labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.errors import InputError

if TYPE_CHECKING:
    from stc_geometric.inference.recognizer import Recognizer

BACKGROUND = -1
BATCH_WINDOWS = 30
MAX_WINDOW = 100_000
NOBODY = 30.0  # the logit by which background leads in a frame that shows nobody


@dataclass(frozen=True)
class Framing:
    """How a model labels frames. Frames are counted at the rate of the training recordings.

    Args:
        window: The frames that the model sees at once, an even number.
        step: How many of them are merged into one frame of the network.
        costs: For each class, the evidence that a span of it needs, in log-probability summed over its frames.
    """

    window: int
    step: int
    costs: tuple[float, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "costs", tuple(map(float, self.costs)))
        if not 1 <= self.step <= self.window <= MAX_WINDOW or self.window % 2 or self.window % self.step:
            raise InputError(
                f"expected an even window of whole steps, up to {MAX_WINDOW:,} frames; received {self}."
            )


def rate_between(fps: float | None, trained: float | None) -> float:
    """A recording's frame rate over that of the training recordings; 1 where either is unknown."""
    return fps / trained if fps and trained else 1.0


def take_frames(clips: Clips, frames: Tensor) -> Clips:
    """The given frames of each clip. Beyond its ends, the first or the last is repeated."""
    frames = frames.clamp(min=0).minimum(frames.new_full((), clips.x.size(2) - 1))
    return Clips(*(part.index_select(2, frames) for part in clips))


def frame_logits(logits: Callable[[Clips], Tensor], clips: Clips, window: int) -> Tensor:
    """Logits ``[N, T, classes + 1]`` for clips of any length. Each frame blends the two windows that cover it.

    Args:
        logits: Maps raw windows to their logits, ``[windows, window, classes + 1]``.
        clips: Raw clips, at the rate of the training recordings.
        window: :attr:`Framing.window`.
    """
    (count, _, length), half, device = clips.score.shape[:3], window // 2, clips.x.device
    starts = (torch.arange((length + half - 1) // half + 1, device=device) - 1) * half
    parts = take_frames(clips, (starts[:, None] + torch.arange(window, device=device)).flatten())
    windows = Clips(*(part.unflatten(2, (-1, window)).transpose(1, 2).flatten(0, 1) for part in parts))
    found = logits(windows).unflatten(0, (count, -1))
    rise = ((torch.arange(half, device=found.device) + 0.5) / half)[:, None]
    blended = found[:, :-1, half:] * (1 - rise) + found[:, 1:, :half] * rise
    blended = blended.flatten(1, 2).index_select(1, torch.arange(length, device=found.device))
    last = torch.arange(found.size(3), device=found.device) == found.size(3) - 1
    return torch.where((clips.score.amax((1, 3)) > 0).to(found.device)[..., None], blended, NOBODY * last)


def recording_logits(
    logits: Callable[[Clips], Tensor],
    read: Callable[[int, int], Clips],
    frames: int,
    window: int,
    rate: float = 1,
) -> Tensor:
    """:func:`frame_logits` for one recording, ``[frames, classes + 1]``, with one batch of windows in memory.

    Args:
        logits: As for :func:`frame_logits`.
        read: Gives the recording's frames from a start to a stop, as a batch of one.
        frames: Its length.
        window: :attr:`Framing.window`.
        rate: Its frame rate over that of the training recordings.
    """
    half, length, pieces = window // 2, math.ceil(frames / rate), []
    for start in range(0, length, BATCH_WINDOWS * half):
        first, stop = max(start - half, 0), min(start + (BATCH_WINDOWS + 1) * half, length)
        source = (torch.arange(first, stop, dtype=torch.float64) * rate).round().long().clamp(max=frames - 1)
        piece = take_frames(read(int(source[0]), int(source[-1]) + 1), source - source[0])
        pieces.append(frame_logits(logits, piece, window)[0, start - first :][: BATCH_WINDOWS * half])
    nearest = (torch.arange(frames, dtype=torch.float64) / rate).round().long().clamp(max=length - 1)
    return torch.cat(pieces)[nearest]


def label_frames(
    recognizer: "Recognizer", read: Callable[[int, int], Clips], frames: int, fps: float | None
) -> tuple[Tensor, Tensor]:
    """A recording's labels, ``[frames]``, and probabilities, ``[frames, classes + 1]``.

    Args:
        recognizer: A model that was trained on recordings.
        read: Gives the recording's frames from a start to a stop, as a batch of one.
        frames: Its length.
        fps: Its frame rate, if known.
    """
    framing, rate = recognizer.file.framing, rate_between(fps, recognizer.file.facts.fps)
    assert framing is not None
    logits = recording_logits(recognizer.logits, read, frames, framing.window, rate)
    return decode(logits, framing.costs, rate), logits.softmax(1)


def decode(logits: Tensor, costs: tuple[float, ...], rate: float = 1, before: int = BACKGROUND) -> Tensor:
    """The labels ``[T]`` with the largest summed log-probability, less each span's cost: Viterbi's algorithm.

    Args:
        logits: ``[T, classes + 1]``, with background last. It costs nothing, and its label is -1.
        costs: :attr:`Framing.costs`.
        rate: The frame rate over that at which the costs were set.
        before: The label of the frame before the first.

    Example:
        >>> decode(torch.tensor([[3.0, 0], [3, 0], [0, 1], [3, 0], [0, 3], [1, 0], [0, 3]]), (2.0,)).tolist()
        [0, 0, 0, 0, -1, -1, -1]
    """
    entry = np.array([*costs, 0]) * rate
    total = np.where(np.arange(len(entry)) == before % len(entry), 0, -np.inf)
    switches, best = np.empty(logits.shape, bool), np.empty(len(logits), np.int64)
    for frame, row in enumerate(logits.numpy()):  # a frame's normaliser is common to all paths
        best[frame] = total.argmax()
        entering = total[best[frame]] - entry
        switches[frame] = entering > total
        total = np.maximum(total, entering) + row
    labels, label = np.empty(len(logits), np.int64), total.argmax()
    for frame in reversed(range(len(logits))):
        labels[frame] = label
        label = best[frame] if switches[frame, label] else label
    return torch.from_numpy(np.where(labels == len(costs), BACKGROUND, labels))
