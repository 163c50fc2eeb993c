import copy
import pickle

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.data import Batch, Data
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import Sequential

from stc_geometric import Skeleton
from stc_geometric.errors import InputError
from stc_geometric.nn import DilatedSkeletonConv
from stc_geometric.transforms import DilatedAdjacency


def graph(name="sbu15"):
    skeleton = Skeleton.named(name)
    return DilatedAdjacency(2)(Data(x=torch.randn(skeleton.num_joints, 4), edge_index=skeleton.edge_index))


def edges(data):
    return data.edge_index, data.edge_type, data.edge_weight


@given(st.integers(0, 999), st.lists(st.integers(1, 3), max_size=2), st.integers(1, 6), st.integers(0, 20))
def test_every_form_matches_a_loop_over_edges(seed, leading, nodes, count):
    torch.manual_seed(seed)
    taps = seed % 4 + 1
    conv, x = DilatedSkeletonConv(4, 5, taps), torch.randn(*leading, nodes, 4, requires_grad=True)
    conv.bias.data.normal_()
    index, kind, weight = torch.randint(nodes, (2, count)), torch.randint(taps, (count,)), torch.randn(count)
    expected = conv.bias + 0 * conv.lin(x)[..., :5]
    for (source, target), tap, factor in zip(index.t(), kind, weight, strict=True):
        expected[..., target, :] += factor * x[..., source, :] @ conv.lin.weight.view(taps, 5, 4)[tap].t()
    dense = torch.zeros(taps, nodes, nodes).index_put_((kind, index[1], index[0]), weight, accumulate=True)
    outputs = [conv(x, index, kind, weight), conv(x, dense)]
    conv.register_message_forward_hook(lambda *_: None)
    outputs += [conv(x, index, kind, weight), conv(x, dense)]
    pull, inputs = torch.randn_like(expected), [x, *conv.parameters()]
    gradients = torch.autograd.grad(expected, inputs, pull)
    for out in outputs:
        assert_close(out, expected, atol=1e-4, rtol=1e-4)
        assert_close(torch.autograd.grad(out, inputs, pull), gradients, atol=1e-4, rtol=1e-4)


def test_second_derivatives_learned_edge_weights_and_in_place_use():
    data, conv = graph(), DilatedSkeletonConv(4, 2, bias=False).double()
    x, weight = data.x.double().requires_grad_(), data.edge_weight.double().requires_grad_()
    assert torch.autograd.gradgradcheck(lambda x: conv(x, *edges(data)).tanh_(), x, fast_mode=True)
    assert torch.autograd.gradcheck(
        lambda w: conv(x, data.edge_index, data.edge_type, w), weight, fast_mode=True
    )


def test_a_batch_of_different_graphs_in_sequential():
    graphs, conv = [graph(), graph("hand21")], DilatedSkeletonConv(4, 6)
    model = Sequential("x, i, t, w", [(conv, "x, i, t, w -> x"), torch.nn.ReLU()])
    batch = Batch.from_data_list(graphs)
    assert_close(model(batch.x, *edges(batch)), torch.cat([conv(g.x, *edges(g)).relu() for g in graphs]))


def test_lazy_size_copies_and_reset():
    data, lazy = graph(), DilatedSkeletonConv(-1, 6)
    loaded = pickle.loads(pickle.dumps(copy.deepcopy(lazy)))
    out = lazy(data.x, *edges(data))
    loaded.load_state_dict(lazy.state_dict())
    assert_close(loaded(data.x, *edges(data)), out)
    loaded.reset_parameters()
    assert not torch.allclose(loaded(data.x, *edges(data)), out)
    assert repr(lazy) == "DilatedSkeletonConv(-1, 6, kernel_size=3)"


def test_the_output_keeps_the_type_of_x():
    data, conv = graph(), DilatedSkeletonConv(4, 6)
    assert (
        conv(data.x, data.edge_index.int(), data.edge_type, data.edge_weight.double()).dtype == torch.float32
    )
    assert conv.bfloat16()(data.x.bfloat16(), *edges(data)).dtype == torch.bfloat16


def test_a_zero_mask_removes_every_message_in_subclasses_too():
    data, conv = graph(), DilatedSkeletonConv(4, 6)

    class Subclass(DilatedSkeletonConv):
        pass

    for layer in (conv, Subclass(4, 6)):
        set_masks(layer, torch.zeros(data.num_edges), data.edge_index, apply_sigmoid=False)
        assert not layer(data.x, *edges(data)).any()
        clear_masks(layer)
        assert layer(data.x, *edges(data)).any()


def test_explainer_finds_the_edges_into_the_node():
    data = graph()
    config = {"mode": "regression", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(
        DilatedSkeletonConv(4, 2), GNNExplainer(3), "model", config, edge_mask_type="object"
    )
    found = explainer(
        data.x, data.edge_index, index=4, edge_type=data.edge_type, edge_weight=data.edge_weight
    )
    assert torch.equal(found.edge_mask > 0, data.edge_index[1] == 4)


@pytest.mark.parametrize("dense", [False, True])
def test_compile_export_and_script(dense):
    data, conv = graph(), DilatedSkeletonConv(4, 6)
    inputs = (data.x, torch.randn(3, 15, 15)) if dense else (data.x, *edges(data))
    compiled = torch.compile(conv, fullgraph=True, backend="aot_eager")
    for other in (compiled, torch.export.export(conv, inputs).module(), torch.jit.script(conv)):
        assert_close(other(*inputs), conv(*inputs))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda conv, d: conv(torch.ones(2, 4, 8, 15), *edges(d)), r"C = 4, received \[2, 4, 8, 15\]"),
        (lambda conv, d: conv(d.x[:9], *edges(d)), "from 0 to 8, received 0 to 14"),
        (lambda conv, d: conv(d.x, torch.ones(3, 9, 9)), r"\(15, None\) in x, \(9, 9\) in the edges"),
        (lambda conv, d: conv(d.x, torch.ones(2, 15, 15)), r"\[3, 15, 15\].*received \[2, 15, 15\]"),
        (lambda conv, d: conv(d.x[None], torch.ones(2, 3, 15, 15)), r"\[1, 3, 15, 15\].*received \[2, 3"),
        (lambda conv, d: conv((d.x, d.x[:4]), *edges(d)), "targets in edge_index from 0 to 3"),
        (lambda conv, d: conv((d.x, d.x), *edges(d), size=(15, 4)), r"\(15, 15\) in x.*\(15, 4\) as size"),
        (lambda conv, d: conv(d.x, torch.eye(15).to_sparse()), "edge_type is missing"),
        (lambda conv, d: conv(None, *edges(d)), "features as x"),
        (lambda conv, d: conv(d.x, d.edge_index), "edge_type is missing"),
        (lambda conv, d: conv(d.x, d.edge_index, d.edge_weight), "The order is"),
        (lambda conv, d: conv(d.x, d.edge_index, d.edge_type + 1), "from 0 to 2, received 1 to 3"),
        (lambda conv, d: conv(d.x, d.edge_index, d.edge_type[:1]), r"received \[1\]"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call(DilatedSkeletonConv(4, 6), graph())
