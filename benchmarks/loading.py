"""Augmenting and batching an epoch of NTU-sized clips, beside MMAction2's pipeline. Both use one thread.

Run: python -m benchmarks.loading
"""

import pickle
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from torch.utils.data import DataLoader
from torch_geometric.loader import DataLoader as GraphLoader

from benchmarks.timing import interleave, print_table
from stc_geometric.datasets import NTURGBD
from stc_geometric.training import Settings, make_recipe
from stc_geometric.training.preprocessing import make_pipelines
from tests.io.writers import person

CLIPS, BATCH, FRAMES = 2048, 64, 64


def write_pickle(path: Path, count: int = CLIPS) -> Path:
    """Clips of about 85 frames, a few of up to 300, and one in five with two people."""
    lengths = np.random.default_rng(0).lognormal(4.37, 0.38, count + 1).clip(32, 300).astype(int)
    clips = [
        {
            "frame_dir": f"clip{index}",
            "label": index % 60,
            "total_frames": frames,
            "keypoint": np.stack([person(frames, seed=index + m, at=m) for m in range(1 + (index % 5 == 0))]),
        }
        for index, frames in enumerate(lengths.tolist())
    ]
    names = [clip["frame_dir"] for clip in clips]
    path.write_bytes(
        pickle.dumps({"split": {"xsub_train": names[1:], "xsub_val": names[:1]}, "annotations": clips})
    )
    return path


def peer_loader(path: Path, batch: int = BATCH, **options: object) -> DataLoader:
    """The training pipeline of MMAction2's ST-GCN++ on NTU in 3D, at our frame count."""
    with warnings.catch_warnings(action="ignore"):
        from mmaction.datasets import PoseDataset
        from mmaction.datasets import transforms as mm
        from mmengine.dataset import pseudo_collate
    steps = [
        mm.PreNormalize3D(),
        mm.GenSkeFeat("nturgb+d", ["j"]),
        mm.UniformSampleFrames(FRAMES),
        mm.PoseDecode(),
        mm.FormatGCNInput(2),
        mm.PackActionInputs(),
    ]
    return DataLoader(
        PoseDataset(str(path), steps, "xsub_train"), batch, shuffle=True, collate_fn=pseudo_collate, **options
    )


def main() -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        path = write_pickle(Path(folder) / "ntu60.pkl")
        dataset, peer = NTURGBD(path), peer_loader(path)

        def pipeline(recipe: str):
            settings = Settings("ntu60-xsub", path, path, recipe=recipe, frames=FRAMES)
            return make_pipelines(settings, make_recipe(settings, dataset), dataset).train

        def epoch(steps) -> None:
            for rows in torch.randperm(CLIPS).split(BATCH):
                steps.apply(dataset.padded(rows))

        paper, fast = pipeline("paper"), pipeline("fast")
        graphs = GraphLoader(NTURGBD(path, transform=paper), BATCH, shuffle=True)
        seconds = interleave(
            {
                "MMAction2": lambda: [torch.stack(batch["inputs"]).shape for batch in peer],
                "`stc train --recipe paper`": lambda: epoch(paper),
                "`stc train --recipe fast`": lambda: epoch(fast),
                "PyG's `DataLoader` with the paper's transforms, clip by clip": lambda: [
                    b.x.shape for b in graphs
                ],
            }
        )
    rows = (
        [name, f"{CLIPS / time:,.0f}", f"{seconds['MMAction2'] / time:.1f}x"]
        for name, time in seconds.items()
    )
    print_table(["Augmenting and batching", "Clips a second", "Speed"], rows)


if __name__ == "__main__":
    main()
