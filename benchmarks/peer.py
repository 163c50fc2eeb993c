"""MMAction2's ST-GCN and ST-GCN++, with the pooling and classifier of its GCNHead, and the authors' CTR-GCN."""

import importlib
import sys
import warnings
from pathlib import Path

from torch import Tensor
from torch.nn import Linear, Module

INSTALL = (
    "pip install -r benchmarks/requirements.txt && pip install --no-deps -r benchmarks/requirements-peer.txt"
)


class Peer(Module):
    """Takes ``[N, M, T, V, C]`` on the ``nturgb+d`` or ``coco`` layout."""

    def __init__(self, plus_plus: bool, num_classes: int = 60, layout: str = "nturgb+d") -> None:
        super().__init__()
        try:
            with warnings.catch_warnings(action="ignore"):
                from mmaction.models.backbones import STGCN
        except ImportError as error:
            raise SystemExit(f"MMAction2 cannot be imported ({error}). Run: {INSTALL}") from None
        options = {"gcn_adaptive": "init", "gcn_with_res": True, "tcn_type": "mstcn"} if plus_plus else {}
        self.backbone = STGCN(
            {"layout": layout, "mode": "spatial" if plus_plus else "stgcn_spatial"}, **options
        )
        self.head = Linear(256, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.backbone(x).mean((3, 4)).mean(1))


class ReleasedCTRGCN(Module):
    """CTR-GCN on ``nturgb+d``, from a clone of its authors' repository, since no package holds it."""

    def __init__(self, clone: Path, num_classes: int = 60) -> None:
        super().__init__()
        if not (clone / "model" / "ctrgcn.py").is_file():
            raise SystemExit(f"{clone}: not a clone of https://github.com/Uason-Chen/CTR-GCN")
        sys.path.insert(0, str(clone))
        self.model = importlib.import_module("model.ctrgcn").Model(num_classes, graph="graph.ntu_rgb_d.Graph")

    def forward(self, x: Tensor) -> Tensor:
        return self.model(x.permute(0, 4, 2, 3, 1))
