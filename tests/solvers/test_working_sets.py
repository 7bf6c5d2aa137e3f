"""Problems that are solved a part at a time, and many small ones in one call."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC, SVR

from pipeline import KernelSVC
from pipeline.kernels import RBF
from solvers import CVXPY, OSQP, SMO, DualProblem, RegressionProblem, Solver, decomposition, qp
from solvers.class_pairs import ClassPairs
from solvers.gram import RowCache
from solvers.loops import dense
from tests.solvers.sources import RowsOnDemand


def classes(rows, gamma):
    X, y = make_classification(rows, 6, n_informative=4, flip_y=0.05, random_state=0)
    return rbf_kernel(X, gamma=gamma), 2 * y - 1


def assert_equals_libsvm(solution, gram, peer, y, atol=5e-3):
    assert solution.converged
    expected = getattr(peer.fit(gram, y), "decision_function", peer.predict)(gram)
    np.testing.assert_allclose(gram @ solution.coef + solution.bias, expected, atol=atol)


@pytest.mark.parametrize("solver", [OSQP, CVXPY])
def test_a_backend_solves_more_rows_than_it_is_ever_given(solver, monkeypatch):
    (gram, y), sizes, solve = classes(2600, 0.1), [], solver._solve_part
    monkeypatch.setattr(
        solver, "_solve_part", lambda self, part, *rest: (sizes.append(part.size), solve(self, part, *rest))[1]
    )
    monkeypatch.setattr(SMO, "_run", None)
    (solution,) = solver().path(DualProblem(gram, y, check=False), [2])
    assert_equals_libsvm(solution, gram, SVC(C=2, kernel="precomputed", tol=1e-7), y, atol=1e-4)
    assert (max(sizes) <= qp.FIRST_ROOM, solution.iterations >= len(sizes) > 1) == (True, True)


def test_nothing_stands_in_for_a_backend_that_fails(monkeypatch):
    monkeypatch.setattr("solvers.cvxpy._solve", lambda part, *_: (np.zeros(part.size), np.zeros(part.size), 0))
    (solution,) = CVXPY().path(DualProblem(*classes(300, 0.1)), [2])
    assert (solution.converged, solution.n_support) == (False, 0)


def test_osqp_gives_the_same_whatever_its_thread_has_solved_before():
    def last_of(*gammas):
        paths = [list(OSQP().path(DualProblem(*classes(150, gamma)), [0.5, 8, 128])) for gamma in gammas]
        return [(solution.coef.tolist(), solution.iterations) for solution in paths[-1]]

    with ThreadPoolExecutor(1) as fresh, ThreadPoolExecutor(1) as used:
        assert fresh.submit(last_of, 0.1).result() == used.submit(last_of, 0.01, 1, 0.03, 0.1).result()


@pytest.mark.parametrize(("rank", "is_factor"), [(0, True), (4, True), (10, True), (11, False), (40, False)])
def test_the_form_is_the_centred_kernel_or_a_short_factor_of_it(rank, is_factor):
    X = np.random.default_rng(0).normal(3, size=(30, rank))
    form, centred = qp.QuadraticForm.of(DualProblem(X @ X.T, np.resize([1, -1], 30))), X - X.mean(axis=0)
    matrix = form.matrix @ form.matrix.T if form.is_factor else form.matrix
    assert form.is_factor == is_factor
    np.testing.assert_allclose(form.unit * matrix, centred @ centred.T, atol=1e-9)


@pytest.mark.parametrize("strength", [0, 0.5, 100])
def test_any_answer_of_a_backend_is_made_feasible(strength):
    rng = np.random.default_rng(0)
    for _ in range(50):
        (lower, upper), coef = rng.uniform(size=(2, 12)) * [[-1], [1]], np.append(rng.normal(size=10), [np.nan, np.inf])
        dense.press(coef, strength * rng.normal(size=12), lower, upper)
        assert abs(coef.sum()) < 1e-14 and (lower - 1e-15 <= coef).all() and (coef <= upper + 1e-15).all()


def test_osqp_with_more_free_rows_than_a_working_set_holds():
    gram, y = classes(900, 2)
    for solution in OSQP().path(DualProblem(gram, y), [1, 30]):
        assert solution.n_support - solution.n_bounded > qp.FIRST_ROOM
        assert_equals_libsvm(solution, gram, SVC(C=solution.C, kernel="precomputed", tol=1e-7), y, atol=1e-4)


@pytest.mark.parametrize("solver", [SMO, OSQP])
def test_a_regression_whose_free_rows_outgrow_the_cache(solver):
    X, y = make_friedman1(500, 5, noise=0.2, random_state=0)
    gram, y = rbf_kernel(X, gamma=3), (y - y.mean()) / y.std()
    cache = RowCache.empty(500, 8 * 500 * 60).serve(RowsOnDemand(gram))
    for epsilon, path in zip((0.01, 0.1), solver().grid(RegressionProblem(cache, y), [1, 8], [0.01, 0.1]), strict=True):
        for solution in path:
            assert solution.n_support - solution.n_bounded > 60
            assert_equals_libsvm(solution, gram, SVR(C=solution.C, epsilon=epsilon, kernel="precomputed", tol=1e-6), y)


def test_parts_spare_smo_most_kernel_rows_when_the_cache_is_small(monkeypatch):
    gram, y = classes(1500, 0.5)

    def computed():
        source = RowsOnDemand(gram)
        (solution,) = SMO().path(DualProblem(RowCache.empty(1500, 8 * 1500 * 128).serve(source), y), [30])
        assert_equals_libsvm(solution, gram, SVC(C=30, kernel="precomputed", tol=1e-6), y)
        return len(source.served)

    in_parts = computed()
    monkeypatch.setattr("solvers.smo.driver.CROWDED", np.inf)
    assert computed() > 5 * in_parts


def test_a_working_set_that_cannot_hold_all_free_variables_takes_the_violators_neighbours():
    line = np.arange(60.0)[:, None]
    problem, gradient = DualProblem(rbf_kernel(line, gamma=0.01), np.resize([1, -1], 60), check=False), np.zeros(60)
    gradient[[10, 40]] = 1, -1
    point = decomposition.Point(problem.y / 2, gradient, problem.lower, problem.upper)
    assert decomposition.working_set(problem, point, 0, 6).tolist() == [9, 10, 11, 39, 40, 41]


@pytest.mark.parametrize("Cs", [[3.0], [0.1, 3.0, 100.0]])
@pytest.mark.parametrize("counts", [[8] * 12, [1, 2, 30, 700, 600], [560] * 5])
def test_all_pairs_in_one_call_equal_one_pair_after_another(counts, Cs):
    rng, starts = np.random.default_rng(0), np.cumsum([0, *counts])
    X = rng.normal(size=(starts[-1], 3)) + np.repeat(rng.normal(size=(len(counts), 3)), counts, axis=0)
    gram, weights = rbf_kernel(X), rng.uniform(0.5, 2, len(X))
    together, in_turn = (
        solve(SMO(), ClassPairs(RowCache.empty(len(X), 1e9).serve(RowsOnDemand(gram)), starts, weights), Cs)
        for solve in (SMO.pair_paths, Solver.pair_paths)
    )
    assert together.of("converged").all()
    np.testing.assert_allclose(together.coef, in_turn.coef, atol=1e-9)
    np.testing.assert_allclose(together.verdicts, in_turn.verdicts, atol=1e-9)


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_two_hundred_classes_equal_svc():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(200), 4)
    X = rng.normal(size=(200, 2))[y] * 5 + rng.normal(size=(800, 2))
    ours, peer = KernelSVC(RBF(sigma=1), solver=SMO(tol=1e-7)).fit(X, y), SVC(gamma=0.5, tol=1e-7).fit(X, y)
    np.testing.assert_allclose(ours.dual_coef_, peer.dual_coef_, atol=2e-3)
    np.testing.assert_allclose(ours.intercept_, peer.intercept_, atol=1e-3)
