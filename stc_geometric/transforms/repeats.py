"""Finding that a clip repeats its action, and keeping as much of it as a training clip would hold."""

from dataclasses import dataclass

import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.transforms.base import TINY, keep_missing, on_device
from stc_geometric.transforms.spatial import Center, ScaleAxes, weighted_mean
from stc_geometric.transforms.temporal import _blend, _FixFrames, _occupied, _resize

SAMPLES = 240  # at which a clip is compared with itself; 2 to 6, 8, 10 and 12 repeats fall on whole samples
LOOSE = 0.5  # the largest mismatch that counts as a repeat
LONG = 3.5  # times the usual length, from which loose repeats are cut; a doubled frame rate stays below it
# So many repeats are cut from that length on, unless training clips have them too.
OFTEN, LONG_IF_OFTEN = 4, 2
# In squared distance, by which a clip of usual length must repeat more exactly than training clips do.
MARGIN = 4


def motion_of(clips: Clips) -> Tensor:
    """Each joint's offset from its mean place, ``[N, SAMPLES, features]``, whatever the frame rate and the units."""
    table, length = _occupied(clips.score)
    x, score = _resize(clips, table, torch.zeros_like(length), length, SAMPLES)
    x, score = ScaleAxes().apply(Center().apply(Clips(x, score)))
    return keep_missing(x - weighted_mean(x, score, (2,)), score).x.transpose(1, 2).flatten(2)


def mismatch(motion: Tensor) -> tuple[Tensor, Tensor]:
    """How unlike itself each motion is when shifted, ``[N, shifts]``, and the repeats that each shift implies.

    It is the mean squared difference, over its mean for all smaller shifts, as in the YIN pitch estimator: 0 for an
    exact repeat, and about 1 or more for none.
    """
    energy = motion.square().sum(2)
    distance = energy[:, :, None] + energy[:, None, :] - 2 * motion @ motion.mT

    shift = torch.arange(1, SAMPLES // 2 + 1, device=motion.device)
    # With rows one longer, the diagonals become columns.
    diagonals = distance.flatten(1)[:, :-1].unflatten(1, (SAMPLES - 1, SAMPLES + 1))[
        :, :, 1 : SAMPLES // 2 + 1
    ]
    inside = torch.arange(SAMPLES - 1, device=motion.device)[:, None] + shift < SAMPLES
    difference = ((diagonals * inside).sum(1) / (SAMPLES - shift)).clamp(min=0)
    so_far = difference.cumsum(1) / shift
    moves = energy.mean(1, keepdim=True) > 1e-8  # rounding alone is no action
    return torch.where(moves, difference / so_far.clamp(min=TINY), 1), (2 * SAMPLES + shift) // (2 * shift)


@dataclass
class ResampleRepeats(_FixFrames):
    """Like :class:`Resample`, but of a clip that repeats its action it keeps only some of the repeats.

    That is a clip that repeats more exactly or more often than training clips do, or one that repeats and is far
    longer. A single action is kept whole, however slow it is.

    Args:
        frames: T of the result.
        limits: The mismatch, from 0 for exact copies to 1 for no likeness, below which a clip is cut: for two repeats,
            for three, and so on. The last holds for any more.
        shortest: The length of short training clips. So many repeats are kept as come nearest to it, and at least one.
        usual: The median length of the longest class. It replaces ``shortest`` for a clip that is cut for its length.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> x = torch.tensor([1.0, 2, 4, 3]).repeat(5).view(1, 20, 1, 1)
        >>> ResampleRepeats(4)(SkeletonData(x)).x.flatten()
        tensor([1., 2., 4., 3.])
    """

    limits: tuple[float, ...] = (0.1,)
    shortest: int = 1
    usual: int = 10_000

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.limits or min(self.shortest, self.usual) < 1:
            raise InputError(f"expected one or more limits, and lengths of 1 or more, received {self}.")

    def apply(self, clips: Clips) -> Clips:
        length, samples = _occupied(clips.score)[1], motion_of(clips)
        unlike, repeats = mismatch(samples)
        limit = on_device(self.limits, unlike)[(repeats - 2).clamp(max=len(self.limits) - 1)]
        unusual = unlike < limit
        often = (repeats >= OFTEN) & (unlike < MARGIN * limit)
        long = (length >= LONG * self.usual) | (often & (length >= LONG_IF_OFTEN * self.usual))
        passed = unusual | ((unlike < LOOSE) & long)
        unlike = torch.where(passed, unlike, 9)
        # Every multiple of a period matches too. Take the first dip that is about as deep as the deepest.
        following = torch.cat([unlike[:, 1:], unlike[:, -1:]], 1)
        dip = passed & (unlike <= following) & (unlike < 3 * unlike.amin(1, keepdim=True) + 0.002)
        shift = torch.arange(1, SAMPLES // 2 + 1, device=dip.device)
        period = torch.where(dip, shift, SAMPLES).amin(1, keepdim=True)

        wanted = torch.where(unusual.long().amax(1, keepdim=True) > 0, self.shortest, self.usual)
        count = torch.full_like(period, SAMPLES) // period
        kept = ((2 * wanted * SAMPLES + period * length) // (2 * period * length)).clamp(min=1).minimum(count)
        first = (_onset(samples, period) // period).minimum(count - kept)
        start, stop = (
            (2 * edge * period * length + SAMPLES) // (2 * SAMPLES) for edge in (first, first + kept)
        )
        return _blend(clips, start.minimum(length - 1), (stop - start).clamp(min=1), self.frames)


def _onset(motion: Tensor, period: Tensor) -> Tensor:
    """The sample by which half a period's share of the motion is done. It lies past any waiting at the start."""
    done = (motion[:, 4:] - motion[:, :-4]).square().sum(2).cumsum(1)
    return (2 * SAMPLES * done < period * done[:, -1:]).long().sum(1, keepdim=True)
