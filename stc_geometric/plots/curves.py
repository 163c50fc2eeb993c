"""A clip with the curves that STC-Net follows through it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.animation import FuncAnimation
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy

from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.files import PathLike
from stc_geometric.inference.recognizer import ClipSource, Recognizer, operators_for
from stc_geometric.models import STCNet
from stc_geometric.plots.figures import as_text, new_figure
from stc_geometric.skeleton import Skeleton
from stc_geometric.transforms import AppendScore, Pipeline, ToBones

POSES = (4, 8)  # the fewest and most in a still
VIEW = (35, 10)  # degrees to the side and above, from which a 3D clip is seen
RIBBON = 6  # points across which merged curves are spread
TRAIL = 5  # frames of each curve in an animation


@dataclass
class _Scene:
    """``points [people, T, V, 2]`` on the page, NaN where missing, and ``curves [people, T, curves]``."""

    points: np.ndarray
    curves: np.ndarray
    skeleton: Skeleton
    title: str

    def colors(self) -> np.ndarray:
        return colormaps["turbo"](np.linspace(0.05, 0.95, self.curves.shape[2]))

    def axes(self, figure: Figure, place: Any, points: np.ndarray) -> Axes:
        """Undistorted axes that hold ``points``."""
        low, high = np.nanmin(points, (0, 1, 2)), np.nanmax(points, (0, 1, 2))
        margin = 0.03 * (high - low).max() + 1e-6
        xlim, ylim = zip(low - margin, high + margin, strict=True)
        axes = figure.add_subplot(place, aspect="equal", xlim=xlim, ylim=ylim)
        axes.set_axis_off()
        return axes

    def draw(self, axes: Axes, points: np.ndarray, poses: np.ndarray, frames: np.ndarray) -> None:
        """Draws the skeleton at ``poses`` and the curves through ``frames``."""
        edges = np.array(self.skeleton.edges, dtype=int).reshape(-1, 2)
        for person, curves in zip(points, self.curves, strict=True):
            for pose in person[poses]:
                bones = np.concatenate([pose[edges], np.full((len(edges), 1, 2), np.nan)], 1)
                axes.plot(*bones.reshape(-1, 2).T, color="0.6", linewidth=2.2)
                axes.plot(*pose.T, "o", color="0.35", markersize=3)
            for index, (joints, color) in enumerate(zip(curves.T, self.colors(), strict=True)):
                # Curves that have met run side by side, so that each colour stays visible.
                apart = offset_copy(
                    axes.transData,
                    axes.get_figure(True),
                    y=RIBBON * (0.5 - index / len(curves.T)),
                    units="points",
                )
                axes.plot(
                    *person[frames, joints[frames]].T,
                    ".-",
                    color=color,
                    linewidth=0.9,
                    markersize=4,
                    transform=apart,
                )


def plot_curves(
    recognizer: Recognizer, clip: ClipSource, block: int = 3, skeleton: Skeleton | PathLike | None = None
) -> Figure:
    """Draws poses of a clip from left to right, and its curves in a colour each, as in the paper's Figure 5.

    Below, a chart shows the joint that each of the first person's curves visits in every frame. Curves that meet
    go on together. A model without curves gives the poses alone.

    Args:
        recognizer: The model. Of an ensemble, the first member is drawn.
        clip: As for :meth:`Recognizer.predict`.
        block: The block whose curves to draw: 3, 6 or 9.
        skeleton: As for :meth:`Recognizer.predict`.
    """
    scene = _scene(recognizer, clip, block, skeleton)
    _, frames, joints, _ = scene.points.shape
    width, height = np.nanmax(scene.points, (0, 1, 2)) - np.nanmin(scene.points, (0, 1, 2))
    gap = max(1.05 * width, 0.5 * height, 1e-6)
    poses = int(np.clip(5 * height / gap, *POSES))
    shown = np.unique(np.linspace(0, frames - 1, poses).round().astype(int))
    points = scene.points.copy()
    points[..., 0][:, shown] += gap * np.arange(len(shown))[:, None]

    chart_height = min(0.6 + 0.14 * joints, 8) if scene.curves.size else 0
    row_height = float(np.clip(10.5 * height / (gap * len(shown)), 1.2, 3.4))
    figure = new_figure(11, 0.5 + row_height + chart_height)
    figure.suptitle(scene.title)
    grid = (
        figure.add_gridspec(2, height_ratios=[row_height, chart_height])
        if chart_height
        else figure.add_gridspec(1)
    )
    scene.draw(scene.axes(figure, grid[0], points[:, shown]), points, shown, shown)
    if chart_height:
        chart = figure.add_subplot(grid[1], xlabel=f"frame in block {block}; grey lines mark the poses above")
        for frame in shown:
            chart.axvline(frame, color="0.85")
        for index, (path, color) in enumerate(zip(scene.curves[0].T, scene.colors(), strict=True)):
            chart.plot(path + 0.5 * (index / joints - 0.5), color=color, linewidth=1, alpha=0.8)
        chart.set_yticks(range(joints), [as_text(name) for name in scene.skeleton.joints], fontsize=7)
        chart.invert_yaxis()
    return figure


def animate_curves(
    recognizer: Recognizer, clip: ClipSource, block: int = 3, skeleton: Skeleton | PathLike | None = None
) -> FuncAnimation:
    """Plays a clip with the last few steps of each curve. The arguments are those of :func:`plot_curves`."""
    scene = _scene(recognizer, clip, block, skeleton)
    figure = new_figure(5.5, 5.5)
    figure.suptitle(scene.title)
    axes = scene.axes(figure, 111, scene.points)

    def show(frame: int) -> list[Any]:
        for line in list(axes.lines):
            line.remove()
        scene.draw(axes, scene.points, np.array([frame]), np.arange(max(frame - TRAIL + 1, 0), frame + 1))
        return list(axes.lines)

    return FuncAnimation(figure, show, frames=scene.points.shape[1], interval=140)


def _scene(
    recognizer: Recognizer, clip: ClipSource, block: int, skeleton: Skeleton | PathLike | None
) -> _Scene:
    data = recognizer.prepare(clip, skeleton)
    with operators_for(1):
        prediction = recognizer.predict_prepared([data])[0]
    model, preprocessing = recognizer.file.members[0]
    raw = Clips.pad([data])
    poses = Pipeline(
        [step for step in preprocessing.steps if not isinstance(step, ToBones | AppendScore)]
    ).apply(raw)
    inputs = preprocessing.apply(raw).x
    present = inputs[0].flatten(1).any(1)
    points = poses.x[0].masked_fill(poses.score[0, ..., None] == 0, np.nan)[present].numpy()
    if not len(points):
        raise InputError("the clip has too few visible joints to draw.")

    found = model.curves(inputs) if isinstance(model, STCNet) else {}
    title = (
        f"{as_text(prediction.label)} ({prediction.probability:.0%})" if prediction.label else "Like no class"
    )
    if not found:
        return _Scene(
            _projected(points, model.skeleton), np.zeros((*points.shape[:2], 0), int), model.skeleton, title
        )
    if block not in found:
        raise InputError(f"block {block} has no curves. Choose one of {', '.join(map(str, found))}.")
    curves = found[block].cpu().numpy()
    points = points[:, :: 2 ** list(found).index(block)]  # each later block has half the frames
    return _Scene(
        _projected(points, model.skeleton), curves, model.skeleton, f"{title}: curves of block {block}"
    )


def _projected(points: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """Projects onto the page. In a 2D clip y points down; a 3D clip is seen obliquely, with its head up."""
    if points.shape[-1] == 2:
        return points * [1, -1]
    offsets = np.ma.masked_invalid(points)
    offsets = (offsets - offsets.mean(2, keepdims=True)).filled(0)
    up = 1 + int(np.square(offsets[..., 1:]).sum((0, 1, 2)).argmax())
    head = [index for index, name in enumerate(skeleton.joints) if name.lower() in ("head", "nose")]
    sign = -1 if offsets[:, :, head, up].sum() < 0 else 1
    across, depth, height = points[..., 0], points[..., 3 - up], sign * points[..., up]
    turn, tilt = np.radians(VIEW)
    away = depth * np.cos(turn) - across * np.sin(turn)
    return np.stack(
        [across * np.cos(turn) + depth * np.sin(turn), height * np.cos(tilt) - away * np.sin(tilt)], -1
    )
