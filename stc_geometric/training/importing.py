"""Making a run of another library's weights."""

from pathlib import Path
from typing import Any, Literal

import torch

from stc_geometric import transforms as T
from stc_geometric.data import Clips
from stc_geometric.datasets.ntu_protocols import CLASSES as NTU_CLASSES
from stc_geometric.datasets.ucla import CLASSES as UCLA_CLASSES
from stc_geometric.errors import InputError
from stc_geometric.facts import Facts
from stc_geometric.files import PathLike
from stc_geometric.inference import Member, ModelFile
from stc_geometric.io.source import blame
from stc_geometric.models import FAMILIES
from stc_geometric.models.checkpoints import Checkpoint
from stc_geometric.models.importable import ImportableClassifier
from stc_geometric.progress import logger
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton
from stc_geometric.training.preparation import (
    Preparation,
    Space,
    apparent_stream,
    find_preparation,
    input_statistics,
)
from stc_geometric.training.run import Run
from stc_geometric.transforms.peers import stream_of

LONGEST_WINDOW = 100  # of timelines and streams; models that take more frames take mostly padding


def import_checkpoint(
    checkpoint: PathLike,
    out: PathLike,
    skeleton: Skeleton | PathLike | None = None,
    classes: PathLike | None = None,
    stream: str | None = None,
    image_size: tuple[int, int] | None = None,
    config: PathLike | None = None,
    sampling: Literal["uniform", "vanilla"] | None = None,
    space: Space | None = None,
) -> ModelFile:
    """Saves a checkpoint of st-gcn, PYSKL, MMAction2 or CTR-GCN as a run, with its source's preprocessing.

    Arguments come before the config, and the config before the library's usual preprocessing.

    Args:
        checkpoint: The weights of an ST-GCN, ST-GCN++ or CTR-GCN. No code in the file is run.
        out: The run folder to write.
        skeleton: The layout of the joints. By default, the one of these libraries that fits the weights.
        classes: A text file with a class name per line. By default NTU's or UCLA's, if they fit, or else numbers.
        stream: ``"joint"``, ``"bone"``, ``"joint-motion"`` or ``"bone-motion"``.
        image_size: The picture's width and height, for clips in pixels that do not give them.
        config: The config that the weights were trained with. It is parsed, and never run. By default, the one
            in the checkpoint, if any.
        sampling: ``"uniform"`` samples 100 frames, and ``"vanilla"`` pads with zeros to 300.
        space: What the source did to coordinates: its ``"3d"`` or its ``"picture"`` normalisation, plain
            ``"fractions"`` of the picture, the clip's ``"box"`` from -1 to 1, or nothing, ``"raw"``.
    """
    source = Checkpoint(checkpoint, config)
    model = _network(source, skeleton)
    with blame(checkpoint):
        found = find_preparation(source, model.skeleton, model.config)
        if sampling is not None:
            found.sample = {"uniform": T.SampleFrames(100, loop=True), "vanilla": T.PadFrames(300)}[sampling]
        found.space = space or found.space
        channels = _settle(found, source, model, stream)
        pipeline, scored = found.pipeline(channels, image_size), found.is_scored(channels)
        _try(model, pipeline, channels - scored)
    names = _class_names(classes, model.config["num_classes"], model.skeleton)
    file = ModelFile(
        [Member(model, pipeline)],
        model.skeleton,
        names,
        channels - scored,
        scored,
        min(found.sample.frames, LONGEST_WINDOW),
        Reading(image_size=image_size),
        Facts(units="world" if channels - scored == 3 else None, up=1),
    )
    run = Run(out)
    with run.claim():
        run.write_record(
            {"imported": str(Path(checkpoint).resolve()), "peer": model.peer, "network": model.config}
        )
        file.save(run.model)
    logger.info(
        f"Imported {model.importer.title} weights of {model.peer} for {model.skeleton.name or 'your skeleton'}, "
        f"{stream_of(pipeline)} stream, {len(names)} classes. Like its source, the model averages over empty person "
        f"slots too. Preprocessing: {', '.join(type(step).__name__ for step in pipeline.steps)}."
    )
    if source.config is None:
        _tell_assumptions(found, stream, sampling, space)
    return file


def _network(source: Checkpoint, skeleton: Skeleton | PathLike | None) -> ImportableClassifier:
    networks: list[Any] = [family.network for family in FAMILIES.values() if family.importer]
    for network in networks:
        if network.importer.recognises(source):
            return network.from_peer(source, None if skeleton is None else Skeleton.resolve(skeleton))
    titles = ", ".join(network.importer.title for network in networks)
    raise InputError(f"{source.path}: it holds none of the networks that load here: {titles}.")


def _settle(found: Preparation, source: Checkpoint, model: ImportableClassifier, stream: str | None) -> int:
    """Decides the streams and the space, or asks for them. Returns the channels of each stream."""
    total = model.config["in_channels"]
    mean, variance = input_statistics(source, model.skeleton.num_joints, total)
    found.streams = (stream,) if stream else found.streams or ("joint",)
    apparent = apparent_stream(mean, variance, found.layout)
    if not stream and found.streams == ("joint",) and apparent != "joint":
        raise InputError(
            f"the statistics in its input norm are those of the {apparent} stream, which neither a config nor an "
            f"option confirms. Say --stream {apparent}, or --stream joint if it did take joints."
        )
    channels, spare = divmod(total, len(found.streams))
    if spare or channels not in (2, 3):
        raise InputError(
            f"it takes {total} channels, which is not 2 or 3 for each of {', '.join(found.streams)}. "
            "Give the --config that it was trained with, or load the network alone with from_checkpoint."
        )
    if found.space == "auto":  # a box has its middle at 0, and a picture in fractions at 0.5
        by_position = found.streams[0] == "joint"
        found.space = ("fractions" if mean.mean() > 0.25 else "box") if by_position else None
    if found.space is None:
        raise InputError(
            "it cannot be told what its source did to coordinates. Give the --config that it was trained with, or "
            "say --space 3d, picture, fractions, box or raw."
        )
    return channels


def _try(model: ImportableClassifier, pipeline: T.Pipeline, channels: int) -> None:
    """Finds a config that does not fit the weights now, and not at the first prediction."""
    clip = Clips.of(torch.ones(1, 1, 1, model.skeleton.num_joints, channels))
    try:
        with torch.no_grad():
            model(pipeline.apply(clip).x[:, :, :1])
    except (RuntimeError, IndexError, InputError) as error:
        raise InputError(f"its preprocessing does not fit its network ({error!s:.200}).") from None


def _tell_assumptions(
    found: Preparation, stream: str | None, sampling: str | None, space: str | None
) -> None:
    padded = isinstance(found.sample, T.PadFrames)
    assumed = {
        "the joint stream (--stream)": stream,
        f"{found.sample.frames} {'padded' if padded else 'sampled'} frames (--sampling)": sampling,
        f"{found.space} coordinates (--space)": space,
    }
    if unsaid := [text for text, said in assumed.items() if said is None]:
        logger.warning(
            f"The checkpoint holds no config, so this follows its library's usual one: {', '.join(unsaid)}. "
            "If it was trained otherwise, import it again with that option or with --config."
        )


def _class_names(path: PathLike | None, count: int, layout: Skeleton) -> list[str]:
    if path is None:
        if count in (60, 120) and layout.name in ("ntu25", "coco17"):
            logger.info(f"Naming the {count} classes as NTU RGB+D does. --classes FILE gives other names.")
            return list(NTU_CLASSES[:count])
        if count == len(UCLA_CLASSES) and layout.name == "ucla20":
            logger.info("Naming the classes as Northwestern-UCLA does. --classes FILE gives other names.")
            return list(UCLA_CLASSES)
        return [f"class {label}" for label in range(count)]
    try:
        names = [
            line.strip() for line in Path(path).read_text(encoding="utf-8-sig").splitlines() if line.strip()
        ]
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text. Save it as UTF-8.") from None
    if len(names) != count or len(set(names)) != count:
        raise InputError(
            f"{path}: expected {count} distinct class names, one per line, found {len(set(names))}."
        )
    return names
