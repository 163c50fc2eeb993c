"""Pose files to :class:`~stc_geometric.SkeletonData`. Formats are recognised by content."""

from stc_geometric.io.conversion import convert
from stc_geometric.io.discovery import clip_files, find_clips
from stc_geometric.io.layouts import without_face
from stc_geometric.io.reader import actors, inspect, read, read_bytes, read_clips, settle

__all__ = [
    "actors",
    "clip_files",
    "convert",
    "find_clips",
    "inspect",
    "read",
    "read_bytes",
    "read_clips",
    "settle",
    "without_face",
]
