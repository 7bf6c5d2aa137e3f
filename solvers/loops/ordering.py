"""Floats as integers that sort alike, with an index in the low bits.

LLVM vectorises an integer maximum, but neither a floating-point one nor the search for its position.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

INDEX_BITS = 14
MAX_BLOCK = 1 << INDEX_BITS  # So a rank can tell this many rows apart: `rank & (MAX_BLOCK - 1)` is the index.


@intrinsic
def order_key(_context: Any, value: Any) -> Any:
    """An int32 for a float32, and an int64 for a float64. It has no index."""
    return _integer(value)(value), lambda _target, builder, _signature, arguments: _ordered(builder, arguments[0])


@intrinsic
def key_value(_context: Any, _key: Any) -> Any:
    """The float64 that has this `order_key`."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.bitcast(_ordered(builder, arguments[0]), ir.DoubleType())  # Ordering twice undoes it.

    return types.float64(types.int64), generate


@intrinsic
def rank(_context: Any, value: Any, _index: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _with_index(builder, _ordered(builder, arguments[0]), arguments[1])

    return _integer(value)(value, types.int64), generate


@intrinsic
def positive_rank(_context: Any, value: Any, _index: Any) -> Any:
    """Three instructions cheaper. Negative values rank below all others, but in no useful order."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _with_index(builder, _bits(builder, arguments[0]), arguments[1])

    return _integer(value)(value, types.int64), generate


def _integer(float_type: Any) -> Any:
    return types.Integer.from_bitwidth(float_type.bitwidth)


def _bits(builder: Any, value: Any) -> Any:
    return builder.bitcast(value, ir.IntType(32 if isinstance(value.type, ir.FloatType) else 64))


def _ordered(builder: Any, value: Any) -> Any:
    """The bits, with all but the sign flipped for a negative value."""
    bits = _bits(builder, value)
    return builder.xor(bits, builder.lshr(builder.ashr(bits, bits.type(bits.type.width - 1)), bits.type(1)))


def _with_index(builder: Any, bits: Any, index: Any) -> Any:
    return builder.or_(builder.and_(bits, bits.type(-MAX_BLOCK)), builder.trunc(index, bits.type))
