"""Videos and images to poses, and poses and labels back onto videos. It needs the extra ``video``."""

from stc_geometric.io.video.blazepose import Bodies, BodiesWithHands, Hands
from stc_geometric.io.video.decoding import VideoError
from stc_geometric.io.video.drawing import write_labelled
from stc_geometric.io.video.estimator import Estimator

__all__ = ["Bodies", "BodiesWithHands", "Estimator", "Hands", "VideoError", "write_labelled"]
