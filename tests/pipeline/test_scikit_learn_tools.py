"""scikit-learn's own tools, on our estimators and on a loaded model."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import RocCurveDisplay, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pipeline import KernelSVC, load_model, save_model
from pipeline.kernels import RBF, Linear
from solvers import SMO
from tests.quick import nested_cv

TIGHT = SMO(tol=1e-8)


def scaled(load):
    X, y = load(return_X_y=True, as_frame=True)
    return StandardScaler().set_output(transform="pandas").fit_transform(X), y


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
@pytest.mark.parametrize(
    ("kernel", "theirs"), [(Linear(gamma=1), {"kernel": "linear"}), (RBF(sigma=4), {"gamma": 1 / 32})]
)
def test_the_coefficients_are_those_of_svc(load, kernel, theirs, tmp_path):
    X, y = scaled(load)
    ours, svc = KernelSVC(kernel, C=0.5, solver=TIGHT).fit(X, y), SVC(C=0.5, tol=1e-8, **theirs).fit(X, y)
    assert ours.support_.tolist() == svc.support_.tolist()
    for one in (ours, load_model(save_model(ours, tmp_path))):
        assert hasattr(one, "coef_") == hasattr(svc, "coef_")
        for name in ("dual_coef_", "intercept_", "coef_")[: 2 + hasattr(svc, "coef_")]:
            np.testing.assert_allclose(getattr(one, name), getattr(svc, name), atol=1e-3)


def test_coef_gives_the_decision_values_whatever_gamma_is():
    X, y = scaled(load_breast_cancer)
    ours = KernelSVC(Linear()).fit(X, y)
    np.testing.assert_allclose(X @ ours.coef_[0] + ours.intercept_[0], ours.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_a_logistic_model_has_scikit_learns_coefficients(load):
    X, y = scaled(load)
    model, theirs = nested_cv(X, y, learner="logistic", params={"C": 1}).model, LogisticRegression().fit(X, y)
    np.testing.assert_allclose(model.coef_, theirs.coef_, atol=1e-4)
    np.testing.assert_allclose(model.intercept_, theirs.intercept_, atol=1e-4)


@pytest.mark.parametrize("selector", [lambda model: RFE(model, n_features_to_select=4), SelectFromModel])
def test_selectors_choose_what_they_do_with_svc(selector):
    X, y = scaled(load_wine)
    models = KernelSVC(Linear(gamma=1), solver=TIGHT), SVC(kernel="linear", tol=1e-8)
    ours, theirs = (selector(model).fit(X, y).get_support().tolist() for model in models)
    assert ours == theirs


@pytest.mark.parametrize("probability", [False, True])
def test_a_loaded_model_can_be_inspected_but_not_cross_validated(probability, tmp_path):
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    study = nested_cv(X, y, kernel=RBF(sigma=4), C=1, solver=TIGHT, probability=probability)
    model = load_model(save_model(study.model, tmp_path))
    display = RocCurveDisplay.from_estimator(model, X, y, ax=Figure().add_subplot())
    Z = StandardScaler().fit_transform(X)
    svc = SVC(gamma=1 / 32, tol=1e-8).fit(Z, y)
    assert display.roc_auc == pytest.approx(roc_auc_score(y, svc.decision_function(Z)))
    ours, theirs = (
        permutation_importance(one, rows, y, scoring="roc_auc", n_repeats=1, random_state=0).importances_mean
        for one, rows in ((model, X), (svc, Z))
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-4)
    with pytest.raises(ValueError, match="already fitted"):
        cross_val_score(model, X, y, error_score="raise")
