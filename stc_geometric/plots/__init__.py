"""Pictures of clips, curves, kernels, runs and timelines. Each function returns a Matplotlib object."""

from stc_geometric.plots.curves import animate_curves, plot_curves
from stc_geometric.plots.figures import save
from stc_geometric.plots.kernels import plot_kernels
from stc_geometric.plots.results import confusion_matrix, learning_curves, plot_timeline

__all__ = [
    "animate_curves",
    "confusion_matrix",
    "learning_curves",
    "plot_curves",
    "plot_kernels",
    "plot_timeline",
    "save",
]
