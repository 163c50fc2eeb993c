"""How a dataset's files are read. It imports no torch, since each field is also an option of the command line."""

import shlex
from dataclasses import dataclass
from typing import Any, Literal

# The fields that say how a home-made table or array is read
MAPPING = (
    "time_column",
    "time_unit",
    "person_column",
    "clip_column",
    "label_column",
    "joint_columns",
    "joint_values",
    "axes",
    "rows",
)


@dataclass(frozen=True)
class Reading:
    """What pose files and videos do not say about themselves. A model file stores it for prediction.

    Args:
        fps: The frames a second of files that do not say.
        image_size: The pictures' width and height in pixels, for files that do not say.
        up: The vertical axis of 3D files that do not say.
        estimator: What to find in videos and images: body, hands or both.
        time_column: A table's column of frame numbers or times: its name, its number from 0, or none.
        time_unit: What that column counts.
        person_column: The column that tells people apart, or none.
        clip_column: The column that tells clips apart, or none. Join several with +, as in subject+trial.
        label_column: The column of class names, or none. For stacked arrays, the array or file that holds them.
        joint_columns: The columns that hold joints, where no header says: FIRST:END, counted from 0, without END.
        joint_values: The order of each joint's values, where no header says, as in y,x,score. A _ skips a value.
        axes: An array's axes, as in NTVC: N clips, M people, T frames, V joints, C values. Without C, V holds both.
        rows: Whether a table's rows are frames that follow each other, or stills that are each a clip.
        keep_labels: The labels, ELAN tiers or BORIS subjects to take from recordings, with commas between them.
            The rest is background.
    """

    fps: float | None = None
    image_size: tuple[int, int] | None = None
    up: Literal["x", "y", "z"] | None = None
    estimator: str | None = None
    time_column: str | None = None
    time_unit: Literal["frames", "s", "ms", "us", "ns"] | None = None
    person_column: str | None = None
    clip_column: str | None = None
    label_column: str | None = None
    joint_columns: str | None = None
    joint_values: str | None = None
    axes: str | None = None
    rows: Literal["frames", "stills"] | None = None
    keep_labels: str | None = None

    def over(self, other: Reading) -> Reading:
        """These choices, and those of ``other`` where none is made here.

        That folders labelled a model's training clips says nothing of later files, which may hold many clips.
        """
        stored = {
            name: value
            for name, value in other.to_dict().items()
            if (name, value) != ("label_column", "none")
        }
        return Reading.from_dict(stored | self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """The choices that are made, as JSON values."""
        return {name: value for name, value in vars(self).items() if value is not None}

    def mapping_options(self) -> str:
        """The choices about tables and arrays, as a command line would state them."""
        chosen = {name: value.removesuffix("?") for name, value in self.to_dict().items() if name in MAPPING}
        return " ".join(f"--{name.replace('_', '-')} {shlex.quote(value)}" for name, value in chosen.items())

    @staticmethod
    def from_dict(stored: dict[str, Any]) -> Reading:
        """The inverse of :meth:`to_dict`."""
        values: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
        return Reading(**values)
