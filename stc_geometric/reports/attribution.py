"""Which joints and frames make a model prefer one class, found by swapping in those of a clip of another.

It only calls the model, so it suits any network, preprocessing or ensemble. Hiding a joint instead would show the
model bodies that it has never seen, and measure its surprise.
"""

from collections.abc import Callable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, linkage
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.inference.recognizer import batches
from stc_geometric.reports.counterparts import Pair

MOST_PARTS = 30
MOST_PERIODS = 8


class Attribution(NamedTuple):
    """How far each swap lowers the model's preference.

    Args:
        parts: Each joint's part, ``[M, V]``, or -1 if it is never seen. Of many joints, neighbours share one.
        of_parts: The effect of each part's pose.
        of_travel: The effect of the way that whole bodies move.
        bounds: The first frame of each period, and then the number of frames.
        of_periods: The effect of each period.
    """

    parts: np.ndarray
    of_parts: np.ndarray
    of_travel: float
    bounds: np.ndarray
    of_periods: np.ndarray


def attribute(preference: Callable[[Clips], Tensor], pair: Pair) -> Attribution:
    """Explains ``preference``, which gives a number for each of some clips, on ``pair.clip``."""
    people, frames = pair.clip.shape[:2]
    parts = _parts(pair)
    bounds = np.linspace(0, frames, min(frames, MOST_PERIODS) + 1).round().astype(int)
    variants, values = _variants(pair, torch.from_numpy(parts), bounds), []
    for rows in batches([(people, frames)] * (parts.max() + len(bounds) + 2)):
        stacked = torch.stack(list(islice(variants, len(rows))))
        values.append(preference(Clips.of(stacked[..., :-1], stacked[..., -1])))
    own, *swapped = torch.cat(values).tolist()
    travel, of_parts, of_periods = np.split(own - np.array(swapped), [1, parts.max() + 2])
    return Attribution(parts, of_parts, float(travel[0]), bounds, of_periods)


def _parts(pair: Pair) -> np.ndarray:
    places = torch.stack([pair.clip, pair.other])[..., :-1].nanmean((0, 2)).numpy()
    seen = np.isfinite(places).all(-1)
    parts = np.full(seen.shape, -1)
    if seen.sum() <= MOST_PARTS:
        parts[seen] = np.arange(seen.sum())
    else:
        apart = seen.nonzero()[0] * np.ptp(places[seen])  # people's joints are the last to be joined
        tree = linkage(np.column_stack([places[seen], apart]), "complete")
        parts[seen] = fcluster(tree, MOST_PARTS, "maxclust") - 1
    return parts


def _variants(pair: Pair, parts: Tensor, bounds: np.ndarray) -> Iterator[Tensor]:
    """The clip; then with the other's travel; with each of its parts; and with each of its periods."""
    clip, gap = pair.clip, torch.nn.functional.pad(pair.gap, (0, 1))
    other, steps = pair.other + gap, gap.diff(dim=1, prepend=gap[:, :1])
    yield clip
    yield clip - gap
    for part in range(int(parts.max()) + 1):
        yield other.where((parts == part)[:, None, :, None], clip)
    time = torch.arange(clip.size(1))[:, None, None]
    for start, stop in pairwise(bounds.tolist()):
        during = (time >= start) & (time < stop)
        yield other.where(during, clip) - (steps * during).cumsum(1)  # no body jumps at the period's ends
