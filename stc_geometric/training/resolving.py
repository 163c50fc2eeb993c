"""From a user's settings to the recipe and transforms of a run."""

from dataclasses import replace
from functools import partial
from typing import Any

from stc_geometric import transforms as T
from stc_geometric.datasets import DATASETS, SkeletonDataset
from stc_geometric.errors import InputError
from stc_geometric.models.family import Task
from stc_geometric.models.own import family_of
from stc_geometric.recipes import Recipe
from stc_geometric.training.fast import fast_recipe
from stc_geometric.training.preprocessing import Pipelines, make_pipelines
from stc_geometric.training.recordings import for_recordings
from stc_geometric.training.settings import Settings
from stc_geometric.training.survey import joint_radii

DEFAULT_MODEL = "stcnet"
MOST_PEOPLE = 4  # unless the user asks for more


def clips_of(settings: Settings, train: Any) -> SkeletonDataset:
    """The labelled clips that a recipe may survey. Those of recordings are their spans and their background."""
    return train.segments(background=True) if DATASETS[settings.dataset].frame_labels else train


def make_task(settings: Settings, train: SkeletonDataset) -> Task:
    """What a family may ask about the training set."""
    train = clips_of(settings, train)
    return Task(
        settings.dataset, _people(settings, train), int(train.frames.max()), partial(joint_radii, train)
    )


def check_recipe(settings: Settings) -> None:
    """Refuses the name of a recipe that the model does not have."""
    family = family_of(settings.model or DEFAULT_MODEL)
    if isinstance(settings.recipe, str) and settings.recipe not in (names := ("fast", *family.recipes)):
        raise InputError(f"{family.name} has no recipe {settings.recipe!r}. Use one of: {', '.join(names)}.")


def make_recipe(settings: Settings, train: SkeletonDataset) -> Recipe:
    """Resolves ``settings.recipe`` for a training set and applies the settings that override it."""
    check_recipe(settings)
    task, overrides = make_task(settings, train), settings.overrides
    if isinstance(settings.recipe, Recipe):
        recipe = settings.recipe
    elif settings.recipe == "fast":
        recipe = fast_recipe(settings, clips_of(settings, train), task.people)
        if DATASETS[settings.dataset].frame_labels:
            recipe = for_recordings(recipe, train)
        overrides.pop("align", None)  # it has been granted if the clips can be turned
    else:
        recipe = family_of(settings.model or DEFAULT_MODEL).recipes[settings.recipe](task)
    recipe = replace(recipe.lasting(settings.epochs or recipe.epochs), **overrides)
    if settings.align and not (recipe.align and recipe.preprocessing == "fast"):
        raise InputError("--align needs the fast preprocessing, and 3D clips with left and right joints.")
    if DATASETS[settings.dataset].frame_labels and (
        recipe.preprocessing != "fast" or settings.train_transforms
    ):
        raise InputError("recordings take the fast recipe's transforms, which keep each frame in its place.")
    return recipe


def choose_pipelines(settings: Settings, recipe: Recipe, train: SkeletonDataset) -> Pipelines:
    """The user's transforms or the recipe's, with ``settings.augment`` before those that change the channels."""
    if settings.train_transforms is None or settings.test_transforms is None:
        pipelines = make_pipelines(settings, recipe, clips_of(settings, train))
    else:
        pipelines = Pipelines(T.Pipeline(settings.train_transforms), T.Pipeline(settings.test_transforms))
    steps = list(pipelines.train.steps)
    last = (at for at, step in enumerate(steps) if isinstance(step, T.ToBones | T.AppendScore))
    at = next(last, len(steps))
    steps[at:at] = settings.augment
    return pipelines._replace(train=T.Pipeline(steps))


def _people(settings: Settings, train: SkeletonDataset) -> int:
    """Enough for most clips of every class, so that a rare two-person class counts and a stray detection not."""
    counts, labels = train.people, train.labels
    if not DATASETS[settings.dataset].own:
        return min(int(counts.max()), 2)
    usual = [counts[labels == k].float().quantile(0.75, interpolation="higher") for k in labels.unique()]
    return min(int(max(usual)), MOST_PEOPLE)
