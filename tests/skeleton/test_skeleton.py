import json
import pickle

import networkx as nx
import pytest

from stc_geometric import Skeleton
from stc_geometric.errors import InputError
from stc_geometric.skeleton import LAYOUTS, parents


@pytest.mark.parametrize("name", LAYOUTS)
def test_named_layouts_are_trees_with_mirrored_sides(name):
    skeleton = Skeleton.named(name)
    assert skeleton.name == name and name.endswith(str(skeleton.num_joints))
    graph = nx.Graph(skeleton.edges)
    assert nx.is_tree(graph) and len(graph) == skeleton.num_joints
    mirrored = nx.relabel_nodes(graph, dict([*skeleton.mirror, *(pair[::-1] for pair in skeleton.mirror)]))
    assert nx.utils.edges_equal(graph.edges, mirrored.edges)
    assert parents(skeleton) == [
        skeleton.center if parent < 0 else parent for parent in LAYOUTS[name].parents
    ]


def test_ntu_parents_are_the_published_bone_pairs():
    published = "2 21 21 3 21 5 6 7 21 9 10 11 1 13 14 15 1 17 18 19 21 23 8 25 12"
    assert parents(Skeleton.named("ntu25")) == [int(joint) - 1 for joint in published.split()]


def test_parents_with_loops_pieces_and_lone_joints():
    square_path_and_point = [(0, 1), (1, 2), (2, 3), (3, 0), (4, 5), (5, 6), (7, 7)]
    assert parents(Skeleton(list("abcdefgh"), square_path_and_point, center=2)) == [1, 2, 2, 2, 5, 5, 5, 7]
    assert parents(Skeleton(["a", "b"], [])) == [0, 1]


def test_round_trips(tmp_path):
    skeleton = Skeleton(["a", "b", "c"], [(0, 1), (1, 0), (1, 2)], center=1, mirror=[(0, 2)])
    (tmp_path / "s.json").write_text(json.dumps(skeleton.to_dict()))
    assert Skeleton.resolve(tmp_path / "s.json") == skeleton == pickle.loads(pickle.dumps(skeleton))
    assert skeleton.name is None
    assert skeleton.edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([], []), "one or more names"),
        ((["a", "a"], []), "'a' is repeated"),
        ((["a", "b"], [(1, 2)]), "from 0 to 1, received 2"),
        ((["a", "b"], [0, 1]), "index pairs"),
        ((["a", "b"], [], -1), "center"),
        ((["a", "b"], [], None, [(0, 0)]), "more than once"),
    ],
)
def test_bad_skeletons_are_explained(arguments, message):
    with pytest.raises(InputError, match=message):
        Skeleton(*arguments)


def test_unknown_names_list_the_known_ones():
    with pytest.raises(InputError, match="coco17"):
        Skeleton.named("coco")
