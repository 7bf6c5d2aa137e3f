"""The learners beside the SVM, against scikit-learn alone."""

import pickle
import threading
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import _sigmoid_calibration
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    ShuffleSplit,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight
from threadpoolctl import threadpool_info, threadpool_limits

from pipeline import UserError
from pipeline.learners.logistic import Logistic
from tests.quick import EXACT, nested_cv

FOLDS = {"outer": 3, "inner": 2}
# Each learner's argument, a small grid, and what it is in scikit-learn.
CASES = {
    "logistic": ("logistic", {"C": [0.01, 1.0]}, LogisticRegression(max_iter=5000)),
    "forest": (
        "forest",
        {"n_estimators": [9], "max_features": ["sqrt"], "min_samples_leaf": [5, 1]},
        RandomForestClassifier(random_state=0),
    ),
    "boosting": (
        "boosting",
        {"max_leaf_nodes": [4], "min_samples_leaf": [20, 5], "max_iter": [2, 12]}
        | {"learning_rate": [0.1], "l2_regularization": [0.0], "max_features": [1.0]},
        HistGradientBoostingClassifier(early_stopping=False, random_state=0),
    ),
    "custom": (RidgeClassifier(), {"alpha": [300.0, 1.0]}, RidgeClassifier()),
}
every_learner = pytest.mark.parametrize("name", CASES)


def data(n_classes=2, rows=120):
    X, y = make_classification(rows, 6, n_informative=4, n_classes=n_classes, flip_y=0.1, random_state=1)
    return X * [1, 10, 100, 1, 1, 1], np.array(["b", "c", "a"])[y]


def study_of(name, X, y, **options):
    learner, grid, _ = CASES[name]
    return nested_cv(X, y, learner=learner, params=grid, **FOLDS | options)


def folds(count):
    return StratifiedKFold(count, shuffle=True, random_state=0)


@every_learner
@pytest.mark.parametrize(("n_classes", "metric"), [(2, "accuracy"), (2, "roc_auc"), (3, "balanced_accuracy")])
@pytest.mark.slow
def test_outer_predictions_are_those_of_a_grid_search_in_each_fold(name, n_classes, metric):
    X, y = data(n_classes)
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.random.default_rng(0).choice(list("uvw"), len(X)))
    frame.loc[::9, "x0"] = np.nan
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoding = make_column_transformer((numbers, list(frame)[:-1]), (OneHotEncoder(sparse_output=False), ["site"]))
    _, grid, estimator = CASES[name]
    study = study_of(name, frame, y, metric=metric, **EXACT)
    whole = make_pipeline(encoding, estimator)
    step = whole.steps[-1][0]
    points = [
        {f"{step}__{key}": [value] for key, value in line.candidate.items()}
        for line in study._run.fitting.result.search.lines
    ]
    assert len(points) == np.prod([len(values) for values in grid.values()])
    search = GridSearchCV(whole, points, scoring=metric, cv=folds(2))
    for fold, (train, test) in zip(study._run.fitting.result.folds, folds(3).split(X, y), strict=True):
        search.fit(frame.iloc[train], y[train])
        scores = [line.mean_score for line in fold.search.lines]
        np.testing.assert_allclose(scores, search.cv_results_["mean_test_score"], atol=1e-9)
        np.testing.assert_array_equal(study.model.classes[fold.predicted], search.predict(frame.iloc[test]))
        assert fold.score == pytest.approx(search.score(frame.iloc[test], y[test]))
    np.testing.assert_array_equal(study.model.predict(frame), search.fit(frame, y).predict(frame))


@pytest.mark.parametrize("name", ["logistic", "forest", "boosting"])
def test_several_classes_are_ranked_by_their_probabilities(name):
    X, y = data(3)
    study = study_of(name, X, y, metric="roc_auc")
    for fold, (train, test) in zip(study.folds, folds(3).split(X, y), strict=True):
        model = make_pipeline(StandardScaler(), clone(CASES[name][2]).set_params(**fold.params)).fit(X[train], y[train])
        assert fold.score == pytest.approx(roc_auc_score(y[test], model.predict_proba(X[test]), multi_class="ovr"))


@every_learner
def test_row_and_class_weights_reach_the_fit_as_their_product(name):
    X, y = data()
    X, y = X[(y == "b") | (np.arange(len(y)) % 2 == 0)], y[(y == "b") | (np.arange(len(y)) % 2 == 0)]
    weights = np.random.default_rng(0).integers(0, 4, len(y)).astype(float)
    study = study_of(name, X, y, sample_weight=weights, class_weight="balanced", preprocess="none")
    kept, totals = weights > 0, {label: weights[y == label].sum() for label in set(y)}
    factors = compute_sample_weight({label: weights.sum() / 2 / total for label, total in totals.items()}, y)
    model = clone(CASES[name][2]).set_params(**study.model.params)
    product = (weights * factors)[kept]
    model.fit(X[kept], y[kept], sample_weight=product / product.mean() if name == "boosting" else product)
    expected = model.decision_function(X) if name != "forest" else np.diff(model.predict_proba(X)).ravel()
    np.testing.assert_allclose(study.model.decision_function(X), expected, atol=1e-6)
    assert not np.allclose(study_of(name, X, y, preprocess="none").model.decision_function(X), expected, atol=1e-2)


@every_learner
def test_an_outer_folds_test_rows_change_nothing_that_it_learned(name):
    X, y = data()
    changed, relabelled = X.copy(), y.copy()
    changed[1:40], relabelled[1:40] = 3 * X[1:40] + 5, y[40:79]
    before, after = (
        study_of(name, *rows, outer=KFold(3), probability=True)._run.fitting.result.folds
        for rows in ((X, y), (changed, relabelled))
    )
    assert [line.scores for line in before[0].search.lines] == [line.scores for line in after[0].search.lines]
    assert before[0].decisions[1, 0] == pytest.approx(after[0].decisions[1, 0], rel=1e-12)  # Row 0 is unchanged.
    assert not np.allclose(before[1].decisions, after[1].decisions)


@pytest.mark.slow
def test_a_pipeline_selects_features_inside_the_folds():
    X, y = np.random.default_rng(0).normal(size=(60, 2000)), np.arange(60) % 2
    model = make_pipeline(SelectKBest(), LogisticRegression())
    honest = nested_cv(X, y, learner=model, params={"selectkbest__k": [10, 20]}, metric="roc_auc")
    leaky = nested_cv(SelectKBest(k=20).fit_transform(X, y), y, learner="logistic", metric="roc_auc")
    assert honest.score.low < 0.5 < honest.score.high
    assert leaky.score.low > 0.7
    assert not hasattr(model[-1], "coef_")


@every_learner
def test_results_are_identical_for_any_number_of_threads(name):
    one, three = (study_of(name, *data(3), n_jobs=n_jobs, probability=True) for n_jobs in (1, 3))
    assert (one.scores, one.warnings) == (three.scores, three.warnings)
    np.testing.assert_array_equal(one.held_out.prediction.decisions, three.held_out.prediction.decisions)


class Watching(GaussianNB):
    seen = []

    def __init__(self, n_jobs=-1, random_state=None):
        super().__init__()
        self.n_jobs, self.random_state = n_jobs, random_state

    def fit(self, X, y):
        threads = {library["num_threads"] for library in threadpool_info()}
        self.seen.append((threads, self.n_jobs, self.random_state, threading.current_thread().name[:4], X))
        return super().fit(X, y)


def test_an_estimator_gets_one_thread_and_the_seed(monkeypatch):
    monkeypatch.setattr(Watching, "seen", [])
    with threadpool_limits(2):
        assert "openmp" in {library["user_api"] for library in threadpool_info()}
        nested_cv(*data(), learner=Watching(), n_jobs=2, random_state=7, **FOLDS)
        assert 2 in {library["num_threads"] for library in threadpool_info()}
    assert [entry[:4] for entry in Watching.seen] == [({1}, 1, 7, "fold")] * 4 * 3


def test_no_fit_sees_part_of_a_group(monkeypatch):
    monkeypatch.setattr(Watching, "seen", [])
    groups = np.arange(120) // 10
    X = np.column_stack([groups, data()[0]])
    search = GridSearchCV(Watching(), {"n_jobs": [1]}, cv=GroupKFold(2))
    nested_cv(X, data()[1], learner=search, groups=groups, preprocess="none", probability=True, **FOLDS)
    assert {count for *_, rows in Watching.seen for count in np.bincount(rows[:, 0].astype(int))} == {0, 10}


@pytest.mark.parametrize("name", ["logistic", "boosting", "custom"])
def test_probabilities_are_platts_sigmoid_on_out_of_fold_decision_values(name):
    X, y = data(rows=200)
    study = study_of(name, X, y, probability=True)
    model = make_pipeline(StandardScaler(), clone(CASES[name][2]).set_params(**study.model.params))
    held_out = cross_val_predict(model, X, y, cv=folds(2), method="decision_function")
    slope, intercept = _sigmoid_calibration(held_out, y == "c")
    expected = expit(-(slope * model.fit(X, y).decision_function(X) + intercept))
    np.testing.assert_allclose(study.model.predict_proba(X)[:, 1], expected, atol=1e-4)


@every_learner
def test_probabilities_of_several_classes_beat_the_prior_and_agree_with_the_labels(name):
    X, y = data(3, 300)
    study = study_of(name, X, y, probability=True)
    chances, truth = np.exp(study.held_out.prediction.decisions), study.held_out.prediction.truth.y
    assert -np.log(chances[truth, np.arange(300)]).mean() < np.log(3) - 0.05
    np.testing.assert_array_equal(study.model.predict(X), study.model.classes[study.model.predict_proba(X).argmax(1)])


@pytest.mark.slow
def test_a_search_object_runs_whole_in_each_fold_and_its_choice_is_reported():
    X, y = data()
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 9, 25]}, cv=3)
    study = nested_cv(X, y, learner=search, preprocess="none", **FOLDS)
    for fold, (train, test) in zip(study.folds, folds(3).split(X, y), strict=True):
        alone = clone(search).fit(X[train], y[train])
        assert (fold.params, fold.score) == (alone.best_params_, pytest.approx(alone.score(X[test], y[test])))


def test_a_pipeline_takes_strings_and_the_labels_as_they_were_given():
    rng, y = np.random.default_rng(0), np.array([10, 2] * 30)
    texts = [" ".join(rng.choice(["red", "green", "blue"], 6, p=[0.6, 0.2, 0.2][:: 1 - 2 * (n == 2)])) for n in y]
    model = make_pipeline(CountVectorizer(), LogisticRegression(class_weight={10: 3, 2: 1}))
    study = nested_cv(texts, y, learner=model, **FOLDS)
    predicted = cross_val_predict(model, texts, y, cv=folds(3))
    np.testing.assert_array_equal(
        study.model.classes[study.held_out.prediction.predicted], predicted[study.held_out.rows]
    )
    np.testing.assert_array_equal(study.model.predict(texts), model.fit(texts, y).predict(texts))


@pytest.mark.parametrize("name", ["logistic", "forest", "boosting"])
def test_sparse_rows_give_what_dense_ones_do(name):
    X, y = data()
    X = np.where(X > 0, X / X.std(axis=0), 0)
    dense, thin = (study_of(name, rows, y, preprocess="none") for rows in (X, sparse.csr_matrix(X)))
    assert dense.score == thin.score
    np.testing.assert_array_equal(dense.model.predict(sparse.csr_matrix(X)), thin.model.predict(X))


class LabelsAlone(ClassifierMixin, BaseEstimator):
    def __init__(self, answer=None):
        self.answer = answer

    def fit(self, X, y):
        self.model_ = GaussianNB().fit(X, y)
        X[:] = 0  # Which must not reach any other fit.
        return self

    def predict(self, X):
        return self.model_.predict(X) if self.answer is None else np.full(len(X), self.answer)


def test_an_estimator_that_gives_labels_alone_has_no_ranking_scores():
    X, y = data()
    options = {"outer": LeaveOneGroupOut(), "groups": np.arange(120) % 4, "preprocess": "none"}
    for extra in ({}, options):
        ours, theirs = (nested_cv(X, y, learner=one, **FOLDS | extra) for one in (LabelsAlone(), GaussianNB()))
        assert ours.scores == {
            name: theirs.scores[name] for name in ("accuracy", "balanced_accuracy", "f1_macro", "mcc")
        }
    with pytest.raises(UserError, match="labels alone"):
        ours.model.decision_function(X)


def test_an_unconverged_estimator_is_flagged_and_its_warnings_are_collected():
    class Noisy(LogisticRegression):
        def fit(self, X, y):
            warnings.warn("Mind the\n gap", stacklevel=1)
            return super().fit(X, y)

    shown = warnings.showwarning
    with warnings.catch_warnings(record=True) as leaked:
        warnings.simplefilter("always")
        own = nested_cv(*data(), learner=Noisy(max_iter=1), n_jobs=2, **FOLDS)
        built_in = nested_cv(*data(), learner="logistic", params={"C": 1, "max_iter": 1}, **FOLDS)
    assert [str(one.message) for one in leaked] == [*own.warnings, *built_in.warnings]
    assert warnings.showwarning == shown
    assert own.unconverged_fits == built_in.unconverged_fits == 4 * 3
    assert "The estimator warned: Mind the gap" in own.warnings
    assert "more iterations in params=" in built_in.warnings[1]


def test_a_study_pickles_and_has_no_support_vectors():
    X, y = data()
    study = pickle.loads(pickle.dumps(study_of("forest", X, y)))
    assert (study.folds[0].kernel, study.folds[0].n_support, study.family_wins) == (None, None, {})
    assert (study.model.predict(X) == y).mean() > 0.8
    with pytest.raises(AttributeError, match="Only an SVM"):
        _ = study.model.margin


WIDE = sparse.random(120, 200_000, 1e-4, "csr", rng=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "forrest"}, "learner= must be one of.*Did you mean forest"),
        (
            {"learner": "forest", "C": 1},
            "C= is not used by learner='forest'.*'svm'.* grid is params=",
        ),
        (
            {"learner": "logistic", "kernel": "rbf"},
            "kernel= is not used by learner='logistic'.*learner='svm'",
        ),
        ({"params": {"C": [1]}}, "params= is not used by learner='svm'"),
        ({"learner": "custom"}, "needs the estimator itself"),
        ({"learner": GaussianNB}, r"Write GaussianNB\(\)"),
        ({"learner": LinearRegression()}, "LinearRegression is for regression, and the target is taken as classes"),
        ({"learner": len}, "is not a scikit-learn classifier"),
        ({"learner": "forest", "params": {"n_estimator": [5]}}, "params= names 'n_estimator'.*mean n_estimators"),
        ({"learner": "forest", "params": {"max_depth": []}}, "empty list for max_depth"),
        ({"learner": "forest", "params": [{"max_depth": [1]}]}, "params= maps each parameter"),
        ({"learner": "forest", "params": {"max_depth": range(1, 9999)}}, "the limit is"),
        ({"learner": "boosting", "params": {"max_iter": 0}}, "max_iter must be a whole number"),
        ({"learner": KNeighborsClassifier(), "class_weight": "balanced"}, "class_weight= needs an estimator whose"),
        ({"learner": KNeighborsClassifier(), "sample_weight": np.ones(120)}, "sample_weight= needs an estimator"),
        ({"learner": LabelsAlone(), "metric": "roc_auc"}, "metric='roc_auc' needs decision_function"),
        ({"learner": LabelsAlone(), "probability": True}, "probability=True needs decision_function"),
        ({"learner": GridSearchCV(SVC(), {}, cv=ShuffleSplit()), "groups": np.arange(120) // 9}, "divide groups"),
        ({"learner": "forest", "X": ["ab", "ba"] * 60}, "learner='forest' cannot take strings"),
        ({"learner": "boosting", "X": WIDE}, "learner='boosting' needs dense rows"),
    ],
)
def test_what_cannot_work_is_refused_by_name_before_any_fit(options, message, monkeypatch):
    monkeypatch.setattr("pipeline.selection.executor.Executor.submit", lambda *_: pytest.fail("work was started"))
    with pytest.raises(UserError, match=message):
        nested_cv(**{"X": data()[0], "y": data()[1]} | options)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (MultinomialNB(), "Fitting MultinomialNB failed with ValueError: Negative values"),
        (RidgeClassifier(alpha=-1), "'alpha' parameter.*Got -1"),
        (LabelsAlone(answer="d"), "predicted 'd', which is not a class"),
        (SVC(decision_function_shape="ovo"), "one column for each of the 3 classes"),
    ],
)
def test_an_estimator_that_fails_or_answers_wrongly_is_named(estimator, message):
    with pytest.raises(UserError, match=message):
        nested_cv(*data(3), learner=estimator, **FOLDS)


def test_logistic_regressions_c_means_the_same_where_scikit_learn_calls_it_alpha(monkeypatch):
    monkeypatch.setattr(Logistic, "estimator", lambda _self: RidgeClassifier())  # It has alpha and no C.
    learner = Logistic({"C": [4, np.inf]})
    assert [learner.arguments(one) for one in learner.candidates] == [{"alpha": 0.25}, {"alpha": 0}]
    for params, message in (({"alpha": 1}, "not a parameter"), ({"C": 0}, "C must be a finite number above 0")):
        with pytest.raises(UserError, match=message):
            Logistic(params)
