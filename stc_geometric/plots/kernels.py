"""The taps of a dilated kernel, drawn on a skeleton."""

from collections.abc import Sequence
from functools import partial

import networkx as nx
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.plots.figures import as_text, new_figure
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms import DilatedAdjacency

TAPS = (("centripetal", "tab:blue", "s"), ("identity", "black", "o"), ("centrifugal", "tab:orange", "o"))


def plot_kernels(
    skeleton: Skeleton | PathLike,
    joint: int | str | None = None,
    dilations: Sequence[int] = (1, 2, 3, 4),
    kernel_size: int = 3,
    positions: np.ndarray | None = None,
) -> Figure:
    """Draws, for each dilation, the joints that one joint receives from, as in the paper's Figure 3.

    Args:
        skeleton: Any graph as a :class:`~stc_geometric.Skeleton`, a layout's name or a JSON file.
        joint: The receiving joint's index or name. Defaults to the left elbow, or else the middle of the list.
        dilations: One panel each.
        kernel_size: As for :class:`~stc_geometric.transforms.DilatedAdjacency`.
        positions: Where to draw the joints, ``[V, 2]``. By default the graph is spread out.

    Example:
        >>> len(plot_kernels("ntu25", "left_elbow", dilations=(1, 2)).axes)
        2
    """
    skeleton = Skeleton.resolve(skeleton)
    names = skeleton.joints
    if joint is None:
        joint = "left_elbow" if "left_elbow" in names else len(names) // 2
    if joint not in names and joint not in range(len(names)):
        raise InputError(f"unknown joint {joint!r}. The joints are: {', '.join(names)}.")
    if not dilations:
        raise InputError("expected one or more dilations.")
    target = names.index(joint) if isinstance(joint, str) else joint
    points = _spread(skeleton) if positions is None else np.asarray(positions)

    figure = new_figure(max(3 * len(dilations), 6), 3.9)
    figure.suptitle(f"What {as_text(names[target])} receives")
    for axes, dilation in zip(figure.subplots(1, len(dilations), squeeze=False)[0], dilations, strict=True):
        for edge in skeleton.edges:
            axes.plot(*points[list(edge)].T, color="0.75", zorder=0)
        axes.scatter(*points.T, color="0.6", s=14)
        if skeleton.center is not None:
            axes.scatter(*points[skeleton.center], marker="*", color="crimson", s=60, zorder=3)
        for tap, row in enumerate(DilatedAdjacency(dilation, kernel_size).dense(skeleton)[:, target].numpy()):
            _, color, marker = TAPS[np.sign(tap - kernel_size // 2) + 1]
            for source in row.nonzero()[0]:
                axes.scatter(*points[source], color=color, marker=marker, s=110 if marker == "s" else 70)
                if source != target:
                    arrow = {
                        "arrowstyle": "->",
                        "color": color,
                        "connectionstyle": "arc3,rad=0.35",
                        "shrinkB": 6,
                    }
                    axes.annotate("", points[target], points[source], arrowprops=arrow)
        axes.set(title=f"dilation {dilation}", aspect="equal")
        axes.set_axis_off()
    marks = [*TAPS, *([("centre", "crimson", "*")] if skeleton.center is not None else [])]
    handles = [
        Line2D([], [], color=color, marker=marker, linestyle="", label=name) for name, color, marker in marks
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=4, frameon=False)
    return figure


def _spread(skeleton: Skeleton) -> np.ndarray:
    """Positions that keep hop distances, turned so that any feet are at the bottom."""
    graph = nx.empty_graph(skeleton.num_joints)
    graph.add_edges_from(skeleton.edges)
    start = nx.planar_layout(graph) if nx.is_planar(graph) else nx.circular_layout(graph)
    spread = nx.kamada_kawai_layout if nx.is_connected(graph) else partial(nx.spring_layout, seed=0)
    layout = spread(graph, pos=start)
    points = np.array([complex(*layout[node]) for node in graph])
    if feet := [
        index for index, name in enumerate(skeleton.joints) if name.lower().endswith(("ankle", "foot"))
    ]:
        points *= -1j * np.exp(-1j * np.angle(points[feet].mean() - points.mean()))
    return np.stack([points.real, points.imag], 1)
