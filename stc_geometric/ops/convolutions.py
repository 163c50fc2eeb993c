"""Convolutions of ``x [N, T, V, C]``, each followed by ``relu(norm(y + bias) + residual)``.

Every part of that ending is optional. ``bias`` is ``[C]`` or ``[V, C]``.
"""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import BatchNorm1d

from stc_geometric.errors import InputError
from stc_geometric.ops import plain
from stc_geometric.ops.backends import dispatch
from stc_geometric.ops.checks import check_shape
from stc_geometric.ops.plain import Ending


def pointwise(
    x: Tensor,
    weight: Tensor,
    *,
    bias: Tensor | None = None,
    norm: BatchNorm1d | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """Multiplies every joint's channels by ``weight [out, in]``."""
    if x.dim() != 4 or weight.dim() != 2 or x.shape[3] != weight.shape[1]:
        raise InputError(
            f"expected x as [N, T, V, in] and weight as [out, in], received {list(x.shape)}, {list(weight.shape)}."
        )
    return dispatch(plain.pointwise, x, weight, Ending(bias, norm, residual, relu), channels=weight.size(0))


def graph_conv(
    x: Tensor,
    weights: Sequence[Tensor],
    adjacency: Tensor,
    *,
    bias: Tensor | None = None,
    norm: BatchNorm1d | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """Convolves G equal shares of the channels, each with a weight ``[K * out, in]`` and ``[K, V, V]`` taps.

    ``adjacency`` is ``[G, K, V, V]``. The shares' results are joined along the channels.
    """
    groups, taps = len(weights), adjacency.size(1)
    wide, narrow = weights[0].size(0) // taps, weights[0].size(-1)
    check_shape("x", x, "N, T, V, C", (None, None, adjacency.size(-1), groups * narrow))
    check_shape("adjacency", adjacency, "G, K, V, V", (groups, taps, x.size(2), x.size(2)))
    for weight in weights:
        check_shape("each weight", weight, "K * out, in", (taps * wide, narrow))
    ending = Ending(bias, norm, residual, relu)
    return dispatch(plain.graph_conv, x, weights, adjacency, ending, channels=groups * wide)


def temporal_conv(
    x: Tensor,
    weights: Sequence[Tensor],
    dilations: Sequence[int],
    stride: int = 1,
    pooled: bool = False,
    *,
    bias: Tensor | None = None,
    norm: BatchNorm1d | None = None,
    residual: Tensor | None = None,
    relu: bool = False,
) -> Tensor:
    """Convolves consecutive shares of the channels over the frames, each with a weight ``[K, width, width]``.

    K is odd, and the ends are padded with zeros. The shares may differ in width. ``pooled`` adds two more, as
    wide as the last: the maximum of three frames, and the identity.
    """
    taps, widths = weights[0].size(0) | 1, [weight.size(-1) for weight in weights]
    check_shape("x", x, "N, T, V, C", (None, None, None, sum(widths) + 2 * pooled * widths[-1]))
    for weight, width, dilation in zip(weights, widths, dilations, strict=True):
        check_shape("each weight", weight, "K, width, width", (taps, width, width))
        if min(stride, dilation) < 1:
            raise InputError(f"expected a stride and dilations of 1 or more, received {stride}, {dilations}.")
    ending = Ending(bias, norm, residual, relu)
    return dispatch(plain.temporal_conv, x, weights, dilations, stride, pooled, ending)
