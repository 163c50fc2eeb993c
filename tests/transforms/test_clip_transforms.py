"""The contract that every clip transform keeps."""

import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch

from stc_geometric import InputError, SkeletonData
from stc_geometric import transforms as T
from stc_geometric.data import Clips

FIXED = [
    T.Affine((2, 1, 1), (1, 0, -1)),
    T.AlignAxes(0, 1, 2),
    T.AppendScore(),
    T.Center(),
    T.Center(joint=1),
    T.ChooseSide("ntu25"),
    T.DropGlitches(),
    T.DropMarkers(),
    T.FaceForward("ntu25"),
    T.FillGaps(),
    T.FollowMainPerson(),
    T.IgnoreScore(),
    T.MinMaxScale(),
    T.PadFrames(6),
    T.Resample(7, crop=0.9),
    T.MergeFrames(2),
    T.ResampleRepeats(7),
    T.SampleFrames(5),
    T.SampleFrames(9, loop=True),
    T.ScaleAxes(),
    T.ScaleToBody(),
    T.SelectPeople(1),
    T.ToBones("ntu25"),
]
RANDOM = [
    T.RandomDropJoints(0.5),
    T.RandomDropScore(0.5),
    T.RandomJitter(0.1),
    T.RandomMirror("ntu25"),
    T.RandomMove(),
    T.RandomResizedCrop(6),
    T.RandomResizedCrop(6, antialias=True),
    T.RandomRotate(30),
    T.RandomSampleFrames(6),
    T.RandomScale(0.2),
    T.RandomWindow(1),
]


def make_clip(seed, frames=9, channels=3, missing=0.3):
    generator = torch.Generator().manual_seed(seed)
    score = torch.rand(2, frames, 25, generator=generator)
    score = score * (score > missing) * (torch.rand(2, frames, 1, generator=generator) > missing)
    x = torch.randn(2, frames, 25, channels, generator=generator) + 3
    return SkeletonData(x * (score > 0)[..., None], score, skeleton="ntu25")


def test_every_transform_is_covered():
    public = {name for name in T.__all__ if issubclass(getattr(T, name), T.ClipTransform)}
    assert public - {"ClipTransform", "Pipeline"} == {type(step).__name__ for step in FIXED + RANDOM}


@pytest.mark.parametrize("transform", FIXED + RANDOM, ids=repr)
@given(seed=st.integers(0, 999), frames=st.integers(1, 12), missing=st.sampled_from([0, 0.3, 0.9, 1]))
def test_missing_joints_stay_zero_and_the_input_is_untouched(transform, seed, frames, missing):
    clip = make_clip(seed, frames, 2 if isinstance(transform, T.RandomMove) else 3, missing)
    before = clip.clone()
    out = transform(clip)
    assert out.x.isfinite().all()
    assert not out.x[out.score == 0].any()
    assert torch.equal(clip.x, before.x)
    assert torch.equal(clip.score, before.score)


@pytest.mark.parametrize("transform", FIXED, ids=repr)
def test_padded_and_pyg_batches_equal_single_clips(transform):
    clips = [make_clip(seed, frames) for seed, frames in enumerate((3, 12, 8))]
    batch = transform.apply(Clips.pad(clips))
    for row, clip in enumerate(clips):
        alone = transform(clip)
        torch.testing.assert_close(batch.x[row, :, : alone.num_frames], alone.x, atol=1e-4, rtol=1e-4)
    equal = [make_clip(seed) for seed in range(3)]
    torch.testing.assert_close(
        transform(Batch.from_data_list(equal)).x, Batch.from_data_list([transform(clip) for clip in equal]).x
    )


@pytest.mark.parametrize("transform", RANDOM, ids=repr)
def test_each_clip_draws_its_own_values(transform):
    clip = make_clip(0, 30, 2 if isinstance(transform, T.RandomMove) else 3)
    x, score = transform.apply(Clips.pad([clip] * 16))
    assert len(torch.cat([x.flatten(1), score.flatten(1)], 1).unique(dim=0)) > 1


def test_a_pipeline_survives_json():
    pipeline = T.Pipeline(FIXED + RANDOM)
    assert T.Pipeline.from_list(json.loads(json.dumps(pipeline.to_list()))) == pipeline


def test_a_users_transform_is_not_stored_under_a_built_in_name():
    class Center(T.Center):
        pass

    with pytest.raises(InputError, match="cannot be stored"):
        T.Pipeline([Center()]).to_list()


@pytest.mark.parametrize(
    "transform", [T.ToBones("coco17"), T.RandomMirror("coco17"), T.FaceForward("coco17")]
)
def test_another_layout_is_refused(transform):
    with pytest.raises(InputError, match="expected 17 joints, received 25"):
        transform(make_clip(0))


@pytest.mark.parametrize("transform", [T.ToBones("ntu25"), T.Pipeline([T.Center(), T.RandomMirror("ntu25")])])
def test_another_layout_of_as_many_joints_is_refused(transform):
    clip = SkeletonData(torch.rand(1, 4, 25, 3), skeleton="body25")
    for data in (clip, Batch.from_data_list([clip, clip])):
        with pytest.raises(InputError, match="body25"):
            transform(data)


def test_the_clips_of_a_transformed_batch_keep_the_score_that_it_gave_them():
    clips = [SkeletonData(torch.rand(1, 4, 25, 3), skeleton="ntu25") for _ in range(3)]
    batch = Batch.from_data_list(clips)
    out = T.Resample(6)(batch)
    assert torch.equal(out[1].score, T.Resample(6)(clips[1]).score)
    assert all(clip.score.shape == (1, 6, 25) for clip in out.to_data_list())
    assert batch[1].score is None


def test_unlike_clips_are_refused_as_a_batch_with_the_remedy():
    with pytest.raises(InputError, match=r"T = 9.*T = 5.*Resample"):
        Batch.from_data_list([make_clip(0), make_clip(1), make_clip(2, frames=5)])
    with pytest.raises(InputError, match=r"no score.*a score"):
        Batch.from_data_list([SkeletonData(make_clip(0).x, skeleton="ntu25"), make_clip(1)])
    assert Batch.from_data_list([make_clip(0, frames=5)] * 2).num_graphs == 2


def test_nan_in_a_clip_is_a_missing_joint():
    x = torch.rand(1, 4, 25, 3) + 1
    x[0, 2, 7, 1] = torch.nan
    for clip in (SkeletonData(x), SkeletonData(x, torch.ones(1, 4, 25))):
        assert (clip.x == 0).nonzero()[:, 1:3].tolist() == [[2, 7]] * 3
        assert clip.x.isfinite().all()
    assert clip.score.sum() == 99
    assert x.isnan().any()
