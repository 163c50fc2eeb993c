"""Finding where footage was cut, so that no window mixes two shots."""

import torch
import torch.nn.functional as F
from torch import Tensor

from stc_geometric.data import Clips

LEAP = 0.3  # body sizes by which most joints move at a cut,
SUDDEN = 3  # which is this many times as far as in the frames around it
REACH = 2  # frames on each side that count as around it, so that a brief glitch is no cut


def find_cuts(clip: Clips) -> Tensor:
    """The frames of ``x [M, T, V, C]`` at which a new shot begins: there, everybody leaps at once."""
    x, seen = clip.x, clip.score > 0
    if x.size(1) < 2:
        return torch.zeros(0, dtype=torch.long)
    count = seen.sum(2, keepdim=True).clamp(min=1)
    offsets = (x - x.sum(2, keepdim=True) / count[..., None]) * seen[..., None]
    size = (offsets.square().sum((2, 3)) / count[..., 0]).sqrt()
    moved = torch.where(seen[:, 1:] & seen[:, :-1], x.diff(dim=1).norm(dim=3), torch.nan).nanmedian(2).values
    steps = (moved / torch.maximum(size[:, 1:], size[:, :-1])).nan_to_num(torch.inf).amin(0)
    steps = torch.where(steps < 1e30, steps, 0)  # nobody is in both frames
    around = (
        F.pad(steps, (REACH, REACH))
        .unfold(0, 2 * REACH + 1, 1)
        .clone()
        .index_fill(1, torch.tensor(REACH), 0)
        .amax(1)
    )
    return ((steps > LEAP) & (steps > SUDDEN * around)).nonzero().flatten() + 1
