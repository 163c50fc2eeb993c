""" "None of these" is an answer."""

import numpy as np
import pytest
import torch

from stc_geometric import Recognizer
from stc_geometric.inference.novelty import Spread
from stc_geometric.io import find_clips, read
from stc_geometric.training import Settings, train


@pytest.fixture(scope="module")
def clips(actions):
    return [read(path).x for path in find_clips(actions / "test")]


def test_real_clips_keep_their_label_and_strange_ones_get_none(run, clips):
    recognizer, always = Recognizer.load(run), Recognizer.load(run, reject=False)
    assert all(recognizer.predict(x).label == always.predict(x).label for x in clips)
    for x in clips[::3]:
        frozen = x[:, x.size(1) // 2, None] + 0.002 * torch.randn_like(x)
        for strange in (torch.rand_like(x), frozen, x[..., [1, 0, 2]]):
            found = recognizer.predict(strange)
            assert found.label is None
            assert torch.equal(found.probabilities, always.predict(strange).probabilities)
            assert always.predict(strange).label in recognizer.classes


def test_held_poses_are_classes_too(clips, tmp_path):
    poses = {"bow": clips[0], "wave": clips[-1]}
    poses = {name: x[0, x.size(1) // 2].numpy() for name, x in poses.items()}
    rng = np.random.default_rng(0)
    for name, pose in poses.items():
        (tmp_path / "data" / name).mkdir(parents=True)
        for index in range(10):
            held = pose + rng.normal(0, 0.03, pose.shape) + rng.normal(0, 0.003, (12, *pose.shape))
            np.save(tmp_path / "data" / name / f"{index}.npy", held)
    options = {"skeleton": "ucla20", "model": "stgcn", "width": 4, "frames": 8, "epochs": 4, "repeats": 8}
    train(Settings("folder", tmp_path / "data", tmp_path / "run", **options))
    recognizer = Recognizer.load(tmp_path / "run")
    assert {name: recognizer.predict(pose[None]).label for name, pose in poses.items()} == {
        n: n for n in poses
    }
    assert recognizer.predict(rng.random((12, 20, 3))).label is None


def test_the_command_line_gives_null_and_all_probabilities(stc, run, tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).random((30, 20, 3)))
    found = stc("predict", run, tmp_path / "noise.npy", "--json", "--probabilities").json
    assert found["label"] is None
    assert (len(found["probabilities"]), sum(found["probabilities"].values())) == (6, pytest.approx(1))
    assert stc("predict", run, tmp_path / "noise.npy").out.endswith("(none)\n")
    assert stc("predict", run, tmp_path / "noise.npy", "--json", "--no-reject").json["label"] is not None


def test_the_distance_is_mahalanobis():
    labels = torch.arange(200) % 2
    values, queries = torch.randn(200, 5) @ torch.randn(5, 5) + 9 * labels[:, None], 3 * torch.randn(7, 5)
    means = torch.stack([values[labels == label].mean(0) for label in (0, 1)])
    covariance = (values - means[labels]).T.cov(correction=0)
    precision = (covariance + covariance.diag().mean() * torch.eye(5)).inverse()
    expected = torch.tensor(
        [min((q - mean) @ precision @ (q - mean) for mean in means) for q in queries]
    ).sqrt()
    spread = Spread.fit(values, labels, torch.arange(200) // 50, margin=1)
    ratio = spread(queries) / expected
    torch.testing.assert_close(ratio, ratio[:1].expand(7), rtol=1e-3, atol=0)
    assert (spread(values) <= 1).float().mean() > 0.97
