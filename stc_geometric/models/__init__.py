"""Action classifiers, and the papers' variants of them by name."""

from stc_geometric.models.base import SkeletonClassifier, present_slots
from stc_geometric.models.operations import count_operations
from stc_geometric.models.stcnet import STCNet
from stc_geometric.models.stgcn import STGCN
from stc_geometric.models.variants import MODELS, VARIANTS

__all__ = ["MODELS", "STGCN", "VARIANTS", "STCNet", "SkeletonClassifier", "count_operations", "present_slots"]
