"""SIMD registers and raw memory for Numba.

An address is an integer that counts floats, so ``x + 1`` is the next element. A vector holds ``LANES``
of them. Loads and stores take the number of floats that remain, and never touch memory beyond them.
"""

import inspect
import operator
import os
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_jitable, register_model, type_callable

FEATURES = binding.get_host_cpu_features().flatten() if config.CPU_FEATURES is None else config.CPU_FEATURES
# Any width runs on any CPU, so the tests set this variable to check the code that other CPUs get.
LANES = int(os.getenv("STC_LANES") or (16 if "+avx512f" in FEATURES else 8 if "+avx" in FEATURES else 4))

FLOAT, INT32, INT64 = ir.FloatType(), ir.IntType(32), ir.IntType(64)
OPTIONS = {"error_model": "numpy", "_nrt": False}
helper = register_jitable(**OPTIONS)


class _Vector(types.Type): ...


Vector = _Vector(name=f"float32x{LANES}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, ir.VectorType(FLOAT, LANES))


def instruction(signature: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes ``emit(builder, *values)``, which writes LLVM code, callable from a kernel, by keyword too."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def resolve(*_: Any, **__: Any) -> Any:
            return signature, lambda context, builder, _, values: emit(builder, *values)

        resolve.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        return intrinsic(resolve)

    return decorate


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Calls one of LLVM's own functions."""
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}"), values)


def pointer(builder: Any, address: Any, element: Any = FLOAT) -> Any:
    return builder.inttoptr(builder.shl(address, INT64(2)), element.as_pointer())


def broadcast(builder: Any, value: Any, lanes: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT32, lanes)(None))


def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return call_llvm(builder, f"fmuladd.v{a.type.count}f32", a.type, a, b, c)


def lane_mask(builder: Any, count: Any) -> Any:
    lanes = ir.VectorType(INT32, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", lanes, broadcast(builder, builder.trunc(count, INT32)))


def read(builder: Any, source: Any, lanes: int = LANES, mask: Any = None) -> Any:
    vector = ir.VectorType(FLOAT, lanes)
    source = builder.bitcast(source, vector.as_pointer())
    if mask is None:
        return builder.load(source, align=4)
    return call_llvm(builder, f"masked.load.v{lanes}f32.p0", vector, source, INT32(4), mask, vector(None))


def write(builder: Any, target: Any, value: Any, mask: Any = None) -> None:
    target = builder.bitcast(target, value.type.as_pointer())
    if mask is None:
        builder.store(value, target, align=4)
    else:
        call_llvm(builder, f"masked.store.v{LANES}f32.p0", ir.VoidType(), value, target, INT32(4), mask)


def _whole_or_masked(builder: Any, count: Any, access: Callable[[Any], None]) -> None:
    if LANES == 16:  # AVX-512 masks cost nothing
        access(lane_mask(builder, count))
        return
    with builder.if_else(builder.icmp_signed(">=", count, INT64(LANES))) as (whole, masked):
        with whole:
            access(None)
        with masked:
            access(lane_mask(builder, count))


@instruction(Vector(types.int64, types.int64))
def load(builder: Any, address: Any, count: Any) -> Any:
    """Lanes from ``count`` on are zero."""
    slot, source = cgutils.alloca_once(builder, ir.VectorType(FLOAT, LANES)), pointer(builder, address)
    _whole_or_masked(builder, count, lambda mask: builder.store(read(builder, source, LANES, mask), slot))
    return builder.load(slot)


@instruction(types.void(types.int64, Vector, types.int64))
def store(builder: Any, address: Any, value: Any, count: Any) -> None:
    _whole_or_masked(builder, count, lambda mask: write(builder, pointer(builder, address), value, mask))


@instruction(types.void(types.int64))
def prefetch(builder: Any, address: Any) -> None:
    """Asks for a line to be brought into the second-level cache. Any address is safe."""
    call_llvm(builder, "prefetch.p0", ir.VoidType(), pointer(builder, address), INT32(0), INT32(2), INT32(1))


@instruction(types.float32(types.int64))
def get(builder: Any, address: Any) -> Any:
    return builder.load(pointer(builder, address))


@instruction(types.void(types.int64, types.float32))
def put(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, pointer(builder, address))


@instruction(types.int64(types.int64, types.int64))
def get_index(builder: Any, address: Any, position: Any) -> Any:
    """An element of the int64 array at ``address``."""
    return builder.load(builder.gep(pointer(builder, address, INT64), [position]))


@instruction(types.void(types.int64, types.int64, types.int64))
def put_index(builder: Any, address: Any, position: Any, value: Any) -> None:
    builder.store(value, builder.gep(pointer(builder, address, INT64), [position]))


@instruction(Vector(types.float32))
def splat(builder: Any, value: Any) -> Any:
    return broadcast(builder, value)


@instruction(Vector(Vector, Vector, Vector))
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return multiply_add(builder, a, b, c)


@instruction(Vector(Vector, Vector, Vector, Vector))
def if_less(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """``then`` in the lanes where ``a < b``; ``otherwise`` elsewhere, which includes NaN."""
    return builder.select(builder.fcmp_ordered("<", a, b), then, otherwise)


@instruction(types.float32(Vector))
def total(builder: Any, value: Any) -> Any:
    """The sum of the lanes."""
    while (lanes := value.type.count // 2) > 0:
        halves = (ir.VectorType(INT32, lanes)(list(range(first, first + lanes))) for first in (0, lanes))
        value = builder.fadd(*(builder.shuffle_vector(value, value, half) for half in halves))
    return builder.extract_element(value, INT32(0))


@instruction(Vector(Vector))
def _as_exponent(builder: Any, value: Any) -> Any:
    """Moves the low bits of each float into its exponent."""
    bits = builder.bitcast(value, ir.VectorType(INT32, LANES))
    return builder.bitcast(builder.shl(bits, broadcast(builder, INT32(23))), value.type)


def _arithmetic(function: Callable[..., Any], name: str) -> None:
    @type_callable(function)
    def resolve(context: Any) -> Any:
        return lambda a, b: Vector if a is Vector and b is Vector else None

    lower_builtin(function, Vector, Vector)(
        lambda context, builder, _, values: getattr(builder, name)(*values)
    )


_arithmetic(operator.add, "fadd")
_arithmetic(operator.sub, "fsub")
_arithmetic(operator.mul, "fmul")
_arithmetic(operator.truediv, "fdiv")


@helper
def exp(x: Any) -> Any:
    """``e ** x`` for ``x <= 0``, to float32 rounding. It stops at ``e ** -60``, short of subnormals."""
    x = if_less(x, splat(-60.0), splat(-60.0), x)
    rounder = splat(1.5 * 2**23 + 127)  # adding this leaves a biased whole number in the low bits
    shifted = fma(x, splat(1.4426950408889634), rounder)
    whole = shifted - rounder
    rest = fma(whole, splat(2.1219444e-4), fma(whole, splat(-0.693359375), x))  # ln 2, in two parts
    series = splat(1 / 5040)
    for coefficient in (1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = fma(series, rest, splat(coefficient))
    return series * _as_exponent(shifted)


@helper
def clear(target: int, size: int) -> None:
    for i in range(0, size, LANES):
        store(target + i, splat(0.0), size - i)


@helper
def add_scaled(target: int, factor: float, source: int, size: int) -> None:
    for i in range(0, size, LANES):
        store(
            target + i, fma(splat(factor), load(source + i, size - i), load(target + i, size - i)), size - i
        )


@helper
def dot(a: int, b: int, size: int) -> float:
    sums = splat(0.0)
    for i in range(0, size, LANES):
        sums = fma(load(a + i, size - i), load(b + i, size - i), sums)
    return total(sums)


@instruction(types.void(types.int64, types.int64, types.int64, types.int64))
def _transpose_4x4(builder: Any, target: Any, target_row: Any, source: Any, source_row: Any) -> None:
    def row(address: Any, step: Any, index: int) -> Any:
        return pointer(builder, builder.add(address, builder.mul(step, INT64(index))))

    def shuffle(a: Any, b: Any, order: list[int]) -> Any:
        return builder.shuffle_vector(a, b, ir.VectorType(INT32, len(order))(order))

    a, b, c, d = (read(builder, row(source, source_row, index), 4) for index in range(4))
    top, bottom = shuffle(a, b, list(range(8))), shuffle(c, d, list(range(8)))
    for index in range(4):
        write(builder, row(target, target_row, index), shuffle(top, bottom, list(range(index, 16, 4))))


@helper
def transpose(target: int, target_row: int, source: int, source_row: int, rows: int, columns: int) -> None:
    """Writes the transpose of a ``rows`` x ``columns`` matrix. ``*_row`` is the step from row to row."""
    if rows < 4 or columns < 4:
        for i in range(rows):
            for j in range(columns):
                put(target + j * target_row + i, get(source + i * source_row + j))
        return
    for top in range(0, rows, 4):
        i = min(top, rows - 4)  # the last block overlaps the one before
        for left in range(0, columns, 4):
            j = min(left, columns - 4)
            _transpose_4x4(target + j * target_row + i, target_row, source + i * source_row + j, source_row)


@helper
def padded(size: int) -> int:
    """``size`` rounded up to whole vectors."""
    return (size + LANES - 1) // LANES * LANES
