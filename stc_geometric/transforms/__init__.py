"""Transforms of graphs and clips. Clip transforms also take whole batches, on any device."""

from stc_geometric.transforms.augment import (
    RandomDropScore,
    RandomJitter,
    RandomMirror,
    RandomMove,
    RandomRotate,
    RandomScale,
)
from stc_geometric.transforms.base import ClipTransform
from stc_geometric.transforms.graph import DilatedAdjacency, PartitionAdjacency
from stc_geometric.transforms.people import FollowMainPerson, SelectPeople
from stc_geometric.transforms.pipeline import Pipeline
from stc_geometric.transforms.spatial import Affine, AlignAxes, Center, FaceForward, MinMaxScale, ScaleToBody
from stc_geometric.transforms.streams import AppendScore, ToBones
from stc_geometric.transforms.temporal import (
    PadFrames,
    RandomResizedCrop,
    RandomSampleFrames,
    RandomWindow,
    Resample,
    SampleFrames,
)

__all__ = [
    "Affine",
    "AlignAxes",
    "AppendScore",
    "Center",
    "ClipTransform",
    "DilatedAdjacency",
    "FaceForward",
    "FollowMainPerson",
    "MinMaxScale",
    "PadFrames",
    "PartitionAdjacency",
    "Pipeline",
    "RandomDropScore",
    "RandomJitter",
    "RandomMirror",
    "RandomMove",
    "RandomResizedCrop",
    "RandomRotate",
    "RandomSampleFrames",
    "RandomScale",
    "RandomWindow",
    "Resample",
    "SampleFrames",
    "ScaleToBody",
    "SelectPeople",
    "ToBones",
]
