"""Telling a clip that is like no class: noise, a frozen pose, or another action."""

from dataclasses import dataclass, fields

import torch
import torch.nn.functional as F
from torch import Tensor

from stc_geometric.errors import InputError
from stc_geometric.transforms.spatial import weighted_mean

DIRECTIONS = 64  # of the classes' spread that are kept
FOLDS = 4
# Of the training clips and their augmented copies, each judged without itself, this share lies within a limit.
KEPT = 0.98
# Augmentation changes poses more than new people do. But a network's features fit its own clips better than theirs.
POSE_MARGIN, FEATURE_MARGIN = 0.9, 1.2
STILL = 0.05  # body sizes of motion, below which a class is a held pose
LEAST_MOTION = 0.3  # of that of a class's calmest clips
TINY = 1e-6


def describe(x: Tensor, features: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """What is judged of preprocessed clips ``[N, M, T, V, C]``: their poses, their features and how much they move.

    Poses are each joint's mean place in the body and its spread. They are 0 for a joint that is never seen.
    """
    seen = (x.abs().amax(4) > 0).to(x.dtype)
    pose = x - weighted_mean(x, seen, (3,))
    mean = weighted_mean(pose, seen, (1, 2))
    spread = weighted_mean((pose - mean).square(), seen, (1, 2)).sqrt()
    moved, size = (
        weighted_mean(offset.square(), seen, (1, 2, 3)).flatten(1).sum(1)
        for offset in (x - weighted_mean(x, seen, (2,)), pose)
    )
    motion = (moved / (size + TINY * moved).clamp(min=TINY**2)).sqrt().clamp(max=1)
    return torch.cat([mean.flatten(1), spread.flatten(1)], 1), F.normalize(features.float(), dim=1), motion


@dataclass(frozen=True, eq=False)
class Spread:
    """Mahalanobis distance to the nearest class, with one covariance for all, in units of the limit.

    Args:
        means: ``[classes, D]``.
        basis: The directions in which the classes spread, ``[D, directions]``, scaled by how much they forgive.
        limit: The squared distance that counts as 1.
    """

    means: Tensor
    basis: Tensor
    limit: Tensor

    def __call__(self, values: Tensor) -> Tensor:
        """Distances ``[N]`` of values ``[N, D]``. A value of 0 is unknown, and adds nothing."""
        offsets = (values[:, None] - self.means.to(values.device)) * (values != 0)[:, None]
        squares = offsets.square().sum(2) - (offsets @ self.basis.to(values.device)).square().sum(2)
        return (squares.amin(1).clamp(min=0) / self.limit.to(values.device)).sqrt()

    @staticmethod
    def fit(values: Tensor, labels: Tensor, folds: Tensor, margin: float) -> Spread:
        """Sets the limit on rows that were left out of the fit, so that it holds for new ones."""
        distances = [
            Spread._without_limit(values[folds != fold], labels[folds != fold])(values[folds == fold])
            for fold in folds.unique()
        ]
        limit = torch.cat(distances).quantile(KEPT) * margin * (1 + 16 / len(values))
        whole = Spread._without_limit(values, labels)
        return Spread(whole.means, whole.basis, whole.limit * limit.square().clamp(min=1))

    @staticmethod
    def _without_limit(values: Tensor, labels: Tensor) -> Spread:
        classes, labels = labels.unique(return_inverse=True)
        known, member = (values != 0).float(), F.one_hot(labels, len(classes)).float().T
        means = member @ values / (member @ known).clamp(min=1)
        _, sizes, directions = torch.linalg.svd((values - means[labels]) * known, full_matrices=False)
        variances = sizes.square() / len(values)
        floor = (variances.sum() / values.size(1)).clamp(min=TINY**2)  # the mean, added in every direction
        shares = (variances / (variances + floor))[:DIRECTIONS]
        return Spread(means, directions[:DIRECTIONS].T * shares.sqrt(), floor)


@dataclass(frozen=True, eq=False)
class Novelty:
    """What the training clips were like. It holds averages over classes, and no clip.

    Args:
        poses: The spread of the clips' poses, which needs no network.
        features: That of the network's features.
        least_motion: For each class, the motion below which a clip is frozen. It is 0 for a held pose.
    """

    poses: Spread
    features: Spread
    least_motion: Tensor

    def __call__(self, x: Tensor, features: Tensor) -> Tensor:
        """How strange each preprocessed clip is as each class, ``[N, classes]``. Above 1, it is not of that class."""
        poses, features, motion = describe(x, features)
        # Within the limits, features tell other actions better than poses do, and the power lets them lead.
        distance = torch.maximum(self.poses(poses) ** 3, self.features(features))
        frozen = self.least_motion.to(x.device) / motion[:, None].clamp(min=TINY)
        return torch.maximum(distance[:, None], frozen)

    @staticmethod
    def fit(
        poses: Tensor, features: Tensor, motion: Tensor, labels: Tensor, clips: Tensor, classes: int
    ) -> Novelty:
        """Takes rows of :func:`describe`, with the class and the number of the clip that each is a view of."""
        folds = clips % FOLDS
        moves = (motion[labels == label] for label in range(classes))
        least = [LEAST_MOTION * m.quantile(0.02) if len(m) and m.median() > STILL else 0 for m in moves]
        return Novelty(
            Spread.fit(poses, labels, folds, POSE_MARGIN),
            Spread.fit(features, labels, folds, FEATURE_MARGIN),
            torch.tensor(least).float(),
        )

    def to_tensors(self) -> dict[str, Tensor]:
        """What a file stores."""
        spreads = {"poses": self.poses, "features": self.features}
        tensors = {
            f"{name}.{f.name}": getattr(spread, f.name)
            for name, spread in spreads.items()
            for f in fields(spread)
        }
        return tensors | {"least_motion": self.least_motion}

    @staticmethod
    def from_tensors(tensors: dict[str, Tensor], classes: int) -> Novelty | None:
        """The inverse of :meth:`to_tensors`. No tensors give none."""
        if not tensors:
            return None
        if tensors["least_motion"].shape != (classes,):
            raise InputError(f"its limits of motion are not those of {classes} classes")
        poses, features = (
            Spread(*(tensors[f"{name}.{f.name}"] for f in fields(Spread))) for name in ("poses", "features")
        )
        return Novelty(poses, features, tensors["least_motion"])
