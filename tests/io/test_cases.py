"""Small files in the shapes that people save. Each folder's expected.json says what is right."""

import json
from pathlib import Path

import numpy as np
import pytest

from stc_geometric.errors import InputError
from stc_geometric.io import clip_files, find_clips, inspect, read, read_clips, without_face
from stc_geometric.reading import Reading

CASES = Path(__file__).parent / "cases"
EXPECTED = {path.parent.name: json.loads(path.read_text()) for path in sorted(CASES.glob("*/expected.json"))}
SHAPE = "shape [M,T,V,C]"


def given(name):
    case = EXPECTED[name]
    layout = case["skeleton"]
    return CASES / name / case["input"], CASES / name / layout if layout and "." in layout else layout


def labelled(clips):
    return [(clip.facts.spans[0][2], clip.num_frames) for clip in clips]


@pytest.mark.parametrize("name", [name for name, case in EXPECTED.items() if SHAPE in case])
def test_shape_and_values(name):
    if name == "stacked_clips_npy":
        clip = read_clips(*given(name), Reading(joint_values="y,x,score"))[0]
    else:
        clip = read_clips(*given(name))[0] if name == "headerless_label_first" else read(*given(name))
    assert list(clip.x.shape) == EXPECTED[name][SHAPE]
    for key, values in EXPECTED[name].items():
        if key.startswith("x["):
            np.testing.assert_allclose(clip.x[tuple(json.loads(key[1:]))], values, atol=1e-4)


@pytest.mark.parametrize("name", [name for name, case in EXPECTED.items() if "." in case["input"]])
def test_a_search_finds_it(name):
    assert given(name)[0].stem in {path.stem for path in find_clips(CASES / name)} - {"expected"}


def test_class_column():
    path, _ = given("class_column")
    assert [[label, start, end] for start, end, label in read(path).facts.spans] == EXPECTED["class_column"][
        "clips"
    ]
    clips = read_clips(path)
    assert labelled(clips) == [("up", 4), ("down", 4)] * 2
    assert len({clip.facts.name for clip in clips}) == 4 and len({clip.facts.video for clip in clips}) == 1
    np.testing.assert_allclose(clips[0].x[0, 0, 0], EXPECTED["class_column"]["first"])
    assert inspect(path)["mapping"] == {"label_column": "class", "rows": "frames"}


def test_stills():
    clips = read_clips(*given("headerless_label_first"))
    assert labelled(clips) == [("0", 1), ("0", 1), ("1", 1), ("1", 1)]
    assert clips[0].facts.video == clips[1].facts.video != clips[2].facts.video


def test_clips_named_like_notes():
    assert len(find_clips(CASES / "clips_named_like_notes/squat")) == 4


@pytest.mark.parametrize(
    ("width", "layout"), [(132, "mediapipe33"), (258, "holistic75"), (1662, "holistic543")]
)
def test_a_file_for_each_frame(width, layout):
    folder = CASES / f"frame_npy_{width}/data"
    assert find_clips(folder) == [folder / label / take for label in ("nod", "wave") for take in "01"]
    clip = read(folder / "wave/0")
    assert clip.skeleton.name == layout and (clip.facts.units, clip.facts.up) == ("fractions", 1)
    assert without_face(clip.skeleton).num_joints == min(clip.num_nodes, 75)
    if width > 132:
        assert (clip.score[0] == 0).sum(1).tolist() == [0, 21, 0]


def test_arrays_that_cannot_be_told():
    for layout in (None, "hand21", "mediapipe33"):
        with pytest.raises(
            InputError, match=r"slice.*reshape.*--joint-columns 0:84 --joint-values x,y,z,score"
        ):
            read(CASES / "flat_npy/hand_with_extras.npy", layout)
    stated = Reading(joint_columns="0:84", joint_values="x,y,z,score")
    assert read(CASES / "flat_npy/hand_with_extras.npy", "hand21", stated).x.shape == (1, 5, 21, 3)
    with pytest.raises(InputError, match=r"an \.npz of Python objects"):
        read(CASES / "npz/pickled.npz")


def test_stacked_clips():
    folder = CASES / "stacked_clips_npy"
    assert find_clips(folder) == [folder / "X.npy", folder / "X_4d.npy"]
    assert clip_files(folder / "X.npy") == [folder / "X.npy", folder / "y.npy"]
    for name in ("X.npy", "X_4d.npy"):
        assert labelled(read_clips(folder / name, "coco17")) == [("0", 5), ("1", 5)] * 3
        with pytest.raises(InputError, match="6 clips"):
            read(folder / name, "coco17", Reading(label_column="none"))


def test_holistic():
    assert read(CASES / "holistic_parquet/clip.parquet").skeleton.name == "holistic75"
    assert read(CASES / "holistic_parquet/clip.csv").x.equal(read(CASES / "holistic_parquet/clip.parquet").x)
    path, layout = given("holistic_csv_zero_visibility")
    assert read(path).skeleton.name == "holistic501" and read(path).score.all()
    assert read(path, "mediapipe33").x.equal(read(path, layout).x[:, :, :33])


def test_time():
    clip = read(*given("json_keyed_by_seconds"))
    np.testing.assert_allclose(clip.x[0, :, 0, 0].diff(), 0.01, atol=1e-6)
    assert clip.facts.fps == pytest.approx(30, abs=0.1)
    assert read(*given("frame_numbers_in_steps")).x[0, :, 0, 0].tolist() == list(range(10, 18))
    assert read(*given("repeated_frame_number")).x[..., 0, 0].tolist() == [list(range(10, 16))]
    assert [
        read(*given(name)).facts.fps
        for name in ("kinect2_headerless", "json_named_lists", "trc_names", "bvh")
    ] == [30, 30, 60, 25]


def test_people_and_placeholders():
    assert read(*given("person_is_rank")).x.std(1).max() < 10
    assert read(*given("minus_one_for_missing")).x[0, :, 0, 0].tolist() == [10, 11, 12, 0, 0, 15, 16, 17]
    assert read(*given("sleap_h5")).skeleton.edges == ((0, 1), (1, 2))


def test_spreadsheet_with_a_list_in_each_cell():
    assert inspect(CASES / "xlsx/clip.xlsx")["joints"] == 2


def test_refusals():
    with pytest.raises(InputError, match=r"'1,012' on line 3.*thousands"):
        read(*given("thousands_in_tsv"))
    with pytest.raises(InputError, match=r"12 joints.*--skeleton"):
        read(*given("yolo_12_points"))
    with pytest.raises(InputError, match=r"expected 17 joints.*found 12"):
        read(CASES / "yolo_12_points/labels", "coco17")
