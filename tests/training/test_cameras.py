"""What the default recipe's network receives when the camera or the estimator changes."""

from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from benchmarks.cameras import CHANGES, PICTURE_CHANGES, speed
from stc_geometric import InputError, SkeletonData
from stc_geometric import transforms as T
from stc_geometric.data import Clips
from stc_geometric.datasets import SBUKinect, SkeletonFolder
from stc_geometric.io import read
from stc_geometric.training import Settings, make_recipe
from stc_geometric.training.preprocessing import make_pipelines
from tests.samples import write_hands


def folder_of(path, classes, skeleton="ucla20"):
    for name, clips in classes.items():
        (path / name).mkdir(parents=True)
        for index, x in enumerate(clips):
            np.save(path / name / f"{index}.npy", np.asarray(x, np.float32))
    return SkeletonFolder(path, skeleton=skeleton)


def fitted(dataset, **options):
    settings = Settings("folder", Path(), Path(), **options)
    recipe = make_recipe(settings, dataset)
    return recipe, make_pipelines(settings, recipe, dataset)


def distance(pipeline, first, second):
    """Between what the network receives of two clips, in body sizes."""
    return float((pipeline(first).x - pipeline(second).x).square().mean().sqrt())


@pytest.fixture(scope="module")
def figures(actions):
    clips = SkeletonFolder(actions, "train")
    return {name: [clip.x[0] for clip in clips if clip.y == k] for k, name in enumerate(clips.classes)}


@pytest.fixture(scope="module")
def pictures(figures, tmp_path_factory):
    pixels = {
        name: [x[..., :2] * torch.tensor([200, -200]) + 500 for x in figures[name]]
        for name in ("bow", "clap", "jump", "squat")
    }
    dataset = folder_of(tmp_path_factory.mktemp("pictures"), pixels)
    return dataset, fitted(dataset)[1].test


EXACT = [
    "units 1,000 times as small",
    "without confidences",
    "random confidences",
    "mirrored",
    *PICTURE_CHANGES,
]


@pytest.mark.parametrize("name", [*PICTURE_CHANGES, *CHANGES])
def test_a_change_of_camera_barely_reaches_the_network(pictures, name):
    dataset, pipeline = pictures
    # A symmetric figure may be shown from either side, which is all one to a network that trained on both.
    sideless = pipeline if name in EXACT else T.Pipeline(pipeline.steps[:-1])
    distances = []
    for clip in dataset[::3]:
        x, score = Clips.of(clip.x, torch.rand(clip.x.shape[:3]) + 0.01)
        changed = (PICTURE_CHANGES | CHANGES)[name](x, score, dataset.skeleton)
        distances.append(distance(sideless, SkeletonData(x, score), SkeletonData(*changed)))
    assert max(distances) < (1e-4 if name in EXACT else 0.2)


def test_repeats_are_found_after_a_wait_and_in_any_number(pictures):
    dataset, pipeline = pictures
    pipeline, x = T.Pipeline(pipeline.steps[:-1]), dataset[16].x
    for longer in (x.repeat(1, 2, 1, 1), x.repeat(1, 7, 1, 1), x.repeat(1, 20, 1, 1)):
        assert distance(pipeline, SkeletonData(x), SkeletonData(longer)) < 0.1
    waiting = torch.cat([x[:, :1].expand_as(x), x.repeat(1, 7, 1, 1)], 1)
    assert distance(pipeline, SkeletonData(x), SkeletonData(waiting)) < 0.1


@pytest.mark.parametrize("frames", [slice(4), slice(-4, None)], ids=["start", "end"])
def test_an_action_at_either_end_of_a_clip_reaches_the_network(pictures, frames):
    """A central crop scores higher on trimmed clips, and would hide these."""
    dataset, pipeline = pictures
    still = dataset[0].x[:, :1].repeat(1, 80, 1, 1)
    moved = still.clone()
    moved[:, frames, 4:8] += torch.arange(20.0, 100, 20)[:, None, None]
    assert distance(T.Pipeline(pipeline.steps[:-1]), SkeletonData(still), SkeletonData(moved)) > 0.02


def test_classes_that_differ_by_their_beat_are_not_cut(tmp_path):
    body, time = torch.rand(20, 2) + 1, torch.arange(60)[:, None, None] / 60
    beats = {
        str(beat): [body + 0.3 * torch.sin(2 * torch.pi * (beat * time + phase)) for phase in torch.rand(5)]
        for beat in (2, 6)
    }
    dataset = folder_of(tmp_path, beats)
    pipeline = fitted(dataset, mirror=False)[1].test
    for clip in dataset:
        for frames in (60, 120):
            heights = pipeline(SkeletonData(*speed(*Clips.of(clip.x), frames))).x[0, :, 0, 1]
            assert torch.fft.rfft(heights - heights.mean()).abs().argmax() == int(dataset.classes[clip.y])


@pytest.mark.parametrize("channels", [2, 3])
@pytest.mark.parametrize("axes", [[0, 1, 2], [0, 2, 1]])
def test_lying_and_leaning_stay_apart_from_standing(figures, tmp_path, channels, axes):
    def turned(degrees):
        turn = torch.tensor(Rotation.from_euler("z", degrees, degrees=True).as_matrix()).float()
        return [(x @ turn.T)[..., axes if channels == 3 else [0, 1]] for x in figures["clap"]]

    classes = {"standing": turned(0), "leaning": turned(30), "lying": turned(90)}
    pipeline = fitted(folder_of(tmp_path, classes))[1].test
    standing, leaning, lying = (SkeletonData(clips[0][None]) for clips in classes.values())
    for pair in ((standing, leaning), (standing, lying), (leaning, lying)):
        assert distance(pipeline, *pair) > 0.2


def test_a_lean_survives_in_mediapipe_clips(shared_data, tmp_path):
    source = shared_data / "formats" / "mediapipe" / "wrong87.json"
    for name in ("a", "b"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "clip.json").write_bytes(source.read_bytes())
    dataset, clip = SkeletonFolder(tmp_path), read(source)
    turn = torch.tensor(Rotation.from_euler("z", 30, degrees=True).as_matrix()).float()
    recipe, pipelines = fitted(dataset)
    assert not recipe.align
    assert distance(pipelines.test, clip, SkeletonData(clip.x @ turn.T, clip.score)) > 0.2
    pixels = SkeletonData(clip.x * torch.tensor([1920, 1080, 1]), clip.score)
    assert distance(pipelines.test, clip, pixels) < 1e-3
    with pytest.raises(InputError, match="picture"):
        fitted(dataset, align=True)


def test_sbu_is_turned_in_millimetres(unpacked):
    dataset = SBUKinect(unpacked("sbu"))
    pipeline, clip = fitted(dataset, mirror=False, align=True)[1].test, dataset[0]
    lengths = torch.tensor([2560, 1920, 1280])
    turn = torch.tensor(Rotation.from_euler("y", 50, degrees=True).as_matrix()).float()
    assert distance(pipeline, clip, SkeletonData((clip.x * lengths) @ turn.T / lengths)) < 0.02


@pytest.mark.parametrize("count", [1, 2, 4, 10])
def test_left_and_right_hands_are_not_mirrored(tmp_path, count):
    assert not fitted(SkeletonFolder(write_hands(tmp_path, (count, count))))[0].mirror


@pytest.mark.parametrize("channels", [2, 3])
@pytest.mark.parametrize("turns", [False, True])
def test_walking_left_and_right_are_not_mirrored(figures, tmp_path, channels, turns):
    def walk(x, sign):
        x = x[..., [2, 1, 0]] * torch.tensor([sign, 1, -sign]) if turns else x
        return (x + torch.linspace(0, sign, len(x))[:, None, None] * torch.eye(3)[0])[..., :channels]

    classes = {
        "a": [walk(x, 1) for x in figures["clap"][:4]],
        "b": [walk(x, -1) for x in figures["clap"][4:]],
        "c": figures["squat"] if channels == 3 else [x[..., :2] for x in figures["squat"]],
    }
    assert not fitted(folder_of(tmp_path, classes))[0].mirror


@pytest.mark.parametrize(("channels", "count"), [(3, 99), (3, 4), (2, 99), (2, 6)])
def test_real_left_and_right_punches_are_not_mirrored(unpacked, tmp_path, channels, count):
    classes = {"left_punch": [], "right_punch": []}
    for path in sorted(unpacked("precog").glob("**/train/*.csv")):
        rows = [line.split(",") for line in path.read_text().splitlines()[1:]]
        for label, run in groupby(rows, lambda row: row[1]):
            if label in classes:
                values = [[float(cell or "nan") for cell in row[2:]] for row in run]
                classes[label].append(np.reshape(values, (-1, 20, 3))[..., :channels])
    unnamed = {str(number): clips[:count] for number, clips in enumerate(classes.values())}
    assert not fitted(folder_of(tmp_path, unnamed))[0].mirror


def test_real_push_ups_are_mirrored(unpacked):
    assert fitted(SkeletonFolder(unpacked("pushups-movenet") / "movenet", "train"))[0].mirror


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_one_clip_without_scores_changes_nothing_for_the_others(tmp_path, recipe):
    whole = SkeletonFolder(write_hands(tmp_path / "whole", (2, 2)))
    np.save(write_hands(tmp_path / "mixed", (2, 2)) / "left hand" / "bare.npy", whole[0].x.numpy())
    mixed = SkeletonFolder(tmp_path / "mixed", skeleton="coco17")
    first, second = (fitted(dataset, recipe=recipe)[1].test for dataset in (whole, mixed))
    trained = second.apply(mixed.padded([0])).x[0]
    torch.testing.assert_close(trained, first(whole[0]).x)
