"""Each format gives back what was written into it."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stc_geometric import Skeleton
from stc_geometric.errors import InputError
from stc_geometric.io import inspect, read
from tests.io import writers as w
from tests.io.formats import FORMATS, assert_same_people, scene


@pytest.mark.parametrize("name", FORMATS)
@given(frames=st.integers(1, 14), seed=st.integers(0, 99), gap=st.booleans())
def test_round_trip(tmp_path_factory, name, frames, seed, gap):
    form = FORMATS[name]
    x = scene(form.people, frames, form.joints, form.channels, seed)
    if gap and frames > 2:
        x[:, frames // 2] = 0
    clip = read(form.write(tmp_path_factory.mktemp("clip") / "clip", x), form.skeleton_argument)
    assert (clip.format, clip.skeleton.name) == (name.split("-")[0], form.layout)
    assert_same_people(clip.x, x)
    assert (clip.score is not None) == form.scored
    if form.scored:
        np.testing.assert_allclose(clip.score, 0.9 * clip.x.any(-1), rtol=1e-6)


@pytest.mark.parametrize("key", ["pose_keypoints", "body_parts"])
def test_openpose_old_keys(tmp_path, key):
    x = scene(1, 3, 18)
    assert_same_people(read(w.write_openpose(tmp_path, x, key=key)).x, x)


def test_openpose_missing_joint_is_told_by_its_score(tmp_path):
    x, score = scene(1, 3, 18), np.full((1, 3, 18), 0.5)
    x[0, 1, 4], score[0, 1, 4] = -1, 0  # --keypoint_scale 4
    assert read(w.write_openpose(tmp_path, x, score)).x[0, 1, 4].tolist() == [0, 0]


def test_openpose_empty_ends_and_lost_files_stay_gaps(tmp_path):
    x = scene(1, 6, 25)
    x[:, [0, 3, 5]] = 0
    w.write_openpose(tmp_path, x, video="take_2_cam1")
    (tmp_path / "take_2_cam1_000000000003_keypoints.json").unlink()
    assert_same_people(read(tmp_path).x, x)


def test_openpose_3d(tmp_path):
    pose = w.person(1)[0]
    person = {"pose_keypoints_2d": [1] * 75, "pose_keypoints_3d": w.flat(pose, np.ones(25))}
    assert_same_people(read(w.write_json(tmp_path / "a.json", {"people": [person]})).x, pose[None, None])


def test_clip_with_nobody_takes_any_layout(tmp_path):
    w.write_openpose(tmp_path, np.zeros((1, 4, 25, 2)))
    assert inspect(tmp_path)["people"] == 0
    assert read(tmp_path, "coco17").x.shape == (1, 4, 17, 2)


def test_alphapose_tracker_is_trusted_over_position(tmp_path):
    x = scene(2, 6, 17)
    x[:, 3:] = x[::-1, 3:].copy()
    assert_same_people(read(w.write_alphapose(tmp_path / "a.json", x, tracked=True)).x, x)


def test_alphapose_integer_ids_nested_idx_and_scores_above_one(tmp_path):
    x = scene(2, 3, 26)
    entries = [
        {"image_id": 90 + t, "keypoints": w.flat(x[m, t], np.full(26, 1.07)), "idx": [[0.0], [0.0]]}
        for t in range(3)
        for m in range(2)
    ]
    clip = read(w.write_json(tmp_path / "a.json", entries))
    assert_same_people(clip.x, x)
    assert clip.score.max() == pytest.approx(1.07)


def test_alphapose_stills_are_announced(tmp_path, caplog):
    x = scene(1, 2, 17)
    entries = [
        {"image_id": n, "keypoints": w.flat(p, np.ones(17))}
        for n, p in zip(["a7.png", "b900.png"], x[0], strict=True)
    ]
    assert_same_people(read(w.write_json(tmp_path / "a.json", entries)).x, x)
    assert "not numbered as one sequence" in caplog.text


@pytest.mark.parametrize(("outer", "inner"), [("people", "pose_keypoints_2d"), ("bodies", "joints")])
@pytest.mark.parametrize("neck", [[50, 40], [50, 5]], ids=["coco", "halpe"])
def test_alphapose_keyed_by_image(tmp_path, outer, inner, neck):
    pose = np.full((18, 2), 60.0)
    pose[[0, 1, 2, 5]] = [50, 20], neck, [40, 40], [60, 40]
    document = {f"{t}.jpg": {outer: [{inner: w.flat(pose, np.ones(18))}]} for t in (10, 2)}
    clip = read(w.write_json(tmp_path / "a.json", document))
    assert (clip.format, clip.skeleton.name, clip.num_frames) == ("alphapose", "openpose18", 9)
    assert clip.x[0, 0, 1].tolist() == [50, 40]


def test_mmpose_names_its_own_layout(tmp_path):
    x = scene(1, 1, 3)
    meta = {"keypoint_id2name": {"0": "beak", "1": "wing", "2": "tail"}, "skeleton_links": [[0, 1], [1, 2]]}
    document = {"meta_info": meta, "instance_info": w.mmpose_frames(x)[0]["instances"]}
    clip = read(w.write_json(tmp_path / "a.json", document))
    assert clip.skeleton == Skeleton(["beak", "wing", "tail"], [(0, 1), (1, 2)])
    assert_same_people(clip.x, x)


def test_mmpose_pose_without_a_detection_is_dropped(tmp_path):
    x = scene(1, 3, 17)
    frames = w.mmpose_frames(x)
    frames[1]["instances"][0].update(bbox=[[0, 0, 640, 480]], bbox_score=1.0, keypoint_scores=[0.1] * 17)
    x[:, 1] = 0
    assert_same_people(read(w.write_json(tmp_path / "a.json", frames)).x, x)


def test_mmpose_whole_body_is_one_tree_that_starts_with_coco(tmp_path):
    x = scene(2, 3, 133)
    path = w.write_json(tmp_path / "a.json", w.mmpose_frames(x))
    assert len(read(path).skeleton.edges) == 132
    assert_same_people(read(path, "coco17").x, x[:, :, :17])


def test_mmpose_guess_yields_to_the_users_own_skeleton(tmp_path):
    animal = Skeleton([f"part{j}" for j in range(17)], [(0, 1)])
    assert (
        read(w.write_json(tmp_path / "a.json", w.mmpose_frames(scene(1, 2, 17))), animal).skeleton == animal
    )


@pytest.mark.parametrize("confidence", [False, True])
def test_yolo_track_ids_beat_position(tmp_path, confidence):
    x = scene(2, 12, 17)
    x[:, 6:] = x[::-1, 6:].copy()
    assert_same_people(read(w.write_yolo(tmp_path, x, confidence=confidence, tracked=True)).x, x)


def test_yolo_frames_without_ids_and_a_second_run(tmp_path):
    x = scene(2, 12, 17)
    w.write_yolo(tmp_path, x, confidence=True, tracked=True)
    w.write_yolo(tmp_path, x[:, :3], confidence=True)
    for path in tmp_path.iterdir():
        path.write_text(path.read_text() * 2)
    assert_same_people(read(tmp_path).x, x)


def test_yolo_zeroed_joint_with_a_score_is_missing(tmp_path):
    x = scene(1, 2, 17)
    x[0, 0, 3] = 0
    assert read(w.write_yolo(tmp_path, x, np.full((1, 2, 17), 0.4))).score[0, 0, 3] == 0


def test_yolo_model_without_scores(tmp_path):
    x = scene(1, 1, 17)
    clip = read(
        w.write_text(
            tmp_path / "a_1.txt", "0 .5 .5 .1 .1 ".replace(" .", " 0.") + " ".join(map(str, x.ravel()))
        )
    )
    assert clip.score is None
    assert_same_people(clip.x, x)


JOINED = {
    "objects": lambda frames: json.dumps([{"frame": t, "people_found": f} for t, f in enumerate(frames)]),
    "flat": lambda frames: json.dumps([{"frame": t, **p} for t, f in enumerate(frames) for p in f]),
    "strings": lambda frames: json.dumps([json.dumps(frame) for frame in frames]),
    "keyed": lambda frames: json.dumps({f"frame_{t}": f for t, f in enumerate(frames)}, sort_keys=True),
    "wrapped": lambda frames: json.dumps({"fps": 30, "frames": frames}),
    "lines": lambda frames: "\n".join(map(json.dumps, frames)),
}


@pytest.mark.parametrize("join", JOINED)
def test_yolo_json_however_the_frames_are_joined(tmp_path, join):
    x = scene(2, 12, 17)
    x[:, 4] = 0
    assert_same_people(read(w.write_text(tmp_path / "a.json", JOINED[join](w.yolo_frames(x)))).x, x)


@pytest.mark.parametrize("frames", [w.yolo_frames, lambda x: [f["instances"] for f in w.mmpose_frames(x)]])
def test_a_json_file_per_frame(tmp_path, frames):
    x = scene(2, 12, 17)
    x[:, 0] = 0
    for t, frame in enumerate(frames(x)):
        w.write_json(tmp_path / f"frame{t}.json", frame)
    assert_same_people(read(tmp_path).x, x)


def test_named_joints_in_any_order_with_some_left_out(tmp_path):
    x = scene(1, 3, 33)
    names = Skeleton.named("mediapipe33").joints
    frames = [
        {n.upper(): {"x": a, "y": b} for n, (a, b) in sorted(zip(names, p, strict=True))}
        for p in x[0].tolist()
    ]
    del frames[0]["NOSE"]
    frames[1]["LEFT_HIP"]["x"] = float("nan")
    x[0, 0, 0] = x[0, 1, 23] = 0
    assert_same_people(read(w.write_json(tmp_path / "a.json", frames)).x, x)


def test_mediapipe_tasks_with_several_poses_and_no_visibility(tmp_path):
    x = scene(2, 3, 33, 3)
    frames = [
        {
            "pose_landmarks": [
                [{"x": a, "y": b, "z": c, "visibility": 0} for a, b, c in p] for _, p, _ in people
            ]
        }
        for people in w.detections(x, shuffle=True)
    ]
    assert_same_people(read(w.write_json(tmp_path / "a.json", frames)).x, x)


def test_bare_lists_with_an_empty_frame(tmp_path):
    x = scene(1, 3, 17)
    x[0, 1] = 0
    path = w.write_json(tmp_path / "a.json", [{"keypoints": p.tolist() if p.any() else []} for p in x[0]])
    assert_same_people(read(path, "coco17").x, x)


@pytest.mark.parametrize("shape", [(6, 1, 1, 17, 3), (6, 1, 17, 3)])
def test_raw_movenet_has_y_first(tmp_path, shape):
    raw = np.random.default_rng(0).uniform(0.1, 1, shape)
    np.save(tmp_path / "a.npy", raw)
    for path in (tmp_path / "a.npy", w.write_json(tmp_path / "a.json", raw.tolist())):
        assert_same_people(read(path).x, raw.reshape(1, 6, 17, 3)[..., [1, 0]])


def test_raw_movenet_multipose_drops_unused_slots(tmp_path):
    x, raw = scene(2, 4, 17) / 1000, np.full((4, 1, 6, 56), 0.05)
    for m, slot in enumerate((4, 1)):
        raw[:, 0, slot, :51] = np.dstack([x[m, ..., ::-1], np.ones((4, 17))]).reshape(4, 51)
        raw[:, 0, slot, 55] = 0.8
    np.save(tmp_path / "a.npy", raw)
    assert_same_people(read(tmp_path / "a.npy").x, x)


@pytest.mark.parametrize(
    ("layout", "reach", "third", "is_score"),
    [
        ("coco17", 640, (0.1, 1.07), True),
        ("coco17", 1, (0.1, 1), True),
        ("coco17", 1, (-1, 1), False),
        ("coco17", 1, (2, 4), False),
        ("coco17", 640, (100, 900), False),
        ("coco17", 640, (0, 0), False),
        ("mediapipe33", 640, (0.1, 1), True),
        ("mediapipe33", 1, (0.1, 1), False),
        ("ntu25", 1, (0.1, 1), False),
    ],
)
def test_third_channel_of_an_array(tmp_path, layout, reach, third, is_score):
    rng, joints = np.random.default_rng(0), Skeleton.named(layout).num_joints
    array = np.dstack([rng.uniform(0, reach, (5, joints, 2)), rng.uniform(*third, (5, joints))])
    np.save(tmp_path / "a.npy", array)
    clip = read(tmp_path / "a.npy", layout)
    assert (clip.score is not None) == is_score
    assert_same_people(clip.x, array[None, ..., : 3 - is_score])


def test_array_with_four_channels_and_nan(tmp_path):
    array = np.ones((2, 33, 4), ">f2")
    array[0, 0, 1], array[1, 1, 3] = np.nan, 0
    np.save(tmp_path / "a.npy", array)
    clip = read(tmp_path / "a.npy", "mediapipe33")
    assert clip.x.sum() == 3 * 64 and clip.score.sum() == 64


def test_array_needs_its_layout_named(tmp_path, caplog):
    np.save(tmp_path / "a.npy", np.ones((3, 9, 25, 2)))
    with pytest.raises(InputError, match=r"a\.npy.*--skeleton.*ntu25 or body25"):
        read(tmp_path / "a.npy")
    with pytest.raises(InputError, match=r"expected 17 joints.*found 25"):
        read(tmp_path / "a.npy", "coco17")
    with pytest.raises(InputError, match=r"\[C, T, V, M\]"):
        read(tmp_path / "a.npy", "ntu25")
    assert inspect(tmp_path / "a.npy")["skeleton"] is None
    assert "--skeleton" in caplog.text


def test_mediapipe_file_per_frame(tmp_path):
    x = scene(1, 12, 33)
    for t, pose in enumerate(x[0].tolist()):
        w.write_json(tmp_path / f"frame_{t}.json", {"landmarks": [{"x": a, "y": b} for a, b in pose]})
    assert_same_people(read(tmp_path).x, x)
