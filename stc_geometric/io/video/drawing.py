"""Skeletons, labels and counts, drawn onto a video."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from stc_geometric.data import SkeletonData
from stc_geometric.errors import InputError, import_extra
from stc_geometric.files import PathLike, atomic_path
from stc_geometric.io.source import blame
from stc_geometric.io.video.decoding import SUFFIXES, Video
from stc_geometric.progress import progress_bar

OUTPUT_SUFFIXES = (".mp4", ".mov", ".mkv")
COLOURS = ("#e69f00", "#56b4e9", "#00c896", "#f0e442", "#ee8fc4", "#ff6e32")  # told apart by the colour-blind
FAINT = 0.3  # joints with a lower score, such as those outside the picture, are not drawn
MAX_COUNTS = 8


class Labelled(Protocol):
    """Frames ``start`` up to ``end``, as in a timeline. A ``label`` of ``None`` is drawn as nothing."""

    @property
    def start(self) -> int: ...
    @property
    def end(self) -> int: ...
    @property
    def label(self) -> str | None: ...
    @property
    def repetitions(self) -> int | None: ...


def write_labelled(video: PathLike, poses: SkeletonData, spans: Iterable[Labelled], out: PathLike) -> None:
    """Writes a copy of a video, without sound, that shows its skeletons, the current label and counts.

    Args:
        video: The video.
        poses: What ``read`` gave for it, in any layout.
        spans: Its labelled spans. A label's count rises with each repetition, at even steps through the span.
        out: An ``.mp4``, ``.mov`` or ``.mkv`` file. It is replaced.
    """
    video, out = Path(video), Path(out)
    check_labelled(video, out)
    av = import_extra("av", "video")
    with blame(video):
        source = Video(video)
    waiting = sorted((span for span in spans if span.label), key=lambda span: -span.start)
    ticks = [
        (frame, str(span.label))
        for span in waiting
        for frame in np.linspace(span.start, span.end, span.repetitions or 1, endpoint=False)
    ]
    ticks.sort(reverse=True)
    current: list[Labelled] = []
    counts: Counter[str] = Counter()
    rate = Fraction(source.fps or 1).limit_denominator(1001)
    with (
        atomic_path(out) as temporary,
        av.open(str(temporary.absolute()), "w") as container,
        closing(source.pictures()) as pictures,
        progress_bar(out.name, source.frames) as advance,
    ):
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", "crf": "21"})
        codec = stream.codec_context
        for number, picture in pictures:
            while waiting and waiting[-1].start <= number:
                current.append(waiting.pop())
            while ticks and ticks[-1][0] <= number:
                counts[ticks.pop()[1]] += 1
            current = [span for span in current if span.end > number]
            image = draw(picture, poses, number, [str(span.label) for span in current], counts)
            if not number:  # players want even sizes, and colours that say how they are coded
                codec.width, codec.height = image.width + image.width % 2, image.height + image.height % 2
                codec.pix_fmt, codec.colorspace = "yuv420p", 1
            frame = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
            frame = frame.reformat(codec.width, codec.height, "yuv420p", dst_colorspace="ITU709", threads=1)
            frame.pts, frame.time_base = number, 1 / rate
            container.mux(stream.encode(frame))
            advance()
        container.mux(stream.encode())


def check_labelled(video: Path, out: Path) -> None:
    """Refuses what :func:`write_labelled` would, before any work is done."""
    if out.suffix.lower() not in OUTPUT_SUFFIXES:
        raise InputError(f"{out}: a labelled video must end in one of {', '.join(OUTPUT_SUFFIXES)}.")
    if video.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"{out}: labels are drawn onto a video, and {video} is none. Name the video instead."
        )
    if out.exists() and video.exists() and out.samefile(video):
        raise InputError(f"{out}: that is the video itself. Choose another --out.")


def draw(
    picture: np.ndarray, poses: SkeletonData, frame: int, labels: Sequence[str], counts: Mapping[str, int]
) -> Image.Image:
    """One picture with the skeletons of its ``frame``, a colour for each person, and a caption."""
    image = Image.fromarray(picture)
    canvas, unit = ImageDraw.Draw(image, "RGBA"), max(min(image.size) / 180, 1)
    if frame < poses.num_frames and poses.skeleton is not None:
        x = poses.x[:, frame, :, :2].numpy()
        seen: Any = x.any(-1) if poses.score is None else poses.score[:, frame].numpy() >= FAINT
        for person in np.flatnonzero(seen.any(-1)):
            colour, points = COLOURS[person % len(COLOURS)], x[person].clip(-1e5, 1e5)
            for edge in map(list, poses.skeleton.edges):
                if seen[person, edge].all():
                    canvas.line(points[edge].ravel().tolist(), colour, round(unit))
            for point in points[seen[person]]:
                canvas.ellipse([*(point - 0.7 * unit), *(point + 0.7 * unit)], "white")
    lines = [(", ".join(labels), 13)] * bool(labels)
    shown = [*labels, *(label for label in reversed(list(counts)) if label not in labels)][:MAX_COUNTS]
    lines += [(f"{label} × {count}", 8) for label, count in counts.items() if label in shown]
    top = 5 * unit
    for text, size in lines:
        font, text = _font(round(size * unit)), " ".join(text.split())
        box = np.array(canvas.textbbox((6 * unit, top), text, font))
        canvas.rectangle(
            [4 * unit, top - unit, box[2] + 2 * unit, top + (1.2 * size + 1) * unit], "#000000b0"
        )
        canvas.text((6 * unit, top), text, "white", font)
        top += (1.2 * size + 3) * unit
    return image


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    import matplotlib

    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), size)
