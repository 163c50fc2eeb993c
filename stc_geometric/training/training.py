"""One run, from settings to metrics."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson
import torch

from stc_geometric.datasets import SkeletonDataset, Splits, load_splits
from stc_geometric.errors import InputError
from stc_geometric.files import read_json, write_json
from stc_geometric.inference import Member, ModelFile, Recognizer
from stc_geometric.progress import logger
from stc_geometric.training.launching import launch
from stc_geometric.training.loop import Loop
from stc_geometric.training.networks import make_network
from stc_geometric.training.preprocessing import make_pipelines
from stc_geometric.training.recipes import Recipe
from stc_geometric.training.resolving import make_recipe
from stc_geometric.training.run import Run
from stc_geometric.training.scores import Metrics, Scores
from stc_geometric.training.settings import Settings

SPLIT_SETTINGS = ("skeleton", "fold", "folds", "test_fraction", "group", "split_seed")
# These define a run together with its recipe, network and clips. Paths and devices may change when it resumes.
DEFINING_SETTINGS = ("dataset", "model", "variant", "stream", "sigma", "recipe", "seed", "precision")


def train(settings: Settings, splits: Splits | None = None) -> Metrics | None:
    """Trains a model, tests its last epoch and writes the run folder, as ``stc train`` does.

    Args:
        settings: What to train.
        splits: Clips to use instead of those that the settings name.

    Returns:
        The contents of ``metrics.json``. Under ``torchrun``, only the first process gets them.
    """
    fabric = launch(settings.device, settings.precision)
    run, leads = Run(settings.out), fabric.is_global_zero
    with ExitStack() as stack:
        if leads:
            stack.enter_context(
                run.claim(settings.resume, "Add --resume to continue it, or choose another --out.")
            )
        else:
            stack.enter_context(_quiet())
        if splits is None:
            options = {name: getattr(settings, name) for name in SPLIT_SETTINGS}
            splits = load_splits(settings.dataset, settings.data, **options)
        clips = splits.train
        recipe = make_recipe(settings, clips)
        pipelines = make_pipelines(settings, recipe, clips)
        model = make_network(settings, recipe, clips)
        if leads:
            _begin(run, _record(settings, recipe, model.config, splits), splits)
        if fabric.broadcast(leads and run.metrics.exists()):
            logger.info(f"{run.folder} is already finished.")
            return read_json(run.metrics) if leads else None

        _describe(settings, recipe, splits, sum(parameter.numel() for parameter in model.parameters()))
        frames = int(clips.frames.median())
        members = [Member(model, pipelines.test)]
        file = ModelFile(members, clips.skeleton, clips.classes, clips.channels, clips.has_scores, frames)

        def score(dataset: SkeletonDataset, trained: list[str]) -> Scores:
            return Scores.of(Recognizer(file, fabric.device), dataset, trained)

        val = splits.val
        validate = None if val is None else lambda: score(val, []).metrics()["top1"]
        history = Loop(
            fabric, run, model, recipe, clips, pipelines.train, settings.seed, validate, settings.compile
        ).fit()
        if not leads:
            return None
        file.save(run.model)
        file = ModelFile.load(run.model)  # test what users will load
        return run.finish(score(splits.test, clips.content_hashes), history)


@contextmanager
def _quiet() -> Iterator[None]:
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _parts(splits: Splits) -> dict[str, SkeletonDataset]:
    parts = {"train": splits.train, "val": splits.val, "test": splits.test}
    return {name: part for name, part in parts.items() if part is not None}


def _record(settings: Settings, recipe: Recipe, network: dict[str, Any], splits: Splits) -> dict[str, Any]:
    chosen = asdict(settings)
    paths = [
        "data",
        "out",
        "init",
        *(["skeleton"] if str(settings.skeleton).lower().endswith(".json") else []),
    ]
    chosen |= {
        name: str(Path(chosen[name]).expanduser().resolve()) for name in paths if chosen[name] is not None
    }
    record = {
        "settings": chosen,
        "recipe": asdict(recipe),
        "network": network,
        "data": {
            "skeleton": splits.train.skeleton.to_dict(),
            **{
                f"{name} clips": f"{len(part)} with digest {part.fingerprint}"
                for name, part in _parts(splits).items()
            },
        },
        "held_out": splits.held_out,
        "versions": {name: version(name) for name in ("stc-geometric", "torch", "torch-geometric")},
        "threads": torch.get_num_threads(),
    }
    return orjson.loads(orjson.dumps(record))


def _begin(run: Run, record: dict[str, Any], splits: Splits) -> None:
    """Records a new run, or checks that an existing one is the same experiment."""
    if not run.has_results:
        run.write_record(record)
        parts = _parts(splits).items()
        write_json(run.split, {n: dict(zip(p.sample_ids, p.content_hashes, strict=True)) for n, p in parts})
        return
    old, new = _identity(run.read_record()), _identity(record)
    if not old:
        raise InputError(f"{run.folder}: it holds a model that was not trained here. Choose another --out.")
    if changed := [name for name in new if old.get(name) != new[name]]:
        lines = "".join(
            f"\n  {name}: was {old.get(name)!s:.60}, is now {new[name]!s:.60}" for name in changed
        )
        raise InputError(
            f"{run.folder}: cannot resume with other settings or data. Restore them, or choose another --out.{lines}"
        )


def _identity(record: dict[str, Any]) -> dict[str, Any]:
    if "recipe" not in record:
        return {}
    settings = record["settings"]
    chosen = {name: settings[name] for name in DEFINING_SETTINGS} | {"init": settings["init"]}
    return chosen | record["recipe"] | record["network"] | record["data"]


def _describe(settings: Settings, recipe: Recipe, splits: Splits, parameters: int) -> None:
    train, test = splits.train, splits.test
    logger.info(
        f"Training on {len(train):,} {'synthetic ' * (settings.dataset == 'demo')}clips of {train.num_classes} "
        f"classes; {len(test):,} {'held-out' if splits.held_out else 'test'} clips. "
        f"{parameters:,} parameters, the {settings.recipe} recipe for {recipe.epochs} epoch{'s' * (recipe.epochs > 1)}."
    )
    if crowded := sum(int((part.people > recipe.people).sum()) for part in _parts(splits).values()):
        logger.warning(
            f"{crowded:,} clips have more than {recipe.people} people; their most visible tracks are used. "
            "--people sets the number."
        )
