"""Home-made tables, records and arrays give back what was written into them."""

import json
import logging
import pickle
import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from stc_geometric import Skeleton
from stc_geometric.errors import InputError
from stc_geometric.io import documents, find_clips, inspect, read, read_bytes, read_clips, settle
from stc_geometric.reading import Reading
from tests.io import writers as w
from tests.io.formats import assert_same_people, scene

BODY = w.person(12, 33) / 4 + 0.5
HAND = w.person(12, 21, seed=1) / 4 + 0.5
HANDS = Skeleton.named("hand21").joints


def points(pose, **more):
    return [dict(zip("xyz", joint, strict=True), **more) for joint in pose.tolist()]


def table(x, **columns):
    names = [f"{axis}{joint}" for joint in range(x.shape[1]) for axis in "xyz"[: x.shape[2]]]
    return pd.concat([pd.DataFrame(columns), pd.DataFrame(x.reshape(len(x), -1), columns=names)], axis=1)


def saved(tmp_path, frame, **options):
    frame.to_csv(tmp_path / "a.csv", **{"index": False} | options)
    return tmp_path / "a.csv"


def labelled(clips):
    return [(clip.facts.spans[0][2], clip.num_frames) for clip in clips]


RECORDS = {
    "landmark": lambda x: [{"landmark": points(p)} for p in x],
    "web": lambda x: [{"poseLandmarks": points(p, visibility=0.9), "poseWorldLandmarks": points(-p)} for p in x],
    "tasks": lambda x: [{"hand_landmarks": [points(p)], "handedness": [[{"category_name": "Left"}]]} for p in x],
    "hands": lambda x: {"frames": [{"hands": [{"label": "Left", "landmarks": p.tolist()}]} for p in x]},
    "named rows": lambda x: {t: {"h1": [[n, *p[j]] for j, n in enumerate(HANDS)]} for t, p in enumerate(x.tolist())},
    "numbered rows": lambda x: [[[n, *joint] for n, joint in enumerate(p.tolist())] for p in x],
    "positions": lambda x: [[{"part": n, "position": j} for n, j in zip(HANDS, points(p), strict=True)] for p in x],
    "flat": lambda x: {"fps": 25, "keypoints": x.reshape(len(x), -1).tolist()},
    "wide": lambda x: table(x, frame=range(12)).to_dict("records"),
    "columns": lambda x: table(x).to_dict("list"),
    "long": lambda x: [{"frame": t, "id": n, **j} for t, p in enumerate(x) for n, j in enumerate(points(p))],
}  # fmt: skip


@pytest.mark.parametrize("name", RECORDS)
@pytest.mark.parametrize("piece", [documents.PIECE_BYTES, 5000])
def test_json_records(tmp_path, monkeypatch, name, piece):
    monkeypatch.setattr(documents, "PIECE_BYTES", piece)
    path = w.write_json(tmp_path / "a.json", RECORDS[name](HAND))
    assert find_clips(tmp_path) == [path]
    assert_same_people(read(path).x, HAND[None])


def test_holistic_json_with_a_hand_that_is_never_seen(tmp_path):
    frames = [
        {
            "pose_landmarks": points(b, visibility=0.5),
            "left_hand_landmarks": None,
            "rightHandLandmarks": points(h),
        }
        for b, h in zip(BODY, HAND, strict=True)
    ]
    clip = read(w.write_json(tmp_path / "a.json", frames))
    assert clip.skeleton.name == "holistic75"
    assert_same_people(clip.x, np.concatenate([BODY, 0 * HAND, HAND], 1)[None])
    assert clip.score[0, 0, [0, 33, 54]].tolist() == [0.5, 0, 1]


@pytest.mark.parametrize(
    "name", ["{side}_hand_{joint}_{axis}", "{axis}_{side}_hand_{joint}", "{side[0]}h_{axis}{joint}"]
)
def test_two_hands_in_columns(tmp_path, name):
    names = [
        name.format(side=s, joint=j, axis=a) for s in ("right", "left") for j in range(21) for a in "xyz"
    ]
    clip = read(
        saved(tmp_path, pd.DataFrame(np.concatenate([HAND, HAND + 1], 1).reshape(12, -1), columns=names))
    )
    assert clip.skeleton.name == "hands42"
    assert_same_people(clip.x, np.concatenate([HAND + 1, HAND], 1)[None])


def test_json_of_many_clips(tmp_path):
    clips = {"wave": [HAND[:9], HAND], "nod": [HAND[2:]]}
    keyed = {label: [[points(p) for p in x] for x in xs] for label, xs in clips.items()}
    listed = [{"label": label, "frames": x.tolist()} for label, xs in clips.items() for x in xs]
    for document in (keyed, listed):
        assert labelled(read_clips(w.write_json(tmp_path / "a.json", document))) == [
            ("wave", 9),
            ("wave", 12),
            ("nod", 10),
        ]


def test_large_json_is_read_in_little_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "PIECE_BYTES", 2**16)
    path = w.write_text(
        tmp_path / "a.json", "[" + ",".join([json.dumps({"landmarks": points(BODY[0])})] * 2000) + "]"
    )
    tracemalloc.start()
    try:
        assert read(path).num_frames == 2000
        assert tracemalloc.get_traced_memory()[1] < 3 * path.stat().st_size
    finally:
        tracemalloc.stop()


TIMES = {
    "frame": lambda t: 5 * t + 10,
    "time": lambda t: t / 25,
    "timestamp": lambda t: 1_700_000_000_000 + 40 * t,
    "timestamp_us": lambda t: 40_000 * t,
    "Time": lambda t: [f"00:00:{n / 25:06.3f}" for n in t],
    "datetime": lambda t: pd.Timestamp("2024-01-02 23:59:59.9") + pd.to_timedelta(40 * t, "ms"),
}


@pytest.mark.parametrize("name", TIMES)
def test_time_orders_frames_and_leaves_gaps(tmp_path, name):
    kept, expected = np.delete(np.arange(12), 6), HAND.copy()
    expected[6] = 0
    path = saved(tmp_path, table(HAND[kept], **{name: TIMES[name](kept)})[::-1])
    clip = read(path, reading=Reading(fps=125))
    assert_same_people(clip.x, expected[None])
    assert clip.facts.fps == pytest.approx(25)


@pytest.mark.parametrize(
    "times", [np.cumsum([16, 47, 31, 70, 15, 33] * 2), np.repeat([7, 8, 9], 4), [31, 29, 35, 30.5] * 3]
)
def test_an_uneven_or_coarse_clock_or_a_duration_moves_no_frame(tmp_path, times):
    assert_same_people(read(saved(tmp_path, table(HAND, time=times))).x, HAND[None])


@pytest.mark.parametrize(
    "columns",
    [
        {"video": [*"aaaabbbbcccc"]},
        {"frame": [0, 1, 2, 3] * 3},
        {"frame": [f"{n // 4}-{n % 4}" for n in range(12)]},
        {"sequence": [0] * 8 + [1] * 4, "frame": [0, 1, 2, 3] * 3},
    ],
)
def test_takes(tmp_path, columns):
    path = saved(tmp_path, table(HAND, **columns, action=["up"] * 4 + ["down"] * 8))
    clips = read_clips(path)
    assert labelled(clips) == [("up", 4), ("down", 4), ("down", 4)]
    assert len({clip.facts.video for clip in clips}) == len({clip.facts.name for clip in clips}) == 3
    assert_same_people(clips[2].x, HAND[None, 8:])
    with pytest.raises(InputError, match="holds 3 clips"):
        read(path)


def test_unlabelled_frames_are_in_no_clip(tmp_path):
    path = saved(tmp_path, table(HAND, frame=range(12), label=[""] * 3 + ["a"] * 4 + [""] * 2 + ["b"] * 3))
    assert read(path).facts.spans == ((3, 7, "a"), (9, 12, "b"))
    assert labelled(read_clips(path)) == [("a", 4), ("b", 3)]
    assert len(read_clips(path, reading=Reading(label_column="none"))) == 1


def test_a_mapping_is_settled_once_and_holds_for_files_without_labels(tmp_path, caplog):
    caplog.set_level(logging.INFO, "stc_geometric")
    rows = np.column_stack([HAND[..., [1, 0]].reshape(12, -1), [0, 1, 2] * 4])
    np.savetxt(tmp_path / "train.txt", rows)
    np.savetxt(tmp_path / "new.txt", rows[:, :-1])
    reading = settle([tmp_path / "train.txt"], "hand21", Reading(joint_values="y,x"))
    assert "--label-column 42 --joint-columns 0:42 --joint-values y,x --rows stills" in caplog.text
    stored = Reading.from_dict(json.loads(json.dumps(reading.to_dict())))
    for name in ("train.txt", "new.txt"):
        clips = read_clips(tmp_path / name, "hand21", stored)
        assert_same_people(np.concatenate([clip.x for clip in clips], 1), HAND[None, ..., :2])
    assert_same_people(read(saved(tmp_path, table(HAND)), "hand21", stored).x, HAND[None])


def test_a_class_number_after_joints_that_start_with_zeros(tmp_path):
    x = (HAND - HAND[:, :1])[..., :2]
    np.savetxt(tmp_path / "a.csv", np.column_stack([x.reshape(12, -1), [0, 1, 2] * 4]), delimiter=",")
    assert_same_people(read(tmp_path / "a.csv").x, x[None])


def test_a_models_mapping_leaves_other_files_as_they_are(tmp_path):
    stored = Reading(label_column="none", joint_columns="1:43?", time_column="time?", time_unit="ms")
    np.savetxt(tmp_path / "a.txt", HAND.reshape(12, -1))
    assert_same_people(read(tmp_path / "a.txt", "hand21", stored).x, HAND[None])
    path = saved(tmp_path, table(HAND, frame=range(12), label=[*"aaaabbbbaaaa"]))
    assert [clip.facts.fps for clip in read_clips(path, "hand21", Reading().over(stored))] == [None] * 3


@pytest.mark.parametrize("named", [False, True])
def test_a_whole_clip_in_each_row(tmp_path, named):
    x = np.stack([HAND[:10], HAND[1:11], HAND[2:]])
    names = [f"f{t}_{axis}{j}" for t in range(10) for j in range(21) for axis in "xyz"] if named else None
    clips = read_clips(saved(tmp_path, pd.DataFrame(x.reshape(3, -1), columns=names).assign(label=[*"aab"])))
    assert labelled(clips) == [("a", 10), ("a", 10), ("b", 10)]
    assert_same_people(clips[2].x, x[2:])


def test_all_x_before_all_y_is_asked_about(tmp_path):
    np.save(tmp_path / "a.npy", HAND.swapaxes(1, 2).reshape(12, -1))
    with pytest.raises(InputError, match="--axes TCV"):
        read(tmp_path / "a.npy")
    assert_same_people(read(tmp_path / "a.npy", reading=Reading(axes="TCV")).x, HAND[None])


def test_a_list_of_samples_beside_a_list_of_labels(tmp_path):
    path = w.write_json(tmp_path / "a.json", {"data": HAND.reshape(12, -1).tolist(), "labels": [*"ab"] * 6})
    w.write_json(tmp_path / "sizes.json", {"counts": list(range(1, 41))})
    assert find_clips(tmp_path) == [path]
    assert labelled(read_clips(path)) == [("a", 1), ("b", 1)] * 6


def test_most_files_decide_whether_the_third_value_is_a_score(tmp_path):
    for take, low in enumerate((-1, -1, 0.1)):
        np.save(tmp_path / f"{take}.npy", np.random.default_rng(take).uniform(low, 1, (9, 17, 3)))
    reading = settle(find_clips(tmp_path), "coco17")
    assert read(tmp_path / "2.npy", "coco17", reading).x.size(3) == 3


@pytest.mark.parametrize(
    "cell", [list, lambda p: [tuple(joint) for joint in p], np.array, lambda p: points(np.array(p))]
)
def test_a_pose_in_each_cell(tmp_path, cell):
    frame = pd.DataFrame({"frame": range(12), "landmarks": [str(cell(pose)) for pose in HAND.tolist()]})
    assert_same_people(read(saved(tmp_path, frame)).x, HAND[None])


def test_a_header_of_two_rows_and_one_that_is_repeated(tmp_path):
    frame = pd.DataFrame(HAND.reshape(12, -1), columns=pd.MultiIndex.from_product([HANDS, [*"xyz"]]))
    assert_same_people(read(saved(tmp_path, frame)).x, HAND[None])
    path = saved(tmp_path, table(HAND))
    assert read(w.write_text(path, path.read_text() * 9)).num_frames == 108


@pytest.mark.parametrize("axes", ["TVC", "VCT", "CTV", "CTVM", "TMVC", "NCTVM"])
def test_axes(tmp_path, axes):
    x = scene(1, 12, 20, 3)
    array = np.einsum(f"NMTVC->{axes}", x[None])
    savemat(tmp_path / "a.mat", {"d_skel": array})
    assert_same_people(read(tmp_path / "a.mat", "ucla20", Reading(axes=axes)).x, x)
    if len(axes) != 4:
        assert_same_people(read(tmp_path / "a.mat", "ucla20").x, x)


def test_named_arrays_with_labels(tmp_path):
    x, names = np.stack([HAND[:6], HAND[3:9], HAND[6:] + 1]), np.array(["a", "a", "b"])
    x[2, 4:] = 0
    np.savez(tmp_path / "a.npz", X=x, y=names, fps=15)
    with h5py.File(tmp_path / "b.h5", "w") as file:
        file.update(keypoints=x.reshape(3, 6, 63), labels=names.astype("S"))
    (tmp_path / "c.pkl").write_bytes(pickle.dumps({"data": x.tolist(), "labels": names.tolist()}))
    for name in ("a.npz", "b.h5", "c.pkl"):
        clips = read_clips(tmp_path / name)
        assert labelled(clips) == [("a", 6), ("a", 6), ("b", 4)]
        assert (
            clips[0].facts.video == clips[1].facts.video != clips[2].facts.video
        )  # the first two share frames
    assert inspect(tmp_path / "a.npz")["fps"] == 15


@pytest.mark.parametrize(
    ("x", "units"), [(BODY - [0, 0, 1.25], "fractions"), (BODY - 0.5, "world"), (BODY * 640, "pixels")]
)
def test_units_of_mediapipe(tmp_path, x, units):
    assert read(saved(tmp_path, table(x))).facts.units == units


def test_a_file_for_each_frame_as_csv(tmp_path):
    for t, pose in enumerate(HAND):
        pd.DataFrame(pose, columns=[*"xyz"]).to_csv(tmp_path / f"frame_{t}.csv", index_label="landmark")
    assert find_clips(tmp_path) == [tmp_path]
    assert_same_people(read(tmp_path).x, HAND[None])


def test_bytes_read_as_files_do(tmp_path):
    path = saved(tmp_path, table(np.tile(HAND, (20, 1, 1))))
    assert read_bytes("zip/a.csv", path.read_bytes()).x.equal(read(path).x)


@pytest.mark.parametrize(
    "text", ["mus\xe9au_x,mus\xe9au_y,b_x,b_y\n1,2,3,4\n", '[{"\xe9": 1, "keypoints": []}]']
)
def test_other_encodings_are_named(text):
    with pytest.raises(InputError, match="not UTF-8"):
        read_bytes("a", text.encode("cp1252"))


def test_a_readers_own_fault_is_not_called_damage(tmp_path, monkeypatch):
    monkeypatch.setattr("stc_geometric.io.recording.assign_slots", None)
    with pytest.raises(InputError, match=r"TypeError.*the fault is in stc_geometric"):
        read(saved(tmp_path, table(HAND)))


def test_json_that_memory_cannot_hold_is_not_called_cut_short(monkeypatch):
    def loads(_):
        raise documents.orjson.JSONDecodeError("Not enough memory to allocate buffer for parsing", "", 0)

    monkeypatch.setattr(documents.orjson, "loads", loads)
    with pytest.raises(InputError, match="does not fit in memory"):
        read_bytes("a.json", b"[1]")
