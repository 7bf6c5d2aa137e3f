"""The one judge of every backend: bias, support vectors, objective, KKT violation and duality gap from β alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.compilation import Floats, Indices, compiled
from solvers.problem import DualProblem

SNAP_DISTANCE = 1e-13
EQUALITY_TOLERANCE = 1e-9
LOOSE_GAP = 0.01  # A converged fit has a smaller one, at any tolerance up to the default.
EPSILON = float(np.finfo(np.float64).eps)


@dataclass(slots=True, eq=False)
class Solution:
    """One fit. The decision function is f(x) = Σ coef[i]·k(xᵢ, x) + bias."""

    C: float
    coef: Floats  # β = y·α
    bias: float
    objective: float  # ½ βᵀKβ − yᵀβ, as LIBSVM reports it
    squared_norm: float  # βᵀKβ = ‖f − bias‖² in the feature space
    kkt_violation: float
    duality_gap: float  # relative to the primal value
    n_support: int
    n_bounded: int
    converged: bool
    iterations: int

    @property
    def support(self) -> Indices:
        """The rows with a non-zero coefficient."""
        return self.coef.nonzero()[0]


def certify(
    problem: DualProblem, Cs: Sequence[float], coefs: Floats, iterations: Sequence[int], tol: float
) -> list[Solution]:
    """Snap each row of `coefs` to its bounds, in place, and judge it against a gradient computed from scratch."""
    for C, coef in zip(Cs, coefs, strict=True):
        _snap(coef, C, problem.lower, problem.upper)
    gradients, diagonal, tol = problem.gradients(coefs, Cs), problem.diagonal, float(tol)
    return [
        Solution(C, coef, *_judge(coef, gradient, C, problem.y, problem.weights, diagonal, tol), spent)
        for C, coef, gradient, spent in zip(Cs, coefs, gradients, iterations, strict=True)
    ]


@compiled
def _snap(coef: Floats, C: float, lower: Floats, upper: Floats) -> None:
    # Zero is measured against the largest coefficient, because a hard margin's C says nothing about their size.
    largest = 0.0
    for i in range(len(coef)):
        coef[i] = min(max(coef[i], C * lower[i]), C * upper[i]) if np.isfinite(coef[i]) else 0.0
        largest = max(largest, abs(coef[i]))
    for i in range(len(coef)):
        bound = C * (lower[i] + upper[i])
        if abs(coef[i]) >= (1 - SNAP_DISTANCE) * abs(bound):
            coef[i] = bound
        elif abs(coef[i]) <= SNAP_DISTANCE * largest:
            coef[i] = 0.0


@compiled
def _judge(
    coef: Floats, gradient: Floats, C: float, y: Floats, weights: Floats, diagonal: Floats, tol: float
) -> tuple[float, float, float, float, float, int, int, bool]:
    n_support = n_bounded = 0
    highest, lowest = -np.inf, np.inf
    free_gradient = squared_norm = total = mass = reach = largest = 0.0
    for i in range(len(coef)):
        alpha, bound = abs(coef[i]), C * weights[i]
        if alpha < bound if y[i] > 0 else alpha > 0:
            highest = max(highest, gradient[i])
        if alpha > 0 if y[i] > 0 else alpha < bound:
            lowest = min(lowest, gradient[i])
        if alpha > 0:
            n_support += 1
            n_bounded += alpha == bound
            free_gradient += gradient[i] if alpha < bound else 0.0
            squared_norm += coef[i] * (y[i] - gradient[i])
            total += coef[i]
            mass += alpha
            reach += alpha * np.sqrt(abs(diagonal[i]))
            largest = max(largest, abs(diagonal[i]))
    # With no free vector, any bias between the extremes is optimal. LIBSVM takes the middle too.
    bias = free_gradient / (n_support - n_bounded) if n_support > n_bounded else (highest + lowest) / 2
    loss = 0.0
    for i in range(len(coef)):
        loss += weights[i] * max(y[i] * (gradient[i] - bias), 0.0) if np.isfinite(gradient[i]) else np.inf
    objective = squared_norm / 2 - mass
    primal = squared_norm / 2 + C * loss
    violation = max(highest - lowest, 0.0) if np.isfinite(loss) else np.inf
    feasible = abs(total) <= EQUALITY_TOLERANCE * mass
    # A small violation proves nothing once rounding in Kβ is as large as the tolerance.
    measurable = EPSILON * reach * np.sqrt(largest) <= tol
    if violation < 1 and primal + objective > max(LOOSE_GAP, 10 * tol) * abs(primal):
        # A hard margin's C magnifies shortfalls that are within the tolerance. Stretching f removes them, and any f
        # bounds the optimum from above.
        stretch, loss = 1 / (1 - violation), 0.0
        for i in range(len(coef)):
            loss += weights[i] * max(stretch * (y[i] * (gradient[i] - bias) - violation), 0.0)
        primal = min(primal, stretch**2 * squared_norm / 2 + C * loss)
    gap = max(primal + objective, 0.0) / abs(primal)
    converged = violation <= tol and feasible and measurable
    return bias, objective, max(squared_norm, 0.0), violation, gap, n_support, n_bounded, converged
