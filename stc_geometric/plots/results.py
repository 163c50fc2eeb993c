"""Pictures of a run's results and of a timeline."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from stc_geometric.inference import Span
from stc_geometric.plots.figures import as_text, new_figure

MOST_NAMED_CLASSES = 120
MOST_COUNTED_CLASSES = 20


def learning_curves(history: Sequence[dict[str, float]]) -> Figure:
    """Draws the loss and accuracy of each epoch, from the entries of a run's ``history.json``."""
    figure = new_figure(9, 3.4)
    loss, accuracy = figure.subplots(1, 2)
    epochs = [entry["epoch"] for entry in history]
    for axes, key, name in (
        (loss, "loss", "training"),
        (accuracy, "train_top1", "training"),
        (accuracy, "val_top1", "validation"),
    ):
        if key in history[0]:
            axes.plot(epochs, [entry[key] for entry in history], marker=".", markersize=3, label=name)
    for axes, title in ((loss, "loss"), (accuracy, "top-1")):
        axes.set(xlabel="epoch", ylabel=title)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.grid(alpha=0.3)
        axes.legend()
    accuracy.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def confusion_matrix(counts: np.ndarray, classes: Sequence[str], items: str = "clips") -> Figure:
    """Draws ``counts [true class, predicted class]``, coloured by the share of each true class."""
    size = len(classes)
    side = min(4 + 0.3 * size, 10 if size <= 30 else 16)
    figure = new_figure(side + 1, side)
    axes = figure.subplots()
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    figure.colorbar(image, label="share of the true class", format=PercentFormatter(1), shrink=0.7)
    axes.set(xlabel="predicted", ylabel="true", title=f"{counts.trace():,} of {counts.sum():,} {items} right")
    if size <= MOST_NAMED_CLASSES:
        names, font = [as_text(name) for name in classes], min(10, 750 / size)
        axes.set_xticks(range(size), names, rotation=45, ha="right", rotation_mode="anchor", fontsize=font)
        axes.set_yticks(range(size), names, fontsize=font)
    if size <= MOST_COUNTED_CLASSES:
        for row, column in zip(*counts.nonzero(), strict=True):
            color = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=color)
    return figure


def plot_timeline(spans: Sequence[Span]) -> Figure:
    """Draws a row per label, with a bar for each of its spans."""
    labels = sorted({span.label for span in spans}, key=lambda label: (label is None, label))
    figure = new_figure(10, 1.1 + 0.3 * len(labels))
    axes = figure.subplots()
    for row, label in enumerate(labels):
        bars = [(span.start, span.end - span.start) for span in spans if span.label == label]
        axes.broken_barh(bars, (row - 0.4, 0.8), color="0.85" if label is None else f"C{row}")
    axes.set_yticks(range(len(labels)), ["(none)" if label is None else as_text(label) for label in labels])
    axes.set(xlabel="frame", xlim=(0, spans[-1].end), ylim=(len(labels) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    return figure
