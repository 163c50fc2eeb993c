"""From a user's settings to the recipe of a run."""

from dataclasses import replace

from stc_geometric.datasets import SkeletonDataset
from stc_geometric.training.fast import fast_recipe
from stc_geometric.training.recipes import Recipe
from stc_geometric.training.settings import Settings

MOST_PEOPLE = 4  # unless the user asks for more


def make_recipe(settings: Settings, train: SkeletonDataset) -> Recipe:
    """Resolves ``settings.recipe`` for a training set and applies the settings that override it."""
    people = _people(settings, train)
    if settings.recipe == "fast":
        recipe = fast_recipe(settings, train, people)
    elif settings.model == "stcnet":
        recipe = _stcnet_paper(settings, people)
    else:
        recipe = _stgcn_paper(settings, train, people)
    names = ("batch_size", "learning_rate", "width", "frames", "people", "mirror")
    recipe = replace(
        recipe, **{name: value for name in names if (value := getattr(settings, name)) is not None}
    )
    return recipe.lasting(settings.epochs or recipe.epochs)


def _people(settings: Settings, train: SkeletonDataset) -> int:
    """Enough for most clips of every class, so that a rare two-person class counts and a stray detection not."""
    counts, labels = train.people, train.labels
    if settings.dataset != "folder":
        return min(int(counts.max()), 2)
    usual = [counts[labels == k].float().quantile(0.75, interpolation="higher") for k in labels.unique()]
    return min(int(max(usual)), MOST_PEOPLE)


def _stcnet_paper(settings: Settings, people: int) -> Recipe:
    recipe = Recipe("sgn", 64, people, 90, 64, "sgd", 0.1, 4e-4, warmup_epochs=5, final_learning_rate=1e-4)
    if settings.dataset == "ucla":
        return replace(recipe, preprocessing="ucla", frames=52, batch_size=16, repeats=5)
    if settings.dataset == "kinetics":
        return replace(recipe, preprocessing="kinetics", frames=300)
    return recipe if settings.dataset.startswith("ntu") else replace(recipe, batch_size=16)


def _stgcn_paper(settings: Settings, train: SkeletonDataset, people: int) -> Recipe:
    if settings.dataset == "kinetics":
        recipe = Recipe("kinetics", 300, people, 50, 256, "sgd", 0.1, 1e-4, milestones=(20, 30, 40))
    else:
        recipe = Recipe("stgcn", 300, people, 80, 64, "sgd", 0.1, 1e-4, milestones=(10, 50), dropout=0.5)
        if not settings.dataset.startswith("ntu"):
            recipe = replace(recipe, frames=min(int(train.frames.max()), 300), batch_size=16)
    if settings.recipe == "released":
        return recipe
    return replace(recipe, learning_rate=0.01, milestones=tuple(range(10, recipe.epochs, 10)))
