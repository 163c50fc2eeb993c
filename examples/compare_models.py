"""Trains a PyG model of your own beside ours, on the same clips with the same recipe.

python examples/compare_models.py --data DIR --out RUNS [--dataset ucla]

From this folder, `stc train folder --data DIR --out RUN --model compare_models:JointAttention` trains it alone.
"""

import argparse
from pathlib import Path

import torch
from torch import Tensor, nn
from torch_geometric.nn import DenseGATConv
from torch_geometric.utils import to_dense_adj

from stc_geometric import Recognizer, Skeleton
from stc_geometric.training import Settings, train


class JointAttention(nn.Module):
    """Graph attention between the joints of each frame, then a convolution over time."""

    def __init__(self, skeleton: Skeleton, num_classes: int, in_channels: int, hidden: int = 32) -> None:
        super().__init__()
        joints = skeleton.num_joints
        self.register_buffer("adjacency", to_dense_adj(skeleton.edge_index, max_num_nodes=joints))
        self.embed = nn.Linear(in_channels, hidden)
        self.attend = DenseGATConv(hidden, hidden)
        self.time = nn.Sequential(
            nn.Conv1d(joints * hidden, 128, 5, padding=2), nn.BatchNorm1d(128), nn.ReLU()
        )
        self.head = nn.Linear(128, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        """Maps clips [N, M, T, V, C] to logits. An absent person is all zeros."""
        joints = self.embed(x).flatten(0, 2)
        joints = torch.relu(joints + self.attend(joints, self.adjacency))
        frames = joints.flatten(1).unflatten(0, (-1, x.size(2))).mT
        people = self.time(frames).mean(2).unflatten(0, x.shape[:2])
        present = x.flatten(2).ne(0).any(2, keepdim=True)
        return self.head((people * present).sum(1) / present.sum(1).clamp(min=1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--dataset", default="folder")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--rivals", nargs="*", default=["stcnet", "stgcnpp", "ctrgcn"])
    args = parser.parse_args()

    print(f"{'model':<16}{'parameters':>12}{'top-1':>8}")
    for name, model in {"JointAttention": JointAttention, **{name: name for name in args.rivals}}.items():
        run = args.out / name
        metrics = train(Settings(args.dataset, args.data, run, model=model, epochs=args.epochs, resume=True))
        network = Recognizer.load(run, model=model).file.members[0].model
        print(f"{name:<16}{sum(p.numel() for p in network.parameters()):>12,}{metrics['top1']:>8.1%}")


if __name__ == "__main__":
    main()
