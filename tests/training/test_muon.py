import copy

import pytest
import torch
from torch.testing import assert_close

from stc_geometric.muon import Muon


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_matrices_follow_torchs_muon_and_the_rest_adamw(shape):
    ours = [torch.nn.Parameter(torch.randn(size)) for size in (shape, shape, (3, 40), (40,))]
    theirs, start = copy.deepcopy(ours), copy.deepcopy(ours)
    optimizers = [
        Muon([{"params": ours[:3], "muon": True}, {"params": ours[3:]}], 0.01, weight_decay=0.3),
        torch.optim.Muon(theirs[:2], 0.03, 0.1, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(theirs[2:], 0.01, weight_decay=0.3),
    ]
    for _ in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn_like(a)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for a, b, before in zip(ours[:2], theirs[:2], start[:2], strict=True):
        assert (a - b).norm() < 0.03 * (b - before).norm()  # torch's works in bfloat16
    assert_close(ours[2:], theirs[2:])
