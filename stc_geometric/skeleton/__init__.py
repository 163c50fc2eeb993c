"""Skeleton graphs and the adjacency matrices derived from them."""

from stc_geometric.skeleton.layouts import LAYOUTS
from stc_geometric.skeleton.skeleton import Skeleton
from stc_geometric.skeleton.topology import parents

__all__ = ["LAYOUTS", "Skeleton", "parents"]
