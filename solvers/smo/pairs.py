"""The SMO iteration: choose two rows by the second-order rule, and solve for them exactly.

It runs on a float32 copy of the working set, twice as many values per instruction and per cache line. The copy holds
curvatures Kᵢᵢ + Kⱼⱼ − 2Kᵢⱼ, not kernel values: the rule needs them anyway, and they keep their precision where the
kernel is nearly constant. Rounding here can only cost time, since the caller updates the real gradient in float64.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.typing import NDArray

from solvers.block import Block
from solvers.compilation import compiled, vectorised

Singles = NDArray[np.float32]

INDEX_BITS = 11
MAX_BLOCK = 1 << INDEX_BITS
LANES = 32  # Blocks are padded to whole unrolled vectors, so that no scalar tail loop runs.
BARRED = np.float32(1e30)  # Added to a gradient to rule its row out without a branch.
FLATTEST = 1e-14  # The least curvature, relative to the largest kernel value.


@compiled
def update_pairs(block: Block, tol: float, max_steps: int, workspace: Singles) -> int:
    """Improve `block.coef` until the block's KKT violation is about `tol`. Returns the pair updates made."""
    size = len(block.coef)
    width = -(-size // LANES) * LANES
    curvatures = workspace[: size * width].reshape(size, width)
    gathered = np.zeros(size, np.bool_)
    state = np.empty((3, width), np.float32)
    gradient, cannot_rise, cannot_fall = state[0], state[1], state[2]
    coef, lower, upper = block.coef, block.lower, block.upper
    unit = 1e-100
    for a in range(width):
        gradient[a], cannot_rise[a], cannot_fall[a] = 0.0, BARRED, BARRED
    for a in range(size):
        unit = max(unit, block.diagonal[a])
        gradient[a] = block.gradient[a]
        cannot_rise[a] = 0.0 if coef[a] < upper[a] else BARRED
        cannot_fall[a] = 0.0 if coef[a] > lower[a] else BARRED

    i = _steepest(gradient, cannot_rise)
    for steps in range(max_steps):
        if not gathered[i]:
            gathered[i] = _gather(block, i, unit, curvatures)
        j, violation = _best_partner(gradient, cannot_fall, curvatures, i)
        if not violation > tol:
            return steps
        if not gathered[j]:
            gathered[j] = _gather(block, j, unit, curvatures)
        rise, fall = upper[i] - coef[i], coef[j] - lower[j]
        step = min((gradient[i] - gradient[j]) / (unit * curvatures[i, j]), rise, fall)
        coef[i] = upper[i] if step == rise else coef[i] + step
        coef[j] = lower[j] if step == fall else coef[j] - step
        cannot_rise[i], cannot_fall[i] = 0.0 if coef[i] < upper[i] else BARRED, 0.0
        cannot_rise[j], cannot_fall[j] = 0.0, 0.0 if coef[j] > lower[j] else BARRED
        i = _move(gradient, cannot_rise, curvatures, i, j, np.float32(step * unit / 2))
    return max_steps


@vectorised
def _gather(block: Block, i: int, unit: float, curvatures: Singles) -> bool:
    source, columns, diagonal = block.values[block.slots[i]], block.columns, block.diagonal
    own, scale = diagonal[i], 1 / unit
    for a in range(len(columns)):
        curvature = (own + diagonal[a] - 2 * source[columns[a]]) * scale
        curvatures[i, a] = curvature if curvature > FLATTEST else FLATTEST
    for a in range(len(columns), curvatures.shape[1]):
        curvatures[i, a] = 1.0
    return True


@vectorised
def _steepest(gradient: Singles, cannot_rise: Singles) -> int:
    best = np.int32(-(2**31))
    for a in range(len(gradient)):
        best = max(best, _rank(gradient[a] - cannot_rise[a], a))
    return int(best) & (MAX_BLOCK - 1)


@vectorised
def _best_partner(gradient: Singles, cannot_fall: Singles, curvatures: Singles, i: int) -> tuple[int, float]:
    """The row whose pairing with i lowers the objective most, and the largest violation with i."""
    own, zero = gradient[i], np.float32(0)
    best = worst = np.int32(0)
    for a in range(len(gradient)):
        slope = own - gradient[a] - cannot_fall[a]
        slope = slope if slope > zero else zero
        worst = max(worst, _rank(slope, a))
        best = max(best, _rank(slope * slope / curvatures[i, a], a))
    worst &= MAX_BLOCK - 1
    return int(best) & (MAX_BLOCK - 1), own - gradient[worst] - cannot_fall[worst]


@vectorised
def _move(gradient: Singles, cannot_rise: Singles, curvatures: Singles, i: int, j: int, half_step: np.float32) -> int:
    """Update the gradient for a step from j to i, and return the steepest row that can rise."""
    # Only differences matter. Keeping row i at zero keeps the contenders where float32 is finest.
    level = gradient[i] - half_step * curvatures[i, j]
    best = np.int32(-(2**31))
    for a in range(len(gradient)):
        gradient[a] += half_step * (curvatures[i, a] - curvatures[j, a]) - level
        best = max(best, _rank(gradient[a] - cannot_rise[a], a))
    return int(best) & (MAX_BLOCK - 1)


@intrinsic
def _rank(_context: Any, _value: Any, _index: Any) -> Any:
    """An int32 that sorts like the float32 value, with the index in its low bits.

    LLVM vectorises an integer maximum, but not a search for the position of a maximum.
    """

    def generate(_target: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        int32 = ir.IntType(32)
        bits = builder.bitcast(arguments[0], int32)
        ordered = builder.xor(bits, builder.lshr(builder.ashr(bits, int32(31)), int32(1)))
        return builder.or_(builder.and_(ordered, int32(-MAX_BLOCK)), builder.trunc(arguments[1], int32))

    return types.int32(types.float32, types.int64), generate
