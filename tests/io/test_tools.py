"""The outputs of DeepLabCut, Ultralytics, AlphaPose and motion capture, and the videos that they come from."""

import json
import os
import pickle

import h5py
import numpy as np
import pandas as pd
import pytest

from stc_geometric.errors import InputError
from stc_geometric.io import find_clips, read
from tests.io import writers as w
from tests.io.formats import assert_same_people, scene

PARTS = ["snout", "ear", "tail"]


def write_pytables(path, x, names=None):
    """The parts of a PyTables table that hold a frame of pandas."""
    columns = [
        ("DLC", animal, part, field)
        for animal in "ab"
        for part in PARTS
        for field in ("x", "y", "likelihood")
    ]
    rows = np.zeros(x.shape[1], [("index", int), ("values_block_0", float, len(columns))])
    rows["index"] = range(len(rows))
    rows["values_block_0"] = np.insert(x, 2, 0.9, -1).swapaxes(0, 1).reshape(len(rows), -1)
    with h5py.File(path, "w") as file:
        group = file.create_group("df_with_missing")
        group.attrs.update(
            pandas_type=np.bytes_(b"frame_table"), info=np.bytes_(pickle.dumps(["bodyparts"], 0))
        )
        group.create_dataset("table", data=rows).attrs["values_block_0_kind"] = np.bytes_(
            pickle.dumps(names or columns, 0)
        )
    return path


def test_deeplabcut_hdf5_and_its_copies(tmp_path):
    x, stem = scene(2, 5, 3), "mouse 1DLC_resnet50_testJan1shuffle1_1000"
    path = write_pytables(tmp_path / f"{stem}.h5", x)
    assert_same_people(read(path).x, x)
    assert find_clips(tmp_path) == [path]
    copies = [w.write_deeplabcut(tmp_path / f"{stem}{end}.csv", x, PARTS, "ab") for end in ("", "_filtered")]
    (tmp_path / f"{stem}_meta.pickle").write_bytes(pickle.dumps({"data": {}}))
    assert find_clips(tmp_path) == copies
    assert {read(file).facts.video for file in (path, *copies)} == {"mouse 1"}


def test_the_pickle_in_an_hdf5_file_runs_no_code(tmp_path):
    class Makes:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(InputError, match="could run code"):
        read(write_pytables(tmp_path / "a.h5", scene(2, 5, 3), Makes()))
    assert not (tmp_path / "ran").exists()


def test_alphapose_copies_name_one_video(tmp_path):
    x = scene(1, 3, 18)
    frames = {
        f"{t}.jpg": {
            "version": "AlphaPose v0.3",
            "people": [{"pose_keypoints_2d": w.flat(pose, np.ones(18))}],
        }
        for t, pose in enumerate(x[0])
    }
    w.write_json(tmp_path / "jump" / "alphapose-results.json", frames)
    for name, frame in frames.items():
        w.write_json(tmp_path / "jump" / "sep-json" / name.replace("jpg", "json"), frame)
    assert [read(clip).facts.video for clip in find_clips(tmp_path)] == ["jump", "jump"]


def test_ultralytics_csv(tmp_path):
    x = scene(2, 4, 17)
    frames = [pd.DataFrame(json.loads(json.dumps(frame))) for frame in w.yolo_frames(x)]
    for t, frame in enumerate(frames):
        w.write_text(tmp_path / "each" / f"{t}.csv", frame.to_csv(index=t % 2 == 0))
    pd.concat(frames).to_csv(tmp_path / "joined.csv")
    pd.concat([frame.assign(frame=t) for t, frame in enumerate(frames)]).to_csv(
        tmp_path / "numbered.csv", index=False
    )
    clips = find_clips(tmp_path)
    assert len(clips) == 3
    for clip in clips:
        assert_same_people(read(clip).x, x)


def test_bvh_turns_each_joint_within_its_parent(tmp_path):
    joint = "{} {{\nOFFSET 0 {} 0\nCHANNELS 3 Zrotation Xrotation Yrotation\n"
    text = (
        "HIERARCHY\n"
        + joint.format("ROOT a", 0)
        + joint.format("JOINT b", 2)
        + joint.format("JOINT c", 1)
        + "}\n" * 3
    )
    path = w.write_text(
        tmp_path / "a.bvh", text + "MOTION\nFrames: 1\nFrame Time: 0.1\n90 0 0 90 90 0 0 0 0\n"
    )
    np.testing.assert_allclose(read(path).x[0, 0], [[0, 0, 0], [-2, 0, 0], [-2, 0, 1]], atol=1e-6)


@pytest.mark.parametrize(
    ("content", "remedy"), [(b"\2\x50\0", "C3D.*TRC"), (b"\x1f\x8b\0", "compressed"), (b"PK\3\4\0", "zip")]
)
def test_a_foreign_file_is_named(tmp_path, content, remedy):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(InputError, match=remedy):
        read(tmp_path / "a")
