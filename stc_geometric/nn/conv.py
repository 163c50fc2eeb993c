"""Graph convolution with one weight per tap."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter, UninitializedParameter
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.inits import zeros
from torch_geometric.typing import OptTensor

from stc_geometric import ops
from stc_geometric.errors import InputError


class DilatedSkeletonConv(MessagePassing):
    r"""The graph convolution with dilated kernels of `STC-Net <https://arxiv.org/abs/2212.04761>`_ (Eq. 10).

    .. math::
        \mathbf{X}' = \sum_{k=0}^{K-1} \mathbf{A}_k \mathbf{X} \mathbf{W}_k + \mathbf{b}

    The taps :math:`\mathbf{A}_k` come from :class:`~stc_geometric.transforms.DilatedAdjacency` or
    :class:`~stc_geometric.transforms.PartitionAdjacency`, as typed edges or as one dense tensor.

    Args:
        in_channels: Size of each input sample, or -1 to take it from the first input.
        out_channels: Size of each output sample.
        kernel_size: The number of taps :math:`K`.
        bias: Whether to learn :math:`\mathbf{b}`.
        **kwargs: Further arguments of :class:`torch_geometric.nn.conv.MessagePassing`.

    Shapes:
        - **input:** ``x [..., V, in_channels]`` and either ``edge_index [2, E]``, ``edge_type [E]`` and an
          optional ``edge_weight [E]``, or ``adjacency [K, V, V]``, whose ``[k, i, j]`` is the edge ``j -> i``
        - **output:** ``[..., V, out_channels]``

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
        self, in_channels: int, out_channels: int, kernel_size: int = 3, bias: bool = True, **kwargs: Any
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
        self.lin = Linear(in_channels, kernel_size * out_channels, bias=False, weight_initializer="glorot")
        self.register_parameter("bias", Parameter(torch.empty(out_channels)) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Resets all learnable parameters."""
        super().reset_parameters()
        self.lin.reset_parameters()
        zeros(self.bias)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_type: OptTensor = None, edge_weight: OptTensor = None
    ) -> Tensor:
        """Convolves ``x`` over typed edges, or over a dense adjacency given in place of ``edge_index``."""
        if torch.jit.is_scripting():
            taps = self.lin(x)
        else:
            self._check(x, edge_index, edge_type, edge_weight)
            taps = ops.linear(x, self.lin.weight) if self._known_channels() else self.lin(x)
        if edge_index.dim() == 3:
            out = self._over_adjacency(taps, edge_index)
        else:
            out = self._over_edges(taps, edge_index, edge_type, edge_weight)
        bias = self.bias
        return out if bias is None else out + bias.to(out.dtype)

    def _over_adjacency(self, taps: Tensor, adjacency: Tensor) -> Tensor:
        if not torch.jit.is_scripting() and self.is_observed():
            tap, target, source = adjacency.nonzero().unbind(1)
            return self._over_edges(taps, torch.stack([source, target]), tap, adjacency[tap, target, source])
        return ops.mix_joints(taps, adjacency)

    def _over_edges(
        self, taps: Tensor, edge_index: Tensor, edge_type: OptTensor, edge_weight: OptTensor
    ) -> Tensor:
        # One pass over all types, in the caller's order, so that an explainer's mask has one entry per edge.
        nodes, count, edges = taps.size(-2), self.kernel_size, edge_index.long()
        source = edges[0] if edge_type is None else edges[0] * count + edge_type
        stacked = taps.unflatten(-1, (count, self.out_channels)).flatten(-3, -2)
        if not torch.jit.is_scripting():  # noqa: SIM102 (TorchScript skips only a whole block)
            if ops.can_sum_edges(stacked, edge_weight) and not self.is_observed():
                return ops.sum_edges(stacked, source, edges[1], edge_weight, nodes)
        edges = torch.stack([source, edges[1]])
        # propagate_type: (x: Tensor, edge_weight: OptTensor)
        return self.propagate(edges, x=stacked, edge_weight=edge_weight, size=(nodes * count, nodes))

    def message(self, x_j: Tensor, edge_weight: OptTensor) -> Tensor:
        """Weighs the source's features, which the edge's tap has already transformed."""
        return x_j if edge_weight is None else edge_weight.to(x_j.dtype).view(-1, 1) * x_j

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

    @torch.jit.unused
    def _known_channels(self) -> int:
        """The size of an input sample, or 0 while the layer is lazy."""
        return 0 if isinstance(self.lin.weight, UninitializedParameter) else self.lin.weight.size(1)

    @torch.jit.unused
    def _check(self, x: Tensor, edge_index: Tensor, edge_type: OptTensor, edge_weight: OptTensor) -> None:
        channels = self._known_channels()
        if x.dim() < 2 or (channels > 0 and x.size(-1) != channels):
            raise InputError(f"expected x as [..., V, C] with C = {channels}, received {list(x.shape)}.")
        if edge_index.dim() == 3:
            expected = [self.kernel_size, x.size(-2), x.size(-2)]
            if list(edge_index.shape) != expected:
                raise InputError(
                    f"expected the adjacency as [K, V, V] = {expected} for x {list(x.shape)} as [..., V, C], "
                    f"received {list(edge_index.shape)}."
                )
            return
        if edge_index.dim() != 2 or edge_index.size(0) != 2 or edge_index.is_floating_point():
            raise InputError(
                f"expected edge_index [2, E] or an adjacency [K, V, V], received {list(edge_index.shape)}."
            )
        if edge_type is None and self.kernel_size > 1:
            raise InputError("edge_type is missing. The DilatedAdjacency transform sets it.")
        for name, values in (("edge_type", edge_type), ("edge_weight", edge_weight)):
            if values is not None and list(values.shape) != [edge_index.size(1)]:
                raise InputError(f"expected {name} as [{edge_index.size(1)}], received {list(values.shape)}.")
        if edge_type is not None and edge_type.is_floating_point():
            raise InputError(
                "expected integers as edge_type. The order is edge_index, edge_type, edge_weight."
            )
        if edge_index.size(1) and not torch.compiler.is_compiling():
            _check_range(
                edge_index, x.size(-2), f"nodes in edge_index, for x {list(x.shape)} as [..., V, C],"
            )
            if edge_type is not None:
                _check_range(edge_type, self.kernel_size, f"edge_type, for kernel_size {self.kernel_size},")

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size})"
        )


def _check_range(values: Tensor, size: int, what: str) -> None:
    low, high = torch.aminmax(values)
    if not values.is_cpu:  # reading the result would make the host wait for the device
        torch._assert_async((low >= 0) & (high < size), f"expected {what} from 0 to {size - 1}.")
    elif int(low) < 0 or int(high) >= size:
        raise InputError(f"expected {what} from 0 to {size - 1}, received {int(low)} to {int(high)}.")
