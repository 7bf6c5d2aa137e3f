import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_wine
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from pipeline import KernelSearchCV, KernelSVC, load_model, save_model
from pipeline.kernels import RBF, Manhattan
from pipeline.kernels.families import automatic
from pipeline.kernels.prior import Priors, PriorSettings
from solvers import SMO

FORMS = [np.asarray, sparse.csr_matrix]


@pytest.mark.parametrize("form", FORMS)
def test_it_is_scikit_learns_laplacian_kernel_across_several_strips(form):
    X = sparse.random(1100, 23, 0.4, random_state=0, data_rvs=np.random.default_rng(0).standard_normal).toarray()
    np.testing.assert_allclose(Manhattan(sigma=5)(form(X[:40]), form(X)), laplacian_kernel(X[:40], X, 0.2), rtol=1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_distances_survive_a_column_of_huge_values(form):
    X = sparse.random(60, 9, 0.5, random_state=0).toarray()
    X[:, 4], X[1] = 1e15, X[2]
    X[1, 4] = 1e15
    np.testing.assert_allclose(Manhattan(sigma=1)(form(X)), np.exp(-cdist(X, X, "cityblock")), rtol=1e-12)
    assert Manhattan(sigma=1e-12)(form(X))[1, 2] == 1


@pytest.mark.parametrize("form", FORMS)
def test_its_width_follows_the_median_manhattan_distance_and_a_sums_terms_each_their_own(form):
    X = np.random.default_rng(0).normal(size=(50, 7))
    priors = Priors(form(X), None, PriorSettings(), 0, True)
    manhattan, euclidean = np.median(pdist(X, "cityblock")), np.median(pdist(X))
    params = (Manhattan(scale=2) + RBF()).resolved(priors).params()
    assert params == pytest.approx({"manhattan.sigma": 2 * manhattan, "rbf.sigma": euclidean})
    assert Manhattan().normalised().median_distance(priors) == pytest.approx(manhattan)


def test_an_svm_with_it_is_libsvms():
    X, y = load_wine(return_X_y=True)
    X = scale(X)
    ours = KernelSVC(Manhattan(sigma=10), solver=SMO(tol=1e-8)).fit(X[::2], y[::2] == 1)
    theirs = SVC(kernel=lambda a, b: laplacian_kernel(a, b, 0.1), tol=1e-8).fit(X[::2], y[::2] == 1)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


def test_a_search_by_name_is_saved_and_predicts_the_same(tmp_path):
    X, y = load_wine(return_X_y=True)
    search = KernelSearchCV("manhattan").fit(X, y)
    save_model(search, tmp_path / "model")
    assert search.best_score_ > 0.95
    np.testing.assert_array_equal(load_model(tmp_path / "model").decision_function(X), search.decision_function(X))


def test_auto_tries_every_family_that_needs_no_knowledge_of_the_rows():
    families = [kernel.family for kernel in automatic("vectors")]
    assert families == ["linear", "polynomial", "rbf", "rational_quadratic", "laplace", "manhattan"]
