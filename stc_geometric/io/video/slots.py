"""Keeping each person in a slot. There are no more slots than it takes, so a newcomer may have a vacant one."""

import numpy as np

from stc_geometric.io.linking import assign_slots


def video_slots(poses: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """The slot of each of a whole video's ``poses [P, V, C + 1]``, whose last channel is the score.

    An estimator loses a hand or a person and finds it elsewhere. So tracks that are never seen together are joined.
    """
    tracks = assign_slots(poses[..., :2], poses[..., -1], frames)  # a single camera's depth is too unsteady
    centers = ((poses[..., 0] + 1j * poses[..., 1]) * poses[..., -1]).sum(-1) / poses[..., -1].sum(-1)
    slots = np.full(len(poses), -1)
    for track in np.unique(tracks):
        members = tracks == track
        taken = slots[np.isin(frames, frames[members])]
        vacant = np.setdiff1d(np.arange(slots.max() + 1), taken)
        distances = [abs(centers[slots == slot].mean() - centers[members].mean()) for slot in vacant]
        slots[members] = vacant[np.argmin(distances)] if distances else slots.max() + 1
    return slots
