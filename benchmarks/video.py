"""`stc poses` beside MediaPipe's usual loop, in speed and in landmarks, and `stc watch` at 720p and 30 frames a second.

Both are whole programs, start-up included, with the weights at hand and no poses cached.
Run: python -m benchmarks.video FOLDER, whose subfolders are classes of videos with a steady frame rate.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np

from benchmarks.timing import print_table
from stc_geometric.io.video import weights
from stc_geometric.io.video.decoding import Video
from stc_geometric.io.video.folders import destinations
from stc_geometric.storage.downloads import user_cache

HERE = Path(__file__).parent
STC = (sys.executable, "-m", "stc_geometric")


def timed(*command: object) -> tuple[float, float, str]:
    """A program's seconds on the clock, its CPU seconds, and the last line of its messages."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, sum(after[:2]) - sum(before[:2]), done.stderr.strip().split("\n")[-1]


def distances(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Each landmark's distance in the frames where both see somebody, over the longer side of the body's box."""
    both = ours.any((0, 2, 3)) & np.isfinite(theirs).all((1, 2))
    apart = np.linalg.norm(ours[:, both, :, :2] - theirs[both], axis=-1)
    nearest = apart[apart.mean(-1).argmin(0), np.arange(both.sum())]
    return (nearest / np.ptp(theirs[both], axis=1).max(-1, keepdims=True)).ravel()


def write_720p(videos: list[Path], path: Path, frames: int) -> None:
    pictures = (picture for video in cycle(videos) for _, picture in Video(video).pictures())
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "veryfast"}, width=1280, height=720)
        for picture in islice(pictures, frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    default = os.environ.get("MEDIAPIPE_PYTHON", HERE.parent / ".venv-mediapipe" / "bin" / "python")
    parser.add_argument("--mediapipe", default=default, help="the Python of MediaPipe's environment")
    options = parser.parse_args()
    weights.load("pose_detection.tflite")
    os.environ.setdefault("STC_WEIGHTS", str(user_cache() / "weights"))

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["XDG_CACHE_HOME"] = os.environ["XDG_STATE_HOME"] = name
        files = destinations([options.folder], scratch / "poses")
        peer = timed(
            options.mediapipe, "-P", HERE / "mediapipe_loop.py", "body", scratch / "peer.npz", *files
        )
        ours = timed(*STC, "poses", options.folder, "--out", scratch / "poses")
        again = timed(*STC, "poses", options.folder, "--out", scratch / "poses")
        theirs = [poses[:, 0, :, :2] for poses in np.load(scratch / "peer.npz").values()]
        found = [np.load(file)["x"] for file in files.values()]
        print(f"{len(files)} videos, {sum(map(len, theirs)):,} frames\n")
        print_table(
            ["Program", "Seconds", "CPU seconds", "Times as fast"],
            (
                [program, f"{wall:.1f}", f"{cpu:.1f}", f"{peer[0] / wall:.2f}"]
                for program, (wall, cpu, _) in {"MediaPipe": peer, "stc poses": ours, "cached": again}.items()
            ),
        )
        apart = np.concatenate([distances(*pair) for pair in zip(found, theirs, strict=True)])
        print(
            f"Landmarks: {np.median(apart):.2%} of body height apart (median), {np.quantile(apart, 0.9):.2%} (90%)"
        )
        seen = sum(x.any((0, 2, 3)).sum() for x in found), sum(np.isfinite(x[:, 0, 0]).sum() for x in theirs)
        print(f"Frames with somebody: {seen[0]:,}; MediaPipe {seen[1]:,}\n", flush=True)

        timed(*STC, "train", "folder", "--data", scratch / "poses", "--out", scratch / "run", "--epochs", 1)
        write_720p(list(files), scratch / "720p.mp4", 450)
        wall, cpu, summary = timed(*STC, "watch", scratch / "run", scratch / "720p.mp4")
        print(f"stc watch, 15 seconds of 720p: {summary} {wall:.1f} seconds, {cpu:.1f} CPU seconds")


if __name__ == "__main__":
    main()
