"""`stc import` against MMAction2's own preprocessing and network."""

import numpy as np
import pytest
import torch

from stc_geometric import Recognizer, SkeletonData
from tests.io.writers import person
from tests.models.test_checkpoints import as_saved_by, peer_model
from tests.samples import TINY, write_hands

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def imported(stc, tmp_path, peer, layout, *options):
    source = peer_model(layout)
    torch.save(as_saved_by(peer, source.state_dict()), tmp_path / "weights.pth")
    result = stc("import", tmp_path / "weights.pth", "--out", tmp_path / "run", *options)
    assert "empty person slots" in result.err
    recognizer = Recognizer.load(tmp_path / "run")

    def check(clip, expected):
        preprocessing = recognizer.file.members[0].preprocessing
        torch.testing.assert_close(preprocessing(recognizer.read(clip)).x, expected[0], atol=1e-4, rtol=0)
        probabilities = source.cls_head(source.backbone(expected)).softmax(1)[0]
        torch.testing.assert_close(recognizer.predict(clip).probabilities, probabilities, atol=1e-4, rtol=0)

    return check


def peer_input(clip, normalise, layout, features):
    from mmaction.datasets import transforms as mm

    clip = clip | {"total_frames": clip["keypoint"].shape[1]}
    sample = mm.UniformSampleFrames(100, test_mode=True)
    for step in (
        getattr(mm, normalise)(),
        mm.GenSkeFeat(layout, [features]),
        sample,
        mm.PoseDecode(),
        mm.FormatGCNInput(2),
    ):
        clip = step(clip)
    return torch.tensor(clip["keypoint"]).float()


@pytest.mark.parametrize(("people", "stream"), [(1, "joint"), (2, "joint"), (2, "bone")])
def test_3d(stc, tmp_path, people, stream):
    check = imported(stc, tmp_path, "mmaction2", "nturgb+d", "--stream", stream)
    x = np.stack([person(45, seed=slot, at=slot) for slot in range(people)])
    x[0, :6] = x[:, 20:22] = 0
    check(x, peer_input({"keypoint": x.copy()}, "PreNormalize3D", "nturgb+d", stream[0]))


@pytest.mark.parametrize(
    ("layout", "joints", "stream"), [("coco", 17, "joint"), ("coco", 17, "bone"), ("openpose", 18, "bone")]
)
def test_2d_with_scores(stc, tmp_path, layout, joints, stream):
    (tmp_path / "names.txt").write_text("\ufeffa\r\nb\r\nc\r\nd\r\ne\r\nf\r\ng\r\n\r\n", encoding="utf-8")
    options = ("--image-size", 640, 480, "--classes", tmp_path / "names.txt", "--stream", stream)
    check = imported(stc, tmp_path, "pyskl", layout, *options)
    x, score = person(30, joints, 2)[None] * 200 + 250, torch.rand(1, 30, joints) * 0.9 + 0.1
    clip = {"keypoint": x.copy(), "keypoint_score": score.numpy(), "img_shape": (480, 640)}
    check(SkeletonData(torch.tensor(x), score), peer_input(clip, "PreNormalize2D", layout, stream[0]))
    assert Recognizer.load(tmp_path / "run").classes == list("abcdefg")

    data = write_hands(tmp_path / "data", counts=(3, 3))
    result = stc(
        "train", "folder", "--data", data, "--out", tmp_path / "tuned", "--init", tmp_path / "run", *TINY[2:]
    )
    assert (result.status, "stgcn, width 12" in result.err) == (0, True)


def test_the_released_code_takes_raw_padded_clips(stc, tmp_path):
    check = imported(stc, tmp_path, "st-gcn", "nturgb+d")
    padded = torch.zeros(1, 2, 300, 25, 3)
    padded[0, 0, :50] = torch.tensor(person(50))
    check(person(50), padded)
    assert "never overwritten" in stc("import", tmp_path / "weights.pth", "--out", tmp_path / "run").err
