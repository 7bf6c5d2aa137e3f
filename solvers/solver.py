"""What every backend has in common."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import ClassVar

import numpy as np

from solvers.certificate import Solution, certify
from solvers.class_pairs import ClassPairs, PairPaths
from solvers.problem import BoxQP
from solvers.regression import GridPoint, RegressionProblem, checked_epsilon, joined


@dataclass(frozen=True)
class Solver(ABC):
    """What `SMO`, `OSQP` and `CVXPY` have in common. A solver holds settings, and no state.

    What a subclass must implement is internal.

    Parameters
    ----------
    tol
        The largest KKT violation of a converged fit.
    max_iter
        The most iterations. What an iteration is, and so the default, depends on the solver.

    Examples
    --------
    >>> SMO(tol=1e-5).budget
    50000000
    """

    tol: float = 1e-3
    max_iter: int | None = None

    name: ClassVar[str]

    def __post_init__(self) -> None:
        if not isinstance(self.tol, Real) or not 0 < self.tol < 1:
            raise ValueError(f"The solver's tol must lie between 0 and 1, not {self.tol!r}.")
        if self.max_iter is not None and not (isinstance(self.max_iter, Integral) and 0 < self.max_iter < 2**62):
            raise ValueError(f"The solver's max_iter must be a whole number of at least 1, not {self.max_iter!r}.")

    def path(self, problem: BoxQP | RegressionProblem, Cs: Iterable[float]) -> Iterator[Solution]:
        """Solve a problem for several values of C. Each fit starts from the solution of the one before.

        Parameters
        ----------
        problem
            A `DualProblem` or a `RegressionProblem`.
        Cs
            The values of C. Increasing ones are the fastest.

        Returns
        -------
        Iterator[Solution]
            One for each C, in their order.
        """
        values = _checked_Cs(Cs)
        if isinstance(problem, RegressionProblem):
            return iter(self.grid(problem, values, [problem.epsilon])[0])
        if not values:
            return iter(())
        if problem.overflows:  # β = 0 is feasible, and its certificate says that nothing was solved.
            return iter(certify(problem, values, np.zeros((len(values), problem.size)), [0] * len(values), self.tol))
        return self._path(problem, values)

    def grid(self, problem: RegressionProblem, Cs: Iterable[float], epsilons: Iterable[float]) -> list[list[Solution]]:
        """Solve a regression for all pairs of C and ε. Each fit starts from a neighbour's solution.

        Parameters
        ----------
        problem
            Its own ε is not used.
        Cs
            The values of C.
        epsilons
            The half-widths of the tube.

        Returns
        -------
        list[list[Solution]]
            A list for each ε, with a solution for each C.
        """
        values, widths = _checked_Cs(Cs), [checked_epsilon(epsilon) for epsilon in epsilons]
        points = _snake(sorted(set(values)), sorted(set(widths), reverse=True))
        if not points:
            solutions = []
        elif problem.without_tube.overflows or problem.is_constant:  # β = 0 is feasible, and solves the latter.
            solutions = problem.certify(points, np.zeros((len(points), problem.size)), [0] * len(points), self.tol)
        else:
            solutions = self._grid(problem, points)
        found = dict(zip(points, solutions, strict=True))
        return [[found[GridPoint(C, epsilon)] for C in values] for epsilon in widths]

    def pair_paths(self, pairs: ClassPairs, Cs: list[float], skipped: int = 0) -> PairPaths:
        """A `path` for each pair of classes, without its first `skipped` fits. It is internal."""
        found = PairPaths.empty(pairs, len(Cs) - skipped)
        for pair in range(len(pairs)):
            found.put(pairs, pair, list(self._end_of_path(pairs.problem(pair), Cs, skipped)))
        return found

    def _end_of_path(self, problem: BoxQP, Cs: list[float], skipped: int) -> Iterator[Solution]:
        return itertools.islice(self.path(problem, Cs), skipped, None)

    def _grid(self, problem: RegressionProblem, points: list[GridPoint]) -> list[Solution]:
        found = list(self._in_turn(problem.as_fits(points)))
        coefs = np.array([joined(solution.coef) for solution in found])
        return problem.certify(points, coefs, [solution.iterations for solution in found], self.tol)

    def _in_turn(self, fits: list[tuple[BoxQP, float]]) -> Iterator[Solution]:
        """Problems that differ in their linear terms alone, each with its C."""
        for problem, C in fits:
            yield from self._path(problem, [C])

    @property
    @abstractmethod
    def budget(self) -> int:
        """`max_iter`, or this backend's default."""

    @abstractmethod
    def working_bytes(self, rows: int, cached_rows: int) -> int:
        """The most memory that one path on this many rows needs, beside its cache of kernel rows."""

    @abstractmethod
    def _path(self, problem: BoxQP, Cs: list[float]) -> Iterator[Solution]: ...


def _checked_Cs(Cs: Iterable[float]) -> list[float]:
    values = [float(C) for C in Cs]
    if not all(0 < C < math.inf for C in values):
        raise ValueError(f"Every C must be positive and finite, but got {values}.")
    return values


def _snake(Cs: list[float], epsilons: list[float]) -> list[GridPoint]:
    """Through the tubes, and back and forth through C, so that each point follows a neighbour."""
    return [GridPoint(C, epsilon) for at, epsilon in enumerate(epsilons) for C in (Cs[::-1] if at % 2 else Cs)]
