"""``model.safetensors``: all that prediction needs."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial, reduce
from operator import or_
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from stc_geometric.data import Clips
from stc_geometric.datasets import Footprint
from stc_geometric.errors import InputError, MissingDataError
from stc_geometric.facts import Facts
from stc_geometric.files import PathLike
from stc_geometric.inference.frames import Framing
from stc_geometric.inference.members import Member
from stc_geometric.inference.novelty import Novelty
from stc_geometric.models import FAMILIES
from stc_geometric.models.family import LIMITS, Family
from stc_geometric.models.frames import FrameNetwork
from stc_geometric.models.own import ModelChoice, OwnNetwork, family_of, name_of
from stc_geometric.reading import Reading
from stc_geometric.skeleton import Skeleton
from stc_geometric.storage.tensor_file import prefixed, read_tensors, with_prefix, write_tensors
from stc_geometric.transforms import Pipeline

FILE_NAME = "model.safetensors"
FORMAT_VERSION = 2

OwnModels = ModelChoice | Sequence[ModelChoice] | None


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
        trained: Recognises the clips that it, and any model that it started from, was trained on.
        framing: How a model that was trained on recordings labels frames. It is ``None`` for a model of clips.
        novelty: Tells clips that are like no class, by the first member. Without it, the model always names a class.
    """

    members: Sequence[Member]
    skeleton: Skeleton
    classes: Sequence[str]
    channels: int
    has_scores: bool
    clip_frames: int
    reading: Reading = field(default_factory=Reading)
    facts: Facts = field(default_factory=Facts)
    trained: Footprint = field(default_factory=Footprint)
    framing: Framing | None = None
    novelty: Novelty | None = None

    def save(self, path: PathLike) -> None:
        """Writes the file atomically."""
        header = {
            "skeleton": self.skeleton.to_dict(),
            "classes": list(self.classes),
            "channels": self.channels,
            "has_scores": self.has_scores,
            "clip_frames": self.clip_frames,
            "reading": self.reading.to_dict(),
            "facts": self.facts.to_dict(),
            "framing": self.framing and asdict(self.framing),
            "members": [
                {
                    "model": name_of(m.model),
                    "config": m.model.config,
                    "preprocessing": m.preprocessing.to_list(),
                }
                for m in self.members
            ],
        }
        tensors = prefixed(self.trained.to_tensors(), "trained.")
        tensors |= prefixed(self.novelty.to_tensors() if self.novelty else {}, "novelty.")
        for index, member in enumerate(self.members):
            tensors |= prefixed(member.model.state_dict(), f"{index}.")
        write_tensors(Path(path), tensors, header, FORMAT_VERSION)

    @staticmethod
    def load(run: PathLike, model: OwnModels = None) -> ModelFile:
        """Reads a model file. The networks are in evaluation mode.

        Args:
            run: The file or its run folder.
            model: The class of a network of your own, or its ``"package.module:Class"``; for an ensemble, those of
                its members. The file never causes an import.
        """
        choices: Any = [] if model is None else model if isinstance(model, list | tuple) else [model]
        return _load(run, partial(_family, given=[family_of(choice) for choice in choices]))

    @staticmethod
    def load_unbuilt(run: PathLike) -> ModelFile:
        """Like :meth:`load`, for a file that is only to be joined or saved. It needs no user's class."""
        return _load(run, lambda name, _: FAMILIES.get(name) or Family(name, partial(_Unbuilt, name)))

    def joined(self, others: Sequence[ModelFile]) -> ModelFile:
        """An ensemble of this file's members and those of ``others``."""
        for other in others:
            for name in ("classes", "skeleton", "channels", "framing"):
                if getattr(other, name) != getattr(self, name):
                    raise InputError(f"models that differ in their {name} cannot be joined.")
        files = (self, *others)
        return replace(
            self,
            members=[member for file in files for member in file.members],
            trained=reduce(or_, (file.trained for file in files)),
        )


class _Unbuilt(OwnNetwork):
    """Carries the weights of a user's network from one file to another."""

    def __init__(self, name: str, skeleton: Skeleton, **config: Any) -> None:
        super().__init__(name, lambda *_, **__: Module(), skeleton, **config)

    def load_state_dict(self, weights: Any, *_: Any, **__: Any) -> None:  # type: ignore[override]
        self._weights = weights

    def state_dict(self, *_: Any, **__: Any) -> Any:
        return self._weights


class _ModelNeededError(InputError):
    """The file is sound, but the caller has not named its network."""


def _family(name: str, names: set[str], given: list[Family]) -> Family:
    """The family of the member called ``name``, among members called ``names``."""
    if name in FAMILIES:
        if not names - FAMILIES.keys() and (odd := {family.name for family in given} - names):
            raise _ModelNeededError(f"it holds {name}, not {min(odd)}. Leave out --model.")
        return FAMILIES[name]
    if ":" not in name:
        raise _ModelNeededError(
            f"it holds the model {name!r:.80}, which this release lacks. Upgrade stc_geometric."
        )
    alone = len(given) == len(names - FAMILIES.keys()) == 1  # the class may have been moved or renamed
    for family in sorted(given, key=lambda family: family.name != name):
        if alone or family.name.rpartition(":")[2] == name.rpartition(":")[2]:
            return family
    raise _ModelNeededError(
        f"its network is {name!r:.200}, and a model file never imports code. "
        "Name the class yourself: --model package.module:Class, or model=Class in Python."
    )


def _load(run: PathLike, find: Callable[[str, set[str]], Family]) -> ModelFile:
    path = Path(run) / FILE_NAME if Path(run).is_dir() else Path(run)
    if not path.is_file():
        raise MissingDataError(
            f"{path}: no such model file. Pass the folder of a finished run; "
            "`stc train ... --resume` completes an interrupted one."
        )
    remedy = "Copy it again, or rebuild it with `stc train ... --resume`. `stc import` takes other libraries' files."
    with read_tensors(path, FORMAT_VERSION, remedy) as (tensors, header):
        if "position" in header:
            raise InputError(
                f"{path}: it is a state to resume training from, not a model. Pass the run's folder or its {FILE_NAME}."
            )
        try:
            return _parse(tensors, header, find)
        except _ModelNeededError as error:
            raise InputError(f"{path}: {error}") from None
        except (KeyError, TypeError, ValueError, AttributeError, IndexError, RuntimeError) as error:
            raise InputError(
                f"{path}: not a usable model file; it is damaged, or is for another network "
                f"({type(error).__name__}: {error!s:.300})."
            ) from None


def _parse(
    tensors: dict[str, Tensor], header: dict[str, Any], find: Callable[[str, set[str]], Family]
) -> ModelFile:
    skeleton, channels = Skeleton.from_dict(header["skeleton"]), int(header["channels"])
    classes = [str(name) for name in header["classes"]]
    if not 1 <= channels <= LIMITS["in_channels"]:
        raise InputError(f"it takes {channels} coordinates")
    if not header["members"]:
        raise InputError("it holds no network")
    framing = Framing(**header["framing"]) if header.get("framing") else None
    if framing and len(framing.costs) != len(classes):
        raise InputError(f"it has {len(framing.costs)} costs for {len(classes)} classes")
    members, names = [], {entry["model"] for entry in header["members"]}
    for index, entry in enumerate(header["members"]):
        family, config = find(entry["model"], names), entry["config"]
        if config["num_classes"] != len(classes) + bool(framing):
            raise InputError(f"it names {len(classes)} classes for a network with {config['num_classes']}")
        with torch.random.fork_rng(devices=[]):  # loading must not advance the caller's random numbers
            model = family.build(skeleton, config | family.portable)
            if framing and not isinstance(model, _Unbuilt):
                model = FrameNetwork(model, framing.step)
        model.load_state_dict(with_prefix(tensors, f"{index}."))
        if not has_finite_weights(model):
            raise InputError("its weights are not finite")
        preprocessing = Pipeline.from_list(entry["preprocessing"])
        if output_channels(preprocessing, skeleton, channels) != config["in_channels"]:
            raise InputError("its preprocessing does not fit its network")
        members.append(Member(model.eval(), preprocessing))
    return ModelFile(
        members,
        skeleton,
        classes,
        channels,
        bool(header["has_scores"]),
        int(header["clip_frames"]),
        Reading.from_dict(header.get("reading", {})),
        Facts.from_dict(header.get("facts", {})),
        Footprint.from_tensors(with_prefix(tensors, "trained.")),
        framing,
        Novelty.from_tensors(with_prefix(tensors, "novelty."), len(classes)),
    )


def has_finite_weights(model: Module) -> bool:
    """Whether no parameter is infinite and no tensor holds NaN. A buffer may be an attention mask of -inf."""
    return all(value.isfinite().all() for value in model.parameters()) and not any(
        value.isnan().any() for value in model.buffers()
    )


def output_channels(preprocessing: Pipeline, skeleton: Skeleton, channels: int) -> int:
    """Tries the steps on one frame, so that a fault in them is not blamed on a clip, and counts what they give."""
    return preprocessing.apply(Clips.of(torch.ones(1, 1, 1, skeleton.num_joints, channels))).x.size(-1)
