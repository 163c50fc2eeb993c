"""Follows people from frame to frame, so that a slot holds one person.

Distances are measured in body sizes, so pixels, fractions of the image and metres give the same tracks.
"""

import heapq
from collections.abc import Sequence
from typing import Any

import numpy as np

from stc_geometric.io import limits
from stc_geometric.io.source import notify

REACH = 0.75  # body sizes between a track and a pose that may continue it in the next frame
REACH_PER_FRAME, MAX_REACH = 0.1, 2.0  # the reach grows while a person is out of sight
BRIEF = 10  # a track with fewer poses may be a false detection, and is given up after as many frames
COASTING = 10  # frames for which an unseen person is taken to keep moving
BODY_JOINTS = 33  # whole-body layouts list the body first; face and fingers would outvote it
LIVE_CROWD = 64  # people in one frame of a feed
FEW_SLOTS = 8
SLOT_BUDGET = 500_000  # people x frames up to which every lasting track has a slot of its own
_NEVER = 1e6


def assign_slots(
    x: np.ndarray, weight: np.ndarray, frame: np.ndarray, identities: Sequence[Any] | None = None
) -> np.ndarray:
    """The person slot of each pose in ``x [P, V, C]``. A ``weight [P, V]`` of 0 marks a missing joint."""
    if not len(x):
        return np.zeros(0, np.int64)
    crowd = int(np.bincount(frame).max())
    limits.check(crowd, limits.MAX_PEOPLE, "people in one frame")
    identity = _numbered(identities, frame)
    if (identity >= 0).all():
        return _slots(identity, frame, crowd, trusted=True)
    if crowd == 1 and identity.max() <= 0:
        return np.zeros(len(x), np.int64)
    body = slice(BODY_JOINTS if weight[:, :BODY_JOINTS].any(-1).all() else None)
    return _slots(_Tracker(x[:, body], weight[:, body], crowd).run(frame, identity), frame, crowd)


class Linker:
    """Numbers the people of a feed as they appear, frame by frame."""

    def __init__(self) -> None:
        self._tracker: _Tracker | None = None
        self._people: dict[int, int] = {}  # by track
        self._count = self._frame = 0
        self._last: list[int] = []

    def link(self, x: np.ndarray, weight: np.ndarray, frame: int) -> list[int]:
        """Who each pose of ``x [P, V, C]`` is. As in a file, somebody who is alone stays themselves across a cut."""
        if not len(x):
            return []
        limits.check(len(x), LIVE_CROWD, "people in one frame")
        self._tracker = self._tracker or _Tracker(x, weight, LIVE_CROWD)
        self._tracker.see(x, weight)
        self._frame = max(frame, self._frame + 1)
        tracks = self._tracker.run(np.full(len(x), self._frame), np.full(len(x), -1)).tolist()
        people = {track: who for track, who in self._people.items() if track in self._tracker.track}
        if len(tracks) == len(self._last) == 1 and tracks[0] not in people:
            people = {track: who for track, who in people.items() if who != self._last[0]} | {
                tracks[0]: self._last[0]
            }
        for track in tracks:
            if track not in people:
                people[track], self._count = self._count, self._count + 1
        self._people, self._last = people, [people[track] for track in tracks]
        return self._last


def _numbered(identities: Sequence[Any] | None, frame: np.ndarray) -> np.ndarray:
    """Identities as 0, 1, ..., and -1 for none. Labels that repeat within a frame are no identities."""
    index: dict[Any, int] = {}
    if identities is not None:
        found = np.array([-1 if who is None else index.setdefault(who, len(index)) for who in identities])
        pairs = (frame * len(index) + found)[found >= 0]
        if len(np.unique(pairs)) == len(pairs):
            return found
    return np.full(len(frame), -1)


class _Tracker:
    """One row of state for each of the tracks that a pose may still continue."""

    def __init__(self, x: np.ndarray, weight: np.ndarray, crowd: int) -> None:
        self.see(x, weight)
        rows = 2 * crowd + 8
        self.pose = np.zeros((rows, *x.shape[1:]), np.float32)
        self.weight = np.ones((rows, x.shape[1]), np.float32)
        self.velocity = np.zeros((rows, x.shape[2]), np.float32)
        self.size = np.ones(rows, np.float32)
        self.last, self.count = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
        self.track, self.identity = np.full(rows, -1), np.full(rows, -1)

    def see(self, x: np.ndarray, weight: np.ndarray) -> None:
        """Takes the poses that :meth:`run` will place."""
        seen = weight[..., None] > 0
        low, high = np.where(seen, x, np.inf).min(1), np.where(seen, x, -np.inf).max(1)
        scene = float(np.linalg.norm(high.max(0) - low.min(0))) or 1.0
        size = np.linalg.norm(high - low, axis=-1)
        self.sizes = np.maximum(size, float(np.median(size)) / 4 or scene / 10)
        # A missing joint stands at the centre with a tiny weight: so that any two poses compare.
        self.x = np.where(seen, x, (low + high)[:, None] / 2)
        self.weights = np.maximum(weight / weight.max(-1, keepdims=True), 1e-4)

    def run(self, frame: np.ndarray, identity: np.ndarray) -> np.ndarray:
        """The track of each pose."""
        from scipy.optimize import linear_sum_assignment

        order = np.argsort(frame, kind="stable")
        tracks = np.empty(len(frame), np.int64)
        labelled = identity.max() >= 0
        for poses in np.split(order, np.flatnonzero(np.diff(frame[order])) + 1):
            now = int(frame[poses[0]])
            live = np.flatnonzero((self.count >= BRIEF) | (self.count > 0) & (now - self.last <= BRIEF))
            cost = self._cost(live, poses, now)
            if labelled:
                ours, theirs = self.identity[live, None], identity[poses]
                cost = np.where((ours >= 0) & (theirs >= 0), np.where(ours == theirs, -_NEVER, 0), cost)
            rows, columns = linear_sum_assignment(cost)
            matched = cost[rows, columns] < 0
            rows, columns = live[rows[matched]], columns[matched]
            self._continue(rows, poses[columns], now)
            row_of = np.full(len(poses), -1)
            row_of[columns] = rows
            for column in np.flatnonzero(row_of < 0):
                row_of[column] = self._start(poses[column], now)
            tracks[poses] = self.track[row_of]
            if labelled:
                self.identity[row_of] = np.maximum(self.identity[row_of], identity[poses])
        if labelled:  # a label holds even across an absence that outlasts its row
            for who, track in dict(zip(identity.tolist(), tracks.tolist(), strict=True)).items():
                if who >= 0:
                    tracks[identity == who] = track
        return tracks

    def _cost(self, rows: np.ndarray, poses: np.ndarray, now: int) -> np.ndarray:
        """Negative where a pose is within a track's reach, and lowest for near, recent, lasting tracks."""
        unseen = now - self.last[rows] - 1
        drift = self.velocity[rows] * np.minimum(unseen + 1, COASTING)[:, None].astype(np.float32)
        offset = (self.pose[rows] + drift[:, None])[:, None] - self.x[poses]
        weight = self.weight[rows, None] * self.weights[poses]
        distance = (np.sqrt(np.einsum("rpvc,rpvc->rpv", offset, offset)) * weight).sum(-1) / weight.sum(-1)
        distance /= np.maximum(self.size[rows, None], self.sizes[poses])
        reach = np.minimum(REACH + REACH_PER_FRAME * unseen, MAX_REACH)[:, None]
        doubt = 0.02 * np.minimum(unseen, 10) + 0.1 / self.count[rows]
        # The gain falls off steeply, so that one sure match is never given up for two poor ones.
        return np.where(distance < reach, -1 / (0.25 + distance + doubt[:, None]) ** 2, 0)

    def _continue(self, rows: np.ndarray, poses: np.ndarray, now: int) -> None:
        x, weight, old, old_weight = self.x[poses], self.weights[poses], self.pose[rows], self.weight[rows]
        shared = (old_weight * weight)[..., None]
        step = ((x - old) * shared).sum(1) / shared.sum(1)
        self.velocity[rows] += 0.3 * (step / (now - self.last[rows])[:, None] - self.velocity[rows])
        remembered = 0.5 * old_weight > weight  # a joint that has just dropped out moves with the body
        self.pose[rows] = np.where(remembered[..., None], old + step[:, None], x)
        self.weight[rows] = np.maximum(0.5 * old_weight, weight)
        self.size[rows] = np.maximum(0.95 * self.size[rows], self.sizes[poses])
        self.last[rows] = now
        self.count[rows] += 1

    def _start(self, pose: int, now: int) -> int:
        worth = np.where(self.count > 0, self.last + 10 * np.minimum(self.count, 30), -1)
        row = int(np.where((self.last == now) & (self.count > 0), np.inf, worth).argmin())
        self.pose[row], self.weight[row], self.size[row] = self.x[pose], self.weights[pose], self.sizes[pose]
        self.velocity[row], self.last[row], self.count[row] = 0, now, 1
        self.track[row], self.identity[row] = self.track.max() + 1, -1
        return row


def _slots(track: np.ndarray, frame: np.ndarray, crowd: int, trusted: bool = False) -> np.ndarray:
    """A slot for each lasting track, longest first. Brief ones share slots, as all must if they are many."""
    _, track, poses = np.unique(track, return_inverse=True, return_counts=True)
    frames = int(frame.max()) + 1
    room = max(crowd, FEW_SLOTS, min(SLOT_BUDGET // frames, limits.MAX_PEOPLE // 4))
    if trusted and len(poses) <= room:
        return track
    start, end = np.full(len(poses), frames), np.zeros(len(poses), np.int64)
    np.minimum.at(start, track, frame)
    np.maximum.at(end, track, frame)
    ranked = np.argsort(-poses, kind="stable")
    lasting, brief = np.split(ranked, [np.count_nonzero(poses >= min(BRIEF, frames / 10))])
    slot = np.zeros(len(poses), np.int64)
    if len(lasting) <= room:
        slot[lasting] = np.arange(len(lasting))
    else:
        notify("Too many people come and go for a slot each: later people reuse the slots of earlier ones.")
        slot[lasting] = _share(start[lasting], end[lasting])
    slot[brief] = slot[lasting].max(initial=-1) + 1 + _share(start[brief], end[brief])
    return slot[track]


def _share(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The fewest slots in which no two of these spans overlap."""
    slot = np.zeros(len(start), np.int64)
    ends: list[tuple[int, int]] = []
    for span in np.argsort(start, kind="stable"):
        slot[span] = heapq.heappop(ends)[1] if ends and ends[0][0] < start[span] else len(ends)
        heapq.heappush(ends, (end[span], slot[span]))
    return slot
