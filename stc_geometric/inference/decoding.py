"""From evidence for each frame to labels that change seldom: for a whole recording, and live.

Evidence is ``[T, classes + 1]``, in log-probability up to a constant for each frame. The last column is for no class,
whose label is -1. Each span has a cost, so a label changes only where the evidence pays for it.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

BACKGROUND = -1
MOST_DOUBT = 3.0  # that one window of a clip model can cast on a label, for each of its frames
CLIP_COST = 0.4  # of a span of a clip model, for each frame of the window


def clip_evidence(probabilities: Tensor, novelty: Tensor) -> Tensor:
    """The evidence of a clip model's windows, from their probabilities ``[N, classes]`` and novelty ``[N]``."""
    none = torch.sigmoid(10 * (novelty - 1))[:, None]
    shares = torch.cat([probabilities / probabilities.amax(1, keepdim=True) * (1 - none), none], 1)
    return shares.log().clamp(min=-MOST_DOUBT)


def clip_costs(classes: int, window: int) -> list[float]:
    """The costs that go with :func:`clip_evidence`."""
    return [CLIP_COST * window] * (classes + 1)


def decode(evidence: Tensor, costs: Sequence[float]) -> Tensor:
    """The labels ``[T]`` with the most evidence, less the cost of each span: Viterbi's algorithm.

    Example:
        >>> decode(torch.tensor([[3.0, 0], [3, 0], [0, 1], [3, 0], [0, 3], [1, 0], [0, 3]]), [2, 0]).tolist()
        [0, 0, 0, 0, -1, -1, -1]
    """
    entry = np.array(costs, np.float64)
    total = -entry
    switches, best = np.empty(evidence.shape, bool), np.empty(len(evidence), np.int64)
    for frame, row in enumerate(evidence.numpy()):
        best[frame] = total.argmax()
        entering = total[best[frame]] - entry
        switches[frame] = entering > total
        total = np.maximum(total, entering) + row
    labels, label = np.empty(len(evidence), np.int64), total.argmax()
    for frame in reversed(range(len(evidence))):
        labels[frame] = label
        label = best[frame] if switches[frame, label] else label
    return torch.from_numpy(np.where(labels == len(entry) - 1, BACKGROUND, labels))


class LiveDecoder:
    """:func:`decode` without hindsight: Page's cumulative sum. It starts with no label.

    Example:
        >>> decoder = LiveDecoder([2, 0])
        >>> [decoder.push(np.array(row), frame) for frame, row in enumerate([[0, 1], [1.5, 0], [1.5, 0]])]
        [None, None, 1]
    """

    def __init__(self, costs: Sequence[float]) -> None:
        self.label = BACKGROUND
        self._costs = np.array(costs, np.float64)
        self._leads, self._since = np.zeros(len(costs)), np.zeros(len(costs))

    def push(self, evidence: np.ndarray, frame: float) -> int | None:
        """Takes the evidence from ``frame`` on. If ``label`` changes, returns the frame at which the new one began."""
        self._since[self._leads == 0] = frame
        self._leads = np.maximum(self._leads + evidence - evidence[self.label], 0)
        surplus = self._leads - self._costs - self._costs[self.label]
        if surplus[best := int(surplus.argmax())] <= 0:
            return None
        self.label, self._leads = BACKGROUND if best == len(surplus) - 1 else best, np.zeros(len(surplus))
        return int(self._since[best])
