"""CTR-GCN against its equations, written plainly on the tensors of its authors' and PYSKL's checkpoints."""

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from stc_geometric import Recognizer, SkeletonData, ops
from stc_geometric.errors import InputError
from stc_geometric.models import CTRGCN, STGCNPlusPlus
from tests.io.writers import person

HEADS = {"ctr-gcn": "fc", "pyskl": "cls_head.fc_cls", "mmaction2": "cls_head.fc"}


class Plain:
    """Draws each tensor when it is first used, so that one pass fills `state`."""

    def __init__(self, peer, widths=(8, 8, 18), classes=5):
        self.peer, self.widths, self.classes, self.state = peer, widths, classes, {}
        self.own = peer == "ctr-gcn"

    def tensor(self, name, *shape, low=-0.5, high=0.5):
        prefix = "" if self.own or "head" in name else "backbone."
        return self.state.setdefault(prefix + name, torch.empty(shape).uniform_(low, high))

    def conv(self, name, x, channels, frames=1, stride=1, dilation=1):
        weight = self.tensor(f"{name}.weight", channels, x.size(1), frames, 1)
        padding = dilation * (frames // 2), 0
        return F.conv2d(x, weight, self.tensor(f"{name}.bias", channels), (stride, 1), padding, (dilation, 1))

    def norm(self, name, x):
        mean, bias = (self.tensor(f"{name}.{field}", x.size(1)) for field in ("running_mean", "bias"))
        var, weight = (
            self.tensor(f"{name}.{f}", x.size(1), low=0.5, high=1.2) for f in ("running_var", "weight")
        )
        return F.batch_norm(x, mean, var, weight, bias)

    def spatial(self, name, x, channels):
        joints, y = x.size(3), 0
        shared = self.tensor(f"{name}.PA" if self.own else f"{name}.A", 3, joints, joints, low=-0.1, high=0.1)
        for tap in range(3):
            first, second = (self.conv(f"{name}.convs.{tap}.conv{n}", x, 3).mean(2) for n in (1, 2))
            refinement = self.conv(
                f"{name}.convs.{tap}.conv4", (first[..., None] - second[:, :, None]).tanh(), channels
            )
            graph = shared[tap] + self.tensor(f"{name}.alpha", 1, low=0.05, high=0.1) * refinement
            y = y + self.conv(f"{name}.convs.{tap}.conv3", x, channels) @ (graph.mT if self.own else graph)
        if x.size(1) != channels:
            x = self.norm(f"{name}.down.1", self.conv(f"{name}.down.0", x, channels))
        return (self.norm(f"{name}.bn", y) + x).relu()

    def temporal(self, name, x, stride):
        share, name = x.size(1) // 4, f"{name}.branches"
        a, b, c = (self.norm(f"{name}.{n}.1", self.conv(f"{name}.{n}.0", x, share)).relu() for n in range(3))
        branches = [
            self.norm(f"{name}.0.3.bn", self.conv(f"{name}.0.3.conv", a, share, 5, stride, 1)),
            self.norm(f"{name}.1.3.bn", self.conv(f"{name}.1.3.conv", b, share, 5, stride, 2)),
            self.norm(f"{name}.2.4", F.max_pool2d(c, (3, 1), (stride, 1), (1, 0))),
            self.norm(f"{name}.3.1", self.conv(f"{name}.3.0", x, x.size(1) - 3 * share, 1, stride)),
        ]
        return torch.cat(branches, 1) if self.own else torch.cat(branches, 1).relu()

    def __call__(self, clips):
        x = self.norm("data_bn", clips.permute(0, 1, 3, 4, 2).flatten(1, 3))
        x = x.view(-1, *clips.shape[3:], clips.size(2)).permute(0, 2, 3, 1)
        for index, channels in enumerate(self.widths):
            name, widens = f"l{index + 1}" if self.own else f"net.{index}", index and channels != x.size(1)
            y = self.temporal(f"{name}.tcn1", self.spatial(f"{name}.gcn1", x, channels), 1 + widens)
            if widens:
                x = self.norm(f"{name}.residual.bn", self.conv(f"{name}.residual.conv", x, channels, 1, 2))
            x = (y + x if index else y).relu()
        features, head = x.mean((2, 3)).view(*clips.shape[:2], -1).mean(1), HEADS[self.peer]
        weight = self.tensor(f"{head}.weight", self.classes, features.size(1))
        return F.linear(features, weight, self.tensor(f"{head}.bias", self.classes))


@pytest.mark.parametrize(
    ("peer", "joints", "people"), [("ctr-gcn", 25, 2), ("pyskl", 17, 2), ("mmaction2", 20, 1)]
)
def test_logits_follow_the_equations(tmp_path, peer, joints, people):
    source, x = Plain(peer), torch.randn(2, people, 11, joints, 3)
    x[0, 1:] = 0
    expected = source(x)
    torch.save(source.state, tmp_path / "weights.pt")
    model = CTRGCN.from_checkpoint(tmp_path / "weights.pt")
    assert (model.peer, model.config["stages"]) == (peer, [[8, 1], [8, 1], [18, 2]])
    for fused in (False, True):
        with ops.kernels(fused):
            assert_close(model.for_inference()(x), expected, atol=1e-4, rtol=0)
    with pytest.raises(InputError, match=r"weights\.pt: it is no ST-GCN\+\+"):
        STGCNPlusPlus.from_checkpoint(tmp_path / "weights.pt")
    if people == 2:
        with pytest.raises(InputError, match="each of 2 person slots"):
            model(x[:, :1])


@pytest.mark.parametrize(("classes", "people"), [(60, 1), (60, 2), (120, 1)])
def test_import_feeds_as_the_authors_code_does(stc, tmp_path, classes, people):
    x = torch.stack([torch.tensor(person(90, seed=slot, at=slot)) for slot in range(people)])
    x[1:, :11] = 0
    fed = (x - x[0, 0, 1]) * x.any(3, keepdim=True)
    fed = torch.cat([fed, fed * (classes == 120)])[:2, 2:-2]
    fed = F.interpolate(fed.flatten(2).mT, 64, mode="linear").mT.unflatten(2, (25, 3))
    fed = F.pad(fed.diff(dim=1), (0, 0, 0, 0, 0, 1))
    source = Plain("ctr-gcn", classes=classes)
    expected = source(fed[None])[0].softmax(0)
    torch.save(source.state, tmp_path / "weights.pt")
    (tmp_path / "config.yaml").write_text(
        "feeder: feeders.feeder_ntu.Feeder\nmodel: model.ctrgcn.Model\n"
        "test_feeder_args: {window_size: 64, p_interval: [0.95], vel: True, bone: False}\n"
    )
    stc("import", tmp_path / "weights.pt", "--out", tmp_path / "run", "--config", tmp_path / "config.yaml")
    recognizer = Recognizer.load(tmp_path / "run")
    assert_close(recognizer.file.members[0].preprocessing(SkeletonData(x)).x, fed, atol=1e-5, rtol=0)
    assert_close(recognizer.predict(x).probabilities, expected, atol=1e-4, rtol=0)


def test_the_published_size():
    """The paper gives 1.46 million. Its code has 150 more than ours: an input norm for a second person."""
    assert sum(weight.numel() for weight in CTRGCN("ntu25", 120).parameters()) == 1_462_092 - 150
