"""Using a trained model: on clips, long recordings and live frames, or exported to ONNX."""

from stc_geometric.inference.export import export_onnx
from stc_geometric.inference.files import FileResult, predict_files
from stc_geometric.inference.members import Member
from stc_geometric.inference.model_file import ModelFile
from stc_geometric.inference.recognizer import Prediction, Recognizer
from stc_geometric.inference.stream import Event, Stream
from stc_geometric.inference.timeline import Span, Total, timeline, totals, write_timeline

__all__ = [
    "Event",
    "FileResult",
    "Member",
    "ModelFile",
    "Prediction",
    "Recognizer",
    "Span",
    "Stream",
    "Total",
    "export_onnx",
    "predict_files",
    "timeline",
    "totals",
    "write_timeline",
]
