"""Groups, time, weights, duplicates and probabilities."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.calibration import _sigmoid_calibration
from sklearn.datasets import make_blobs, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import KFold, LeaveOneGroupOut, StratifiedKFold, cross_val_predict, cross_val_score
from sklearn.svm import SVC

from pipeline import KernelSearchCV, KernelSVC, UserError
from pipeline.api.keywords import as_keys, composed
from pipeline.data.checks import groups_with_duplicates
from pipeline.data.sample import Sample
from pipeline.kernels import RBF, Linear
from pipeline.learners.training import TrainingSets
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.nested import run_study
from pipeline.selection.resampling import Resampling
from pipeline.sweeps.builder import build_search
from pipeline.tasks.calibration import Calibration, probabilities, probability_losses
from solvers import SMO
from tests.quick import nested_cv

SMALL = {"kernel": RBF(scale=[0.5, 1]), "C": [1, 10]}
EXACT = SMO(tol=1e-8)
GROUPS = np.repeat(np.arange(12), 5)


def design_for(X, y, resampling, times=None, groups=None):
    sample, config = KernelSearchCV()._sample(X, y, None, groups)[0], composed(as_keys(SMALL), {})
    return Design.nested(replace(sample, times=times), build_search(config), resampling)


def test_no_group_is_on_both_sides_of_any_split(monkeypatch):
    """Watches what is really fitted and predicted: the first feature is the group."""
    X, y = np.column_stack([GROUPS, np.random.default_rng(0).normal(size=60)]), np.arange(60) % 2
    fitted, fit = [], TrainingSets.__init__

    def watching(self, sample, *rest):
        fitted.append(np.bincount(sample.X[:, 0].astype(int), minlength=12))
        return fit(self, sample, *rest)

    monkeypatch.setattr(TrainingSets, "__init__", watching)
    nested_cv(X, y, groups=GROUPS, outer=4, inner=3, probability=True, **SMALL)
    assert len(fitted) == 5 * (3 + 1 + 3 + 3)  # Per selection: inner folds, the refit, calibration, familiarity.
    assert set(np.ravel(fitted)) == {0, 5}


def test_repeats_with_groups_of_unequal_size_give_new_folds_or_are_refused():
    groups = np.repeat(np.arange(15), np.arange(10, 25))
    X, y = np.random.default_rng(0).normal(size=(len(groups), 2)), groups % 2
    splits = design_for(X, y, Resampling(repeats=6), groups=groups).outer
    assert len({frozenset(split.test.tobytes() for split in splits[n : n + 5]) for n in range(0, 30, 5)}) == 6
    assert all(set(y[split.test]) == {0, 1} for split in splits)
    with pytest.raises(UserError, match="the same folds twice"):
        design_for(X, np.arange(len(y)) % 2, Resampling(inner=2, repeats=2), groups=groups % 5)


def test_small_weights_do_not_flatten_probabilities():
    X, y = make_blobs(100, centers=[[0], [9]], random_state=0)
    search = KernelSearchCV(RBF(), C=100, probability=True).fit(X, y, sample_weight=np.full(100, 0.01))
    assert search.predict_proba(X).max(axis=1).mean() > 0.95


def test_a_splitter_that_ignores_the_groups_is_refused():
    with pytest.warns(UserWarning, match="ignored"), pytest.raises(UserError, match="both sides"):
        nested_cv(np.eye(60), np.arange(60) % 2, groups=GROUPS, outer=KFold(5))


def test_leaving_one_group_out_pools_the_predictions():
    rng, y = np.random.default_rng(0), (GROUPS >= 8).astype(int)
    X = rng.normal(size=(12, 2))[GROUPS] + y[:, None] + rng.normal(0, 0.3, (60, 2))
    options = {"kernel": RBF(sigma=2), "C": 5, "preprocess": "none", "groups": GROUPS, "outer": LeaveOneGroupOut()}
    study = nested_cv(X, y, metric="balanced_accuracy", inner=3, **options)
    predicted = cross_val_predict(SVC(gamma=1 / 8, C=5), X, y, groups=GROUPS, cv=LeaveOneGroupOut())
    assert study.score.mean == pytest.approx(metrics.balanced_accuracy_score(y, predicted))
    assert {fold.score for fold in study.folds} == {None}
    assert "roc_auc" not in study.scores
    by_group = (predicted == y).reshape(12, 5).mean(axis=1)
    accuracy = study.scores["accuracy"]
    assert accuracy.mean - accuracy.low >= 2 * by_group.std(ddof=1) / np.sqrt(12)
    with pytest.raises(UserError, match="none of those has every class"):
        nested_cv(X, y, metric="roc_auc", **options)


@pytest.mark.parametrize("grouped", [False, True])
def test_time_ordered_folds_never_train_on_the_future(grouped):
    rng = np.random.default_rng(0)
    X, y, times = rng.normal(size=(300, 2)), np.arange(300) % 2, rng.integers(60, size=300).astype(float)
    groups = rng.integers(250, size=300) if grouped else None
    design = design_for(X, y, Resampling(3, 3, scheme="time"), times, groups)
    for split in itertools.chain(design.outer, design.final, *design.inner):
        assert times[split.train].max() < times[split.test].min()
        assert not grouped or not set(groups[split.train]) & set(groups[split.test])
    assert len(run_study(Executor(design, 1)).folds) == 3


def test_copies_join_the_groups_that_they_are_in():
    X = np.random.default_rng(0).normal(size=(50, 10)).repeat(4, axis=0)
    leaky = nested_cv(X, np.arange(50).repeat(4) % 2, group_duplicates=False, **SMALL)
    assert leaky.score.mean > 0.95
    merged = groups_with_duplicates(replace(leaky._run.fitting.result.sample, groups=np.arange(200) // 6))
    assert pd.factorize(merged)[0].tolist() == (np.arange(200) // 12).tolist()


def test_weight_zero_equals_leaving_rows_out(scaled_cancer):
    Z, y = scaled_cancer
    weighted = KernelSVC(Linear(), solver=EXACT).fit(Z, y, np.arange(len(y)) >= 100)
    without = SVC(kernel="linear", tol=1e-8).fit(Z[100:], y[100:])
    np.testing.assert_allclose(weighted.decision_function(Z), without.decision_function(Z), atol=1e-3)
    np.testing.assert_array_equal(weighted.support_, without.support_ + 100)


def test_a_class_whose_weights_are_all_zero_is_named():
    y = np.repeat(["cat", "dog", "eel"], 10)
    with pytest.raises(UserError, match="class 'dog' has weight zero"):
        nested_cv(np.eye(30), y, sample_weight=y != "dog")


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_weight_two_equals_the_row_twice(class_weight):
    X, y = make_classification(80, 4, random_state=0)
    copies = 1 + (np.arange(80) % 3 == 0)
    for estimator in (KernelSVC(), KernelSearchCV(RBF(), C=1)):
        estimator.set_params(solver=EXACT, class_weight=class_weight)
        weighted = estimator.fit(X, y, sample_weight=copies).decision_function(X)
        repeated = estimator.fit(X.repeat(copies, axis=0), y.repeat(copies)).decision_function(X)
        np.testing.assert_allclose(weighted, repeated, atol=1e-6)


def test_the_baseline_and_the_warning_when_accuracy_hides_a_class():
    X, y = make_classification(203, 5, weights=[0.88], class_sep=0.4, random_state=0)
    study = nested_cv(X, y, metric="accuracy", **SMALL)
    dummy = cross_val_score(DummyClassifier(), X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0))
    assert study.baseline == pytest.approx(dummy.mean())
    assert any("metric='roc_auc' with threshold='youden'" in warning for warning in study.warnings)
    balanced = nested_cv(X, y, metric="balanced_accuracy", class_weight="balanced", **SMALL)
    assert balanced.baseline == 0.5
    advised = nested_cv(X, y, metric="roc_auc", threshold="youden", **SMALL)
    assert advised.rates.sensitivity.mean > study.rates.sensitivity.mean + 0.2
    assert not any("imbalanced" in warning for warning in balanced.warnings)


def test_probabilities_are_platts_sigmoid_on_out_of_fold_decision_values():
    X, y = make_classification(200, 5, flip_y=0.2, random_state=0)
    ours = KernelSearchCV(RBF(sigma=2), C=1, preprocess="none", probability=True, solver=EXACT).fit(X, y)
    svc, folds = SVC(gamma=1 / 8, tol=1e-8), StratifiedKFold(5, shuffle=True, random_state=0)
    slope, intercept = _sigmoid_calibration(cross_val_predict(svc, X, y, cv=folds, method="decision_function"), y)
    expected = expit(-(slope * svc.fit(X, y).decision_function(X) + intercept))
    np.testing.assert_allclose(ours.predict_proba(X)[:, 1], expected, atol=1e-4)


def test_coupling_recovers_consistent_probabilities():
    truth = np.random.default_rng(0).dirichlet(np.ones(4), size=20).T
    earlier, later = np.triu_indices(4, 1)
    decisions = Calibration(np.ones(6), np.zeros(6)).class_decisions(np.log(truth[later] / truth[earlier]), 4)
    np.testing.assert_allclose(probabilities(decisions), truth)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_with_probabilities_every_view_uses_one_rule(n_classes):
    X, y = make_blobs(12 * n_classes, centers=n_classes, cluster_std=4, random_state=0)
    study = nested_cv(X, y, probability=True, outer=3, inner=3, **SMALL)
    grid = np.random.default_rng(0).uniform(-15, 15, (2000, 2))
    chances, decisions = study.model.predict_proba(grid), study.model.decision_function(grid)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(study.model.predict(grid), chances.argmax(axis=1))
    np.testing.assert_array_equal(decisions > 0 if n_classes == 2 else decisions.argmax(axis=1), chances.argmax(axis=1))
    assert (replace(study.model, calibration=None).predict(grid) != study.model.predict(grid)).any()
    for fold in study.folds:
        assert fold.score == np.mean(probabilities(fold.decisions).argmax(axis=0) == y[fold.test_rows])
    truth, held_out = study.held_out.prediction.truth.y, probabilities(study.held_out.prediction.decisions).T
    expected = {"log_loss": metrics.log_loss(truth, held_out), "brier": metrics.brier_score_loss(truth, held_out)}
    assert probability_losses(study.held_out.prediction) == pytest.approx(expected)


def test_calibration_stays_finite_on_separable_and_on_constant_decision_values():
    y = np.repeat([0, 1], [18, 2])
    X = 10.0 * y[:, None] + np.random.default_rng(0).normal(0, 0.1, (20, 1))
    chances = KernelSearchCV(probability=True).fit(X, y).predict_proba(X)
    assert ((chances > 0.01) & (chances < 0.99)).all()
    flat = Calibration.fit(np.full((1, 20), -1.0), Sample(X, y, np.arange(2)), np.ones(2))
    assert probabilities(flat.class_decisions(np.array([[-1.0, 5]]), 2))[1] == pytest.approx([0.12, 0.12], abs=0.001)


def test_class_weights_move_the_cutoff_and_not_the_probabilities():
    X, y = make_classification(600, 5, weights=[0.9], class_sep=0.8, random_state=0)
    plain, calibrated = (
        nested_cv(X, y, metric="balanced_accuracy", class_weight="balanced", probability=on, kernel=RBF(), C=1)
        for on in (False, True)
    )
    assert calibrated.score.mean == pytest.approx(plain.score.mean, abs=0.02)
    assert calibrated.model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.02)


def test_test_rows_change_no_imputation_encoding_or_calibration():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=90), "c": rng.choice(list("bcd"), 90)})
    frame.loc[::7, "x"], frame.loc[[40, 41], "c"] = np.nan, "rare"
    y, changed = (frame.x.fillna(0) + rng.normal(size=90) > 0).astype(int), frame.copy()
    changed.loc[1:29, "x"], changed.loc[1:14, "c"], changed.loc[15:29, "c"] = 50, "a new one", "rare"
    before, after = (
        nested_cv(X, y, outer=KFold(3), probability=True, **SMALL)._run.fitting.result.folds[0]
        for X in (frame, changed)
    )
    assert (before.params, before.inner_score, before.diagnostics) == (
        after.params,
        after.inner_score,
        after.diagnostics,
    )
    assert before.decisions[1, 0] == pytest.approx(
        after.decisions[1, 0], rel=1e-9
    )  # Row 0 is unchanged, and has a gap.


@pytest.mark.parametrize("outer", [LeaveOneGroupOut(), 15])
def test_leaving_a_subject_out_does_not_tip_the_baseline(outer):
    X, subjects = np.random.default_rng(0).normal(size=(60, 5)), np.arange(60) // 2
    study = nested_cv(X, subjects % 2, groups=subjects, outer=outer, **SMALL)
    assert study.baseline == pytest.approx(0.5)
    assert any("not clearly better" in warning for warning in study.warnings)


@pytest.mark.parametrize("seed", range(4))
def test_five_uneven_sites_give_one_site_per_fold(seed):
    counts = [(9, 4), (1, 9), (21, 0), (0, 10), (4, 5)]
    sites = np.repeat(np.arange(5), np.sum(counts, axis=1))
    y = np.concatenate([np.repeat([0, 1], pair) for pair in counts])
    study = nested_cv(np.random.default_rng(0).normal(size=(63, 2)), y, groups=sites, random_state=seed, **SMALL)
    assert sorted(np.unique(sites[fold.test_rows]).tolist() for fold in study.folds) == [[0], [1], [2], [3], [4]]
