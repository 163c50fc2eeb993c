"""The numbers that define how a model is trained."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch.nn import Module

from stc_geometric.datasets import SkeletonDataset
from stc_geometric.progress import logger
from stc_geometric.training.settings import Settings
from stc_geometric.training.survey import classes_face_different_ways

LARGE_DATASET = 5000  # training clips from which `fast` uses the full network
MOST_PEOPLE = 4  # unless the user asks for more
SMALLEST_EPOCH = 256  # `fast` repeats a smaller training set, so that its epochs have enough steps


@dataclass(frozen=True)
class Recipe:
    """A recipe resolved for one dataset. A run's ``settings.json`` holds it in full.

    Args:
        preprocessing: ``fast``, or the published preprocessing to follow.
        frames: The length that clips are brought to.
        people: The person slots of a clip.
        epochs: Passes over the training set.
        batch_size: Clips per step, over all processes.
        optimizer: SGD has Nesterov momentum 0.9.
        learning_rate: Its peak.
        weight_decay: SGD decays all parameters; AdamW only the weight matrices.
        warmup_epochs: How long the learning rate rises linearly from zero.
        final_learning_rate: Where the cosine ends.
        milestones: Epochs after which the learning rate drops tenfold. They replace the cosine.
        repeats: How often an epoch shows each clip.
        balance: Whether clips of small classes are shown more often.
        label_smoothing: As for cross-entropy.
        width: The network's first channel count.
        dropout: The network's dropout.
        mirror: Whether half of the clips are mirrored.
        align: Whether 3D clips are turned to face one way.
    """

    preprocessing: Literal["fast", "sgn", "ucla", "stgcn", "kinetics"]
    frames: int
    people: int
    epochs: int
    batch_size: int
    optimizer: Literal["sgd", "adamw"]
    learning_rate: float
    weight_decay: float
    warmup_epochs: float = 0
    final_learning_rate: float = 0
    milestones: tuple[float, ...] = ()
    repeats: int = 1
    balance: bool = False
    label_smoothing: float = 0
    width: int = 64
    dropout: float = 0
    mirror: bool = False
    align: bool = False

    def learning_rate_at(self, epoch: float) -> float:
        """The learning rate of the step whose middle lies ``epoch`` epochs into the run."""
        if epoch < self.warmup_epochs:
            return self.learning_rate * epoch / self.warmup_epochs
        if self.milestones:
            return self.learning_rate * 0.1 ** sum(epoch >= milestone for milestone in self.milestones)
        share = (
            1 + math.cos(math.pi * (epoch - self.warmup_epochs) / (self.epochs - self.warmup_epochs))
        ) / 2
        return self.final_learning_rate + (self.learning_rate - self.final_learning_rate) * share

    def make_optimizer(self, model: Module) -> torch.optim.Optimizer:
        """The optimiser, for a model that is already on its device."""
        named = {name: value for name, value in model.named_parameters() if value.requires_grad}
        fused = all(value.device.type in ("cpu", "cuda") for value in named.values())
        if self.optimizer == "sgd":
            return torch.optim.SGD(
                named.values(), self.learning_rate, 0.9, 0, self.weight_decay, nesterov=True, fused=fused
            )
        decays = {name: value.dim() > 1 and "weight" in name for name, value in named.items()}
        groups = [
            {"params": [named[name] for name in named if decays[name] == decayed], "weight_decay": decay}
            for decayed, decay in ((True, self.weight_decay), (False, 0))
        ]
        return torch.optim.AdamW(groups, self.learning_rate, fused=fused)

    def lasting(self, epochs: int) -> "Recipe":
        """The same schedule, stretched to another number of epochs."""
        return replace(
            self,
            epochs=epochs,
            warmup_epochs=self.warmup_epochs * epochs / self.epochs,
            milestones=tuple(milestone * epochs / self.epochs for milestone in self.milestones),
        )


def make_recipe(settings: Settings, train: SkeletonDataset) -> Recipe:
    """Resolves ``settings.recipe`` for a training set and applies the settings that override it."""
    people = _people(settings, train)
    if settings.recipe == "fast":
        recipe = _fast(settings, train, people)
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


def _fast(settings: Settings, train: SkeletonDataset, people: int) -> Recipe:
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
