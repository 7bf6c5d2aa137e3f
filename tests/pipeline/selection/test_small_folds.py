"""Folds that are too small for a score of their own, or that lack a class."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.svm import SVC

from pipeline import KernelSearchCV, load_study
from pipeline.data.sample import Sample
from pipeline.kernels import RBF
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import ends_around
from pipeline.tasks import find_metric
from pipeline.tasks.classification import Classification
from solvers import SMO
from tests.quick import nested_cv

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 2))
NUMBERS = X[:, 0] + RNG.normal(0, 0.7, 30)
LABELS = (NUMBERS > 0).astype(int)
PLAIN = {"preprocess": "none", "inner": 2, "progress": False}
QUICK = {"kernel": RBF(scale=2), "C": 2, "progress": False}
SCORERS = {
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
    "r2": metrics.r2_score,
    "accuracy": metrics.accuracy_score,
    "balanced_accuracy": metrics.balanced_accuracy_score,
    "f1_macro": lambda *both: metrics.f1_score(*both, average="macro"),
    "mcc": metrics.matthews_corrcoef,
    "roc_auc": metrics.roc_auc_score,
    "average_precision": metrics.average_precision_score,
}


@pytest.mark.parametrize(("metric", "cv"), [("rmse", LeaveOneOut()), ("r2", LeaveOneOut()), ("r2", KFold(10))])
def test_the_errors_of_tiny_folds_are_pooled(metric, cv):
    study = nested_cv(X, NUMBERS, learner=LinearRegression(), outer=cv, metric=metric, **PLAIN)
    predicted = cross_val_predict(LinearRegression(), X, NUMBERS, cv=cv)
    for name in ("rmse", "mae", "r2"):
        assert study.scores[name].mean == pytest.approx(SCORERS[name](NUMBERS, predicted))
        assert study.scores[name].low < study.scores[name].mean < study.scores[name].high
    assert "all held-out rows together" in repr(study)


def test_folds_of_ten_rows_keep_their_own_scores():
    study = nested_cv(X, NUMBERS, learner=LinearRegression(), outer=KFold(3), metric="r2", **PLAIN)
    assert study.score.mean == pytest.approx(cross_val_score(LinearRegression(), X, NUMBERS, cv=KFold(3)).mean())


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["mcc", "roc_auc"])
def test_classes_that_are_left_out_one_by_one_have_every_metric(metric):
    study = nested_cv(X, LABELS, learner=LogisticRegression(), outer=30, metric=metric, **PLAIN)
    values = cross_val_predict(LogisticRegression(), X, LABELS, cv=LeaveOneOut(), method="decision_function")
    assert len(study.scores) == 6
    for name, score in study.scores.items():
        assert score.mean == pytest.approx(SCORERS[name](LABELS, values if find_metric(name).ranks else values > 0))
    assert study.baseline == (0 if metric == "mcc" else 0.5)
    assert ("tends to be too low" in repr(study)) == (metric == "roc_auc")


@pytest.mark.parametrize("extra", [{}, {"race": True}, {"criterion": "smooth"}])
@pytest.mark.parametrize("metric", ["balanced_accuracy", "mcc"])
def test_tiny_inner_folds_are_pooled_too(metric, extra):
    grid, exact = [0.3, 3, 30], {"preprocess": "none", "solver": SMO(tol=1e-8)}
    search = KernelSearchCV(RBF(sigma=1), C=grid, metric=metric, cv=LeaveOneOut(), **exact, **extra).fit(X, LABELS)
    predictions = (cross_val_predict(SVC(C=C, gamma=0.5, tol=1e-8), X, LABELS, cv=LeaveOneOut()) for C in grid)
    expected = [SCORERS[metric](LABELS, predicted) for predicted in predictions]
    assert search.cv_results_["mean_test_score"] == pytest.approx(expected)


def test_local_svms_pool_their_inner_folds():
    study = nested_cv(X, NUMBERS, learner="local_svm", outer=2, inner=LeaveOneOut(), metric="r2", **QUICK)
    assert all(-1 < fold.inner_score < 1 for fold in study.folds)


@pytest.mark.slow
def test_pooled_runs_are_compared_and_permuted(tmp_path):
    good, poor = (
        nested_cv(rows, NUMBERS, learner=LinearRegression(), outer=10, repeats=2, permutations=2, **PLAIN)
        for rows in (X, X[:, 1:])
    )
    spread = good.held_out.spread_against(poor.held_out)
    assert 0 < spread.error < poor.score.mean - good.score.mean
    for draw in good._run.record.permutation.draws:
        assert np.mean(draw.scores) == pytest.approx(draw.score)
    assert load_study(good.save(tmp_path)).score == good.score


@pytest.mark.slow
def test_a_stored_mean_of_tiny_folds_is_brought_up_to_date(tmp_path):
    study = nested_cv(X, NUMBERS, learner=LinearRegression(), outer=LeaveOneOut(), **PLAIN)
    path = study.save(tmp_path) / "result.json"
    record = json.loads(path.read_text())
    del record["pooled_folds"], record["scores"]["r2"]
    record["score"] = record["scores"]["rmse"] = record["scores"]["mae"]
    path.write_text(json.dumps(record))
    opened = load_study(path.parent)
    assert (opened.score.mean, opened.scores["r2"].mean) == pytest.approx((study.score.mean, study.scores["r2"].mean))
    assert any(f"{record['score']['mean']:.3f}" in warning for warning in opened.warnings)


def test_the_aucs_interval_with_five_cases_has_delongs_variance():
    y = np.repeat([1, 0], [5, 60])
    values = y + np.random.default_rng(1).normal(size=65)
    wins = (values[:5, None] > values[5:]).astype(float)
    error = np.sqrt(wins.mean(axis=1).var(ddof=1) / 5 + wins.mean(axis=0).var(ddof=1) / 60)
    task, metric = Classification(1), find_metric("roc_auc")
    prediction = task.prediction(Sample(np.empty((65, 0)), y, np.arange(2)), y, np.array([-values, values]))
    found = HeldOut.of_test_set(prediction, np.arange(65), task, metric).estimate()
    assert (found.low, found.high) == pytest.approx(ends_around(wins.mean(), special.ndtri(0.975) * error, metric))


def test_a_class_of_two_rows_does_not_stop_a_study():
    y = np.repeat([0, 1, 2], [85, 13, 2])
    study = nested_cv(np.random.default_rng(0).normal(size=(100, 2)) + 3 * y[:, None], y, probability=True, **QUICK)
    prediction = study.held_out.prediction
    assert study.metric == "balanced_accuracy"
    assert study.score.mean == pytest.approx(SCORERS[study.metric](prediction.truth.y, prediction.predicted))


@pytest.mark.slow
def test_a_rare_class_in_three_groups_is_scored():
    groups = np.arange(120) // 4
    y = (groups < 3).astype(int)
    rows = np.random.default_rng(0).normal(size=(120, 2)) + 3 * y[:, None]
    for seed in range(3):
        study = nested_cv(rows, y, groups=groups, random_state=seed, **QUICK)
        assert (study.metric, study.score.mean > 0.9) == ("roc_auc", True)


@pytest.mark.slow
def test_periods_before_a_class_has_appeared_only_train(tmp_path):
    rng = np.random.default_rng(0)
    y = (rng.random(180) < 0.4) & (np.arange(180) >= 60)
    frame = pd.DataFrame({"a": rng.normal(size=180) + 2 * y, "day": np.arange(180)})
    study = nested_cv(frame, y, time="day", probability=True, **QUICK)
    assert [fold.test_rows[0] for fold in study.folds] == [90, 120, 150]
    assert study.score.mean > 0.7
    assert "Not tested: 2 periods" in repr(load_study(study.save(tmp_path)))


def test_a_few_distinct_times_give_fewer_inner_folds():
    frame = pd.DataFrame({"a": np.tile(X[:, 0], 4) + RNG.normal(0, 0.1, 120), "year": 2000 + np.arange(120) // 20})
    study = nested_cv(frame, np.tile(NUMBERS, 4), time="year", **QUICK)
    assert [fold.n_train for fold in study.folds] == [40, 60, 80, 100]
