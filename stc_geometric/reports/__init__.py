"""Scores, metrics and what is shown of them."""

from stc_geometric.reports.frames import FrameScores, load_scores
from stc_geometric.reports.pictures import PICTURES, write_pictures
from stc_geometric.reports.scores import Metrics, Scores

__all__ = ["PICTURES", "FrameScores", "Metrics", "Scores", "load_scores", "write_pictures"]
