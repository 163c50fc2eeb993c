"""What is known about a clip besides its coordinates."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

LabelledSpan = tuple[int, int, str]


@dataclass(frozen=True)
class Facts:
    """Set once, by a clip's format or by the user. ``None`` is unknown.

    Args:
        fps: Frames a second.
        image_size: The picture's width and height in pixels.
        units: ``"pixels"`` or ``"fractions"`` of a picture, whose x and y are the picture's and whose z, if any, has a
            unit of its own; or ``"world"``, whose axes share one unit, so that it can be turned.
        up: The vertical axis. In a picture it is 1.
        video: The name of the video or take that the clip comes from. Its clips stay on one side of a split.
        name: Tells the clips of one file apart.
        spans: The labels that the file gives its frames: the first frame, one past the last, and the label.
        numbering: Where frame i is not the file's frame i but ``first + i * step``, those two numbers.
        axis_lengths: Where the axes are those of 3D space in different, known units: the length of each one's unit.
    """

    fps: float | None = None
    image_size: tuple[int, int] | None = None
    units: Literal["pixels", "fractions", "world"] | None = None
    up: int | None = None
    video: str | None = None
    name: str | None = None
    spans: tuple[LabelledSpan, ...] | None = None
    numbering: tuple[float, float] | None = None
    axis_lengths: tuple[float, float, float] | None = None

    def completed(self, fps: float | None, image_size: tuple[int, int] | None) -> Facts:
        """These facts, with this frame rate and picture size where they have none."""
        return replace(self, fps=self.fps or fps, image_size=self.image_size or image_size)

    def to_dict(self) -> dict[str, Any]:
        """The known facts, as JSON values."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> Facts:
        """The inverse of :meth:`to_dict`."""
        return Facts(**{name: _frozen(value) for name, value in stored.items()})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
