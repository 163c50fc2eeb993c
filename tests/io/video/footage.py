"""Made-up videos of coloured squares, and an estimator that finds them."""

from fractions import Fraction

import numpy as np
import pytest

from stc_geometric.io.video import Estimator
from stc_geometric.skeleton import Skeleton

av = pytest.importorskip("av", reason="needs the video extra")


class Squares(Estimator):
    """A red and a green square are two people, each of two joints. They are listed from left to right."""

    name = "squares"
    skeleton = Skeleton(["top", "bottom"], [(0, 1)])
    parallel = True
    seen = []  # noqa: RUF012
    hook = None

    def __call__(self, picture, seconds):
        Squares.seen.append(seconds)
        if Squares.hook:
            Squares.hook(seconds)
        poses = []
        for channel in (0, 1):
            rows, columns = np.nonzero(picture[..., channel] > 128)
            if len(rows):
                poses.append([(columns.mean(), rows.mean() + offset, 1) for offset in (-8, 8)])
        return sorted(poses)


def picture(red=None, green=None, size=(96, 64)):
    """Squares of 8 pixels, whose centres are 3.5 to the right of and below the corners given."""
    pixels = np.zeros((size[1], size[0], 3), np.uint8)
    for channel, corner in enumerate((red, green)):
        if corner:
            pixels[corner[1] : corner[1] + 8, corner[0] : corner[0] + 8, channel] = 255
    return pixels


def walk(frames, y=10):
    return [picture((2 * frame % 88, y)) for frame in range(frames)]


def write_video(
    path, pictures, rate=30, stamps=None, codec="libx264", pixels="yuv420p", prepare=None, **options
):
    """``stamps`` are in frames of ``rate``. ``prepare`` may change the stream."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", container_options=options) as container:
        stream = container.add_stream(codec, Fraction(rate))
        context = stream.codec_context
        context.height, context.width = pictures[0].shape[:2]
        context.pix_fmt, context.thread_count = pixels, 1
        if prepare:
            prepare(stream)
        for stamp, array in zip(stamps or range(len(pictures)), pictures, strict=True):
            frame = av.VideoFrame.from_ndarray(array, "rgb24")
            frame.pts, frame.time_base = stamp, 1 / Fraction(rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
