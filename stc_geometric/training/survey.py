"""What a recipe learns from looking at the training set."""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from stc_geometric import transforms as T
from stc_geometric.data import Clips
from stc_geometric.datasets import SkeletonDataset
from stc_geometric.io.tables.joints import space_of
from stc_geometric.transforms.base import mirrored
from stc_geometric.transforms.repeats import MARGIN, mismatch, motion_of
from stc_geometric.transforms.spatial import weighted_mean

Steps = list[T.ClipTransform]

CLIPS_PER_CLASS = 40
STEADY_HEADING = 0.9  # the length of a class's mean direction; clips within about 25 degrees of it reach this
DISTINCT_HEADINGS = math.cos(math.radians(60))
# Of the clips, whose bodies must be clearly longest along an axis to show that it is vertical.
UPRIGHT_SHARE = 0.8
SIDED_ACCURACY = 0.75  # with which side alone tells two classes apart
SIDED_RATIO = 4  # of their squared distance by side to that by all else; "right kick" and "right wave" have 1
ENOUGH_CLIPS = 16  # in a class, to ask for that much evidence
MOST_REPEATS = 12  # that get a limit of their own


def repair(people: int) -> Steps:
    """The first steps for any estimator's clips. They leave ``people`` whole tracks."""
    return [T.DropMarkers(), T.SelectPeople(people), T.DropGlitches(), T.FillGaps()]


def _rows(dataset: SkeletonDataset) -> Tensor:
    """Some clips of every class."""
    labels = dataset.labels
    classes = [(labels == label).nonzero().flatten() for label in labels.unique()]
    return torch.cat([rows[:: math.ceil(len(rows) / CLIPS_PER_CLASS)] for rows in classes])


def _batches(dataset: SkeletonDataset, steps: Steps) -> Iterator[Clips]:
    return (T.Pipeline(steps).apply(dataset.padded(rows)) for rows in _rows(dataset).split(8))


def _classes(dataset: SkeletonDataset) -> Tensor:
    """Which class each clip of :func:`_batches` is in, ``[classes, clips]``."""
    labels = dataset.labels[_rows(dataset)]
    return labels.unique()[:, None] == labels


def in_picture(dataset: SkeletonDataset) -> bool:
    """Whether the axes have unknown units of their own, as a picture's do, so that no turn in space is valid."""
    if dataset.channels == 3 and dataset.facts.axis_lengths:
        return False
    stated = [facts.units != "world" for facts in dataset.clip_facts if facts.units]
    if stated:
        return 2 * sum(stated) >= len(stated)
    return space_of(dataset.padded([0]).x.numpy(), dataset.skeleton).units != "world"


def common_unit(dataset: SkeletonDataset) -> Steps:
    """The step that gives the axes one unit, where theirs are known to differ."""
    lengths = dataset.facts.axis_lengths
    return [T.Affine(lengths, (0, 0, 0))] if lengths and dataset.channels == 3 else []


def vertical_axis(dataset: SkeletonDataset) -> int | None:
    """The vertical that the clips state, or else the one along which nearly all bodies stand, if there is one."""
    if dataset.facts.up is not None:
        return dataset.facts.up
    if dataset.channels != 3 or in_picture(dataset):
        return 1
    spread = torch.cat(
        [
            weighted_mean((x - weighted_mean(x, score, (3,))).square(), score, (1, 2, 3)).flatten(1)
            for x, score in _batches(dataset, [*repair(1), T.Resample(8)])
        ]
    )
    share = (spread > 0.55 * spread.sum(1, keepdim=True)).float().mean(0)
    # Bodies that are longest along x lie: no convention points x up.
    return next((axis for axis in (1, 2) if share[axis] >= UPRIGHT_SHARE), None)


def classes_face_different_ways(dataset: SkeletonDataset, up: int) -> bool:
    """Whether two classes each keep to a direction of their own, as walking left and walking right do."""
    turn = T.FaceForward(dataset.skeleton, up)
    steps = [*repair(1), T.Resample(8), *common_unit(dataset)]
    headings = torch.cat([turn.heading(clips) for clips in _batches(dataset, steps)])
    means = torch.stack([headings[rows].mean(0) for rows in _classes(dataset)])
    steady = F.normalize(means[means.norm(dim=1) > STEADY_HEADING])
    return bool((steady @ steady.T < DISTINCT_HEADINGS).any())


def sided_classes(
    dataset: SkeletonDataset, people: int, normalise: Steps, axis: int
) -> tuple[str, str] | None:
    """Two classes that mirroring would merge, such as a left and a right punch, if there are any.

    A clip's description is the sum of a part that mirroring keeps and a part that it negates. Two classes differ by
    side if the second part tells their clips apart, and holds most of the distance between them. Merging classes is the
    worse mistake, so the fewer their clips, the less evidence is enough.
    """
    pairs = [
        torch.stack([_describe(clips), _describe(mirrored(clips, dataset.skeleton, axis))])
        for clips in _batches(dataset, [*repair(people), T.IgnoreScore(), T.Resample(16), *normalise])
    ]
    plain, mirror = torch.cat(pairs, 1).double()
    classes = _classes(dataset).double()
    # Measure each feature by how much it varies within the classes, alike on both sides of the body.
    own_mean = classes.T @ (classes / classes.sum(1, keepdim=True) @ torch.cat([plain, mirror], 1))
    variance = (torch.cat([plain, mirror], 1) - own_mean).square().mean(0).view(2, -1).mean(0)
    scale = (variance + variance.median() + 1e-4).sqrt()
    kept, _ = _separation((plain + mirror) / scale, classes)
    negated, accuracy = _separation((plain - mirror) / scale, classes)
    count = classes.sum(1)
    trust = (torch.minimum(count[:, None], count) / ENOUGH_CLIPS).clamp(max=1)
    evidence = (negated - trust * SIDED_RATIO * kept.clamp(min=0)) * (accuracy >= trust * SIDED_ACCURACY)
    if evidence.fill_diagonal_(0).max() <= 1e-6:
        return None
    labels = dataset.labels.unique()[list(divmod(int(evidence.argmax()), len(classes)))]
    first, second = sorted(labels.tolist())
    return dataset.classes[first], dataset.classes[second]


def _describe(clips: Clips) -> Tensor:
    """For each joint: how much it moves, where it is on the body, and where it goes. ``[N, features]``."""
    x, seen = clips
    time = (torch.arange(x.size(2))[:, None, None] + 0.5) * (math.pi / x.size(2))
    pose = x - weighted_mean(x, seen, (3,))
    place = weighted_mean(pose, seen, (2,))
    amount = weighted_mean((pose - place).square().sum(4, keepdim=True), seen, (2,)).sqrt()
    motion = x - weighted_mean(x, seen, (2,))
    course = [weighted_mean(motion * (wave * time).cos(), seen, (2,)) for wave in (1, 2)]
    return torch.cat([amount, amount, place, *course], 4).sum(1).flatten(1)


def _separation(features: Tensor, classes: Tensor) -> tuple[Tensor, Tensor]:
    """For each pair of classes, the squared distance of their means and the share of clips nearer to their own.

    No clip is compared with itself, so chance gives 0 and a half, however few the clips are.
    """
    count = classes.sum(1, keepdim=True)
    features = features - features.mean(0)
    size = (classes * count).sum(0)
    likeness = classes @ features @ features.T / count  # of each class's mean and each clip
    own = ((likeness * classes).sum(0) * size - features.square().sum(1) * (size > 1)) / (size - 1).clamp(
        min=1
    )
    likeness = torch.where(classes > 0, own, likeness)
    between = likeness @ classes.T / count.T
    within = between.diagonal()
    nearness = likeness - within[:, None] / 2
    right = ((nearness * classes).sum(0) > nearness).double() @ classes.T / count.T
    return within[:, None] + within - 2 * between, (right + right.T) / 2


def fit_repeats(dataset: SkeletonDataset, people: int, frames: int) -> T.ResampleRepeats:
    """The resampling that cuts only what repeats more exactly, or more often, than the clips of any class."""
    counts = torch.arange(2, MOST_REPEATS + 1)
    parts = []
    for clips in _batches(dataset, [*repair(people), T.IgnoreScore()]):
        unlike, repeats = mismatch(motion_of(clips))
        parts.append(torch.where(repeats >= counts[:, None], unlike[:, None], 1).amin(2).clamp(max=1))
    closest = torch.cat(parts)
    # A low quantile, so that one looped clip in a class does not decide.
    limits = torch.stack(
        [closest[rows].quantile(0.05, 0, interpolation="lower") for rows in _classes(dataset)]
    )
    lengths, labels = dataset.frames.float(), dataset.labels
    return T.ResampleRepeats(
        frames,
        tuple(round(limit, 4) for limit in (limits.amin(0) / MARGIN - 1e-3).tolist()),
        shortest=int(lengths.quantile(0.1)),
        usual=int(max(lengths[labels == label].median() for label in labels.unique())),
    )


def joint_radii(dataset: SkeletonDataset) -> list[float]:
    """Each joint's mean distance from its body's centre of gravity, over all frames of the dataset."""
    total, count = torch.zeros(2, dataset.skeleton.num_joints, dtype=torch.float64)
    for rows in torch.arange(len(dataset)).split(16):
        clips: Clips = dataset.padded(rows)
        seen = (clips.score > 0).float()
        total += ((clips.x - weighted_mean(clips.x, seen, (3,))).norm(dim=-1) * seen).sum((0, 1, 2))
        count += seen.sum((0, 1, 2))
    return (total / count.clamp(min=1)).tolist()
