"""Whether curves follow a moving part: in a synthetic task, or in Northwestern-UCLA's validation clips.

python -m benchmarks.curves [--ucla DIR --out DIR --variants E I all-joints]
"""

import argparse
import statistics
from collections.abc import Iterator
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from benchmarks.recipes import validation
from benchmarks.timing import print_table
from stc_geometric import Recognizer
from stc_geometric.datasets import SkeletonDataset
from stc_geometric.nn import SpatioTemporalCurve
from stc_geometric.training import Settings, train

SEEDS = (0, 1, 2)
MOVING = 4  # joints that count as acting
FRAMES, JOINTS, CLASSES = 12, 20, 4  # of the synthetic task


def shares(run: Path, clips: SkeletonDataset) -> dict[int, float]:
    """By block, the share of the curves' steps in a clip's second half that are on its most moving joints."""
    model, preprocessing = Recognizer.load(run, "cpu").file.members[0]
    x = preprocessing.apply(clips.padded(range(len(clips)))).x[:, :1]
    motion = x[:, 0].diff(dim=1).norm(dim=-1).sum(1)
    acting = torch.zeros_like(motion).scatter(1, motion.topk(MOVING).indices, 1)
    late = {block: curves[:, curves.size(1) // 2 :].flatten(1) for block, curves in model.curves(x).items()}
    return {block: float(acting.gather(1, joints).mean()) for block, joints in late.items()}


def ucla_rows(data: Path, out: Path, variants: list[str]) -> Iterator[list[str]]:
    splits = validation("ucla", data)
    for variant in variants:
        scores, found = [], []
        for seed in SEEDS:
            run = out / f"{variant}-{seed}"
            metrics = train(
                Settings("ucla", data, run, variant=variant, seed=seed, width=16, resume=True), splits
            )
            assert metrics is not None
            scores.append(100 * metrics["top1"])
            found.append(shares(run, splits.test))
        blocks = ", ".join(f"{statistics.mean(each[block] for each in found):.0%}" for block in found[0])
        yield [variant, f"{statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f}", blocks]


def hopping(count: int) -> tuple[Tensor, Tensor, Tensor]:
    """Noise in which one marked joint, another in every frame, leans towards the class."""
    labels, marked = torch.randint(CLASSES, (count,)), torch.randint(JOINTS, (count, FRAMES))
    mark = F.one_hot(marked, JOINTS)[..., None]
    shown = torch.randn(count, FRAMES, JOINTS, CLASSES) + mark * F.one_hot(labels, CLASSES)[:, None, None]
    x = torch.cat([shown, 3 * mark, 0.3 * torch.randn(count, FRAMES, JOINTS, 11)], -1)
    x[:, 0, 0] = 0  # the answer is read here, where only the curves can bring it
    return x, labels, marked


def follow(seed: int, steps: int = 300, **options: object) -> tuple[float, float]:
    """Trains one curve module on :func:`hopping`. Returns its accuracy and the share of its steps on the mark."""
    torch.manual_seed(seed)
    module, head = SpatioTemporalCurve(16, **options), torch.nn.Linear(16, CLASSES)
    optimizer = torch.optim.Adam([*module.parameters(), *head.parameters()], 0.01)
    for _ in range(steps):
        x, labels, _ = hopping(32)
        optimizer.zero_grad()
        F.cross_entropy(head(module(x)[:, 0, 0]), labels).backward()
        optimizer.step()
    x, labels, marked = hopping(512)
    out, curves = module.eval()(x, return_curves=True)
    right, followed = head(out[:, 0, 0]).argmax(1) == labels, curves[:, 1:] == marked[:, 1:, None]
    return float(right.float().mean()), float(followed.float().mean())


def synthetic_rows() -> Iterator[list[str]]:
    readings = {
        "straight lines": {"curve": "straight"},
        "straight lines, attentive pooling": {"curve": "straight", "aggregation": True},
        "k = 4": {},
        "k = 4, no noise": {"noise": False},
        "all joints": {"k": JOINTS},
        "all joints, no noise": {"k": JOINTS, "noise": False},
    }
    for name, options in readings.items():
        results = [follow(seed, **{"aggregation": False} | options) for seed in SEEDS]
        yield [name, *(", ".join(f"{value:.0%}" for value in part) for part in zip(*results, strict=True))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ucla", type=Path, help="the dataset; without it, the synthetic task runs")
    parser.add_argument("--out", type=Path, default=Path("runs/curves"))
    parser.add_argument("--variants", nargs="+", default=["E", "I", "all-joints"])
    args = parser.parse_args()
    if args.ucla:
        header = ["Variant", "Validation", "On the moving joints, by block"]
        print_table(header, ucla_rows(args.ucla, args.out, args.variants))
    else:
        print_table(["Curves", "Accuracy by seed", "Steps on the mark"], synthetic_rows())


if __name__ == "__main__":
    main()
