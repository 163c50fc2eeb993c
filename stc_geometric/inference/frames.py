"""Running a model that was trained on recordings: its windows, and their blending."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.errors import InputError

BATCH_WINDOWS = 30
MAX_WINDOW = 100_000
STRANGE = 3.0  # the logit by which background leads in a window that is like no class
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

    def span_costs(self, rate: float = 1) -> list[float]:
        """The costs for decoding at ``rate`` times the training recordings' frame rate. Background is free."""
        return [cost * rate for cost in (*self.costs, 0)]


def rate_between(fps: float | None, trained: float | None) -> float:
    """A recording's frame rate over that of the training recordings; 1 where either is unknown."""
    return fps / trained if fps and trained else 1.0


def take_frames(clips: Clips, frames: Tensor) -> Clips:
    """The given frames of each clip. Beyond its ends, the first or the last is repeated."""
    frames = frames.clamp(min=0).minimum(frames.new_full((), clips.x.size(2) - 1))
    return Clips(*(part.index_select(2, frames) for part in clips))


def without_strange(logits: Tensor, novelty: Tensor) -> Tensor:
    """Windows' logits, in which background leads each class that its window is unlike."""
    classes, background = logits[..., :-1], logits[..., -1:]
    lowered = torch.minimum(classes, background - STRANGE)
    return torch.cat([torch.where(novelty[:, None] > 1, lowered, classes), background], 2)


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
