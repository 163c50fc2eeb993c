"""Our parameters and multiply-adds beside Tables 3 and 4 of the STC-Net paper."""

from typing import NamedTuple

from stc_geometric.models.operations import count_operations
from stc_geometric.models.stcnet import STCNet

METHOD = (
    "One clip of 2 people, 64 frames and 25 joints, with 120 classes. Ours counts the multiply-adds of every\n"
    "convolution and matrix product, by torch's FlopCounterMode, and no element-wise work. The paper does not\n"
    "say how it counts."
)
_TABLE_3 = {3: (1.46e6, 1.88e9), 5: (1.78e6, 2.32e9), 7: (2.09e6, 2.76e9)}  # by kernel size
_TABLE_4 = {2: (2.92e6, 3.70e9), 4: (5.84e6, 7.40e9), 6: (8.76e6, 11.10e9)}  # by ensemble size


class Size(NamedTuple):
    """One row of the comparison."""

    name: str
    parameters: int
    multiply_adds: int
    paper_parameters: float
    paper_flops: float


def size_table() -> list[Size]:
    """Table 3's kernel sizes, then Table 4's ensembles, whose members all have the same size."""
    counts = {size: count_operations(STCNet("ntu25", 120, kernel_size=size)) for size in _TABLE_3}
    parameters, operations = counts[3]
    return [
        Size(f"Table 3, kernel size {size}", *counts[size], *paper) for size, paper in _TABLE_3.items()
    ] + [
        Size(f"Table 4, {members} models", members * parameters, members * operations, *paper)
        for members, paper in _TABLE_4.items()
    ]
