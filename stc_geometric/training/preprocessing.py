"""The transforms of each recipe."""

import math
from typing import NamedTuple

import torch

from stc_geometric import transforms as T
from stc_geometric.data import Clips
from stc_geometric.datasets import SkeletonDataset
from stc_geometric.training.recipes import Recipe
from stc_geometric.training.settings import Settings
from stc_geometric.transforms.spatial import weighted_mean

SURVEY_CLIPS = 256  # enough to tell which way is up

Steps = list[T.ClipTransform]


class Pipelines(NamedTuple):
    """The random transforms for training, and the fixed ones that the model file stores."""

    train: T.Pipeline
    test: T.Pipeline


def make_pipelines(settings: Settings, recipe: Recipe, dataset: SkeletonDataset) -> Pipelines:
    """Builds the recipe's transforms for a training set."""
    up = vertical_axis(dataset)
    train, test = (
        _fast(recipe, dataset, up) if recipe.preprocessing == "fast" else _published(recipe, settings)
    )
    if recipe.mirror:  # last, so that the axis is the one that FaceForward points the shoulders along
        train.append(T.RandomMirror(dataset.skeleton, axis=1 if up == 0 else 0))
    last: Steps = [T.ToBones(dataset.skeleton)] if settings.stream == "bone" else []
    if dataset.has_scores:
        last.append(T.AppendScore())
    first = T.SelectPeople(recipe.people)
    return Pipelines(T.Pipeline([first, *train, *last]), T.Pipeline([first, *test, *last]))


def _fast(recipe: Recipe, dataset: SkeletonDataset, up: int) -> tuple[Steps, Steps]:
    normalise: Steps = [T.Center(), T.ScaleToBody()]
    if recipe.align:
        normalise.append(T.FaceForward(dataset.skeleton, up))
    augment: Steps = [T.RandomRotate(17), T.RandomScale(0.15)]
    if dataset.has_scores:
        augment.append(T.RandomDropScore(0.2))
    return (
        [T.RandomResizedCrop(recipe.frames, (0.7, 1.0)), *normalise, *augment],
        [T.Resample(recipe.frames), *normalise],
    )


def _published(recipe: Recipe, settings: Settings) -> tuple[Steps, Steps]:
    frames = recipe.frames
    # The published steps assume a benchmark's units and camera, which a user's clips do not share.
    own: Steps = [T.Center(), T.ScaleToBody()] if settings.dataset == "folder" else []
    center = own or [T.Center(joint=1)]
    if recipe.preprocessing == "sgn":
        crop = T.RandomResizedCrop(frames, (0.5, 1.0), min_frames=frames)
        return [*center, crop, T.RandomRotate(math.degrees(0.3))], [*center, T.Resample(frames, crop=0.95)]
    if recipe.preprocessing == "ucla":
        return (
            [*center, T.RandomRotate(60, "yx"), T.MinMaxScale(), T.RandomSampleFrames(frames)],
            [*center, T.MinMaxScale(), T.SampleFrames(frames)],
        )
    if recipe.preprocessing == "kinetics":
        fixed = [T.Affine((1, 1), (-0.5, -0.5)), T.PadFrames(frames)]
        return [*fixed, T.RandomWindow(max(frames // 2, 1)), T.RandomMove()], fixed
    return [*own, T.PadFrames(frames)], [*own, T.PadFrames(frames)]


def vertical_axis(dataset: SkeletonDataset) -> int:
    """The axis along which 3D bodies are longest in their first frames. In a picture it is y."""
    if dataset.channels != 3:
        return 1
    rows = range(0, len(dataset), math.ceil(len(dataset) / SURVEY_CLIPS))
    votes = torch.zeros(3)
    for row in rows:
        x, score = T.Resample(4).apply(dataset.padded([row]))
        spread = weighted_mean((x - weighted_mean(x, score, (3,))).square(), score, (1, 2, 3)).flatten()
        votes += spread / spread.sum().clamp(min=1e-30)
    return int(votes.argmax())


def joint_radii(dataset: SkeletonDataset) -> list[float]:
    """Each joint's mean distance from its body's centre of gravity, over all frames of the dataset."""
    total, count = torch.zeros(2, dataset.skeleton.num_joints, dtype=torch.float64)
    for rows in torch.arange(len(dataset)).split(16):
        clips: Clips = dataset.padded(rows)
        seen = (clips.score > 0).float()
        total += ((clips.x - weighted_mean(clips.x, seen, (3,))).norm(dim=-1) * seen).sum((0, 1, 2))
        count += seen.sum((0, 1, 2))
    return (total / count.clamp(min=1)).tolist()
