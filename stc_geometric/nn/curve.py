"""STC-Net's spatio-temporal curve module."""

import torch
from torch import Tensor
from torch.nn import Linear, Module, ModuleList

from stc_geometric import ops
from stc_geometric.errors import InputError, import_extra
from stc_geometric.nn.modules import weight_of

KNN_BACKENDS = ("dense", "torch_cluster")
CURVE_TYPES = ("exclude_self", "include_self", "straight")


class SpatioTemporalCurve(Module):
    r"""The spatio-temporal curve module of `STC-Net <https://arxiv.org/abs/2212.04761>`_ (Eq. 1-8).

    A curve starts at every joint of the first frame. In each next frame, an agent picks one of the ``k``
    joints nearest to the current one in an embedding :math:`\mathbf{S}` of half the channels: by
    straight-through Gumbel softmax in training, and by the highest score in evaluation. Pooling the curves
    gives a key per step (intra) and a key per curve (inter), and every joint of every frame attends to both:

    .. math::
        \mathbf{F}_i = \mathrm{softmax}\big(\mathbf{S} \mathbf{K}_i^\top / \sqrt{C / 2}\big)
        \mathbf{K}_i \mathbf{W}_i, \qquad
        \mathbf{X}' = \mathbf{X} + (\mathbf{F}_\mathrm{intra} \Vert \mathbf{F}_\mathrm{inter})
        \mathbf{W}_\mathrm{agg}

    Args:
        channels: Size of each input and output sample.
        k: The number of candidates for each step. A smaller skeleton offers all the joints it has.
        knn: ``"dense"``, or ``"torch_cluster"`` for the same neighbours from :func:`torch_cluster.knn`.
        curve: ``"exclude_self"`` must change joint at every step, ``"include_self"`` may stay, and
            ``"straight"`` always stays.
        intra: Whether to attend to the keys of the steps.
        inter: Whether to attend to the keys of the curves.
        aggregation: ``False`` gives a plain non-local block: mean pooling, and one softmax over all keys.
        noise: Whether training adds Gumbel noise to the agent's scores.

    Shapes:
        - **input:** ``[N, T, V, C]``, and ``batch [V]`` where the joints are those of several clips
        - **output:** ``[N, T, V, C]``

    Example:
        >>> out, curves = SpatioTemporalCurve(16)(torch.randn(2, 8, 25, 16), return_curves=True)
        >>> out.shape, curves.shape
        (torch.Size([2, 8, 25, 16]), torch.Size([2, 8, 25]))
    """

    def __init__(
        self,
        channels: int,
        k: int = 4,
        knn: str = "dense",
        curve: str = "exclude_self",
        intra: bool = True,
        inter: bool = True,
        aggregation: bool = True,
        noise: bool = True,
    ) -> None:
        super().__init__()
        if channels < 1 or k < 1:
            raise InputError(f"expected channels and k of 1 or more, received {channels} and {k}.")
        if knn not in KNN_BACKENDS:
            raise InputError(f"unknown knn {knn!r}. Use one of: {', '.join(KNN_BACKENDS)}.")
        if curve not in CURVE_TYPES:
            raise InputError(f"unknown curve {curve!r}. Use one of: {', '.join(CURVE_TYPES)}.")
        if not (intra or inter):
            raise InputError("a curve module needs intra or inter, or it has nothing to attend to.")
        if knn == "torch_cluster":
            import_extra("torch_cluster", "cluster")
        self.channels, self.k, self.knn, self.curve = channels, k, knn, curve
        self.intra, self.inter, self.aggregation, self.noise = intra, inter, aggregation, noise

        middle, hidden = max(channels // 2, 1), max(channels // 4, 4)
        groups = intra + inter if aggregation else 1
        self.embed = Linear(channels, middle, bias=False)
        # The agent's first layer, split into its halves for the current joint and the candidate.
        self.agent = None if curve == "straight" else Linear(middle, 2 * hidden, bias=False)
        self.agent_score = None if curve == "straight" else Linear(hidden, 1, bias=False)
        self.pool_score = Linear(middle, 1, bias=False) if aggregation else None
        self.keys = ModuleList(Linear(middle, middle, bias=False) for _ in range(groups))
        self.values = ModuleList(Linear(middle, middle, bias=False) for _ in range(groups))
        self.project = ModuleList(Linear(middle, channels, bias=False) for _ in range(groups))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Resets all learnable parameters."""
        for module in self.modules():
            if isinstance(module, Linear):
                torch.nn.init.normal_(module.weight, std=module.in_features**-0.5)

    def forward(
        self, x: Tensor, return_curves: bool = False, batch: Tensor | None = None
    ) -> Tensor | tuple[Tensor, Tensor]:
        """Adds the curves' context to ``x``.

        Args:
            x: Features, ``[N, T, V, C]``.
            return_curves: Also returns ``[N, T, V]``: the joint that each curve visits at each frame.
            batch: The clip of each joint, as in a PyG batch. Curves and attention then stay within a clip.
        """
        if x.dim() != 4 or x.size(-1) != self.channels:
            raise InputError(
                f"expected x as [N, T, V, C] with C = {self.channels}, received {list(x.shape)}."
            )
        if isinstance(return_curves, Tensor):
            raise InputError("the second argument is return_curves. Pass the batch vector as batch=...")
        out, path = self._attend(x) if batch is None else self._attend_by_clip(x, batch)
        return (out, path) if return_curves else out

    def _attend_by_clip(self, x: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Clips with as many joints as each other pass together, as more people."""
        if batch.shape != x.shape[2:3] or batch.is_floating_point():
            raise InputError(
                f"expected batch as [V] = [{x.size(2)}] integers, received {list(batch.shape)} of {batch.dtype}."
            )
        clips, order = batch.sort(stable=True)
        _, clips, counts = clips.unique_consecutive(return_inverse=True, return_counts=True)
        outs, paths, places = [], [], []
        for size in counts.unique().tolist():
            joints = order[counts[clips] == size]
            out, path = self._attend(
                x.index_select(2, joints).unflatten(2, (-1, size)).transpose(1, 2).flatten(0, 1)
            )
            out, path = (part.unflatten(0, (x.size(0), -1)).transpose(1, 2) for part in (out, path))
            firsts = torch.arange(0, len(joints), size, device=x.device)[:, None]
            outs.append(out.flatten(2, 3))
            paths.append(joints[(path + firsts).flatten(2)])
            places.append(joints)
        back = torch.cat(places).argsort()
        return torch.cat(outs, 2).index_select(2, back), torch.cat(paths, 2).index_select(2, back)

    def _attend(self, x: Tensor) -> tuple[Tensor, Tensor]:
        query = _project(self.embed, x)
        # A single frame steps to itself, so that there is a curve to attend to.
        groups, path = self._pool_curves(query if x.size(1) > 1 else query.repeat(1, 2, 1, 1))

        keys, values = [], []
        for pooled, key, value, project in zip(groups, self.keys, self.values, self.project, strict=True):
            keys.append(key(pooled))
            values.append(
                project(value(keys[-1]))
            )  # Eq. 8 is linear: cheaper on the keys than on every joint
        split = keys[0].size(1) if len(keys) == 2 else 0
        out = ops.attend(x, query, torch.cat(keys, 1) * query.size(-1) ** -0.5, torch.cat(values, 1), split)
        return out, path[:, : x.size(1)]

    def neighbors(self, x: Tensor) -> Tensor:
        """Eq. 1: for ``x [N, T, V, C]``, the nearest joints in each next frame, ``[N, T - 1, V, k]``."""
        joints = int(x.size(2))  # a traced size is a tensor
        same_joint = self.curve != "exclude_self" or joints == 1
        k = min(self.k, joints - (not same_joint))
        if self.knn == "torch_cluster" and not torch.compiler.is_exporting():
            return _cluster_neighbors(x, k, same_joint)
        return ops.nearest_joints(x, k, same_joint)

    def _pool_curves(self, embedded: Tensor) -> tuple[list[Tensor], Tensor]:
        """Returns one ``[N, keys, C]`` tensor for each softmax, and the curves' joints, ``[N, T, V]``."""
        _, frames, joints, channels = embedded.shape
        # Equal scores make attentive pooling a mean.
        weight = embedded.new_zeros(channels) if self.pool_score is None else _scorer(self.pool_score)
        if self.agent is None or self.agent_score is None:
            pooled = ops.pool_curves(embedded[:, 1:], weight)
            path = torch.arange(joints, device=embedded.device).expand(embedded.shape[:3])
        else:
            candidates, gumbel = self.neighbors(embedded), None
            if self.training and self.noise:
                gumbel = (
                    -torch.rand(candidates.shape, device=embedded.device).clamp_min(1e-20).log().neg().log()
                )
            hidden = _project(self.agent, embedded)
            pooled, path = ops.trace_curves(
                embedded, hidden, candidates, _scorer(self.agent_score), weight, gumbel
            )
        intra, inter = pooled.split([frames - 1, joints], 1)
        groups = [intra] * self.intra + [inter] * self.inter
        return groups if self.aggregation else [torch.cat(groups, 1)], path

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.channels}, k={self.k}, knn={self.knn!r}, curve={self.curve!r}, "
            f"intra={self.intra}, inter={self.inter}, aggregation={self.aggregation})"
        )


def _project(layer: Module, x: Tensor) -> Tensor:
    weight = weight_of(layer)
    return layer(x) if weight is None else ops.pointwise(x, weight)


def _scorer(layer: Module) -> Tensor | Module:
    weight = weight_of(layer)
    return layer if weight is None else weight[0]


@torch.compiler.disable
def _cluster_neighbors(x: Tensor, k: int, same_joint: bool) -> Tensor:
    knn = import_extra("torch_cluster", "cluster").knn
    people, frames, joints, channels = x.shape
    # A diverged run must reach its loss check: the search would return too few neighbours for NaN.
    x = x.detach().float().nan_to_num().clamp(-1e15, 1e15)
    pairs, found = people * (frames - 1), k + (not same_joint)
    pair = torch.arange(pairs, device=x.device).repeat_interleave(joints)
    candidates, queries = x[:, 1:].reshape(-1, channels), x[:, :-1].reshape(-1, channels)
    nearest = knn(candidates, queries, found, pair, pair, batch_size=pairs)[1] % joints
    nearest = nearest.view(people, frames - 1, joints, found)
    if same_joint:
        return nearest
    own = nearest == torch.arange(joints, device=x.device)[:, None]
    return nearest.gather(-1, own.byte().argsort(dim=-1, stable=True)[..., :k])
