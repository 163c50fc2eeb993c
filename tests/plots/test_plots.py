import numpy as np
import pytest
import torch

from stc_geometric import Recognizer, Skeleton, plots
from stc_geometric.data import Clips
from stc_geometric.inference import Span
from tests.samples import TINY, raising_hand, write_hands


def test_the_chart_shows_the_models_curves_in_a_colour_each(run, actions):
    recognizer, path = Recognizer.load(run), min((actions / "test" / "kick").iterdir())
    model, preprocessing = recognizer.file.members[0]
    expected = model.curves(preprocessing.apply(Clips.pad([recognizer.prepare(path)])).x)[3][0]
    lines = plots.plot_curves(recognizer, path).axes[1].lines[-20:]
    assert torch.equal(torch.tensor(np.round([line.get_ydata() for line in lines])).long().T, expected)
    assert len({tuple(line.get_color()) for line in lines}) == 20


@pytest.mark.parametrize(("options", "panels"), [(("--stream", "bone"), 2), (("--model", "stgcn"), 1)])
def test_2d_clips_with_missing_joints_are_drawn(stc, tmp_path, options, panels):
    stc("train", "folder", "--data", write_hands(tmp_path / "data"), "--out", tmp_path, *options, *TINY)
    x, _ = raising_hand("left", 0)
    x[:, 3] = x[4:9, 9] = 0
    figure = plots.plot_curves(Recognizer.load(tmp_path), x)
    plots.save(figure, tmp_path / "still.png")
    assert len(figure.axes) == panels


def test_kernels_draw_an_arrow_per_source():
    (axes,) = plots.plot_kernels("ntu25", 5, dilations=[2], positions=np.arange(50).reshape(25, 2)).axes
    assert sorted(arrow.xyann[0] // 2 for arrow in axes.texts) == [4, 6, 7, 20]
    assert plots.plot_kernels(Skeleton(["a", "b", "c"], [(0, 1)])).axes


def test_class_names_stay_text(tmp_path):
    names = [r"$\broken{$", "<b>&</b>"]
    figures = (
        plots.confusion_matrix(np.eye(2, dtype=int), names),
        plots.plot_timeline([Span(0, 4, names[0], 1)]),
    )
    for figure in figures:
        plots.save(figure, tmp_path / "names.svg")
        assert "<b>" not in (tmp_path / "names.svg").read_text()
