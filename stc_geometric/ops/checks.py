"""What is checked before a kernel runs."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import Module
from torch.nn.modules import module as all_modules

from stc_geometric.errors import InputError


def can_bypass(module: Module | None, kind: type[Module]) -> bool:
    """Whether ``module`` is a plain ``kind``, so that an operator on its weights may stand in for calling it.

    Pruning and lazy sizes work through hooks, and parametrisations, adapters and quantisation change the class.
    """
    return type(module) is kind and not (
        module._forward_pre_hooks
        or module._forward_hooks
        or module._backward_pre_hooks
        or module._backward_hooks
        or all_modules._global_forward_pre_hooks
        or all_modules._global_forward_hooks
        or all_modules._global_backward_pre_hooks
        or all_modules._global_backward_hooks
        or "forward" in module.__dict__
    )


def check_shape(name: str, tensor: Tensor, axes: str, expected: Sequence[int | None]) -> None:
    """Refuses a tensor of another shape. ``None`` admits any size."""
    shape = tensor.shape
    if len(shape) == len(expected):
        for size, wanted in zip(shape, expected, strict=True):
            if wanted is not None and size != wanted:
                break
        else:
            return
    sizes = ", ".join("any" if size is None else str(size) for size in expected)
    raise InputError(f"expected {name} as [{axes}] = [{sizes}], received {list(shape)}.")
