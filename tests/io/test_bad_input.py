import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stc_geometric.errors import InputError
from stc_geometric.io import clip_files, read
from stc_geometric.io.safe_pickle import load_pickle
from tests.io import writers as w
from tests.io.formats import FORMATS, scene


def alphapose(*frames, value=1):
    pose = [value] * 51
    return "[" + ",".join(f'{{"image_id": "{t}.jpg", "keypoints": {pose}}}' for t in frames) + "]"


ABSURD = {
    "billion.skeleton": ("1000000000\n0\n", "limit"),
    "crowd.skeleton": ("1\n1000000000\n", "limit"),
    "far.json": (alphapose(0, 10**9), "limit"),
    "sparse.json": (alphapose(0, 4 * 10**6), "only 2 poses"),
    "crowd.json": (alphapose(*[0] * 300), "people in one frame"),
    "huge.json": (alphapose(0, value=1e39), "1e\\+39"),
    "deep.json": ("[" * 100_000 + "]" * 100_000, "not valid JSON"),
    "nested.json": ("[" * 900 + "1" + "]" * 900, ""),
    "wrapped.json": ('{"frames":' * 1000 + "[]" + "}" * 1000, ""),
    "far.csv": ("frame,a_x,a_y,b_x,b_y\n0,1,1,1,1\n1e9,1,1,1,1\n", "limit"),
    "cell.csv": ("x" * 10**6, "not a row"),
    "empty.csv": ("\n", "empty"),
    "utf16.csv": ("f\0r\0a\0m\0e\0", "UTF-16"),
    "text.npy": ("hello", "not the .npy file"),
    "fenced.json": ('```\n[{"keypoints": []}]\n```', "code fence"),
}


@pytest.mark.parametrize("name", ABSURD)
def test_absurd_file_is_refused_in_little_memory(tmp_path, name):
    text, cause = ABSURD[name]
    path = w.write_text(tmp_path / name, text)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


def test_lying_and_pickled_arrays(tmp_path):
    with (tmp_path / "lying.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (10**9, 25, 3)}
        )
    np.save(tmp_path / "pickled.npy", np.array([{}]))
    for name in ("lying.npy", "pickled.npy"):
        with pytest.raises(InputError, match=name):
            read(tmp_path / name, "ntu25")


@pytest.mark.parametrize("name", FORMATS)
@given(
    place=st.floats(0, 1),
    removed=st.sampled_from([0, 1, 9, 10**6]),
    added=st.sampled_from([b"", b"9999999999", b"e99", b"null", b"[", b",", b"\n", b'"', b"-", b"\xff"]),
)
def test_a_mutated_file_is_read_or_refused(tmp_path_factory, name, place, removed, added):
    form, folder = FORMATS[name], tmp_path_factory.mktemp("mutated")
    clip = form.write(folder / "clip", scene(form.people, 3, form.joints, form.channels))
    path = clip_files(clip)[-1]
    content = path.read_bytes()
    at = int(place**3 * len(content))
    path.write_bytes(content[:at] + added + content[at + removed :])
    try:
        assert read(clip, form.skeleton_argument).x.isfinite().all()
    except InputError as error:
        assert str(folder) in str(error)


@pytest.mark.parametrize("protocol", range(6))
def test_pickles_of_plain_data_load(tmp_path, protocol):
    arrays = [np.arange(6, dtype=">f2").reshape(2, 3).T, np.ones((2, 3, 4)).swapaxes(0, 1), np.array(["ab"])]
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"a": (arrays, np.int64(3), {1}, b"")}, protocol))
    found, *rest = load_pickle(tmp_path / "a.pkl")["a"]
    assert rest == [3, {1}, b""] and all(type(array) is np.ndarray for array in found)
    np.testing.assert_equal(found, arrays)


def test_no_pickle_runs_code(tmp_path):
    class Opens:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    for content in (pickle.dumps(Opens()), pickle.dumps(np.array([{}])), pickle.dumps([1, 2])[:-3], b""):
        (tmp_path / "a.pkl").write_bytes(content)
        with pytest.raises(InputError, match=r"a\.pkl"):
            load_pickle(tmp_path / "a.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "content", [b"\x80\x02]r\xff\xff\xff\x7f.", b"\x80\x05\x96" + (2**40).to_bytes(8, "little") + b"."]
)
def test_a_pickle_cannot_claim_more_memory_than_its_size(tmp_path, content):
    (tmp_path / "big.pkl").write_bytes(content)
    with pytest.raises(InputError, match=r"big\.pkl: it is cut short"):
        load_pickle(tmp_path / "big.pkl")
