"""The SMO iteration: choose two rows by the second-order rule, and solve for them.

It runs in float32, with twice as many values per instruction and per cache line. Rounding here can only cost time,
since the caller updates the real gradient in float64.
"""

import numpy as np

from solvers.compilation import helper
from solvers.loops.block import Block
from solvers.loops.ordering import MAX_BLOCK, positive_rank
from solvers.smo.residents import COUNT, LANES, STRIDE, Residents, Singles, fill_in

BARRED = np.float32(1e30)  # In place of a gradient, it rules a row out without a branch.
OVERSHOOT = 1.3  # Stepping past a pair's optimum, as in successive over-relaxation, saves about a fifth of the steps.


@helper
def update_pairs(block: Block, residents: Residents, gradients: Singles, tol: float, max_steps: int) -> int:
    """Improve `block.coef` until the block's KKT violation is about `tol`. Returns the pair updates made."""
    size, stride = residents.shape[COUNT], residents.shape[STRIDE]
    width = -(-size // LANES) * LANES
    # The gradient twice: as −BARRED where a row cannot rise, and as +BARRED where it cannot fall.
    rising, falling = gradients[0, :width], gradients[1, :width]
    coef, lower, upper = block.coef, block.lower, block.upper
    i = size - size  # A literal 0 would have numba compile each callee twice.
    for a in range(width):
        rising[a] = block.gradient[a] if a < size and coef[a] < upper[a] else -BARRED
        falling[a] = block.gradient[a] if a < size and coef[a] > lower[a] else BARRED
        i = a if rising[a] > rising[i] else i

    for steps in range(max_steps):
        if not (i < size and coef[i] < upper[i]):  # Only after an overflow.
            return steps
        row_i = residents.curvatures[i * stride : i * stride + width]
        if residents.known[i] < size:
            fill_in(residents, block, i, row_i)
        j = _best_partner(falling, row_i, rising[i])
        slope = rising[i] - falling[j]
        if not (slope > 0 and j < size) or (
            slope <= tol and steps % 4 == 0 and not _any_below(falling, rising[i] - tol)
        ):
            return steps
        row_j = residents.curvatures[j * stride : j * stride + width]
        if residents.known[j] < size:
            fill_in(residents, block, j, row_j)
        rise, fall = upper[i] - coef[i], coef[j] - lower[j]
        step = min(OVERSHOOT * slope / row_i[j], rise, fall)
        coef[i] = upper[i] if step == rise else coef[i] + step
        coef[j] = lower[j] if step == fall else coef[j] - step
        falling[i], rising[j] = rising[i], falling[j]
        rising[i] = rising[i] if coef[i] < upper[i] else -BARRED
        falling[j] = falling[j] if coef[j] > lower[j] else BARRED
        # Only differences matter. Row j can now rise, so putting it just above zero makes the steepest row positive,
        # and keeps the contenders where float32 is finest.
        half_step = np.float32(step / 2)
        level = rising[j] + half_step * row_i[j] - slope * np.float32(0.001)
        i = _move(rising, falling, row_i, row_j, half_step, level)
    return max_steps


@helper
def _best_partner(falling: Singles, curvatures: Singles, own: np.float32) -> int:
    """The row whose pairing with a row of gradient `own` lowers the objective most."""
    best, zero = np.int32(0), np.float32(0)
    for a in range(len(falling)):
        slope = own - falling[a]
        slope = slope if slope > zero else zero
        best = max(best, positive_rank(slope * slope / curvatures[a], a))
    return int(best) & (MAX_BLOCK - 1)


@helper
def _any_below(values: Singles, limit: float) -> bool:
    count, bound = np.int32(0), np.float32(limit)
    for a in range(len(values)):
        count = max(count, np.int32(values[a] < bound))
    return bool(count)


@helper
def _move(
    rising: Singles, falling: Singles, row_i: Singles, row_j: Singles, half_step: np.float32, level: np.float32
) -> int:
    """Update the gradient for a step from j to i, and return the steepest row that can rise."""
    best = np.int32(0)
    for a in range(len(rising)):
        change = half_step * (row_i[a] - row_j[a]) - level
        steepness = rising[a] = rising[a] + change
        falling[a] += change
        best = max(best, positive_rank(steepness, a))
    return int(best) & (MAX_BLOCK - 1)
