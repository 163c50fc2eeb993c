"""Keeping each person in a slot. There are no more slots than it takes, so a newcomer may have a vacant one."""

import numpy as np

from stc_geometric.io.linking import assign_slots


def video_slots(poses: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The slot of each of a whole video's ``poses [P, V, C + 1]``, whose last channel is the score.

    An estimator loses a hand or a person and finds it elsewhere. So tracks that are never seen together are joined.
    """
    tracks = assign_slots(poses[..., :2], poses[..., -1], frames)  # a single camera's depth is too unsteady
    centers, slots = _centers(poses), np.full(len(poses), -1)
    for track in np.unique(tracks):
        members = tracks == track
        taken = slots[np.isin(frames, frames[members])]
        vacant = np.setdiff1d(np.arange(slots.max() + 1), taken)
        distances = [abs(centers[slots == slot].mean() - centers[members].mean()) for slot in vacant]
        slots[members] = vacant[np.argmin(distances)] if distances else slots.max() + 1
    return slots


class LiveSlots:
    """Gives each pose of a feed the slot in which the nearest was last seen."""

    def __init__(self) -> None:
        self._centers = np.zeros(0, complex)

    def __call__(self, poses: np.ndarray) -> np.ndarray:
        """One frame's ``poses [P, V, C + 1]`` as ``[M, V, C + 1]``, with zeros in the vacant slots."""
        from scipy.optimize import linear_sum_assignment

        centers = _centers(poses)
        slots, known = linear_sum_assignment(np.abs(self._centers[:, None] - centers))
        new = np.setdiff1d(np.arange(len(poses)), known)
        slots, order = np.append(slots, len(self._centers) + np.arange(len(new))), np.append(known, new)
        self._centers = np.append(self._centers, centers[new])
        self._centers[slots] = centers[order]
        placed = np.zeros((len(self._centers), *poses.shape[1:]), np.float32)
        placed[slots] = poses[order]
        return placed


def _centers(poses: np.ndarray) -> np.ndarray:
    return ((poses[..., 0] + 1j * poses[..., 1]) * poses[..., -1]).sum(-1) / poses[..., -1].sum(-1)
