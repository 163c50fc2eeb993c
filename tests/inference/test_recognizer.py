"""What a recognizer takes, refuses and returns."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

from stc_geometric import InputError, Recognizer, SkeletonData
from stc_geometric.facts import Facts
from stc_geometric.inference import Stream, timeline
from stc_geometric.io import find_clips, read
from stc_geometric.reading import Reading
from stc_geometric.training import Settings, train
from tests.samples import raising_hand, write_hands


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    """A 2D model of coco17 clips with scores."""
    folder = tmp_path_factory.mktemp("flat")
    train(
        Settings(
            "folder", write_hands(folder / "data"), folder / "run", epochs=1, width=4, frames=8, batch_size=64
        )
    )
    return Recognizer.load(folder / "run")


@pytest.fixture(scope="module")
def clip(actions):
    return read(find_clips(actions / "test")[0])


@pytest.mark.parametrize("marker", [-1, 9999])
def test_markers_in_arrays_are_missing_joints(flat, marker):
    x, score = raising_hand("left", 0)
    score[3:6, 9] = score[:, 2] = score[-1] = 0
    expected = flat.predict(np.dstack([x, score])).probabilities
    x[score == 0] = marker
    for array in (x, np.dstack([x, np.where(score == 0, marker, score)]), np.dstack([x, score + 0.01])):
        torch.testing.assert_close(flat.predict(array).probabilities, expected)
    for frames in (x, np.dstack([x, score])):
        *_, last, nobody = map(Stream(flat, window=20, every=18).push, frames)
        torch.testing.assert_close(last.probabilities, expected)
        assert nobody is None
    with pytest.raises(InputError, match="nobody"):
        flat.predict(np.full_like(x, marker))


def test_a_slot_of_markers_does_not_displace_a_person(flat):
    x = raising_hand("left", 0)[0]
    padded = np.stack([np.full_like(x, -1), x])
    torch.testing.assert_close(flat.predict(padded).probabilities, flat.predict(x).probabilities)


def test_a_2d_model_takes_the_x_and_y_of_a_3d_picture(flat, tmp_path):
    points = torch.rand(1, 12, 33, 3) - torch.tensor([0, 0, 0.5])
    frames = [
        {"keypoints": [dict(zip("xyz", joint, strict=True), visibility=0.9) for joint in frame]}
        for frame in points[0].tolist()
    ]
    (tmp_path / "clip.json").write_text(json.dumps(frames))
    expected = flat.predict(points[..., :2], "mediapipe33").probabilities
    torch.testing.assert_close(flat.predict(tmp_path / "clip.json").probabilities, expected)
    torch.testing.assert_close(flat.predict(points, "mediapipe33").probabilities, expected)
    with pytest.raises(InputError, match="in 3D space"):
        flat.predict(SkeletonData(points, skeleton="mediapipe33", facts=Facts(units="world")))


def test_a_3d_model_refuses_another_kind_of_space(run, clip):
    for facts, cause in (
        (Facts(units="fractions"), "picture"),
        (Facts(units="world", up=2), "vertical axis is z"),
    ):
        with pytest.raises(InputError, match=cause):
            Recognizer.load(run).predict(SkeletonData(clip.x, facts=facts))


def test_several_labelled_actions_are_not_one_clip(run, clip):
    recognizer = Recognizer.load(run)
    recording = SkeletonData(clip.x, facts=Facts(spans=((0, 9, "bow"), (9, 20, "kick"))))
    for method in (recognizer.predict, recognizer.predict_people, recognizer.embed):
        with pytest.raises(InputError, match="2 actions"):
            method(recording)
    assert timeline(recognizer, recording, person=0)[-1].end == clip.num_frames


def test_a_table_of_several_clips_is_not_one_clip(flat, tmp_path):
    header = ",".join(["class", *(f"{joint}_{axis}" for joint in flat.skeleton.joints for axis in "xy")])
    rows = [
        ",".join([side, *map(str, frame.flatten())])
        for side in ("left", "right")
        for frame in raising_hand(side, 0)[0]
    ]
    (tmp_path / "table.csv").write_text("\n".join([header, *rows]))
    with pytest.raises(InputError, match=r"table.csv: it holds \d+ clips"):
        flat.predict(tmp_path / "table.csv")
    (tmp_path / "left.csv").write_text("\n".join([header, *rows[:20]]))
    expected = flat.predict(raising_hand("left", 0)[0]).probabilities
    torch.testing.assert_close(flat.predict(tmp_path / "left.csv").probabilities, expected)


def test_an_embedding_is_what_the_classifier_sees(run, clip):
    recognizer = Recognizer.load(run)
    features = recognizer.embed(clip)
    logits = recognizer.file.members[0].model.head(features)
    torch.testing.assert_close(logits.softmax(0), recognizer.predict(clip).probabilities)
    pair = Recognizer(recognizer.file.joined([recognizer.file]))
    torch.testing.assert_close(pair.embed(clip), features.repeat(2))


def test_windows_last_as_long_at_any_frame_rate(run, clip):
    file = replace(Recognizer.load(run).file, clip_frames=8, facts=Facts(fps=15))
    recognizer, doubled = Recognizer(file), Recognizer(file, reading=Reading(fps=30))
    expected = timeline(doubled, clip.x, window=16)
    assert (
        timeline(recognizer, SkeletonData(clip.x, facts=Facts(fps=30)))
        == expected
        == timeline(doubled, clip.x)
    )
    stream = Stream(recognizer, every=19, fps=30)
    *_, last = (stream.push(frame) for frame in clip.x[0, :20])
    torch.testing.assert_close(last.probabilities, recognizer.predict(clip.x[0, 4:20]).probabilities)


def test_prediction_is_in_true_float32_and_leaves_the_callers_switches(run, clip, request):
    file, seen = Recognizer.load(run).file, []
    switches = (torch.backends.cudnn.conv, torch.backends.cuda.matmul)
    for switch in switches:
        request.addfinalizer(partial(setattr, switch, "fp32_precision", switch.fp32_precision))
        switch.fp32_precision = "tf32"
    file.members[0].model.head.register_forward_hook(
        lambda _, __, logits: seen.append((logits.dtype, *(switch.fp32_precision for switch in switches)))
    )
    with torch.autocast("cpu", torch.bfloat16):
        Recognizer(file).predict(clip)
    assert seen == [(torch.float32, "ieee", "ieee")]
    assert [switch.fp32_precision for switch in switches] == ["tf32", "tf32"]
