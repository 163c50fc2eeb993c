"""Measuring a clip so that its copies, and the clips that overlap or continue it, can be recognised."""

import hashlib
import re
from functools import lru_cache

import numpy as np

from stc_geometric.skeleton import Skeleton

JOINTS = 16  # how many are looked at
MOMENTS = 16  # the times at which motion is sampled, whatever the frame rate
MIN_FRAMES = 6  # a shorter clip counts as a still
TRACE = np.dtype(
    [
        ("shape", "<f4", (JOINTS, 2)),  # the mean pose, each axis standardised
        ("motion", "i1", (MOMENTS, JOINTS, 2)),  # signs; all 0 in a still
        ("ends", "<f4", (2, JOINTS, 3)),  # the pose just before the first frame and just after the last
        ("jitter", "<f4", (2, JOINTS, 3)),  # how far off a continuation may be; 0 for a joint never seen
    ]
)
_LIMBS = re.compile("shoulder|elbow|wrist|hip|knee|ankle")
_LOOK_AHEAD = 0.3  # of a step. Half would meet the next clip exactly, but amplifies noise.
_MIXERS = np.frombuffer(b"".join(hashlib.sha256(bytes([n])).digest() for n in range(8)), "<i8") | 1


@lru_cache(maxsize=16)
def watched_joints(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray]:
    """Up to ``JOINTS`` joints, limbs first, and the order of their places in a mirror."""
    pairs = sorted(skeleton.mirror, key=lambda pair: not _LIMBS.search(skeleton.joints[pair[0]]))
    joints = [joint for pair in pairs[: JOINTS // 2] for joint in pair]
    paired = len(joints)
    others = np.setdiff1d(np.arange(skeleton.num_joints), joints)
    count = min(JOINTS - paired, len(others))
    joints += others[np.linspace(0, len(others) - 1, count).astype(int)].tolist()
    return np.array(joints), np.array([slot ^ 1 if slot < paired else slot for slot in range(JOINTS)])


def measure(x: np.ndarray, score: np.ndarray, skeleton: Skeleton) -> bytes:
    """A ``TRACE`` of ``x [M, T, V, C]``, followed by an int64 key for each step from one frame to the next."""
    track, seen = _track(x, score, watched_joints(skeleton)[0])
    trace = np.zeros((), TRACE)
    if not len(seen):
        return trace.tobytes()
    flat = track[..., [0, min(x.shape[-1], 2) - 1]]  # without depth, which another format may lack
    low, high = np.sort(flat, 0)[[len(flat) // 10, -1 - len(flat) // 10]]  # a filter would remove the rest
    mean = flat.clip(low, high).mean(0)
    trace["shape"][seen] = standardised(mean)
    if len(flat) >= MIN_FRAMES:
        trace["motion"][:, seen] = _motion(flat.reshape(len(flat), -1)).reshape(MOMENTS, -1, 2)
    for side, frames in enumerate((track[:11], track[:-12:-1])):
        place = (side, seen, slice(track.shape[-1]))
        trace["ends"][place], trace["jitter"][place] = _end(frames, mean.std(0).max())
    return trace.tobytes() + _step_keys(flat).tobytes()


def standardised(poses: np.ndarray) -> np.ndarray:
    """``[..., V, 2]`` with mean 0 and spread 1 on each axis, so without its units and place."""
    centred = poses - poses.mean(-2, keepdims=True)
    return centred / (np.sqrt((centred * centred).mean(-2, keepdims=True)) + 1e-12)


def _track(x: np.ndarray, score: np.ndarray, joints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The people's mean ``[T, V, C]``, with gaps filled, for the ``joints`` that are ever seen; and their places."""
    people = (score[:, :, joints] > 0).sum(0)
    seen = np.flatnonzero(people.any(0))
    people = people[:, seen]
    track = x[:, :, joints[seen], :3].sum(0, np.float64) / people.clip(1)[..., None]
    if not people.all():
        latest = np.where(people > 0, np.arange(len(track))[:, None], (people > 0).argmax(0))
        track = track[np.maximum.accumulate(latest), np.arange(len(seen))]
    return track, seen


def _motion(track: np.ndarray) -> np.ndarray:
    """Whitened, so that the action, which all its performances share, counts no more than each small wobble."""
    smooth = _sampler(len(track)) @ (track - track[0])
    left, strengths, right = np.linalg.svd(standardised(smooth), full_matrices=False)
    white = (left * strengths / (np.hypot(strengths, 0.01 * strengths[0]) + 1e-12)) @ right
    return np.sign(white.round(6))


def _sampler(frames: int) -> np.ndarray:
    """``[MOMENTS, frames]``: Gaussian weights around evenly spaced times."""
    distance = np.linspace(0, 1, frames) - (np.arange(MOMENTS)[:, None] + 0.5) / MOMENTS
    weights = np.exp(-0.5 * (distance * 2 * min(MOMENTS, frames)) ** 2)
    return weights / weights.sum(1, keepdims=True)


def _end(frames: np.ndarray, size: float) -> tuple[np.ndarray, np.ndarray]:
    """Where the motion leads beyond ``frames[0]``, and how well such guesses meet between the other frames."""
    if len(frames) < 4:
        return frames[0], np.full(frames[0].shape, size / 45)
    steps = frames[:-1] - frames[1:]
    misses = np.abs(steps[1:-1] - _LOOK_AHEAD * (steps[:-2] + steps[2:])).mean(0)
    jitter = misses + 0.1 * misses.mean() + 1e-4 * size
    return frames[0] + _LOOK_AHEAD * steps[0], np.minimum(jitter, size / 8)


def _step_keys(track: np.ndarray) -> np.ndarray:
    """The same for two frames in any units or mirror. A step without change says nothing, and has no key."""
    values = np.sort(np.abs(standardised(track)), 1) * 256
    if len(np.unique(values[0, :, 1])) < 6:  # too few joints to be told apart without their units
        values = track.astype(np.float32).view(np.int32)
    values = values.reshape(len(track), -1).astype(np.int64)
    keys = values @ _MIXERS[: values.shape[1]]
    return (keys[:-1] * _MIXERS[0] + keys[1:])[keys[:-1] != keys[1:]].astype("<i8")
