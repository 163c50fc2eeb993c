import pytest

from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.io import clip_files, find_clips, read
from tests.io import writers as w
from tests.io.formats import assert_same_people, scene

STRAYS = {
    ".DS_Store": "\0\0",
    "._clip2.json": "\0\5",
    "Thumbs.db": "\0",
    "notes.txt": "filmed on 3.4.2024",
    "empty.txt": "",
    "readme.txt": "The columns are frame,nose_x,nose_y",
    "README.md": "# Data",
    "clip2.mp4": "\0",
    "labels.csv": "file,label\nclip2.json,wave\n",
    "metadata.json": '{"fps": 29.97}',
    "mouse.json": '{"joints": ["a"], "edges": []}',
    ".cache/clip.json": "",
    "__MACOSX/clip.json": "",
}


def add_strays(folder):
    for name, text in STRAYS.items():
        w.write_text(folder / name, text)


def test_strays_are_passed_over_and_order_is_natural(tmp_path):
    clips = [
        w.write_movenet(tmp_path / "a" / name, scene(1, 2, 17)) for name in ("clip2.json", "Clip10.JSON")
    ]
    add_strays(tmp_path / "a")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert find_clips(tmp_path) == clips
    assert clip_files(clips[0]) == clips[:1]


@pytest.mark.parametrize("text", ["", '[{"keyp', "\0\1\2", "<html>Not found</html>"])
def test_a_damaged_clip_is_listed_and_fails(tmp_path, text):
    w.write_movenet(tmp_path / "good.json", scene(1, 2, 17))
    bad = w.write_text(tmp_path / "bad.json", text)
    assert bad in find_clips(tmp_path)
    with pytest.raises(InputError, match=r"bad\.json"):
        read(bad)


@pytest.mark.parametrize(("write", "joints"), [(w.write_openpose, 18), (w.write_yolo, 17)])
def test_frame_folders(tmp_path, write, joints):
    x, other = scene(1, 11, joints), scene(1, 3, joints, seed=1)
    add_strays(write(tmp_path / "one" / "labels", x))
    write(tmp_path / "two", x, video="run_1")
    write(tmp_path / "two", other, video="run_10")
    clips = find_clips(tmp_path)
    assert clips == [tmp_path / "one/labels", tmp_path / "two/run_1", tmp_path / "two/run_10"]
    assert [len(clip_files(clip)) for clip in clips] == [11, 11, 3]
    for clip, expected in zip([*clips, tmp_path / "one"], [x, x, other, x], strict=True):
        assert_same_people(read(clip).x, expected)
    with pytest.raises(InputError, match="2 clips, among them run_1, run_10"):
        read(tmp_path / "two")

    damaged = w.write_text(clip_files(clips[0])[4], "{oops")
    with pytest.raises(InputError, match=damaged.name):
        read(clips[0])


def test_absent_paths(tmp_path):
    for function in (read, find_clips, clip_files):
        with pytest.raises(MissingDataError, match="absent"):
            function(tmp_path / "absent")
