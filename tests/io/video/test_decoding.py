from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from stc_geometric.errors import InputError
from stc_geometric.io.video.decoding import Video
from tests.io.video.footage import picture, walk, write_video

NOISE = list(np.random.default_rng(0).integers(0, 255, (20, 32, 32, 3), np.uint8))


def red(pixels):
    """The corner of the red square."""
    return tuple(round(axis.mean() - 3.5) for axis in np.nonzero(pixels[..., 0] > 128)[::-1])


def places(path):
    return [(number, red(pixels)[0]) for number, pixels in Video(path).pictures()]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.MOV", {"pixels": "yuv420p10le"}),
        ("a.mkv", {}),
        ("a.mts", {}),
        ("a.avi", {}),
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"}),
        ("a.webm", {"codec": "libvpx"}),
        ("a.flv", {}),
        ("a.h264", {}),
        ("a.mpg", {"codec": "mpeg2video"}),
        ("take: 1 é.mp4", {}),
    ],
)
def test_every_picture_comes_once_and_in_order(tmp_path, name, options):
    path = write_video(tmp_path / name, walk(40), Fraction(30000, 1001), **options)
    assert Video(path).fps == pytest.approx(29.97, abs=0.01)
    assert places(path) == [(frame, pytest.approx(2 * frame, abs=1)) for frame in range(40)]


def test_a_variable_rate_is_placed_by_timestamps(tmp_path):
    stamps = [*range(0, 40, 2), 41, 42, 48, 54, 70]  # 30 a second, but for a burst and then gaps
    path = write_video(tmp_path / "a.mp4", [picture((stamp, 10)) for stamp in stamps], 60, stamps)
    assert (Video(path).fps, Video(path).frames) == (30, 36)
    found = places(path)
    assert [number for number, _ in found] == [*range(22), 24, 27, 35]
    assert all(abs(2 * number - x) <= 1 for number, x in found)


def test_joined_recordings_follow_each_other(tmp_path):
    part = write_video(tmp_path / "part.mts", walk(20)).read_bytes()
    other = write_video(tmp_path / "other.mts", [picture((40, 20), size=(192, 128))] * 20).read_bytes()
    (tmp_path / "a.mts").write_bytes(part + other)
    found = places(tmp_path / "a.mts")
    assert [number for number, _ in found] == list(range(40))
    assert found[-1][1] == pytest.approx(18, abs=1)  # scaled to the first size


def test_a_recording_may_start_between_key_frames(tmp_path):
    def prepare(stream):
        stream.codec_context.gop_size = 10

    content = write_video(tmp_path / "a.ts", walk(40), prepare=prepare).read_bytes()
    (tmp_path / "a.ts").write_bytes(content[len(content) // 188 // 3 * 188 :])
    assert places(tmp_path / "a.ts") == [(frame, pytest.approx(40 + 2 * frame, abs=1)) for frame in range(20)]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_pictures_are_turned_as_a_player_would(tmp_path, turns, mirrored):
    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    stored = picture((20, 10))
    shown = np.rot90(stored, turns)[:, :: -1 if mirrored else 1]
    ((_, found),) = Video(write_video(tmp_path / "a.mp4", [stored], prepare=prepare)).pictures()
    assert (found.shape, red(found), found.flags.c_contiguous) == (shown.shape, red(shown), True)


def test_wide_pixels_become_square(tmp_path):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    ((_, found),) = Video(write_video(tmp_path / "a.mp4", [picture((20, 10))], prepare=prepare)).pictures()
    assert found.shape == (64, 192, 3)


def test_a_phones_hdr_is_read(tmp_path):
    def prepare(stream):
        context = stream.codec_context
        context.color_trc, context.color_primaries, context.colorspace = 18, 9, 9  # HLG in BT.2020

    path = write_video(tmp_path / "a.mov", walk(2), pixels="yuv420p10le", prepare=prepare)
    assert places(path) == [(0, 0), (1, 2)]


def test_a_photo_is_turned_by_its_exif(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(picture((20, 10))).save(tmp_path / "a.JPG", exif=exif)
    ((_, found),) = Video(tmp_path / "a.JPG").pictures()
    assert red(found) == red(np.rot90(picture((20, 10)), -1))


@pytest.mark.parametrize("name", ["a.mp4", "fast.mp4", "a.mkv", "a.avi", "a.png"])
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name, kept):
    path = tmp_path / name
    if name == "a.png":
        Image.fromarray(NOISE[0]).save(path)
    else:
        write_video(path, NOISE, 10, **({"movflags": "faststart"} if name == "fast.mp4" else {}))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match=r"damaged|cut short|truncated"):
        list(Video(path).pictures())


def test_a_hole_is_refused(tmp_path):
    content = bytearray(write_video(tmp_path / "a.mp4", NOISE).read_bytes())
    content[len(content) // 3 : len(content) // 2] = bytes(len(content) // 2 - len(content) // 3)
    (tmp_path / "a.mp4").write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        list(Video(tmp_path / "a.mp4").pictures())


def test_a_playlist_opens_no_other_file(tmp_path):
    write_video(tmp_path / "other.mp4", walk(3))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match="is no video"):
        Video(tmp_path / "a.mp4")
