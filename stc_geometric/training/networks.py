"""The network that a run starts from: a new one, or another run's."""

from dataclasses import replace
from typing import Any

import torch

from stc_geometric.datasets import SkeletonDataset
from stc_geometric.errors import InputError
from stc_geometric.inference import ModelFile
from stc_geometric.models import FAMILIES, SkeletonClassifier
from stc_geometric.models.family import Arguments
from stc_geometric.models.frames import FrameNetwork
from stc_geometric.models.own import family_of, name_of
from stc_geometric.progress import logger
from stc_geometric.recipes import Recipe
from stc_geometric.training.resolving import DEFAULT_MODEL, check_recipe, make_task
from stc_geometric.training.run import load_model
from stc_geometric.training.settings import Settings
from stc_geometric.transforms.peers import stream_of

_DEFAULTS = {"sigma": 0, "knn": "dense"}  # asking for these is no conflict with a network that lacks them


def load_source(settings: Settings) -> tuple[Settings, ModelFile | None]:
    """Loads ``settings.init``, and fills in the model and the stream from it or from the defaults."""
    source, model, stream = None, settings.model or DEFAULT_MODEL, "joint"
    if settings.init is not None:
        own = settings.model is not None and family_of(model).name not in FAMILIES
        source = load_model(settings.init, model if own else None)
        if len(source.members) > 1:
            raise InputError(f"{settings.init}: it is an ensemble. Pass one of its members to --init.")
        name = name_of(source.members[0].model)
        if settings.model is not None and family_of(model).name != name:
            raise InputError(
                f"--init takes the architecture from {settings.init}: {name}. Leave out --model."
            )
        model, stream = settings.model or name, stream_of(source.members[0].preprocessing)
    if settings.train_transforms is None:
        if settings.stream is None and stream not in ("joint", "bone"):
            raise InputError(
                f"{settings.init}: it takes the {stream} stream. Say what to train it on with --stream."
            )
        settings = replace(settings, stream=settings.stream or stream)  # type: ignore[arg-type]
    unasked = {
        key: None for key, value in _DEFAULTS.items() if source is None and getattr(settings, key) == value
    }
    settings = replace(settings, model=model, **unasked)  # type: ignore[arg-type]
    check_recipe(settings)
    chosen_arguments(settings, source)
    return settings, source


def chosen_arguments(settings: Settings, source: ModelFile | None) -> Arguments:
    """The network's arguments that the user or the source sets. Refuses what cannot be granted."""
    family = family_of(settings.model or DEFAULT_MODEL)
    asked = dict(family.variant(settings.variant) if settings.variant else {}) | dict(
        settings.model_arguments
    )
    asked |= {
        key: value
        for key in ("width", "dropout", *_DEFAULTS)
        if (value := getattr(settings, key)) is not None
    }
    for key, value in list(asked.items()):
        if key in settings.model_arguments and family.name not in FAMILIES:
            continue  # its constructor is the judge
        if not family.takes(key) and asked.pop(key) != _DEFAULTS.get(key):
            owners = [other.name for other in FAMILIES.values() if other.takes(key)]
            whose = f"That belongs to {', '.join(owners)}. " * bool(owners)
            raise InputError(
                f"the model {family.name} has no argument {key} to set to {value}. {whose}Leave it out."
            )
    if source is None:
        return asked
    inherited = dict(source.members[0].model.config)
    inherited.pop("peer", None)  # a fine-tuned model skips absent people like any other
    for key, value in asked.items():
        if key not in ("dropout", *family.portable) and inherited.get(key) != value:
            raise InputError(
                f"--init takes the architecture from {settings.init}, whose {key} is {inherited.get(key)}. "
                f"Leave out --{key if getattr(settings, key, None) is not None else 'variant'}."
            )
    return inherited | asked


def network_arguments(
    settings: Settings, source: ModelFile | None, recipe: Recipe, train: SkeletonDataset, in_channels: int
) -> Arguments:
    """All arguments of a new run's network. A user's network gets none from the recipe."""
    family, arguments = family_of(settings.model or DEFAULT_MODEL), chosen_arguments(settings, source)
    if family.name in FAMILIES:
        sized = {"width": recipe.width} if source is None and family.takes("width") else {}
        dropout = (
            {"dropout": settings.model_arguments.get("dropout", recipe.dropout)}
            if family.takes("dropout")
            else {}
        )
        arguments = sized | arguments | dropout
    arguments |= family.measure(arguments, make_task(settings, train))
    return arguments | {"num_classes": train.num_classes, "in_channels": in_channels}


@torch.no_grad()
def reuse(source: ModelFile, model: Any, train: SkeletonDataset, origin: object) -> None:
    """Copies the tensors that mean the same in both networks, and says which."""
    before = source.members[0].model
    if isinstance(before, FrameNetwork) != isinstance(model, FrameNetwork):  # only the inner networks match
        before, model = (net.network if isinstance(net, FrameNetwork) else net for net in (before, model))
    old, new = before.state_dict(), model.state_dict(keep_vars=True)
    same_joints = source.skeleton.joints == train.skeleton.joints
    by_joint = set(() if same_joints else model.joint_tensors())
    head = set(_classifier(model))
    rows = [
        (row, source.classes.index(name)) for row, name in enumerate(train.classes) if name in source.classes
    ]
    reused = 0
    for name, tensor in new.items():
        if name not in old or tensor in by_joint:
            continue
        if tensor in head and (len(tensor), len(old[name])) == (
            model.config["num_classes"],
            before.config["num_classes"],
        ):
            for row, old_row in rows if tensor.shape[1:] == old[name].shape[1:] else ():
                tensor[row] = old[name][old_row]
        elif old[name].shape == tensor.shape:
            tensor.copy_(old[name])
            reused += 1
    message = (
        f"From {origin} ({name_of(model)}): reused {reused} of {len(new) - len(head)} backbone tensors, and the "
        f"classifier for {len(rows)} of {train.num_classes} classes."
    )
    if not same_joints:
        message += " The skeleton differs, so the graph kernels and input statistics are new."
    if before.config["in_channels"] != model.config["in_channels"]:
        message += " The channels differ, so the input layers are trained afresh."
    logger.info(message)


def _classifier(model: Any) -> list[torch.Tensor]:
    """The parameters that have a row for each class. In a user's network, those of the last layer may."""
    if isinstance(model, FrameNetwork):
        return [*model.out.parameters(), *_classifier(model.backbone)]
    if isinstance(network := getattr(model, "module", model), SkeletonClassifier):
        return list(network.head.parameters())
    layers = [own for module in model.modules() if (own := list(module.parameters(recurse=False)))]
    return layers[-1] if layers else []
