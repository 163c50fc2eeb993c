"""Benchmarks and the user's own folders as PyG datasets."""

from stc_geometric.datasets.base import SkeletonDataset
from stc_geometric.datasets.folder import SkeletonFolder
from stc_geometric.datasets.kinetics import KineticsSkeleton
from stc_geometric.datasets.ntu import NTURGBD
from stc_geometric.datasets.sbu import SBUKinect
from stc_geometric.datasets.splits import DATASETS, Splits, load_splits
from stc_geometric.datasets.synthetic import SyntheticActions, write_synthetic_actions
from stc_geometric.datasets.ucla import NorthwesternUCLA

__all__ = [
    "DATASETS",
    "NTURGBD",
    "KineticsSkeleton",
    "NorthwesternUCLA",
    "SBUKinect",
    "SkeletonDataset",
    "SkeletonFolder",
    "Splits",
    "SyntheticActions",
    "load_splits",
    "write_synthetic_actions",
]
