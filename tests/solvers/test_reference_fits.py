"""Single fits whose figures are published (LIBSVM's FAQ, for heart_scale) or were reproduced with SVC."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from solvers import CVXPY, OSQP, SMO, DualProblem

SOLVERS = [SMO(), OSQP(), CVXPY(), CVXPY(backend="osqp"), CVXPY(backend="scs")]


def read(path):
    X, y = load_svmlight_file(path)
    return X.toarray(), np.where(y > 0, 1, -1)


def fit(solver, X, y, C, gamma):
    (solution,) = solver.path(DualProblem(rbf_kernel(X, gamma=gamma), y), [C])
    assert solution.converged
    return solution


@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
def test_heart_scale(solver, public_data):
    solution = fit(solver, *read(public_data / "heart_scale/heart_scale"), C=1, gamma=1 / 13)
    assert solution.objective == pytest.approx(-100.8773, abs=5e-5)
    assert (solution.n_support, solution.n_bounded) == (132, 107)
    assert abs(solution.bias) == pytest.approx(0.4245, abs=5e-4)


@pytest.mark.parametrize(("scaled", "C", "gamma", "right"), [(False, 1, 1 / 4, 2677), (True, 2, 2, 3875)])
def test_svmguide1(scaled, C, gamma, right, public_data):
    (X, y), (X_test, y_test) = (read(public_data / "svmguide1" / name) for name in ("svmguide1", "svmguide1.t"))
    if scaled:
        X, X_test = map(MinMaxScaler((-1, 1)).fit(X).transform, (X, X_test))
    solution = fit(SMO(), X, y, C, gamma)
    assert (np.sign(rbf_kernel(X_test, X, gamma) @ solution.coef + solution.bias) == y_test).sum() == right
    if not scaled:
        assert solution.objective == pytest.approx(-1061.5289, abs=5e-4)


def test_svmguide3(public_data):
    solution = fit(SMO(), *read(public_data / "svmguide3/svmguide3"), C=1, gamma=1 / 22)
    assert solution.objective == pytest.approx(-545.9010, abs=5e-4)


@pytest.mark.parametrize("solver", SOLVERS, ids=repr)
def test_every_solver_counts_the_same_support_vectors(solver, scaled_cancer):
    X, y = scaled_cancer
    assert fit(solver, X, 2 * y - 1, C=1, gamma=0.5 / 6.382**2).n_support == 109


@pytest.mark.parametrize("solver", SOLVERS[:3], ids=repr)
def test_24_distinct_rows_with_conflicting_labels(solver, public_data):
    table = pd.read_csv(public_data / "keel/titanic.dat").to_numpy()
    X, y = table[:, :-1], table[:, -1]
    gram = rbf_kernel(X, gamma=0.2)
    for solution in solver.path(DualProblem(gram, y), [0.125, 8, 512]):
        assert solution.converged
        expected = SVC(C=solution.C, gamma=0.2, tol=1e-6).fit(X, y).decision_function(X)
        assert gram @ solution.coef + solution.bias == pytest.approx(expected, abs=0.02)
