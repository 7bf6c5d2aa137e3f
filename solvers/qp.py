"""What the general-purpose QP backends share: working sets, a well-scaled form, and the polish of their answers."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from solvers import decomposition
from solvers.arrays import Floats
from solvers.certificate import Solution, judged, snap
from solvers.loops import dense
from solvers.loops.active_set import FreeSet, pivot
from solvers.loops.block import Block, Point
from solvers.loops.rows import subtract_rows
from solvers.problem import BoxQP
from solvers.refinement import EXACT, FINAL_PIVOTS, refine
from solvers.solver import Solver

NEWCOMERS, ROWS_PER_NEWCOMER = 24, 25  # How many variables join the free ones in a working set.
# A working set's largest size grows while the rounds go on. OSQP cannot be interrupted as it sets a larger one up.
FIRST_ROOM, LAST_ROOM, SWEEPS_PER_DOUBLING = 140, 1120, 20
MAX_EXACT = 2500  # Free variables.
RANK_TOLERANCE = 1e-13
# The polish may only correct an active set that the backend has nearly found. It must not do the backend's work.
POLISH_PIVOTS = 10
POLISH_PIVOTS_PER_ROW = 0.1


@dataclass(frozen=True)
class QPSolver(Solver):
    """The backend gets one working set after another, and `max_iter` iterations for each."""

    bytes_per_entry: ClassVar[int]  # Of a working set's matrix.

    @abstractmethod
    def _solve_part(self, part: BoxQP, tol: float, kept: dict[Any, Any]) -> Solution:
        """At C = 1. What it puts in `kept` is there for the other parts of the same path."""

    def working_bytes(self, rows: int, cached_rows: int) -> int:
        largest = min(rows, max(min(LAST_ROOM, cached_rows), FIRST_ROOM))
        return self.bytes_per_entry * largest**2 + 24 * min(rows, cached_rows, MAX_EXACT) ** 2

    def _path(self, problem: BoxQP, Cs: list[float]) -> Iterator[Solution]:
        return self._in_turn([(problem, C) for C in Cs])

    def _in_turn(self, fits: list[decomposition.Fit]) -> Iterator[Solution]:
        problem, exhausted, kept = fits[0][0], False, dict[Any, Any]()
        most = max(min(LAST_ROOM, problem.capacity), FIRST_ROOM)

        def solve(part: BoxQP, tol: float, spent: int) -> Solution | None:
            nonlocal exhausted
            if spent and exhausted:
                return None
            found = self._solve_part(part, tol, kept)
            exhausted = found.iterations >= self.budget and not found.converged
            return found

        def sizes(number: int, joined: int) -> tuple[int, int]:
            doublings = number * FIRST_ROOM // (SWEEPS_PER_DOUBLING * max(problem.cache.size, FIRST_ROOM))
            newcomers = NEWCOMERS + problem.size // ROWS_PER_NEWCOMER + joined // 2
            return newcomers, min(FIRST_ROOM << min(doublings, 3), most)

        return decomposition.in_turn(fits, decomposition.Method(solve, sizes, _make_exact), self.tol)


def _make_exact(problem: BoxQP, point: Point) -> None:
    """From within the tolerance to the optimum itself, on which all backends then agree."""
    if point.violation > EXACT and point.is_free.sum() <= min(MAX_EXACT, problem.capacity):
        chosen = decomposition.working_set(problem, point, 2 * FINAL_PIVOTS, 2 * MAX_EXACT)
        part = decomposition.part_of(problem, point, chosen)
        found = refine(part, 1.0, np.zeros(part.size), FINAL_PIVOTS, 0, EXACT)
        before = Point(*(vector.copy() for vector in point))
        decomposition.take_step(problem, point, chosen, part, found.coef)
        if not point.violation <= before.violation:
            point.coef[:], point.gradient[:] = before.coef, before.gradient


@dataclass(frozen=True)
class QuadraticForm:
    """The dual in x = `unit`·β: minimise ½ xᵀ·`matrix`·x − pᵀx, or ½ ‖`matrix`ᵀx‖² − pᵀx if it `is_factor`.

    The kernel is scaled so that its diagonal averages 1. If its rank is low, a backend solves far faster with a factor.
    """

    matrix: Floats
    is_factor: bool
    unit: float

    @classmethod
    def of(cls, problem: BoxQP) -> Self:
        # Centring in feature space changes nothing where Σβ = 0, and removes a wide kernel's one huge eigenvalue.
        matrix, scratch = problem.dense(), np.empty(problem.size)
        noise = RANK_TOLERANCE * float(problem.diagonal.max())
        unit = dense.centre(matrix, scratch, noise)
        factor = np.zeros((max(problem.size // 3, 1), problem.size))
        if (rank := dense.factorise(matrix, factor[: problem.size // 3], scratch, noise / unit)) >= 0:
            return cls(factor[: max(rank, 1)].T, True, unit)
        return cls(matrix, False, unit)


def polish(problem: BoxQP, coef: Floats, pressure: Floats, iterations: int, tol: float) -> Solution:
    """Put the rows that the backend's multipliers press against a bound exactly there, and re-solve for the rest.

    `pressure` is the bounds' multiplier in β's units: positive at the upper bound, negative at the lower one.
    It is for a part whose form has been made: the variables are its kernel's rows, and all are in memory.
    """
    rows, bounds = problem.rows, (problem.lower, problem.upper)

    def gradient() -> Floats:
        found = problem.linear[None].copy()
        subtract_rows(rows, rows.members, coef[None], found)
        return found[0]

    dense.press(coef, pressure, *bounds)
    pivots = min(POLISH_PIVOTS + int(POLISH_PIVOTS_PER_ROW * problem.size), 2 * (iterations - 1))
    block = Block(rows.values, rows.slots, rows.members.astype(np.uint32), rows.diagonal, coef, gradient(), *bounds)
    pivot(block, problem.size, FreeSet.with_room(problem.size), min(EXACT, tol / 2), pivots)
    snap(coef, 1.0, *bounds)
    return judged(problem, 1.0, coef, gradient(), iterations, tol)
