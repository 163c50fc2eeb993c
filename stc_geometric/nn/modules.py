"""Lets layers use fused operators and still be ordinary modules, which can be hooked, pruned and copied."""

import copy

import torch
import torch_geometric.nn
from torch import Tensor
from torch.nn import Module, ParameterList

from stc_geometric.ops.checks import can_bypass

__all__ = ["Weights", "can_bypass", "inference_copy", "weight_of"]


def weight_of(layer: Module) -> Tensor | None:
    """The weight of a linear layer, if multiplying by it is all that calling the layer would do."""
    plain = can_bypass(layer, torch.nn.Linear) or can_bypass(layer, torch_geometric.nn.Linear)
    return layer.weight if plain and layer.bias is None else None  # type: ignore[return-value]


class Weights(ParameterList):
    """A list of parameters that is read by calling it, so that its hooks run. Pruning depends on those."""

    __call__ = Module.__call__

    def forward(self) -> list[Tensor]:
        return [getattr(self, str(index)) for index in range(len(self))]


def inference_copy[AnyModule: Module](model: AnyModule) -> AnyModule:
    """A frozen copy in evaluation mode, with any hooks, pruning and parametrisations."""
    # Pruning keeps a result of autograd as an attribute, which deepcopy refuses.
    results = [
        value for module in model.modules() for value in vars(module).values() if torch.is_tensor(value)
    ]
    frozen = copy.deepcopy(
        model, {id(value): value.detach().clone() for value in results if not value.is_leaf}
    )
    frozen.eval().requires_grad_(False).zero_grad()
    return frozen
