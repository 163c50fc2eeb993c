"""The operators of the curve module. S = T - 1 is the number of steps."""

from torch import Tensor

from stc_geometric.errors import InputError
from stc_geometric.ops import plain
from stc_geometric.ops.backends import dispatch
from stc_geometric.ops.checks import check_shape


def nearest_joints(x: Tensor, k: int, same_joint: bool = False) -> Tensor:
    """For each joint of ``x [N, T, V, C]``, the ``k`` nearest of the next frame, as ``[N, S, V, k]``.

    They come nearest first, and the lowest index first on a tie. ``same_joint`` admits the joint itself.
    """
    check_shape("x", x, "N, T, V, C", (None, None, None, None))
    if not 1 <= k <= (most := x.size(2) - int(not same_joint)):
        raise InputError(f"expected k from 1 to {most} for {x.size(2)} joints, received {k}.")
    return dispatch(plain.nearest_joints, x, k, same_joint)


def trace_curves(
    x: Tensor,
    hidden: Tensor,
    candidates: Tensor,
    agent_weight: plain.Scorer,
    pool_weight: plain.Scorer,
    noise: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Walks a curve from every joint of the first frame, and pools ``x [N, T, V, C]`` along the curves.

    The step from joint v to u scores ``agent_weight @ relu(hidden[t, v, :H] + hidden[t + 1, u, H:])``
    plus its noise. The best is taken, and gradients pass through the softmax of the scores.

    Args:
        x: The features.
        hidden: The agent's first layer, ``[N, T, V, 2 * H]``.
        candidates: Joints of the next frame, ``[N, S, V, k]``.
        agent_weight: The agent's last layer: its weights ``[H]``, or itself.
        pool_weight: As for :func:`pool_curves`.
        noise: Added to the scores, ``[N, S, V, k]``.

    Returns:
        The result of :func:`pool_curves`, and the joint of each curve at each frame, ``[N, T, V]``.
    """
    people, frames, joints, channels = x.shape
    check_shape("hidden", hidden, "N, T, V, 2 * H", (people, frames, joints, hidden.size(-1) // 2 * 2))
    check_shape("candidates", candidates, "N, S, V, k", (people, frames - 1, joints, None))
    if isinstance(agent_weight, Tensor):
        check_shape("agent_weight", agent_weight, "H", (hidden.size(3) // 2,))
    if isinstance(pool_weight, Tensor):
        check_shape("pool_weight", pool_weight, "C", (channels,))
    if noise is not None:
        check_shape("noise", noise, "N, S, V, k", candidates.shape)
    return dispatch(plain.trace_curves, x, hidden, candidates, agent_weight, pool_weight, noise)


def attend(x: Tensor, query: Tensor, keys: Tensor, values: Tensor, split: int = 0) -> Tensor:
    """Returns ``x [N, T, V, C]`` plus the attention of ``query [N, T, V, D]`` to ``keys [N, L, D]``.

    ``values`` is ``[N, L, C]``. The first ``split`` keys have one softmax and the others another.
    """
    check_shape("query", query, "N, T, V, D", (*x.shape[:3], None))
    check_shape("keys", keys, "N, L, D", (x.size(0), None, query.size(3)))
    check_shape("values", values, "N, L, C", (x.size(0), keys.size(1), x.size(3)))
    if not 0 <= split < keys.size(1):
        raise InputError(f"expected a split from 0 to {keys.size(1) - 1}, received {split}.")
    return dispatch(plain.attend, x, query, keys, values, split)
