"""The size and the arithmetic of a model."""

from torch.utils.flop_counter import FlopCounterMode

from stc_geometric.errors import InputError
from stc_geometric.models.base import SkeletonClassifier


def count_operations(model: SkeletonClassifier, frames: int = 64, people: int = 2) -> tuple[int, int]:
    """Returns the number of parameters, and the multiply-adds of classifying one clip.

    It counts every convolution and matrix product of the plain operators, with torch's ``FlopCounterMode``.
    Normalisation, activations, pooling and other element-wise work are left out.

    Example:
        >>> from stc_geometric.models import STGCN
        >>> count_operations(STGCN("ntu25", 60), frames=8, people=1)[0]
        3098832
    """
    if min(frames, people) < 1:
        raise InputError(f"expected 1 or more frames and people, received {frames} and {people}.")
    clip = model.head.weight.new_ones(
        1, people, frames, model.skeleton.num_joints, model.config["in_channels"]
    )
    frozen = model.for_inference()
    with FlopCounterMode(display=False) as counter:
        frozen(clip)
    return sum(parameter.numel() for parameter in model.parameters()), counter.get_total_flops() // 2
