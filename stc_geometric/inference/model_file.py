"""``model.safetensors``: all that prediction needs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stc_geometric.data import Clips
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.facts import Facts
from stc_geometric.files import PathLike
from stc_geometric.inference.members import Member
from stc_geometric.models import MODELS
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton
from stc_geometric.storage.tensor_file import read_tensors, with_prefix, write_tensors
from stc_geometric.transforms import Pipeline

FILE_NAME = "model.safetensors"
FORMAT_VERSION = 1

# A header is checked against these before anything is built from it.
LIMITS = {"width": 512, "kernel_size": 15, "sigma": 100, "k": 1000, "in_channels": 64, "num_classes": 100_000}
MAX_JOINTS = 1000


def model_name(model: Any) -> str:
    """The network's key in ``MODELS``."""
    return next(name for name, kind in MODELS.items() if type(model) is kind)


def build_model(name: str, skeleton: Skeleton, config: dict[str, Any]) -> Any:
    """Builds a network of a size that a model file may hold."""
    for key, limit in {**LIMITS, "joints": MAX_JOINTS}.items():
        value = skeleton.num_joints if key == "joints" else config.get(key, 0)
        if value > limit:
            raise InputError(f"{key} is {value:,}, above the limit of {limit:,}.")
    return MODELS[name](skeleton, **config)


@dataclass(frozen=True)
class ModelFile:
    """The contents of a model file: one trained network, or an ensemble of several.

    Args:
        members: The networks, each with its preprocessing.
        skeleton: The layout of the clips.
        classes: The class names, in the order of the logits.
        channels: The number of coordinates per joint in a raw clip.
        has_scores: Whether the training clips came with confidences.
        clip_frames: The median length of the training clips: the default window of timelines and streams.
        reading: How the training files were read.
        facts: What the training clips have in common, with their median frame rate.
    """

    members: Sequence[Member]
    skeleton: Skeleton
    classes: Sequence[str]
    channels: int
    has_scores: bool
    clip_frames: int
    reading: Reading = field(default_factory=Reading)
    facts: Facts = field(default_factory=Facts)

    def save(self, path: PathLike) -> None:
        """Writes the file atomically."""
        header = {
            "skeleton": self.skeleton.to_dict(),
            "classes": list(self.classes),
            "channels": self.channels,
            "has_scores": self.has_scores,
            "clip_frames": self.clip_frames,
            "members": [
                {
                    "model": model_name(m.model),
                    "config": m.model.config,
                    "preprocessing": m.preprocessing.to_list(),
                }
                for m in self.members
            ],
        }
        tensors = {
            f"{index}.{name}": tensor
            for index, member in enumerate(self.members)
            for name, tensor in member.model.state_dict().items()
        }
        write_tensors(Path(path), tensors, header, FORMAT_VERSION)

    @staticmethod
    def load(run: PathLike) -> ModelFile:
        """Reads a model file, given its path or its run folder. The networks are in evaluation mode."""
        path = Path(run) / FILE_NAME if Path(run).is_dir() else Path(run)
        if not path.is_file():
            raise MissingDataError(
                f"{path}: no such model file. Pass the folder of a finished run; "
                "`stc train ... --resume` completes an interrupted one."
            )
        tensors, header = read_tensors(path, FORMAT_VERSION)
        if "position" in header:
            raise InputError(
                f"{path}: it is a state to resume training from, not a model. Pass the run's folder or its {FILE_NAME}."
            )
        try:
            skeleton = Skeleton.from_dict(header["skeleton"])
            classes = [str(name) for name in header["classes"]]
            members = [
                _member(entry, skeleton, len(classes), with_prefix(tensors, f"{index}."))
                for index, entry in enumerate(header["members"])
            ]
            if not members:
                raise InputError("it holds no network")
            details = int(header["channels"]), bool(header["has_scores"]), int(header["clip_frames"])
            for member in members:
                _check_preprocessing(member, details[0])
        except (KeyError, TypeError, ValueError, AttributeError, IndexError, RuntimeError) as error:
            raise InputError(
                f"{path}: not a usable model file ({type(error).__name__}: {error!s:.300})."
            ) from None
        return ModelFile(members, skeleton, classes, *details)

    def joined(self, others: Sequence[ModelFile]) -> ModelFile:
        """An ensemble of this file's members and those of ``others``."""
        for other in others:
            for name in ("classes", "skeleton", "channels"):
                if getattr(other, name) != getattr(self, name):
                    raise InputError(f"models that differ in their {name} cannot be joined.")
        return replace(self, members=[member for file in (self, *others) for member in file.members])


def _check_preprocessing(member: Member, channels: int) -> None:
    """Tries the steps on one frame, so that a fault in them is blamed on the file and not on a clip."""
    if not 1 <= channels <= LIMITS["in_channels"]:
        raise InputError(f"it takes {channels} coordinates")
    clip = Clips.of(torch.ones(1, 1, 1, member.model.skeleton.num_joints, channels))
    if member.preprocessing.apply(clip).x.size(-1) != member.model.config["in_channels"]:
        raise InputError("its preprocessing does not fit its network")


def _member(entry: dict[str, Any], skeleton: Skeleton, classes: int, weights: dict[str, Tensor]) -> Member:
    config = dict(entry["config"])
    if config["num_classes"] != classes:
        raise InputError(f"it names {classes} classes for a network with {config['num_classes']}")
    if "knn" in config:
        config["knn"] = "dense"  # the same neighbours, without needing the cluster extra
    with torch.random.fork_rng(devices=[]):  # loading must not advance the caller's random numbers
        model = build_model(entry["model"], skeleton, config)
    model.load_state_dict(weights)
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise InputError("its weights are not finite")
    return Member(model.eval(), Pipeline.from_list(entry["preprocessing"]))
