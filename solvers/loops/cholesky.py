"""An upper triangular factor R of H = RᵀR that follows H as rows and columns come and go."""

import numpy as np

from solvers.arrays import Floats
from solvers.compilation import helper
from solvers.loops.ordering import larger


@helper
def solve_transposed(factor: Floats, size: int, vector: Floats) -> None:
    """Replace `vector` by R⁻ᵀ·vector."""
    for i in range(size):
        value = vector[i] = vector[i] / factor[i, i]
        row, rest = factor[i, i + 1 : size], vector[i + 1 : size]
        for j in range(len(row)):
            rest[j] -= value * row[j]


@helper
def solve(factor: Floats, size: int, vector: Floats) -> None:
    """Replace `vector` by R⁻¹·vector."""
    for i in range(size - 1, -1, -1):
        row, rest, known = factor[i, i + 1 : size], vector[i + 1 : size], 0.0
        for j in range(len(row)):
            known += row[j] * rest[j]
        vector[i] = (vector[i] - known) / factor[i, i]


@helper
def append(factor: Floats, size: int, column: Floats, ridge: float) -> None:
    """Grow H by `column`, whose last entry is the new diagonal one. The ridge keeps a singular H solvable."""
    solve_transposed(factor, size, column)
    remainder = column[size]
    for i in range(size):
        factor[i, size] = column[i]
        remainder -= column[i] * column[i]
    factor[size, size] = np.sqrt(larger(remainder, 0.0) + ridge)


@helper
def delete(factor: Floats, size: int, position: int) -> None:
    """Remove one row and column of H: close the gap in R, and restore its triangle by Givens rotations."""
    for i in range(position + 1):
        row = factor[i, position:size]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(position, size - 1):
        above, below = factor[i, i : size - 1], factor[i + 1, i:size]
        length = np.sqrt(above[0] * above[0] + below[1] * below[1])
        cosine, sine = above[0] / length, below[1] / length
        for j in range(len(above)):
            a, b = above[j], below[j + 1]
            above[j] = cosine * a + sine * b
            below[j] = cosine * b - sine * a
