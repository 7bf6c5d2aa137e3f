"""Floats as integers that sort alike, with an index in the low bits.

LLVM vectorises an integer maximum, but neither a floating-point one nor the search for its position.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

INDEX_BITS = 14
MAX_BLOCK = 1 << INDEX_BITS  # So a rank can tell this many rows apart: `rank & (MAX_BLOCK - 1)` is the index.
# In place of a value, it rules a row out. With the least or largest integer instead, LLVM would not vectorise the loop.
FAR = 1e300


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
def bits(_context: Any, value: Any) -> Any:
    """Cheaper than `order_key`. Negative values come below all others, but in no useful order."""
    return _integer(value)(value), lambda _target, builder, _signature, arguments: _bits(builder, arguments[0])


@intrinsic
def tagged(_context: Any, _key: Any, _tag: Any) -> Any:
    """An int32 key with an index in its low bits, if the tag is that index − MAX_BLOCK. The tag 0 gives 0."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        key, tag = arguments
        return builder.and_(builder.or_(key, key.type(MAX_BLOCK - 1)), tag)

    return types.int32(types.int32, types.int32), generate


@intrinsic
def larger(context: Any, first: Any, second: Any) -> Any:
    """As `max(second, first)` of signed numbers. In a helper it vectorises for floats too. It compiles far sooner."""
    return _extreme(context.unify_types(first, second), ">")


@intrinsic
def smaller(context: Any, first: Any, second: Any) -> Any:
    return _extreme(context.unify_types(first, second), "<")


def _extreme(kind: Any, comparison: str) -> Any:
    def generate(target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        if isinstance(kind, types.Integer):
            return builder.select(builder.icmp_signed(comparison, *arguments), *arguments)
        flags = ("nnan", "nsz") if target.fastmath and "nnan" in target.fastmath.flags else ()
        return builder.select(builder.fcmp_ordered(comparison, *arguments, flags=flags), *arguments, flags=flags)

    return kind(kind, kind), generate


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
