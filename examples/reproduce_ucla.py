"""Runs the Northwestern-UCLA experiments of docs/results.md and prints their tables.

python examples/reproduce_ucla.py --data data/ucla --out runs/ucla --parts models paper

Finished runs are skipped and an interrupted one continues, so it can be started again at any time.
"""

import json
import shutil
import statistics
from dataclasses import replace
from pathlib import Path
from typing import Literal

import tyro

from stc_geometric.datasets import Splits, load_splits
from stc_geometric.models import FAMILIES
from stc_geometric.training import Settings, train, train_ensemble

Part = Literal["models", "ensemble", "ablation", "paper"]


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


def main(
    data: Path,
    out: Path,
    parts: tuple[Part, ...] = ("models", "ensemble", "ablation", "paper"),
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
    if "models" in parts:
        for model in FAMILIES:
            row(f"`fast`, {model}", runs(model, model=model))
    if "ensemble" in parts:
        first = out / "ensemble" / "joint-sigma0"
        if seeds[0] == 0 and not first.exists():  # it has the settings of `fast` with seed 0
            shutil.copytree(runs("stcnet", (0,))[0], first)
        for name in train_ensemble(replace(base, out=out / "ensemble", seed=seeds[0]), members):
            row(f"`fast`, {name}", [out / "ensemble" / name])
    if "ablation" in parts:
        for variant in "BEH":
            row(f"`fast`, variant {variant}", runs(variant, variant=variant))
        row("`fast`, variant I", runs("stcnet"))
    if "paper" in parts:  # published figures are those of the best epoch on the test clips
        (run,) = runs("paper", seeds[:1], replace(splits, val=splits.test), recipe="paper")
        row("`paper`", [run])
        best = max(json.loads((run / "history.json").read_text()), key=lambda epoch: epoch["val_top1"])
        print(
            f"| `paper`, at the best epoch on the test clips ({best['epoch']}) | {100 * best['val_top1']:.1f} | | |"
        )


if __name__ == "__main__":
    tyro.cli(main)
