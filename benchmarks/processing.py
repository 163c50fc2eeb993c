"""Time and memory of processing, opening and batching datasets, on generated clips (Linux only).

python -m benchmarks.processing --clips 114480 --kinetics-clips 260000
"""

import itertools
import shutil
import tempfile
import threading
import time
import zipfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import torch
import tyro

from stc_geometric import SkeletonData
from stc_geometric.datasets import NTURGBD, Catalog, Entry, KineticsSkeleton, SkeletonFolder
from stc_geometric.datasets.store import StoreWriter
from stc_geometric.facts import Facts
from stc_geometric.training import Settings, train
from tests.io.writers import person, write_json, write_kinetics, write_ntu

POOL = 50  # distinct clips, which the others repeat
BATCH = 64
BODY = person(1, 17, 2)[0]


def anonymous_megabytes():
    """Resident memory without mapped files, which the system can drop at any time."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("RssAnon:")[2].split()[0]) / 1024


@contextmanager
def measured(title, clips):
    samples, done = [anonymous_megabytes()], threading.Event()

    def watch():
        while not done.wait(0.02):
            samples.append(anonymous_megabytes())

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    yield
    seconds = time.perf_counter() - start
    done.set()
    peak = max(*samples, anonymous_megabytes())
    print(
        f"{title:<24}{seconds:8.2f} s {clips / seconds:10,.0f} clips/s "
        f"{peak:7,.0f} MB at peak ({peak - samples[0]:+,.0f})",
        flush=True,
    )


def write_ntu_files(root, clips, zipped):
    """Clips of 40 to 130 frames, one in five with two people, as hard links or in one archive."""
    rng = np.random.default_rng(0)
    pool = []
    for index in range(POOL):
        frames = int(rng.integers(40, 131))
        people = [person(frames, seed=2 * index + slot, at=slot) for slot in range(1 + (index % 5 == 0))]
        pool.append(write_ntu(root / ".pool" / str(index), people))
    names = [
        f"S{1 + i % 32:03}C{1 + i % 3:03}P{1 + i // 120 % 106:03}"
        f"R{1 + i // 12720:03}A{1 + i % 120:03}.skeleton"
        for i in range(clips)
    ]
    files = zip(names, itertools.cycle(pool))
    if zipped:
        with zipfile.ZipFile(
            root / "nturgbd_skeletons.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as archive:
            for name, file in files:
                archive.write(file, name)
    else:
        for name, file in files:
            (root / name).hardlink_to(file)
    (root / "NTU_RGBD120_samples_with_missing_skeletons.txt").touch()


def write_kinetics_store(root, clips, frames):
    """A processed Kinetics without raw files. Every other clip has two people."""
    raw = write_kinetics(root / "kinetics_train/clip.json", person(2, 18, 2)).parent
    write_json(
        root / "kinetics_train_label.json", {"clip": {"label": "a", "label_index": 0, "has_skeleton": True}}
    )
    small = KineticsSkeleton(root)
    path, skeleton, classes = Path(small.processed_paths[0]), small.skeleton.to_dict(), small.classes
    shutil.rmtree(raw)
    path.unlink()
    values = np.random.default_rng(0).random((3, 2, frames, 18), np.float32)
    x, score = np.stack(values[:2], -1), values[2]
    with path.open("wb") as file:
        writer = StoreWriter(file)
        for i in range(clips):
            people = 1 + i % 2
            writer.add(
                f"{i:011}",
                "train" if i % 13 else "test",
                i % 400,
                f"{i:032}",
                (x[:people], score[:people]),
                Facts(),
                b"",
            )
        fields = {"signature": "", "transformed": "", "notes": {}, "channels": 2, "has_scores": True}
        writer.finish(classes=classes, skeleton=skeleton, **fields)


class Halves(SkeletonFolder):
    """Generated videos of one body, each cut in two. No file is written for them, and no name pairs them."""

    def __init__(self, root, clips):
        self._clips = clips
        super().__init__(root)

    def find_files(self):
        return [__file__]

    def list_clips(self, files, stack):
        entries = [Entry(str(n), n // 2 % 10, str(n), partial(self._half, n)) for n in range(self._clips)]
        return Catalog(list("abcdefghij"), entries, notes={"notices": []}, traced=True)

    def _half(self, number):
        rng = np.random.default_rng(number // 2)
        pose = (BODY + rng.normal(0, 0.05, BODY.shape)) * rng.uniform(0.7, 1.3) + rng.normal(0, 0.3, 2)
        x = (pose + rng.normal(0, 0.005, (32, 17, 2)).cumsum(0)).astype(np.float32).reshape(2, 1, 16, 17, 2)
        return SkeletonData(torch.from_numpy(x[number % 2]), skeleton="coco17")


def group(root, clips):
    with measured("Folder: processing", clips):
        dataset = Halves(root, clips)
    with measured("Folder: splitting", clips):
        splits = dataset.splits()
    with measured("Folder: footprint", clips):
        covered = splits.train.footprint().covers(splits.test).sum()
    groups = dataset.groups()
    print(
        f"Folder: {(groups[::2] == groups[1::2]).mean():.1%} of {clips // 2:,} videos are whole, in "
        f"{groups.max() + 1:,} groups; the training clips' footprint covers {covered:,} test clips"
    )


def open_and_batch(name, clips, open_dataset):
    with measured(f"{name}: opening", clips):
        dataset = open_dataset()
    with measured(f"{name}: padded batches", clips):
        for batch in torch.randperm(len(dataset)).split(BATCH):
            dataset.padded(batch)
    size = Path(dataset.processed_paths[0]).stat().st_size
    print(f"{name}: {len(dataset):,} clips, {size / 1e9:.2f} GB on disk")


def train_one_epoch(name, root, clips):
    """With the smallest network, so that the memory is the data's. It includes testing and saving the run."""
    with measured(f"{name}: training", clips):
        train(
            Settings(
                name,
                Path(root),
                Path(root) / ".run",
                variant="A",
                epochs=1,
                width=4,
                frames=4,
                batch_size=256,
            )
        )


def main(
    clips: int = 2000,
    kinetics_clips: int = 2000,
    kinetics_frames: int = 300,
    folder_clips: int = 2000,
    zipped: bool = False,
    training: bool = False,
    folder: Path | None = None,
):
    """Measures NTU120 from raw files, Kinetics from its processed form, and the grouping of a user's clips.

    Args:
        clips: The number of NTU clips, or 0. NTU120 has 114,480.
        kinetics_clips: The number of Kinetics clips, or 0. It has about 260,000.
        kinetics_frames: The length of each of those.
        folder_clips: The number of clips to group by their content, or 0. It must be even.
        zipped: Read the NTU clips from an archive.
        training: Also train and test for an epoch.
        folder: Where to put the temporary files. It should be on a disk, not in memory.
    """
    if clips:
        with tempfile.TemporaryDirectory(dir=folder) as root:
            write_ntu_files(Path(root), clips, zipped)
            with measured("NTU: processing", clips):
                NTURGBD(root, 120, split=None, download=False)
            open_and_batch("NTU", clips, lambda: NTURGBD(root, 120, split=None, download=False))
            if training:
                train_one_epoch("ntu120-xsub", root, clips)
    if kinetics_clips:
        with tempfile.TemporaryDirectory(dir=folder) as root:
            write_kinetics_store(Path(root), kinetics_clips, kinetics_frames)
            open_and_batch("Kinetics", kinetics_clips, lambda: KineticsSkeleton(root, split=None))
            if training:
                train_one_epoch("kinetics", root, kinetics_clips)
    if folder_clips:
        with tempfile.TemporaryDirectory(dir=folder) as root:
            group(root, folder_clips)


if __name__ == "__main__":
    tyro.cli(main)
