"""All that a run is resolved to before it starts. It is stored, so that a run ends as it began."""

from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

import numpy as np
import orjson
import torch

from stc_geometric import datasets
from stc_geometric.datasets import DATASETS, Footprint, SkeletonDataset, Splits, load_splits
from stc_geometric.errors import InputError
from stc_geometric.files import write_json
from stc_geometric.inference import ModelFile
from stc_geometric.inference.frames import Framing
from stc_geometric.inference.model_file import output_channels
from stc_geometric.models.family import Arguments
from stc_geometric.progress import logger
from stc_geometric.recipes import Recipe
from stc_geometric.training.config import plain_settings, plain_steps
from stc_geometric.training.migration import version_1_pipelines
from stc_geometric.training.networks import network_arguments
from stc_geometric.training.preprocessing import Pipelines
from stc_geometric.training.recordings import make_framing, window_pipelines
from stc_geometric.training.resolving import choose_pipelines, make_recipe
from stc_geometric.training.run import Run
from stc_geometric.training.settings import Settings
from stc_geometric.transforms import Pipeline

SPLIT_SETTINGS = ("skeleton", "reading", "fold", "folds", "test_fraction", "group", "split_seed")
# These may change when a run resumes. The clips are compared by content, wherever they now are.
FREE_SETTINGS = ("data", "out", "skeleton", "resume", "device", "compile", "tensorboard")


@dataclass(frozen=True)
class Plan:
    """A run's clips, recipe, transforms and network."""

    splits: Splits
    recipe: Recipe
    pipelines: Pipelines
    network: Arguments
    framing: Framing | None = None


def begin(settings: Settings, source: ModelFile | None, splits: Splits | None) -> Plan:
    """Resolves a new run."""
    splits = splits or _load_splits(settings)
    if source is not None:
        splits = _without_seen(splits, source.trained, settings)
    train = splits.train
    recipe = make_recipe(settings, train)
    pipelines = choose_pipelines(settings, recipe, train)
    framing = make_framing(recipe.frames, train) if DATASETS[settings.dataset].frame_labels else None
    if framing:
        pipelines = window_pipelines(pipelines, framing)
    pipelines.test.to_list()  # refuses now what the model file could not hold
    in_channels = output_channels(pipelines.test, train.skeleton, train.channels)
    network = network_arguments(settings, source, recipe, train, in_channels)
    network["num_classes"] += bool(framing)  # for background
    return Plan(
        splits, replace(recipe, width=network.get("width", recipe.width)), pipelines, network, framing
    )


def _load_splits(settings: Settings) -> Splits:
    return load_splits(
        settings.dataset, settings.data, **{name: getattr(settings, name) for name in SPLIT_SETTINGS}
    )


def _without_seen(splits: Splits, trained: Footprint, settings: Settings) -> Splits:
    """Leaves out of the scores what the source was trained on, but for the copies that a benchmark itself has."""
    own = set(splits.train.content_hashes)

    def unseen(part: SkeletonDataset, name: str) -> SkeletonDataset | None:
        seen = trained.covers(part) & np.array([digest not in own for digest in part.content_hashes])
        if seen.any():
            logger.warning(
                f"Leaving out {seen.sum():,} of {len(part):,} {name} clips: {settings.init} was trained on them, "
                "or on their videos."
            )
        return None if seen.all() else part.copy(np.flatnonzero(~seen).tolist())

    if (test := unseen(splits.test, "test")) is None:
        raise InputError(
            f"{settings.init} was trained on all the test clips of {settings.data}, so they cannot test a model that "
            "starts from it. Use the same --fold and --split-seed as it did, or add new clips."
        )
    return replace(splits, test=test, val=splits.val and unseen(splits.val, "validation"))


def parts(splits: Splits) -> dict[str, SkeletonDataset]:
    """The splits that exist, by name."""
    named = {"train": splits.train, "val": splits.val, "test": splits.test}
    return {name: part for name, part in named.items() if part is not None}


def _digests(splits: Splits) -> dict[str, Any]:
    named = parts(splits) | {"all": splits.train.with_split(None)}
    sizes = {f"{name} clips": f"{len(part)} with digest {part.fingerprint}" for name, part in named.items()}
    return {"skeleton": splits.train.skeleton.to_dict(), **sizes}


def _plain(value: Any) -> Any:
    try:
        return orjson.loads(orjson.dumps(value))
    except TypeError as error:
        raise InputError(
            f"a run records its settings and its network's arguments as JSON values ({error})."
        ) from None


def record(run: Run, settings: Settings, plan: Plan, network: Arguments) -> None:
    """Writes ``settings.json`` and ``split.json``. ``network`` holds the built network's arguments."""
    entries = {
        "settings": plain_settings(settings),
        "recipe": asdict(plan.recipe),
        "pipelines": {
            name: plain_steps(steps.steps)
            for name, steps in zip(("train", "test"), plan.pipelines, strict=False)
        },
        "network": network,
        "framing": plan.framing and asdict(plan.framing),
        "data": _digests(plan.splits),
        "held_out": plan.splits.held_out,
        "grouping": plan.splits.grouping,
        "versions": {name: version(name) for name in ("stc-geometric", "torch", "torch-geometric")},
        "threads": torch.get_num_threads(),
    }
    run.write_record(_plain(entries))
    named = parts(plan.splits).items()
    write_json(run.split, {n: dict(zip(p.sample_ids, p.content_hashes, strict=True)) for n, p in named})


def recall(run: Run, settings: Settings, splits: Splits | None) -> Plan:
    """The plan that ``run`` began with. Refuses other settings or clips."""
    stored = run.read_record()
    if "recipe" not in stored:
        raise InputError(f"{run.folder}: it holds a model that was not trained here. Choose another --out.")
    new, resolved = _plain(plain_settings(settings)), stored["network"] | stored["recipe"]
    old = {name: value for name, value in stored["settings"].items() if name not in FREE_SETTINGS}
    # To ask now for what the run had by default is no change.
    old |= {
        name: resolved[name]
        for name in old
        if old[name] is None and name in resolved and new[name] is not None
    }
    _refuse_changes(run, old, new)

    splits, ids = splits or _reopened(settings), run.read_split()
    pools = parts(splits)
    chosen = {name: _select(pools.get(name, splits.test), clips) for name, clips in ids.items()}
    splits = Splits(
        chosen["train"], chosen["test"], chosen.get("val"), stored["held_out"], stored.get("grouping", "")
    )
    digests = _plain(_digests(splits))
    clips = [name for name in stored["data"] if name != "skeleton" and stored["data"][name] != digests[name]]
    if clips and "pipelines" not in stored and all(len(chosen[name]) == len(ids[name]) for name in ids):
        # Version 1 cannot tell a file that has changed from one that it misread.
        logger.warning(f"Some {' and '.join(clips)} have changed, or are now read more exactly.")
        digests |= {name: stored["data"][name] for name in clips}
    _refuse_changes(run, stored["data"], digests)

    recipe = Recipe(**stored["recipe"])
    if "pipelines" not in stored:
        return Plan(splits, recipe, version_1_pipelines(stored, splits.train), stored["network"])
    own = iter(
        [
            step
            for step in (*(settings.train_transforms or ()), *settings.augment)
            if "own" in plain_steps([step])[0]
        ]
    )
    train = [
        next(own) if "own" in step else Pipeline.from_list([step]).steps[0]
        for step in stored["pipelines"]["train"]
    ]
    pipelines = Pipelines(Pipeline(train), Pipeline.from_list(stored["pipelines"]["test"]))
    framing = Framing(**stored["framing"]) if stored.get("framing") else None
    return Plan(splits, recipe, pipelines, stored["network"], framing)


def _reopened(settings: Settings) -> Splits:
    """The clips from which the stored splits are taken. A folder is not split again: the rules may have changed."""
    if not DATASETS[settings.dataset].own:
        return _load_splits(settings)
    kind = getattr(datasets, DATASETS[settings.dataset].class_name)
    folder = kind(settings.data, skeleton=settings.skeleton, reading=settings.reading)
    return Splits(folder, folder)


def _select(pool: SkeletonDataset, ids: dict[str, str]) -> SkeletonDataset:
    rows = {name: row for row, name in enumerate(pool.sample_ids)}
    return pool.copy([rows[name] for name in ids if name in rows])


def _refuse_changes(run: Run, old: dict[str, Any], new: dict[str, Any]) -> None:
    def shown(value: Any) -> str:
        return "the default" if value is None else f"{value!s:.60}"

    if changed := [name for name in old if old[name] != new.get(name)]:
        lines = "".join(
            f"\n  {name}: was {shown(old[name])}, is now {shown(new.get(name))}" for name in changed
        )
        raise InputError(
            f"{run.folder}: cannot resume with other settings or data. Restore them, or choose another --out.{lines}"
        )
