"""The one matrix product that all kernels use: strided, register-tiled, and summed over several terms.

``product(m, n, depth, a, a_row, a_step, b, b_step, c, c_row, start, terms, a_term, b_term)`` sets

    c[i * c_row + j] = start[i * c_row + j]
        + sum(a[t * a_term + i * a_row + k * a_step] * b[t * b_term + k * b_step + j] for t, k)

for ``i < m``, ``j < n``, ``k < depth`` and ``t < terms``. ``start`` may be ``c``, or 0 for zeros.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils

from stc_geometric.ops.cpu.launch import compiled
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


def _emit_tiles(builder: Any, lanes: int, vectors: int, rows: int, masked: bool, values: Any) -> None:
    """Writes the code for a column of equal tiles, each of which keeps all its sums in registers."""
    tiles, n, depth, a, a_row, a_step, b, b_step, c, c_row, start, terms, a_term, b_term = values
    mask = lane_mask(builder, n) if masked else None
    cells = [(i, j) for i in range(rows) for j in range(vectors)]
    vector = ir.VectorType(FLOAT, lanes)
    sums = {cell: cgutils.alloca_once(builder, vector) for cell in cells}

    def at(base: Any, index: Any, step: Any) -> Any:
        factors = (INT64(value) if isinstance(value, int) else value for value in (index, step))
        return builder.gep(base, [builder.mul(*factors)])

    with cgutils.for_range(builder, tiles) as tile:
        top = builder.mul(tile.index, INT64(rows))
        a_tile, c_tile = at(pointer(builder, a), top, a_row), at(pointer(builder, c), top, c_row)
        for cell in cells:
            builder.store(vector(None), sums[cell])
        with cgutils.for_range(builder, terms) as term:
            a_first, b_first = at(a_tile, term.index, a_term), at(pointer(builder, b), term.index, b_term)
            with cgutils.for_range(builder, depth) as k:
                a_here, b_here = at(a_first, k.index, a_step), at(b_first, k.index, b_step)
                right = [read(builder, at(b_here, j, lanes), lanes, mask) for j in range(vectors)]
                for i in range(rows):
                    left = broadcast(builder, builder.load(at(a_here, i, a_row)), lanes)
                    for j in range(vectors):
                        builder.store(
                            multiply_add(builder, left, right[j], builder.load(sums[i, j])), sums[i, j]
                        )
        with builder.if_then(builder.icmp_signed("!=", start, INT64(0))):
            start_tile = at(pointer(builder, start), top, c_row)
            for i, j in cells:
                before = read(builder, at(at(start_tile, i, c_row), j, lanes), lanes, mask)
                builder.store(builder.fadd(before, builder.load(sums[i, j])), sums[i, j])
        for i, j in cells:
            write(builder, at(at(c_tile, i, c_row), j, lanes), builder.load(sums[i, j]), mask)


@instruction(types.void(*[types.int64] * 16))
def _tiles(builder: Any, panel: Any, rows: Any, *values: Any) -> None:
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


# fmt: off
def _product(
    m: int, n: int, depth: int, a: int, a_row: int, a_step: int, b: int, b_step: int, c: int, c_row: int,
    start: int, terms: int, a_term: int, b_term: int,
) -> None:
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
                corner = row * c_row + column
                _tiles(
                    panel, height, count, left, depth, a + row * a_row, a_row, a_step, b + column, b_step,
                    c + corner, c_row, start + corner if start else 0, terms, a_term, b_term,
                )
                row += height * count
        column += _WIDTHS[panel]
# fmt: on


# Kernels call it by name, so that it is compiled once and not again inside each of them.
_SIGNATURE = types.void(*[types.int64] * 14)
_compiled = compiled(_product, _SIGNATURE)
binding.add_symbol("stc_geometric_product", _compiled.address)
product = types.ExternalFunction("stc_geometric_product", _SIGNATURE)
