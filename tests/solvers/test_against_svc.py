"""Random problems, judged by scikit-learn's SVC and by the definitions written out in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from solvers import CVXPY, OSQP, SMO, DualProblem
from solvers.gram import RowCache
from solvers.smo import driver
from tests.solvers.sources import RowsOnDemand

TOL = 1e-6


def smallest_cache(gram):
    return RowCache.empty(len(gram), max_bytes=0).serve(RowsOnDemand(gram))


@st.composite
def problems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    size, width = draw(st.integers(6, 70)), draw(st.integers(1, 6))
    X = rng.normal(size=(size, width))
    y = np.where(X[:, 0] + draw(st.sampled_from([0.1, 1, 5])) * rng.normal(size=size) > 0.3, 1, -1)
    y[:2] = 1, -1
    if draw(st.booleans()):  # Duplicates, some with conflicting labels.
        X[size // 2 :] = X[rng.integers(size // 2, size=size - size // 2)]
    gram = draw(
        st.sampled_from([X @ X.T / width, (X @ X.T / width + 1) ** 2, rbf_kernel(X, gamma=0.2), rbf_kernel(X, gamma=5)])
    )
    weights = rng.uniform(0.2, 3, size) if draw(st.booleans()) else np.ones(size)
    return gram, y, weights, 10.0 ** draw(st.sampled_from([0, -4, 4, -2, 2, -1, 1, -3, 3]))


def svc_solution(gram, y, weights, C):
    svc = SVC(kernel="precomputed", C=C, tol=1e-7, max_iter=3_000_000).fit(gram, y, sample_weight=weights)
    coef = np.zeros(len(y))
    coef[svc.support_] = svc.dual_coef_[0]
    return coef, svc.intercept_[0]


def assert_certificate_is_true(solution, gram, y, weights):
    coef, bound = solution.coef, solution.C * weights
    alpha, gradient = y * coef, y - gram @ coef
    assert ((alpha >= 0) & (alpha <= bound)).all()
    assert abs(coef.sum()) <= 1e-9 * alpha.sum()
    can_rise, can_fall = coef < np.maximum(y * bound, 0), coef > np.minimum(y * bound, 0)
    violation = max(gradient[can_rise].max() - gradient[can_fall].min(), 0)
    objective = coef @ gram @ coef / 2 - y @ coef
    primal = coef @ gram @ coef / 2 + bound @ np.maximum(0, 1 - y * (gram @ coef + solution.bias))
    assert solution.kkt_violation == pytest.approx(violation, abs=1e-8)
    assert solution.objective == pytest.approx(objective, rel=1e-8)
    if primal + objective > 0.01 * primal:
        margins = y * (gram @ coef + solution.bias) / (1 - violation)
        primal = min(primal, coef @ gram @ coef / 2 / (1 - violation) ** 2 + bound @ np.maximum(0, 1 - margins))
    assert solution.duality_gap == pytest.approx((primal + objective) / primal, abs=1e-7)
    assert solution.duality_gap <= 0.01 or not solution.converged
    assert (solution.n_support, solution.n_bounded) == ((alpha > 0).sum(), ((alpha == bound) & (alpha > 0)).sum())


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("solver", "storage"),
    [(SMO, np.asarray), (SMO, RowsOnDemand), (SMO, smallest_cache), (OSQP, np.asarray), (CVXPY, np.asarray)],
)
@given(problems())
def test_optimum_equals_svcs(solver, storage, problem):
    gram, y, weights, C = problem
    tol = TOL if storage is not smallest_cache else 1e-5
    (solution,) = solver(tol=tol).path(DualProblem(storage(gram), y, weights), [C])
    assert solution.converged
    assert_certificate_is_true(solution, gram, y, weights)

    coef, bias = svc_solution(gram, y, weights, C)
    objective, gradient = coef @ gram @ coef / 2 - y @ coef, y - gram @ coef
    assert solution.objective <= objective + 1e-7 * abs(objective)
    # SVC's float32 kernel and iteration limit leave it short at a large C. Its own certificate says by how much.
    can_rise, can_fall = coef < np.maximum(y * C * weights, 0), coef > np.minimum(y * C * weights, 0)
    shortfall = max(gradient[can_rise].max() - gradient[can_fall].min(), 0)
    assert shortfall < 1e-3 or C >= 100
    assert objective - solution.objective <= 1e-7 * abs(objective) + shortfall * np.abs(solution.coef - coef).sum()
    if shortfall < 1e-2:
        difference, alpha = gram @ (solution.coef - coef), np.abs(coef) / (C * weights)
        if ((alpha > 1e-9) & (alpha < 1 - 1e-9)).any():  # Otherwise a whole range of biases is optimal.
            difference += solution.bias - bias
        assert difference == pytest.approx(0, abs=1e-3 + 30 * shortfall)


@pytest.mark.parametrize("solver", [SMO, OSQP, CVXPY])
@given(problems(), st.permutations([1e-3, 0.1, 1, 30, 1000]))
def test_a_path_in_any_order_equals_cold_fits(solver, problem, Cs):
    gram, y, weights, _ = problem
    path = list(solver(tol=TOL).path(DualProblem(gram, y, weights), Cs))
    assert [solution.C for solution in path] == Cs
    for warm in path:
        (cold,) = SMO(tol=TOL).path(DualProblem(gram, y, weights), [warm.C])
        assert warm.converged
        assert_certificate_is_true(warm, gram, y, weights)
        assert warm.objective == pytest.approx(cold.objective, rel=1e-6)


@given(problems(), st.integers(0, 100))
def test_members_and_zero_weights_equal_leaving_rows_out(problem, seed):
    gram, y, weights, C = problem
    kept = np.random.default_rng(seed).random(len(y)) < 0.6
    kept[:2] = True
    sliced, shared, zeroed = (
        next(SMO(tol=TOL).path(variant, [C]))
        for variant in (
            DualProblem(gram[kept][:, kept], y[kept], weights[kept]),
            DualProblem(gram, y[kept], weights[kept], members=kept.nonzero()[0]),
            DualProblem(gram, y, weights * kept),
        )
    )
    assert shared.objective == pytest.approx(sliced.objective, rel=1e-6)
    assert zeroed.objective == pytest.approx(sliced.objective, rel=1e-6)
    assert not zeroed.coef[~kept].any()


@pytest.mark.parametrize(("gamma", "cached_rows"), [(0.05, 2600), (0.05, 300), (3, 2600), (3, 300)])
def test_more_rows_than_one_working_set_holds(gamma, cached_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2600, 8))
    y, weights = np.where(X[:, 0] * X[:, 1] + 0.3 * rng.normal(size=2600) > 0, 1, -1), np.ones(2600)
    gram = rbf_kernel(X, gamma=gamma)
    source = RowsOnDemand(gram)
    cache = RowCache.empty(2600, 8 * 2600 * cached_rows).serve(source)
    for solution in SMO().path(DualProblem(cache, y), [0.5, 8]):
        coef, _ = svc_solution(gram, y, weights, solution.C)
        assert solution.converged
        assert_certificate_is_true(solution, gram, y, weights)
        assert solution.objective == pytest.approx(coef @ gram @ coef / 2 - y @ coef, rel=1e-5)
    assert (len(source.served) > 2600) == (cached_rows < 2600)


def test_free_rows_that_overfill_the_working_set_reach_the_optimum(monkeypatch):
    monkeypatch.setattr(driver, "LEAST_ROOM", 0)
    rng = np.random.default_rng(0)
    gram, y, weights = rbf_kernel(rng.normal(size=(400, 8)), gamma=0.2), rng.choice([-1, 1], 400), np.ones(400)
    (solution,) = SMO(tol=TOL).path(DualProblem(gram, y), [100])
    assert solution.converged
    assert solution.n_support - solution.n_bounded > len(y) / 2
    assert solution.coef == pytest.approx(svc_solution(gram, y, weights, 100)[0], abs=1e-2)


def test_a_working_set_of_thousands_of_rows(monkeypatch):
    size = 4500
    monkeypatch.setattr(driver, "LEAST_ROOM", size)
    rng = np.random.default_rng(0)
    diagonal, y = rng.uniform(1, 2, size), rng.choice([-1, 1], size)
    (solution,) = SMO(tol=TOL).path(DualProblem(np.diag(diagonal), y), [100])
    bias = np.average(y, weights=1 / diagonal)  # Every row is on the margin, and the coefficients sum to zero.
    assert solution.coef == pytest.approx((y - bias) / diagonal, abs=1e-5)
