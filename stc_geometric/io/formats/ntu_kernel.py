"""Compiled loops for ``.skeleton`` files: finding lines, and reading plain decimal numbers."""

import numba
import numpy as np

from stc_geometric.io.formats import ntu_lines

_LF, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _E = b"\n +-.0e"
_POWERS = 10.0 ** np.arange(23)  # all exact, so that scaling rounds once, as float() does
_helper = numba.njit(forceinline=True, error_model="numpy")
_compiled = numba.njit(cache=True, nogil=True, error_model="numpy")
AVAILABLE = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]
walk = _compiled(ntu_lines.walk)


@_compiled
def line_starts(text: bytes) -> np.ndarray:
    count = 1
    for at in range(len(text)):
        count += text[np.uint64(at)] == _LF
    starts, at = np.zeros(count, np.int64), 0
    for line in range(1, count):
        while text[np.uint64(at)] != _LF:
            at += 1
        at += 1
        starts[line] = at
    return starts


def coordinates(content: bytes, starts: np.ndarray, firsts: np.ndarray) -> np.ndarray | None:
    """The three numbers that begin each line of these poses, or ``None`` if one is written in another way."""
    values = np.empty((len(firsts), ntu_lines.JOINTS, 3), np.float32)
    return values if _fill(np.frombuffer(content, np.uint8), starts, firsts.copy(), values) else None


@_helper
def _digits(text: np.ndarray, at: int, value: int) -> tuple[int, int]:
    """Appends the digits at ``at`` to ``value``. Returns it and where they end."""
    while True:
        digit = int(text[np.uint64(at)]) - _ZERO  # an unsigned index needs no wrapping
        if digit < 0 or digit > 9:
            return value, at
        value, at = value * 10 + digit, at + 1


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


@_compiled
def _fill(text: np.ndarray, starts: np.ndarray, firsts: np.ndarray, values: np.ndarray) -> bool:
    """Every loop relies on the last line's end to stop."""
    for pose in range(len(firsts)):
        for joint in range(values.shape[1]):
            at = starts[firsts[pose] + joint]
            for axis in range(3):
                values[pose, joint, axis], at = _decimal(text, at)
                if at < 0:
                    return False
    return True
