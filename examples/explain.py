"""Explains a prediction with PyG's Explainer: which joints, and which edges between them, decide it?

It trains a small network on synthetic actions first.
"""

import tempfile

import torch
import torch.nn.functional as F
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.loader import DataLoader
from torch_geometric.nn import global_max_pool
from torch_geometric.transforms import Compose

from stc_geometric import transforms as T
from stc_geometric.datasets import SyntheticActions
from stc_geometric.nn import DilatedSkeletonConv


class Network(torch.nn.Module):
    """GNNExplainer needs x as [nodes, features], so a joint's features are its whole path."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.convs = torch.nn.ModuleList([DilatedSkeletonConv(features, 64), DilatedSkeletonConv(64, 64)])
        self.head = torch.nn.Linear(64, classes)

    def forward(self, x, edge_index, edge_type, edge_weight, batch=None):
        for conv in self.convs:
            x = conv(x, edge_index, edge_type, edge_weight).relu()
        return self.head(global_max_pool(x, batch))


def paths(data) -> torch.Tensor:
    """[M, T, V, C] to [V, M * T * C]."""
    return data.x.movedim(2, 0).flatten(1)


torch.manual_seed(0)
transform = Compose(
    [T.Resample(8), T.Center(), T.ScaleToBody(), T.FaceForward("ucla20"), T.DilatedAdjacency(1)]
)
with tempfile.TemporaryDirectory() as folder:
    dataset = SyntheticActions(folder, transform=transform, clips_per_class=10)
    clips, classes, joints = list(dataset), dataset.classes, dataset.skeleton.joints

model = Network(8 * 3, len(classes))
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
for _ in range(40):
    for batch in DataLoader(clips, batch_size=20, shuffle=True):
        optimizer.zero_grad()
        logits = model(paths(batch), batch.edge_index, batch.edge_type, batch.edge_weight, batch.batch)
        F.cross_entropy(logits, batch.y).backward()
        optimizer.step()

explainer = Explainer(
    model,
    GNNExplainer(epochs=100),
    explanation_type="model",
    node_mask_type="object",
    edge_mask_type="object",
    model_config={"mode": "multiclass_classification", "task_level": "graph", "return_type": "raw"},
)
clip = next(clip for clip in clips if classes[clip.y] == "wave")
explanation = explainer(paths(clip), clip.edge_index, edge_type=clip.edge_type, edge_weight=clip.edge_weight)
print("predicted:", classes[explanation.target])
print("joints:", ", ".join(joints[joint] for joint in explanation.node_mask.flatten().topk(3).indices))
for source, target in clip.edge_index[:, explanation.edge_mask.topk(3).indices].t():
    print(f"edge: {joints[source]} -> {joints[target]}")
