"""The SMO iteration: choose two rows by the second-order rule, and solve for them.

It runs in float32, with twice as many values per instruction and per cache line. Rounding here can only cost time,
since the caller updates the real gradient in float64.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from solvers.arrays import Floats
from solvers.compilation import helper
from solvers.loops.block import Block
from solvers.loops.ordering import MAX_BLOCK, bits, larger, order_key, smaller, tagged
from solvers.scratch import reusable
from solvers.smo.residents import COUNT, LANES, STRIDE, Residents, Singles, fill_in
from solvers.smo.working_set import NEVER

Tags = NDArray[np.int32]

OVERSHOOT = 1.15  # Stepping past a pair's optimum, as in successive over-relaxation, saves steps.
LEAST_STEPS, FREE_ROWS_PER_STEP = 16, 5  # How many pair updates lie between two leaps.


class Walk(NamedTuple):
    """Scratch space. A row's tag is as `tagged` takes it, or 0 if the row cannot move that way."""

    gradient: Singles
    earlier_gradient: Singles
    rising: Tags
    falling: Tags
    earlier_coef: Floats

    @classmethod
    def with_room(cls, size: int) -> Self:
        singles = reusable("walk", 4 * (size // LANES + 1) * LANES, np.float32).reshape(4, -1)
        return cls(singles[0], singles[1], singles[2].view(np.int32), singles[3].view(np.int32), np.empty(size))


@helper
def update_pairs(block: Block, residents: Residents, walk: Walk, highest: float, tol: float, max_steps: int) -> int:
    """Improve `block.coef` until the block's KKT violation is about `tol`. Returns the pair updates made."""
    size, stride = residents.shape[COUNT], residents.shape[STRIDE]
    width = -(-size // LANES) * LANES
    gradient, rising, falling = walk.gradient, walk.rising, walk.falling
    coef, lower, upper = block.coef, block.lower, block.upper
    for a in range(width):
        gradient[a], rising[a], falling[a] = 0, 0, 0
    for a in range(size):
        gradient[a] = walk.earlier_gradient[a] = block.gradient[a] - highest

    i = next_leap = 0
    blocked = True
    for steps in range(max_steps):
        if steps == next_leap:
            i, n_free = _leap(block, walk, size, 0.0 if blocked else _leap_length(block, walk, size))
            next_leap, blocked = steps + LEAST_STEPS + n_free // FREE_ROWS_PER_STEP, False
        if not rising[i]:  # Only after an overflow.
            return steps
        row_i = residents.curvatures[i * stride : i * stride + width]
        if residents.known[i] < size:
            fill_in(residents, block, i, row_i)
        j = _best_partner(gradient, falling, row_i, gradient[i])
        slope = gradient[i] - gradient[j]
        if not (slope > 0 and falling[j]) or (
            slope <= tol and steps % 4 == 0 and not _any_below(gradient, falling, width, gradient[i] - tol)
        ):
            return steps
        row_j = residents.curvatures[j * stride : j * stride + width]
        if residents.known[j] < size:
            fill_in(residents, block, j, row_j)
        rise, fall = upper[i] - coef[i], coef[j] - lower[j]
        step = smaller(OVERSHOOT * slope / row_i[j], smaller(rise, fall))
        coef[i] = upper[i] if step == rise else coef[i] + step
        coef[j] = lower[j] if step == fall else coef[j] - step
        falling[i], rising[j] = rising[i], falling[j]
        if coef[i] >= upper[i]:
            rising[i], blocked = 0, blocked | (walk.earlier_coef[i] != upper[i])
        if coef[j] <= lower[j]:
            falling[j], blocked = 0, blocked | (walk.earlier_coef[j] != lower[j])
        # Only differences matter. Row j can now rise, so putting it just above zero makes the steepest row positive,
        # and keeps the contenders where float32 is finest.
        half_step = np.float32(step / 2)
        level = gradient[j] + half_step * row_i[j] - slope * np.float32(0.001)
        i = _move(gradient, rising, row_i, row_j, half_step, level)
    return max_steps


@helper
def _best_partner(gradient: Singles, falling: Tags, curvatures: Singles, own: np.float32) -> int:
    """The row whose pairing with a row of gradient `own` lowers the objective most, by slope² / curvature."""
    best = np.int32(0)
    for a in range(len(curvatures)):
        # A float's bits are close to its logarithm, which spares a division.
        gain = bits(larger(own - gradient[a], np.float32(0))) - (bits(curvatures[a]) >> 1)
        best = larger(best, tagged(gain, falling[a]))
    return int(best) & (MAX_BLOCK - 1)


@helper
def _any_below(gradient: Singles, falling: Tags, width: int, limit: float) -> bool:
    found, bound = np.int32(0), np.float32(limit)
    for a in range(width):
        found = smaller(found, np.int32(falling[a] * (gradient[a] < bound)))
    return found != 0


@helper
def _move(
    gradient: Singles, rising: Tags, row_i: Singles, row_j: Singles, half_step: np.float32, level: np.float32
) -> int:
    """Update the gradient for a step from j to i, and return the steepest row that can rise."""
    best = np.int32(0)
    for a in range(len(row_i)):
        steepness = gradient[a] = gradient[a] + (half_step * (row_i[a] - row_j[a]) - level)
        best = larger(best, tagged(bits(steepness), rising[a]))
    return int(best) & (MAX_BLOCK - 1)


@helper
def _leap_length(block: Block, walk: Walk, size: int) -> float:
    """How many times over to repeat all that has moved since the last leap began.

    Pair updates zigzag along a narrow valley, and their sum points down it. The gradient's change is the kernel's
    product with that sum, so the line search reads no kernel value.
    """
    coef, earlier, slope, curvature, drift, length = block.coef, walk.earlier_coef, 0.0, 0.0, 0.0, 1e-300
    for a in range(size):
        moved = coef[a] - earlier[a]
        slope += moved * walk.gradient[a]
        curvature += moved * (walk.earlier_gradient[a] - walk.gradient[a])
        drift += moved
        length += abs(moved)
    haste = larger(curvature, 0.0) / slope if slope > 0 else 1e300
    for a in range(size):
        moved = coef[a] - earlier[a]
        moved -= abs(moved) * (drift / length)  # A leap must not magnify the rounding error in Σβ.
        earlier[a] = moved
        rise, fall = block.upper[a] - coef[a], coef[a] - block.lower[a]
        distance = rise if moved > 0 else fall
        haste = larger(haste, abs(moved) / larger(distance, 1e-300))
    return (1 + 1e-14) / haste if 0 < haste < 1e100 else 0.0


@helper
def _leap(block: Block, walk: Walk, size: int, length: float) -> tuple[int, int]:
    """Returns the steepest row that can rise, and the number of free rows."""
    coefs, gradients, lower, upper = block.coef, walk.gradient, block.lower, block.upper
    for a in range(size):
        coef, moved = coefs[a], walk.earlier_coef[a] if length > 0 else 0.0
        coefs[a], walk.earlier_coef[a] = smaller(larger(coef + length * moved, lower[a]), upper[a]), coef
    for a in range(size):
        gradient = gradients[a]
        gradients[a] = gradient + np.float32(length) * (gradient - walk.earlier_gradient[a])
        walk.earlier_gradient[a] = gradient
    best, n_free = NEVER, 0
    for a in range(size):
        can_rise, can_fall, tag = coefs[a] < upper[a], coefs[a] > lower[a], a - MAX_BLOCK
        gradient, walk.rising[a], walk.falling[a] = gradients[a], tag * can_rise, tag * can_fall
        best = larger(best, tagged(order_key(gradient if can_rise else np.float32(-np.inf)), np.int32(tag)))
        n_free += can_rise & can_fall
    return int(best) & (MAX_BLOCK - 1), n_free
