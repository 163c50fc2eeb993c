import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stc_geometric.errors import InputError
from stc_geometric.io import read_bytes
from stc_geometric.io.formats import ntu, ntu_kernel
from tests.io import writers as w


def actors(x):
    return ntu.select_actors(read_bytes("clip", w.ntu_text(x).encode())).x.numpy()


def test_every_body_and_frame_is_read():
    x = w.noisy_ntu_clip()
    np.testing.assert_allclose(read_bytes("clip", w.ntu_text(x).encode()).x, x, rtol=1e-6)


def test_ghost_short_track_and_empty_frames_go():
    x = w.noisy_ntu_clip()
    np.testing.assert_allclose(actors(x[::-1]), x[:2, x.any((0, 2, 3))], rtol=1e-6)


def test_lone_track_is_kept_however_short_or_wide():
    np.testing.assert_allclose(actors(w.ghost(3)), w.ghost(3)[None], rtol=1e-6)


def test_nobody_gives_no_frames():
    assert actors(np.zeros((4, 25, 3))).shape == (1, 0, 25, 3)


@pytest.mark.parametrize(("length", "people"), [(11, 1), (12, 2)])
def test_length_threshold(length, people):
    x = np.stack([w.person(30), w.person(30, at=1)])
    x[1, length:] = 0
    assert len(actors(x)) == people


def test_the_last_ghost_is_kept():
    x = np.stack([w.ghost(20), w.ghost(20, seed=1)])
    np.testing.assert_allclose(actors(x), x[1:], rtol=1e-6)


def test_a_body_that_returns_under_a_new_id_rejoins_and_gaps_close():
    main, other = w.person(40, motion=0.15), w.person(40, at=1, seed=1, motion=0.01) * 0.5
    x = np.stack([main, main, other])
    x[0, 20:] = x[1, :20] = x[2, 5:10] = 0
    packed = np.concatenate([other[:5], other[10:], np.zeros((5, 25, 3))])
    np.testing.assert_allclose(actors(x), np.stack([main, packed]), rtol=1e-6)


def test_noisy_frames_do_not_count_as_motion():
    x = np.stack([w.person(20, motion=0.01) * 0.8, w.person(20, at=1)])
    x[0, :5] = w.ghost(5) * 5
    np.testing.assert_allclose(actors(x), x[::-1], rtol=1e-6)


@given(st.integers(0, 999), st.sampled_from([1e-7, 1, 1e4]), st.sampled_from(["\n", "\r\n"]), st.booleans())
def test_compiled_numbers_equal_pythons(seed, scale, newline, same_ids):
    text = w.ntu_text(scale * w.noisy_ntu_clip(12, seed), newline).upper()
    content = (text.replace(str(w.FIRST_BODY_ID + 1), str(w.FIRST_BODY_ID)) if same_ids else text).encode()
    lines = content.splitlines(keepends=True)
    joints = [at for at, line in enumerate(lines) if len(line.split()) == 12]
    expected = np.array([lines[at].split()[:3] for at in joints], float).astype(np.float32)
    found = ntu_kernel.coordinates(content, ntu_kernel.line_starts(content), np.array(joints[::25]))
    np.testing.assert_array_equal(found.reshape(-1, 3), expected)
    assert read_bytes("clip", content).x.any((2, 3)).sum() == len(joints) // 25


@pytest.mark.parametrize("compile_after", [0, 2**60])
def test_a_file_cut_anywhere_is_refused_and_nan_is_missing(monkeypatch, compile_after):
    monkeypatch.setattr(ntu, "COMPILE_AFTER_BYTES", compile_after)
    x = w.person(2)
    content = w.ntu_text(x).encode()
    for end in range(0, len(content) - 3, 23):
        with pytest.raises(InputError, match=r"^clip: "):
            read_bytes("clip", content[:end])
    x[1, 3, 0] = np.nan
    assert read_bytes("clip", w.ntu_text(x).encode()).x.any(-1).sum() == 49
