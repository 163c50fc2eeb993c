"""CSV in the spellings of scripts, and as spreadsheets save it again."""

import numpy as np
import pytest

from stc_geometric import Skeleton
from stc_geometric.errors import InputError
from stc_geometric.io import find_clips, read
from tests.io import writers as w
from tests.io.formats import FORMATS, assert_same_people, scene

NAMES = Skeleton.named("mediapipe33").joints
RESAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "upper case": str.upper,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n"),
    "title": lambda text: "[Take 3] Müller, left camera\n\n" + text,
    "year as title": lambda text: "2024\n" + text,
    "units": lambda text: (
        text if text[0] in "5s" else text.replace("\n", "\n-" + ",px" * text.split()[0].count(",") + "\n", 1)
    ),
    "total": lambda text: text + "Total" + ",9" * text.split()[0].count(",") + "\n",
    "trailing cells": lambda text: text.replace("\n", ",,\n"),
    "quotes": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
}


@pytest.mark.parametrize("change", RESAVED)
@pytest.mark.parametrize("name", ["sbu", "mediapipe-wide", "mediapipe-long", "deeplabcut"])
def test_resaved_file_reads_the_same(tmp_path, name, change):
    form = FORMATS[name]
    x = scene(form.people, 4, form.joints, form.channels)
    path = form.write(tmp_path / "CLIP.CSV", x)
    w.write_text(path, RESAVED[change](path.read_text()))
    assert find_clips(tmp_path) == [path]
    assert_same_people(read(path).x, x)


@pytest.mark.parametrize(
    "column",
    [
        lambda j, f: f"{NAMES[j]}_{f}",
        lambda j, f: f"PoseLandmark.{NAMES[j].upper()}.{f}",
        lambda j, f: f"Landmark_{j}_{f}",
        lambda j, f: f"{f[:3]}_{j}",
        lambda j, f: f"{f[0]}{j + 1}",
        lambda j, f: f"{f}_{NAMES[j]}",
    ],
)
def test_columns_are_matched_by_name(tmp_path, column):
    x = scene(1, 3, 33, 3)
    path = w.write_wide_csv(tmp_path / "a.csv", x[0], column=column)
    columns = sorted(zip(*(line.split(",") for line in path.read_text().splitlines()), strict=True))
    extras = [("label", *"aaa"), ("time", 0, 0.1, 0.2), ("center_x", 1, 1, 1), ("center_y", 1, 1, 1)]
    clip = read(w.write_rows(path, zip(*extras, *columns, strict=True)))
    assert clip.skeleton.name == "mediapipe33" and clip.score is not None
    assert_same_people(clip.x, x)


def test_some_of_mediapipes_joints_keep_their_edges(tmp_path):
    names = ["left_shoulder", "right_shoulder", "left_wrist"]
    path = w.write_wide_csv(tmp_path / "a.csv", scene(1, 2, 3)[0], column=lambda j, f: f"{names[j]}_{f}")
    assert read(path).skeleton == Skeleton(names, [(1, 0), (2, 0)], mirror=[(0, 1)])


def test_empty_cells_and_rows_without_a_frame_column(tmp_path):
    clip = read(w.write_text(tmp_path / "a.csv", "a_x,a_y,b_x,b_y\n1,2,,\n,,,\n\n1,NaN,3,4\n,,,\n"))
    assert clip.x.flatten(2).tolist() == [[[1, 2, 0, 0], [0, 0, 0, 0], [0, 0, 3, 4]]]


def test_long_table_with_people_and_named_joints(tmp_path):
    text = "frame,person,joint,x,y\n0,A,tail,1,2\n0,B,tail,3,4\n1,,,,\n2,B,head,5,6\n"
    clip = read(w.write_text(tmp_path / "a.csv", text))
    assert clip.x.flatten(2).tolist() == [
        [[1, 2, 0, 0], [0] * 4, [0] * 4],
        [[3, 4, 0, 0], [0] * 4, [0, 0, 5, 6]],
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('a_x,a_y,b_x,b_y\n"1,234",2.5,3,4\n', "'1,234' on line 2.*thousands"),
        ("a_x;a_y;b_x;b_y\n1.234;2,5;3;4\n", "'1.234' on line 2.*thousands"),
        ("a_x,a_y,b_x,b_y\n1,5,2,5,3,4\n", "decimal commas"),
        ("a_x,a_y,b_x,b_y\n1,2,3,4\n1,2", "line 3.*cut short"),
        ("a_x,a_y,b_x,b_y\n1,2,3,#REF!\n", "line 2.*#REF!"),
        ("a_x,a_y,b_x,b_y,a_x\n1,2,3,4,5\n", "twice"),
        ("a_x,a_y,a_z,b_x,b_y\n1,2,3,4,5\n", "z of b"),
        ("frame,a_x,a_y,b_x,b_y\n0,1,2,3,4\n1,1,2,3,4\n0,1,2,3,4\n", "holds 2 clips"),
        ("frame,joint,x,y\n0,a,1,2\n0,a,1,2\n", "joint twice"),
        ("frame,x0,y0,x1,y1\n0,1,2,3,4\n", "--skeleton"),
        ("5,2,3,4\n1,2,3,4\n", "no header"),
    ],
)
def test_doubtful_table_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"a\.csv: .*{cause}"):
        read(w.write_text(tmp_path / "a.csv", text))


def test_deeplabcut_scene_points_padding_and_extra_index(tmp_path, caplog):
    text = """,scorer,s,s.1,s.2,s.3,s.4,s.5,s.6,s.7,s.8
0,individuals,m1,m1,m1,m2,m2,m2,single,single,single
1,bodyparts,nose,nose,nose,nose,nose,nose,corner,corner,corner
2,coords,x,y,likelihood,x,y,likelihood,x,y,likelihood
3,0,-1,-1,-1,3,4,0.5,9,9,1
4,1,1,2,0.5,0,0,0.5,9,9,1
"""
    clip = read(w.write_text(tmp_path / "a.csv", text.replace("nose", "snout")))
    assert clip.x.flatten(2).tolist() == [[[0, 0], [1, 2]], [[3, 4], [0, 0]]]
    assert clip.score.flatten(1).tolist() == [[0, 0.5], [0.5, 0]]
    assert clip.skeleton.joints == ("snout",) and clip.num_edges == 0
    assert "--skeleton" in caplog.text


def test_deeplabcut_parts_follow_the_skeleton_file(tmp_path):
    x = scene(1, 3, 3)
    skeleton = w.write_json(tmp_path / "mouse.json", {"joints": ["tail", "snout"], "edges": [[0, 1]]})
    clip = read(w.write_deeplabcut(tmp_path / "a.csv", x, ["Snout", "Ear", "Tail"]), skeleton)
    np.testing.assert_allclose(clip.x, x[:, :, [2, 0]])
