"""A sequence of clip transforms that can be stored as JSON."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms import (
    augment,
    peers,
    people,
    repair,
    repeats,
    spatial,
    streams,
    temporal,
    windows,
)
from stc_geometric.transforms.base import ClipTransform

_STORABLE: dict[str, Any] = {
    name: value
    for module in (augment, peers, people, repair, repeats, spatial, streams, temporal, windows)
    for name, value in vars(module).items()
    if isinstance(value, type) and issubclass(value, ClipTransform) and value.__module__ == module.__name__
}


@dataclass
class Pipeline(ClipTransform):
    """Applies clip transforms in order. Unlike PyG's ``Compose``, it takes padded batches and can be stored.

    Args:
        steps: The transforms.

    Example:
        >>> from stc_geometric.transforms import Center, Resample
        >>> pipeline = Pipeline([Resample(32), Center()])
        >>> Pipeline.from_list(pipeline.to_list()) == pipeline
        True
    """

    steps: Sequence[ClipTransform]

    def apply(self, clips: Clips) -> Clips:
        for step in self.steps:
            clips = step.apply(clips)
        return clips

    def check_layout(self, skeleton: Skeleton) -> None:
        for step in self.steps:
            step.check_layout(skeleton)

    def to_list(self) -> list[dict[str, Any]]:
        """Each step's name and settings, as plain JSON values."""
        stored = []
        for step in self.steps:
            name = type(step).__name__
            if _STORABLE.get(name) is not type(step):
                raise InputError(f"{name} cannot be stored: a model file holds built-in transforms only.")
            values = {field.name: getattr(step, field.name) for field in fields(_STORABLE[name])}
            if "skeleton" in values:
                values["skeleton"] = values["skeleton"].to_dict()
            stored.append({"name": name, **values})
        return stored

    @staticmethod
    def from_list(stored: list[dict[str, Any]]) -> Pipeline:
        """The inverse of :meth:`to_list`."""
        steps = []
        for entry in stored:
            values: dict[str, Any] = {
                key: tuple(value) if isinstance(value, list) else value for key, value in entry.items()
            }
            if "skeleton" in values:
                values["skeleton"] = Skeleton.from_dict(values["skeleton"])
            steps.append(_STORABLE[values.pop("name")](**values))
        return Pipeline(steps)
