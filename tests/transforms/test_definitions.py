"""Each transform against its definition, written plainly."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from stc_geometric import Skeleton, SkeletonData
from stc_geometric import transforms as T
from stc_geometric.data import Clips

NTU_PARENTS = [2, 21, 21, 3, 21, 5, 6, 7, 21, 9, 10, 11, 1, 13, 14, 15, 1, 17, 18, 19, 21, 23, 8, 25, 12]


def counting(frames):
    """Frame t holds t + 1."""
    return SkeletonData(torch.arange(1.0, frames + 1).view(1, frames, 1, 1))


@given(length=st.integers(1, 130), frames=st.integers(1, 70))
def test_resample_is_the_feeders_central_crop_and_linear_resize(length, frames):
    x = torch.rand(2, length, 3, 3) + 1
    cut = int(0.025 * length + 1e-9)
    series = x[:, cut : length - cut].flatten(2).mT
    expected = F.interpolate(series, frames, mode="linear", align_corners=False).mT.unflatten(2, (3, 3))
    torch.testing.assert_close(T.Resample(frames, crop=0.95)(SkeletonData(x)).x, expected, atol=1e-4, rtol=0)


def test_resample_skips_empty_frames_and_never_blends_in_a_missing_joint():
    x = torch.tensor([[0.0, 0], [10, 1], [0, 0], [0, 2], [30, 3], [0, 0]]).view(1, 6, 2, 1)
    out = T.Resample(6)(SkeletonData(x)).x[0, ..., 0]
    assert out[:, 0].tolist() == [10, 10, 0, 0, 30, 30]
    assert out[:, 1].tolist() == [1, 1.25, 1.75, 2.25, 2.75, 3]


def test_random_crop_keeps_at_least_its_minimum_and_reaches_both_ends():
    runs = torch.stack(
        [T.RandomResizedCrop(200, (0.5, 1), 64)(counting(100)).x.flatten() for _ in range(100)]
    )
    lengths = runs[:, -1] - runs[:, 0] + 1
    assert lengths.min() == 64
    assert lengths.max() > 95
    assert (runs.min(), runs.max()) == (1, 100)


@pytest.mark.parametrize("length", [1, 2, 30, 201])
def test_sampled_frames_are_evenly_spaced_and_rounded_down(length):
    expected = (np.linspace(0, length - 1, 52) + 1e-9).astype(int) + 1
    assert T.SampleFrames(52)(counting(length)).x.flatten().tolist() == expected.tolist()
    assert (T.RandomSampleFrames(52)(counting(length)).x.flatten().diff() >= 0).all()


def test_padding_keeps_gaps_and_thins_a_longer_clip():
    clip = counting(4)
    clip.x[0, 1] = 0
    assert T.PadFrames(6)(clip).x.flatten().tolist() == [1, 0, 3, 4, 0, 0]
    assert T.PadFrames(4)(counting(8)).x.flatten().tolist() == [1, 3, 5, 7]
    assert T.SampleFrames(5, loop=True)(counting(3)).x.flatten().tolist() == [1, 2, 3, 1, 2]


def test_a_random_window_is_consecutive_and_never_all_padding():
    for _ in range(30):
        window = T.RandomWindow(10)(T.PadFrames(40)(counting(5))).x.flatten()
        seen = window[window > 0]
        assert seen.tolist() == list(range(int(seen[0]), 6))


def test_centring_uses_the_first_actors_first_frame_and_leaves_an_absent_actor():
    x = torch.rand(2, 5, 25, 3) + 1
    x[0, 0] = x[1, 3:] = 0
    expected = torch.where(x != 0, x - x[0, 1, 1], 0)
    torch.testing.assert_close(T.Center(joint=1)(SkeletonData(x)).x, expected)


def test_bones_follow_the_published_parents():
    x = torch.rand(1, 4, 25, 3) + 1
    x[0, 2, 5] = 0
    expected = x - x[:, :, [parent - 1 for parent in NTU_PARENTS]]
    expected[0, 2, [5, 6]] = 0
    torch.testing.assert_close(T.ToBones("ntu25")(SkeletonData(x)).x, expected)


def test_min_max_is_per_axis():
    x = torch.randn(1, 6, 20, 3)
    low, high = x.view(-1, 3).min(0).values, x.view(-1, 3).max(0).values
    torch.testing.assert_close(T.MinMaxScale()(SkeletonData(x)).x, (x - low) / (high - low) * 2 - 1)


@given(scale=st.floats(0.01, 2000), yaw=st.floats(-180, 180), up=st.sampled_from([1, 2]))
def test_normalising_removes_units_position_and_direction(scale, yaw, up):
    x = torch.randn(2, 6, 25, 3, generator=torch.Generator().manual_seed(0))
    x[0, 2, 4] = 0
    turn = torch.tensor(Rotation.from_euler("xyz"[up], yaw, degrees=True).as_matrix()).float()
    moved = torch.where(x != 0, (x @ turn.T + torch.tensor([5.0, -3, 8])) * scale, 0)
    normalise = T.Pipeline([T.Center(), T.ScaleToBody(), T.FaceForward("ntu25", up)])
    torch.testing.assert_close(
        normalise(SkeletonData(moved)).x, normalise(SkeletonData(x)).x, atol=1e-3, rtol=0
    )


def test_rotation_is_rigid_and_within_its_angles():
    axes = SkeletonData(torch.eye(3).view(1, 1, 3, 3))
    angles = [
        Rotation.from_matrix(T.RandomRotate(17)(axes).x[0, 0].T.numpy()).as_euler("xyz", degrees=True)
        for _ in range(50)
    ]
    assert 15 < np.abs(angles).max(0).min() <= np.abs(angles).max() <= 17.01
    x = torch.randn(1, 3, 5, 2)
    torch.testing.assert_close(T.RandomRotate(40)(SkeletonData(x)).x.norm(dim=-1), x.norm(dim=-1))


def test_mirroring_swaps_sides():
    joints = Skeleton.named("coco17").joints
    x = torch.randn(1, 2, 17, 2)
    out = T.RandomMirror("coco17", p=1)(SkeletonData(x)).x
    left, right = joints.index("left_wrist"), joints.index("right_wrist")
    torch.testing.assert_close(out[:, :, left], x[:, :, right] * torch.tensor([-1, 1]))


def test_random_move_turns_scales_and_shifts():
    x = torch.tensor([1.0, 0]).expand(1, 4, 1, 2)
    out = T.RandomMove(degrees=(90,), scales=(2,), shifts=(0.1,))(SkeletonData(x)).x
    torch.testing.assert_close(out, torch.tensor([0.1, 2.1]).expand(1, 4, 1, 2))


def test_whole_tracks_are_ranked_and_keep_their_order():
    x = torch.arange(1.0, 5).view(4, 1, 1, 1).repeat(1, 10, 2, 2)
    x[0, 2:] = x[1, 7:] = x[2] = 0
    assert torch.equal(T.SelectPeople(2)(SkeletonData(x)).x, x[[1, 3]])
    assert torch.equal(T.SelectPeople(4)(SkeletonData(x)).x, x[[0, 1, 3, 2]])


@given(length=st.integers(1, 130), frames=st.integers(1, 40))
def test_antialiasing_is_that_of_pictures(length, frames):
    x = torch.rand(1, length, 3, 2) + 1
    expected = F.interpolate(x.permute(0, 3, 1, 2), (frames, 3), mode="bilinear", antialias=True)
    found = T.RandomResizedCrop(frames, (1, 1), antialias=True)(SkeletonData(x)).x
    torch.testing.assert_close(found, expected.permute(0, 2, 3, 1), atol=1e-4, rtol=0)


def test_gaps_are_filled_along_with_the_body():
    body, travel = torch.rand(5, 2), torch.arange(9.0).square()[:, None, None]
    x = (body + travel)[None]
    score = torch.ones(1, 9, 5)
    score[0, :3, 0] = score[0, 4:7, 1] = score[0, :, 2] = score[0, 8] = 0
    out = T.FillGaps()(SkeletonData(x, score))
    expected = torch.ones_like(score)
    expected[0, :, 2] = expected[0, 8] = 0
    assert torch.equal(out.score, expected)
    torch.testing.assert_close(out.x, x * expected[..., None])


def test_glitches_go_and_quick_motion_and_cuts_stay():
    x = torch.rand(17, 2).repeat(1, 30, 1, 1) + 1
    x[0, 5:12, 9, 0] += torch.tensor([0.3, 0.7, 1.1, 1.5, 1.1, 0.7, 0.3])  # a punch
    x[0, 20:] += 3
    glitched = torch.zeros(1, 30, 17, dtype=torch.bool)
    glitched[0, 0, 3] = glitched[0, 14:16] = glitched[0, 29] = True
    x[glitched] += 0.5
    x[0, :, 12], glitched[0, :, 12] = 777, True
    assert torch.equal(T.DropGlitches()(SkeletonData(x)).score == 0, glitched)


def test_an_axis_that_barely_varies_stays_small():
    x = torch.randn(1, 20, 17, 3) * torch.tensor([1e-4, 0.2, 1e-5]) + 0.5
    spread = T.Pipeline([T.Center(), T.ScaleAxes()])(SkeletonData(x)).x.std((0, 1, 2))
    assert spread.tolist() == pytest.approx([0, 1, 0], abs=0.05)


@pytest.mark.parametrize("repair", [T.DropMarkers(), T.DropGlitches(), T.FillGaps()], ids=repr)
def test_a_large_ragged_batch_is_repaired_as_its_clips_are_alone(repair):
    x = torch.randn(24, 3, 1, 25, 3) + 0.02 * torch.randn(24, 3, 120, 25, 3)
    for value, share in ((50, 0.01), (-1, 0.01), (0, 0.1)):
        x[torch.rand(x.shape[:-1]) < share] = value
    for clip, frames, present in zip(x, torch.randint(1, 121, (24,)), torch.rand(24, 3) < 0.5, strict=True):
        clip[:, frames:] = clip[~present] = 0
    x[0] = 0
    alone = [repair.apply(Clips.of(clip[None], None)) for clip in x]
    together = repair.apply(Clips.of(x, None))
    assert not torch.equal(together.x, x)
    torch.testing.assert_close(list(together), [torch.cat(parts) for parts in zip(*alone, strict=True)])
