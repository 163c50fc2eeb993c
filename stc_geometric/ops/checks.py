"""What is checked before a kernel runs."""

from collections.abc import Sequence

from torch import Tensor

from stc_geometric.errors import InputError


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
