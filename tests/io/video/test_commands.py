"""Videos through the commands, as a user would."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from stc_geometric.datasets import SkeletonFolder, SkeletonRecordings
from stc_geometric.facts import Facts
from stc_geometric.inference.timeline import Span
from stc_geometric.io import read
from stc_geometric.io.video import write_labelled
from stc_geometric.io.video.decoding import Video
from stc_geometric.io.video.estimator import ESTIMATORS
from stc_geometric.reading import Reading
from tests.io.video.footage import Squares, picture, walk, write_video

SQUARES = Reading(estimator="squares")


def test_poses_keeps_folders_and_goes_on_after_a_bad_video(stc, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    for name in ("up/a.mp4", "down/a.mp4", "down/a.mkv"):
        write_video(data / name, walk(5), 25)
    (data / "up" / "a.spans.csv").write_text("start,end,label\n0,3,up\n")
    (data / "down" / "0.mp4").write_text("no video")
    Image.fromarray(picture((4, 4))).save(data / "thumbnail.png")
    result = stc("poses", data, "--out", out, "--estimator", "squares")
    assert (result.status, result.err.count("error: "), "3 of 4" in result.out) == (1, 1, True)
    written = sorted(path.relative_to(out).as_posix() for path in out.rglob("*.*"))
    assert written == ["down/a.mkv.npz", "down/a.mp4.npz", "up/a.npz", "up/a.spans.csv"]

    stored, direct = read(out / "down" / "a.mp4.npz"), read(data / "down" / "a.mp4", reading=SQUARES)
    assert stored.x.equal(direct.x)
    assert (stored.skeleton, stored.facts) == (direct.skeleton, direct.facts)
    assert stored.facts == Facts(25, (96, 64), "pixels", up=1, video="a")


def test_poses_replaces_only_its_own_files(stc, tmp_path):
    command = ("poses", write_video(tmp_path / "a.mp4", walk(3)), "--out", tmp_path, "--estimator", "squares")
    assert (stc(*command).status, stc(*command).status, len(Squares.seen)) == (0, 0, 3)
    (tmp_path / "a.npz").write_text("mine")
    assert "--overwrite" in stc(*command).err
    assert (tmp_path / "a.npz").read_text() == "mine"


def test_an_empty_video_is_named_once(tmp_path):
    with pytest.raises(ValueError, match="found nobody") as caught:
        read(write_video(tmp_path / "a.mp4", [picture()]), reading=SQUARES)
    assert str(caught.value).count("a.mp4") == 1


def test_an_estimator_from_videos_to_predictions(stc, tmp_path, monkeypatch, capsys):
    examples = Path(__file__).parents[3] / "examples"
    monkeypatch.setattr("stc_geometric.training.fast.SMALLEST_EPOCH", 64)
    monkeypatch.setattr(sys, "argv", ["own_estimator.py", str(tmp_path)])
    runpy.run_path(str(examples / "own_estimator.py"), run_name="__main__")
    assert capsys.readouterr().out.endswith("new_bend.gif: bend\nnew_swing.gif: swing\n")

    del ESTIMATORS["markers"]  # as in a new process
    monkeypatch.syspath_prepend(examples)
    run, video, own = tmp_path / "run", tmp_path / "new_bend.gif", "--estimator=own_estimator:Markers"
    assert "--estimator package.module:Class" in stc("predict", run, video).err
    assert stc("predict", run, video, own, "--json").json["label"] == "bend"
    assert stc("timeline", run, video, own, "--out", tmp_path / "out.mp4").status == 0
    assert Video(tmp_path / "out.mp4").frames == Video(video).frames

    monkeypatch.setattr("stc_geometric.io.video.feed.BACKLOG", 100)
    events = stc("watch", run, video, own, "--no-reject").json_lines
    assert [(line["event"], line["label"]) for line in events[-2:]] == [("start", "bend"), ("end", "bend")]


def test_a_labelled_video_shows_skeletons_and_labels_at_their_frames(tmp_path):
    pictures = [picture((200, 100 + 4 * t), size=(321, 241)) for t in range(10)]
    video = write_video(tmp_path / "a.mp4", pictures, 10, pixels="yuv444p")
    poses = read(video, reading=SQUARES)
    write_labelled(video, poses, [Span(0, 4, None, None), Span(4, 8, "a\nb %{c}", 0.9)], tmp_path / "out.mp4")
    labelled = Video(tmp_path / "out.mp4")
    frames = np.array([pixels for _, pixels in labelled.pictures()])
    assert (labelled.fps, frames.shape) == (10, (10, 242, 322, 3))
    assert all(
        frames[t, 108 + 4 * t : 113 + 4 * t, 202:207, 1].max() > 100 for t in range(10)
    )  # the bone is orange
    ink = (frames[:, :60, :150].min(-1) > 100).sum((1, 2))
    assert (
        ink[:4].max() == 0 < ink[8:].min() <= ink[8:].max() < ink[4:8].min()
    )  # the count outlasts the label
    with pytest.raises(ValueError, match="the video itself"):
        write_labelled(video, poses, [], video)


def test_counts_rise_with_each_repetition(tmp_path, monkeypatch):
    counted = []

    def draw(picture, poses, frame, labels, counts):
        counted.append(counts["a"])
        return Image.fromarray(picture)

    monkeypatch.setattr("stc_geometric.io.video.drawing.draw", draw)
    spans = [Span(1, 7, "a", 0.9, repetitions=3), Span(8, 9, "a", 0.9)]
    write_labelled(write_video(tmp_path / "a.mp4", walk(9)), None, spans, tmp_path / "out.mkv")
    assert counted == [0, 1, 1, 2, 2, 3, 3, 3, 4]


@pytest.mark.parametrize("kind", [SkeletonFolder, SkeletonRecordings])
def test_a_dataset_leaves_out_damaged_and_empty_videos_by_name(tmp_path, caplog, kind):
    for name in ("a/1", "a/2", "b/3", "b/4", "b/empty", "b/text"):
        path = write_video(
            tmp_path / "v" / f"{name}.mp4", [picture()] * 9 if "empty" in name else walk(9, 10)
        )
        if kind is SkeletonRecordings:
            path.with_suffix(".spans.csv").write_text(f"start,end,label\n2,6,{name[0]}\n")
    path.write_text("no video")
    dataset = kind(tmp_path / "v", split=None, reading=SQUARES)
    assert (len(dataset), dataset.reading.estimator) == (4, "squares")
    assert "empty.mp4: the estimator 'squares' found nobody" in caplog.text
    assert "text.mp4: it is damaged" in caplog.text
