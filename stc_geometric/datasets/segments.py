"""The labelled spans of recordings, served as clips."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from stc_geometric.datasets.base import SkeletonDataset
from stc_geometric.datasets.store import Arrays, Store
from stc_geometric.facts import Facts, LabelledSpan


class _Cut(NamedTuple):
    row: int
    start: int
    stop: int
    label: int
    people: list[int]  # the slots of those who are seen


class _CutStore(Store):
    """Parts of another store's clips."""

    def __init__(self, whole: Store, cuts: list[_Cut], classes: list[str], facts: list[Facts]) -> None:
        self._whole, self._cuts, self.classes, self.facts = whole, cuts, classes, facts
        for name in ("path", "transformed", "skeleton", "channels", "has_scores", "reading", "notes"):
            setattr(self, name, getattr(whole, name))
        self.index = {}
        self.sample_ids = [f"{whole.sample_ids[cut.row]}#{cut.start}-{cut.stop}" for cut in cuts]
        self.parts = [whole.parts[cut.row] for cut in cuts]
        self.content_hashes = [
            hashlib.sha256(f"{whole.content_hashes[cut.row]} {cut.start} {cut.stop}".encode()).hexdigest()[
                :32
            ]
            for cut in cuts
        ]
        self.labels = np.array([cut.label for cut in cuts], np.int64)
        self.people = np.array([len(cut.people) for cut in cuts], np.int64)
        self.frames = np.array([cut.stop - cut.start for cut in cuts], np.int64)

    def arrays(self, row: int) -> Arrays:
        cut = self._cuts[row]
        x, score = self._whole.window(cut.row, cut.start, cut.stop)
        return x[cut.people], score[cut.people]

    def extras(self, row: int) -> dict[str, Any]:
        return {}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._whole, self._cuts, self.classes, self.facts)


class Segments(SkeletonDataset):
    """What :meth:`SkeletonRecordings.segments` gives. A clip's ``sample_id`` is ``recording#start-end``."""

    split_names = ()

    def __init__(self, recordings: SkeletonDataset, background: str | None) -> None:
        super(SkeletonDataset, self).__init__(transform=recordings.transform)
        store, known = recordings.store, recordings.clip_facts
        classes = recordings.classes
        if background and background not in classes:
            classes.append(background)
        labels = {name: label for label, name in enumerate(classes)}
        longest = max((end - start for facts in known for start, end, _ in facts.spans or ()), default=256)
        cuts, cut_facts = [], []
        for row, facts in zip(recordings.rows.tolist(), known, strict=True):
            spans = list(facts.spans or ())
            if background:
                spans = sorted([*spans, *_gaps(spans, store.frames.item(row), longest, background)])
            shared = replace(facts, spans=None, video=facts.video or store.sample_ids[row])
            for start, stop, name in spans:
                if people := np.flatnonzero(store.window(row, start, stop)[1].any((1, 2))).tolist():
                    cuts.append(_Cut(row, start, stop, labels[name], people))
                    cut_facts.append(shared)
        self.store = _CutStore(store, cuts, classes, cut_facts)
        self.path, self.home, self.split = recordings.path, recordings.home, None
        self._device, self._edge_index = recordings._device, recordings._edge_index
        self._rows = np.arange(len(cuts))


def _gaps(spans: list[LabelledSpan], frames: int, longest: int, label: str) -> Iterator[LabelledSpan]:
    """What lies between the spans, in even pieces of at most ``longest`` frames."""
    for start, stop in zip(
        [0, *(span[1] for span in spans)], [*(span[0] for span in spans), frames], strict=True
    ):
        pieces = -((start - stop) // longest)
        for piece in range(pieces):
            yield (
                start + (stop - start) * piece // pieces,
                start + (stop - start) * (piece + 1) // pieces,
                label,
            )
