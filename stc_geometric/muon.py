"""The Muon optimiser (Jordan et al., 2024), scaled to share AdamW's settings (Liu et al., 2025)."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim import AdamW

MOMENTUM = 0.95
SIZE = 0.6  # of an update's entries, in learning rates: three times AdamW's usual 0.2
THINNEST = 8  # rows and columns of a matrix that is worth orthogonalising
_QUINTIC, _ROUNDS = (3.4445, -4.7750, 2.0315), 5


def as_matrix(weight: Tensor) -> Tensor:
    """Joins the taps of a kernel, whether they come first or last, to the axis beside them."""
    return weight.flatten(0, -2) if weight.size(0) < weight.size(-1) else weight.flatten(1)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Brings the singular values of ``[N, rows, columns]`` near 1, by Newton-Schulz iteration."""
    if matrices.size(1) > matrices.size(2):
        return orthogonalise(matrices.mT).mT
    x, (a, b, c) = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12), _QUINTIC
    for _ in range(_ROUNDS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(AdamW):
    """AdamW, but the matrices of a group with ``"muon": True`` follow their orthogonalised momentum.

    ``torch.optim.Muon`` takes no kernels, and works one matrix at a time in bfloat16, which most CPUs emulate.
    """

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Updates all parameters, and clears the gradients of Muon's."""
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"] if group.get("muon") else ():
                if weight.grad is not None and min(shape := as_matrix(weight).shape) >= THINNEST:
                    alike[shape].append(weight)
            for shape, weights in alike.items():
                updates = orthogonalise(torch.stack([as_matrix(self._direction(w)) for w in weights]))
                for weight, update in zip(weights, updates, strict=True):
                    weight.mul_(1 - group["lr"] * group["weight_decay"])
                    weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * SIZE * max(shape) ** 0.5)
                    weight.grad = None
        return super().step(closure)

    def _direction(self, weight: Any) -> Tensor:
        """Nesterov's momentum."""
        if not (state := self.state[weight]):  # AdamW loads only a state that has a step
            state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        return weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
