"""Estimators that hold others: their own folds, their weights and their parameters."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import RFECV, SelectKBest
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, StratifiedGroupKFold, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC

from pipeline import KernelSearchCV, KernelSVC, UserError, read_data
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore")
X, Y = make_classification(96, 4, random_state=0)
GROUPS = np.arange(96) // 8
FOLDS = {"outer": 2, "inner": 2, "preprocess": "none"}


class Recording(LogisticRegression):
    """Notes the first column of the rows that it is fitted on, and of those that it then predicts."""

    pairs = []

    def fit(self, X, y):
        self.trained_ = np.asarray(X)[:, 0].copy()
        return super().fit(X, y)

    def decision_function(self, X):
        self.pairs.append((self.trained_, np.asarray(X)[:, 0].copy()))
        return super().decision_function(X)


def search(cv):
    return GridSearchCV(Recording(), {"C": [1]}, cv=cv)


@pytest.mark.parametrize(
    "learner",
    [
        search(None),
        make_pipeline("passthrough", search(2)),
        make_pipeline("passthrough", search(GroupKFold(2))),
        VotingClassifier([("a", search(KFold(2, shuffle=True))), ("b", GaussianNB())]),
        CalibratedClassifierCV(Recording(), cv=2),
        StackingClassifier([("a", Recording())], cv=2, stack_method="decision_function"),
    ],
)
def test_no_fold_at_any_depth_divides_a_group(learner, monkeypatch):
    monkeypatch.setattr(Recording, "pairs", [])
    mixed = np.random.default_rng(0).permutation(GROUPS)
    nested_cv(np.column_stack([np.sin(mixed), X]), Y, learner=learner, groups=mixed, **FOLDS)
    assert min(len(trained) for trained, _ in Recording.pairs) < 24  # So the estimator's own folds are among them.
    assert not any(np.isin(tested, trained).any() for trained, tested in Recording.pairs)


def test_logistic_regression_cv_and_a_transformer_get_folds_of_whole_groups():
    folds = list(StratifiedGroupKFold(3).split(X, Y, GROUPS))
    ours = nested_cv(X, Y, learner=LogisticRegressionCV(Cs=3, cv=3), groups=GROUPS, **FOLDS).model
    np.testing.assert_allclose(
        ours.predictor.estimator.scores_[1], LogisticRegressionCV(Cs=3, cv=folds).fit(X, Y).scores_[1]
    )
    fitted = KernelSearchCV("linear", C=1, cv=2, preprocess=RFECV(LogisticRegression(), cv=3)).fit(X, Y, GROUPS)
    used = fitted.model_.steps.transforms[-1].transformer.cv
    assert [test.tolist() for _, test in used] == [test.tolist() for _, test in folds]


@pytest.fixture
def in_time(tmp_path):
    day = np.random.default_rng(0).permutation(96) // 2
    pd.DataFrame({"clock": day + 0.5, "x": X[:, 0], "day": day, "y": Y}).to_csv(tmp_path / "days.csv", index=False)
    return read_data(tmp_path / "days.csv", time="day", keep="clock")


@pytest.mark.parametrize("cv", [2, TimeSeriesSplit(2)])
def test_no_fold_at_any_depth_trains_on_later_rows(in_time, cv, monkeypatch):
    monkeypatch.setattr(Recording, "pairs", [])
    learner = make_pipeline("passthrough", GridSearchCV(Recording(), {"C": [1]}, cv=cv))
    nested_cv(in_time, learner=learner, **FOLDS | {"inner": 2})
    assert all(trained.max() < tested.min() for trained, tested in Recording.pairs) and Recording.pairs


def test_the_order_of_the_rows_counts_as_time_too(monkeypatch):
    monkeypatch.setattr(Recording, "pairs", [])
    nested_cv(np.column_stack([np.arange(96) / 7, X]), Y, learner=search(2), scheme="time", keep=[0], **FOLDS)
    assert all(trained.max() < tested.min() for trained, tested in Recording.pairs) and Recording.pairs


def test_folds_that_cannot_follow_are_refused(in_time):
    for learner, cause in (
        (BaggingClassifier(LogisticRegressionCV()), "BaggingClassifier gives it only some of the rows"),
        (GridSearchCV(make_pipeline(SVC()), {"svc": [LogisticRegressionCV()]}), "GridSearchCV gives it only some"),
    ):
        with pytest.raises(UserError, match=f"LogisticRegressionCV would divide groups, because {cause}"):
            nested_cv(X, Y, learner=learner, groups=GROUPS)
    with pytest.raises(UserError, match="StackingClassifier would train on later rows"):
        nested_cv(in_time, learner=StackingClassifier([("a", GaussianNB())]), **FOLDS)


WEIGHTS = np.random.default_rng(0).uniform(0.1, 5, 96)
MEMBERS = [("a", LogisticRegression()), ("b", GaussianNB()), ("c", "drop")]


@pytest.mark.parametrize(
    ("estimator", "y", "method"),
    [
        (VotingClassifier(MEMBERS, voting="soft", weights=[2, 1, 1]), Y, "predict_proba"),
        (StackingClassifier(MEMBERS, cv=2), Y, "predict_proba"),
        (TransformedTargetRegressor(Ridge(), transformer=MaxAbsScaler()), X[:, 0] ** 2, "predict"),
    ],
)
def test_row_weights_reach_the_estimators_within(estimator, y, method):
    fitted = nested_cv(X, y, learner=estimator, sample_weight=WEIGHTS, **FOLDS).model.predictor.estimator
    expected = clone(estimator).fit(X, y, sample_weight=WEIGHTS)
    np.testing.assert_allclose(getattr(fitted, method)(X), getattr(expected, method)(X))


def test_weights_are_refused_if_a_voter_cannot_take_them():
    with pytest.raises(UserError, match="needs an estimator whose fit takes sample_weight"):
        nested_cv(X, Y, learner=VotingClassifier([*MEMBERS, ("d", KNeighborsClassifier())]), sample_weight=WEIGHTS)


def test_a_weight_for_an_absent_class_is_treated_as_svc_treats_it():
    ours, theirs = (kind(kernel="linear", class_weight={0: 1, 1: 5, 2: 9}).fit(X, Y) for kind in (KernelSVC, SVC))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=0.02)
    for kind in (KernelSVC, SVC):
        with pytest.raises(ValueError, match="class_weight"):
            kind(class_weight={0: 1, 2: 5}).fit(X, Y)


def test_a_transformers_parameters_can_be_read_set_and_searched():
    estimator = KernelSearchCV("linear", C=1, cv=2, preprocess=SelectKBest(k=3))
    assert estimator.get_params()["preprocess__k"] == 3 and "preprocess__k" not in estimator.get_params(deep=False)
    best = GridSearchCV(estimator, {"preprocess__k": [1, 2]}, cv=2).fit(X, Y)
    assert best.best_estimator_.model_.steps.n_features == best.best_params_["preprocess__k"]
    assert estimator.preprocess.k == 3
