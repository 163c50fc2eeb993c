"""The forms of input that DilatedSkeletonConv shares with RGCNConv, and an adjacency for each sample."""

import pytest
import torch
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.data import Data
from torch_geometric.nn import HeteroConv, RGCNConv, to_hetero
from torch_geometric.transforms import ToSparseTensor
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor
from torch_geometric.utils import k_hop_subgraph

from stc_geometric import Skeleton
from stc_geometric.nn import DilatedSkeletonConv
from stc_geometric.transforms import DilatedAdjacency

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")
watched = pytest.mark.parametrize("watched", [False, True])


def bipartite(sources=7, targets=4, edges=30):
    """Random typed edges, sorted by target. Many share both ends."""
    index = torch.stack([torch.randint(sources, (edges,)), torch.randint(targets, (edges,)).sort().values])
    return index, torch.randint(3, (edges,))


def layer(watched=False, channels=5, **options):
    conv = DilatedSkeletonConv(channels, 6, **options)
    conv.bias.data.normal_()
    if watched:
        conv.register_message_forward_hook(lambda *_: None)
    return conv


def peer_of(conv):
    root = conv.root is not None
    peer = RGCNConv(conv.in_channels, 6, 3, aggr="add", root_weight=root)
    peer.weight.data, peer.bias.data = conv.lin.weight.data.view(3, 6, -1).mT, conv.bias.data
    if root:
        peer.root.data = conv.root.weight.data.t()
    return peer


def close(actual, expected):
    assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@watched
@pytest.mark.parametrize("root", [False, True])
@pytest.mark.parametrize("targets", [4, 7, 12])
def test_bipartite_input_gives_what_rgcn_gives(watched, root, targets):
    conv, (index, kind) = layer(watched, (5, 2), root_weight=root), bipartite(targets=targets)
    x = torch.randn(7, 5, requires_grad=True), torch.randn(targets, 2)
    out, expected = conv(x, index, kind), peer_of(conv)(x, index, kind)
    close(out, expected)
    close(*(torch.autograd.grad(y.square().sum(), x[0]) for y in (out, expected)))
    if not root:
        close(conv((x[0], None), index, kind, size=(7, targets)), expected)
        close(conv(x[0], index, kind, size=(None, targets)), expected)


def test_a_root_weight_on_one_set_of_nodes_and_lazy_pairs():
    conv, (index, kind), x = layer(root_weight=True), bipartite(7, 7), torch.randn(7, 5)
    close(conv(x, index, kind), peer_of(conv)(x, index, kind))
    lazy = DilatedSkeletonConv((-1, -1), 6, root_weight=True)
    assert lazy((x, torch.randn(7, 2)), index, kind).shape == (7, 6) and lazy.root.weight.shape == (6, 2)


@watched
def test_no_edges_and_no_targets(watched):
    conv, x, index = layer(watched), torch.randn(7, 5), torch.zeros(2, 0, dtype=torch.long)
    for targets in (0, 3):
        close(conv((x, x[:targets]), index, index[0]), conv.bias.expand(targets, 6))


def test_bipartite_input_compiles_exports_and_scripts():
    conv = layer(channels=(5, 2), root_weight=True)
    inputs = ((torch.randn(7, 5), torch.randn(4, 2)), *bipartite())
    compiled = torch.compile(conv, fullgraph=True, backend="eager")
    for other in (compiled, torch.export.export(conv, inputs).module(), torch.jit.script(conv)):
        close(other(*inputs), conv(*inputs))


@watched
def test_sparse_matrices_give_what_their_edges_give(watched):
    conv, (index, kind), weight = layer(watched), bipartite(), torch.randn(30)
    x, rows = (
        torch.randn(2, 7, 5),
        torch.cat([torch.zeros(1).long(), index[1].bincount(minlength=4).cumsum(0)]),
    )
    typed, weighted = (conv(x, index, kind, values, (7, 4)) for values in (None, weight))
    for matrix in (
        lambda values: torch.sparse_coo_tensor(index.flip(0), values, (4, 7)),
        lambda values: torch.sparse_csr_tensor(rows, index[0], values, (4, 7)),
    ):
        close(conv(x, matrix(kind)), typed)
        close(conv(x, matrix(kind), edge_weight=weight), weighted)
        close(conv(x, matrix(weight), kind), weighted)
    close(conv(x, EdgeIndex(index, sparse_size=(7, 4)), kind, weight), weighted)
    taps = torch.sparse_coo_tensor(
        torch.stack([kind, index[1], index[0]]), weight.requires_grad_(), (3, 4, 7)
    )
    close(conv(x, taps.to_dense()), weighted)
    close(conv(x, taps), weighted)
    outs = conv(x, taps), conv(x, index, kind, weight, (7, 4))
    close(*(torch.autograd.grad(out.square().sum(), weight) for out in outs))


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_one_tap_is_a_matrix_product(layout):
    conv, x, matrix = layer(kernel_size=1), torch.randn(7, 5), torch.randn(4, 7).relu()
    close(conv(x, matrix.to_sparse(layout=layout)), matrix @ conv.lin(x) + conv.bias)


def skeleton_graph():
    edges = Skeleton.named("ntu25").edge_index
    return DilatedAdjacency(2)(Data(x=torch.randn(25, 5), edge_index=edges))


def test_the_matrix_of_pygs_transform():
    conv, data = layer(), skeleton_graph()
    sparse = ToSparseTensor(layout=torch.sparse_csr)(data)
    close(
        conv(data.x, sparse.adj_t, sparse.edge_type),
        conv(data.x, data.edge_index, data.edge_type, data.edge_weight),
    )


def test_torch_sparse_holds_the_types_as_for_rgcn():
    conv, (index, kind), x = layer(), bipartite(), (torch.randn(7, 5), torch.randn(4, 5))
    if WITH_TORCH_SPARSE:
        matrix = SparseTensor(row=index[1], col=index[0], value=kind, sparse_sizes=(4, 7))
    else:  # PyG's placeholder, with the two methods that are used
        matrix = object.__new__(SparseTensor)
        matrix.coo, matrix.sparse_sizes = lambda: (index[1], index[0], kind), lambda: (4, 7)
    close(conv(x, matrix), peer_of(conv)(x, index, kind))


def test_a_sampled_neighbourhood_gives_its_seeds_rows():
    conv, data, seeds = layer(), skeleton_graph(), torch.tensor([20, 3, 9])
    nodes, _, _, kept = k_hop_subgraph(seeds, 1, data.edge_index, directed=True)
    nodes = torch.cat([seeds, nodes[~torch.isin(nodes, seeds)]])  # a sampler lists the seeds first
    index = torch.zeros(25).long().index_put_((nodes,), torch.arange(len(nodes)))[data.edge_index[:, kept]]
    out = conv((data.x[nodes], data.x[seeds]), index, data.edge_type[kept], data.edge_weight[kept])
    close(out, conv(data.x, data.edge_index, data.edge_type, data.edge_weight)[seeds])


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = DilatedSkeletonConv((-1, -1), 6, root_weight=True)

    def forward(self, x, edge_index, edge_type):
        return self.conv(x, edge_index, edge_type)


def test_two_node_types():
    x = {"joint": torch.randn(7, 5), "object": torch.randn(4, 2)}
    relations = [("joint", "bone", "joint"), ("joint", "holds", "object"), ("object", "near", "joint")]
    graphs = {key: bipartite(len(x[key[0]]), len(x[key[2]])) for key in relations}
    inputs = x, *({key: graph[part] for key, graph in graphs.items()} for part in (0, 1))
    model = to_hetero(Network(), (list(x), relations))
    out, expected = model(*inputs), dict.fromkeys(x, 0)
    convs = {key: model.conv["__".join(key)] for key in relations}
    close(HeteroConv(convs)(*inputs), out)
    for (source, name, target), conv in convs.items():
        conv.in_channels = x[source].size(1), x[target].size(1)
        expected[target] += peer_of(conv)((x[source], x[target]), *graphs[source, name, target])
    close(out, expected)


@watched
@pytest.mark.parametrize("equation", ["nkuv,nvko->nuo", "nkuv,ntvko->ntuo", "ntkuv,ntvko->ntuo"])
def test_an_adjacency_for_each_sample(watched, equation):
    sizes = {"n": 2, "t": 2, "k": 3, "u": 4, "v": 7}
    left, right = equation.split("->")[0].split(",")
    conv, x = layer(watched), torch.randn(*map(sizes.get, right[:-2]), 5, requires_grad=True)
    adjacency = torch.randn(*map(sizes.get, left), requires_grad=True)
    expected = torch.einsum(equation, adjacency, (x @ conv.lin.weight.t()).unflatten(-1, (3, 6))) + conv.bias
    out = conv(x, adjacency)
    close(out, expected)
    close(*(torch.autograd.grad(y.square().sum(), [x, adjacency]) for y in (out, expected)))
