"""The transforms of each recipe."""

import math
from typing import NamedTuple

from stc_geometric import transforms as T
from stc_geometric.datasets import SkeletonDataset
from stc_geometric.training.recipes import Recipe
from stc_geometric.training.settings import Settings
from stc_geometric.training.survey import vertical_axis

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
    augment: Steps = [T.RandomRotate(25 if dataset.channels == 3 else 15), T.RandomScale(0.15)]
    if dataset.has_scores:
        augment.append(T.RandomDropScore(0.2))
    return (
        [T.RandomResizedCrop(recipe.frames, (0.6, 1.0)), *normalise, *augment],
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
