"""The box QP, given directly to OSQP."""

import threading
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
FIRST_STEP = 0.1  # OSQP's own default for ρ.
SHORTEST_BURST = 200
PADDING = 20
WORK_PER_BURST = 500_000_000  # Matrix entries read between two checks for Ctrl-C.
# OSQP can time its step-size updates by the clock; a fixed interval keeps results reproducible.
# The form is scaled already.
SETTINGS = {"verbose": False, "polishing": False, "adaptive_rho_interval": 50, "check_termination": 10, "scaling": 0}

_threads = threading.local()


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


def _backend(part: BoxQP, form: qp.QuadraticForm, kept: dict[int, "_Dense"]) -> Any:
    """A set-up holds Python's lock, and costs far more than new values do. So idle variables pad the sizes."""
    if form.is_factor:
        return _with_factor(part, form)
    size = part.size + -part.size % PADDING
    if is_first := size not in kept:
        is_small = size <= qp.FIRST_ROOM + PADDING
        if not is_small:  # Several of these would outgrow the memory that is planned.
            kept.clear()
        spare = vars(_threads).setdefault("spare", {}) if is_small else {}
        kept[size] = spare[size] = spare.get(size) or _Dense(size)
    backend = kept[size].given(part, form)
    if is_first:  # It adapts along a path, and must not depend on the paths that this thread had before.
        backend.update_settings(rho=FIRST_STEP)
    return backend


class _Dense:
    """A backend for any part of up to `size` variables."""

    def __init__(self, size: int) -> None:
        counts = np.arange(1, size + 1)
        self._triangle = np.tri(size, dtype=bool)
        self._idle = np.zeros(counts.sum())
        self._idle[counts.cumsum() - 1] = 1  # The diagonal.
        rows = np.broadcast_to(np.arange(size, dtype=np.int32), (size, size))[self._triangle]
        # A column has an entry for its box, and one for Σx = 0.
        places = np.column_stack([np.arange(size), np.full(size, size)]).ravel()
        constraints = _by_columns(np.ones(2 * size), places, [2] * size, size + 1)
        box = np.append(np.ones(size), 0)
        self._backend = _set_up(
            _by_columns(self._idle, rows, counts.tolist(), size), np.zeros(size), constraints, -box, box
        )

    def given(self, part: BoxQP, form: qp.QuadraticForm) -> Any:
        size, used = len(self._triangle), part.size
        values, columns = self._idle.copy(), np.ones(2 * size)
        values[: used * (used + 1) // 2] = form.matrix[self._triangle[:used, :used]]
        columns[2 * used + 1 :: 2] = 0
        linear, start, lower, upper, pressure = np.zeros((5, size + 1))
        linear[:used], lower[:used], upper[:used] = -part.linear, form.unit * part.lower, form.unit * part.upper
        lower[used:size], upper[used:size] = -1, 1
        # At a step of 0, the multiplier of a variable that is pressed against its bound is its linear term.
        pressure[:used] = part.linear * (np.where(part.linear > 0, part.upper, part.lower) == 0)
        self._backend.update(q=linear[:size], l=lower, u=upper, Px=values, Ax=columns)
        self._backend.warm_start(x=start[:size], y=pressure)
        return self._backend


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
