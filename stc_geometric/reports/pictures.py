"""The pictures in a run folder."""

from collections.abc import Sequence
from pathlib import Path

from stc_geometric import plots
from stc_geometric.reports.scores import Scores

PICTURES = CONFUSION, LEARNING_CURVES = "confusion.png", "learning_curves.png"


def write_pictures(folder: Path, scores: Scores, history: Sequence[dict[str, float]]) -> None:
    """Draws the confusion matrix and, for a run that was trained, its learning curves."""
    plots.save(plots.confusion_matrix(scores.confusion(), scores.classes.tolist()), folder / CONFUSION)
    if history:
        plots.save(plots.learning_curves(history), folder / LEARNING_CURVES)
