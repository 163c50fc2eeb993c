"""Learning a label for each frame."""

import json
from itertools import groupby, product

import numpy as np
import pytest
import torch

from stc_geometric import Recognizer
from stc_geometric.cli import main
from stc_geometric.data import Clips
from stc_geometric.datasets import load_splits
from stc_geometric.inference import Stream, export_onnx, timeline
from stc_geometric.inference.decoding import decode
from stc_geometric.inference.frames import Framing, frame_logits, recording_logits
from stc_geometric.training.recordings import IGNORED, Windows, make_framing, mirror_twins
from tests.samples import write_recordings

QUICK = ("--skeleton", "coco17", "--width", 4, "--frames", 16, "--model", "stgcn")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_recordings(tmp_path_factory.mktemp("recordings"))


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    assert (
        main(list(map(str, ("train", "recordings", "--data", data, "--out", folder, *QUICK, "--epochs", 4))))
        == 0
    )
    return folder


def test_it_learns_holds_out_whole_recordings_and_evaluates(stc, trained, tmp_path):
    metrics = json.loads((trained / "metrics.json").read_text())
    assert min(metrics["frame_accuracy"], metrics["f1_50"], metrics["edit"]) > 0.85
    split = json.loads((trained / "split.json").read_text())
    assert (len(split["train"]), len(split["test"]), metrics["num_recordings"]) == (4, 1, 1)
    assert stc("evaluate", trained, "--json", "--report", tmp_path / "page.html").json == metrics
    assert "left hand" in (tmp_path / "page.html").read_text()
    assert "F1 at 50%" in stc("train", "--config", trained, "--out", trained, "--resume").out
    assert "labels frames" in stc("ensemble", trained).err


def test_timelines_streams_predictions_and_onnx_take_the_run(trained, data, tmp_path):
    recognizer, scores = Recognizer.load(trained), np.load(trained / "scores.npz")
    recording = recognizer.read(data / scores["sample_ids"][0])
    spans = timeline(recognizer, recording)
    names = [*recognizer.classes, None]
    assert [s.label for s in spans for _ in range(s.start, s.end)] == [names[k] for k in scores["predicted"]]
    actions = [span for span in spans if span.label]

    stream = Stream(recognizer, every=2, fps=10)
    for pose in recording.x[0]:
        stream.push(pose)
    events = stream.finish()
    assert [event.label for event in events[::2]] == [span.label for span in actions]
    borders = [frame / 10 for span in actions for frame in (span.start, span.end)]
    assert [event.seconds for event in events] == pytest.approx(borders, abs=0.3)

    assert recognizer.predict(recording.x[:, : actions[0].end + 2]).label == actions[0].label
    assert [span.label for span in timeline(recognizer, 500 * torch.rand(99, 17, 2))] == [None]

    runtime = pytest.importorskip("onnxruntime", reason="needs the onnx extra")
    export_onnx(recognizer.file, tmp_path / "frames.onnx")
    session = runtime.InferenceSession(tmp_path / "frames.onnx")
    for frames in (240, 37, 3):
        part = recognizer.read(recording.x[:, :frames])
        (found,) = session.run(None, {"keypoints": part.x[None].numpy()})
        np.testing.assert_allclose(found[0], recognizer.label_frames(part)[1], atol=1e-4)


@pytest.mark.parametrize("model", ["stcnet", "stgcnpp", "ctrgcn"])
def test_each_network_labels_frames(stc, data, tmp_path, model):
    options = (
        "--skeleton",
        "coco17",
        "--frames",
        8,
        "--epochs",
        1,
        "--repeats",
        1,
        "--model",
        model,
        "--width",
        8,
    )
    assert stc("train", "recordings", "--data", data, "--out", tmp_path, *options).status == 0
    recognizer = Recognizer.load(tmp_path)
    window = recognizer.file.framing.window
    assert recognizer.logits(Clips.of(torch.rand(2, 1, window, 17, 2))).shape == (2, window, 3)


def test_a_clip_model_is_a_start(stc, data, run, tmp_path):
    options = ("--skeleton", "coco17", "--frames", 8, "--epochs", 1, "--repeats", 1, "--init", run)
    result = stc("train", "recordings", "--data", data, "--out", tmp_path, *options)
    assert result.status == 0
    assert "reused 0 of" not in result.err


def test_windows_carry_their_frames_labels_also_when_mirrored(data):
    train = load_splits("recordings", data, skeleton="coco17").train
    windows = Windows(train, make_framing(16, train))
    (x, _), targets = windows.draw(torch.arange(len(windows.labels)))
    raised = x[:, 0, :, [9, 10], 1] < x[:, 0, :, [5, 6], 1] - 30  # a wrist is well above its shoulder
    expected = torch.where(raised.any(2), raised.long().argmax(2), 2)
    assert torch.equal(targets[targets != IGNORED], expected[targets != IGNORED])
    assert (x[..., 0] < 0).any() and (x[..., 0] > 0).any()


def test_twins_are_classes_that_are_named_so():
    assert mirror_twins(["Left punch", "jump", "right punch"]).tolist() == [2, IGNORED, 0, 3]
    assert mirror_twins(["right", "wrong"]) is None


def test_decoding_finds_the_best_of_all_paths():
    costs = (1.5, 0.7)

    def worth(path, logits):
        spans = [label for label, _ in groupby(path) if label >= 0]
        return sum(logits[frame, label] for frame, label in enumerate(path)) - sum(
            costs[label] for label in spans
        )

    for logits in 2 * np.random.default_rng(0).normal(size=(20, 6, 3)):
        best = max(product((0, 1, -1), repeat=6), key=lambda path: worth(path, logits))
        assert decode(torch.from_numpy(logits), [*costs, 0]).tolist() == list(best)


def test_a_long_recording_is_labelled_in_bounded_pieces_at_any_rate():
    clips, reads = Clips.of(torch.rand(1, 1, 1001, 2, 2) + 1), []

    def logits(windows):
        return windows.x[:, 0, :, 0] - windows.x[:, 0, :, 1].mean(1, keepdim=True)

    def read(start, stop):
        reads.append(stop - start)
        return Clips(*(part[:, :, start:stop] for part in clips))

    whole = frame_logits(logits, clips, 8)[0]
    torch.testing.assert_close(recording_logits(logits, read, 1001, 8), whole)
    assert max(reads) <= 128
    clips = Clips(*(part.repeat_interleave(2, 2) for part in clips))
    torch.testing.assert_close(recording_logits(logits, read, 2002, 8, rate=2)[::2], whole)


def test_a_stored_window_is_bounded():
    with pytest.raises(ValueError, match="up to 100,000"):
        Framing(10**9, 1, ())
