import csv
import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from stc_geometric.inference import Recognizer
from stc_geometric.io import read
from tests.io.writers import person, write_rows, write_ucla


def test_predict_needs_only_the_model_file_and_gives_the_answer_of_evaluation(stc, run, actions, tmp_path):
    model = shutil.copy(run / "model.safetensors", tmp_path / "alone.safetensors")
    lines = {line["file"]: line for line in stc("predict", model, actions / "test", "--json").json_lines}
    scores = np.load(run / "scores.npz")
    assert len(lines) == len(scores["logits"])
    for name, logits in zip(scores["sample_ids"], scores["logits"], strict=True):
        line = lines[str(actions / name)]
        assert line["label"] == scores["classes"][logits.argmax()]
        assert line["probability"] == pytest.approx(float(torch.tensor(logits).softmax(0).max()), abs=1e-6)


def test_bad_files_are_named_and_the_others_still_labelled(stc, run, actions, tmp_path):
    good = next((actions / "test" / "bow").iterdir())
    (tmp_path / "cut.json").write_bytes(good.read_bytes()[:200])
    np.save(tmp_path / "nobody.npy", np.zeros((5, 20, 3)))
    np.save(tmp_path / "flat.npy", person(5, 20, 2))
    names = ("cut.json", "nobody.npy", "flat.npy", "absent.json")
    result = stc("predict", run, *(tmp_path / name for name in names), good, "--json")
    assert result.status == 1
    assert [line["file"] for line in result.json_lines] == [str(good)]
    for name, line in zip(names, result.err.splitlines(), strict=True):
        assert line.startswith(f"error: {tmp_path / name}: ")
    assert "nobody is in it" in result.err


def test_people_are_labelled_separately_or_ranked_with_a_notice(stc, run, actions, tmp_path):
    files = [next((actions / "test" / name).iterdir()) for name in ("squat", "wave")]
    clips = [read(file).x[0] for file in files]
    np.save(tmp_path / "two.npy", torch.nn.utils.rnn.pad_sequence(clips, batch_first=True).numpy())
    alone = stc("predict", run, *files, "--json").json_lines
    each = stc("predict", run, tmp_path / "two.npy", "--per-person", "--json").json_lines
    assert [(line["person"], line["label"]) for line in each] == [
        (i, a["label"]) for i, a in enumerate(alone)
    ]
    together = stc("predict", run, tmp_path / "two.npy", "--json")
    assert "2 people, but the model takes 1" in together.err
    assert together.json["probability"] == pytest.approx(
        alone[len(clips[1]) > len(clips[0])]["probability"], abs=1e-5
    )


def test_a_timeline_is_written_as_json_csv_and_picture(stc, run, actions, tmp_path):
    x = read(next((actions / "test" / "jump").iterdir())).x[0]
    np.save(tmp_path / "long.npy", torch.cat([x, torch.zeros(40, 20, 3), x]).numpy())
    outs = [tmp_path / f"spans.{suffix}" for suffix in ("json", "csv", "png")]
    spans = stc("timeline", run, tmp_path / "long.npy", "--json", "--out", *outs).json_lines
    assert {"start": len(x), "end": len(x) + 40, "label": None, "probability": None} in spans
    assert json.loads(outs[0].read_text()) == spans
    assert [int(row["end"]) for row in csv.DictReader(outs[1].read_text().splitlines())] == [
        s["end"] for s in spans
    ]
    assert Image.open(outs[2]).width > 500


def test_inspect(stc, tmp_path):
    facts = stc("inspect", write_ucla(tmp_path / "clip.json", person(7, 20)), "--json").json
    assert facts == {
        "format": "ucla",
        "skeleton": "ucla20",
        "people": 1,
        "frames": 7,
        "joints": 20,
        "channels": 3,
    }


def test_pictures_are_written(stc, run, actions, tmp_path):
    clip = next((actions / "test" / "wave").iterdir())
    assert stc("plot", run, clip, "--out", tmp_path / "still.png").status == 0
    assert stc("plot", run, clip, "--out", tmp_path / "moving.gif", "--block", 6).status == 0
    assert stc("plot-kernels", "ntu25", "--out", tmp_path / "kernels.png").status == 0
    assert Image.open(tmp_path / "moving.gif").n_frames == 6
    for name in ("still.png", "kernels.png"):
        assert len(Image.open(tmp_path / name).getcolors(10**6)) > 100
    assert "ends in .png" in stc("plot", run, clip, "--out", tmp_path / "still.mp4").err


def test_size_is_within_three_percent_of_the_papers_parameters(stc):
    rows = stc("size", "--json").json_lines
    assert [row["paper_parameters"] for row in rows[:3]] == [1.46e6, 1.78e6, 2.09e6]
    assert all(row["parameters"] == pytest.approx(row["paper_parameters"], rel=0.03) for row in rows)


def write_labelled(path, files):
    """One table of the clips, each with its folder's name as its class."""
    clips = [read(file) for file in files]
    header = ["video", "class", *(f"{joint}_{axis}" for joint in clips[0].skeleton.joints for axis in "xyz")]
    rows = [
        [f"v{number}", file.parent.name, *pose]
        for number, (file, clip) in enumerate(zip(files, clips, strict=True))
        for pose in clip.x[0].flatten(1).tolist()
    ]
    return write_rows(path, [header, *rows])


def test_each_clip_of_a_table_gets_its_own_result(stc, run, actions, tmp_path):
    files = [next((actions / "test" / name).iterdir()) for name in ("squat", "wave")]
    table = write_labelled(tmp_path / "poses.csv", files)
    alone, together = (stc("predict", run, *paths, "--json").json_lines for paths in (files, [table]))
    assert [(line["clip"], line["label"]) for line in together] == [
        (f"v{n}", a["label"]) for n, a in enumerate(alone)
    ]
    shown = stc("inspect", table).out
    assert (
        "mapping: --clip-column video --label-column class" in shown
        and "labels: squat (1), wave (1)" in shown
    )
    assert "no column 'kind' for --label-column" in stc("inspect", table, "--label-column", "kind").err


def test_a_clip_that_memory_cannot_hold_does_not_stop_the_others(stc, run, actions, tmp_path, monkeypatch):
    np.save(tmp_path / "long.npy", person(333, 20))
    good = next((actions / "test" / "bow").iterdir())
    predict = Recognizer.predict_prepared

    def limited(self, clips):
        if any(clip.num_frames == 333 for clip in clips):
            raise RuntimeError("DefaultCPUAllocator: can't allocate memory")
        return predict(self, clips)

    monkeypatch.setattr(Recognizer, "predict_prepared", limited)
    result = stc("predict", run, good, tmp_path / "long.npy", good, "--json")
    assert result.status == 1 and len(result.json_lines) == 2
    assert "long.npy: there is not enough memory" in result.err
