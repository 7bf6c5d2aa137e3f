"""The box QP, modelled in cvxpy and solved by one of its backends."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from solvers import qp
from solvers.arrays import Floats
from solvers.certificate import Solution
from solvers.ctrl_c import interruptible
from solvers.osqp import osqp_was_interrupted
from solvers.problem import BoxQP

SCS_SIGINT = -5


class Backend(NamedTuple):
    budget_option: str
    default_budget: int
    options: dict[str, Any]
    was_interrupted: Callable[[Any], bool]  # Of the backend's raw answer: cvxpy takes Ctrl-C for a solver's failure.


def _scs_was_interrupted(result: Any) -> bool:
    return bool(result["info"]["status_val"] == SCS_SIGINT)


# Only backends whose iteration limit we can set. Their tolerances are tight so that the active set is clear,
# and so that a hard margin's huge box is not taken for an unbounded problem.
_CLARABEL_TOLERANCES = {
    **dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-11),
    **dict.fromkeys(["tol_infeas_abs", "tol_infeas_rel", "reduced_tol_infeas_abs", "reduced_tol_infeas_rel"], 1e-30),
}
BACKENDS = {
    "CLARABEL": Backend("max_iter", 200, {**_CLARABEL_TOLERANCES, "max_threads": 1}, lambda _result: False),
    "OSQP": Backend(
        "max_iter",
        100_000,
        {"eps_abs": 1e-7, "eps_rel": 1e-7, "polishing": True, "adaptive_rho_interval": 50},
        osqp_was_interrupted,
    ),
    "SCS": Backend("max_iters", 100_000, {"eps_abs": 1e-7, "eps_rel": 1e-7}, _scs_was_interrupted),
}

# cvxpy numbers its expressions from a global counter, so only the backend's own work runs in parallel.
_MODELLING = threading.Lock()


@dataclass(frozen=True)
class CVXPY(qp.QPSolver):
    """One of cvxpy's solvers, on one working set after another.

    Parameters
    ----------
    tol
        The largest KKT violation of a converged fit.
    max_iter
        The most iterations for each working set, by default 200 for CLARABEL and 100,000 for the others.
    backend
        "CLARABEL" (an interior-point method), "OSQP" or "SCS".

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.array([[-2.0], [-1], [1], [3]]), [-1, -1, 1, 1]
    >>> (solution,) = CVXPY().path(DualProblem(X @ X.T, y), [10])
    >>> solution.coef.round(3).tolist()
    [0.0, -0.5, 0.5, 0.0]
    """

    backend: str = "CLARABEL"

    name: ClassVar[str] = "cvxpy"
    bytes_per_entry: ClassVar[int] = 200

    def __post_init__(self) -> None:
        super().__post_init__()
        if str(self.backend).upper() not in BACKENDS:
            raise ValueError(f"The cvxpy backend must be one of {', '.join(BACKENDS)}, not {self.backend!r}.")
        object.__setattr__(self, "backend", self.backend.upper())

    @property
    def budget(self) -> int:
        return int(self.max_iter or BACKENDS[self.backend].default_budget)

    def _solve_part(self, part: BoxQP, tol: float, kept: dict[Any, Any]) -> Solution:
        backend = BACKENDS[self.backend]
        options = {**backend.options, backend.budget_option: min(self.budget, 2**31 - 1)}
        return qp.polish(part, *_solve(part, self.backend, options), tol)


def _solve(part: BoxQP, backend: str, options: dict[str, Any]) -> tuple[Floats, Floats, int]:
    """β, the bounds' multipliers in its units, and the iterations spent. All zeros if the backend gave up."""
    import cvxpy as cp

    form = qp.QuadraticForm.of(part)
    # A box smaller than 1 is stretched to 1, or the backend's absolute tolerances would swallow it.
    shrink = min(1.0, form.unit * float((part.upper - part.lower).max()))
    with _MODELLING:
        x, matrix = cp.Variable(part.size), form.matrix
        square = (
            cp.sum_squares(matrix.T @ x) if form.is_factor else cp.quad_form(x, cp.psd_wrap((matrix + matrix.T) / 2))
        )
        ceiling, floor = x <= form.unit / shrink * part.upper, x >= form.unit / shrink * part.lower
        model = cp.Problem(cp.Minimize(shrink / 2 * square - part.linear @ x), [ceiling, floor, cp.sum(x) == 0])
        data, chain, inverse = model.get_problem_data(backend, solver_opts=dict(options))
    solve = partial(chain.solve_via_data, model, data, solver_opts=dict(options))
    raw = interruptible(solve, BACKENDS[backend].was_interrupted)
    with _MODELLING:
        # Problem.solve would warn or raise on the backend's status, which the certificate replaces.
        answer = chain.invert(raw, inverse)
    iterations = int(answer.attr.get("num_iters", 0))
    if (found := (answer.primal_vars or {}).get(x.id)) is None:
        return np.zeros(part.size), np.zeros(part.size), iterations
    pressure = answer.dual_vars[ceiling.id] - answer.dual_vars[floor.id]
    return found * shrink / form.unit, pressure * shrink / form.unit, iterations
