"""How a dataset's files are read. It imports no torch, since each field is also an option of the command line."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Reading:
    """What pose files and videos do not say about themselves. A model file stores it for prediction.

    Args:
        fps: The frames a second of files that do not say.
        image_size: The pictures' width and height in pixels, for files that do not say.
        up: The vertical axis of 3D files that do not say.
        estimator: What to find in videos and images: body, hands or both.
    """

    fps: float | None = None
    image_size: tuple[int, int] | None = None
    up: Literal["x", "y", "z"] | None = None
    estimator: str | None = None

    def over(self, other: Reading) -> Reading:
        """These choices, and those of ``other`` where none is made here."""
        return Reading.from_dict(other.to_dict() | self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """The choices that are made, as JSON values."""
        return {name: value for name, value in asdict(self).items() if value is not None}

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> Reading:
        """The inverse of :meth:`to_dict`."""
        values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        return Reading(**values)
