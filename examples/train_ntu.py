"""Trains STC-Net on NTU RGB+D with the paper's recipe, in ordinary PyG code.

python examples/train_ntu.py --data DIR_OR_FILE [--classes 120 --protocol xset] [--out RUN]

After each epoch it prints the test accuracy and saves a model that `stc predict RUN FILE` takes. Report the last
epoch: choosing one by these figures would flatter it.
"""

import argparse
import math
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from torch_geometric.loader import DataLoader

from stc_geometric import transforms as T
from stc_geometric.datasets import NTURGBD
from stc_geometric.inference import Member, ModelFile
from stc_geometric.models import STCNet

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "--data", required=True, help="the zips or .skeleton files, or another library's dataset file"
)
parser.add_argument("--classes", type=int, default=60, choices=[60, 120])
parser.add_argument("--protocol", default="xsub", choices=["xsub", "xview", "xset"])
parser.add_argument("--knn", default="dense", choices=["dense", "torch_cluster"])
parser.add_argument("--epochs", type=int, default=90)
parser.add_argument("--batch-size", type=int, default=64)
parser.add_argument("--width", type=int, default=64)
parser.add_argument("--out", type=Path, default=Path("runs") / time.strftime("ntu-%Y%m%d-%H%M%S"))
args = parser.parse_args()
if (path := args.out / "model.safetensors").exists():
    parser.error(f"{path} exists. Choose another --out.")

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"

common = [T.SelectPeople(2), T.Center(joint=1)]
augment = T.Pipeline(
    [*common, T.RandomResizedCrop(64, (0.5, 1), min_frames=64), T.RandomRotate(math.degrees(0.3))]
)
prepare = T.Pipeline([*common, T.Resample(64, crop=0.95)])
train_set = NTURGBD(args.data, args.classes, args.protocol, split="train", transform=augment)
test_set = NTURGBD(args.data, args.classes, args.protocol, split="test", transform=prepare)
if train_set.has_scores:  # the 2D pickles
    for dataset in (train_set, test_set):
        dataset.transform = T.Pipeline([*dataset.transform.steps, T.AppendScore()])
train_loader = DataLoader(
    train_set, args.batch_size, shuffle=True, drop_last=len(train_set) > args.batch_size
)
test_loader = DataLoader(test_set, args.batch_size)

channels = train_set.channels + train_set.has_scores
model = STCNet(train_set.skeleton, train_set.num_classes, channels, width=args.width, knn=args.knn).to(device)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9, nesterov=True, weight_decay=4e-4)
file = ModelFile(
    [Member(model, test_set.transform)],
    train_set.skeleton,
    train_set.classes,
    train_set.channels,
    train_set.has_scores,
    clip_frames=int(train_set.frames.median()),
    facts=train_set.facts,
    trained=train_set.footprint(),
)


def learning_rate(progress: float) -> float:
    """5 of the 90 epochs warm up, then a cosine falls from 0.1 to 0.0001."""
    warmup = 5 / 90
    if progress < warmup:
        return 0.1 * progress / warmup
    return 1e-4 + (0.1 - 1e-4) * (1 + math.cos(math.pi * (progress - warmup) / (1 - warmup))) / 2


for epoch in range(args.epochs):
    total = 0.0
    for step, batch in enumerate(train_loader):
        optimizer.param_groups[0]["lr"] = learning_rate(
            (epoch + (step + 0.5) / len(train_loader)) / args.epochs
        )
        batch = batch.to(device)
        loss = F.cross_entropy(model(batch), batch.y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
    frozen = model.for_inference()
    correct = sum(int((frozen(batch.to(device)).argmax(1) == batch.y).sum()) for batch in test_loader)
    print(
        f"epoch {epoch + 1}: loss {total / len(train_loader):.3f}, "
        f"top-1: {correct / len(test_set):.1%} on {len(test_set)} clips"
    )
    file.save(path)
print(f"saved {path}")
