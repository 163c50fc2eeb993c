"""One run, from settings to metrics."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from lightning_fabric.loggers import Logger, TensorBoardLogger

from stc_geometric.datasets import DATASETS, Footprint, Splits
from stc_geometric.errors import InputError, import_extra
from stc_geometric.files import read_json
from stc_geometric.inference import Member, ModelFile, Recognizer
from stc_geometric.inference.recognizer import operators_for
from stc_geometric.models import FAMILIES
from stc_geometric.models.base import evaluating
from stc_geometric.models.frames import FrameNetwork
from stc_geometric.models.own import family_of
from stc_geometric.progress import logger
from stc_geometric.reports import Metrics
from stc_geometric.training.calibration import calibrate
from stc_geometric.training.evaluation import score
from stc_geometric.training.launching import launch
from stc_geometric.training.loop import Loop
from stc_geometric.training.networks import load_source, reuse
from stc_geometric.training.plan import Plan, begin, parts, recall, record
from stc_geometric.training.recordings import Windows
from stc_geometric.training.run import Run
from stc_geometric.training.sampling import Examples, WholeClips
from stc_geometric.training.settings import Settings


class Epoch(NamedTuple):
    """What ``on_epoch`` receives.

    Args:
        number: Counted from 1.
        metrics: The epoch's entry in ``history.json``. Numbers added to it are stored and logged too.
        model: The network that is being trained.
        file: That network with its preprocessing, for ``Recognizer(file)`` or ``file.save(path)``.
    """

    number: int
    metrics: dict[str, float]
    model: torch.nn.Module
    file: ModelFile


def train(
    settings: Settings,
    splits: Splits | None = None,
    on_epoch: Callable[[Epoch], object] | None = None,
    loggers: Sequence[Logger] = (),
) -> Metrics | None:
    """Trains a model, tests its last epoch and writes the run folder, as ``stc train`` does.

    Args:
        settings: What to train.
        splits: Clips to use instead of those that the settings name.
        on_epoch: Is called after each epoch, in the first process.
        loggers: Fabric loggers that receive each epoch's metrics.

    Returns:
        The contents of ``metrics.json``. Under ``torchrun``, only the first process gets them.
    """
    settings, source = load_source(settings)
    assert settings.model is not None
    run, family = Run(settings.out), family_of(settings.model)
    if settings.tensorboard:
        import_extra("tensorboard", "tensorboard")
        loggers = [*loggers, TensorBoardLogger(run.tensorboard, name="", version="", default_hp_metric=False)]
    fabric = launch(settings.device, loggers, all_weights_used=family.name in FAMILIES)
    leads = fabric.is_global_zero
    with ExitStack() as stack:
        remedy = "Add --resume to continue it, or choose another --out."
        stack.enter_context(run.claim(settings.resume, remedy) if leads else _quiet())
        resumes = fabric.broadcast(leads and run.has_results)
        plan = recall(run, settings, splits) if resumes else begin(settings, source, splits)
        if fabric.broadcast(leads and run.is_finished()):
            logger.info(f"{run.folder} is already finished.")
            return read_json(run.metrics) if leads else None

        clips, val = plan.splits.train, plan.splits.val
        torch.manual_seed(settings.seed)
        model = family.build(clips.skeleton, plan.network)
        if plan.framing:
            model = FrameNetwork(model, plan.framing.step)
        examples = Windows(clips, plan.framing) if plan.framing else WholeClips(clips)
        if family.name not in FAMILIES:
            _try(model, plan, examples)
        if source is not None:
            reuse(source, model, clips, settings.init)
        if leads and not resumes:
            record(run, settings, plan, model.config)
        _describe(settings, plan, sum(parameter.numel() for parameter in model.parameters()))
        file = ModelFile(
            [Member(model, plan.pipelines.test)],
            clips.skeleton,
            clips.classes,
            clips.channels,
            clips.has_scores,
            plan.framing.window if plan.framing else int(clips.frames.median()),
            clips.reading,
            clips.facts,
            clips.footprint() | (source.trained if source else Footprint()),
            plan.framing,
        )

        def end_epoch(entry: dict[str, float]) -> None:
            if val is not None:
                metrics = score(Recognizer(file, fabric.device), val).metrics()
                entry["val_top1"] = metrics["frame_accuracy" if plan.framing else "top1"]
            if on_epoch is not None:
                on_epoch(Epoch(int(entry["epoch"]), entry, getattr(model, "module", model), file))

        history = Loop(
            fabric, run, model, plan.recipe, examples, plan.pipelines.train, settings, end_epoch
        ).fit()
        if not leads:
            return None
        with operators_for(2 * len(examples.labels)):
            novelty = calibrate(Recognizer(file, fabric.device), examples, plan.pipelines)
        replace(file, novelty=novelty).save(run.model)
        recognizer = Recognizer(
            ModelFile.load(run.model, settings.model), fabric.device
        )  # what users will load
        test, notes = plan.splits.test, [plan.splits.grouping] if plan.splits.grouping else []
        if DATASETS[settings.dataset].synthetic:
            notes = ["These clips are synthetic, so the scores say nothing about real people."]
        scores = score(recognizer, test, clips.content_hashes)
        return run.finish(scores, history, recognizer=recognizer, dataset=test, notes=notes)


@contextmanager
def _quiet() -> Iterator[None]:
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _try(model: Any, plan: Plan, examples: Examples) -> None:
    """Runs a user's network once, which gives lazy layers their sizes and shows a fault before anything is written."""
    with evaluating(model), torch.no_grad():
        model(plan.pipelines.test.apply(examples.draw(torch.tensor([0, len(examples.labels) - 1]))[0]).x)
    if not any(parameter.requires_grad for parameter in model.parameters()):
        raise InputError("the model has no parameters to train.")


def _describe(settings: Settings, plan: Plan, parameters: int) -> None:
    splits, recipe = plan.splits, plan.recipe
    name = f"the {settings.recipe}" if isinstance(settings.recipe, str) else "your"
    items = "recordings" if plan.framing else "clips"
    logger.info(
        f"Training on {len(splits.train):,} {'synthetic ' * DATASETS[settings.dataset].synthetic}{items} of "
        f"{splits.train.num_classes} classes; "
        f"{len(splits.test):,} {'held-out' if splits.held_out else 'test'} {items}. "
        f"{parameters:,} parameters, {name} recipe for {recipe.epochs} epoch{'s' * (recipe.epochs > 1)}."
    )
    if splits.grouping:
        logger.info(splits.grouping)
    if crowded := sum(int((part.people > recipe.people).sum()) for part in parts(splits).values()):
        logger.warning(
            f"{crowded:,} {items} have more than {recipe.people} people; their most visible tracks are used. "
            "--people sets the number."
        )
