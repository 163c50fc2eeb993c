"""Several runs with one command. Finished runs are skipped and an interrupted one continues."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from stc_geometric.datasets import DATASETS
from stc_geometric.errors import InputError
from stc_geometric.models.own import family_of
from stc_geometric.progress import logger
from stc_geometric.reports import Metrics
from stc_geometric.training.ensembles import ensemble
from stc_geometric.training.networks import load_source
from stc_geometric.training.resolving import DEFAULT_MODEL
from stc_geometric.training.settings import Settings
from stc_geometric.training.training import train

STREAMS: tuple[Literal["joint", "bone"], ...] = ("joint", "bone")


def train_ensemble(settings: Settings, members: int = 6) -> dict[str, Metrics]:
    """Trains the paper's ensemble: the joint and bone streams at σ = 0, then 1, then 2.

    Args:
        settings: What the members share. Each is a run inside ``settings.out``, as are ``ensemble2`` and so on.
        members: 2, 4 or 6.

    Returns:
        The metrics of each member and of each ensemble, by folder name.
    """
    if DATASETS[settings.dataset].frame_labels:
        raise InputError("only models of clips form an ensemble. Use `stc train recordings`.")
    dilates = family_of(load_source(settings)[0].model or DEFAULT_MODEL).takes("sigma")
    if members not in ((2, 4, 6) if dilates else (2,)):
        raise InputError(f"expected 2, 4 or 6 members, and 2 for a model that has no σ; received {members}.")
    if settings.sigma or settings.stream == "bone":
        raise InputError("an ensemble sets --sigma and --stream for each member. Leave them out.")
    runs = {
        f"{stream}-sigma{sigma}": replace(
            settings, stream=stream, sigma=sigma, seed=settings.seed * 6 + 2 * sigma + i
        )
        for sigma in range(members // 2)
        for i, stream in enumerate(STREAMS)
    }
    if settings.init is not None and members > 2:
        raise InputError("--init has one σ, so it can start an ensemble of 2 members only.")
    results = _train_all(Path(settings.out), runs)
    folders = [Path(settings.out) / name for name in results]
    for size in range(2, len(folders) + 1, 2):
        results[f"ensemble{size}"] = ensemble(
            folders[:size], Path(settings.out) / f"ensemble{size}", resume=True
        )
    return results


def cross_validate(settings: Settings) -> dict[str, Metrics]:
    """Trains and tests on each fold of SBU or of a folder, and returns the metrics by folder name."""
    if "fold" not in DATASETS[settings.dataset].options or settings.fold is not None or settings.folds < 2:
        raise InputError(
            "cross-validation runs all of 2 or more folds, of sbu or a folder. Leave out --fold."
        )
    folds = range(1, settings.folds + 1)
    return _train_all(Path(settings.out), {f"fold{fold}": replace(settings, fold=fold) for fold in folds})


def _train_all(folder: Path, runs: dict[str, Settings]) -> dict[str, Metrics]:
    results = {}
    for number, (name, settings) in enumerate(runs.items(), 1):
        logger.info(f"Run {number} of {len(runs)}: {name}")
        if metrics := train(replace(settings, out=folder / name, resume=True)):
            results[name] = metrics
    return results
