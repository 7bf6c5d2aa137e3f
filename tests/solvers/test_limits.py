"""Budgets, hopeless problems, bad input and cancellation."""

import pickle
import threading
from fractions import Fraction

import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics.pairwise import rbf_kernel

from solvers import CVXPY, OSQP, SMO, DualProblem, scratch
from solvers.cancellation import Cancelled, cancelled_by
from solvers.certificate import certify
from solvers.class_pairs import ClassPairs
from solvers.gram import RowCache
from tests.solvers.sources import RowsOnDemand

every_solver = pytest.mark.parametrize("solver", [SMO, OSQP, CVXPY])


@pytest.fixture
def noisy():
    rng = np.random.default_rng(0)
    return DualProblem(rbf_kernel(rng.normal(size=(150, 3))), rng.choice([-1, 1], 150))


@every_solver
def test_a_fit_stops_at_its_budget_and_says_so(solver, noisy):
    (solution,) = solver(max_iter=3).path(noisy, [100])
    assert solution.iterations == 3
    assert not solution.converged
    assert solution.kkt_violation > 1e-3


@every_solver
def test_status_is_true_on_a_kernel_near_1e20(solver):
    X = np.array([[1, 99999], [2, 99999]], dtype=float)
    gram, y = (X @ X.T) ** 2, [1, -1]
    (solution,) = solver().path(DualProblem(gram, y), [1])
    exact = [y[i] - sum(Fraction(gram[i, j]) * Fraction(solution.coef[j]) for j in range(2)) for i in range(2)]
    assert solution.iterations <= solver().budget
    assert solution.converged == (abs(exact[0] - exact[1]) <= 1e-3)
    optimum = -2 / (Fraction(gram[0, 0]) + Fraction(gram[1, 1]) - 2 * Fraction(gram[0, 1]))
    assert solution.objective == pytest.approx(float(optimum), rel=1e-5, abs=0)
    assert (solution.converged, solution.duality_gap < 1e-4) == (True, True)


@every_solver
def test_an_overflowing_kernel_is_unconverged(solver):
    (solution,) = solver().path(DualProblem(1e39 * np.eye(4), [1, 1, -1, -1]), [1])
    assert not solution.converged


@pytest.mark.parametrize("solver", [SMO, OSQP, CVXPY])
def test_a_hard_margin(solver):
    X = np.array([[-3.0], [-1], [2], [5]])
    (solution,) = solver().path(DualProblem(X @ X.T, [-1, -1, 1, 1]), [1e8])
    assert solution.converged
    assert solution.coef == pytest.approx([0, -2 / 9, 2 / 9, 0], abs=1e-4)
    assert (solution.n_support, solution.bias) == (2, pytest.approx(-1 / 3, abs=1e-3))


@every_solver
def test_a_zero_kernel_predicts_the_larger_class(solver):
    (solution,) = solver().path(DualProblem(np.zeros((5, 5)), [1, 1, 1, -1, -1]), [2])
    assert solution.converged
    assert (solution.objective, solution.bias) == pytest.approx((-8, 1))


def test_a_c_beyond_double_precision_ends_unconverged():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 2))
    (solution,) = SMO(max_iter=1_000_000).path(DualProblem(X @ X.T, rng.choice([-1, 1], 60)), [1e16])
    assert not solution.converged


def test_a_point_off_the_equality_constraint_is_not_converged():
    (solution,) = certify(DualProblem(np.eye(2), [1, -1]), [10.0], np.array([[1.5, -0.5]]), [0], 1e-3)
    assert solution.kkt_violation == 0
    assert not solution.converged


@every_solver
def test_a_cancelled_fit_stops(solver, noisy):
    stop = threading.Event()
    stop.set()
    with cancelled_by(stop), pytest.raises(Cancelled):
        list(solver().path(noisy, [1]))


@every_solver
def test_solvers_are_plain_settings(solver):
    assert pickle.loads(pickle.dumps(solver(tol=1e-4))) == solver(tol=1e-4)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: DualProblem(np.ones((2, 3)), [1, -1]), "square"),
        (lambda: DualProblem(np.eye(2), [0, 1]), r"-1 or \+1"),
        (lambda: DualProblem(np.eye(2), [1, -1, 1]), "Expected 2 labels"),
        (lambda: DualProblem(np.eye(2), [1, 1]), "Both"),
        (lambda: DualProblem(np.eye(2), [1, -1], [1, -1]), "not negative"),
        (lambda: DualProblem([[1, np.nan], [0, 1]], [1, -1]), "nan at row 0, column 1"),
        (lambda: DualProblem(np.eye(2), [1, -1], members=[0, 2]), "from 0 to 1"),
        (lambda: SMO().path(DualProblem(np.eye(2), [1, -1]), [0]), "positive"),
        (lambda: SMO(tol=0), "tol"),
        (lambda: OSQP(max_iter=0), "max_iter"),
        (lambda: CVXPY(backend="gurobi"), "CLARABEL"),
    ],
)
def test_bad_input_is_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tol": 2}, "The solver's tol must lie between 0 and 1, not 2."),
        ({"max_iter": 0}, "The solver's max_iter must be a whole number of at least 1, not 0."),
        ({"backend": "x"}, "The cvxpy backend must be one of CLARABEL, OSQP, SCS, not 'x'."),
    ],
)
def test_an_invalid_setting_is_named(settings, message):
    with pytest.raises(ValueError) as raised:
        CVXPY(**settings)
    assert str(raised.value) == message


def test_what_earlier_fits_left_in_memory_changes_nothing():
    def paths(garbage):
        for seed in range(12):
            for scratch_array in vars(scratch._threads).values():
                scratch_array.fill(garbage)
            X, y = make_moons(200, noise=0.2, random_state=seed)
            for solution in SMO().path(DualProblem(rbf_kernel(X, gamma=20), 2 * y - 1), 0.125 * 4.0 ** np.arange(7)):
                yield solution.coef.tolist()

    assert list(paths(1)) == list(paths(0)) == list(paths(np.nan))


@pytest.mark.parametrize(
    ("solver", "n_classes", "cached_rows"), [(SMO, 2, 200), (SMO, 2, 20), (SMO, 5, 200), (OSQP, 2, 200)]
)
def test_skipping_the_first_fits_of_a_path_leaves_the_others_as_they_were(solver, n_classes, cached_rows):
    gram, starts = rbf_kernel(np.random.default_rng(0).normal(size=(200, 3))), np.arange(0, 201, 200 // n_classes)

    def paths(skipped):
        cache = RowCache.empty(200, 8 * 200 * cached_rows).serve(RowsOnDemand(gram))
        return solver().pair_paths(ClassPairs(cache, starts, np.ones(200)), [0.1, 1, 10], skipped)

    whole = paths(0)
    for skipped in (1, 2):
        end = paths(skipped)
        assert end.of("converged").all()
        np.testing.assert_allclose(end.coef, whole.coef[:, :, skipped:], atol=1e-11)
        np.testing.assert_allclose(end.verdicts, whole.verdicts[:, skipped:], atol=1e-9)
