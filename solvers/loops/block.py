"""Coefficients with their gradient and bounds: for a whole problem, or copied out for a working set."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from solvers.arrays import Floats, Indices
from solvers.compilation import compiled, helper
from solvers.loops.rows import Rows

# Scaling β to the next C keeps bounded variables bounded. With so few per free one, β itself is the nearer start.
FEW_BOUNDED = 0.7


class Point(NamedTuple):
    coef: Floats
    gradient: Floats
    lower: Floats
    upper: Floats

    @property
    def is_free(self) -> NDArray[np.bool_]:
        return (self.lower < self.coef) & (self.coef < self.upper)

    @property
    def violation(self) -> float:
        highest, lowest = extremes(*self)
        return highest - lowest


@compiled
def extremes(coef: Floats, gradient: Floats, lower: Floats, upper: Floats) -> tuple[float, float]:
    """The largest gradient among those that can rise, and the smallest among those that can fall."""
    highest, lowest = -np.inf, np.inf
    for i in range(len(coef)):
        if np.isnan(gradient[i]):
            return np.nan, np.nan
        highest = gradient[i] if coef[i] < upper[i] and gradient[i] > highest else highest
        lowest = gradient[i] if coef[i] > lower[i] and gradient[i] < lowest else lowest
    return highest, lowest


class Block(NamedTuple):
    """The first entries of each array describe a working set: K[a, b] is `values[slots[a], columns[b]]`."""

    values: Floats
    slots: Indices
    columns: NDArray[np.uint32]
    diagonal: Floats
    coef: Floats
    gradient: Floats
    lower: Floats
    upper: Floats

    @classmethod
    def with_room(cls, rows: Rows, size: int) -> Self:
        return cls(rows.values, np.empty(size, np.int64), np.empty(size, np.uint32), *np.empty((5, size)))


@helper
def copy_in(block: Block, rows: Rows, point: Point, chosen: Indices) -> bool:
    """Fill the block from the `chosen` rows. Returns whether all their kernel rows are in memory."""
    present = True
    for a in range(len(chosen)):
        i = chosen[a]
        member = block.columns[a] = rows.members[i]
        block.slots[a], block.diagonal[a] = rows.slots[member], rows.diagonal[member]
        block.coef[a], block.gradient[a] = point.coef[i], point.gradient[i]
        block.lower[a], block.upper[a] = point.lower[i], point.upper[i]
        present &= block.slots[a] >= 0
    return present
