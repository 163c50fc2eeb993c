"""Cutting a turned square from a picture, straight into a network's input."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def cut(
    picture: np.ndarray, center: complex, side: complex, low: float, smear: bool, out: np.ndarray
) -> None:
    """Fills ``out [S, S, 3]`` bilinearly from ``picture [H, W, 3]``. The rest is as in ``networks``."""
    height, width, size = picture.shape[0], picture.shape[1], len(out)
    corner, step, gain = center - side * (0.5 + 0.5j), side / size, (1 - low) / 255
    for row in range(size):
        for column in range(size):
            point = corner + complex(column, row) * step
            if not (smear or (-0.5 <= point.real < width - 0.5 and -0.5 <= point.imag < height - 0.5)):
                out[row, column] = low
                continue
            x, y = min(max(point.real, 0.0), width - 1.0), min(max(point.imag, 0.0), height - 1.0)
            left, top = min(np.uint32(x), np.uint32(width - 1)), min(np.uint32(y), np.uint32(height - 1))
            right, bottom = np.uint32(min(left + 1, width - 1)), np.uint32(min(top + 1, height - 1))
            across, down = x - left, y - top
            for channel in range(3):
                upper = picture[top, left, channel] * (1 - across) + picture[top, right, channel] * across
                lower = (
                    picture[bottom, left, channel] * (1 - across) + picture[bottom, right, channel] * across
                )
                out[row, column, channel] = low + gain * (upper + (lower - upper) * down)
