"""What is done to a QP backend's working set before and after each solve. In NumPy it would hold Python's lock."""

import numpy as np

from solvers.arrays import Floats
from solvers.compilation import compiled


@compiled
def centre(matrix: Floats, means: Floats, least_unit: float) -> float:
    """In the feature space, in place, and divide it by the mean of its diagonal. Returns that unit."""
    size, total, trace = len(matrix), 0.0, 0.0
    for a in range(size):
        means[a] = 0.0
    for a in range(size):
        trace += matrix[a, a]
        for b in range(size):
            means[b] += matrix[a, b]
    for a in range(size):
        means[a] /= size
        total += means[a]
    unit = (trace - total) / size
    if not unit > least_unit:
        unit = least_unit if least_unit > 0 else 1.0
    for a in range(size):
        shift = means[a] - total / size
        for b in range(size):
            matrix[a, b] = (matrix[a, b] - means[b] - shift) / unit
    return unit


@compiled
def factorise(matrix: Floats, factor: Floats, left: Floats, tol: float) -> int:
    """Cholesky with pivots, so that the matrix is FᵀF for the first rows of `factor`.

    Returns their number, or -1 if it needs more rows than there are.
    """
    size = len(matrix)
    for a in range(size):
        left[a] = matrix[a, a]
    for rank in range(len(factor) + 1):
        chosen = 0
        for a in range(size):
            chosen = a if left[a] > left[chosen] else chosen
        if not left[chosen] > tol:
            return rank
        if rank < len(factor):
            row, scale = factor[rank], 1 / np.sqrt(left[chosen])
            for a in range(size):
                row[a] = matrix[chosen, a]
            for k in range(rank):
                earlier, weight = factor[k], factor[k, chosen]
                for a in range(size):
                    row[a] -= weight * earlier[a]
            for a in range(size):
                row[a] *= scale
                left[a] -= row[a] * row[a]
            left[chosen] = 0.0
    return -1


@compiled
def press(coef: Floats, pressure: Floats, lower: Floats, upper: Floats) -> None:
    """Put each variable at the bound that it is pressed against, in place, and restore Σβ = 0.

    The free variables share the excess. What they cannot take goes to as few others as possible.
    """
    excess = room = 0.0
    for a in range(len(coef)):
        value = 0.0 if np.isnan(coef[a]) else coef[a]
        value = upper[a] if value > upper[a] else lower[a] if value < lower[a] else value
        coef[a] = upper[a] if pressure[a] > upper[a] - value else lower[a] if pressure[a] < lower[a] - value else value
        excess += coef[a]
    limit = lower if excess > 0 else upper
    for a in range(len(coef)):
        room += limit[a] - coef[a] if lower[a] < coef[a] < upper[a] else 0.0
    suffices = abs(room) > abs(excess)
    for a in range(len(coef)):
        if lower[a] < coef[a] < upper[a]:
            coef[a] = coef[a] - excess * (limit[a] - coef[a]) / room if suffices else limit[a]
    excess = 0.0 if suffices else excess + room
    for a in range(len(coef)):
        if abs(excess) <= abs(limit[a] - coef[a]):
            coef[a] -= excess
            break
        excess += limit[a] - coef[a]
        coef[a] = limit[a]
