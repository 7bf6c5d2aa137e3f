"""The operating point: how it is chosen, what it may see, and what it achieves."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.datasets import load_diabetes, load_iris
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_score
from sklearn.svm import LinearSVC

from pipeline import KernelSearchCV, UserError, load_model, save_model
from pipeline.data.sample import Sample
from pipeline.kernels import RBF
from pipeline.tasks.operating_point import OperatingPoint
from pipeline.tasks.task import Prediction
from tests.quick import nested_cv

QUICK = {"kernel": RBF(scale=[1, 2]), "C": [0.5, 4]}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def rows(size, seed=0):
    rng = np.random.default_rng(seed)
    y = (rng.random(size) < 0.3).astype(int)
    return rng.normal(size=(size, 4)) + 0.6 * y[:, None], y


def chosen(risks, y, weights=None, **rule):
    log_odds = np.log(risks / (1 - risks))
    truth = Sample(np.empty((len(y), 0)), y, np.arange(2), weights)
    return OperatingPoint(**rule).choose(Prediction(truth, y, np.array([-log_odds, log_odds]), 1)).threshold


@pytest.mark.parametrize("seed", range(5))
def test_the_rules_equal_scikit_learns_roc_curve_and_numpys_quantiles(seed):
    X, y = rows(90, seed)
    risks, weights = 1 / (1 + np.exp(-X[:, 0].round(1))), np.random.default_rng(seed).uniform(0.5, 2, 90)
    for own in (None, weights):
        false, true, _ = metrics.roc_curve(y, risks, sample_weight=own)
        called = risks >= chosen(risks, y, own, threshold="youden")
        reached = metrics.balanced_accuracy_score(y, called, sample_weight=own, adjusted=True)
        assert reached == pytest.approx((true - false).max())
    sensitive, specific = chosen(risks, y, sensitivity=0.9), chosen(risks, y, specificity=0.8)
    assert sensitive == pytest.approx(np.quantile(risks[y == 1], 0.1, method="weibull"))
    assert specific == pytest.approx(np.quantile(risks[y == 0], 0.8, method="weibull"))
    assert (risks[y == 1] >= sensitive).mean() >= 0.9 and (risks[y == 0] < specific).mean() >= 0.79


@pytest.mark.parametrize("rule", [{"threshold": "youden"}, {"sensitivity": 0.9}, {"specificity": 0.9}])
def test_no_outer_test_row_moves_a_threshold(rule):
    (X, y), outer = rows(150), list(KFold(3).split(range(150)))
    spoilt, flipped = X.copy(), y.copy()
    spoilt[:50], flipped[:50] = 5 - X[:50], 1 - y[:50]
    before, after = (
        [fold.facts["threshold"] for fold in nested_cv(*data, outer=outer, positive=1, **QUICK, **rule).folds]
        for data in ((X, y), (spoilt, flipped))
    )
    assert before[0] == after[0] and before[1] != after[1] and before[2] != after[2]


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "label"), [("sensitivity", 1), ("specificity", 0)])
def test_a_required_rate_is_met_on_average_on_fresh_rows(rate, label):
    fresh, truth = rows(3000, 99)
    searches = (KernelSearchCV(**QUICK, metric="roc_auc", **{rate: 0.9}).fit(*rows(200, seed)) for seed in range(40))
    reached = [metrics.recall_score(truth, search.predict(fresh), pos_label=label) for search in searches]
    assert np.mean(reached) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("learner", ["svm", "logistic", LinearSVC()], ids=str)
@pytest.mark.parametrize("positive", [0, 1])
def test_each_fold_and_the_saved_model_predict_by_their_threshold(learner, positive, tmp_path):
    X, y = rows(120)
    settings = QUICK if learner == "svm" else {"learner": learner}
    study = nested_cv(X, y, outer=3, inner=3, metric="roc_auc", sensitivity=0.85, positive=positive, **settings)
    table, thresholds = study.to_frame("predictions"), np.array([f.facts["threshold"] for f in study.folds])
    called = table[f"probability_{positive}"] >= thresholds[table.fold]
    assert (called == (table.prediction == positive)).all()
    assert study.operating_point.sensitivity.mean == pytest.approx(called[table.label == positive].mean())
    model = load_model(save_model(study.model, tmp_path / "model"), ["sklearn.svm._classes.LinearSVC"])
    assert model.threshold == study.operating_point.threshold
    assert ((model.predict(X) == positive) == (model.predict_proba(X)[:, positive] >= model.threshold)).all()
    assert (model.predict(X) != model.predict_proba(X).argmax(axis=1)).any()


def test_a_fixed_threshold_leaves_the_probabilities_as_they_are():
    X, y = rows(120)
    plain, moved = (KernelSearchCV(**QUICK, **how).fit(X, y) for how in ({"probability": True}, {"threshold": 0.2}))
    np.testing.assert_array_equal(plain.predict_proba(X), moved.predict_proba(X))
    assert (plain.threshold_, moved.threshold_) == (None, 0.2)
    assert cross_val_score(moved, X, y, scoring="recall").mean() > cross_val_score(plain, X, y, scoring="recall").mean()


def test_a_level_that_so_few_rows_cannot_set_is_said():
    study = nested_cv(*rows(60), sensitivity=0.99, outer=3, inner=3, **QUICK)
    assert any("A sensitivity of 0.99 cannot be set from" in warning for warning in study.warnings)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (rows(60), {"threshold": 0.3, "sensitivity": 0.9}, "threshold= and sensitivity= each set the threshold"),
        (rows(60), {"sensitivity": 90}, "sensitivity= must be a number between 0 and 1"),
        (rows(60), {"threshold": "Yoden"}, "Did you mean youden"),
        (load_iris(return_X_y=True), {"threshold": "youden"}, "threshold='youden' needs two classes, but there are 3"),
        (load_diabetes(return_X_y=True), {"specificity": 0.9}, "specificity=0.9 is for classes"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(data, settings, message):
    with pytest.raises(UserError, match=message):
        nested_cv(*data, **settings)


@pytest.mark.slow
def test_a_threshold_whose_rates_differ_between_folds_gets_a_wide_interval():
    rng = np.random.default_rng(0)
    y, fold = np.arange(600) % 2, np.arange(600) // 200
    X = (2 * y + rng.normal(size=600))[:, None]
    for shifted in (False, True):
        moved = X + 2 * shifted * ((fold == 0) & (y == 0))[:, None]
        study = nested_cv(moved, y, learner="logistic", threshold=0.5, positive=1, outer=PredefinedSplit(fold))
        assert (study.rates.specificity.high - study.rates.specificity.low > 0.5) == shifted


def test_a_model_that_ranks_well_but_never_predicts_a_class_gets_a_warning():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 5 == 0
    X, options = (
        (y + rng.normal(size=300))[:, None],
        {"learner": "logistic", "params": {"C": 1e-4}, "metric": "roc_auc"},
    )
    study = nested_cv(X, y, **options)
    assert study.rates.sensitivity.mean == 0 and study.score.mean > 0.7
    assert any("only 0% of class 'True'" in warning and "youden" in warning for warning in study.warnings)
    assert nested_cv(X, y, threshold="youden", **options).warnings == []
