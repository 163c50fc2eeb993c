"""Scores, metrics and what is shown of them."""

from stc_geometric.reports.pictures import PICTURES, write_pictures
from stc_geometric.reports.scores import Metrics, Scores

__all__ = ["PICTURES", "Metrics", "Scores", "write_pictures"]
