"""A model's logits for each test clip, and the metrics that follow from them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from stc_geometric.datasets import SkeletonDataset
from stc_geometric.errors import InputError
from stc_geometric.inference.recognizer import Recognizer, batches, operators_for
from stc_geometric.progress import track
from stc_geometric.reports import score_file

Metrics = dict[str, float | int]


@dataclass(frozen=True)
class Scores:
    """The contents of a run's ``scores.npz``, which ``numpy.load`` also opens.

    Args:
        sample_ids: Each clip's name, ``[N]``.
        labels: Each clip's class index, ``[N]``.
        logits: ``[N, classes]``.
        classes: The class names.
        hashes: A digest of each clip's content, ``[N]``.
        duplicate: Whether a clip with the same content was trained on, ``[N]``.
    """

    sample_ids: np.ndarray
    labels: np.ndarray
    logits: np.ndarray
    classes: np.ndarray
    hashes: np.ndarray
    duplicate: np.ndarray

    @staticmethod
    def of(recognizer: Recognizer, dataset: SkeletonDataset, trained: Collection[str] = ()) -> Scores:
        """Scores every clip of a dataset with the model's classes. ``trained`` holds the training clips' hashes."""
        groups = list(batches(zip(dataset.people.tolist(), dataset.frames.tolist(), strict=True)))
        logits = np.empty((len(dataset), len(recognizer.classes)), np.float32)
        facts = dataset.clip_facts
        with operators_for(len(dataset), recognizer):
            for rows in track(groups, "Evaluating", len(groups)):
                part = slice(rows.start, rows.stop)
                logits[part] = recognizer.logits(dataset.padded(rows), facts[part]).numpy()
        hashes, known = dataset.content_hashes, set(trained)
        return Scores(
            np.array(dataset.sample_ids),
            dataset.labels.numpy(),
            logits,
            np.array(dataset.classes),
            np.array(hashes),
            np.array([digest in known for digest in hashes]),
        )

    def save(self, path: Path) -> None:
        """Writes the file atomically."""
        score_file.save(self, path)

    @staticmethod
    def load(path: Path) -> Scores:
        """Reads the file. It never unpickles."""
        scores = score_file.load(Scores, path)
        names, counts = np.unique(scores.sample_ids, return_counts=True)
        if counts.max(initial=0) > 1:
            raise InputError(
                f"{path}: it lists the clip {names[counts.argmax()]} more than once, so no run wrote it."
            )
        return scores

    @staticmethod
    def mean(members: Sequence[Scores], names: Sequence[str]) -> Scores:
        """Averages logits clip by clip. Refuses members, called ``names``, with other classes or clips."""
        first = members[0]
        ids, logits, duplicate = first.sample_ids.tolist(), [], []
        for member, name in zip(members, names, strict=True):
            if member.classes.tolist() != first.classes.tolist():
                raise InputError(f"{name}: its classes differ from those of {names[0]}.")
            rows = {sample_id: row for row, sample_id in enumerate(member.sample_ids.tolist())}
            if odd := sorted(rows.keys() ^ set(ids)):
                raise InputError(
                    f"{name}: its test set differs from that of {names[0]}. {len(odd)} clips, such as {odd[0]}, "
                    "are in only one of them."
                )
            order = [rows[sample_id] for sample_id in ids]
            changed = (member.labels[order] != first.labels) | (member.hashes[order] != first.hashes)
            if changed.any():
                raise InputError(
                    f"{name}: its test set differs from that of {names[0]}. "
                    f"{ids[changed.argmax()]} has another label or content."
                )
            logits.append(member.logits[order])
            duplicate.append(member.duplicate[order])
        return replace(first, logits=np.mean(logits, 0), duplicate=np.any(duplicate, 0))

    def confusion(self) -> np.ndarray:
        """Counts of clips, ``[true class, predicted class]``."""
        counts = np.zeros((len(self.classes), len(self.classes)), np.int64)
        np.add.at(counts, (self.labels, self.logits.argmax(1)), 1)
        return counts

    def metrics(self) -> Metrics:
        """Accuracies as fractions, and the numbers of clips that they cover."""
        hits = np.argsort(-self.logits, 1, kind="stable")[:, :5] == self.labels[:, None]
        correct, fresh = hits[:, 0], ~self.duplicate
        metrics: Metrics = {
            "top1": float(correct.mean()),
            "top5": float(hits.any(1).mean()),
            "mean_class_accuracy": float(
                np.mean([correct[self.labels == k].mean() for k in np.unique(self.labels)])
            ),
            "num_clips": len(correct),
            "num_clips_without_duplicates": int(fresh.sum()),
        }
        if fresh.any():
            metrics["top1_without_duplicates"] = float(correct[fresh].mean())
        return metrics
