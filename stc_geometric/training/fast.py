"""The default recipe, fitted to a training set."""

from dataclasses import replace

from stc_geometric.datasets import SkeletonDataset
from stc_geometric.progress import logger
from stc_geometric.training.recipes import Recipe
from stc_geometric.training.settings import Settings
from stc_geometric.training.survey import classes_face_different_ways

LARGE_DATASET = 5000  # training clips from which `fast` uses the full network
SMALLEST_EPOCH = 256  # `fast` repeats a smaller training set, so that its epochs have enough steps


def fast_recipe(settings: Settings, train: SkeletonDataset, people: int) -> Recipe:
    """The ``fast`` recipe for a training set."""
    recipe = Recipe(
        "fast",
        frames=32,
        people=people,
        epochs=100,
        batch_size=16,
        optimizer="adamw",
        learning_rate=5e-3,
        weight_decay=0.05,
        warmup_epochs=10,
        repeats=max(round(SMALLEST_EPOCH / len(train)), 1),
        balance=True,
        label_smoothing=0.1,
        width=32,
        mirror=settings.dataset != "folder",  # no benchmark has classes that differ by side
        align=_aligns(settings, train),
    )
    if len(train) >= LARGE_DATASET:
        return replace(recipe, frames=48, batch_size=64, width=64).lasting(40)
    return recipe


def _aligns(settings: Settings, train: SkeletonDataset) -> bool:
    if train.channels != 3 or not train.skeleton.mirror:
        return False
    if settings.align is not None:
        return settings.align
    if settings.dataset == "folder" and classes_face_different_ways(train):
        logger.info(
            "Some classes differ by the way people face, so clips keep their direction. --align turns them."
        )
        return False
    return True
