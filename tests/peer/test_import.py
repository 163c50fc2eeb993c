"""`stc import` against MMAction2's own configs, preprocessing and networks."""

import importlib.util
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from stc_geometric import Recognizer, SkeletonData
from stc_geometric.data import Clips
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.transforms.peers import stream_of
from tests.io.writers import person
from tests.models.test_checkpoints import PLUS_PLUS, as_saved_by, peer_model
from tests.samples import TINY, write_hands

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

FEATS = {"joint": "j", "bone": "b", "joint-motion": "jm", "bone-motion": "bm"}
SAMPLE = {"type": "UniformSampleFrames", "clip_len": 100, "test_mode": True}
SMALL = {"num_stages": 2}


@pytest.fixture
def imported(stc, tmp_path):
    """Imports a network as a peer saves it. Returns a check of a clip against that network's input."""

    def run(peer, source, *options, config=None):
        content = as_saved_by(peer, source.state_dict())
        if config:
            content["meta"]["cfg"] = config
        torch.save(content, tmp_path / "weights.pth")
        result = stc("import", tmp_path / "weights.pth", "--out", tmp_path / "run", *options)
        assert "empty person slots" in result.err
        recognizer = Recognizer.load(tmp_path / "run")

        def check(clip, expected, by_facts=False):
            if not by_facts:  # beside a longer clip of more people, whose padding must change nothing
                data = recognizer.read(clip)
                clips = Clips.pad([data, SkeletonData(torch.ones(3, data.num_frames + 5, *data.x.shape[2:]))])
                assert_close(check.pipeline.apply(clips).x[:1], expected, atol=1e-4, rtol=0)
            probabilities = source.cls_head(source.backbone(expected)).softmax(1)[0]
            assert_close(recognizer.predict(clip).probabilities, probabilities, atol=1e-5, rtol=0)

        check.log, check.recognizer, check.pipeline = (
            result.err,
            recognizer,
            recognizer.file.members[0].preprocessing,
        )
        return check

    return run


def peer_input(clip, steps):
    from mmaction.datasets import transforms as mm

    clip = clip | {"total_frames": clip["keypoint"].shape[1], "keypoint": clip["keypoint"].copy()}
    for step in steps:
        if step["type"] != "PackActionInputs":
            clip = getattr(mm, step["type"])(**{k: v for k, v in step.items() if k != "type"})(clip)
    return torch.tensor(clip["keypoint"][:1]).float()


def steps_of(normalise, layout, *streams, sample=SAMPLE, **people):
    return [
        {"type": normalise},
        {"type": "GenSkeFeat", "dataset": layout, "feats": [FEATS[stream] for stream in streams]},
        sample,
        {"type": "PoseDecode"},
        {"type": "FormatGCNInput", **people},
    ]


def in_depth(people):
    x = np.stack([person(45, seed=slot, at=slot) for slot in range(people)])
    x[0, :6] = x[:, 20:22] = x[0, 30, 7] = 0
    return x


def in_picture(joints=17, people=1):
    """A clip in 640 x 480 pixels with missing joints and an empty frame: ours, and as MMAction2 holds it."""
    x = np.stack([person(30, joints, 2, seed=slot) * 100 + 250 for slot in range(people)])
    score = torch.rand(people, 30, joints).numpy() * 0.9 + 0.1
    score[0, 3:9, 5] = score[1:, :4] = score[:, 12] = 0
    x[score == 0] = 0
    return SkeletonData(torch.tensor(x), torch.tensor(score)), {
        "keypoint": x,
        "keypoint_score": score,
        "img_shape": (480, 640),
    }


@pytest.mark.parametrize(("people", "stream"), [(1, "joint"), (2, "joint"), (2, "bone"), (2, "bone-motion")])
def test_3d(imported, people, stream):
    check, x = imported("mmaction2", peer_model(**SMALL), "--stream", stream), in_depth(people)
    check(x, peer_input({"keypoint": x}, steps_of("PreNormalize3D", "nturgb+d", stream)))
    assert stream_of(check.pipeline) == stream
    assert "100 sampled frames (--sampling)" in " ".join(check.log.split())


def test_vanilla_weights_get_padded_clips(imported):
    check = imported("pyskl", peer_model(**SMALL), "--sampling", "vanilla", "--stream", "joint-motion")
    x, pad = in_depth(2), {"type": "PadTo", "length": 300, "mode": "zero"}
    check(x, peer_input({"keypoint": x}, steps_of("PreNormalize3D", "nturgb+d", "joint-motion", sample=pad)))


@pytest.mark.parametrize(
    ("layout", "joints", "people", "stream"),
    [("coco", 17, 1, "joint"), ("coco", 17, 2, "bone"), ("openpose", 18, 2, "bone-motion")],
)
def test_mmaction2_moves_missing_joints(imported, layout, joints, people, stream):
    check = imported("mmaction2", peer_model(layout, **SMALL), "--image-size", 640, 480, "--stream", stream)
    clip, theirs = in_picture(joints, people)
    check(clip, peer_input(theirs, steps_of("PreNormalize2D", layout, stream)))


def test_pyskl_puts_missing_and_faint_joints_at_the_origin(imported):
    check, (clip, theirs) = (
        imported("pyskl", peer_model("coco", **SMALL), "--image-size", 640, 480),
        in_picture(),
    )
    clip.score[0, 15, 3] = theirs["keypoint_score"][0, 15, 3] = 0.005
    expected = peer_input(theirs, steps_of("PreNormalize2D", "coco", "joint"))
    expected[..., :2] *= expected[..., 2:] > 0.01
    check(clip, expected)


@pytest.mark.parametrize("peer", ["mmaction2", "st-gcn"])
def test_pixels_and_fractions_reach_the_network_in_its_units(imported, peer):
    check, (clip, theirs) = imported(peer, peer_model("openpose")), in_picture(18)
    fractions = clip.x / torch.tensor([640, 480])
    expected = peer_input(theirs, steps_of("PreNormalize2D", "openpose", "joint"))
    if peer == "st-gcn":
        expected = torch.zeros(1, 2, 300, 18, 3)
        expected[0, :1, :30] = torch.cat(
            [(fractions - 0.5) * (clip.score[..., None] > 0), clip.score[..., None]], 3
        )
    check(SkeletonData(fractions, clip.score), expected)
    with pytest.raises(InputError, match=r"in pixels.*--image-size"):
        check.recognizer.predict(clip)
    clip.facts = Facts(image_size=(640, 480), units="pixels")
    check(clip, expected, by_facts=True)


def test_a_clips_own_picture_comes_before_the_imported_size(imported):
    check = imported("mmaction2", peer_model("coco", **SMALL), "--image-size", 1920, 1080)
    clip, theirs = in_picture()
    clip.facts = Facts(image_size=(640, 480), units="pixels")
    check(clip, peer_input(theirs, steps_of("PreNormalize2D", "coco", "joint")), by_facts=True)


@pytest.mark.parametrize(
    "name", ["joint-motion-u100-80e_ntu60-xsub-keypoint-2d", "bone-u100-80e_ntu60-xsub-keypoint-3d"]
)
def test_mmaction2s_own_configs(imported, name):
    flat = name.endswith("2d")
    source = peer_model("coco" if flat else "nturgb+d", **PLUS_PLUS)
    from mmengine import Config

    package = Path(importlib.util.find_spec("mmaction").origin).parent
    path = package / ".mim/configs/skeleton/stgcnpp" / f"stgcnpp_8xb16-{name}.py"
    config = Config.fromfile(path)
    # One is given as a file that inherits its model, and the other lies in the checkpoint as training leaves it.
    options = ("--config", path, "--image-size", 640, 480) if flat else ()
    check = imported("mmaction2", source, *options, config=None if flat else config.pretty_text)
    clip, theirs = in_picture() if flat else (in_depth(2), {"keypoint": in_depth(2)})
    check(clip, peer_input(theirs, config.test_dataloader.dataset.pipeline))
    assert "holds no config" not in check.log


def test_a_config_of_two_streams_and_a_repeated_person(imported):
    steps = steps_of(
        "PreNormalize3D", "nturgb+d", "joint", "bone", sample={"type": "PadTo", "length": 60}, mode="loop"
    )
    steps[0]["align_shoulder"] = False
    check = imported("mmaction2", peer_model(in_channels=6, **SMALL), config=f"test_pipeline = {steps}")
    check(in_depth(1), peer_input({"keypoint": in_depth(1)}, steps))


def test_an_unknown_step_is_refused(stc, tmp_path):
    torch.save(peer_model(**SMALL).state_dict(), tmp_path / "weights.pth")
    (tmp_path / "config.py").write_text(f"test_pipeline = {steps_of('Smooth', 'nturgb+d', 'joint')}")
    result = stc(
        "import", tmp_path / "weights.pth", "--out", tmp_path / "run", "--config", tmp_path / "config.py"
    )
    assert result.status and "'Smooth'" in result.err and not (tmp_path / "run").exists()


@pytest.mark.parametrize("stream", FEATS)
def test_the_input_statistics_give_away_a_stream_that_nobody_named(stc, tmp_path, stream):
    source, steps = peer_model(**SMALL), steps_of("PreNormalize3D", "nturgb+d", stream)
    x = torch.cat([peer_input({"keypoint": person(45, seed=seed)[None]}, steps) for seed in range(8)])
    source.backbone.data_bn.momentum = 1.0
    source.backbone.train()(x)
    torch.save(source.state_dict(), tmp_path / "weights.pth")
    result = stc("import", tmp_path / "weights.pth", "--out", tmp_path / "run")
    assert (
        bool(result.status)
        == (f"Say --stream {stream}," in " ".join(result.err.split()))
        == (stream != "joint")
    )


def test_class_names_and_fine_tuning(stc, imported, tmp_path):
    (tmp_path / "names.txt").write_text("\ufeffa\r\nb\r\nc\r\nd\r\ne\r\nf\r\ng\r\n\r\n", encoding="utf-8")
    options = "--classes", tmp_path / "names.txt", "--stream", "bone"
    check = imported("pyskl", peer_model("coco", **SMALL, **PLUS_PLUS), *options)
    assert check.recognizer.classes == list("abcdefg")
    data = write_hands(tmp_path / "data", counts=(3, 3))
    stc("train", "folder", "--data", data, "--out", tmp_path / "tuned", "--init", tmp_path / "run", *TINY[2:])
    model, pipeline = Recognizer.load(tmp_path / "tuned").file.members[0][:2]
    assert (type(model).__name__, len(model.blocks), stream_of(pipeline)) == ("STGCNPlusPlus", 2, "bone")


def test_the_released_code_takes_raw_padded_clips(stc, imported, tmp_path):
    check = imported("st-gcn", peer_model())
    padded = torch.zeros(1, 2, 300, 25, 3)
    padded[0, 0, :50] = torch.tensor(person(50))
    check(person(50), padded)
    assert "never overwritten" in stc("import", tmp_path / "weights.pth", "--out", tmp_path / "run").err
