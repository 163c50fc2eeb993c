"""Which clips of a dataset belong together, by their content and by their names."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from stc_geometric.datasets.footprint import Footprint, content_keys
from stc_geometric.datasets.matching import (
    SAME_DISCREET_END,
    Pairs,
    discreet,
    end_marks,
    look_marks,
    match_ends,
    match_looks,
)
from stc_geometric.datasets.naming import file_of, named_videos
from stc_geometric.datasets.traces import MIN_FRAMES, TRACE, watched_joints

if TYPE_CHECKING:
    from stc_geometric.datasets.store import Store

COPIES = ("copies", "near copies")
SHARED_FRAMES = (*COPIES, "overlapping")
_MOST_CONTINUATIONS = 4  # a start that meets more ends than this is a resting pose
_KEPT_STEPS = 8  # a footprint keeps every 8th step of a clip, and the last


def same(keys: Iterable[Hashable]) -> Pairs:
    """Links each clip to the first with its key, unless that is None."""
    first: dict[Hashable, int] = {}
    pairs = [(first.setdefault(key, row), row) for row, key in enumerate(keys) if key is not None]
    return np.array(pairs, int).reshape(-1, 2)


def components(count: int, *links: Pairs) -> np.ndarray:
    """A number for each of ``count`` clips, which linked clips share."""
    pairs = np.concatenate(links)
    return connected_components(coo_array((np.ones(len(pairs)), pairs.T), (count, count)), directed=False)[1]


class Kinship:
    """The links between a store's clips. ``links`` has pairs of rows for each kind of evidence."""

    def __init__(self, store: Store) -> None:
        self._hashes, self._swap = store.content_hashes, watched_joints(store.skeleton)[1]
        records = [store.trace(row) for row in range(len(store))]
        self._traces = np.frombuffer(b"".join(record[: TRACE.itemsize] for record in records), TRACE)
        self._steps = [np.frombuffer(record[TRACE.itemsize :], "<i8") for record in records]
        self.files = [file_of(*clip) for clip in zip(store.sample_ids, store.facts, strict=True)]
        videos = named_videos(store.sample_ids, store.labels.tolist(), store.facts)
        takes = zip(self.files, store.facts, strict=True)
        self.links = {
            "copies": same(self._hashes),
            "near copies": match_looks(self._traces, look_marks(self._traces), self._swap),
            "overlapping": self._overlaps(),
            "continuing": self._continuations(store.frames >= MIN_FRAMES),
            "named as one video": np.array([(rows[0], row) for rows in videos for row in rows], int).reshape(
                -1, 2
            ),
            "of one take": same(facts.video and (file, facts.video) for file, facts in takes),
        }
        self._distinct = ~self._uniform(store.labels)
        for kind in SHARED_FRAMES[1:]:
            self.links[kind] = self.links[kind][self._distinct[self.links[kind]].all(1)]

    def _all_steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Every step's key and clip."""
        return np.concatenate(self._steps), np.arange(len(self._steps)).repeat(list(map(len, self._steps)))

    def _overlaps(self) -> Pairs:
        keys, owners = self._all_steps()
        order = keys.argsort()
        equal = np.flatnonzero(np.diff(keys[order]) == 0)
        return np.unique(np.column_stack([owners[order[equal]], owners[order[equal + 1]]]), axis=0)

    def _continuations(self, moving: np.ndarray) -> Pairs:
        pairs = match_ends(self._traces, 0, end_marks(self._traces, 1))
        counts = [np.bincount(rows, minlength=len(moving)) for rows in pairs.T]
        self._telling = [~moving | (count <= _MOST_CONTINUATIONS) for count in counts]  # starts, then ends
        return pairs[self._telling[0][pairs[:, 0]] & self._telling[1][pairs[:, 1]]]

    def _uniform(self, labels: np.ndarray) -> np.ndarray:
        """Marks the classes of many clips that all look alike: there, likeness cannot tell a copy."""
        groups, uniform = self.groups(*COPIES), np.zeros(len(labels), bool)
        for label in np.unique(labels):
            own = labels == label
            largest = np.unique(groups[own], return_counts=True)[1].max()
            uniform[own] = largest >= max(0.9 * own.sum(), 5)
        return uniform

    def groups(self, *kinds: str) -> np.ndarray:
        """A number for each clip, shared by those that these kinds of link join. By default, all kinds."""
        return components(len(self._traces), *(self.links[kind] for kind in kinds or self.links))

    def overlapping(self, chosen: np.ndarray) -> np.ndarray:
        """Marks the clips that share frames with, or are copies of, the ones that ``chosen`` marks."""
        keys, owners = self._all_steps()
        copies = self.groups(*COPIES)
        found = np.isin(copies, copies[chosen])
        found[owners[np.isin(keys, keys[chosen[owners]]) & self._distinct[owners]]] = True
        return found

    def footprint(self, rows: np.ndarray) -> Footprint:
        """What recognises these clips in another dataset."""
        distinct = rows[self._distinct[rows]]
        steps = [
            part for row in distinct for part in (self._steps[row][::_KEPT_STEPS], self._steps[row][-1:])
        ]
        tables = {
            "contents": content_keys(self._hashes[row] for row in rows),
            "steps": np.concatenate([np.zeros(0, "<i8"), *steps]),
            "looks": look_marks(self._traces[distinct]),
        }
        for side, name in enumerate(("starts", "ends")):
            tables[name] = discreet(end_marks(self._traces[rows[self._telling[side][rows]]], side))
        return Footprint() | Footprint(tables)

    def matches(self, footprint: Footprint) -> np.ndarray:
        """Marks the clips that are near copies of a footprint's, or overlap or continue them."""
        found = np.zeros(len(self._traces), bool)
        keys, owners = self._all_steps()
        found[owners[np.isin(keys, footprint["steps"])]] = True
        found[match_looks(self._traces, footprint["looks"], self._swap)[:, 0]] = True
        for side, name in enumerate(("ends", "starts")):
            rows = match_ends(self._traces, side, footprint[name], SAME_DISCREET_END)[:, 0]
            found[rows] |= self._telling[side][rows]
        return found
