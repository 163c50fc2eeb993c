"""Choosing test clips: stratified by class, seeded, and never parting a group or the copies of a clip."""

import hashlib
from collections.abc import Sequence

import networkx as nx
import numpy as np

from stc_geometric.errors import InputError


def _units(hashes: Sequence[str], groups: Sequence[str] | None, seed: int) -> list[list[int]]:
    """The sets of clips that must stay together, in an order set by the seed and their contents."""
    linked = nx.utils.UnionFind(range(len(hashes)))
    for keys in (hashes, groups or ()):
        first: dict[str, int] = {}
        for clip, key in enumerate(keys):
            linked.union(first.setdefault(key, clip), clip)

    def rank(unit: list[int]) -> bytes:
        return hashlib.sha256(f"{seed} {min(hashes[clip] for clip in unit)}".encode()).digest()

    return sorted(map(sorted, linked.to_sets()), key=rank)


def hold_out(
    labels: np.ndarray, hashes: Sequence[str], groups: Sequence[str] | None, fraction: float, seed: int
) -> np.ndarray:
    """Marks about ``fraction`` of each class for testing: some of it if possible, and never all of it."""
    totals = np.bincount(labels)
    wanted = np.maximum(np.round(fraction * totals), 1)
    taken = np.zeros_like(totals)
    test = np.zeros(len(labels), bool)

    def error(counts: np.ndarray) -> float:
        return float(((counts - wanted) ** 2 / np.maximum(totals, 1)).sum())

    units = _units(hashes, groups, seed)
    for covering in (False, True):  # the second round serves the classes that whole groups overshoot
        for unit in sorted(units, key=len) if covering else units:
            counts = np.bincount(labels[unit], minlength=len(totals))
            if test[unit[0]] or (taken + counts == totals)[counts > 0].any():
                continue
            if not taken[counts > 0].all() if covering else error(taken + counts) < error(taken):
                test[unit] = True
                taken += counts
    return test


def assign_folds(
    labels: np.ndarray, hashes: Sequence[str], groups: Sequence[str] | None, folds: int, seed: int
) -> np.ndarray:
    """Gives each clip a fold from 1 to ``folds``, spreading every class evenly."""
    units = _units(hashes, groups, seed)
    if len(units) < folds:
        raise InputError(
            f"{folds} folds need as many {'groups' if groups else 'distinct clips'}, but there are only "
            f"{len(units)}. Use fewer folds."
        )
    totals = np.maximum(np.bincount(labels), 1)
    loads = np.zeros((folds, len(totals)), np.int64)
    assigned = np.zeros(len(labels), np.int64)
    for unit in sorted(units, key=len, reverse=True):
        counts = np.bincount(labels[unit], minlength=len(totals))
        fold = np.lexsort((loads.sum(1), (loads * counts / totals**2).sum(1)))[0]
        loads[fold] += counts
        assigned[unit] = fold + 1
    return assigned
