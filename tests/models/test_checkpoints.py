import re
import shutil

import pytest
import torch
from torch.testing import assert_close

from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.models import STGCN, STGCNPlusPlus

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

RELEASED_NAMES = [
    (r"^backbone\.", ""),
    (r"gcn\.(\d)\.gcn\.PA", r"edge_importance.\1"),
    (r"gcn\.\d\.gcn\.A", "A"),
    (r"^gcn\.", "st_gcn_networks."),
    ("gcn.bn", "tcn.0"),
    ("tcn.conv", "tcn.2"),
    ("tcn.bn", "tcn.3"),
    ("residual.conv", "residual.0"),
    ("residual.bn", "residual.1"),
    ("cls_head.fc", "fcn"),
]


PLUS_PLUS = {"gcn_adaptive": "init", "gcn_with_res": True, "tcn_type": "mstcn"}


def peer_model(layout="nturgb+d", **options):
    models = pytest.importorskip("mmaction.models", reason="needs MMAction2: see benchmarks/requirements.txt")
    backbone = models.STGCN({"layout": layout, "mode": "stgcn_spatial"}, **{"base_channels": 12} | options)
    features = backbone.gcn[-1].tcn.out_channels
    model = torch.nn.ModuleDict({"backbone": backbone, "cls_head": models.GCNHead(7, features)})
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point() and not name.endswith(".A"):
            tensor.mul_(torch.empty_like(tensor).uniform_(0.5, 1.5))
        if name.endswith(("bias", "running_mean")):
            tensor.normal_(std=0.2)
    return model.eval()


def as_saved_by(peer, state):
    if peer == "mmaction2":
        from mmengine import ConfigDict
        from mmengine.logging import HistoryBuffer

        hub = {"log_scalars": {"loss": HistoryBuffer([1.0], [1])}}
        return {"meta": {"cfg": ConfigDict(a=1)}, "message_hub": hub, "state_dict": state}
    if peer == "pyskl":
        return {key.replace("cls_head.fc", "cls_head.fc_cls"): value for key, value in state.items()}
    for pattern, name in RELEASED_NAMES:
        state = {re.sub(pattern, name, key): value for key, value in state.items()}
    state["fcn.weight"] = state["fcn.weight"][..., None, None]
    return {f"module.{key}": value for key, value in state.items() if "num_batches" not in key}


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize(
    ("peer", "layout", "name"),
    [("mmaction2", "nturgb+d", "ntu25"), ("pyskl", "coco", "coco17"), ("st-gcn", "openpose", "openpose18")],
)
def test_logits_match_mmaction2(tmp_path, peer, layout, name, zipped):
    source, path = peer_model(layout), tmp_path / "weights.pth"
    torch.save(as_saved_by(peer, source.state_dict()), path, _use_new_zipfile_serialization=zipped)
    model = STGCN.from_checkpoint(path, name if zipped else None)
    assert (model.peer, model.skeleton.name) == (peer, name)
    x = torch.randn(2, 2, 13, model.skeleton.num_joints, 3)
    x[0, 1] = 0
    rebuilt = STGCN(model.skeleton, **model.config)
    rebuilt.load_state_dict(model.state_dict())
    for ours in (model, rebuilt.for_inference()):
        assert_close(ours(x), source.cls_head(source.backbone(x)), atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(("network", "kind"), [(STGCN, {}), (STGCNPlusPlus, PLUS_PLUS)])
@pytest.mark.parametrize(
    ("options", "needs_config"),
    [
        ({}, False),
        (
            {
                "base_channels": 14,
                "num_stages": 4,
                "inflate_stages": [3],
                "down_stages": [2, 3],
                "in_channels": 2,
            },
            False,
        ),
        ({"ch_ratio": 1.5, "num_stages": 3, "inflate_stages": [2], "down_stages": [3]}, True),
        ({"num_stages": 2, "gcn_adaptive": "offset"}, True),
        ({"num_stages": 2, "gcn_adaptive": "importance"}, False),
    ],
)
def test_any_depth_and_width(tmp_path, network, kind, options, needs_config):
    source = peer_model("coco", **kind | options)
    if options.get("gcn_adaptive") == "offset":
        torch.nn.init.normal_(source.backbone.gcn[1].gcn.PA, std=0.1)
    meta = {"cfg": f"model = dict(backbone={kind | options | {'type': 'STGCN'}})"} if needs_config else {}
    torch.save({"meta": meta, "state_dict": source.state_dict()}, tmp_path / "weights.pth")
    model = network.from_checkpoint(tmp_path / "weights.pth")
    x = torch.randn(2, 2, 13, 17, options.get("in_channels", 3))
    for ours in (model, model.for_inference()):
        assert_close(ours(x), source.cls_head(source.backbone(x)), atol=1e-4, rtol=0)


def test_stgcn_plus_plus_has_the_size_and_the_gradients_of_mmaction2s(tmp_path):
    def size(model):
        return sum(weight.numel() for weight in model.parameters())

    assert size(STGCNPlusPlus("ntu25", 7)) == size(peer_model(base_channels=64, **PLUS_PLUS))
    source = peer_model(num_stages=5, **PLUS_PLUS).double().train()
    torch.save(source.state_dict(), tmp_path / "weights.pth")
    model = STGCNPlusPlus.from_checkpoint(tmp_path / "weights.pth").double().train()
    x = torch.randn(3, 2, 9, 25, 3, dtype=torch.float64, requires_grad=True)
    both = model(x), source.cls_head(source.backbone(x))
    assert_close(*(torch.autograd.grad(logits.square().sum(), x)[0] for logits in both))


def test_a_config_with_options_that_leave_no_trace_is_refused(tmp_path):
    torch.save(peer_model().state_dict(), tmp_path / "weights.pth")
    (tmp_path / "config.py").write_text("model = dict(backbone=dict(type='STGCN', tcn_dilation=2))")
    with pytest.raises(InputError, match="tcn_dilation=2"):
        STGCN.from_checkpoint(tmp_path / "weights.pth", config=tmp_path / "config.py")


@pytest.mark.parametrize("stages", [[[2**14, 1]], [[8, 2]] * 7, [[8, 1]] * 65, [[8, 3]], []])
def test_stages_past_the_limits_are_refused(stages):
    with pytest.raises(InputError, match="stages"):
        STGCNPlusPlus("coco17", 2, stages=stages)


@pytest.mark.parametrize(
    ("options", "skeleton", "message"),
    [
        ({}, "coco17", "17 joints.*received 25"),
        (PLUS_PLUS, None, "no plain ST-GCN"),
        ({"gcn_with_res": True}, None, "no plain ST-GCN"),
        ({"data_bn_type": "MVC"}, None, r"expected \[75\].*received \[150\]"),
    ],
)
def test_other_networks_are_refused(tmp_path, options, skeleton, message):
    torch.save(peer_model(**options).state_dict(), tmp_path / "other.pth")
    with pytest.raises(InputError, match=rf"other\.pth.*{message}"):
        STGCN.from_checkpoint(tmp_path / "other.pth", skeleton)


def test_nothing_in_a_file_is_called(tmp_path):
    class Touch:
        def __reduce__(self):
            return shutil.copy, (__file__, str(tmp_path / "touched"))

    torch.save({"meta": Touch(), "state_dict": {}}, tmp_path / "weights.pth")
    with pytest.raises(InputError, match="no classifier"):
        STGCN.from_checkpoint(tmp_path / "weights.pth")
    assert not (tmp_path / "touched").exists()


def test_damaged_and_missing_files_are_named(tmp_path):
    path = tmp_path / "weights.pth"
    with pytest.raises(MissingDataError, match=r"weights\.pth"):
        STGCN.from_checkpoint(path)
    torch.save({"fcn.weight": torch.ones(500)}, path)
    for content in (path.read_bytes()[:1000], b"", b"<html>Not found</html>"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"weights\.pth: it is cut short"):
            STGCN.from_checkpoint(path)
