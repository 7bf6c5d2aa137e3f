"""The one judge of every backend: bias, support vectors, objective, KKT violation and duality gap from β alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.compilation import compiled
from solvers.loops.ordering import larger, smaller
from solvers.problem import BoxQP

SNAP_DISTANCE = 1e-13
EQUALITY_TOLERANCE = 1e-9
LOOSE_GAP = 0.01  # Above this relative duality gap, a tighter bound on the primal value is tried.
EPSILON = float(np.finfo(np.float64).eps)


@dataclass(slots=True, eq=False)
class Solution:
    """One fit. Its decision function is f(x) = Σ coef[i]·k(xᵢ, x) + bias.

    Attributes
    ----------
    C : float
        The value that it was fitted with.
    coef : ndarray
        β, which is y·α in classification.
    bias : float
        The constant of the decision function.
    objective : float
        The minimised value, as LIBSVM reports it: ½ βᵀKβ − yᵀβ in classification.
    squared_norm : float
        βᵀKβ, the squared norm of f − bias in the feature space.
    kkt_violation : float
        How far it is from the conditions of optimality.
    duality_gap : float
        As a share of the primal value.
    n_support : int
        The number of support vectors.
    n_bounded : int
        The number of those whose coefficient is at its bound.
    converged : bool
        Whether the violation is within the solver's tolerance.
    iterations : int
        How many the solver spent.

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.array([[-2.0], [-1], [1], [3]]), [-1, -1, 1, 1]
    >>> (solution,) = SMO().path(DualProblem(X @ X.T, y), [10])
    >>> solution.support.tolist(), round(solution.objective, 3), solution.converged
    ([1, 2], -0.5, True)
    """

    C: float
    coef: Floats
    bias: float
    objective: float
    squared_norm: float
    kkt_violation: float
    duality_gap: float
    n_support: int
    n_bounded: int
    converged: bool
    iterations: int

    @property
    def support(self) -> Indices:
        """The rows with a non-zero coefficient."""
        return self.coef.nonzero()[0]


def certify(
    problem: BoxQP, Cs: Sequence[float], coefs: Floats, iterations: Sequence[int], tol: float
) -> list[Solution]:
    """Snap each row of `coefs` to its bounds, in place, and judge it against a gradient computed from scratch."""
    for C, coef in zip(Cs, coefs, strict=True):
        snap(coef, C, problem.lower, problem.upper)
    gradients = problem.gradients(coefs, Cs)
    return [judged(problem, *fit, tol) for fit in zip(Cs, coefs, gradients, iterations, strict=True)]


def judged(problem: BoxQP, C: float, coef: Floats, gradient: Floats, iterations: int, tol: float) -> Solution:
    verdict = judge(coef, gradient, C, problem.linear, problem.lower, problem.upper, problem.diagonal, float(tol))
    return Solution(C, coef, *verdict, iterations)


@compiled
def snap(coef: Floats, C: float, lower: Floats, upper: Floats) -> None:
    # Zero is measured against the largest coefficient, because a hard margin's C says nothing about their size.
    largest = 0.0
    for i in range(len(coef)):
        coef[i] = smaller(C * upper[i], larger(C * lower[i], coef[i])) if np.isfinite(coef[i]) else 0.0
        largest = larger(abs(coef[i]), largest)
    for i in range(len(coef)):
        bound = C * (upper[i] if coef[i] > 0 else lower[i])
        if coef[i] != 0 and abs(coef[i]) >= (1 - SNAP_DISTANCE) * abs(bound):
            coef[i] = bound
        elif abs(coef[i]) <= SNAP_DISTANCE * largest:
            coef[i] = 0.0


@compiled
def judge(
    coef: Floats, gradient: Floats, C: float, linear: Floats, lower: Floats, upper: Floats, diagonal: Floats, tol: float
) -> tuple[float, float, float, float, float, int, int, bool]:
    n_support = n_bounded = n_free = 0
    highest, lowest = -np.inf, np.inf
    free_gradient = squared_norm = reward = total = mass = reach = largest = steepest = 0.0
    for i in range(len(coef)):
        can_rise, can_fall = coef[i] < C * upper[i], coef[i] > C * lower[i]
        if can_rise:
            highest = larger(gradient[i], highest)
        if can_fall:
            lowest = smaller(gradient[i], lowest)
        if can_rise and can_fall:  # In a two-sided box, that includes β = 0.
            n_free += 1
            free_gradient += gradient[i]
        if coef[i] != 0:
            n_support += 1
            n_bounded += not (can_rise and can_fall)
            squared_norm += coef[i] * (linear[i] - gradient[i])
            reward += coef[i] * linear[i]
            total += coef[i]
            mass += abs(coef[i])
            reach += abs(coef[i]) * np.sqrt(abs(diagonal[i]))
            largest = larger(abs(diagonal[i]), largest)
            steepest = larger(abs(linear[i]), steepest)
    # With no free vector, any bias between the extremes is optimal. LIBSVM takes the middle too.
    bias = free_gradient / n_free if n_free else (highest + lowest) / 2
    # The primal charges each residual p − f at the bound on its side. For labels, that is the weighted hinge loss.
    loss = 0.0
    for i in range(len(coef)):
        residual = gradient[i] - bias
        loss += (upper[i] if residual > 0 else lower[i]) * residual if np.isfinite(gradient[i]) else np.inf
    objective = squared_norm / 2 - reward
    primal = squared_norm / 2 + C * loss
    violation = larger(0.0, highest - lowest) if np.isfinite(loss) else np.inf
    feasible = abs(total) <= EQUALITY_TOLERANCE * mass
    # A small violation proves nothing once rounding in Kβ is as large as the tolerance, or a huge p swallows Kβ.
    measurable = EPSILON * reach * np.sqrt(largest) <= tol and EPSILON * steepest <= larger(EPSILON, tol)
    if violation < steepest and primal + objective > larger(10 * tol, LOOSE_GAP) * abs(primal):
        # A hard margin's C magnifies shortfalls that are within the tolerance. Stretching f removes them, and any f
        # bounds the optimum from above.
        shortfall = violation / steepest
        stretch, loss = 1 / (1 - shortfall), 0.0
        for i in range(len(coef)):
            residual = stretch * (gradient[i] - bias - shortfall * linear[i])
            loss += (upper[i] if residual > 0 else lower[i]) * residual
        primal = smaller(stretch * stretch * squared_norm / 2 + C * loss, primal)
    # Where a constant f has no loss, both values are 0.
    gap = 0.0 if primal == 0 and objective == 0 else larger(0.0, primal + objective) / abs(primal)
    converged = violation <= tol and feasible and measurable
    return bias, objective, larger(0.0, squared_norm), violation, gap, n_support, n_bounded, converged
