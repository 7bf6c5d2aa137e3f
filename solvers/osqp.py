"""The box QP, given directly to OSQP."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from solvers import qp
from solvers.cancellation import checkpoint
from solvers.certificate import Solution
from solvers.compilation import Floats
from solvers.ctrl_c import interruptible
from solvers.problem import BoxQP

FIRST_ACCURACY, LAST_ACCURACY = 1e-3, 1e-12
SHORTEST_BURST = 200
WORK_PER_BURST = 500_000_000  # Matrix entries read between two checks for Ctrl-C.
# OSQP can time its step-size updates by the clock; a fixed interval keeps results reproducible.
# The form is scaled already.
SETTINGS = {"verbose": False, "polishing": False, "adaptive_rho_interval": 50, "check_termination": 10, "scaling": 0}


@dataclass(frozen=True)
class OSQP(qp.QPSolver):
    """ADMM on working sets. On each it runs in bursts, ever more accurately, until the certificate holds."""

    name: ClassVar[str] = "osqp"
    bytes_per_entry: ClassVar[int] = 130

    @property
    def budget(self) -> int:
        return int(self.max_iter or 100_000)

    def _solve_part(self, part: BoxQP, tol: float) -> Solution:
        from osqp import SolverStatus

        form = qp.QuadraticForm.of(part)
        backend, accuracy, spent = _set_up(part, form), FIRST_ACCURACY, 0
        # A small C makes the whole box smaller than a fixed absolute tolerance.
        box = min(1, form.unit * float((part.upper - part.lower).max()))
        while True:
            checkpoint()
            burst = min(max(SHORTEST_BURST, spent // 2), WORK_PER_BURST // part.size**2, self.budget - spent)
            backend.update_settings(eps_abs=accuracy * box, eps_rel=accuracy, max_iter=burst)
            result = interruptible(partial(backend.solve, raise_error=False), osqp_was_interrupted)
            spent += max(result.info.iter, 1)
            solution = qp.polish(part, result.x[: part.size] / form.unit, result.y[: part.size] / form.unit, spent, tol)
            if result.info.status_val == SolverStatus.OSQP_SOLVED:
                accuracy /= 10
            if solution.converged or spent >= self.budget or accuracy < LAST_ACCURACY:
                return solution


def osqp_was_interrupted(result: Any) -> bool:
    from osqp import SolverStatus

    return bool(result.info.status_val == SolverStatus.OSQP_SIGINT)


def _set_up(part: BoxQP, form: qp.QuadraticForm) -> Any:
    """With a factor, further variables equal its product with x, and the quadratic term is their squared norm."""
    import osqp

    size, rank = part.size, form.matrix.shape[1] if form.is_factor else 0
    if form.is_factor:
        quadratic = _by_columns(np.ones(rank), np.arange(size, size + rank), [0] * size + [1] * rank, size + rank)
    else:
        triangle = np.tri(size, dtype=bool)
        rows = np.broadcast_to(np.arange(size, dtype=np.int32), triangle.shape)[triangle]
        quadratic = _by_columns(form.matrix[triangle], rows, range(1, size + 1), size)
    # A column of x has entries for its box, for Σx = 0 and for the products.
    values, rows = np.ones((size, 2 + rank)), np.tile(np.arange(size - 1, size + 1 + rank), (size, 1))
    values[:, 2:], rows[:, 0] = form.matrix[:, :rank], np.arange(size)
    entries = np.append(values, -np.ones(rank)), np.append(rows, np.arange(rank) + size + 1)
    constraints = _by_columns(*entries, [2 + rank] * size + [1] * rank, size + 1 + rank)
    lower, upper = (np.append(form.unit * bound, np.zeros(1 + rank)) for bound in (part.lower, part.upper))
    backend = osqp.OSQP(algebra="builtin")
    backend.setup(quadratic, np.append(-part.linear, np.zeros(rank)), constraints, lower, upper, **SETTINGS)
    return backend


def _by_columns(values: Floats, rows: Any, lengths: Sequence[int], height: int) -> Any:
    """SciPy's general ways to build a sparse matrix would take longer than OSQP does on a small one."""
    starts = np.cumsum([0, *lengths], dtype=np.int32)
    return sparse.csc_matrix((values, rows.astype(np.int32, copy=False), starts), (height, len(lengths)))
