"""An epoch of `stc train` on generated NTU-sized clips, loading included, beside MMAction2's loader and ST-GCN++.

The second epoch counts, so that compiling does not. Run: python -m benchmarks.epochs --device cuda
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import torch
import torch.nn.functional as F

from benchmarks.loading import FRAMES, peer_loader, write_pickle
from benchmarks.peer import Peer
from benchmarks.timing import print_table
from stc_geometric.training import Settings, train


def ours(data: Path, batch: int, device: str, compiled: bool) -> float:
    seconds, out = [], data.with_name(f"run-{compiled}")
    options = {"frames": FRAMES, "epochs": 2, "batch_size": batch, "learning_rate": 0.01}
    train(
        Settings("ntu60-xsub", data, out, recipe="paper", device=device, compile=compiled, **options),
        on_epoch=lambda epoch: seconds.append(epoch.metrics["seconds"]),
    )
    return seconds[-1]


def peer(data: Path, batch: int, device: str, tuned: bool) -> float:
    workers = min(os.cpu_count() or 1, 8) if device == "cuda" else 0
    loader = peer_loader(data, batch, num_workers=workers, persistent_workers=workers > 0)
    model = Peer(True).to(device)
    optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, nesterov=True)
    forward = torch.compile(model) if tuned else model
    for _ in range(2):
        start = time.perf_counter()
        for clips in loader:
            x = torch.cat(clips["inputs"]).to(device).float()
            labels = torch.cat([sample.gt_labels.item for sample in clips["data_samples"]]).to(device)
            with torch.autocast(device, torch.bfloat16, enabled=tuned):
                loss = F.cross_entropy(forward(x).float(), labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        loss.item()  # waits for the device
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device
    batch, count, modes = (64, 4096, (False, True)) if device == "cuda" else (16, 64, (False,))
    names = {False: "both as shipped", True: "both in bfloat16 and compiled"}
    with tempfile.TemporaryDirectory() as folder:
        data = write_pickle(Path(folder) / "ntu60.pkl", count)
        times = ((mode, *(side(data, batch, device, mode) for side in (ours, peer))) for mode in modes)
        print_table(
            ["Clips a second", "STC-Net", "ST-GCN++", "Speed-up"],
            ([names[mode], f"{count / a:.1f}", f"{count / b:.1f}", f"{b / a:.2f}x"] for mode, a, b in times),
        )


if __name__ == "__main__":
    main()
