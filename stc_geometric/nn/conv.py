"""Graph convolution with one weight per tap."""

from typing import Any, Union

import torch
from torch import Tensor
from torch.nn import Parameter
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.inits import zeros
from torch_geometric.typing import Adj, OptPairTensor, OptTensor, Size

from stc_geometric import ops
from stc_geometric.errors import InputError
from stc_geometric.nn.edges import check_edges, read_edges
from stc_geometric.nn.modules import weight_of


class DilatedSkeletonConv(MessagePassing):
    r"""The graph convolution with dilated kernels of `STC-Net <https://arxiv.org/abs/2212.04761>`_ (Eq. 10).

    .. math::
        \mathbf{X}' = \sum_{k=0}^{K-1} \mathbf{A}_k \mathbf{X} \mathbf{W}_k + \mathbf{b}

    The taps :math:`\mathbf{A}_k` come from :class:`~stc_geometric.transforms.DilatedAdjacency` or
    :class:`~stc_geometric.transforms.PartitionAdjacency`, as typed edges or as one dense tensor.

    Args:
        in_channels: Size of each input sample, or -1 to take it from the first input. A pair gives the sizes of
            the sources and the targets of a bipartite graph.
        out_channels: Size of each output sample.
        kernel_size: The number of taps :math:`K`.
        bias: Whether to learn :math:`\mathbf{b}`.
        root_weight: Whether to add a linear map of each target's own features. The taps of a skeleton hold its
            self-loops, so by default the targets' features only give their number.
        **kwargs: Further arguments of :class:`torch_geometric.nn.conv.MessagePassing`.

    Shapes:
        - **input:** ``x [..., V, in_channels]``, or a pair of sources and ``U`` targets; and one of

          - ``edge_index [2, E]``, ``edge_type [E]`` and an optional ``edge_weight [E]``
          - ``adjacency [K, U, V]``, dense or sparse, whose ``[k, i, j]`` is the edge ``j -> i``
          - a dense ``adjacency [N, K, U, V]`` for each sample of ``x [N, ..., V, in_channels]``
          - a sparse ``adj_t [U, V]``, which holds the edges' types as integers, or else their weights
        - **output:** ``[..., U, out_channels]``, where ``U = V`` unless the graph is bipartite

    Example:
        >>> from torch_geometric.data import Data
        >>> from stc_geometric.transforms import DilatedAdjacency
        >>> path = torch.tensor([[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]])
        >>> data = DilatedAdjacency(2)(Data(x=torch.randn(4, 8), edge_index=path))
        >>> DilatedSkeletonConv(8, 16)(data.x, data.edge_index, data.edge_type, data.edge_weight).shape
        torch.Size([4, 16])
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # Otherwise a subclass inherits the propagate that PyG generates for this class, which ignores masks.
        if "propagate" not in cls.__dict__:
            cls.propagate = MessagePassing.propagate

    def __init__(
        self,
        in_channels: int | tuple[int, int],
        out_channels: int,
        kernel_size: int = 3,
        bias: bool = True,
        root_weight: bool = False,
        **kwargs: Any,
    ) -> None:
        if kernel_size < 1:
            raise InputError(f"expected a kernel_size of 1 or more, received {kernel_size}.")
        kwargs.setdefault("aggr", "add")
        super().__init__(**kwargs)
        if self.flow != "source_to_target" or self.node_dim != -2:
            raise InputError("the taps fix the flow, and joints are on axis -2: leave out flow and node_dim.")
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size = kernel_size
        source, target = in_channels if isinstance(in_channels, tuple | list) else (in_channels, in_channels)
        self.lin = Linear(source, kernel_size * out_channels, bias=False, weight_initializer="glorot")
        self.root = (
            Linear(target, out_channels, bias=False, weight_initializer="glorot") if root_weight else None
        )
        self.register_parameter("bias", Parameter(torch.empty(out_channels)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Resets all learnable parameters."""
        super().reset_parameters()
        self.lin.reset_parameters()
        if self.root is not None:
            self.root.reset_parameters()
        zeros(self.bias)

    def forward(
        self,
        x: Union[Tensor, OptPairTensor],  # noqa: UP007 (PyG's inspector cannot read the other spelling)
        edge_index: Adj,
        edge_type: OptTensor = None,
        edge_weight: OptTensor = None,
        size: Size = None,
    ) -> Tensor:
        """Convolves ``x`` over typed edges, or over an adjacency given in place of ``edge_index``.

        ``size`` is the numbers of sources and targets, for a bipartite graph without features for its targets.
        """
        if isinstance(x, tuple):
            sources, own = x
        else:
            sources, own = x, torch.jit.annotate(OptTensor, None)
        if torch.jit.is_scripting():
            assert isinstance(edge_index, Tensor)
            graph, taps = edge_index, self.lin(sources)
            targets = size[1] if size is not None else sources.size(-2) if own is None else own.size(-2)
        else:
            graph, edge_type, edge_weight, targets = self._read(
                sources, own, edge_index, edge_type, edge_weight, size
            )
            weight = weight_of(self.lin)
            taps = self.lin(sources) if weight is None else ops.linear(sources, weight)
        if graph.dim() > 2:
            out = self._over_adjacency(taps, graph)
        else:
            out = self._over_edges(taps, graph, edge_type, edge_weight, targets)
        if self.root is not None:
            if own is None and isinstance(x, Tensor) and targets == sources.size(-2):
                own = sources
            if own is not None:
                out = out + self.root(own)
        bias = self.bias
        return out if bias is None else out + bias.to(out.dtype)

    def _over_adjacency(self, taps: Tensor, adjacency: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102 (TorchScript skips only a whole block)
            if self.is_observed():  # the edges that any sample has
                tap, target, source = adjacency[None].flatten(0, -4).any(0).nonzero().unbind(1)
                weight = adjacency[..., tap, target, source]
                if adjacency.dim() > 3:
                    weight = weight.reshape(
                        *weight.shape[:-1], *[1] * (taps.dim() - 1 - weight.dim()), len(tap)
                    )
                return self._over_edges(taps, torch.stack([source, target]), tap, weight, adjacency.size(-2))
        return ops.mix_joints(taps, adjacency)

    def _over_edges(
        self, taps: Tensor, edge_index: Tensor, edge_type: OptTensor, edge_weight: OptTensor, targets: int
    ) -> Tensor:
        # One pass over all types, in the caller's order, so that an explainer's mask has one entry per edge.
        nodes, count, edges = taps.size(-2), self.kernel_size, edge_index.long()
        source = edges[0] if edge_type is None else edges[0] * count + edge_type
        stacked = taps.unflatten(-1, (count, self.out_channels)).flatten(-3, -2)
        if not torch.jit.is_scripting():  # noqa: SIM102
            if targets and ops.can_sum_edges(stacked, edge_weight) and not self.is_observed():
                return ops.sum_edges(stacked, source, edges[1], edge_weight, targets)
        edges = torch.stack([source, edges[1]])
        # propagate_type: (x: Tensor, edge_weight: OptTensor)
        return self.propagate(edges, x=stacked, edge_weight=edge_weight, size=(nodes * count, targets))

    def message(self, x_j: Tensor, edge_weight: OptTensor) -> Tensor:
        """Weighs the source's features, which the edge's tap has already transformed."""
        return x_j if edge_weight is None else edge_weight.to(x_j.dtype).unsqueeze(-1) * x_j

    @torch.jit.unused
    def is_observed(self) -> bool:
        """Whether an explainer, a hook or a changed method needs the messages to be passed one by one."""
        return bool(
            self.explain
            or self.aggr not in ("add", "sum")
            or type(self).message is not DilatedSkeletonConv.message
            or type(self).aggregate is not MessagePassing.aggregate
            or type(self).update is not MessagePassing.update
            or self._propagate_forward_pre_hooks
            or self._propagate_forward_hooks
            or self._message_forward_pre_hooks
            or self._message_forward_hooks
            or self._aggregate_forward_pre_hooks
            or self._aggregate_forward_hooks
        )

    def _read(
        self, x: Tensor, own: OptTensor, graph: Adj, edge_type: OptTensor, edge_weight: OptTensor, size: Size
    ) -> tuple[Tensor, OptTensor, OptTensor, int]:
        """Checks the input. Returns the edges as plain tensors, and the number of targets."""
        if not isinstance(x, Tensor) or not x.is_floating_point():
            raise InputError(
                "expected floating-point features as x. torch.nn.Embedding gives them to nodes without."
            )
        channels = getattr(self.lin, "in_channels", -1)  # an adapter in its place checks for itself
        if x.dim() < 2 or (channels > 0 and x.size(-1) != channels):
            raise InputError(f"expected x as [..., V, C] with C = {channels}, received {list(x.shape)}.")
        if own is not None and (own.dim() != x.dim() or own.shape[:-2] != x.shape[:-2]):
            raise InputError(
                f"expected targets with the first axes of the sources, {list(x.shape)}, received {list(own.shape)}."
            )
        edges = read_edges(graph, edge_type, edge_weight)
        sizes = [(x.size(-2), None if own is None else own.size(-2)), edges.size, size or (None, None)]
        sources, targets = (
            [count for count in side if count is not None] for side in zip(*sizes, strict=True)
        )
        if any(count != side[0] for side in (sources, targets) for count in side):
            raise InputError(
                f"expected one pair of (sources, targets), received {sizes[0]} in x, {sizes[1]} in the edges "
                f"and {sizes[2]} as size. The rows of an adjacency are the targets, and x is [..., V, C]."
            )
        nodes = targets[0] if targets else x.size(-2)
        check_edges(edges, x, nodes, self.kernel_size)
        return edges.graph, edges.type, edges.weight, nodes

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size})"
        )
