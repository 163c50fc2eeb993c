"""``report.html``: one page that shows what a model got wrong."""

import math
from collections.abc import Sequence
from functools import cache
from pathlib import PureWindowsPath
from typing import Any

import jinja2
import numpy as np
from scipy.special import softmax

from stc_geometric.files import PathLike, atomic_path
from stc_geometric.inference.recognizer import Recognizer, operators_for
from stc_geometric.reports import charts, mistakes, tables
from stc_geometric.reports.frames import FrameScores
from stc_geometric.reports.players import players
from stc_geometric.reports.scores import Scores

REPORT = "report.html"
MOST_LISTED_MISTAKES = 500
LONGEST_NAME = 120


def write_report(
    path: PathLike,
    title: str,
    scores: Scores | FrameScores,
    recognizer: Recognizer | None = None,
    dataset: Any = None,
    history: Sequence[dict[str, float]] = (),
    notes: Sequence[str] = (),
) -> None:
    """Writes a page that needs no other file and no network. The write is atomic.

    Args:
        path: The file to write.
        title: The page's heading, such as the run's name.
        scores: The model's answers for the test clips or recordings.
        recognizer: The model, to find the joints and frames that drove its mistakes.
        dataset: The scored clips or recordings, to play the mistakes and to tell which clips share a video.
        history: The entries of a run's ``history.json``, for learning curves.
        notes: Sentences to show below the heading.
    """
    names = [_shortened(name) for name in scores.classes.tolist()]
    if isinstance(scores, FrameScores):
        template, size = "recordings.html", len(names) + 1
        labels, answers = scores.labels.astype(np.int64) % size, scores.predicted.astype(np.int64) % size
        cases, content = mistakes.frame_cases(scores, recognizer), _of_frames(scores)
    else:
        template, size = "clips.html", len(names)
        labels, answers = scores.labels.astype(np.int64), scores.logits.argmax(1)
        cases, content = mistakes.clip_cases(scores), _of_clips(scores, dataset)
    with operators_for(len(scores.sample_ids)):
        shown = players(cases, scores, dataset, recognizer)
    page = (
        _templates()
        .get_template(template)
        .render(
            content,
            title=_without_folders(str(title)),
            notes=notes,
            names=names,
            ids=[_without_folders(name) for name in scores.sample_ids.tolist()],
            total=len(labels),
            wrong=int((labels != answers).sum()),
            size=size,
            by_class=tables.by_class(labels, answers, size),
            confusion=tables.confusion(labels, answers, size),
            charts=charts.learning_curves(history),
            players=shown,
            explained=recognizer is not None,
            skeleton=None if dataset is None else dataset.skeleton,
        )
    )
    with atomic_path(path) as temporary:
        temporary.write_text(page, encoding="utf-8", errors="backslashreplace")


def _of_clips(scores: Scores, dataset: Any) -> dict[str, Any]:
    keys = scores.hashes if dataset is None else dataset.groups()[mistakes.rows_in(dataset, scores)]
    groups = np.unique(keys, return_inverse=True)[1]
    wrong = mistakes.wrong_clips(scores)[:MOST_LISTED_MISTAKES]
    labels, probabilities = scores.labels[wrong], softmax(scores.logits[wrong], 1)
    of_truth = probabilities[np.arange(len(wrong)), labels]
    return {
        "headline": tables.clip_headline(scores, groups),
        "groups": int(groups.max()) + 1,
        "mistakes": list(
            zip(wrong, labels, of_truth, probabilities.argmax(1), probabilities.max(1), strict=True)
        ),
    }


def _of_frames(scores: FrameScores) -> dict[str, Any]:
    def moment(row: int, frame: int) -> str:
        return f"frame {frame:,}" if math.isnan(scores.fps[row]) else charts.clock(frame / scores.fps[row], 1)

    return {
        "headline": tables.frame_headline(scores),
        "spans": tables.spans_by_class(scores),
        "timelines": charts.timelines(scores),
        "lengths": scores.lengths.tolist(),
        "moment": moment,
    }


def _without_folders(name: str) -> str:
    """Keeps only the end of an absolute path, on any system, since reports are passed around."""
    path = PureWindowsPath(name)
    return _shortened(path.name if path.root else name)


def _shortened(name: str) -> str:
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}…{name[-half:]}"


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters["percent"] = lambda share, decimals=1: (
        "–" if math.isnan(share) else f"{share:.{decimals}%}"
    )
    templates.filters["number"] = "{:,}".format
    return templates
