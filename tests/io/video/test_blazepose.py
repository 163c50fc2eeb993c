"""The real networks. Their weights are fetched into an empty cache, as a new user's are."""

import os
import subprocess
import tarfile
import zipfile
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from stc_geometric.errors import InputError
from stc_geometric.io.video import Bodies, BodiesWithHands, Hands, weights
from stc_geometric.io.video.crop_kernel import cut
from stc_geometric.io.video.decoding import Video
from stc_geometric.io.video.extraction import extract
from tests.io.video.footage import write_video

pytest.importorskip("ai_edge_litert", reason="needs the video extra")
ROOT = Path(__file__).parents[3]
ORACLE = Path(os.environ.get("MEDIAPIPE_PYTHON", ROOT / ".venv-mediapipe" / "bin" / "python"))
DETECTOR = "pose_detection.tflite"


@pytest.fixture(scope="module")
def fetched(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(weights, "user_cache", lambda: folder)
        patch.delenv("STC_WEIGHTS", raising=False)
        weights.load(DETECTOR)
        yield folder / "weights"


@pytest.fixture(scope="module")
def videos(shared_data, fetched, tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    with tarfile.open(shared_data / "videos.tar") as archive:
        archive.extractall(folder, filter="data")
    return folder / "videos"


def test_weights_are_fetched_once_or_taken_from_a_folder(fetched, monkeypatch, tmp_path):
    monkeypatch.setattr(subprocess, "run", None)
    assert all(weights.load(name)[4:8] == b"TFL3" for name in weights.CHECKSUMS)
    monkeypatch.setenv("STC_WEIGHTS", str(tmp_path))
    (tmp_path / DETECTOR).write_bytes(b"other weights")
    with pytest.raises(InputError, match=f"holds no {DETECTOR} with the right checksum"):
        weights.load(DETECTOR)
    with zipfile.ZipFile(tmp_path / "mediapipe-0.10.21-any.whl", "w") as wheel:
        wheel.write(fetched / DETECTOR, f"mediapipe/modules/pose_detection/{DETECTOR}")
    assert weights.load(DETECTOR) == (fetched / DETECTOR).read_bytes()


@pytest.mark.parametrize(("offered", "message"), [(True, "right checksum"), (False, "set STC_WEIGHTS")])
def test_an_index_without_the_right_weights_leaves_nothing(tmp_path, monkeypatch, offered, message):
    if offered:
        with zipfile.ZipFile(tmp_path / "mediapipe-0.10.21-py3-none-any.whl", "w") as wheel:
            about = "mediapipe-0.10.21.dist-info"
            wheel.writestr(f"mediapipe/{DETECTOR}", "other weights")
            wheel.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.21\n")
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\n")
    monkeypatch.setattr(weights, "user_cache", lambda: tmp_path)
    monkeypatch.delenv("STC_WEIGHTS", raising=False)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    with pytest.raises(InputError, match=message):
        weights.load(DETECTOR)
    assert not list(tmp_path.glob("weights/*.tflite"))


def test_a_crop_is_bilinear_and_smears_the_edge():
    picture = np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8)
    center, side, out = 30 + 9j, 25 + 20j, np.empty((16, 16, 3), np.float32)
    cut(picture, center, side, -1.0, True, out)
    points = center + side * (np.arange(16) / 16 - 0.5 + 1j * (np.arange(16)[:, None] / 16 - 0.5))
    expected = map_coordinates(
        picture[..., 1] / 127.5 - 1, [points.imag, points.real], order=1, mode="nearest"
    )
    np.testing.assert_allclose(out[..., 1], expected, atol=1e-5)


@pytest.mark.skipif(not ORACLE.exists(), reason="needs MediaPipe's own environment; see docs/video.md")
@pytest.mark.parametrize(("kind", "name"), [(Bodies, "falls/fall/s4_02.mp4"), (Hands, "signs/yes.mkv")])
def test_landmarks_agree_with_mediapipe(videos, tmp_path, kind, name):
    loop = ROOT / "benchmarks" / "mediapipe_loop.py"
    subprocess.run([ORACLE, "-P", loop, kind.name, tmp_path / "own.npz", videos / name], check=True)
    theirs, ours = np.load(tmp_path / "own.npz")["arr_0"][..., :2], extract(videos / name, kind).x[..., :2]
    errors = [
        np.linalg.norm(ours[:, frame] - pose, axis=-1).mean(-1).min() / np.ptp(pose, axis=0).max()
        for frame, poses in enumerate(theirs)
        for pose in poses
        if np.isfinite(pose).all()
    ]
    assert ours.shape[1] == len(theirs)
    assert len(errors) > 0.9 * len(theirs)  # on some CPUs, MediaPipe loses the falling body for a frame
    assert np.median(errors) < 0.02


def test_two_people_each_keep_a_slot(videos, tmp_path):
    left, right = (islice(Video(videos / "signs" / name).pictures(), 20) for name in ("book.mkv", "yes.mkv"))
    pictures = [
        np.hstack([a[:, 160:480] * (frame >= 5), b[:, 160:480]])
        for (frame, a), (_, b) in zip(left, right, strict=True)
    ]
    poses = extract(write_video(tmp_path / "two.mp4", pictures, 10), Bodies)
    noses, seen = poses.x[:, :, 0, 0], poses.score[:, :, 0] > 0
    assert len(noses) == 2
    assert (noses[0] > 320).all()
    assert seen[1, 12:].all()
    assert (noses[1] < 320).all()


def test_hands_are_at_their_own_wrists(videos):
    (pose,) = BodiesWithHands()(next(Video(videos / "signs" / "yes.mkv").pictures(25))[1], 0)
    found = [side for side in (0, 1) if pose[33 + 21 * side, 3] > 0]
    assert found
    for side in found:
        assert np.linalg.norm(pose[33 + 21 * side, :2] - pose[15 + side, :2]) < 20
