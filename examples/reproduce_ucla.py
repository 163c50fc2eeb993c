"""Runs the Northwestern-UCLA experiments of docs/results.md and prints their tables.

python examples/reproduce_ucla.py --data data/ucla --out runs/ucla --parts fast curves

Finished runs are skipped and an interrupted one continues, so it can be started again at any time.
"""

import copy
import json
import shutil
import statistics
from dataclasses import replace
from pathlib import Path
from typing import Literal

import torch
import tyro

from stc_geometric import Recognizer
from stc_geometric.datasets import Splits, load_splits
from stc_geometric.models import STCNet
from stc_geometric.training import Settings, train, train_ensemble

Part = Literal["fast", "ensemble", "ablation", "curves", "paper", "validation", "readings"]
READINGS = ("k2", "k8", "straight", "exact-hops", "frozen-adjacency")


def row(name: str, folders: list[Path]) -> None:
    """Prints the runs' mean score, with its standard deviation, and their mean minutes of training."""
    cells = [name]
    for key in ("top1", "top1_without_duplicates"):
        values = [100 * json.loads((folder / "metrics.json").read_text())[key] for folder in folders]
        spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
        cells.append(f"{statistics.mean(values):.1f}{spread}")
    histories = [json.loads(path.read_text()) for folder in folders for path in folder.glob("history.json")]
    seconds = sum(epoch["seconds"] for history in histories for epoch in history)
    print("|", " | ".join(cells), f"| {seconds / 60 / len(folders):.1f} |" if seconds else "| |", flush=True)


def validation_splits(splits: Splits) -> Splits:
    """Trains on view 1 and validates on view 2, without the clips whose twin is in the test set."""
    clips, tested = splits.train, set(splits.test.content_hashes)
    views = [
        name[-1] * (digest not in tested)
        for name, digest in zip(clips.sample_ids, clips.content_hashes, strict=True)
    ]
    return Splits(*(clips[[i for i, found in enumerate(views) if found == view]] for view in "12"))


@torch.no_grad()
def curve_statistics(run: Path, seed: int, splits: Splits) -> None:
    """Compares block 3's curves with those of the same network with its initial agents, or all initial weights."""
    trained, preprocessing = Recognizer.load(run).file.members[0]
    x, labels = preprocessing.apply(splits.test.padded(range(len(splits.test)))).x, splits.test.labels
    torch.manual_seed(seed)
    untrained, reset = STCNet(trained.skeleton, **trained.config).eval(), copy.deepcopy(trained)
    reset.load_state_dict({k: v for k, v in untrained.state_dict().items() if ".agent" in k}, strict=False)
    reference = trained.curves(x)[3][:, 1:]

    def spread(visits: torch.Tensor, groups: torch.Tensor) -> float:
        """The mean total variation distance between a class's visits and everybody's."""
        return statistics.mean(
            float((visits[groups == k].mean(0) - visits.mean(0)).abs().sum() / 2) for k in groups.unique()
        )

    print("\n| Model | Top-1 | Same joint as trained | Class difference | With shuffled labels |")
    print("|---|---|---|---|---|")
    for name, model in {"trained": trained, "with its initial agents": reset, "untrained": untrained}.items():
        curves = reference if model is trained else model.curves(x)[3][:, 1:]
        visits = torch.nn.functional.one_hot(curves.flatten(1), trained.skeleton.num_joints).float().mean(1)
        chance = statistics.mean(spread(visits, labels[torch.randperm(len(labels))]) for _ in range(20))
        top1, same = (model(x).argmax(1) == labels).float().mean(), (curves == reference).float().mean()
        print(f"| {name} | {100 * top1:.1f} | {same:.0%} | {spread(visits, labels):.2f} | {chance:.2f} |")


def main(
    data: Path,
    out: Path,
    parts: tuple[Part, ...] = ("fast", "ensemble", "ablation", "curves", "paper"),
    seeds: tuple[int, ...] = (0, 1, 2),
    members: Literal[2, 4, 6] = 6,
    epochs: int | None = None,
    width: int | None = None,
) -> None:
    """Runs the experiments.

    Args:
        data: The dataset's folder. It is downloaded if absent.
        out: The folder for all runs.
        parts: The experiments to run.
        seeds: The seeds to repeat them with.
        members: The size of the largest ensemble.
        epochs: Overrides the recipes, for a quick try.
        width: Likewise.
    """
    splits = load_splits("ucla", data)
    base = Settings("ucla", data, out, epochs=epochs, width=width, resume=True)

    def runs(name: str, repeat: tuple[int, ...] = seeds, clips: Splits = splits, **options) -> list[Path]:
        for seed in repeat:
            train(replace(base, out=out / f"{name}-seed{seed}", seed=seed, **options), clips)
        return [out / f"{name}-seed{seed}" for seed in repeat]

    print("| Run | Top-1 | Without duplicates | Minutes |\n|---|---|---|---|")
    if "validation" in parts or "readings" in parts:
        views = validation_splits(splits)
        row("`fast`, view 1 to view 2", runs("validation", clips=views))
        for variant in READINGS if "readings" in parts else ():
            row(f"the same, `{variant}`", runs(f"validation-{variant}", clips=views, variant=variant))
    if "fast" in parts:
        row("`fast`", runs("joint"))
    if "ensemble" in parts:
        first = out / "ensemble" / "joint-sigma0"
        if seeds[0] == 0 and not first.exists():  # it has the settings of `fast` with seed 0
            shutil.copytree(runs("joint", (0,))[0], first)
        for name in train_ensemble(replace(base, out=out / "ensemble", seed=seeds[0]), members):
            row(f"`fast`, {name}", [out / "ensemble" / name])
    if "ablation" in parts:
        for variant in "BEH":
            row(f"`fast`, variant {variant}", runs(variant, variant=variant))
        row("`fast`, variant I", runs("joint"))
        row("`fast`, ST-GCN", runs("stgcn", model="stgcn"))
    if "paper" in parts:
        row("`paper`", runs("paper", seeds[:1], recipe="paper"))
    if "curves" in parts:
        curve_statistics(runs("joint", seeds[:1])[0], seeds[0], splits)


if __name__ == "__main__":
    tyro.cli(main)
