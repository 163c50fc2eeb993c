"""Action classifiers, each with its family of variants and recipes."""

from typing import Any

from stc_geometric.models import ctrgcn, stcnet, stgcn, stgcnpp
from stc_geometric.models.base import SkeletonClassifier, present_slots
from stc_geometric.models.ctrgcn import CTRGCN
from stc_geometric.models.family import Family
from stc_geometric.models.operations import count_operations
from stc_geometric.models.stcnet import STCNet
from stc_geometric.models.stgcn import STGCN
from stc_geometric.models.stgcnpp import STGCNPlusPlus

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in (
        stcnet.FAMILY,
        stgcn.FAMILY,
        stgcnpp.FAMILY,
        ctrgcn.FAMILY,
    )
}
MODELS: dict[str, Any] = {name: family.network for name, family in FAMILIES.items()}
VARIANTS = {name: family.variants for name, family in FAMILIES.items()}

__all__ = [
    "CTRGCN",
    "FAMILIES",
    "MODELS",
    "STGCN",
    "VARIANTS",
    "Family",
    "STCNet",
    "STGCNPlusPlus",
    "SkeletonClassifier",
    "count_operations",
    "present_slots",
]
