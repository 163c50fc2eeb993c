"""The transforms of each recipe."""

import math
from typing import NamedTuple

from stc_geometric import transforms as T
from stc_geometric.datasets import DATASETS, SkeletonDataset
from stc_geometric.recipes import Recipe
from stc_geometric.training import survey
from stc_geometric.training.settings import Settings
from stc_geometric.training.survey import Steps
from stc_geometric.transforms.peers import pyskl_steps


class Pipelines(NamedTuple):
    """The random transforms for training, and the fixed ones that the model file stores."""

    train: T.Pipeline
    test: T.Pipeline


def make_pipelines(settings: Settings, recipe: Recipe, dataset: SkeletonDataset) -> Pipelines:
    """Builds the recipe's transforms for a training set."""
    own, fast = DATASETS[settings.dataset].own, recipe.preprocessing == "fast"
    first = survey.repair(recipe.people) if fast or own else [T.SelectPeople(recipe.people)]
    train, test = (_fast if fast else _published)(recipe, dataset, own)
    if recipe.mirror:  # last, so that the axis is the one that FaceForward points the shoulders along
        train.append(T.RandomMirror(dataset.skeleton, axis=mirror_axis(dataset)))
        if fast:
            test.append(T.ChooseSide(dataset.skeleton, mirror_axis(dataset)))
    last: Steps = [T.ToBones(dataset.skeleton)] if settings.stream == "bone" else []
    if dataset.has_scores and not fast:
        last.append(T.AppendScore())
    return Pipelines(T.Pipeline([*first, *train, *last]), T.Pipeline([*first, *test, *last]))


def mirror_axis(dataset: SkeletonDataset) -> int:
    """The first horizontal axis."""
    return 1 if dataset.facts.up == 0 else 0


def normalise(dataset: SkeletonDataset, align: bool = False) -> Steps:
    """The steps that take out the camera's position and units and, with ``align``, its direction."""
    scale = T.ScaleAxes() if survey.in_picture(dataset) else T.ScaleToBody()
    steps: Steps = [*survey.common_unit(dataset), T.Center(), scale]
    if align and (up := survey.vertical_axis(dataset)) is not None:
        steps.append(T.FaceForward(dataset.skeleton, up))
    return steps


def _fast(recipe: Recipe, dataset: SkeletonDataset, own: bool) -> tuple[Steps, Steps]:
    fixed = normalise(dataset, recipe.align)
    turns = [T.RandomRotate(25)]
    if dataset.channels != 3 or survey.in_picture(dataset):
        turns = [T.RandomRotate(15, "z")]
    elif own:  # a user's classes may differ by a lean, so only turns about the vertical are wide
        up = survey.vertical_axis(dataset)
        turns = [T.RandomRotate(25 if axis == up else 15, name) for axis, name in enumerate("xyz")]
    crop = T.RandomResizedCrop(recipe.frames, (0.6, 1.0), antialias=True)
    return (
        [T.IgnoreScore(), crop, T.RandomDropJoints(0.3), *fixed, *turns, T.RandomScale(0.15)],
        [T.IgnoreScore(), survey.fit_repeats(dataset, recipe.people, recipe.frames), *fixed],
    )


def _published(recipe: Recipe, dataset: SkeletonDataset, own: bool) -> tuple[Steps, Steps]:
    frames = recipe.frames
    # The published steps assume a benchmark's units and camera, which a user's clips do not share.
    fixed = normalise(dataset) if own else []
    center = fixed or [T.Center(joint=1)]
    if recipe.preprocessing == "sgn":
        crop = T.RandomResizedCrop(frames, (0.5, 1.0), min_frames=frames)
        return [*center, crop, T.RandomRotate(math.degrees(0.3))], [*center, T.Resample(frames, crop=0.95)]
    if recipe.preprocessing == "ucla":
        return (
            [*center, T.RandomRotate(60, "yx"), T.MinMaxScale(), T.RandomSampleFrames(frames)],
            [*center, T.MinMaxScale(), T.SampleFrames(frames)],
        )
    if recipe.preprocessing == "pyskl":
        train, test = pyskl_steps(dataset.skeleton, dataset.channels, frames)
        return [*fixed, *train], [*fixed, *test]
    if recipe.preprocessing == "kinetics":
        fixed = [T.Affine((1, 1), (-0.5, -0.5)), T.PadFrames(frames)]
        return [*fixed, T.RandomWindow(max(frames // 2, 1)), T.RandomMove()], fixed
    return [*fixed, T.PadFrames(frames)], [*fixed, T.PadFrames(frames)]
