import networkx as nx
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data

from stc_geometric import Skeleton, SkeletonData
from stc_geometric.errors import InputError
from stc_geometric.transforms import DilatedAdjacency, PartitionAdjacency

NTU = Skeleton.named("ntu25")


def as_data(graph):
    edges = torch.tensor(list(graph.to_directed().edges), dtype=torch.long).view(-1, 2)
    return Data(edge_index=edges.t(), num_nodes=len(graph))


def equations(graph, dilation, kernel_size, center, exact):
    """Eq. 11-12 with dense matrix powers, and networkx for centres and distances."""
    size, depth = len(graph), {}
    for piece in map(graph.subgraph, nx.connected_components(graph)):
        depth |= nx.shortest_path_length(piece, center if center in piece else min(nx.center(piece)))
    level, eye = np.array([depth[node] for node in range(size)]), np.eye(size)
    adjacency = nx.to_numpy_array(graph, range(size))
    hops = nx.floyd_warshall_numpy(graph, range(size))

    def tap(step):
        if step == 0:
            return eye
        base, d = adjacency * (np.sign(step) * (level[None] - level[:, None]) >= 0), abs(step) * dilation
        if d > 1:
            outer, inner = (
                (base + eye) @ np.linalg.matrix_power(adjacency + eye, p) >= 1 for p in (d - 1, d - 2)
            )
            base = (outer * 1.0 - inner) * ((hops == d) if exact else 1)
        return base / np.sqrt(np.maximum(np.outer(base.sum(1), base.sum(0)), 1))

    return np.stack([tap(step) for step in range(-(kernel_size // 2), kernel_size // 2 + 1)])


@settings(max_examples=80)
@given(st.integers(0, 999), st.integers(1, 14), st.integers(1, 4), st.sampled_from([1, 3, 5, 7]), st.data())
def test_matches_the_equations_on_trees_loops_and_pieces(seed, size, dilation, kernel_size, draw):
    graph = nx.random_labeled_tree(size, seed=seed) if seed % 2 else nx.gnp_random_graph(size, 0.2, seed)
    center, exact = draw.draw(st.none() | st.integers(0, size - 1)), draw.draw(st.booleans())
    data = DilatedAdjacency(dilation, kernel_size, center, exact)(as_data(graph))
    found = np.zeros((kernel_size, size, size))
    np.add.at(found, (data.edge_type.numpy(), *data.edge_index.numpy()[::-1]), data.edge_weight.numpy())
    np.testing.assert_allclose(found, equations(graph, dilation, kernel_size, center, exact), atol=1e-6)
    assert data.edge_weight.all()


@pytest.mark.parametrize(
    ("exact", "inward", "outward"),
    [
        (False, [24, 58, 64, 70, 76, 76], [24, 44, 50, 56, 62, 68]),
        (True, [24, 34, 44, 54, 64, 68], [24, 20, 16, 12, 8, 4]),
    ],
)
def test_entries_on_ntu(exact, inward, outward):
    counts = [DilatedAdjacency(d, exact_hops=exact).dense(NTU).count_nonzero((1, 2)) for d in range(1, 7)]
    assert torch.stack(counts).t().tolist() == [inward, [25] * 6, outward]


def test_the_elbow_at_dilation_two():
    assert [row.nonzero()[:, 0].tolist() for row in DilatedAdjacency(2).dense(NTU)[:, 5]] == [
        [6, 20],
        [5],
        [4, 7],
    ]


def test_clips_and_batches_use_the_skeletons_centre_however_often_it_is_applied():
    clip = SkeletonData(x=torch.ones(1, 2, 25, 3), skeleton=NTU, edge_attr=torch.ones(48))
    expected = DilatedAdjacency(2, center=20)(Data(edge_index=NTU.edge_index, num_nodes=25))
    found = DilatedAdjacency(2)(DilatedAdjacency(3)(clip))
    assert torch.equal(found.edge_index, expected.edge_index) and "edge_attr" not in found
    assert clip.num_edges == 48 and "edge_type" not in clip
    batch = DilatedAdjacency(2)(Batch.from_data_list([clip, clip]))
    assert torch.equal(batch.edge_index, torch.cat([expected.edge_index, expected.edge_index + 25], 1))


def test_a_long_ring_gets_a_centre_without_a_dense_matrix():
    nodes = torch.arange(100_000)
    data = DilatedAdjacency(2, exact_hops=True)(
        Data(edge_index=torch.stack([nodes, nodes.roll(1)]), num_nodes=100_000)
    )
    assert data.edge_type.bincount().tolist() == [100_000] * 3


def test_a_huge_hub_is_refused():
    leaves = torch.arange(1, 40_000)
    with pytest.raises(InputError, match="over the limit"):
        DilatedAdjacency(2)(Data(edge_index=torch.stack([leaves, leaves * 0]), num_nodes=40_000))


def test_partitions_of_a_path():
    path = Skeleton(list("abc"), [(0, 1), (1, 2)], center=0)
    eye, down = torch.eye(3), torch.diag(torch.ones(2), -1)

    def normalized(*taps):
        return torch.stack([tap / torch.outer(tap.sum(1) + 0.001, tap.sum(0) + 0.001).sqrt() for tap in taps])

    distance = normalized(eye, down + down.t())
    level, last = torch.tensor([[1.0, 1, 0], [1, 1, 0], [0, 0, 1]]), torch.diag(torch.tensor([0.0, 1]), 1)
    for partition, radii, expected in [
        ("uniform", None, normalized(eye + down + down.t())),
        ("distance", None, distance),
        ("distance*", None, distance[1:] - distance[:1]),
        ("spatial", None, normalized(eye, down, down.t())),
        ("gravity", [2, 2, 1], normalized(level, last, last.t())),
    ]:
        torch.testing.assert_close(PartitionAdjacency(partition, radii=radii).dense(path), expected)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: DilatedAdjacency(0), "dilation"),
        (lambda: DilatedAdjacency(1, 4), "odd"),
        (lambda: DilatedAdjacency(1, center=25).dense(NTU), "0 to 24, received 25"),
        (lambda: DilatedAdjacency(1)(Data(x=torch.ones(3, 2))), "no edge_index"),
        (lambda: DilatedAdjacency(1)(Data(x=torch.ones(3, 2), edge_index=NTU.edge_index)), "0 to 2 in"),
        (lambda: PartitionAdjacency("gravity"), "radii"),
        (lambda: PartitionAdjacency("gravity", radii=[1]).dense(NTU), "25 finite radii"),
        (lambda: PartitionAdjacency("radial"), "uniform"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_repr_holds_every_setting():
    assert repr(DilatedAdjacency(2, 5, 1)) == "DilatedAdjacency(2, kernel_size=5, center=1, exact_hops=False)"
    assert (
        repr(PartitionAdjacency("gravity", radii=[1]))
        == "PartitionAdjacency('gravity', center=None, radii=[1.0])"
    )
