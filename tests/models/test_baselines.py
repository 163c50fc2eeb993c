"""ST-GCN++ and CTR-GCN with their libraries' steps: published recipes and export."""

import pytest
import torch
from torch.testing import assert_close

from stc_geometric import Recognizer, Skeleton
from stc_geometric import transforms as T
from stc_geometric.data import Clips
from stc_geometric.inference import Member, ModelFile
from stc_geometric.inference.export import export_onnx
from stc_geometric.models import CTRGCN, STGCNPlusPlus
from stc_geometric.training.preparation import Preparation
from stc_geometric.transforms import peers
from tests.samples import TINY, write_ntu_dataset


def test_exported_imports_take_any_number_of_clips_people_and_frames(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    coco, sample = Skeleton.named("coco17"), T.SampleFrames(9, loop=True)
    ranked = Preparation(coco, sample, "picture", ("bone-motion",), [peers.RankPeople(2)], threshold=None)
    repeated = Preparation(
        coco, sample, "picture", select=[T.SelectPeople(2), peers.CloseGaps()], repeat=True
    )
    refined = CTRGCN(coco, 4, stages=[(8, 2)], peer="pyskl", slots=2, branch_relu=True)
    for weight in (refined.blocks[0].conv.alpha, refined.blocks[0].norm.weight):
        torch.nn.init.ones_(weight)
    members = [
        Member(STGCNPlusPlus(coco, 4, stages=[(8, 2)]).eval(), ranked.pipeline(3, (640, 480))),
        Member(refined.eval(), repeated.pipeline(3, None)),
    ]
    file = ModelFile(members, coco, list("abcd"), 2, True, 9)
    export_onnx(file, tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    for size in ((1, 1, 1), (3, 4, 14)):
        x, score = torch.rand(*size, 17, 2), torch.rand(*size, 17)
        score[:, :, 2:4] = 0
        (found,) = session.run(None, {"keypoints": x.numpy(), "scores": score.numpy()})
        assert_close(
            torch.tensor(found), Recognizer(file).logits(Clips.of(x, score)).softmax(1), atol=1e-5, rtol=0
        )
    (found,) = session.run(None, {"keypoints": x.numpy() * 400, "scores": score.numpy()})
    assert torch.tensor(found).isnan().all()  # pixels, and one member has no picture size


@pytest.mark.parametrize(
    ("model", "last"), [("stgcnpp", T.SampleFrames(8, loop=True)), ("ctrgcn", T.Resample(8, 0.95))]
)
def test_the_paper_recipes_train(stc, tmp_path, model, last):
    data, run = write_ntu_dataset(tmp_path / "data"), tmp_path / "run"
    result = stc(
        "train", "ntu60-xsub", "--data", data, "--out", run, "--model", model, "--recipe", "paper", *TINY
    )
    assert result.status == 0, result.err
    assert ModelFile.load(run).members[0].preprocessing.steps[-1] == last


def test_uniform_sampling_draws_from_each_segment_and_loops_short_clips():
    x = torch.arange(1.0, 13).view(1, 1, 12, 1, 1).expand(200, -1, -1, -1, -1)
    drawn = peers.RandomSegmentFrames(4).apply(Clips.of(x)).x.view(200, 4)
    assert [column.unique().tolist() for column in drawn.t()] == x[0].view(4, 3).tolist()
    looped = peers.RandomSegmentFrames(5).apply(Clips.of(x[:, :, :3])).x.view(200, 5)
    assert looped.unique(dim=0).tolist() == [[1, 2, 3, 1, 2], [2, 3, 1, 2, 3], [3, 1, 2, 3, 1]]
