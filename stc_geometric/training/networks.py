"""The network that a run starts from: a new one, or another run's."""

from typing import Any

import torch

from stc_geometric.datasets import SkeletonDataset
from stc_geometric.errors import InputError
from stc_geometric.inference import ModelFile
from stc_geometric.inference.model_file import build_model, model_name
from stc_geometric.models import VARIANTS, SkeletonClassifier
from stc_geometric.progress import logger
from stc_geometric.training.recipes import Recipe
from stc_geometric.training.settings import Settings
from stc_geometric.training.survey import joint_radii


def variant_arguments(model: str, variant: str | None) -> dict[str, Any]:
    """The model's arguments for a variant's name, in any letter case."""
    if variant is None:
        return {}
    for name, arguments in VARIANTS[model].items():
        if name.lower() == variant.lower():
            return arguments
    raise InputError(f"{model} has no variant {variant!r}. Use one of: {', '.join(VARIANTS[model])}.")


def make_network(settings: Settings, recipe: Recipe, train: SkeletonDataset) -> SkeletonClassifier:
    """Builds the network with seeded weights, and fills in what ``settings.init`` can supply."""
    torch.manual_seed(settings.seed)
    source = None if settings.init is None else ModelFile.load(settings.init)
    name: str = settings.model
    config: dict[str, Any]
    if source is None:
        config = {"width": recipe.width, **variant_arguments(name, settings.variant)}
        if name == "stcnet":
            config["sigma"] = settings.sigma
    else:
        _check_source(settings, source)
        name, config = model_name(source.members[0].model), dict(source.members[0].model.config)
        config.pop("peer", None)  # a fine-tuned model skips absent people like any other
    if name == "stcnet":
        config["knn"] = settings.knn
    if config.get("partition") == "gravity":
        config["radii"] = joint_radii(train)
    config |= {
        "num_classes": train.num_classes,
        "in_channels": train.channels + train.has_scores,
        "dropout": recipe.dropout,
    }
    model = build_model(name, train.skeleton, config)
    if source is not None:
        logger.info(f"From {settings.init} ({name}, width {config['width']}): {_reuse(source, model, train)}")
    return model


def _check_source(settings: Settings, source: ModelFile) -> None:
    if len(source.members) > 1:
        raise InputError(f"{settings.init}: it is an ensemble. Pass one of its members to --init.")
    config = source.members[0].model.config
    conflicts = {
        "--model": settings.model not in ("stcnet", model_name(source.members[0].model)),
        "--sigma": settings.sigma not in (0, config.get("sigma")),
        "--width": settings.width not in (None, config["width"]),
        "--variant": settings.variant is not None,
    }
    if options := [option for option, conflict in conflicts.items() if conflict]:
        raise InputError(
            f"--init takes the architecture from {settings.init}. Leave out {', '.join(options)}."
        )


def _reuse(source: ModelFile, model: SkeletonClassifier, train: SkeletonDataset) -> str:
    """Copies the tensors that mean the same in both networks, and says which."""
    old, new = source.members[0].model.state_dict(), model.state_dict()
    same_joints = source.skeleton.joints == train.skeleton.joints
    same_channels = (source.channels, source.has_scores) == (train.channels, train.has_scores)
    reused = 0
    for name, tensor in new.items():
        if name.startswith("head.") or name not in old or old[name].shape != tensor.shape:
            continue
        per_joint = name.endswith(("adjacency", "importance"))
        input_statistics = name.startswith(("input_norm.", "motion_norm."))
        if (per_joint and not same_joints) or (input_statistics and not (same_joints and same_channels)):
            continue
        tensor.copy_(old[name])
        reused += 1
    known = [name for name in train.classes if name in source.classes]
    for name in known:
        for part in ("head.weight", "head.bias"):
            new[part][train.classes.index(name)] = old[part][source.classes.index(name)]
    message = f"reused {reused} of {len(new) - 2} backbone tensors, and the classifier for {len(known)} of "
    message += f"{train.num_classes} classes."
    if not same_joints:
        message += " The skeleton differs, so the graph kernels and input statistics are new."
    if not same_channels:
        message += " The channels differ, so the input layers are trained afresh."
    return message
