import pytest
import torch

from stc_geometric import Skeleton, SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.io import convert, read
from tests.io import writers as w
from tests.io.formats import scene


def clip(layout):
    joints = Skeleton.named(layout).num_joints
    return SkeletonData(torch.rand(2, 3, joints, 2), torch.rand(2, 3, joints), y=4, skeleton=layout)


def test_coco_to_openpose_derives_the_neck():
    source = clip("coco17")
    source.score[0, 0, 5] = source.x[0, 0, 5] = 0
    result = convert(source, "openpose18")
    order = [0, 6, 8, 10, 5, 7, 9, 12, 14, 16, 11, 13, 15, 2, 1, 4, 3]
    assert torch.equal(result.x[:, :, [0, *range(2, 18)]], source.x[:, :, order])
    torch.testing.assert_close(result.x[1, :, 1], source.x[1, :, 5:7].mean(1))
    assert result.score[0, 0, 1] == 0 and not result.x[0, 0, 1].any()
    assert result.y == 4 and result.num_edges == 34


@pytest.mark.parametrize(
    ("source", "target", "joint", "parts"),
    [
        ("mediapipe33", Skeleton(["mid_hip"], []), "mid_hip", ["left_hip", "right_hip"]),
        ("halpe26", "body25", "mid_hip", ["hip"]),
        ("ntu25", "ucla20", "shoulder_center", ["spine_shoulder"]),
        ("ntu25", "ucla20", "left_foot", ["left_foot"]),
        ("ntu25", "h36m17", "left_foot", ["left_ankle"]),
        ("h36m17", "sbu15", "right_hand", ["right_wrist"]),
        ("coco17", Skeleton(["LShoulder"], []), "LShoulder", ["left_shoulder"]),
    ],
)
def test_one_place_under_other_names(source, target, joint, parts):
    data = clip(source)
    result = convert(data, target)
    expected = data.x[:, :, [data.skeleton.joints.index(part) for part in parts]].mean(2)
    torch.testing.assert_close(result.x[:, :, result.skeleton.joints.index(joint)], expected)


def test_an_equal_joint_count_is_not_enough(tmp_path):
    with pytest.raises(InputError, match=r"take: .*body25.*ntu25.*lacks.*left_thumb"):
        read(w.write_openpose(tmp_path / "take", scene(1, 2, 25)), "ntu25")
