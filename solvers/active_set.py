"""Newton steps on the free coefficients, in float64, with one row leaving or joining them at each pivot.

Their cost does not depend on conditioning, so they finish what pair updates approach slowly (large C, low rank),
and they turn a QP backend's approximate answer into one with exact zeros.
"""

import numpy as np

from solvers import cholesky
from solvers.block import Block
from solvers.certificate import extremes
from solvers.compilation import Floats, Indices, compiled, vectorised

RIDGE = 1e-13


@compiled
def pivot(block: Block, tol: float, max_pivots: int, max_free: int) -> int:
    """Improve the feasible `block.coef` until the block's KKT violation is at most `tol`. Returns the pivots made."""
    size = len(block.coef)
    room = min(size, max_free)
    free, count = np.empty(room, np.int64), room - room
    factor, scratch = np.empty((room, room)), np.empty((4, size))
    residual, accounted = scratch[2], scratch[3]  # The free rows' gradient; the β that `block.gradient` belongs to.
    kernel_rows = np.empty((size, size))
    for a in range(size):
        accounted[a] = block.coef[a]
    for a in range(size):
        if block.lower[a] < block.coef[a] < block.upper[a] and count < room:
            count = _admit(block, a, free, count, factor, kernel_rows, scratch[0])
    pivots = 0
    while pivots < max_pivots:
        for k in range(count):
            residual[k] = block.gradient[free[k]]
        while count > 1 and pivots < max_pivots:
            pivots += 1
            blocked = _newton_step(block, free, count, factor, residual, scratch[0], scratch[1])
            if blocked < 0:
                break
            cholesky.delete(factor, count, blocked)
            count -= 1
            for k in range(blocked, count):
                free[k], residual[k] = free[k + 1], residual[k + 1]
        _update_gradient(block, kernel_rows, accounted)
        highest, lowest = extremes(block.coef, block.gradient, block.lower, block.upper)
        if not highest - lowest > tol or count == room:
            break
        entering = _worst_violator(block, free, count, (highest + lowest) / 2, scratch[0])
        pivots += count <= 1
        if entering >= 0:
            count = _admit(block, entering, free, count, factor, kernel_rows, scratch[0])
    return pivots


@compiled
def _admit(block: Block, a: int, free: Indices, count: int, factor: Floats, kernel_rows: Floats, column: Floats) -> int:
    """Add row a to the free set."""
    source = block.values[block.slots[a]]
    for b in range(len(block.columns)):
        kernel_rows[a, b] = source[block.columns[b]]
    free[count] = a
    # A constant added to K changes nothing where Σβ = 0, and keeps H regular wherever the problem is.
    constant = block.diagonal[0] if block.diagonal[0] > 0 else 1.0
    for k in range(count + 1):
        column[k] = kernel_rows[a, free[k]] + constant
    cholesky.append(factor, count, column, RIDGE * abs(column[count]))
    return count + 1


@compiled
def _newton_step(
    block: Block, free: Indices, count: int, factor: Floats, residual: Floats, direction: Floats, ones: Floats
) -> int:
    """Move towards the optimum over the free rows. Returns the position of the one that hit a bound, or -1."""
    level = residual[0]
    for k in range(count):
        residual[k] -= level
        direction[k], ones[k] = residual[k], 1.0
    cholesky.solve_transposed(factor, count, direction)
    cholesky.solve_transposed(factor, count, ones)
    along = norm = 0.0
    for k in range(count):
        along += ones[k] * direction[k]
        norm += ones[k] * ones[k]
    for k in range(count):
        direction[k] -= along / norm * ones[k]  # The multiplier that keeps Σβ = 0.
    cholesky.solve(factor, count, direction)
    drift, longest = 0.0, 0
    for k in range(count):
        drift += direction[k]
        longest = k if abs(direction[k]) > abs(direction[longest]) else longest
    if not np.isfinite(drift):
        return -1
    direction[longest] -= drift

    step, blocked = 1.0, -1
    for k in range(count):
        a = free[k]
        distance = (block.upper[a] if direction[k] > 0 else block.lower[a]) - block.coef[a]
        if abs(distance) < step * abs(direction[k]):
            step, blocked = distance / direction[k], k
    for k in range(count):
        a = free[k]
        moved = block.coef[a] + step * direction[k] if k != blocked else np.inf * direction[k]
        block.coef[a] = min(max(moved, block.lower[a]), block.upper[a])
        residual[k] *= 1 - step
    return blocked


@vectorised
def _update_gradient(block: Block, kernel_rows: Floats, accounted: Floats) -> None:
    gradient = block.gradient
    for a in range(len(accounted)):
        change = block.coef[a] - accounted[a]
        if change != 0.0:
            accounted[a] = block.coef[a]
            for b in range(len(gradient)):
                gradient[b] -= change * kernel_rows[a, b]


@compiled
def _worst_violator(block: Block, free: Indices, count: int, bias: float, pull: Floats) -> int:
    """The row outside the free set that most wants to move, or -1."""
    if count:
        bias = block.gradient[free[0]]
    for a in range(len(block.coef)):
        excess = block.gradient[a] - bias
        can_move = block.coef[a] < block.upper[a] if excess > 0 else block.coef[a] > block.lower[a]
        pull[a] = abs(excess) if can_move else 0.0
    for k in range(count):
        pull[free[k]] = 0.0
    worst, strongest = -1, 0.0
    for a in range(len(block.coef)):
        if pull[a] > strongest:
            worst, strongest = a, pull[a]
    return worst
