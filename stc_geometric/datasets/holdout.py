"""Choosing test clips: stratified by class, seeded, and never parting a group or the copies of a clip."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from stc_geometric.datasets.kinship import components, same
from stc_geometric.errors import InputError


def _units(hashes: Sequence[str], groups: Sequence[Hashable] | None, seed: int) -> list[list[int]]:
    """The sets of clips that must stay together, in an order set by the seed and their contents."""
    units = defaultdict(list)
    for clip, unit in enumerate(components(len(hashes), same(hashes), same(groups or ())).tolist()):
        units[unit].append(clip)

    def rank(unit: list[int]) -> bytes:
        return hashlib.sha256(f"{seed} {min(hashes[clip] for clip in unit)}".encode()).digest()

    return sorted(units.values(), key=rank)


def _counts(labels: np.ndarray, clips: list[int] | slice, classes: int = 0) -> np.ndarray:
    """How often each class occurs. ``labels`` has each clip's class, or its counts as ``[clips, classes]``."""
    return np.bincount(labels[clips], minlength=classes) if labels.ndim == 1 else labels[clips].sum(0)


def hold_out(
    labels: np.ndarray,
    hashes: Sequence[str],
    groups: Sequence[Hashable] | None,
    fraction: float,
    seed: int,
    fit: bool = False,
) -> np.ndarray:
    """Marks about ``fraction`` of each class for testing: some of it if possible, and never all of it.

    With ``fit``, groups that do not exceed that share are taken first.
    """
    totals = _counts(labels, slice(None))
    wanted = np.maximum(np.round(fraction * totals), 1)
    taken = np.zeros_like(totals)
    test = np.zeros(len(labels), bool)

    def error(counts: np.ndarray) -> float:
        return float(((counts - wanted) ** 2 / np.maximum(totals, 1)).sum())

    units = _units(hashes, groups, seed)
    for unit in units if fit else ():
        after = taken + _counts(labels, unit, len(totals))
        if (after > taken).any() and ((after <= wanted) & (after < totals))[after > taken].all():
            test[unit], taken = True, after
    for covering in (False, True):  # the second round serves the classes that whole groups overshoot
        for unit in sorted(units, key=len) if covering else units:
            counts = _counts(labels, unit, len(totals))
            if test[unit[0]] or (taken + counts == totals)[counts > 0].any():
                continue
            if not taken[counts > 0].all() if covering else error(taken + counts) < error(taken):
                test[unit] = True
                taken += counts
    return test


def assign_folds(
    labels: np.ndarray, hashes: Sequence[str], groups: Sequence[Hashable] | None, folds: int, seed: int
) -> np.ndarray:
    """Gives each clip a fold from 1 to ``folds``, spreading every class evenly."""
    units = _units(hashes, groups, seed)
    if len(units) < folds:
        raise InputError(
            f"{folds} folds need as many {'groups' if groups else 'distinct clips'}, but there are only "
            f"{len(units)}. Use fewer folds."
        )
    totals = np.maximum(_counts(labels, slice(None)), 1)
    loads = np.zeros((folds, len(totals)), np.int64)
    assigned = np.zeros(len(labels), np.int64)
    for unit in sorted(units, key=len, reverse=True):
        counts = _counts(labels, unit, len(totals))
        fold = np.lexsort((loads.sum(1), (loads * counts / totals**2).sum(1)))[0]
        loads[fold] += counts
        assigned[unit] = fold + 1
    return assigned


def hold_out_block(units: np.ndarray, share: float, place: float) -> np.ndarray:
    """Marks a run of about ``share`` of the clips, in whole ``units``, from the first (``place`` 0) to the last (1)."""
    _, first, unit, sizes = np.unique(units, return_index=True, return_inverse=True, return_counts=True)
    order = first.argsort()
    middles = (sizes[order].cumsum() - sizes[order] / 2) / len(units)
    start = place * (1 - share)
    inside = (start - 1e-9 <= middles) & (middles < start + share - 1e-9)
    if inside.all() or not inside.any():
        inside = np.arange(len(order)) == np.abs(middles - start - share / 2).argmin()
    return np.isin(unit, order[inside])


def beyond_gap(
    train: np.ndarray, test: np.ndarray, frames: np.ndarray, groups: np.ndarray, gap: int
) -> np.ndarray:
    """The ``train`` clips with ``gap`` frames between them and their group's ``test`` clips, in the clips' order.

    The gap narrows until half of the clips remain.
    """
    order = groups.argsort(kind="stable")
    ends = frames[order].cumsum() + groups[order].astype(np.int64) * gap
    starts, tested = ends - frames[order], test[order]
    before = np.maximum.accumulate(np.where(tested, ends, -np.inf))
    after = np.minimum.accumulate(np.where(tested, starts, np.inf)[::-1])[::-1]
    distance = np.minimum(starts - before, after - ends)[order.argsort()]
    if not train.any():
        return train
    return train & (distance >= min(gap, np.sort(distance[train])[train.sum() // 2]))
