"""Newton steps on the free coefficients, in float64, with one row leaving or joining them at each pivot.

Their cost does not depend on conditioning, so they finish what pair updates approach slowly (large C, low rank),
and they turn a QP backend's approximate answer into one with exact zeros.
"""

from typing import NamedTuple, Self

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.compilation import compiled, helper
from solvers.loops import cholesky
from solvers.loops.block import Block
from solvers.loops.ordering import MAX_BLOCK, larger, rank, smaller
from solvers.scratch import reusable

RIDGE = 1e-13


class FreeSet(NamedTuple):
    """Scratch space. The k-th free row is `members[k]`, and `factor` is the Cholesky factor of their kernel matrix."""

    members: Indices
    factor: Floats
    kernel_rows: Floats  # Row a of the block, once a has been free, starts at a·size.
    vectors: Floats

    @classmethod
    def with_room(cls, size: int) -> Self:
        # An odd row length keeps a column of the factor from landing in a single cache set.
        factor = reusable("factor", size * (size | 1)).reshape(size, -1)
        return cls(np.empty(size, np.int64), factor, reusable("kernel rows", size * size), np.empty((5, size)))


@compiled
def pivot(block: Block, size: int, free: FreeSet, tol: float, max_pivots: int) -> int:
    """Improve the feasible `block.coef` until the block's KKT violation is at most `tol`. Returns the pivots made."""
    members = free.members
    # `accounted` is the β that `block.gradient` belongs to. `residual` is the free rows' gradient, kept up to date.
    residual, accounted, is_free = free.vectors[2], free.vectors[3], free.vectors[4]
    count = pivots = 0
    for a in range(size):
        accounted[a], is_free[a] = block.coef[a], 0.0
        if block.lower[a] < block.coef[a] < block.upper[a]:
            count = _admit(block, size, free, count, a)
    while pivots < max_pivots:
        for k in range(count):
            residual[k] = block.gradient[members[k]]
        while count > 1 and pivots < max_pivots:
            pivots += 1
            blocked = _newton_step(block, free, count)
            if blocked < 0:
                break
            _account(block, size, free, members[blocked])
            is_free[members[blocked]] = 0.0
            cholesky.delete(free.factor, count, blocked)
            count -= 1
            for k in range(blocked, count):
                members[k], residual[k] = members[k + 1], residual[k + 1]
        for k in range(count):
            _account(block, size, free, members[k])

        rising, falling = _worst_pair(block, size)
        if not block.gradient[rising] - block.gradient[falling] > tol:
            break
        pivots += count <= 1
        bias = block.gradient[members[0] if count else falling]
        entering = rising if block.gradient[rising] - bias >= bias - block.gradient[falling] else falling
        if not is_free[entering]:  # Otherwise rounding has left the free rows uneven, and another step evens them.
            count = _admit(block, size, free, count, entering)
    return pivots


@helper
def _admit(block: Block, size: int, free: FreeSet, count: int, a: int) -> int:
    """Add row a to the free set."""
    source, row, column = block.values[block.slots[a]], free.kernel_rows[a * size :], free.vectors[0]
    for b in range(size):
        row[b] = source[block.columns[b]]
    free.members[count], free.vectors[4, a] = a, 1.0
    # A constant added to K changes nothing where Σβ = 0, and keeps the matrix regular wherever the problem is.
    constant = block.diagonal[0] if block.diagonal[0] > 0 else 1.0
    for k in range(count + 1):
        column[k] = row[free.members[k]] + constant
    cholesky.append(free.factor, count, column, RIDGE * abs(column[count]))
    return count + 1


@helper
def _newton_step(block: Block, free: FreeSet, count: int) -> int:
    """Move towards the optimum over the free rows. Returns the position of the one that hit a bound, or -1."""
    direction, ones, residual = free.vectors[0], free.vectors[1], free.vectors[2]
    level = residual[0]
    for k in range(count):
        residual[k] -= level
        direction[k], ones[k] = residual[k], 1.0
    cholesky.solve_transposed(free.factor, count, direction)
    cholesky.solve_transposed(free.factor, count, ones)
    along = norm = 0.0
    for k in range(count):
        along += ones[k] * direction[k]
        norm += ones[k] * ones[k]
    multiplier = along / norm  # Of the constraint Σβ = 0.
    for k in range(count):
        direction[k] -= multiplier * ones[k]
    cholesky.solve(free.factor, count, direction)
    drift, longest = 0.0, 0
    for k in range(count):
        drift += direction[k]
        longest = k if abs(direction[k]) > abs(direction[longest]) else longest
    if not abs(drift) < np.inf:
        return -1
    direction[longest] -= drift

    step, blocked = 1.0, -1
    for k in range(count):
        a = free.members[k]
        distance = (block.upper[a] if direction[k] > 0 else block.lower[a]) - block.coef[a]
        if abs(distance) < step * abs(direction[k]):
            step, blocked = distance / direction[k], k
    for k in range(count):
        a = free.members[k]
        moved = block.coef[a] + step * direction[k] if k != blocked else np.inf * direction[k]
        block.coef[a] = smaller(larger(moved, block.lower[a]), block.upper[a])
        residual[k] *= 1 - step
    return blocked


@helper
def _account(block: Block, size: int, free: FreeSet, a: int) -> None:
    """Bring the block's gradient up to date with row a's coefficient."""
    change, row = block.coef[a] - free.vectors[3, a], free.kernel_rows[a * size :]
    free.vectors[3, a] = block.coef[a]
    for b in range(size):
        block.gradient[b] -= change * row[b]


@helper
def _worst_pair(block: Block, size: int) -> tuple[int, int]:
    """The row that can rise with the largest gradient, and the one that can fall with the smallest."""
    rising = falling = -(2**63)
    for a in range(size):
        coef, gradient = block.coef[a], block.gradient[a]
        rising = larger(rising, rank(gradient if coef < block.upper[a] else -np.inf, a))
        falling = larger(falling, rank(-gradient if coef > block.lower[a] else -np.inf, a))
    rising, falling = rising & (MAX_BLOCK - 1), falling & (MAX_BLOCK - 1)
    can_move = block.coef[rising] < block.upper[rising] and block.coef[falling] > block.lower[falling]
    return rising, falling if can_move else rising
