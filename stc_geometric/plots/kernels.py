"""The taps of a dilated kernel, drawn on a skeleton."""

import re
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

UPPER_PARTS = "head|neck|nose|eye|ear|mouth"
LOWER_PARTS = "spine|torso|root|hip|knee|ankle|foot|toe|heel"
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
    """Positions that keep hop distances. Joints' names suggest where to start, so that a body stands upright."""
    graph = nx.empty_graph(skeleton.num_joints)
    graph.add_edges_from(skeleton.edges)
    hops = nx.shortest_path_length(graph, skeleton.center or 0)
    start = np.random.default_rng(0).normal(0, 0.1, (skeleton.num_joints, 2))
    for joint, name in enumerate(map(str.lower, skeleton.joints)):
        side = ("left" in name) - ("right" in name)
        height = bool(re.search(UPPER_PARTS, name)) - bool(re.search(LOWER_PARTS, name))
        start[joint] += np.array([side, 2 * height]) * hops.get(joint, 1)
    spread = nx.kamada_kawai_layout if nx.is_connected(graph) else partial(nx.spring_layout, seed=0)
    return np.array(list(spread(graph, pos=dict(enumerate(start))).values()))
