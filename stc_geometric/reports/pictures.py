"""The pictures in a run folder."""

from collections.abc import Sequence
from pathlib import Path

from stc_geometric import plots
from stc_geometric.reports.frames import FrameScores
from stc_geometric.reports.scores import Scores

PICTURES = CONFUSION, LEARNING_CURVES = "confusion.png", "learning_curves.png"


def write_pictures(folder: Path, scores: Scores | FrameScores, history: Sequence[dict[str, float]]) -> None:
    """Draws the confusion matrix and, for a run that was trained, its learning curves."""
    classes, items = scores.classes.tolist(), "clips"
    if isinstance(scores, FrameScores):
        classes, items = [*classes, "(background)"], "frames"
    plots.save(plots.confusion_matrix(scores.confusion(), classes, items), folder / CONFUSION)
    if history:
        plots.save(plots.learning_curves(history), folder / LEARNING_CURVES)
