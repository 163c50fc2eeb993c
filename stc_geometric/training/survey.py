"""What a recipe learns from looking at the training set."""

import math

import torch

from stc_geometric import transforms as T
from stc_geometric.data import Clips
from stc_geometric.datasets import SkeletonDataset
from stc_geometric.transforms.spatial import weighted_mean

CLIPS_PER_CLASS = 30
STEADY_HEADING = 0.9  # the length of a class's mean direction; clips within about 25 degrees of it reach this
DISTINCT_HEADINGS = math.cos(math.radians(60))


def _sample(dataset: SkeletonDataset) -> tuple[Clips, torch.Tensor]:
    """A few frames of some clips of every class, and their labels."""
    labels, shorten = dataset.labels, T.Pipeline([T.SelectPeople(1), T.Resample(8)])
    classes = [(labels == label).nonzero().flatten() for label in labels.unique()]
    rows = torch.cat([rows[:: math.ceil(len(rows) / CLIPS_PER_CLASS)] for rows in classes])
    parts = [shorten.apply(dataset.padded(batch)) for batch in rows.split(8)]
    return Clips(*map(torch.cat, zip(*parts, strict=True))), labels[rows]


def vertical_axis(dataset: SkeletonDataset) -> int:
    """The axis along which 3D bodies are longest. In a picture it is y."""
    if dataset.channels != 3:
        return 1
    (x, score), _ = _sample(dataset)
    spread = weighted_mean((x - weighted_mean(x, score, (3,))).square(), score, (1, 2, 3)).flatten(1)
    return int((spread / spread.sum(1, keepdim=True).clamp(min=1e-30)).sum(0).argmax())


def classes_face_different_ways(dataset: SkeletonDataset) -> bool:
    """Whether two classes each keep to a direction of their own, as walking left and walking right do."""
    clips, labels = _sample(dataset)
    headings = T.FaceForward(dataset.skeleton, vertical_axis(dataset)).heading(clips)
    means = torch.stack([headings[labels == label].mean(0) for label in labels.unique()])
    steady = torch.nn.functional.normalize(means[means.norm(dim=1) > STEADY_HEADING])
    return bool((steady @ steady.T < DISTINCT_HEADINGS).any())


def joint_radii(dataset: SkeletonDataset) -> list[float]:
    """Each joint's mean distance from its body's centre of gravity, over all frames of the dataset."""
    total, count = torch.zeros(2, dataset.skeleton.num_joints, dtype=torch.float64)
    for rows in torch.arange(len(dataset)).split(16):
        clips: Clips = dataset.padded(rows)
        seen = (clips.score > 0).float()
        total += ((clips.x - weighted_mean(clips.x, seen, (3,))).norm(dim=-1) * seen).sum((0, 1, 2))
        count += seen.sum((0, 1, 2))
    return (total / count.clamp(min=1)).tolist()
