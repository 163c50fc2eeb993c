"""Videos, images and cameras as upright RGB pictures, one at a time, at a steady rate."""

import sys
import time
from array import array
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from stc_geometric.errors import InputError, import_extra
from stc_geometric.io import limits

SUFFIXES = (
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".mpg", ".mpeg"),
    *(".mts", ".m2ts", ".ts", ".3gp", ".ogv", ".mxf", ".h264", ".gif"),
)
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
# Playlists, which name other files and addresses, are not among them.
CONTAINERS = "mov,matroska,avi,asf,flv,mpeg,mpegvideo,mpegts,ogg,mxf,h264,hevc,gif"
MAX_PIXELS = 2**26
_MEND = "Copy it again, or keep what can be played with `ffmpeg -i IN OUT.mp4`."


class VideoError(InputError):
    """A video or image is damaged, or shows nobody. The rest of a dataset can do without it."""


class Video:
    """A video or image file. Its frames are numbered by their timestamps, ``fps`` to the second.

    Attributes:
        fps: The rate at which most of its pictures follow each other. ``None`` for an image.
        frames: About how many frames it has.
    """

    def __init__(self, path: Path) -> None:
        self.path, self.frames = path, 1
        self.fps: float | None = None
        if path.suffix.lower() not in IMAGE_SUFFIXES:
            with self._open() as (container, stream):
                self.fps, self.frames = _timing(container, stream)
            limits.check(self.frames, limits.MAX_FRAMES, "frames")

    def pictures(self, start: int = 0) -> Generator[tuple[int, np.ndarray]]:
        """Frame numbers from ``start`` on, each with its picture, which lasts until the next number."""
        if self.fps is None:
            yield 0, _image(self.path)
            return
        with self._open() as (container, stream):
            upright = _Upright(stream)
            for number, frame in _numbered(_decoded(container, stream), self.fps * float(stream.time_base)):
                if number >= start or not number:  # the first sets the size
                    picture = upright(frame)
                if number >= start:
                    yield number, picture

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        av = import_extra("av", "video")
        self.path.open("rb").close()  # the system's own errors are clearer than FFmpeg's
        try:
            options = {"format_whitelist": CONTAINERS}
            with av.open(str(self.path.absolute()), container_options=options) as container:
                stream = container.streams.best("video")
                if stream is None or stream.codec_context is None:
                    raise VideoError("it holds no video that can be decoded.")
                codec = stream.codec_context
                limits.check(codec.width * codec.height, MAX_PIXELS, "pixels in a picture")
                codec.thread_type, codec.thread_count = "AUTO", 2
                yield container, stream
        except av.FFmpegError as error:
            raise VideoError(f"it is damaged or is no video ({error.strerror}). {_MEND}") from None


def camera(number: int) -> Iterator[np.ndarray]:
    """The pictures of one of this machine's cameras, as they arrive."""
    av = import_extra("av", "video")
    try:
        if sys.platform == "win32":
            names = [d.name for d in av.enumerate_input_devices("dshow") if "video" in d.media_types]
            device = av.open(f"video={names[number]}", format="dshow")
        elif sys.platform == "darwin":
            device = av.open(f"{number}:none", format="avfoundation", options={"framerate": "30"})
        else:
            device = av.open(f"/dev/video{number}", format="v4l2")
        with device:
            upright = _Upright(device.streams.video[0])
            while True:
                try:
                    yield from map(upright, device.decode(video=0))
                    return
                except BlockingIOError:  # macOS says so when no picture is ready
                    time.sleep(0.005)
    except (av.FFmpegError, IndexError) as error:
        raise InputError(
            f"camera {number} cannot be read ({getattr(error, 'strerror', 'there are fewer')}). "
            "Check that it is connected, that no other program uses it, and that this one may."
        ) from None


def _timing(container: Any, stream: Any) -> tuple[float, int]:
    """The usual rate and the number of frames at it, from the packets alone."""
    stamps, count, end = array("d"), 0, 0.0
    for packet in container.demux():
        ours = packet.size > 0 and packet.stream.index == stream.index
        count += ours
        if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, float((stamp + (packet.duration or 0)) * packet.time_base))
            if ours:
                stamps.append(float(stamp * packet.time_base))
    declared = (container.duration or 0) / 1e6
    if container.format.name == "avi" and stream.average_rate:  # FFmpeg fits the duration to what is left
        declared = stream.frames / float(stream.average_rate)
    if stamps and end < declared - 0.5:
        raise VideoError(f"it is cut short: it ends after {end:.1f} of {declared:.1f} seconds. {_MEND}")
    steps = np.diff(np.unique(stamps))
    nominal = float(stream.guessed_rate or 25)
    if not len(steps):
        return nominal, count
    usual = np.quantile(steps, 0.5, method="lower")
    fps = 1 / steps[np.abs(steps / usual - 1) < 0.4].mean()  # the mean undoes the rounding of timestamps
    fps = nominal if abs(fps / nominal - 1) < 0.01 else round(float(fps), 3)
    return fps, round(steps.sum() * fps) + 1


def _decoded(container: Any, stream: Any) -> Iterator[tuple[int | None, Any]]:
    """Timestamps and frames. AVI stores no times of showing, and FFmpeg's guesses at them are out of order."""
    count = 0
    for frame in container.decode(stream):
        if frame.is_corrupt or frame.decode_error_flags:
            raise VideoError(f"it is damaged at picture {count:,}. {_MEND}")
        count += 1
        yield frame.dts if container.format.name == "avi" else frame.best_effort_timestamp, frame
    if not count:
        raise VideoError(f"it holds no picture that can be decoded. {_MEND}")


def _numbered(frames: Iterator[tuple[Any, Any]], frames_per_tick: float) -> Iterator[tuple[int, Any]]:
    """Leaves out a picture whose number is taken. One whose timestamp is absent or goes back comes next."""
    position, before, last = -1.0, None, -1
    for stamp, frame in frames:
        position += (
            (stamp - before) * frames_per_tick if None not in (before, stamp) and stamp > before else 1
        )
        before = stamp
        if (number := int(position + 0.49)) > last:
            limits.check(number, limits.MAX_FRAMES, "frames")
            yield (last := number), frame


class _Upright:
    """Converts frames as a player shows them: turned, with square pixels, and at the first one's size."""

    def __init__(self, stream: Any) -> None:
        self._aspect = float(stream.sample_aspect_ratio or 1)
        self._graph: Any = None

    def __call__(self, frame: Any) -> np.ndarray:
        if self._graph is None:
            self._graph = graph = import_extra("av.filter", "video").Graph()
            graph.threads = 1
            width = max(round(frame.width * self._aspect), 1)
            limits.check(width * frame.height, MAX_PIXELS, "pixels in a picture")
            steps = [
                ("scale", f"{width}:{frame.height}"),
                *_turns(frame),
                ("format", "rgb24"),
                ("buffersink",),
            ]
            source = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=Fraction(1))
            graph.link_nodes(source, *(graph.add(*step) for step in steps)).configure()
        self._graph.push(frame)
        return np.ascontiguousarray(self._graph.pull().to_ndarray())


def _turns(frame: Any) -> Sequence[tuple[str, ...]]:
    """The filters for a display matrix, which shows the point (x, y) at (ax + cy, bx + dy)."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return []
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    turned = abs(b) > abs(a)
    across, down = (c, b) if turned else (a, d)
    return [("transpose", "cclock_flip")] * turned + [("hflip",)] * (across < 0) + [("vflip",)] * (down < 0)


def _image(path: Path) -> np.ndarray:
    from PIL import Image, ImageOps

    with path.open("rb") as file:
        try:
            image = Image.open(file, formats=["JPEG", "PNG", "BMP", "WEBP", "TIFF"])
            limits.check(image.width * image.height, MAX_PIXELS, "pixels in a picture")
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):  # Pillow would clip it
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.array(upright.convert("RGB"))
        except Image.UnidentifiedImageError:
            raise VideoError("it is damaged or is no image. Save it again as JPEG or PNG.") from None
        except (OSError, SyntaxError, Image.DecompressionBombError) as error:
            raise VideoError(f"it cannot be decoded ({error}). Save it again as JPEG or PNG.") from None
