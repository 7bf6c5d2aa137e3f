import numpy as np
import pytest
from scipy import special
from sklearn.datasets import make_classification
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.svm import SVC

from pipeline import KernelSearchCV
from pipeline.kernels import RBF
from pipeline.tasks import smooth_loss
from solvers import SMO


@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_losses_and_their_parts_follow_the_formula(n_classes):
    rng = np.random.default_rng(0)
    y, weights = rng.integers(n_classes, size=203), rng.uniform(size=203)
    decisions = (rng.normal(size=(n_classes, 203)) + np.eye(n_classes)[:, y]) * 10 ** rng.uniform(-6, 4, 203)
    decisions[:, 0], decisions[y[1], 1], decisions[y[2], 2] = 0, 1e300, -np.inf
    own = np.array([column[code] - np.delete(column, code).max() for column, code in zip(decisions.T, y, strict=True)])
    expected = special.expit(-np.outer(smooth_loss.SLOPES, own)) ** 2 * weights

    losses, parts = smooth_loss.losses(smooth_loss.leads_of(decisions), y, weights)

    np.testing.assert_allclose(losses, expected.sum(axis=1), rtol=1e-13)
    np.testing.assert_allclose(parts, expected[expected.sum(axis=1).argmin()], rtol=1e-12, atol=1e-200)


@pytest.mark.parametrize(
    ("metric", "power"), [("accuracy", 0), ("mcc", 0.5), ("f1_macro", 0.5), ("balanced_accuracy", 1), ("roc_auc", 1)]
)
def test_the_loss_values_a_rare_class_as_the_metric_does(metric, power):
    X, y = make_classification(200, 5, weights=[0.85], flip_y=0, class_sep=0.7, random_state=0)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    values = cross_val_predict(SVC(C=4, gamma=1 / 8, tol=1e-6), X, y, cv=folds, method="decision_function")
    errors = special.expit(-np.outer(np.geomspace(0.01, 100, 2000), np.where(y, values, -values))) ** 2
    expected = np.average(errors, axis=1, weights=np.bincount(y)[y] ** -float(power)).min()

    options = {"C": [4], "solver": SMO(tol=1e-6), "preprocess": "none", "cv": folds}
    search = KernelSearchCV(RBF(sigma=2), metric=metric, criterion="smooth", **options).fit(X, y)

    assert search.cv_results_["smooth_loss"] == pytest.approx([expected], abs=2e-4)
