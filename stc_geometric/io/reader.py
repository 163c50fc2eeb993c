"""The entry points: a path to clips in the layout asked for."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from stc_geometric.data import SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.files import PathLike
from stc_geometric.io.conversion import convert, joint_sources
from stc_geometric.io.discovery import FrameFiles, locate
from stc_geometric.io.formats import FORMATS, recognise
from stc_geometric.io.formats.foreign import refusal
from stc_geometric.io.formats.format import Request
from stc_geometric.io.recording import Recording
from stc_geometric.io.source import Source, blame, notify
from stc_geometric.io.tables.columns import OPTIONAL
from stc_geometric.io.tables.joints import space_of
from stc_geometric.progress import logger
from stc_geometric.reading import MAPPING, Reading
from stc_geometric.skeleton import LAYOUTS, Skeleton

SAMPLE = 12  # files that settle a dataset's mapping
SAMPLE_BYTES = 2**24  # after which those read so far are enough


def read(
    path: PathLike, skeleton: Skeleton | PathLike | None = None, reading: Reading | None = None
) -> SkeletonData:
    """Reads every frame and person of one recording, in the file's own units.

    Args:
        path: A pose file, a folder with a file for each frame, or a video. The content tells the format.
        skeleton: A :class:`~stc_geometric.Skeleton`, a layout's name or a JSON file. Where the file has
            another layout, it is converted by joint name. Required where the file does not tell its own.
        reading: What the file does not say about itself.

    Returns:
        The clip, with float32 ``x [M, T, V, C]``, ``score [M, T, V]`` if the file has confidences,
        ``skeleton``, ``edge_index``, the name of its ``format``, and ``facts``, whose spans are a table's labels.

    Raises:
        InputError: If the file is damaged, in no known format, of an unknown layout, or holds several takes.

    Example:
        >>> import numpy as np, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     np.save(f"{folder}/wave.npy", np.ones((30, 17, 2)))
        ...     clip = read(f"{folder}/wave.npy", skeleton="coco17")
        >>> clip.format, clip.x.shape
        ('npy', torch.Size([1, 30, 17, 2]))
    """
    return _one(Source(Path(path)), _request(skeleton, reading))


def read_bytes(
    name: str, content: bytes, skeleton: Skeleton | PathLike | None = None, reading: Reading | None = None
) -> SkeletonData:
    """As :func:`read`, for a file's content, such as a member of an archive. Errors call it ``name``."""
    return _one(Source(Path(name), content), _request(skeleton, reading))


def read_clips(
    path: PathLike, skeleton: Skeleton | PathLike | None = None, reading: Reading | None = None
) -> list[SkeletonData]:
    """Reads each clip of a file: each take, each run of a label, each still or each entry of a stacked array.

    The arguments are those of :func:`read`. Where there are several clips, ``facts.name`` tells them apart and
    ``facts.video`` names their take. A clip's label, if the file gives one, is its single span.
    """
    request = _request(skeleton, reading)
    with blame(path):
        takes = _load(Source(Path(path)), request)
        if any(take.has_background() for take in takes):
            notify(
                "Frames without a label are in no clip. To learn them as background, use `stc train recordings`."
            )
        return [_data(clip, request) for take in takes for clip in take.clips()]


def inspect(
    path: PathLike, skeleton: Skeleton | PathLike | None = None, reading: Reading | None = None
) -> dict[str, Any]:
    """Describes a file, also where its layout is unknown. The arguments are those of :func:`read`.

    Returns:
        ``format``, ``skeleton`` (a layout's name, ``"custom"``, or ``None`` if the file does not tell), the most
        ``people`` in a take, and the numbers of ``frames``, ``joints`` and ``channels``. Then, where they apply:
        ``fps``, ``image_size``, the ``units`` inferred, the number of ``clips``, the clips of each of the
        ``labels``, the ``mapping`` as the options that state it, and the ``unused`` columns.
    """
    request = _request(skeleton, reading)
    with blame(path):
        takes = _load(Source(Path(path)), request)
        first = _data(takes[0], request) if takes[0].skeleton else takes[0].to_data()
    if first.skeleton is None:
        notify(f"{path}: {_unknown_layout(first.x.size(2))}")
    labels = [cut.label for take in takes for cut in take.cuts]
    labels += [take.facts.spans[0][2] if take.facts.spans else None for take in takes if not take.cuts]
    inferred = first.facts if takes[0].mapping.to_dict() else Facts()
    more = {
        "fps": first.facts.fps,
        "image_size": first.facts.image_size,
        "units": inferred.units,
        "clips": len(labels) > 1 and len(labels),
        "labels": dict(Counter(filter(None, labels))),
        "mapping": takes[0].mapping.to_dict(),
        "unused": list(takes[0].unused),
    }
    return {
        "format": first.format,
        "skeleton": first.skeleton and (first.skeleton.name or "custom"),
        "people": max(int(take.x.any((1, 2, 3)).sum()) for take in takes),
        "frames": sum(take.x.shape[1] for take in takes),
        "joints": first.x.size(2),
        "channels": first.x.size(3),
    } | {key: value for key, value in more.items() if value}


def settle(
    paths: Sequence[PathLike], skeleton: Skeleton | PathLike | None = None, reading: Reading | None = None
) -> Reading:
    """Completes ``reading`` so that all of a dataset's files, and later ones like them, are read alike.

    Each choice is that of most files in a sample, and is logged. It is marked to hold only for files that it
    fits, since a file to be labelled lacks the column of labels. Files that cannot be read have no say.
    """
    clips, (wanted, reading) = list(map(Path, paths)), _request(skeleton, reading)
    reading = prepare_files(clips, wanted, reading)
    mappings, size = [], 0
    for path in clips[:: len(clips) // SAMPLE + 1]:
        with suppress(InputError), blame(path):
            found = locate(path)
            format = found.format if isinstance(found, FrameFiles) else recognise(Source(found))
            if format and format.mapped and size < SAMPLE_BYTES:
                size += found.stat().st_size if isinstance(found, Path) else 0
                mappings.append(_load(Source(path), Request(wanted, reading))[0].mapping.to_dict())
    if not mappings:
        return reading
    votes = {name: Counter(mapping[name] for mapping in mappings if name in mapping) for name in MAPPING}
    chosen = {name: counts.most_common(1)[0][0] for name, counts in votes.items() if counts}
    if "N" not in chosen.get("axes", "N"):  # a later file may still be a stack of clips
        del chosen["axes"]
    chosen |= reading.to_dict()
    if chosen.keys() & MAPPING:
        logger.info(f"Reading the files as with {Reading.from_dict(chosen).mapping_options()}")
    for name in (chosen.keys() & MAPPING) - {"time_unit", "rows"}:
        chosen[name] = (
            chosen[name] if chosen[name] == "none" else chosen[name].removesuffix(OPTIONAL) + OPTIONAL
        )
    return Reading.from_dict(chosen)


def prepare_files(paths: list[Path], skeleton: Skeleton | None, reading: Reading) -> Reading:
    """Lets formats work on all of their files at once, as videos do on all cores, and complete the reading."""
    for complete in dict.fromkeys(format.settle for format in FORMATS if format.settle):
        reading = complete(paths, skeleton, reading)
    return reading


def actors(clip: SkeletonData) -> SkeletonData:
    """The clip without the false bodies that its format is known for, which may drop frames. Most have none."""
    name = getattr(clip, "format", None)
    choose = next((format.actors for format in FORMATS if format.name == name and format.actors), None)
    return choose(clip) if choose else clip


def _request(skeleton: Skeleton | PathLike | None, reading: Reading | None) -> Request:
    return Request(None if skeleton is None else Skeleton.resolve(skeleton), reading or Reading())


def _one(source: Source, request: Request) -> SkeletonData:
    with blame(source.path):
        takes = _load(source, request)
        if len(takes) > 1:
            raise InputError(
                f"it holds {len(takes)} clips ({takes[0].facts.name}, {takes[1].facts.name}, ...), not one recording. "
                "Use `stc predict` or read_clips, which take each by itself. If it is one, see `stc inspect`, and "
                "correct the mapping with --clip-column, --time-column or --axes."
            )
        return _data(takes[0], request)


def _load(source: Source, request: Request) -> list[Recording]:
    """The takes of a file or of frame files, with their facts, and in the file's layout where it has one."""
    found = locate(source.path) if source.on_disk else source.path
    if isinstance(found, FrameFiles):
        assert found.format.read_frames is not None
        takes = found.format.read_frames(found.frames, request)
    else:
        source = source if found == source.path else Source(found)
        with blame(found):
            if (format := recognise(source)) is None:
                raise refusal(source)
            takes = format.read(source, request)
    takes = takes if isinstance(takes, list) else [takes]
    for take in takes:
        if request.skeleton is not None:
            _adopt(take, request.skeleton)
        _complete_facts(take, request.reading)
    if request.skeleton is None:
        _advise(takes[0])
    return takes


def _complete_facts(take: Recording, reading: Reading) -> None:
    facts = take.facts
    space = facts if facts.units else space_of(take.x, take.skeleton)
    units, up = space.units, space.up if facts.up is None else facts.up
    if reading.up and take.x.shape[3] == 3 and units == "world":
        up = "xyz".index(reading.up)
    fps = facts.fps or reading.fps
    step = facts.numbering[1] if facts.numbering else 1
    take.knowing(
        fps=fps and fps / step, image_size=facts.image_size or reading.image_size, units=units, up=up
    )


def _data(recording: Recording, request: Request) -> SkeletonData:
    if recording.skeleton is None:
        raise InputError(_unknown_layout(recording.x.shape[2]))
    return recording.to_data() if request.skeleton is None else convert(recording.to_data(), request.skeleton)


def _advise(recording: Recording) -> None:
    if (found := recording.skeleton) is not None and not found.edges:
        notify(
            f"These {recording.format} files name {found.num_joints} parts but no edges between them. "
            'To join them, pass --skeleton FILE.json with {"joints": [names], "edges": [[i, j], ...]}.'
        )
    elif found is not None and "face_67" in found.joints and not found.name:
        notify(
            f"These {recording.format} files have {found.num_joints} whole-body joints, most in the face "
            "and hands. To keep only the body, pass --skeleton coco17."
        )


def _adopt(recording: Recording, wanted: Skeleton) -> None:
    """Gives the file's joints the names of ``wanted``, where the file has none of its own."""
    joints = recording.x.shape[2]
    if not recording.x.any() and (recording.skeleton or not joints):  # nobody is in it, so any layout fits
        shape = (*recording.x.shape[:2], wanted.num_joints)
        recording.x = np.zeros((*shape, recording.x.shape[3]), np.float32)
        recording.score = None if recording.score is None else np.zeros(shape, np.float32)
        recording.skeleton = wanted
    elif recording.skeleton is None:
        if joints != wanted.num_joints:
            raise InputError(
                f"expected {wanted.num_joints} joints for {wanted.name or 'this skeleton'}, found {joints} "
                f"in [M, T, V, C] = {list(recording.x.shape)}. Check the axis order and --skeleton."
            )
        recording.skeleton = wanted
    elif recording.guessed and joints == wanted.num_joints and wanted.name is None:
        try:
            joint_sources(recording.skeleton, wanted)
        except InputError:  # a model of the user's own, such as an animal with 17 joints
            recording.skeleton = wanted


def _unknown_layout(joints: int) -> str:
    if not joints:
        return "nobody is in it, so its layout is unknown. Remove it, or name the layout with --skeleton."
    fitting = [name for name, layout in LAYOUTS.items() if len(layout.joints) == joints]
    options = f"{' or '.join(fitting)}, or a JSON file" if fitting else "a JSON file"
    return (
        f"it does not say which layout its {joints} joints have. "
        f'Pass --skeleton (skeleton= in Python): {options} of the form {{"joints": [...], "edges": [...]}}.'
    )
