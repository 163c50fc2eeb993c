"""A recording's labels, from spans files and from the event tables of BORIS and ELAN."""

from stc_geometric.io.spans.events import Event, Labels
from stc_geometric.io.spans.files import is_spans_file, read_labels
from stc_geometric.io.spans.frames import to_frames

__all__ = ["Event", "Labels", "is_spans_file", "read_labels", "to_frames"]
