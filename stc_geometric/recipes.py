"""The numbers that define how a model is trained."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from stc_geometric.errors import InputError, check_types

if TYPE_CHECKING:  # the command line reads this module, and starts without torch
    from torch.nn import Module
    from torch.optim import Optimizer


Preprocessing = Literal["fast", "sgn", "ucla", "stgcn", "kinetics", "pyskl"]
Optimiser = Literal["sgd", "adamw", "muon"]

_POSITIVE = ("frames", "people", "epochs", "batch_size", "learning_rate", "repeats", "width")
_NOT_NEGATIVE = ("weight_decay", "warmup_epochs", "final_learning_rate")
_SHARES = ("label_smoothing", "dropout")


def check_ranges(values: dict[str, Any]) -> None:
    """Refuses values of a recipe's fields that no run could have."""
    for name, value in values.items():
        for names, rule, holds in (
            (_POSITIVE, "above 0", lambda value: 0 < value < math.inf),
            (_NOT_NEGATIVE, "0 or more", lambda value: 0 <= value < math.inf),
            (_SHARES, "from 0 to below 1", lambda value: 0 <= value < 1),
        ):
            if name in names and not holds(value):
                raise InputError(f"--{name.replace('_', '-')} must be {rule}, received {value}.")


@dataclass(frozen=True)
class Recipe:
    """A recipe resolved for one dataset. A run's ``settings.json`` holds it in full.

    Args:
        preprocessing: ``fast``, or the published preprocessing to follow.
        frames: The length that clips are brought to.
        people: The person slots of a clip.
        epochs: Passes over the training set.
        batch_size: Clips per step, over all processes.
        optimizer: SGD has Nesterov momentum 0.9. Muon is for the hidden weight matrices, with AdamW for the rest.
        learning_rate: Its peak.
        weight_decay: SGD decays all parameters; the others only the weight matrices.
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

    preprocessing: Preprocessing
    frames: int
    people: int
    epochs: int
    batch_size: int
    optimizer: Optimiser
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

    def __post_init__(self) -> None:
        object.__setattr__(self, "milestones", tuple(self.milestones))
        check_types(self)
        check_ranges(vars(self))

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

    def make_optimizer(self, model: Module) -> Optimizer:
        """The optimiser, for a model that is already on its device."""
        from torch.optim import SGD, AdamW

        from stc_geometric.muon import Muon

        learned = [value for value in model.parameters() if value.requires_grad]
        fused = all(value.device.type in ("cpu", "cuda") and value.is_floating_point() for value in learned)
        if self.optimizer == "sgd":
            return SGD(learned, self.learning_rate, 0.9, 0, self.weight_decay, nesterov=True, fused=fused)
        matrices = set(getattr(model, "matrices", lambda: [value for value in learned if value.dim() > 1])())
        head = {getattr(getattr(model, "head", None), "weight", None)}
        groups: list[dict[str, Any]] = [
            {"params": [v for v in learned if v in matrices and v not in head], "muon": True},
            {"params": [v for v in learned if v in matrices and v in head]},
            {"params": [v for v in learned if v not in matrices], "weight_decay": 0},
        ]
        kind = Muon if self.optimizer == "muon" else AdamW
        return kind(groups, self.learning_rate, weight_decay=self.weight_decay, fused=fused)

    def lasting(self, epochs: int) -> Recipe:
        """The same schedule, stretched to another number of epochs."""
        return replace(
            self,
            epochs=epochs,
            warmup_epochs=self.warmup_epochs * epochs / self.epochs,
            milestones=tuple(milestone * epochs / self.epochs for milestone in self.milestones),
        )
