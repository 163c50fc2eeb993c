"""Run folders of format version 1, which did not store their transforms. Nothing here may follow later recipes."""

import math
from typing import Any

import torch

from stc_geometric import transforms as T
from stc_geometric.datasets import SkeletonDataset
from stc_geometric.training.preprocessing import Pipelines

Steps = list[T.ClipTransform]


def version_1_pipelines(record: dict[str, Any], train: SkeletonDataset) -> Pipelines:
    """The transforms that the run was started with."""
    settings, recipe = record["settings"], record["recipe"]
    scores = record["network"]["in_channels"] > train.channels
    frames, up = recipe["frames"], _vertical_axis(train)
    own: Steps = [T.Center(), T.ScaleToBody()]
    random: Steps
    fixed: Steps
    if recipe["preprocessing"] == "fast":
        own += [T.FaceForward(train.skeleton, up)] if recipe["align"] else []
        turn = T.RandomRotate(25 if train.channels == 3 else 15)
        random = [T.RandomResizedCrop(frames, (0.6, 1.0)), *own, turn, T.RandomScale(0.15)]
        random, fixed = random + [T.RandomDropScore(0.2)] * scores, [T.Resample(frames), *own]
    else:
        random, fixed = _published(
            recipe["preprocessing"], frames, own if settings["dataset"] == "folder" else []
        )
    if recipe["mirror"]:
        random.append(T.RandomMirror(train.skeleton, axis=1 if up == 0 else 0))
    last: Steps = [T.ToBones(train.skeleton)] if record["stream"] == "bone" else []
    last += [T.AppendScore()] * scores
    first = T.SelectPeople(recipe["people"])
    return Pipelines(T.Pipeline([first, *random, *last]), T.Pipeline([first, *fixed, *last]))


def _published(name: str, frames: int, own: Steps) -> tuple[Steps, Steps]:
    center = own or [T.Center(joint=1)]
    if name == "sgn":
        crop = T.RandomResizedCrop(frames, (0.5, 1.0), min_frames=frames)
        return [*center, crop, T.RandomRotate(math.degrees(0.3))], [*center, T.Resample(frames, crop=0.95)]
    if name == "ucla":
        turned = [*center, T.RandomRotate(60, "yx"), T.MinMaxScale(), T.RandomSampleFrames(frames)]
        return turned, [*center, T.MinMaxScale(), T.SampleFrames(frames)]
    if name == "kinetics":
        fixed = [T.Affine((1, 1), (-0.5, -0.5)), T.PadFrames(frames)]
        return [*fixed, T.RandomWindow(max(frames // 2, 1)), T.RandomMove()], fixed
    return [*own, T.PadFrames(frames)], [*own, T.PadFrames(frames)]


def _vertical_axis(train: SkeletonDataset) -> int:
    """The axis along which up to 30 clips of each class spread most."""
    if train.channels != 3:
        return 1
    shorten, shares = T.Pipeline([T.SelectPeople(1), T.Resample(8)]), torch.zeros(3)
    for label in train.labels.unique():
        rows = (train.labels == label).nonzero().flatten()
        x, score = shorten.apply(train.padded(rows[:: math.ceil(len(rows) / 30)]))[:2]
        weight = score[..., None]
        middle = (x * weight).sum(3, keepdim=True) / weight.sum(3, keepdim=True).clamp(min=1e-12)
        spread = ((x - middle).square() * weight).sum((1, 2, 3))
        shares += (spread / spread.sum(1, keepdim=True).clamp(min=1e-30)).sum(0)
    return int(shares.argmax())
