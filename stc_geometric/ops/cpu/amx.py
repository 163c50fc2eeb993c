"""The product in bfloat16 with float32 sums, on the tile registers of Intel's AMX.

Factors are rounded as they are packed into tiles of 16 x 16 floats' room, so every tensor stays float32. The depth of
all terms is cut into slices of 16, and a tile holds two slices: one in the low and one in the high half of each float.
"""

from functools import cache
from typing import Any

import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils

from stc_geometric.ops.cpu.launch import linked
from stc_geometric.ops.cpu.product import SIGNATURE, Matrix, product
from stc_geometric.ops.cpu.vectors import (
    FEATURES,
    FLOAT,
    INT32,
    INT64,
    LANES,
    Vector,
    broadcast,
    call_llvm,
    helper,
    instruction,
    load,
    pointer,
    store,
    transpose,
)

SIDE, TILE = 16, 256
ROWS, STEPS = 256, 8  # that are packed at a time; a step is a tile's depth
SMALLEST = 2**18  # multiply-adds that repay packing
_INT8 = ir.IntType(8)
_SUMS, _RIGHT, _LEFT = 0, 4 * TILE, (4 + 2 * STEPS) * TILE  # places in the scratch memory
_SCRATCH = _LEFT + ROWS // SIDE * STEPS * TILE
_CONFIGURATION = bytes([1, *[0] * 15, *[64, 0] * 8, *[0] * 16, *[SIDE] * 8, *[0] * 8])  # eight whole tiles


@cache
def available() -> bool:
    """Whether the CPU has AMX, and the system lets this process use it."""
    return LANES == SIDE and "+amx-bf16" in FEATURES and torch.cpu._init_amx()


def rounding() -> int:
    """Under autocast, the address of :func:`multiply` for a product's ``by``. Otherwise 0."""
    rounds = torch.is_autocast_enabled("cpu") and torch.get_autocast_dtype("cpu") is torch.bfloat16
    return linked(multiply, SIGNATURE).address if rounds and available() else 0


def _tile(builder: Any, name: str, *values: Any) -> None:
    call_llvm(builder, f"x86.{name}", ir.VoidType(), *(_INT8(v) if isinstance(v, int) else v for v in values))


@instruction(types.int64())
def _start(builder: Any) -> Any:
    """Sets up the registers, which torch shares, and returns scratch memory on the stack."""
    constant = cgutils.make_bytearray(_CONFIGURATION)
    _tile(builder, "ldtilecfg", cgutils.global_constant(builder.module, "tiles", constant))
    scratch = cgutils.alloca_once(builder, FLOAT, _SCRATCH)
    scratch.align = 64
    return builder.lshr(builder.ptrtoint(scratch, INT64), INT64(2))


@instruction(Vector(Vector, Vector))
def _pair(builder: Any, low: Any, high: Any) -> Any:
    def lanes(value: int) -> Any:
        return broadcast(builder, INT32(value))

    low, high = (builder.add(builder.bitcast(v, lanes(0).type), lanes(2**15)) for v in (low, high))
    both = builder.or_(builder.lshr(low, lanes(16)), builder.and_(high, lanes(-(2**16))))
    return builder.bitcast(both, ir.VectorType(FLOAT, LANES))


@instruction(types.void(*[types.int64] * 5, types.boolean))
def _multiply_tiles(builder: Any, sums: Any, left: Any, right: Any, steps: Any, rows: Any, wide: Any) -> None:
    """Writes up to 2 x 2 tiles of sums. A factor's second row or column of tiles lies ``steps`` tiles further on."""

    def place(first: Any, index: Any) -> tuple[Any, Any]:
        return pointer(builder, builder.add(first, builder.mul(index, INT64(TILE)))), INT64(4 * SIDE)

    tall = builder.icmp_signed(">", rows, INT64(SIDE))
    for height, width in ((1, 1), (1, 2), (2, 1), (2, 2)):
        cells = [(i, j) for i in range(height) for j in range(width)]
        shape = (flag if size == 2 else builder.not_(flag) for flag, size in ((tall, height), (wide, width)))
        with builder.if_then(builder.and_(*shape)):
            for i, j in cells:
                _tile(builder, "tilezero", 2 * i + j)
            with cgutils.for_range(builder, steps) as step:
                indices = step.index, builder.add(step.index, steps)
                for i, j in cells:
                    if j == 0:
                        _tile(builder, "tileloadd64", 4 + i, *place(left, indices[i]))
                    if i == 0:
                        _tile(builder, "tileloadd64", 6 + j, *place(right, indices[j]))
                    _tile(builder, "tdpbf16ps", 2 * i + j, 4 + i, 6 + j)
            for i, j in cells:
                _tile(builder, "tilestored64", 2 * i + j, *place(sums, INT64(2 * i + j)))


@helper
def _pack(target: int, x: Matrix, count: int, k: int, first: int, last: int, left: bool, spare: int) -> None:
    """Packs the slices from ``first`` to ``last`` of ``x [count, k]``: by row as a left factor, else by depth."""
    slices, by_row = (k + SIDE - 1) // SIDE, left and x.column == 1
    steps = (last - first + 1) // 2
    term, index = divmod(first, slices)
    for step in range(steps):
        low, low_depth = x.at + term * x.term + index * SIDE * x.column, k - index * SIDE
        term, index = (term + 1, 0) if index + 1 == slices else (term, index + 1)
        high, high_depth = x.at + term * x.term + index * SIDE * x.column, k - index * SIDE
        term, index = (term + 1, 0) if index + 1 == slices else (term, index + 1)
        high_depth *= first + 2 * step + 1 < last
        for top in range(0, count, SIDE):
            tile, n = target + (top // SIDE * steps + step) * TILE, count - top
            if by_row:
                for i in range(min(SIDE, n)):
                    at = (top + i) * x.row
                    store(
                        tile + i * SIDE, _pair(load(low + at, low_depth), load(high + at, high_depth)), SIDE
                    )
                continue
            for i in range(SIDE):
                at = top + i * x.column
                both = _pair(load(low + at, n * (i < low_depth)), load(high + at, n * (i < high_depth)))
                store((spare if left else tile) + i * SIDE, both, SIDE)
            if left:
                transpose(tile, SIDE, spare, SIDE, SIDE, SIDE)


def multiply(out: Matrix, a: Matrix, b: Matrix, m: int, n: int, k: int, terms: int, plus: int) -> None:
    """Small and thin products stay in float32, and with them all that read coordinates."""
    if min(m, n, k) < SIDE or m * n * k * terms < SMALLEST:
        product(out, a, b, m, n, k, terms, plus)
        return
    scratch, slices = _start(), terms * ((k + SIDE - 1) // SIDE)
    sums, right, left = scratch + _SUMS, scratch + _RIGHT, scratch + _LEFT
    for first in range(0, slices, 2 * STEPS):
        last, before = min(first + 2 * STEPS, slices), out.at if first else plus
        steps = (last - first + 1) // 2
        for band in range(0, m, ROWS):
            rows = Matrix(a.at + band * a.row, a.row, a.column, a.term)
            _pack(left, rows, min(ROWS, m - band), k, first, last, True, sums)
            for column in range(0, n, 2 * SIDE):
                width = min(2 * SIDE, n - column)
                _pack(right, Matrix(b.at + column, 1, b.row, b.term), width, k, first, last, False, sums)
                for top in range(band, min(band + ROWS, m), 2 * SIDE):
                    tiles = left + (top - band) // SIDE * steps * TILE
                    _multiply_tiles(sums, tiles, right, steps, m - top, width > SIDE)
                    for i in range(min(2 * SIDE, m - top)):
                        for j in range(0, width, SIDE):
                            at = (top + i) * out.row + column + j
                            value = load(sums + (i // SIDE * 2 * SIDE + i % SIDE + j) * SIDE, SIDE)
                            if before:
                                value = value + load(before + at, width - j)
                            store(out.at + at, value, width - j)
