import json

import numpy as np
import pytest

from stc_geometric.io import find_clips, inspect, read

SAMPLES = {
    "alphapose/coco17_stills": ("alphapose", "coco17", 3, 13, 17, 2),
    "alphapose/halpe26": ("alphapose", "halpe26", 2, 60, 26, 2),
    "deeplabcut/multi_animal.csv": ("deeplabcut", "custom", 2, 60, 14, 2),
    "deeplabcut/single_animal.csv": ("deeplabcut", "custom", 1, 60, 14, 2),
    "kinetics_skeleton": ("kinetics", "openpose18", 3, 189, 18, 2),
    "mediapipe/pose_landmarks_long.csv": ("mediapipe", "mediapipe33", 1, 31, 33, 2),
    "mediapipe/pose_landmarks_wide.csv": ("mediapipe", "mediapipe33", 1, 60, 33, 3),
    "mediapipe/wrong87.json": ("mediapipe", "mediapipe33", 1, 29, 33, 3),
    "mmpose/inferencer_wholebody.json": ("mmpose", "custom", 2, 30, 133, 2),
    "mmpose/results_demo.json": ("mmpose", "h36m17", 17, 5, 17, 3),
    "movenet": ("movenet", "coco17", 1, 29, 17, 2),
    "openpose/body25": ("openpose", "body25", 3, 60, 25, 2),
    "openpose/coco18": ("openpose", "openpose18", 1, 40, 18, 2),
    "sbu": ("sbu", "sbu15", 2, 45, 15, 3),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_sample(shared_data, name):
    assert tuple(inspect(shared_data / "formats" / name).values())[:6] == SAMPLES[name]


def test_all_samples_are_found(shared_data):
    assert len(find_clips(shared_data / "formats")) == len(SAMPLES)


def test_people_who_swap_places_in_the_file_keep_their_slots(shared_data):
    middle = read(shared_data / "formats/mmpose/inferencer_wholebody.json").x[..., 0].mean(-1)
    assert (middle[0] < middle[1]).unique().numel() == 1


def test_named_movenet_is_not_swapped(shared_data):
    path = shared_data / "formats/movenet/wrong87.json"
    expected = [[[j["x"], j["y"]] for j in frame["keypoints"]] for frame in json.loads(path.read_text())]
    np.testing.assert_allclose(read(path).x[0], expected)
