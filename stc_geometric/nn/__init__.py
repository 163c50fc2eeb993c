"""Layers for skeleton sequences. Channels come last."""

from stc_geometric.nn.baselines import ChannelTopologyConv, CTRGCNBlock, STGCNPlusPlusBlock
from stc_geometric.nn.blocks import STCBlock, STGCNUnit
from stc_geometric.nn.conv import DilatedSkeletonConv
from stc_geometric.nn.curve import SpatioTemporalCurve
from stc_geometric.nn.temporal import MultiScaleTemporalConv, PointwiseConv

__all__ = [
    "CTRGCNBlock",
    "ChannelTopologyConv",
    "DilatedSkeletonConv",
    "MultiScaleTemporalConv",
    "PointwiseConv",
    "STCBlock",
    "STGCNPlusPlusBlock",
    "STGCNUnit",
    "SpatioTemporalCurve",
]
