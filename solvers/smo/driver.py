"""Drives the compiled rounds along a path of C values, and feeds them kernel rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from solvers import decomposition
from solvers.arrays import Floats
from solvers.cancellation import checkpoint
from solvers.certificate import Solution, certify
from solvers.class_pairs import ClassPairs, PairPaths
from solvers.loops.block import Point
from solvers.loops.ordering import MAX_BLOCK
from solvers.loops.rows import Rows
from solvers.problem import LARGEST_KERNEL_VALUE, BoxQP
from solvers.refinement import FEW_FREE, FINAL_PIVOTS, SMALL_PROBLEM, refine
from solvers.regression import GridPoint, RegressionProblem, joined, split
from solvers.smo import many_pairs, rounds
from solvers.solver import Solver

LEAST_ROOM = 4096
CROWDED = 0.8  # Of the cache.
MANY_PAIRS = 10  # Fewer are not worth compiling their loop.


@dataclass(frozen=True)
class SMO(Solver):
    """Sequential minimal optimisation. It is the default solver, and the fastest.

    Parameters
    ----------
    tol
        The largest KKT violation of a converged fit.
    max_iter
        The most pair updates for one fit, by default 50,000,000. A Newton step counts once per free row.

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.array([[-2.0], [-1], [1], [3]]), [-1, -1, 1, 1]
    >>> (solution,) = SMO().path(DualProblem(X @ X.T, y), [10])
    >>> solution.coef.round(3).tolist()
    [0.0, -0.5, 0.5, 0.0]
    """

    name: ClassVar[str] = "smo"

    @property
    def budget(self) -> int:
        return int(self.max_iter or 50_000_000)

    def working_bytes(self, rows: int, cached_rows: int) -> int:
        block = _room(rows, math.isqrt(rows * cached_rows))
        return 4 * block**2 + 16 * min(block, rounds.MAX_PIVOT_BLOCK) ** 2 + 512 * rows

    def pair_paths(self, pairs: ClassPairs, Cs: list[float], skipped: int = 0) -> PairPaths:
        if len(pairs) < MANY_PAIRS:
            return super().pair_paths(pairs, Cs, skipped)
        cache, counts = pairs.cache, np.diff(pairs.starts)
        ordered, overflows = np.sort(counts), not cache.diagonal.max() <= LARGEST_KERNEL_VALUE
        if cache.capacity < cache.size or (size := ordered[-2:].sum()) > LEAST_ROOM or overflows:
            return super().pair_paths(pairs, Cs, skipped)
        cache.load(np.flatnonzero(np.repeat(counts + ordered[0] <= SMALL_PROBLEM, counts)))
        room = Rows(cache.values, cache.slots, cache.diagonal, np.empty(size, np.int64), np.empty(3, np.int64))
        batch, space = many_pairs.Batch.of(pairs, Cs, size), rounds.Scratch.with_room(room, size)
        found = PairPaths.empty(pairs, len(Cs))
        while status := many_pairs.run_pairs(room, batch, space, found, float(self.tol), self.budget):
            checkpoint()
            cache.load(batch.positions[: max(status, 0)])
        gave_up = (found.of("converged") == 0) & (found.of("iterations") < self.budget)
        for pair in np.flatnonzero(gave_up.any(axis=1)).tolist():
            found.put(pairs, pair, list(self._path(pairs.problem(pair), Cs)))  # It has a second attempt.
        return PairPaths(found.coef[:, :, skipped:], found.verdicts[:, skipped:])

    def _end_of_path(self, problem: BoxQP, Cs: list[float], skipped: int) -> Iterator[Solution]:
        """Fits that only lead the way need no certificate. Theirs cost most, since a small C leaves few rows at 0."""
        if problem.overflows:
            return super()._end_of_path(problem, Cs, skipped)
        return self._path(problem, [float(C) for C in Cs], skipped)

    def _path(self, problem: BoxQP, Cs: list[float], skipped: int = 0) -> Iterator[Solution]:
        small = problem.size <= min(SMALL_PROBLEM, problem.capacity)
        if small:
            problem.load()
        for solution in self._solve(problem, Cs, np.zeros(problem.size), problem.linear.copy(), 0, skipped):
            if solution.converged and small and len(Cs) == 1 and solution.n_support - solution.n_bounded <= FEW_FREE:
                # A lone fit is a model that someone will use, and here the exact optimum costs next to nothing.
                exact = refine(problem, solution.C, solution.coef, FINAL_PIVOTS, solution.iterations, self.tol)
                yield exact if exact.converged else solution
            elif solution.converged or solution.iterations >= self.budget:
                yield solution
            else:  # The running gradient may have drifted, so the fit goes on from a recomputed one.
                gradient = problem.gradients(solution.coef[None], [solution.C])[0]
                yield from self._solve(problem, [solution.C], solution.coef.copy(), gradient, solution.iterations)

    def _solve(
        self, problem: BoxQP, Cs: list[float], coef: Floats, gradient: Floats, spent: int, skipped: int = 0
    ) -> list[Solution]:
        point = Point(coef, gradient, Cs[0] * problem.lower, Cs[0] * problem.upper)
        coefs, iterations = np.empty((len(Cs), problem.size)), np.full(len(Cs), spent)
        path = rounds.Path(problem.linear, problem.lower, problem.upper, np.array(Cs), np.empty(0), coefs, iterations)
        done = self._run(problem, path, point)
        # Certifying the whole path at once reads the kernel matrix once.
        own = slice(skipped, done)
        found = certify(problem, Cs[own], coefs[own], iterations[own].tolist(), self.tol) if done > skipped else []
        return found + self._in_parts([(problem, C) for C in Cs[done:]], point.coef)[max(skipped - done, 0) :]

    def _in_parts(self, fits: list[decomposition.Fit], start: Floats) -> list[Solution]:
        """A part needs only its own columns of the kernel rows, so far more of them fit in the cache."""
        if not fits:
            return []
        room = fits[0][0].cache.largest_part

        def solve(part: BoxQP, tol: float, spent: int) -> Solution | None:
            if spent >= self.budget:
                return None
            return SMO(min(tol, 0.5), self.budget - spent)._solve(
                part, [1.0], np.zeros(part.size), part.linear.copy(), 0
            )[0]

        return list(decomposition.in_turn(fits, decomposition.Method(solve, lambda *_: (room, room)), self.tol, start))

    def _grid(self, problem: RegressionProblem, points: list[GridPoint]) -> list[Solution]:
        small = problem.size <= min(SMALL_PROBLEM, problem.without_tube.capacity)
        if small:
            problem.without_tube.load()
        solutions = self._regress(problem, points, np.zeros(problem.size), spent=0)
        for at, (point, found) in enumerate(zip(points, solutions, strict=True)):
            if found.converged and small and len(points) == 1 and found.n_support - found.n_bounded <= FEW_FREE:
                box = refine(problem.as_box(point.epsilon), point.C, split(found.coef), FINAL_PIVOTS, 0, self.tol)
                (exact,) = problem.certify(points, joined(box.coef)[None], [found.iterations], self.tol)
                solutions[at] = exact if exact.converged else found
            elif not found.converged and found.iterations < self.budget:
                (solutions[at],) = self._regress(problem, [point], found.coef.copy(), found.iterations)
        return solutions

    def _regress(self, problem: RegressionProblem, points: list[GridPoint], coef: Floats, spent: int) -> list[Solution]:
        rows, (Cs, epsilons), above = problem.without_tube, np.array(points).T.copy(), coef >= 0
        shift = np.where(above, -epsilons[0], epsilons[0])
        lower, upper = np.where(above, 0, rows.lower), np.where(above, rows.upper, 0)
        point = Point(coef, rows.gradients(coef[None], [Cs[0]])[0] + shift, Cs[0] * lower, Cs[0] * upper)
        coefs, iterations = np.empty((len(Cs), problem.size)), np.full(len(Cs), spent)
        done = self._run(rows, rounds.Path(rows.linear + shift, lower, upper, Cs, epsilons, coefs, iterations), point)
        for at, found in enumerate(self._in_parts(problem.as_fits(points[done:]), split(point.coef)), done):
            coefs[at], iterations[at] = joined(found.coef), found.iterations
        return problem.certify(points, coefs, iterations.tolist(), self.tol)

    def _run(self, problem: BoxQP, path: rounds.Path, point: Point) -> int:
        """Returns how many fits it has finished. It gives up once the free variables' rows fill the cache."""
        space = rounds.Scratch.with_room(problem.rows, _room(problem.size, problem.capacity))
        addresses = rounds.address_of_pivot(), rounds.address_of_sides() if len(path.epsilons) else 0
        checkpoint()
        while status := rounds.run_rounds(problem.rows, path, point, space, *addresses, float(self.tol), self.budget):
            checkpoint()
            if problem.capacity < problem.size and point.is_free.sum() > CROWDED * problem.capacity:
                return int(space.counters[rounds.POSITION])
            if status != rounds.PAUSED:
                problem.load(space.chosen[:status])
        return len(path.Cs)


def _room(rows: int, cached_rows: int) -> int:
    """The largest working set. Rounds gain little while many free rows are left out, so it grows with the problem.

    Half the rows are enough: where more are free, the kernel is close to diagonal and the problem is easy.
    """
    return min(rows, cached_rows, MAX_BLOCK, max(LEAST_ROOM, rows // 2))
