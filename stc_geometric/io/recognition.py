"""Telling a clip's format by its content, and calling that format's reader."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from stc_geometric.errors import InputError
from stc_geometric.io import (
    alphapose,
    arrays,
    benchmark_files,
    deeplabcut,
    landmark_tables,
    landmarks,
    mmpose,
    ntu,
    openpose,
    source,
    yolo,
)
from stc_geometric.io.discovery import YOLO_ROW, locate
from stc_geometric.io.recording import Recording
from stc_geometric.io.table import Table, is_number
from stc_geometric.skeleton import Skeleton

_UNKNOWN = (
    "it is in no known pose format. Known are OpenPose, AlphaPose, MMPose, YOLO-pose, MediaPipe, "
    "MoveNet, DeepLabCut, Kinetics-Skeleton, NTU RGB+D, Northwestern-UCLA, SBU and .npy."
)
_JSON = re.compile(rb'\s*(\{|\[\s*([\[\]{"\d-]|null|NaN|$))')  # not a title such as [Session 1]
_LATE_JSON = re.compile(rb'\n[\[{][\s\[{]*"\w+"\s*:')
_NTU = re.compile(rb"\s*\d+[ \t]*[\r\n]\s*\d+[ \t]*[\r\n]")  # the counts of frames and of bodies
_FRAME_KEYS = ("frame", "frame_id", "frame_index", "frame_idx", "frame_number", "frame_num", "frame_no")
_WRAPPER_KEYS = ("frames", "data", "results", "predictions", "sequence", *landmarks.POSE_KEYS)

Frames = list[tuple[Any, Any]]  # each frame's number and content


def load(path: Path, skeleton: Skeleton | None) -> Recording:
    """Reads a file or frame folder. ``skeleton`` only helps where bare numbers can be taken in two ways."""
    found = path if path.is_file() else locate(path)
    if not isinstance(found, Path):
        return _from_frame_files(found, skeleton)
    with source.blame(found):
        if source.head(found).startswith(arrays.NPY_MAGIC):
            return arrays.read_array(arrays.load_npy(found), "npy", skeleton)
        if found.suffix.lower() == ".npy":
            raise InputError("it is empty or is not a NumPy array. Save it again with numpy.save.")
        content = source.content(found)
        if not content or content.isspace():
            raise InputError("it is empty. Export it again or remove it.")
        if _JSON.match(content):
            return _from_json(source.parse_json(content), skeleton)
        if _NTU.match(content) or found.suffix.lower() == ".skeleton":
            return ntu.read_ntu(content)
        if YOLO_ROW.match(content) and not _is_sbu(content[:4096].splitlines()[0].split(b"\t")):
            return yolo.read_rows([(0, yolo.rows(content))], skeleton)
        if _LATE_JSON.search(content[:1000]):
            raise InputError("it has a comment, title or code fence before its JSON. Remove that.")
        return _from_table(Table(content))


def _from_frame_files(files: list[tuple[int, Path]], skeleton: Skeleton | None) -> Recording:
    def each(parse: Callable[[bytes], Any]) -> Frames:
        frames = []
        for number, path in files:
            with source.blame(path):
                frames.append((number, parse(source.content(path))))
        return frames

    if files[0][1].suffix.lower() == ".txt":
        return yolo.read_rows(each(yolo.rows), skeleton)
    if files[0][1].stem.lower().endswith("_keypoints"):
        return openpose.read_openpose(each(lambda content: openpose.people(source.parse_json(content))))
    return _from_frames(each(source.parse_json), skeleton)


def _is_sbu(row: list[Any]) -> bool:
    return len(row) == benchmark_files.SBU_COLUMNS


def _from_table(table: Table) -> Recording:
    first = next((index for index, row in enumerate(table.head) if len(row) > 3 and is_number(row[0])), None)
    headless = first is not None and not any(len(row) > 3 for row in table.head[:first])
    if not headless:
        if deeplabcut.header(table):
            return deeplabcut.read_deeplabcut(table)
        if recording := landmark_tables.read_table(table):
            return recording
    if first is None:
        raise InputError(_UNKNOWN)
    if headless and any(map(_is_sbu, table.head[first:])):
        return benchmark_files.read_sbu(table, first)
    raise InputError(
        "no header says which joint each column holds. Name the columns as in frame,nose_x,nose_y,... "
        "or frame,landmark,x,y, or save a .npy array."
    )


def _from_json(document: Any, skeleton: Skeleton | None) -> Recording:
    if isinstance(document, dict):
        return _from_object(document, skeleton)
    first = next((entry for entry in document if entry), None)
    if first is None:
        raise InputError("it holds no poses. Export it again or remove it.")
    if isinstance(first, dict) and first.keys() >= {"image_id", "keypoints"}:
        return alphapose.read_list(document)
    if isinstance(first, dict) and first.keys() >= {"frame_id", "instances"}:
        return mmpose.read_mmpose(document)
    if isinstance(first, str):  # YOLO's to_json returns text, which scripts collect in a list
        if not _JSON.match(first.encode()):
            raise InputError(_UNKNOWN)
        document = [source.parse_json(entry.encode()) for entry in document]
    key = next((key for key in _FRAME_KEYS if key in first), None) if isinstance(first, dict) else None
    if key:
        return _from_frames(
            [(source.frame_number(entry[key]), entry) for entry in document if entry], skeleton
        )
    one_image = yolo.is_detection(first) or landmarks.is_joint(first) or _is_instance(first)
    return _from_frames(list(enumerate([document] if one_image else document)), skeleton)


def _from_object(document: dict[str, Any], skeleton: Skeleton | None) -> Recording:
    if "skeletons" in document:
        return benchmark_files.read_ucla(document)
    if "instance_info" in document:
        return mmpose.read_mmpose(document["instance_info"], document.get("meta_info"))
    if openpose.is_frame(document):
        return _from_frames([(0, document)], skeleton)
    if document.keys() >= {"joints", "edges"}:
        raise InputError("it describes a skeleton, not a clip. Pass it with --skeleton.")
    data = document.get("data")
    if isinstance(data, list) and ("label_index" in document or _has(data[:1], "skeleton")):
        return benchmark_files.read_kinetics(document)
    if key := next((key for key in _WRAPPER_KEYS if isinstance(document.get(key), list | dict)), None):
        return _from_json(document[key], skeleton)
    first = next((frame for frame in document.values() if frame), None)
    if openpose.is_frame(first) or (isinstance(first, list) and _has(first[:1], "idx")):
        return alphapose.read_by_image(document)
    if not isinstance(first, list | dict) or not all(re.search(r"\d", name) for name in document):
        raise InputError(_UNKNOWN)
    number = source.number_images(document)
    return _from_frames([(number[name], frame) for name, frame in document.items()], skeleton)


def _has(entries: list[Any], key: str) -> bool:
    return any(isinstance(entry, dict) and key in entry for entry in entries)


def _is_instance(value: Any) -> bool:
    return _has([value], "keypoint_scores")


def _from_frames(frames: Frames, skeleton: Skeleton | None) -> Recording:
    """Frames that a script, or a folder, has put together."""
    contents = [content for _, content in frames if content]
    if any(map(openpose.is_frame, contents[:1])):
        return openpose.read_openpose([(number, openpose.people(content)) for number, content in frames])
    people = (p for c in contents for p in (c if isinstance(c, list) else _members(c)) if isinstance(p, dict))
    person = next((person for person in people if "keypoints" in person or "x" in person), None)
    if yolo.is_detection(person):
        return yolo.read_detections([(number, yolo.detections(content)) for number, content in frames])
    if _is_instance(person):
        entries = [{"frame_id": n, "instances": c if isinstance(c, list) else [c]} for n, c in frames]
        return mmpose.read_mmpose(entries)
    bare = [(number, landmarks.unwrap(content)) for number, content in frames]
    if arrays.is_bare(next((content for _, content in bare if content), None)):
        return arrays.read_array(arrays.stack_frames(bare), "json", skeleton)
    if recording := landmarks.read_landmarks(frames):
        return recording
    raise InputError(_UNKNOWN)


def _members(frame: Any) -> list[Any]:
    """An object, and the entries of the lists in it."""
    values = frame.values() if isinstance(frame, dict) else ()
    return [frame, *(entry for value in values if isinstance(value, list) for entry in value[:1])]
