"""A small network of DilatedSkeletonConv and PyG's own layers, on mini-batches of different graphs.

It learns to tell paths, rings and stars of any size apart. No skeleton is involved.
"""

import networkx as nx
import torch
import torch.nn.functional as F
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GraphNorm, Sequential, global_mean_pool
from torch_geometric.utils import from_networkx

from stc_geometric.nn import DilatedSkeletonConv
from stc_geometric.transforms import DilatedAdjacency


def main() -> None:
    torch.manual_seed(0)
    transform = DilatedAdjacency(dilation=2)
    graphs = []
    for size in range(6, 30):
        for label, make in enumerate([nx.path_graph, nx.cycle_graph, nx.star_graph]):
            graph = from_networkx(make(size))
            graph.x, graph.y = torch.ones(graph.num_nodes, 1), torch.tensor([label])
            graphs.append(transform(graph))

    model = Sequential(
        "x, edge_index, edge_type, edge_weight, batch",
        [
            (DilatedSkeletonConv(-1, 32), "x, edge_index, edge_type, edge_weight -> x"),
            (GraphNorm(32), "x, batch -> x"),
            torch.nn.ReLU(),
            (DilatedSkeletonConv(32, 32), "x, edge_index, edge_type, edge_weight -> x"),
            torch.nn.ReLU(),
            (global_mean_pool, "x, batch -> x"),
            torch.nn.Linear(32, 3),
        ],
    )

    def classify(batch) -> torch.Tensor:
        return model(batch.x, batch.edge_index, batch.edge_type, batch.edge_weight, batch.batch)

    test_batch = next(iter(DataLoader(graphs[::4], batch_size=len(graphs))))
    classify(test_batch)  # sets the lazy input size
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(30):
        for batch in DataLoader(
            [graph for i, graph in enumerate(graphs) if i % 4], batch_size=18, shuffle=True
        ):
            optimizer.zero_grad()
            F.cross_entropy(classify(batch), batch.y).backward()
            optimizer.step()

    accuracy = (classify(test_batch).argmax(1) == test_batch.y).float().mean()
    print(f"accuracy on held-out graphs: {accuracy:.0%}")


if __name__ == "__main__":  # PyG's Sequential imports this file again
    main()
