"""What every backend has in common."""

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


class InvalidSetting(ValueError):
    """A solver's setting is out of range. `problem` ends a sentence that begins with the setting's `name`."""

    def __init__(self, name: str, problem: str, owner: str = "The solver's") -> None:
        super().__init__(name, problem, owner)  # Unpickling calls the class with these.
        self.name, self.problem, self._owner = name, problem, owner

    def __str__(self) -> str:
        return f"{self._owner} {self.name} {self.problem}"


class ProblemTooLarge(ValueError):
    """The problem has more `rows` than the `limit` of the backend that `solver` names."""

    def __init__(self, solver: str, limit: int, rows: int) -> None:
        super().__init__(solver, limit, rows)
        self.solver, self.limit, self.rows = solver, limit, rows

    def __str__(self) -> str:
        return (
            f"solver={self.solver} factorises the whole kernel matrix and handles up to {self.limit:,} rows "
            f"per pair of classes, but this problem has {self.rows:,}. Use solver=smo: it finds the same optimum."
        )


@dataclass(frozen=True)
class Solver(ABC):
    """Plain settings. A fit has converged when its KKT violation is at most `tol`.

    It stops after `max_iter` iterations. What an iteration is, and so the default, depends on the backend.
    What a subclass must implement is internal.
    """

    tol: float = 1e-3
    max_iter: int | None = None

    name: ClassVar[str]
    max_rows: ClassVar[int | None] = None

    def __post_init__(self) -> None:
        if not isinstance(self.tol, Real) or not 0 < self.tol < 1:
            raise InvalidSetting("tol", f"must lie between 0 and 1, not {self.tol!r}.")
        if self.max_iter is not None and not (isinstance(self.max_iter, Integral) and 0 < self.max_iter < 2**62):
            raise InvalidSetting("max_iter", f"must be a whole number of at least 1, not {self.max_iter!r}.")

    def path(self, problem: BoxQP | RegressionProblem, Cs: Iterable[float]) -> Iterator[Solution]:
        """Solve for each C in the order given. Increasing values are the fastest."""
        values = _checked_Cs(Cs)
        if isinstance(problem, RegressionProblem):
            return iter(self.grid(problem, values, [problem.epsilon])[0])
        self.check_size(problem.size)
        if not values:
            return iter(())
        if problem.overflows:  # β = 0 is feasible, and its certificate says that nothing was solved.
            return iter(certify(problem, values, np.zeros((len(values), problem.size)), [0] * len(values), self.tol))
        return self._path(problem, values)

    def grid(self, problem: RegressionProblem, Cs: Iterable[float], epsilons: Iterable[float]) -> list[list[Solution]]:
        """[ε][C], with these in place of the problem's own ε. Each fit starts from a neighbour's solution."""
        values, widths = _checked_Cs(Cs), [checked_epsilon(epsilon) for epsilon in epsilons]
        self.check_size(problem.size)
        points = _snake(sorted(set(values)), sorted(set(widths), reverse=True))
        if not points:
            solutions = []
        elif problem.without_tube.overflows or problem.is_constant:  # β = 0 is feasible, and solves the latter.
            solutions = problem.certify(points, np.zeros((len(points), problem.size)), [0] * len(points), self.tol)
        else:
            solutions = self._grid(problem, points)
        found = dict(zip(points, solutions, strict=True))
        return [[found[GridPoint(C, epsilon)] for C in values] for epsilon in widths]

    def pair_paths(self, pairs: ClassPairs, Cs: list[float]) -> PairPaths:
        """A `path` for each pair of classes. It is internal."""
        found = PairPaths.empty(pairs, len(Cs))
        for pair in range(len(pairs)):
            found.put(pairs, pair, list(self.path(pairs.problem(pair), Cs)))
        return found

    def _grid(self, problem: RegressionProblem, points: list[GridPoint]) -> list[Solution]:
        found = list(self._in_turn(problem.as_fits(points)))
        coefs = np.array([joined(solution.coef) for solution in found])
        return problem.certify(points, coefs, [solution.iterations for solution in found], self.tol)

    def _in_turn(self, fits: list[tuple[BoxQP, float]]) -> Iterator[Solution]:
        """Problems that differ in their linear terms alone, each with its C."""
        for problem, C in fits:
            yield from self._path(problem, [C])

    def check_size(self, rows: int) -> None:
        """Raise `ProblemTooLarge` if one fit on this many rows is beyond the backend. Ours have no limit."""
        if self.max_rows is not None and rows > self.max_rows:
            raise ProblemTooLarge(self.name, self.max_rows, rows)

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
