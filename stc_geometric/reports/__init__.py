"""Scores, metrics and what is shown of them."""

from stc_geometric.reports.frames import FrameScores, load_scores
from stc_geometric.reports.pictures import PICTURES, write_pictures
from stc_geometric.reports.report import REPORT, write_report
from stc_geometric.reports.scores import Metrics, Scores

__all__ = [
    "PICTURES",
    "REPORT",
    "FrameScores",
    "Metrics",
    "Scores",
    "load_scores",
    "write_pictures",
    "write_report",
]
