"""A general linear term and box, judged by scikit-learn's SVR, by cvxpy itself and by the definitions in NumPy."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from solvers import CVXPY, OSQP, SMO, DualProblem
from solvers.certificate import certify
from solvers.gram import RowCache
from solvers.problem import BoxQP
from tests.solvers.sources import RowsOnDemand

TOL = 1e-7

every_solver = pytest.mark.parametrize("solver", [SMO, OSQP, CVXPY])


def regression(size):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(size, 3))
    target = 3 * np.sin(X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=size) + 5
    return rbf_kernel(X, gamma=0.3), target, rng.uniform(0.5, 2, size)


def svr_vectors(target, weights, epsilon):
    """p, lower and upper. The first half of the variables pulls f up, and the second pulls it down."""
    zeros = np.zeros(len(target))
    return np.r_[target - epsilon, target + epsilon], np.r_[zeros, -weights], np.r_[weights, zeros]


def assert_equals_svr(solution, gram, target, weights, epsilon):
    svr = SVR(kernel="precomputed", C=solution.C, epsilon=epsilon, tol=1e-8).fit(gram, target, sample_weight=weights)
    theirs, ours = np.zeros(len(target)), solution.coef.reshape(2, -1).sum(axis=0)
    theirs[svr.support_] = svr.dual_coef_[0]
    objective = theirs @ gram @ theirs / 2 - target @ theirs + epsilon * np.abs(theirs).sum()
    assert solution.converged
    assert solution.objective == pytest.approx(objective, rel=1e-7)
    assert solution.duality_gap < 1e-5
    assert gram @ ours + solution.bias == pytest.approx(svr.predict(gram), abs=1e-3)


def random_box(seed, size=50):
    """Mostly two-sided, with some variables that have one side only and some that are fixed."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(size, 4))
    lower, upper = rng.uniform(0.1, 3, (2, size)) * (rng.random((2, size)) < 0.8)
    return (X @ X.T if seed % 2 else rbf_kernel(X)), rng.normal(2, 4, size), -lower, upper


def assert_certificate_is_true(solution, gram, linear, lower, upper):
    coef, floor, ceiling = solution.coef, solution.C * lower, solution.C * upper
    gradient, squared_norm = linear - gram @ coef, coef @ gram @ coef
    can_rise, can_fall = coef < ceiling, coef > floor
    violation = max(gradient[can_rise].max() - gradient[can_fall].min(), 0)
    objective = squared_norm / 2 - linear @ coef

    def primal_of(stretch):
        residual = linear - stretch * (gram @ coef + solution.bias)
        return stretch**2 * squared_norm / 2 + np.maximum(floor * residual, ceiling * residual).sum()

    primal, steepest = primal_of(1), np.abs(linear[coef != 0]).max()
    if primal + objective > 0.01 * primal and violation < steepest:
        primal = min(primal, primal_of(1 / (1 - violation / steepest)))
    assert ((floor <= coef) & (coef <= ceiling)).all()
    assert coef.sum() == pytest.approx(0, abs=1e-9 * np.abs(coef).sum())
    assert solution.kkt_violation == pytest.approx(violation, abs=1e-9)
    assert solution.objective == pytest.approx(objective, rel=1e-9)
    assert solution.squared_norm == pytest.approx(squared_norm, rel=1e-7)
    assert solution.duality_gap == pytest.approx((primal + objective) / primal, abs=1e-9)
    assert (solution.n_support, solution.n_bounded) == ((coef != 0).sum(), ((coef != 0) & ~(can_rise & can_fall)).sum())
    if (can_rise & can_fall).any():
        assert solution.bias == pytest.approx(gradient[can_rise & can_fall].mean(), abs=1e-9)


@every_solver
@pytest.mark.parametrize("epsilon", [0, 0.2])
@pytest.mark.parametrize("doubled", [True, False])
def test_regression_equals_svrs(solver, epsilon, doubled):
    gram, target, weights = regression(60)
    vectors = svr_vectors(target, weights, epsilon)
    if doubled:
        problem = BoxQP(np.tile(gram, (2, 2)), *vectors)
    else:
        problem = BoxQP(RowsOnDemand(gram), *vectors, members=np.tile(np.arange(60), 2), check=False)
    for solution in solver(tol=TOL).path(problem, [0.1, 1, 10]):
        assert_equals_svr(solution, gram, target, weights, epsilon)
        assert_certificate_is_true(solution, np.tile(gram, (2, 2)), *vectors)


@pytest.mark.parametrize("cached_rows", [700, 100])
def test_variables_that_share_a_kernel_row_fetch_it_once_if_it_can_stay(cached_rows):
    gram, target, weights = regression(700)
    source = RowsOnDemand(gram)
    cache = RowCache.empty(700, 8 * 700 * cached_rows).serve(source)
    problem = BoxQP(cache, *svr_vectors(target, weights, 0.1), members=np.tile(np.arange(700), 2))
    for solution in SMO(tol=TOL).path(problem, [0.1, 1]):
        assert_equals_svr(solution, gram, target, weights, 0.1)
    assert (len(source.served) == len(set(source.served))) == (cached_rows == 700)


@every_solver
def test_a_tube_that_holds_every_target_needs_no_support_vector(solver):
    gram, target, weights = regression(20)
    (solution,) = solver().path(BoxQP(np.tile(gram, (2, 2)), *svr_vectors(target, weights, 50)), [1])
    assert (solution.converged, solution.n_support, solution.objective, solution.duality_gap) == (True, 0, 0, 0)
    assert solution.bias == pytest.approx((target.min() + target.max()) / 2)


@every_solver
@pytest.mark.parametrize("seed", range(4))
def test_a_two_sided_box_equals_cvxpys_own_answer(solver, seed):
    gram, linear, lower, upper = random_box(seed)
    for solution in solver(tol=TOL).path(BoxQP(gram, linear, lower, upper), [0.01, 0.3, 30, 2]):
        x = cp.Variable(len(linear))
        constraints = [cp.sum(x) == 0, x >= solution.C * lower, x <= solution.C * upper]
        optimum = cp.Problem(cp.Minimize(cp.quad_form(x, cp.psd_wrap(gram)) / 2 - linear @ x), constraints)
        assert solution.converged
        assert solution.objective == pytest.approx(optimum.solve("CLARABEL"), rel=1e-6)
        assert solution.duality_gap < 1e-6
        assert_certificate_is_true(solution, gram, linear, lower, upper)


def test_more_two_sided_variables_than_one_working_set_holds():
    gram, *vectors = random_box(0, size=400)
    cache = RowCache.empty(400, 8 * 400 * 100).serve(RowsOnDemand(gram))
    for solution in SMO(tol=TOL).path(BoxQP(cache, *vectors), [0.1, 5]):
        assert (solution.converged, solution.duality_gap < 1e-6) == (True, True)
        assert_certificate_is_true(solution, gram, *vectors)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("max_iter", [1, 10, 30])
def test_the_certificate_is_true_far_from_the_optimum(seed, max_iter):
    parts = random_box(seed)
    (early,), (final,) = (SMO(TOL, budget).path(BoxQP(*parts), [3]) for budget in (max_iter, None))
    assert not early.converged
    assert_certificate_is_true(early, *parts)
    assert early.duality_gap >= (early.objective - final.objective) / abs(final.objective) > 0


@pytest.mark.parametrize("scale", [0.01, 1, 1000])
def test_a_stretch_closes_a_hard_margins_gap_at_any_scale_of_p(scale):
    parts = np.eye(2), scale * np.array([1.0, -1]), np.array([0.0, -1]), np.array([1.0, 0])
    (solution,) = certify(BoxQP(*parts), [1e9], 0.9999 * parts[1][None], [0], 1e-3)
    assert solution.duality_gap < 1e-3
    assert_certificate_is_true(solution, *parts)


@every_solver
def test_a_constant_added_to_p_moves_only_the_bias(solver):
    gram, linear, lower, upper = random_box(0)
    (plain,), (moved,) = (solver(tol=1e-6).path(BoxQP(gram, linear + shift, lower, upper), [2]) for shift in (0, 1e4))
    assert moved.converged
    assert moved.coef == pytest.approx(plain.coef, abs=1e-4)
    assert moved.bias - 1e4 == pytest.approx(plain.bias, abs=1e-4)


def test_a_p_that_swallows_the_kernel_proves_nothing():
    (solution,) = certify(BoxQP(np.eye(2), [1e20, 1e20], [-2, -2], [2, 2]), [1.0], np.array([[1.0, -1]]), [0], 1e-3)
    assert (solution.kkt_violation, solution.converged) == (0, False)


def test_classification_is_the_box_of_its_labels_and_weights():
    problem = DualProblem(np.eye(3), [1, -1, 1], [2, 3, 0])
    assert problem.linear.tolist() == problem.y.tolist() == [1, -1, 1]
    assert (problem.lower.tolist(), problem.upper.tolist()) == ([0, -3, 0], [2, 0, 0])
    with pytest.raises(ValueError, match="increasing order"):
        DualProblem(np.eye(3), [1, -1], members=[1, 1])


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"linear": [1, np.nan]}, "finite"),
        ({"upper": [1, np.inf]}, "finite"),
        ({"lower": [-1, 0.5]}, "at most 0"),
        ({"upper": [1, -0.5]}, "at least 0"),
        ({"lower": [0, 0]}, "must be negative"),
        ({"upper": [1]}, "Expected 2 upper bounds"),
        ({"members": [2, 0]}, "from 0 to 1"),
        ({"members": [1, -1]}, "from 0 to 1"),
    ],
)
def test_a_bad_box_is_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        BoxQP(np.eye(2), **{"linear": [1, 2], "lower": [-1, -1], "upper": [1, 1]} | mistake)
