"""Sites and periods whose classes occur in unlike shares, and labels that drift."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.svm import SVC

from pipeline import KernelSearchCV
from pipeline.data.sample import NO_CLASSES, Numbers, Sample
from pipeline.kernels import RBF
from pipeline.selection.class_shares import are_unlike, evened
from pipeline.selection.permutation import permuted_targets
from pipeline.tasks.calibration import Calibration
from tests.quick import nested_cv

BY_SITE = {"outer": LeaveOneGroupOut(), "progress": False}


def sites(*shares, size=100, apart=1.2, seed=0):
    y = np.concatenate([np.arange(size) < share * size for share in shares]).astype(int)
    return np.random.default_rng(seed).normal(size=(len(y), 2)) + apart * y[:, None], y, np.arange(len(y)) // size


def heart(public_data):
    X = pd.read_csv(public_data / "heart_sites" / "heart_disease_uci.csv").drop(columns="id")
    return X, (X.pop("heart_disease_status") > 0).astype(int), X.pop("dataset_location")


@pytest.mark.slow
@pytest.mark.parametrize(
    "learner", [{"learner": "logistic", "params": {"C": 0.01}}, {"kernel": RBF(scale=2), "C": 0.1}]
)
def test_calibration_keeps_the_ranking_and_the_spread_across_sites(learner):
    X, y, groups = sites(0.15, 0.4, 0.9)
    plain, calibrated = (
        nested_cv(X, y, groups=groups, metric="roc_auc", probability=on, **BY_SITE, **learner) for on in (False, True)
    )
    assert [fold.score for fold in calibrated.folds] == pytest.approx([fold.score for fold in plain.folds])
    assert all(np.ptp(special.expit(fold.decisions[1])) > 0.4 for fold in calibrated.folds)
    assert calibrated.model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.05)


def test_a_sigmoid_keeps_the_order_of_values_that_do_not_predict():
    y, values = np.arange(40) % 2, np.linspace(-1, 1, 40)
    calibration = Calibration.fit(-1.0 * y[None], Sample(np.empty((40, 0)), y, np.arange(2)), np.ones(2))
    assert (np.diff(calibration.class_decisions(values[None], 2)[1]) > 0).all()


@pytest.mark.slow
def test_a_left_out_site_has_no_part_in_its_calibration():
    X, y, groups = sites(0.15, 0.4, 0.9, 0.6)
    changed = np.where(groups == 0, np.arange(len(y)) % 2, y)
    settings = {"groups": groups, "kernel": RBF(scale=2), "C": [0.1, 1], "threshold": "youden", **BY_SITE}
    first, second = (nested_cv(X, labels, **settings).folds[0] for labels in (y, changed))
    np.testing.assert_array_equal(first.decisions, second.decisions)
    np.testing.assert_array_equal(first.predicted, second.predicted)


def test_a_threshold_suits_a_heavily_regularised_model():
    X, y, _ = sites(0.05, size=420)
    study = nested_cv(X, y, learner="logistic", params={"C": 1e-4}, progress=False)
    assert min(study.rates.sensitivity.mean, study.rates.specificity.mean) > 0.6


def test_folds_are_unlike_where_scipys_test_says_so():
    rng, found = np.random.default_rng(0), []
    for _ in range(200):
        counts = rng.integers(3, 40, size=rng.integers(1, 5, size=2))
        classes = np.arange(counts.shape[1])
        folds = [Sample(np.empty((row.sum(), 0)), np.repeat(classes, row), classes) for row in counts]
        found.append(are_unlike(folds))
        assert found[-1] == (stats.chi2_contingency(counts, correction=False).pvalue < 0.01)
    assert 20 < sum(found) < 180


def test_evening_keeps_each_classs_total():
    _, y, groups = sites(0.2, 0.7, 1.0)
    found = evened(Sample(np.empty((300, 0)), y, np.arange(2)), np.split(np.arange(300), 3))
    assert found.class_totals() == pytest.approx(np.bincount(y))
    first, second = (np.average(y[groups == site], weights=found.weights[groups == site]) for site in (0, 1))
    assert first == pytest.approx(second)


def test_a_constants_inner_score_does_not_depend_on_the_sites_prevalences():
    X, y, groups = sites(0.95, 0.45, 0.1)
    grid = {"kernel": RBF(sigma=1), "C": [1e-4], "preprocess": "none"}
    # Left out, each of these sites meets the others' largest class, whatever its own share of that class is.
    evenly = KernelSearchCV(cv=3, **grid).fit(X, y, groups=groups).best_score_
    assert evenly == pytest.approx(0.5)
    expected = GridSearchCV(SVC(gamma=0.5), {"C": [1e-4]}, cv=LeaveOneGroupOut()).fit(X, y, groups=groups).best_score_
    assert KernelSearchCV(cv=LeaveOneGroupOut(), **grid).fit(X, y, groups=groups).best_score_ == pytest.approx(expected)
    assert abs(expected - evenly) > 0.1


@pytest.mark.slow
def test_heart_disease_at_an_unseen_hospital(public_data):
    X, y, groups = heart(public_data)
    assert nested_cv(X, y, groups=groups, **BY_SITE).score.mean > 0.75
    three = groups != "VA Long Beach"
    study = nested_cv(X[three], y[three], groups=groups[three], metric="roc_auc", probability=True, **BY_SITE)
    assert min(fold.score for fold in study.folds) > 0.65


def test_a_threshold_that_calls_every_row_positive_is_said():
    cells = {(0, 0): (5, 109), (0, 1): (5, 54), (1, 0): (19, 60), (1, 1): (59, 77)}
    X = np.repeat(list(cells), [size for _, size in cells.values()], axis=0)
    y = np.concatenate([np.arange(size) < ill for ill, size in cells.values()]).astype(int)
    for level in (0.8, 0.6):
        study = nested_cv(X, y, kernel=RBF(scale=1), C=1, sensitivity=level, progress=False)
        assert any("every held-out row is called '1'" in warning for warning in study.warnings) == (level == 0.8)


def test_labels_in_time_are_shifted_and_not_shuffled():
    times = np.random.default_rng(0).permutation(50).astype(float)
    sample = Sample(np.empty((50, 0)), times, NO_CLASSES, times=times, target=Numbers())
    for seed in range(10):
        shifted = permuted_targets(sample, np.random.default_rng(seed), in_time=True)
        assert (shifted != times).any()
        assert np.count_nonzero(np.abs(np.diff(shifted[np.argsort(times)])) != 1) <= 1


def test_groups_with_one_label_keep_one_when_shifted():
    groups = np.random.default_rng(0).permutation(np.arange(60) // 3)
    sample = Sample(np.empty((60, 0)), groups % 3, np.arange(3), groups=groups)
    shifted = permuted_targets(sample, np.random.default_rng(0), in_time=True)
    assert (shifted != sample.y).any()
    assert all(len(set(shifted[groups == group])) == 1 for group in range(20))


@pytest.mark.slow
def test_drifting_noise_is_seldom_significant_and_a_signal_is():
    def p_value(X, y):
        settings = {"scheme": "time", "outer": 3, "inner": 2, "permutations": 19, "progress": False}
        return nested_cv(X, y, learner=LinearRegression(), **settings).p_value

    walks = np.random.default_rng(0).normal(size=(20, 80, 3)).cumsum(axis=1)
    assert sum(p_value(walk[:, :2], walk[:, 2]) <= 0.05 for walk in walks) <= 2
    assert p_value(walks[0, :, :2], walks[0, :, 0] + 0.05 * walks[0, :, 2]) <= 0.05
