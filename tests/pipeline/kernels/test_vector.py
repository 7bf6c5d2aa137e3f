import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from pipeline import UserError
from pipeline.kernels import RBF, Laplace, Linear, Manhattan, Polynomial, RationalQuadratic
from pipeline.kernels.computing import elementwise, measures
from pipeline.kernels.computing.pairwise import Pairwise

FORMULAS = {
    Linear(): lambda x, z: x @ z,
    Linear(gamma=0.3): lambda x, z: 0.3 * (x @ z),
    Polynomial(degree=3, offset=0): lambda x, z: (x @ z) ** 3,
    Polynomial(degree=4, offset=1.5, gamma=0.2): lambda x, z: (0.2 * (x @ z) + 1.5) ** 4,
    RBF(sigma=1.7): lambda x, z: np.exp(-np.sum((x - z) ** 2) / (2 * 1.7**2)),
    Laplace(sigma=1.7): lambda x, z: np.exp(-np.linalg.norm(x - z) / 1.7),
    Manhattan(sigma=1.7): lambda x, z: np.exp(-np.abs(x - z).sum() / 1.7),
    RationalQuadratic(c=3): lambda x, z: 1 - np.sum((x - z) ** 2) / (np.sum((x - z) ** 2) + 3),
}


@pytest.mark.parametrize("kernel", FORMULAS, ids=repr)
@given(st.integers(0, 1000), *[st.sampled_from([np.asarray, sparse.csr_matrix, sparse.csc_array])] * 2)
def test_each_kernel_equals_its_formula(kernel, seed, left_form, right_form):
    rng, width = np.random.default_rng(seed), 1 + seed % 20
    X, Z = (rng.normal(size=(rows, width)) * (rng.random((rows, width)) < 0.7) for rows in (9, 5))
    for other, computed in ((Z, kernel(left_form(X), right_form(Z))), (X, kernel(left_form(X)))):
        expected = [[FORMULAS[kernel](x, z) for z in other] for x in X]
        np.testing.assert_allclose(computed, expected, rtol=1e-10, atol=1e-13)
    np.testing.assert_allclose(kernel.diagonal(Pairwise(X, X)), np.diag(expected), rtol=1e-10)


def test_wide_sparse_rows_are_never_made_dense(monkeypatch):
    monkeypatch.setattr(measures, "MAX_DENSE_COLUMN_VALUES", 0)
    X = sparse.random(30, 400, 0.05, format="csr", random_state=0)
    np.testing.assert_allclose(RBF(sigma=2)(X), np.exp(-cdist(X.toarray(), X.toarray(), "sqeuclidean") / 8))


def test_our_exponential_matches_the_librarys():
    x = np.concatenate([[0, 1e-300, 1e-17], np.linspace(0, 599, 100_001), [601, 1e5, 1e300, np.inf]])[None]
    out = np.empty_like(x)
    elementwise.gaussian(x, np.arange(1), 1.0, out)
    np.testing.assert_allclose(out, np.exp(-x), rtol=5e-14, atol=1e-260)
    np.testing.assert_allclose(out[x < 5], np.exp(-x[x < 5]), rtol=1e-15)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("width", [3, 20])
def test_distances_survive_clusters_a_billion_apart(form, width):
    X = np.random.default_rng(0).normal(size=(600, width))
    X[::4, 0] += 1e9
    X[1] = X[2]
    gram = RBF(sigma=1)(form(X))
    np.testing.assert_allclose(gram, np.exp(-cdist(X, X, "sqeuclidean") / 2), rtol=1e-9)
    assert RBF(sigma=1e-12)(form(X))[1, 2] == 1


def test_candidates_come_smoothest_first():
    assert [kernel.scale for kernel in RBF(scale=[1, 4, 0.5, 1]).candidates()] == [4, 1, 0.5]
    assert [kernel.degree for kernel in Polynomial(degree=np.array([3, 2])).candidates()] == [2, 3]
    assert RBF(sigma=2, scale=[1, 2]).candidates() == [RBF(sigma=2)]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: RBF(sigma=0), "^sigma must be a finite number above 0"),
        (lambda: RBF(scale=[]), "empty"),
        (lambda: RBF(scale="wide"), "'wide'"),
        (lambda: RationalQuadratic(c=np.inf), "^c must"),
        (lambda: Polynomial(degree=2.5), "fractional power"),
        (lambda: Polynomial(offset=-1), "0 or more"),
        (lambda: RBF()(np.eye(2)), "give sigma"),
        (lambda: RBF(sigma=[1, 2])(np.eye(2)), "several values"),
        (lambda: Linear()(np.eye(2), np.eye(3)), "2 columns"),
    ],
)
def test_bad_parameters_are_named(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()
