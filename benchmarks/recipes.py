"""Scores settings of `stc train` on validation clips, to choose defaults by. No test clip of a first fold is used.

python -m benchmarks.recipes --ucla DIR --sbu DIR --folder DIR --recordings DIR --set epochs=100 optimizer=adamw
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from benchmarks.timing import print_table
from stc_geometric.datasets import Splits, load_splits
from stc_geometric.training import Settings, train

DATASETS = ("ucla", "sbu", "folder", "recordings")


def validation(name: str, data: Path) -> Splits:
    """Parts the training clips: Northwestern-UCLA's by view, recordings by their order, and others by fold."""
    splits = load_splits(name, data, **{"fold": 1} if name in ("sbu", "folder") else {})
    clips = splits.train
    if name == "ucla":
        tested = set(splits.test.content_hashes)
        clips = clips[[row for row, digest in enumerate(clips.content_hashes) if digest not in tested]]
        held = {sample for sample in clips.sample_ids if sample.endswith("2")}
    elif name == "recordings":
        held = set(clips.sample_ids[-len(clips) // 4 :])
    else:
        held = {sample for fold in (2, 3) for sample in load_splits(name, data, fold=fold).test.sample_ids}
    sides = [sample in held for sample in clips.sample_ids]
    return Splits(*(clips[[row for row, side in enumerate(sides) if side == part]] for part in (False, True)))


def rows(folders: dict[str, Path], seeds: list[int], options: dict[str, Any]) -> Iterator[list[object]]:
    means = []
    for name, data in folders.items():
        splits, scores, start = validation(name, data), [], time.process_time()
        for seed in seeds:
            with tempfile.TemporaryDirectory() as out:
                metrics = train(Settings(name, data, Path(out), seed=seed, **options), splits)
            assert metrics is not None
            scores.append(100 * metrics["frame_accuracy" if name == "recordings" else "top1"])
        means.append(statistics.mean(scores))
        each = ", ".join(f"{score:.1f}" for score in scores)
        yield [name, len(splits.test), each, f"{(time.process_time() - start) / len(seeds):.0f}"]
    yield ["mean", "", f"{statistics.mean(means):.1f}", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in DATASETS:
        parser.add_argument(f"--{name}", type=Path, help=f"the data of `stc train {name}`")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--set", nargs="*", default=[], metavar="NAME=VALUE", help="fields of Settings")
    args = parser.parse_args()
    if not (folders := {name: data for name in DATASETS if (data := getattr(args, name))}):
        parser.error("name at least one dataset")
    options = {name: yaml.safe_load(value) for name, value in (item.split("=", 1) for item in args.set)}
    print_table(
        ["Dataset", "Clips", "Score by seed", "CPU seconds a run"], rows(folders, args.seeds, options)
    )


if __name__ == "__main__":
    main()
