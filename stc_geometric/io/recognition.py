"""Telling a file's format by its content, and calling that format's reader."""

from pathlib import Path

from stc_geometric.errors import InputError
from stc_geometric.io import arrays, benchmark_files, landmarks, ntu, source
from stc_geometric.io.recording import Recording
from stc_geometric.io.table import Table
from stc_geometric.skeleton import Skeleton


def load(path: Path, skeleton: Skeleton | None) -> Recording:
    if source.head(path).startswith(arrays.NPY_MAGIC):
        return arrays.read_array(arrays.load_npy(path), "npy", skeleton)
    content = source.content(path)
    if not content.strip():
        raise InputError("it is empty.")
    if content.lstrip()[:1] in b"[{":
        document = source.parse_json(content)
        if isinstance(document, list):
            return landmarks.read_landmarks(document)
        return (benchmark_files.read_ucla if "skeletons" in document else benchmark_files.read_kinetics)(
            document
        )
    if content[:40].splitlines()[0].strip().isdigit():
        return ntu.read_ntu(content)
    return benchmark_files.read_sbu(Table(content), 0)
