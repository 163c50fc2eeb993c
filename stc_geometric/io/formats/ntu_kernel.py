"""A compiled scanner for well-formed ``.skeleton`` files. It leaves any other to the plain parser."""

import numba
import numpy as np

_LF, _CR, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _E = b"\n\r +-.0e"
_POWERS = 10.0 ** np.arange(23)  # all exact, so that scaling rounds once, as float() does
_JOINTS, _MAX_BODIES, _MIN_BODY_BYTES = 25, 64, 150
_helper = numba.njit(forceinline=True, error_model="numpy")


def scan(content: bytes) -> tuple[int, np.ndarray, np.ndarray, np.ndarray] | None:
    """Returns what :func:`stc_geometric.io.formats.ntu.scan_lines` does, or ``None``."""
    # Every loop below relies on the last line's end to stop, and on compiled integers, which do not wrap.
    if not content.endswith(b"\n") or numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        return None
    room = len(content) // _MIN_BODY_BYTES + 1
    places, joints = np.empty((2, room), np.int64), np.empty((room, _JOINTS, 3), np.float32)
    frames, poses = _scan(np.frombuffer(content, np.uint8), places, joints)
    return None if frames < 0 else (frames, places[0, :poses], places[1, :poses], joints[:poses])


@_helper
def _digits(text: np.ndarray, at: int, value: int) -> tuple[int, int]:
    """Appends the digits at ``at`` to ``value``. Returns it and where they end."""
    while True:
        digit = int(text[np.uint64(at)]) - _ZERO  # an unsigned index needs no wrapping
        if digit < 0 or digit > 9:
            return value, at
        value, at = value * 10 + digit, at + 1


@_helper
def _next_line(text: np.ndarray, at: int) -> int:
    while text[np.uint64(at)] != _LF:
        at += 1
    return at + 1


@_helper
def _count(text: np.ndarray, at: int) -> tuple[int, int]:
    """The whole number that fills the line, or -1, and the start of the next line."""
    if at >= len(text):
        return -1, at
    value, end = _digits(text, at, 0)
    alone = 0 < end - at < 9 and text[end + (text[end] == _CR)] == _LF
    return value if alone else -1, _next_line(text, end)


@_helper
def _decimal(text: np.ndarray, at: int) -> tuple[float, int]:
    """The number at ``at`` and the place after the space that follows it, or -1 for anything else."""
    negative = text[at] == _MINUS
    start = at + negative
    value, at = _digits(text, start, 0)
    length, power = at - start, 0
    if text[at] == _POINT:
        value, end = _digits(text, at + 1, value)
        length, power, at = end - start - 1, at + 1 - end, end
    if text[at] | 32 == _E and (text[at + 1] == _MINUS or text[at + 1] == _PLUS):
        exponent, end = _digits(text, at + 2, 0)
        length = length if 0 < end - at - 2 < 4 else 0
        power, at = power + (exponent if text[at + 1] == _PLUS else -exponent), end
    if text[at] != _SPACE or not 0 < length <= 15 or not -23 < power <= 0:
        return 0.0, -1
    return (1 - 2 * negative) * (value / _POWERS[-power]), at + 1


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _scan(text: np.ndarray, places: np.ndarray, joints: np.ndarray) -> tuple[int, int]:
    ids, last_seen = np.empty(_MAX_BODIES, np.int64), np.empty(_MAX_BODIES, np.int64)
    known = poses = 0
    frames, at = _count(text, np.int64(0))
    for frame in range(frames):
        bodies, at = _count(text, at)
        if bodies < 0:
            return -1, 0
        for _ in range(bodies):
            if at >= len(text) or poses == len(joints):
                return -1, 0
            body, end = _digits(text, at, 0)
            slot = 0
            while slot < known and (ids[slot] != body or last_seen[slot] == frame):
                slot += 1
            if slot == _MAX_BODIES or not 0 < end - at < 19 or text[end] != _SPACE:
                return -1, 0
            ids[slot], last_seen[slot], known = body, frame, max(known, slot + 1)
            places[0, poses], places[1, poses] = frame, slot
            count, at = _count(text, _next_line(text, end))
            if count != _JOINTS:
                return -1, 0
            for joint in range(_JOINTS):
                if at >= len(text):
                    return -1, 0
                for axis in range(3):
                    value, at = _decimal(text, at)
                    if at < 0:
                        return -1, 0
                    joints[poses, joint, axis] = value
                at = _next_line(text, at)
            poses += 1
    return frames if at == len(text) else -1, poses
