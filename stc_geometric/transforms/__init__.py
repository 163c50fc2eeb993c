"""Transforms of graphs and clips. Clip transforms also take whole batches, on any device."""

from stc_geometric.transforms.augment import (
    RandomDropJoints,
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
from stc_geometric.transforms.repair import DropGlitches, DropMarkers, FillGaps, IgnoreScore
from stc_geometric.transforms.repeats import ResampleRepeats
from stc_geometric.transforms.spatial import (
    Affine,
    AlignAxes,
    Center,
    ChooseSide,
    FaceForward,
    MinMaxScale,
    ScaleAxes,
    ScaleToBody,
)
from stc_geometric.transforms.streams import AppendScore, ToBones
from stc_geometric.transforms.temporal import (
    PadFrames,
    RandomResizedCrop,
    RandomSampleFrames,
    RandomWindow,
    Resample,
    SampleFrames,
)
from stc_geometric.transforms.windows import MergeFrames

__all__ = [
    "Affine",
    "AlignAxes",
    "AppendScore",
    "Center",
    "ChooseSide",
    "ClipTransform",
    "DilatedAdjacency",
    "DropGlitches",
    "DropMarkers",
    "FaceForward",
    "FillGaps",
    "FollowMainPerson",
    "IgnoreScore",
    "MergeFrames",
    "MinMaxScale",
    "PadFrames",
    "PartitionAdjacency",
    "Pipeline",
    "RandomDropJoints",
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
    "ResampleRepeats",
    "SampleFrames",
    "ScaleAxes",
    "ScaleToBody",
    "SelectPeople",
    "ToBones",
]
