from stc_geometric.ops import plain


def pointwise(x, weight, *, bias=None, norm=None, residual=None, relu=False):
    return plain.finish(plain.pointwise(x, weight), bias, norm, residual, relu)


def graph_conv(x, weights, adjacencies, *, bias=None, norm=None, residual=None, relu=False):
    return plain.finish(plain.graph_conv(x, weights, adjacencies), bias, norm, residual, relu)


def temporal_conv(
    x, weights, dilations, stride=1, pooled=False, *, bias=None, norm=None, residual=None, relu=False
):
    return plain.finish(
        plain.temporal_conv(x, weights, dilations, stride, pooled), bias, norm, residual, relu
    )
