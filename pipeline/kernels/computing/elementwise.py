"""Each kernel's formula as one compiled pass: `out[k]` from row `rows[k]` of a base matrix."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from pipeline.support.arrays import Floats, Indices
from solvers.compilation import compiled

UNDERFLOW = -865.0  # Below 2 to this power the result is 0, or later products would be slow subnormal numbers.
LEAST_FOURTH_ROOT = 2.0 ** (UNDERFLOW / 4)
ROUNDER = 1.5 * 2.0**52  # Adding this rounds to a whole number, and leaves it in the low bits.
LOG2_E = math.log2(math.e)
# 2ʳ = 1 + r·p(r) to 16 digits for |r| ≤ ½: p interpolates at ten Chebyshev nodes.
SERIES = (
    0.6931471805599462,
    0.24022650695910075,
    0.05550410866465167,
    0.009618129107618665,
    0.0013333558200794592,
    0.00015403530424776529,
    1.5252672924850737e-05,
    1.3215451633221434e-06,
    1.0205905413765595e-07,
    7.070977866508138e-09,
)


def gamma(sigma: float) -> float:
    return min(0.5 / sigma / sigma, 1e308)


@compiled
def gaussian(squared_distances: Floats, rows: Indices, gamma: float, out: Floats) -> None:
    """exp(−γ·d²). The library's exp is not vectorised."""
    factor = -gamma * LOG2_E
    for k in range(len(rows)):
        source, target, half = squared_distances[rows[k]], out[k], out.shape[1] // 2
        later_source, later_target = source[half:], target[half:]
        for j in range(half):  # Two at once, so that one's long chain of operations runs while the other's waits.
            target[j], later_target[j] = exp2(factor * source[j]), exp2(factor * later_source[j])
        target[-1] = exp2(factor * source[-1])


@compiled
def laplace(squared_distances: Floats, rows: Indices, gamma: float, out: Floats) -> None:
    """exp(−γ·d)"""
    factor = -gamma * LOG2_E
    for k in range(len(rows)):
        source, target = squared_distances[rows[k]], out[k]
        for j in range(len(source)):
            target[j] = exp2(factor * np.sqrt(source[j]))


@compiled
def exp2(power: float) -> float:
    """2ⁿ·2ʳ, with a polynomial for the remainder r."""
    c1, c2, c3, c4, c5, c6, c7, c8, c9, c10 = SERIES
    rounded = power + ROUNDER
    r = power - (rounded - ROUNDER)
    r2 = r * r
    even = 1.0 + r2 * (c2 + r2 * (c4 + r2 * (c6 + r2 * (c8 + r2 * c10))))
    odd = c1 + r2 * (c3 + r2 * (c5 + r2 * (c7 + r2 * c9)))
    value: float = _times_power_of_two(even + r * odd, rounded)
    return value if power > UNDERFLOW else 0.0


@compiled
def raise_to_fourth_powers(matrix: Floats, rows: Indices, times: Indices) -> None:
    """In place, and `times[k]` times over for row `rows[k]`."""
    for k in range(len(rows)):
        for _ in range(times[k]):
            row = matrix[rows[k]]
            for j in range(len(row)):
                row[j] = _fourth_power(row[j])


@compiled
def fourth_powers(matrix: Floats, rows: Indices, times: int, out: Floats) -> None:
    """The same for a copy of these rows."""
    for k in range(len(rows)):
        source, row = matrix[rows[k]], out[k]
        for j in range(len(row)):
            row[j] = _fourth_power(source[j]) if times else source[j]
        for _ in range(times - 1):
            for j in range(len(row)):
                row[j] = _fourth_power(row[j])


@intrinsic
def _fourth_power(_context: Any, _value: Any) -> Any:
    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        (value,) = arguments
        kept = builder.select(builder.fcmp_ordered(">", value, value.type(LEAST_FOURTH_ROOT)), value, value.type(0))
        square = builder.fmul(kept, kept)
        return builder.fmul(square, square)

    return types.float64(types.float64), generate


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


@compiled
def gather(matrix: Floats, rows: Indices, columns: Indices, out: Floats) -> None:
    for k in range(len(rows)):
        source, target = matrix[rows[k]], out[k]
        for j in range(len(columns)):
            target[j] = source[np.uint64(columns[j])]


@intrinsic
def _times_power_of_two(_context: Any, _value: Any, _rounded: Any) -> Any:
    """value · 2ⁿ, for the n in the low bits of `rounded`, by adding n to the exponent's bits."""

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        int64 = ir.IntType(64)
        value, rounded = (builder.bitcast(argument, int64) for argument in arguments)
        return builder.bitcast(builder.add(value, builder.shl(rounded, int64(52))), ir.DoubleType())

    return types.float64(types.float64, types.float64), generate
