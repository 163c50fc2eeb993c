"""Streaming a dataset's clips into a processed file, and reporting all those that cannot be used."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from stc_geometric.data import Clips, SkeletonData
from stc_geometric.datasets.folder_layout import listed, readable
from stc_geometric.datasets.naming import file_of
from stc_geometric.datasets.store import StoreWriter, content_hash, encode_extras
from stc_geometric.datasets.traces import measure
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.files import atomic_path
from stc_geometric.io import actors, convert, read_bytes
from stc_geometric.io.video import VideoError
from stc_geometric.progress import track
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton
from stc_geometric.storage.archives import RawFile

_STORED_KEYS = ("x", "score", "y", "skeleton", "sample_id", "format", "facts")


class Entry(NamedTuple):
    """A clip that ``load`` will read. ``origin`` names it in messages; ``part`` tells its split.

    If ``load`` gives several clips, each one's ``facts.name`` is added to the id.
    """

    sample_id: str
    label: int
    origin: str
    load: Callable[[], SkeletonData | list[SkeletonData]]
    part: str = ""


@dataclass
class Catalog:
    """All clips of a dataset. ``notes`` are JSON values to keep with them."""

    classes: Sequence[str]
    entries: Sequence[Entry]
    drop_empty: bool = False  # a clip with nobody in it is left out, rather than reported
    notes: dict[str, Any] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)
    traced: bool = False  # whether to measure what tells copies and parts of one video


class _Layout(NamedTuple):
    skeleton: Skeleton
    channels: int


def _arrays(data: SkeletonData) -> tuple[np.ndarray, np.ndarray]:
    x, score = Clips.of(data.x.detach().float(), None if data.score is None else data.score.detach())
    return x.numpy(), score.numpy()


@dataclass
class Processor:
    """Writes one catalog, applying PyG's ``pre_filter`` and then ``pre_transform``."""

    catalog: Catalog
    root: Path
    pre_transform: Callable[[SkeletonData], SkeletonData] | None
    pre_filter: Callable[[SkeletonData], bool] | None

    def write(self, path: Path, signature: str, show: bool) -> None:
        """Replaces ``path``, unless a clip is bad. Clips of a rarer layout are converted to the commonest."""
        with atomic_path(path) as temporary:
            self._pass(temporary, signature, show, target=None)
            if len(self._layouts) > 1:
                self._pass(temporary, signature, show, target=self._layouts.most_common(1)[0][0])
            if self._problems:
                raise InputError(self._report())
            if self._stored is None:
                cause = "pre_filter kept no clip" if self._layouts else "it holds no clip with a skeleton"
                raise InputError("\n  ".join([f"{self.root}: {cause}.", *self._unusable]))

    def _pass(self, path: Path, signature: str, show: bool, target: _Layout | None) -> None:
        self._layouts: Counter[_Layout] = Counter()
        self._problems: defaultdict[str, list[str]] = defaultdict(list)
        self._stored: _Layout | None = None
        self._has_scores = False
        self._empty: list[str] = []
        self._unusable: list[str] = []
        self._transformed = hashlib.sha256()
        entries = self.catalog.entries
        with path.open("wb") as file:
            writer = StoreWriter(file)
            for entry in track(entries, "Processing clips", len(entries), show):
                try:
                    for clip, data in _loaded(entry):
                        self._add(writer, clip, data, target)
                except VideoError as error:
                    self._unusable.append(readable(str(error)))
                except InputError as error:
                    self._problems[str(error).removeprefix(f"{entry.origin}: ")].append(entry.origin)
            if self._stored is not None:
                writer.finish(
                    signature=signature,
                    transformed=self._transformed.hexdigest() if self.pre_transform else "",
                    notes=self.catalog.notes
                    | {
                        "empty": len(self._empty),
                        "empty_ids": listed(self._empty),
                        "unusable": self._unusable,
                    },
                    reading=self.catalog.reading.to_dict(),
                    classes=list(self.catalog.classes),
                    skeleton=self._stored.skeleton.to_dict(),
                    channels=self._stored.channels,
                    has_scores=self._has_scores,
                )

    def _add(self, writer: StoreWriter, entry: Entry, data: SkeletonData, target: _Layout | None) -> None:
        label = self._check_label(entry.label)
        if target is not None:
            data = _conform(data, target)
        x, score = _arrays(data)
        if not score.any():
            if not self.catalog.drop_empty and file_of(entry.sample_id, data.facts) == entry.sample_id:
                raise InputError("nobody is in this clip. Remove it, or estimate its poses again.")
            self._empty.append(entry.sample_id)
            return
        self._layouts[_layout(data)] += 1
        if len(self._layouts) > 1:
            return  # a second pass follows
        digest, extras = content_hash(x, score), b""
        trace = measure(x, score, _layout(data).skeleton) if self.catalog.traced else b""
        if self.pre_filter or self.pre_transform:
            data.y, data.sample_id = torch.tensor([label]), entry.sample_id
        if self.pre_filter and not self.pre_filter(data):
            return
        if self.pre_transform:
            data = self.pre_transform(data)
            label, extras = self._check_transformed(data)
            x, score = _arrays(data)
            self._transformed.update(content_hash(x, score).encode() + extras)
        self._stored = self._stored or _layout(data)
        self._has_scores |= data.score is not None
        writer.add(
            entry.sample_id, entry.part, label, digest, (x, score), _storable(data.facts), extras, trace
        )

    def _check_label(self, label: int) -> int:
        if not 0 <= label < len(self.catalog.classes):
            raise InputError(
                f"its label is {label}, but labels run from 0 to {len(self.catalog.classes) - 1}."
            )
        return label

    def _check_transformed(self, data: SkeletonData) -> tuple[int, bytes]:
        """Returns the label of what ``pre_transform`` gave, and the attributes that it added."""
        if (
            not isinstance(data, SkeletonData)
            or data.skeleton is None
            or data.x.dim() != 4
            or data.x.size(2) != data.skeleton.num_joints
            or (data.score is not None and data.score.shape != data.x.shape[:3])
            or self._stored not in (None, _layout(data))
            or data.y is None
            or torch.as_tensor(data.y).numel() != 1
        ):
            raise InputError(
                "pre_transform must return a SkeletonData with one label and x as [M, T, V, C], with "
                "the same skeleton and C for every clip. Pass it as transform instead."
            )
        extras = {key: value for key, value in data.to_dict().items() if key not in _STORED_KEYS}
        return self._check_label(int(data.y)), encode_extras(extras)

    def _report(self) -> str:
        total = len(self.catalog.entries)
        lines = [f"{self.root}: {sum(map(len, self._problems.values()))} of {total} clips cannot be used."]
        for cause, origins in self._problems.items():
            if len(origins) == total > 10:
                lines.append(f"  {origins[0]} and all the others: {cause}")
            else:
                lines += [f"  {origin}: {cause}" for origin in origins]
        return "\n".join(lines)


def _loaded(entry: Entry) -> list[tuple[Entry, SkeletonData]]:
    loaded = entry.load()
    clips = loaded if isinstance(loaded, list) else [loaded]
    if len(clips) == 1:
        return [(entry, clips[0])]
    return [(entry._replace(sample_id=f"{entry.sample_id}#{clip.facts.name}"), clip) for clip in clips]


def _storable(facts: Facts) -> Facts:
    return facts if not facts.video or facts.video.isascii() else replace(facts, video=readable(facts.video))


def _layout(data: SkeletonData) -> _Layout:
    assert data.skeleton is not None  # every reader sets it
    return _Layout(data.skeleton, data.x.size(-1))


def _conform(data: SkeletonData, target: _Layout) -> SkeletonData:
    if not data.x.any():
        return data
    skeleton, channels = _layout(data)
    if channels != target.channels:
        raise InputError(
            f"it has {channels} coordinates per joint, but most clips have {target.channels}. "
            "Keep each kind in a dataset of its own."
        )
    try:
        return data if skeleton == target.skeleton else convert(data, target.skeleton)
    except InputError as error:
        raise InputError(f"most clips have another skeleton, and {error}") from None


def read_raw(file: RawFile, skeleton: str) -> SkeletonData:
    """What :func:`~stc_geometric.io.read` gives for a file or an archive's member, without false bodies."""
    return actors(read_bytes(str(file), file.read_bytes(), skeleton))
