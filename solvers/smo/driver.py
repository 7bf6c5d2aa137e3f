"""Drives the compiled rounds along a path of C values, and feeds them kernel rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from solvers.base import Solver
from solvers.cancellation import checkpoint
from solvers.certificate import Solution, certify
from solvers.problem import DualProblem
from solvers.smo import rounds
from solvers.smo.pairs import LANES, MAX_BLOCK

T = np.array([128, 0.03, 0.5, 16, 0.01, 8, 0.1, 0.9, 0, 0, 0, 0])
S = np.zeros(12)


@dataclass(frozen=True)
class SMO(Solver):
    """The native solver, and the fastest. An iteration is one pair update; a pivot counts once per free row."""

    name: ClassVar[str] = "smo"

    @property
    def budget(self) -> int:
        return int(self.max_iter or 50_000_000)

    def working_bytes(self, rows: int) -> int:
        block = min(rows, MAX_BLOCK)
        return 12 * block**2 + 8 * min(block, rounds.MAX_FREE_FOR_PIVOTS) ** 2 + 512 * rows

    def _path(self, problem: DualProblem, Cs: list[float]) -> Iterator[Solution]:
        state = _cold_state(problem)
        coefs, iterations = np.empty((len(Cs), problem.size)), []
        for index, C in enumerate(Cs):
            rounds.warm_start(state, problem.y, problem.weights, C)
            iterations.append(self._descend(problem, state))
            coefs[index] = state.coef
        # Certifying the whole path at once reads the kernel matrix once.
        for solution in certify(problem, Cs, coefs, iterations, self.tol):
            yield solution if solution.converged else self._resume(problem, state, solution)

    def _descend(self, problem: DualProblem, state: rounds.State) -> int:
        while True:
            checkpoint()
            status = rounds.run_rounds(problem.rows, state, float(self.tol), self.budget)
            if status == rounds.FINISHED:
                return int(state.counters[rounds.ITERATIONS])
            if status == rounds.NEEDS_ROWS:
                problem.cache.load(problem.members[state.chosen[: state.counters[rounds.CHOSEN]]])

    def _resume(self, problem: DualProblem, state: rounds.State, failed: Solution) -> Solution:
        """Spend what is left of the budget from a recomputed gradient, in case the running one had drifted."""
        if failed.iterations >= self.budget:
            return failed
        state.coef[:] = 0
        rounds.warm_start(state, problem.y, problem.weights, failed.C)
        state.coef[:] = failed.coef
        state.gradient[:] = problem.gradients(failed.coef[None])[0]
        state.counters[rounds.ITERATIONS] = failed.iterations
        iterations = self._descend(problem, state)
        return certify(problem, [failed.C], state.coef[None].copy(), [iterations], self.tol)[0]


def _cold_state(problem: DualProblem) -> rounds.State:
    block = min(problem.size, problem.cache.capacity, MAX_BLOCK)
    return rounds.State(
        coef=np.zeros(problem.size),
        gradient=problem.y.copy(),
        lower=np.zeros(problem.size),
        upper=np.zeros(problem.size),
        counters=np.zeros(4, dtype=np.int64),
        chosen=np.empty(block, dtype=np.int64),
        workspace=np.empty(block * (block + LANES), dtype=np.float32),
        T=T,
        S=S,
    )
