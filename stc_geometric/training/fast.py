"""The default recipe, fitted to a training set."""

from dataclasses import replace

from stc_geometric.datasets import DATASETS, SkeletonDataset
from stc_geometric.errors import InputError
from stc_geometric.progress import logger
from stc_geometric.recipes import Recipe
from stc_geometric.training import survey
from stc_geometric.training.preprocessing import mirror_axis, normalise
from stc_geometric.training.settings import Settings

LARGE_DATASET = 5000  # training clips from which `fast` uses the full network
FEWEST_CLIPS = 4  # in the largest class, to tell whether classes differ by side
SMALLEST_EPOCH = 256  # `fast` repeats a smaller training set, so that its epochs have enough steps


def fast_recipe(settings: Settings, train: SkeletonDataset, people: int) -> Recipe:
    """The ``fast`` recipe for a training set."""
    align = _aligns(settings, train)
    recipe = Recipe(
        "fast",
        frames=32,
        people=people,
        epochs=36,
        batch_size=16,
        optimizer="muon",
        learning_rate=5e-3,
        weight_decay=0.05,
        warmup_epochs=3.6,
        repeats=max(round(SMALLEST_EPOCH / len(train)), 1),
        balance=True,
        label_smoothing=0.1,
        width=32,
        mirror=_mirrors(settings, train, people, align),
        align=align,
    )
    if len(train) >= LARGE_DATASET:
        return replace(recipe, frames=48, batch_size=64, width=64, optimizer="adamw").lasting(40)
    return recipe


def _aligns(settings: Settings, train: SkeletonDataset) -> bool:
    obstacle = up = None
    if train.channels != 3 or survey.in_picture(train):
        obstacle = "they are in a picture's coordinates, not in 3D space"
    elif not train.skeleton.mirror:
        obstacle = "their skeleton has no mirror pairs"
    elif (up := survey.vertical_axis(train)) is None:
        obstacle = "their vertical axis is unknown (--up names it)"
    if up is None:
        if settings.align:
            raise InputError(f"--align cannot turn these clips: {obstacle}.")
        return False
    if settings.align is not None:
        return settings.align
    if DATASETS[settings.dataset].own and survey.classes_face_different_ways(train, up):
        logger.info(
            "Some classes differ by the way people face, so clips keep their direction. --align turns them."
        )
        return False
    return True


def _mirrors(settings: Settings, train: SkeletonDataset, people: int, align: bool) -> bool:
    if settings.mirror is not None:
        return settings.mirror
    if not DATASETS[settings.dataset].own:
        return True  # no benchmark has classes that differ by side
    if train.labels.bincount().max() < FEWEST_CLIPS:
        logger.info("There are too few clips to tell whether classes differ by side, so none is mirrored.")
        return False
    if sided := survey.sided_classes(train, people, normalise(train, align), mirror_axis(train)):
        logger.info(f"{sided[0]!r} and {sided[1]!r} differ by side, so mirror images are kept apart.")
    else:
        logger.info("No classes differ by side, so a clip and its mirror image get one label.")
    return not sided
