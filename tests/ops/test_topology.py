"""The graph convolution with a graph for each channel: its plain form and its kernels."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from stc_geometric import ops
from tests.ops.test_kernels import compare, many, seeds, sizes, threads, widths


def inputs(size, narrow, wide, taps, rank):
    people, _, joints = size
    shapes = [(*size, narrow), (taps, wide, narrow), (taps, wide), (people, taps, joints, joints, rank)]
    return [torch.randn(shape) for shape in (*shapes, (taps, wide, rank))]


def test_the_plain_form_is_the_equation():
    x, weight, bias, graphs, mixture = tensors = [part.double() for part in inputs((2, 4, 5), 3, 6, 3, 7)]
    values = torch.einsum("ntji,kci->ntjkc", x, weight) + bias
    assert_close(ops.topology_conv(*tensors), torch.einsum("nkijr,kcr,ntjkc->ntic", graphs, mixture, values))


@many
@given(seeds, sizes, widths, widths, st.integers(1, 3), st.sampled_from([1, 3, 10, 18]), threads)
def test_topology_conv(seed, size, narrow, wide, taps, rank, parts):
    torch.manual_seed(seed)
    compare(lambda _, *tensors: ops.topology_conv(*tensors), inputs(size, narrow, wide, taps, rank), parts)
