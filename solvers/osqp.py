"""The box QP, given directly to OSQP."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from solvers import qp
from solvers.arrays import Floats
from solvers.cancellation import checkpoint
from solvers.certificate import Solution
from solvers.ctrl_c import interruptible
from solvers.problem import BoxQP

FIRST_ACCURACY, LAST_ACCURACY = 1e-3, 1e-12
SHORTEST_BURST = 200
PADDING = 20
WORK_PER_BURST = 500_000_000  # Matrix entries read between two checks for Ctrl-C.
# OSQP can time its step-size updates by the clock; a fixed interval keeps results reproducible.
# The form is scaled already.
SETTINGS = {"verbose": False, "polishing": False, "adaptive_rho_interval": 50, "check_termination": 10, "scaling": 0}


@dataclass(frozen=True)
class OSQP(qp.QPSolver):
    """OSQP's ADMM, on one working set after another.

    Parameters
    ----------
    tol
        The largest KKT violation of a converged fit.
    max_iter
        The most iterations for each working set, by default 100,000.

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.array([[-2.0], [-1], [1], [3]]), [-1, -1, 1, 1]
    >>> (solution,) = OSQP().path(DualProblem(X @ X.T, y), [10])
    >>> solution.coef.round(3).tolist()
    [0.0, -0.5, 0.5, 0.0]
    """

    name: ClassVar[str] = "osqp"
    bytes_per_entry: ClassVar[int] = 130

    @property
    def budget(self) -> int:
        return int(self.max_iter or 100_000)

    def _solve_part(self, part: BoxQP, tol: float, kept: dict[Any, Any]) -> Solution:
        from osqp import SolverStatus

        form = qp.QuadraticForm.of(part)
        backend, accuracy, spent = _backend(part, form, kept), FIRST_ACCURACY, 0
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


def _backend(part: BoxQP, form: qp.QuadraticForm, kept: dict[int, Any]) -> Any:
    """New values for a backend of the same size cost far less than a set-up. So idle variables pad the sizes."""
    if form.is_factor:
        return _with_factor(part, form)
    size = part.size + (idle := -part.size % PADDING)
    triangle, values = np.tri(size, dtype=bool), np.zeros(size * (size + 1) // 2)
    values[np.arange(1, size + 1).cumsum() - 1] = 1  # The diagonal.
    values[: part.size * (part.size + 1) // 2] = form.matrix[triangle[: part.size, : part.size]]
    # A column has an entry for its box, and one for Σx = 0.
    columns, linear = np.ones((size, 2)), np.append(-part.linear, np.zeros(idle))
    columns[part.size :, 1] = 0
    lower, upper = (
        np.concatenate([form.unit * bound, np.full(idle, side), [0]])
        for bound, side in ((part.lower, -1), (part.upper, 1))
    )
    if size in kept:
        kept[size].update(q=linear, l=lower, u=upper, Px=values, Ax=columns.ravel())
    else:
        rows = np.broadcast_to(np.arange(size, dtype=np.int32), triangle.shape)[triangle]
        quadratic = _by_columns(values, rows, range(1, size + 1), size)
        places = np.column_stack([np.arange(size), np.full(size, size)]).ravel()
        if size > qp.FIRST_ROOM + PADDING:  # Several of these would outgrow the memory that is planned.
            kept.clear()
        kept[size] = _set_up(
            quadratic, linear, _by_columns(columns.ravel(), places, [2] * size, size + 1), lower, upper
        )
    # At a step of 0, the multiplier of a variable that is pressed against its bound is its linear term.
    pressure = np.where(np.where(part.linear > 0, part.upper, part.lower) == 0, part.linear, 0)
    kept[size].warm_start(x=np.zeros(size), y=np.append(pressure, np.zeros(idle + 1)))
    return kept[size]


def _with_factor(part: BoxQP, form: qp.QuadraticForm) -> Any:
    """Further variables equal the factor's product with x, and the quadratic term is their squared norm."""
    size, rank = form.matrix.shape
    quadratic = _by_columns(np.ones(rank), np.arange(size, size + rank), [0] * size + [1] * rank, size + rank)
    values, rows = np.ones((size, 2 + rank)), np.tile(np.arange(size - 1, size + 1 + rank), (size, 1))
    values[:, 2:], rows[:, 0] = form.matrix, np.arange(size)
    entries = np.append(values, -np.ones(rank)), np.append(rows, np.arange(rank) + size + 1)
    constraints = _by_columns(*entries, [2 + rank] * size + [1] * rank, size + 1 + rank)
    lower, upper = (np.append(form.unit * bound, np.zeros(1 + rank)) for bound in (part.lower, part.upper))
    return _set_up(quadratic, np.append(-part.linear, np.zeros(rank)), constraints, lower, upper)


def _set_up(*problem: Any) -> Any:
    import osqp

    backend = osqp.OSQP(algebra="builtin")
    backend.setup(*problem, **SETTINGS)
    return backend


def _by_columns(values: Floats, rows: Any, lengths: Sequence[int], height: int) -> Any:
    """SciPy's general ways to build a sparse matrix would take longer than OSQP does on a small one."""
    starts = np.cumsum([0, *lengths], dtype=np.int32)
    return sparse.csc_matrix((values, rows.astype(np.int32, copy=False), starts), (height, len(lengths)))
