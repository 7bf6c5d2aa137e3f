import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification

from pipeline import KernelSearchCV
from pipeline.kernels import RBF, Linear, RationalQuadratic
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.families import as_kernel
from pipeline.kernels.ladder import MAX_HALVINGS, Ladder, top_of_ladder
from pipeline.kernels.matrix import KernelMatrix
from solvers import SMO

X, Y = make_classification(200, 15, n_informative=6, n_classes=3, flip_y=0.1, random_state=0)
X[1], X[2] = X[0], 30 * X[2]  # A duplicate, and an outlier whose values underflow.
TOP = 24.0
ROWS = st.lists(st.integers(0, len(X) - 1), min_size=1, max_size=30, unique=True)


def rows_from(ladder, X, halvings, rows):
    ladder.serve(KernelMatrix(RBF(sigma=TOP / 2**halvings), Pairwise(X, X))).load(np.array(rows))
    return ladder.values[ladder.slots[rows]]


@pytest.mark.parametrize("X", [X, X[:, :4]], ids=["wide", "narrow"])
@given(requests=st.lists(st.tuples(st.integers(0, MAX_HALVINGS), ROWS), min_size=1, max_size=6))
def test_rows_equal_the_formula_and_do_not_depend_on_earlier_requests(X, requests):
    used = Ladder(np.empty((len(X), len(X))), RBF(sigma=TOP))
    for halvings, rows in requests:
        values = rows_from(used, X, halvings, rows)
        expected = np.exp(-cdist(X[rows], X, "sqeuclidean") / (2 * (TOP / 2**halvings) ** 2))
        np.testing.assert_allclose(values, expected, rtol=1e-12, atol=1e-250)
        assert not ((values > 0) & (values < 1e-300)).any()  # Subnormal products would be slow.
        fresh = Ladder(np.empty((len(X), len(X))), RBF(sigma=TOP))
        np.testing.assert_array_equal(values, rows_from(fresh, X, halvings, rows))


@pytest.mark.parametrize(
    ("kernels", "top"),
    [
        ([as_kernel("rbf")], RBF(scale=4)),
        ([RBF(sigma=[0.1, 0.4])], RBF(sigma=0.4)),
        ([RBF(scale=[1, 3])], None),
        ([RBF(scale=[1, 64])], None),
        ([RBF(scale=1), RBF(scale=2)], None),
        ([RBF(scale=2), RBF(sigma=1)], None),
        ([RBF(scale=[1, 2]), Linear()], RBF(scale=2)),
        ([RationalQuadratic(scale=[1, 2])], None),
        ([RBF()], None),
    ],
)
def test_only_halved_rbf_widths_form_a_ladder(kernels, top):
    assert top_of_ladder([one for kernel in kernels for one in kernel.candidates()]) == top


@pytest.mark.parametrize("kernels", [["rbf"], ["linear", "rbf", "rational_quadratic"]])
def test_a_search_scores_as_it_does_without_the_ladder(kernels, monkeypatch):
    search = KernelSearchCV(kernels, C=[1, 512], solver=SMO(tol=1e-8), metric="roc_auc", n_jobs=3)
    with_ladder = search.fit(X, Y).cv_results_["mean_test_score"]
    monkeypatch.setattr("pipeline.learners.kernel.learner.top_of_ladder", lambda _kernels: None)
    np.testing.assert_allclose(with_ladder, search.fit(X, Y).cv_results_["mean_test_score"], atol=1e-4)


def test_auto_gives_each_family_the_scores_that_it_has_alone(cancer):
    X, y = (part[::3] for part in cancer)
    together = KernelSearchCV("auto", n_jobs=3).fit(X, y).cv_results_
    for family in ("linear", "rbf", "rational_quadratic"):
        alone = KernelSearchCV(family).fit(X, y).cv_results_["mean_test_score"]
        np.testing.assert_array_equal(together["mean_test_score"][together["param_kernel"] == family], alone)
