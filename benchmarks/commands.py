"""Whole commands as a user starts them, and the streaming interface.

Run: python -m benchmarks.commands
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import interleave, print_table
from stc_geometric import Recognizer
from stc_geometric.datasets import write_synthetic_actions
from stc_geometric.inference import Stream
from stc_geometric.training import Settings, train


def stc(*arguments: object, **environment: str) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "stc_geometric", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data = write_synthetic_actions(folder / "data", clips_per_class=(3, 2))
        many = write_synthetic_actions(folder / "many", clips_per_class=(167, 0)) / "train"
        one = min(many.glob("*/*.json"))
        runs = {"`fast`": folder / "fast", "`paper`": folder / "paper"}
        for run in runs.values():
            train(Settings("folder", data, run, recipe=run.name, epochs=1))

        def rows():
            yield "`stc --help`", min(stc("--help") for _ in range(3))
            yield "`stc inspect`, one file", stc("inspect", one)
            for recipe, run in runs.items():
                cold = str(folder / f"cache-{run.name}")
                yield (
                    f"`stc predict`, {recipe} model, one file, no cached kernels",
                    stc("predict", run, one, NUMBA_CACHE_DIR=cold),
                )
                yield f"`stc predict`, {recipe} model, 1,002 files", stc("predict", run, many)
                yield f"`stc export`, {recipe} model", stc("export", run, "--out", run / "model.onnx")

        print_table(["Command", "Seconds"], ([label, f"{seconds:.2f}"] for label, seconds in rows()))

        streams = {recipe: Stream(Recognizer.load(run)) for recipe, run in runs.items()}
        poses = streams["`fast`"].recognizer.read(one).x[0].numpy()
        seconds = interleave({r: lambda s=s: [s.push(pose) for pose in poses] for r, s in streams.items()})
        print_table(
            ["`Stream.push`", "Frames a second"], ([r, f"{len(poses) / s:.0f}"] for r, s in seconds.items())
        )


if __name__ == "__main__":
    main()
