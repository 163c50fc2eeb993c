"""Reading raw NTU files, beside a line-by-line Python reader, and the other formats' reading times.

Run: python -m benchmarks.reading
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from stc_geometric.io import actors, read
from stc_geometric.io.formats import ntu
from tests.io import writers

ROUNDS = 9


def line_by_line(path: Path) -> dict[str, np.ndarray]:
    """The usual reader: split each line and convert x, y and z. It does no denoising and builds no graph."""
    bodies: dict[str, list[list[list[float]]]] = {}
    with path.open() as file:
        for _ in range(int(file.readline())):
            for _ in range(int(file.readline())):
                body = file.readline().split()[0]
                joints = [
                    [float(v) for v in file.readline().split()[:3]] for _ in range(int(file.readline()))
                ]
                bodies.setdefault(body, []).append(joints)
    return {body: np.array(frames, np.float32) for body, frames in bodies.items()}


def ours(path: Path) -> object:
    return actors(read(path))


def milliseconds(reader: Callable[[Path], object], paths: list[Path]) -> float:
    """Processor time per file, which other jobs on the machine disturb less than wall time."""
    start = time.process_time()
    for path in paths:
        reader(path)
    return (time.process_time() - start) / len(paths) * 1000


def ntu_files(folder: Path) -> list[Path]:
    """NTU's mix: about 85 frames, one person in four clips of five, now and then ghosts and empty frames."""
    paths = []
    for seed, frames in enumerate(np.random.default_rng(0).integers(45, 125, 60).tolist()):
        people = [writers.person(frames, seed=seed + m, at=m) for m in range(1 + (seed % 5 == 0))]
        x = writers.noisy_ntu_clip(frames, seed) if seed % 20 == 0 else np.stack(people)
        paths.append(writers.write_ntu(folder / f"{seed}.skeleton", x))
    return paths


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        paths = ntu_files(folder)
        ntu.COMPILE_AFTER_BYTES = 0  # as it is for all but the first few dozen files of a dataset
        print(f"Loading or compiling the scanner, once: {milliseconds(ours, paths[:1]) / 1000:.1f} s\n")
        rounds = [(milliseconds(line_by_line, paths), milliseconds(ours, paths)) for _ in range(ROUNDS)]
        plain, fast = (statistics.median(times) for times in zip(*rounds, strict=True))
        print("| Raw NTU files | ms per file | Speed |\n|---|---|---|")
        print(f"| line by line, parsing only | {plain:.2f} | 1x |")
        print(f"| `read` and `actors` | {fast:.2f} | {plain / fast:.1f}x |")

        one = writers.person(100, 17, 2)
        two = np.stack([writers.person(100, 18, 2, seed=m, at=2 * m) for m in range(2)])
        clips = {
            "Northwestern-UCLA": writers.write_ucla(folder / "ucla.json", writers.person(100, 20)),
            "MoveNet JSON": writers.write_movenet(folder / "movenet.json", one),
            "MediaPipe CSV": writers.write_wide_csv(folder / "wide.csv", writers.person(100, 33)),
            "Kinetics JSON, two people linked": writers.write_kinetics(folder / "kinetics.json", two),
            "OpenPose folder, two people linked": writers.write_openpose(folder / "openpose", two),
        }
        print("\n| `read`, 100 frames | ms per clip |\n|---|---|")
        for label, path in clips.items():
            times = [milliseconds(read, [path] * 3) for _ in range(ROUNDS)]
            print(f"| {label} | {statistics.median(times):.2f} |")


if __name__ == "__main__":
    main()
