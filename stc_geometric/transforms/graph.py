"""Transforms that replace a graph's edges with the typed, weighted edges of a kernel."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from stc_geometric.errors import InputError
from stc_geometric.skeleton import Skeleton
from stc_geometric.skeleton.adjacency import PARTITIONS, dilated_taps, partition_taps
from stc_geometric.skeleton.topology import depths, undirected


class _KernelAdjacency(BaseTransform):
    center: int | None
    kernel_size: int

    def _taps(self, graph: csr_array, centers: list[int]) -> list[csr_array]:
        raise NotImplementedError

    def forward(self, data: Data) -> Data:
        if isinstance(data, Batch):
            return Batch.from_data_list([self(graph) for graph in data.to_data_list()])
        edge_index, size, center = data.edge_index, data.num_nodes, self.center
        skeleton = getattr(data, "skeleton", None)
        if isinstance(skeleton, Skeleton) and skeleton.num_joints == size:
            center = skeleton.center if center is None else center
            if edge_index is None:
                edge_index = skeleton.edge_index
            elif "edge_type" in data:  # the edges are already those of a kernel
                edge_index = skeleton.edge_index.to(edge_index.device)
        _check_graph(edge_index, size, center)

        taps = vstack(self._taps(undirected(edge_index, size), [] if center is None else [center]), "csr")
        taps.sort_indices()
        entries = taps.tocoo()
        edge_type, target = np.divmod(entries.row.astype(np.int64), max(size, 1))
        for key in data.edge_attrs():  # they describe edges that are about to go
            if "edge" in key:
                del data[key]
        if data.x is None:
            data.num_nodes = size
        data.edge_index = torch.from_numpy(np.stack([entries.col, target])).to(edge_index.device)
        data.edge_type = torch.from_numpy(edge_type).to(edge_index.device)
        data.edge_weight = torch.from_numpy(entries.data).to(edge_index.device, torch.get_default_dtype())
        return data

    def dense(self, skeleton: Skeleton) -> Tensor:
        """Returns the kernel of ``skeleton`` as ``[K, V, V]``, where ``[k, i, j]`` is the edge ``j -> i``."""
        size = skeleton.num_joints
        with torch.device("cpu"):  # a model may be under construction on another device
            data = self(Data(num_nodes=size, skeleton=skeleton))
        source, target = data.edge_index
        empty = data.edge_weight.new_zeros(self.kernel_size, size, size)
        return empty.index_put_((data.edge_type, target, source), data.edge_weight).to(
            torch.get_default_device()
        )


def _check_graph(edge_index: Tensor | None, size: int, center: int | None) -> None:
    if edge_index is None:
        raise InputError("the data has no edge_index. Set one, or give SkeletonData a skeleton.")
    if edge_index.dim() != 2 or edge_index.size(0) != 2 or edge_index.is_floating_point():
        raise InputError(
            f"expected edge_index as integers [2, E], received {edge_index.dtype} {list(edge_index.shape)}."
        )
    if edge_index.numel() and not 0 <= edge_index.min() <= edge_index.max() < size:
        raise InputError(
            f"expected nodes 0 to {size - 1} in edge_index, received {int(edge_index.min())} to "
            f"{int(edge_index.max())}. If x is not [V, C], set data.num_nodes."
        )
    if center is not None and not 0 <= center < size:
        raise InputError(f"expected a center from 0 to {size - 1}, received {center}.")


class DilatedAdjacency(_KernelAdjacency):
    r"""Replaces the edges of an undirected graph with a dilated kernel (STC-Net, Eq. 11-12).

    .. math::
        \tilde{A}_{d|k} = \lambda\big((\tilde{A}_{1|k} + I)(\tilde{A} + I)^{d-1}\big)
        - \lambda\big((\tilde{A}_{1|k} + I)(\tilde{A} + I)^{d-2}\big), \qquad
        A_{d|k} = D_\mathrm{row}^{-1/2} \tilde{A}_{d|k} D_\mathrm{col}^{-1/2}

    Here :math:`\tilde{A}_{1|k}` holds the centripetal or the centrifugal edges, and :math:`\lambda` turns
    every non-zero into 1. The transform sets ``edge_index``, ``edge_type`` and ``edge_weight`` for
    :class:`~stc_geometric.nn.DilatedSkeletonConv`, and drops other ``edge_*`` attributes. Types run from the
    farthest centripetal tap, through the self-loops, to the farthest centrifugal tap.

    Args:
        dilation: The hops :math:`d` between taps.
        kernel_size: The odd number of taps.
        center: The node that centripetal edges lead to. Defaults to the skeleton's centre, else the graph's.
            Every other piece of the graph gets its own.
        exact_hops: Keeps only nodes exactly :math:`d` hops away. The equation also admits those
            :math:`d - 1` hops away in the opposite direction.

    Example:
        >>> from stc_geometric import SkeletonData
        >>> data = DilatedAdjacency(2)(SkeletonData(x=torch.ones(1, 8, 25, 3), skeleton="ntu25"))
        >>> data.edge_type.bincount().tolist()
        [58, 25, 44]
    """

    def __init__(
        self, dilation: int, kernel_size: int = 3, center: int | None = None, exact_hops: bool = False
    ) -> None:
        if dilation < 1:
            raise InputError(f"expected a dilation of 1 or more, received {dilation}.")
        if kernel_size < 1 or kernel_size % 2 == 0:
            raise InputError(f"expected an odd kernel_size, such as 3, 5 or 7, received {kernel_size}.")
        self.dilation = dilation
        self.kernel_size = kernel_size
        self.center = center
        self.exact_hops = exact_hops

    def _taps(self, graph: csr_array, centers: list[int]) -> list[csr_array]:
        return dilated_taps(graph, depths(graph, centers), self.dilation, self.kernel_size, self.exact_hops)

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.dilation}, kernel_size={self.kernel_size}, "
            f"center={self.center}, exact_hops={self.exact_hops})"
        )


class PartitionAdjacency(_KernelAdjacency):
    r"""Replaces the edges of an undirected graph with one of ST-GCN's partitions of each neighbourhood.

    Each subset :math:`A_k` is normalised as :math:`(D_\mathrm{row} + \alpha)^{-1/2} A_k
    (D_\mathrm{col} + \alpha)^{-1/2}` with :math:`\alpha = 0.001`. The attributes set are those of
    :class:`DilatedAdjacency`, and ``kernel_size`` holds the number of edge types.

    Args:
        partition: ``"uniform"`` has one type. ``"distance"`` has the node itself (0) and its neighbours (1).
            ``"distance*"`` joins those two with opposite signs. ``"spatial"`` has the node and neighbours as
            far from the centre (0), nearer ones (1) and farther ones (2), by hops. ``"gravity"`` is the same
            by ``radii``.
        center: As for :class:`DilatedAdjacency`.
        radii: For ``"gravity"``, each joint's mean distance from the body's centre of gravity.

    Example:
        >>> PartitionAdjacency("spatial").dense(Skeleton.named("ntu25")).count_nonzero((1, 2)).tolist()
        [25, 24, 24]
    """

    def __init__(
        self, partition: str = "spatial", center: int | None = None, radii: Sequence[float] | None = None
    ) -> None:
        if partition not in PARTITIONS:
            raise InputError(f"unknown partition {partition!r}. Use one of: {', '.join(PARTITIONS)}.")
        if (partition == "gravity") != (radii is not None):
            raise InputError(
                "partition 'gravity', and no other, takes radii: each joint's mean distance from the "
                "centre of gravity over the training set."
            )
        self.partition = partition
        self.center = center
        self.radii = None if radii is None else [float(radius) for radius in radii]
        self.kernel_size = {"uniform": 1, "distance": 2, "distance*": 1}.get(partition, 3)

    def _taps(self, graph: csr_array, centers: list[int]) -> list[csr_array]:
        radii = depths(graph, centers) if self.radii is None else np.array(self.radii)
        if len(radii) != graph.shape[0] or not np.isfinite(radii).all():
            raise InputError(f"expected {graph.shape[0]} finite radii, one per joint, received {self.radii}.")
        return partition_taps(graph, self.partition, radii)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.partition!r}, center={self.center}, radii={self.radii})"
