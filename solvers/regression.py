"""The dual of ε-support vector regression, and its form as a box QP."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from solvers.arrays import Floats
from solvers.certificate import Solution, judged, snap
from solvers.gram import GramSource, RowCache
from solvers.problem import BoxQP, as_cache, checked_weights, one_per_row


class GridPoint(NamedTuple):
    C: float
    epsilon: float


class RegressionProblem:
    """The dual of ε-support vector regression: minimise ½ βᵀKβ − yᵀβ + ε‖β‖₁ with Σβ = 0 and |β| ≤ C·weights.

    Parameters
    ----------
    gram
        A square array, or a `GramSource`, whose rows are then cached in up to 1 GiB.
    y
        The number to predict for each row. `epsilon` and a solver's `tol` are in its units.
    weights
        A factor on C for each row.
    epsilon
        Errors up to this size cost nothing.
    check
        Whether an invalid matrix raises `NotMercer`. Of a source, 256 rows are checked.

    Attributes
    ----------
    repair : str or None
        How a copy of the matrix was repaired, if it was invalid only by rounding.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.array([[0.0], [1], [2]])
    >>> (fit,) = SMO().path(RegressionProblem(X @ X.T, [1, 3, 5], epsilon=0), [100])
    >>> round(fit.bias, 3)
    1.0
    """

    def __init__(
        self,
        gram: ArrayLike | GramSource | RowCache,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        epsilon: float = 0.1,
        check: bool = True,
    ) -> None:
        cache, self.repair = as_cache(gram, check)
        self.size, self.epsilon = cache.size, checked_epsilon(epsilon)
        self.y, self.weights = one_per_row("targets", y, self.size), checked_weights(weights, self.size)
        if not np.isfinite(self.y).all():
            raise ValueError("Targets must be finite.")
        if not self.weights.any():
            raise ValueError("At least one row needs a positive weight.")
        # Where Σβ = 0, a constant in y changes only the bias. A large one would swallow the digits that matter.
        self._centre = float(np.median(self.y[self.weights > 0]))
        self.without_tube = BoxQP(cache, self.y - self._centre, -self.weights, self.weights)

    @property
    def is_constant(self) -> bool:
        return not np.ptp(self.y[self.weights > 0])

    def as_box(self, epsilon: float) -> BoxQP:
        """Each row has two variables on the one kernel row: the part of its β above 0, and the part below."""
        rows, zeros = self.without_tube, np.zeros(self.size)
        return BoxQP(
            rows.cache,
            np.concatenate([rows.linear - epsilon, rows.linear + epsilon]),
            np.concatenate([zeros, rows.lower]),
            np.concatenate([rows.upper, zeros]),
            members=np.tile(rows.members, 2),
        )

    def as_fits(self, points: Sequence[GridPoint]) -> list[tuple[BoxQP, float]]:
        boxes = {epsilon: self.as_box(epsilon) for epsilon in {point.epsilon for point in points}}
        return [(boxes[epsilon], C) for C, epsilon in points]

    def certify(
        self, points: Sequence[GridPoint], coefs: Floats, iterations: Sequence[int], tol: float
    ) -> list[Solution]:
        """Judge each row of `coefs` as a point of its box QP. Both of a row's variables share one product with K."""
        rows, Cs = self.without_tube, [point.C for point in points]
        for C, coef in zip(Cs, coefs, strict=True):
            snap(coef, C, rows.lower, rows.upper)
        solutions = []
        for (C, epsilon), (box, _), coef, gradient, spent in zip(
            points, self.as_fits(points), coefs, rows.gradients(coefs, Cs), iterations, strict=True
        ):
            found = judged(box, C, split(coef), np.concatenate([gradient - epsilon, gradient + epsilon]), spent, tol)
            solutions.append(replace(found, coef=coef, bias=found.bias + self._centre))
        return solutions


def split(coef: Floats) -> Floats:
    return np.concatenate([np.maximum(coef, 0), np.minimum(coef, 0)])


def joined(box_coef: Floats) -> Floats:
    return np.asarray(box_coef.reshape(2, -1).sum(axis=0))


def checked_epsilon(epsilon: float) -> float:
    if not 0 <= epsilon < math.inf:
        raise ValueError(f"epsilon must be finite and not negative, but got {epsilon}.")
    return float(epsilon)
