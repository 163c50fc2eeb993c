import re
import shutil

import pytest
import torch
from torch.testing import assert_close

from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.models import STGCN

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


def peer_model(layout="nturgb+d", **options):
    models = pytest.importorskip("mmaction.models", reason="needs MMAction2: see benchmarks/requirements.txt")
    backbone = models.STGCN({"layout": layout, "mode": "stgcn_spatial"}, base_channels=12, **options)
    model = torch.nn.ModuleDict({"backbone": backbone, "cls_head": models.GCNHead(7, 48)})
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


@pytest.mark.parametrize(
    ("options", "skeleton", "message"),
    [
        ({}, "coco17", "17 joints.*received 25"),
        ({"gcn_adaptive": "init", "gcn_with_res": True, "tcn_type": "mstcn"}, None, "no plain ST-GCN"),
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
