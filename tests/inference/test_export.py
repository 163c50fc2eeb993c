import json
import runpy
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from stc_geometric import Recognizer, SkeletonData
from stc_geometric.data import Clips
from stc_geometric.io import find_clips, read
from tests.samples import TINY, raising_hand, write_hands


def exported(stc, run, path, *options):
    result = stc("export", run, "--out", path, *options)
    assert result.status == 0, result.err
    return onnxruntime.InferenceSession(path)


def test_3d_clips_of_any_length_and_batch_size(stc, run, actions, tmp_path, monkeypatch, capsys):
    session, recognizer = exported(stc, run, tmp_path / "model.onnx"), Recognizer.load(run)
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == recognizer.classes
    assert json.loads(metadata["skeleton"]) == recognizer.skeleton.to_dict()
    assert str(Path(__file__).parents[2]).encode() not in (tmp_path / "model.onnx").read_bytes()

    clips = [read(path) for path in find_clips(actions / "test")]
    faulty = clips[1].x.repeat(1, 5, 1, 1)
    faulty[0, 3], faulty[0, 9:14, 5], faulty[0, 20, 7] = -1, 9999, 50
    clips += [SkeletonData(faulty), SkeletonData(clips[0].x[:, :1])]
    predictions = [recognizer.predict(clip) for clip in clips]
    assert predictions[0].label and predictions[-1].label is None
    expected = np.stack([p.probabilities * (1 if p.label else np.nan) for p in predictions])
    for rows in (slice(None), slice(1), slice(-1, None)):
        (found,) = session.run(None, {"keypoints": Clips.pad(clips[rows]).x.numpy()})
        np.testing.assert_allclose(found, expected[rows], atol=1e-4)
    assert np.isnan(session.run(None, {"keypoints": np.zeros((1, 1, 4, 20, 3), np.float32)})[0]).all()

    np.save(tmp_path / "clip.npy", clips[3].x)
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "model.onnx"), str(tmp_path / "clip.npy")])
    runpy.run_path(Path(__file__).parents[2] / "examples" / "onnx_inference.py")
    assert capsys.readouterr().out.startswith(recognizer.predict(clips[3]).label)


@pytest.mark.parametrize("options", [("--stream", "bone"), ("--model", "stgcn", "--recipe", "paper")])
def test_2d_clips_with_scores_gaps_and_several_people(stc, tmp_path, options):
    data = write_hands(tmp_path / "data")
    stc("train", "folder", "--data", data, "--out", tmp_path / "run", "--people", 2, *options, *TINY)
    session, recognizer = (
        exported(stc, tmp_path / "run", tmp_path / "model.onnx", "--no-reject"),
        Recognizer.load(tmp_path / "run"),
    )
    for people in (1, 2, 4):
        x, score = map(
            np.stack, zip(*(raising_hand("left", seed, 30) for seed in range(people)), strict=True)
        )
        score[:, 5:9] = score[-1, :, 3] = 0
        x[0, 12, 6] = np.nan
        expected = recognizer.predict(SkeletonData(torch.tensor(x), torch.tensor(score))).probabilities
        (found,) = session.run(None, {"keypoints": x[None], "scores": score[None]})
        np.testing.assert_allclose(found[0], expected, atol=1e-4)
        (found,) = session.run(None, {"keypoints": x[None]})
        np.testing.assert_allclose(found[0], recognizer.predict(x).probabilities, atol=1e-4)
    assert [item.name for item in session.get_inputs()] == ["keypoints", "scores"]
