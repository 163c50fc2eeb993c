"""The one matrix product that all kernels use: strided, register-tiled, and summed over several terms."""

from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils

from stc_geometric.ops.cpu.vectors import (
    FLOAT,
    INT64,
    LANES,
    broadcast,
    instruction,
    lane_mask,
    multiply_add,
    pointer,
    read,
    write,
)

# Panels of columns as (lanes, vectors, most rows, masked), widest first. A tile's sums fill the registers.
_WIDE = [(16, 4, 6, False), (16, 2, 8, False)] if LANES == 16 else [(LANES, 2, 6, False)]
_PANELS = [
    *_WIDE,
    (LANES, 1, 8, False),
    *[(n, 1, 8, False) for n in (8, 4) if n < LANES],
    (LANES, 1, 8, True),
]
_WIDTHS = tuple(lanes * vectors for lanes, vectors, _, _ in _PANELS)
_HEIGHTS = tuple(rows for _, _, rows, _ in _PANELS)
_MASKED = len(_PANELS) - 1


class Matrix(NamedTuple):
    """Element ``[i, j]`` of term ``t`` is at ``at + i * row + j * column + t * term``."""

    at: Any
    row: Any
    column: Any
    term: Any


_MATRIX = types.NamedUniTuple(types.int64, 4, Matrix)
SIGNATURE, SYMBOL = types.void(*[_MATRIX] * 3, *[types.int64] * 5), "stc_geometric_product"


@instruction(_MATRIX(types.int64, types.int64, types.int64))
def matrix(builder: Any, at: Any, row: Any, term: Any = 0) -> Any:
    return cgutils.pack_array(builder, Matrix(at, row, INT64(1), term))


@instruction(_MATRIX(types.int64, types.int64, types.int64))
def transposed(builder: Any, at: Any, row: Any, term: Any = 0) -> Any:
    """The transpose of ``matrix(at, row, term)``. Only a product's ``a`` may be one."""
    return cgutils.pack_array(builder, Matrix(at, INT64(1), row, term))


@instruction(types.void(*SIGNATURE.args, types.int64))
def product(
    builder: Any, out: Any, a: Any, b: Any, m: Any, n: Any, k: Any, terms: Any = 1, plus: Any = 0, by: Any = 0
) -> None:
    """``out [m, n] = a [m, k] @ b [k, n]``, summed over the terms, plus what is at ``plus`` in ``out``'s layout.

    It calls :func:`multiply` by name, so that this is compiled once and not again inside each kernel. ``by``
    is the address of a function to call instead.
    """
    values = [out, a, b, m, n, k, terms, plus]
    signature = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    usual = cgutils.get_or_insert_function(builder.module, signature, SYMBOL)
    builder.call(
        builder.select(cgutils.is_null(builder, by), usual, builder.inttoptr(by, usual.type)), values
    )


def _emit_tiles(builder: Any, lanes: int, vectors: int, rows: int, masked: bool, values: Any) -> None:
    """Writes the code for a column of equal tiles, each of which keeps all its sums in registers."""
    out, a, b = (Matrix(*cgutils.unpack_tuple(builder, value)) for value in values[:3])
    tiles, n, depth, terms, plus = values[3:]
    mask = lane_mask(builder, n) if masked else None
    cells = [(i, j) for i in range(rows) for j in range(vectors)]
    vector = ir.VectorType(FLOAT, lanes)
    sums = {cell: cgutils.alloca_once(builder, vector) for cell in cells}

    def at(base: Any, index: Any, step: Any) -> Any:
        factors = (INT64(value) if isinstance(value, int) else value for value in (index, step))
        return builder.gep(base, [builder.mul(*factors)])

    with cgutils.for_range(builder, tiles) as tile:
        top = builder.mul(tile.index, INT64(rows))
        a_tile, out_tile = at(pointer(builder, a.at), top, a.row), at(pointer(builder, out.at), top, out.row)
        for cell in cells:
            builder.store(vector(None), sums[cell])
        with cgutils.for_range(builder, terms) as term:
            a_first, b_first = at(a_tile, term.index, a.term), at(pointer(builder, b.at), term.index, b.term)
            with cgutils.for_range(builder, depth) as k:
                a_here, b_here = at(a_first, k.index, a.column), at(b_first, k.index, b.row)
                right = [read(builder, at(b_here, j, lanes), lanes, mask) for j in range(vectors)]
                for i in range(rows):
                    left = broadcast(builder, builder.load(at(a_here, i, a.row)), lanes)
                    for j in range(vectors):
                        builder.store(
                            multiply_add(builder, left, right[j], builder.load(sums[i, j])), sums[i, j]
                        )
        with builder.if_then(builder.icmp_signed("!=", plus, INT64(0))):
            plus_tile = at(pointer(builder, plus), top, out.row)
            for i, j in cells:
                before = read(builder, at(at(plus_tile, i, out.row), j, lanes), lanes, mask)
                builder.store(builder.fadd(before, builder.load(sums[i, j])), sums[i, j])
        for i, j in cells:
            write(builder, at(at(out_tile, i, out.row), j, lanes), builder.load(sums[i, j]), mask)


@instruction(types.void(types.int64, types.int64, types.Tuple(SIGNATURE.args)))
def _tiles(builder: Any, panel: Any, rows: Any, arguments: Any) -> None:
    """The arguments are a product's, with the number of tiles in place of ``m``."""
    values = cgutils.unpack_tuple(builder, arguments)
    done = builder.append_basic_block()
    switch = builder.switch(builder.add(builder.mul(panel, INT64(16)), rows), done)
    for index, (lanes, vectors, most, masked) in enumerate(_PANELS):
        for height in range(1, most + 1):
            block = builder.append_basic_block()
            switch.add_case(index * 16 + height, block)
            builder.position_at_end(block)
            _emit_tiles(builder, lanes, vectors, height, masked, values)
            builder.branch(done)
    builder.position_at_end(done)


def multiply(out: Matrix, a: Matrix, b: Matrix, m: int, n: int, k: int, terms: int, plus: int) -> None:
    column, panel = 0, 0
    while column < n and m > 0:
        left = n - column
        while panel < _MASKED and not (left >= _WIDTHS[panel] >= min(left, LANES)):
            panel += 1
        tiles = (m + _HEIGHTS[panel] - 1) // _HEIGHTS[panel]
        short, tall = divmod(m, tiles)  # near-equal heights: 25 rows are 5 x 5, not 4 x 6 + 1
        row = 0
        for height, count in ((short + 1, tall), (short, tiles - tall)):
            if count:
                corner = row * out.row + column
                target, start = matrix(out.at + corner, out.row), plus + corner if plus else 0
                rows = Matrix(a.at + row * a.row, a.row, a.column, a.term)
                columns = matrix(b.at + column, b.row, b.term)
                _tiles(panel, height, (target, rows, columns, count, left, k, terms, start))
                row += height * count
        column += _WIDTHS[panel]
