"""Each kernel's formula as one compiled pass: `out[k]` from row `rows[k]` of a base matrix."""

import math
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from solvers.compilation import Floats, Indices, compiled

UNDERFLOW = -600.0  # Below this, exp gives 0. Later products would be subnormal numbers, which are slow.
ROUNDER = 1.5 * 2.0**52  # Adding this rounds to a whole number, and leaves it in the low bits.
LOG2_E, LN_2 = math.log2(math.e), math.log(2)
TAYLOR = tuple(1 / math.factorial(order) for order in range(13))


@compiled
def gaussian(squared_distances: Floats, rows: Indices, gamma: float, out: Floats) -> None:
    """exp(−γ·d²). The library's exp is not vectorised, so this is 2ⁿ·exp(r) with a series for |r| ≤ ½ ln 2."""
    c0, c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12 = TAYLOR
    for k in range(len(rows)):
        source, target = squared_distances[rows[k]], out[k]
        for j in range(len(source)):
            x = -gamma * source[j]
            rounded = x * LOG2_E + ROUNDER
            r = x - (rounded - ROUNDER) * LN_2
            r2 = r * r
            even = c0 + r2 * (c2 + r2 * (c4 + r2 * (c6 + r2 * (c8 + r2 * (c10 + r2 * c12)))))
            odd = c1 + r2 * (c3 + r2 * (c5 + r2 * (c7 + r2 * (c9 + r2 * c11))))
            target[j] = _times_power_of_two(even + r * odd, rounded) if x > UNDERFLOW else 0.0


@compiled
def rational_quadratic(squared_distances: Floats, rows: Indices, c: float, out: Floats) -> None:
    for k in range(len(rows)):
        source, target = squared_distances[rows[k]], out[k]
        for j in range(len(source)):
            target[j] = c / (source[j] + c)


@compiled
def polynomial(dot_products: Floats, rows: Indices, gamma: float, offset: float, degree: int, out: Floats) -> None:
    for k in range(len(rows)):
        source, target = dot_products[rows[k]], out[k]
        for j in range(len(source)):
            target[j] = gamma * source[j] + offset
        for _ in range(degree - 1):
            for j in range(len(source)):
                target[j] *= gamma * source[j] + offset


@intrinsic
def _times_power_of_two(_context: Any, _value: Any, _rounded: Any) -> Any:
    """value · 2ⁿ, for the n in the low bits of `rounded`, by adding n to the exponent's bits."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        int64 = ir.IntType(64)
        value, rounded = (builder.bitcast(argument, int64) for argument in arguments)
        return builder.bitcast(builder.add(value, builder.shl(rounded, int64(52))), ir.DoubleType())

    return types.float64(types.float64, types.float64), generate
