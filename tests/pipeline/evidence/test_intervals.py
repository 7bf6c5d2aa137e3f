"""Intervals for test rows, rates and subgroups, against SciPy and formulas."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.selection import breakdown
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate, contributions_of
from pipeline.tasks import find_metric, task_of
from pipeline.tasks.risks import net_benefit

Z = stats.norm.ppf(0.975)


def scored(rows=150, classes=2, metric="accuracy", seed=0, **parts):
    rng = np.random.default_rng(seed)
    y = rng.integers(classes, size=rows) if classes else rng.normal(size=rows)
    truth = Sample(np.empty((rows, 0)), y, np.arange(classes), target=Classes() if classes else Numbers(), **parts)
    task = task_of(truth, 1 if classes == 2 else None)
    if classes:
        decisions = (rng.normal(size=(classes, rows)) + 1.2 * (np.arange(classes)[:, None] == y)).round(1)
        decisions = np.array([-1, 1])[:, None] * (decisions[1] - decisions[0]) if classes == 2 else decisions
        prediction = task.prediction(truth, decisions.argmax(axis=0), decisions)
    else:
        prediction = task.prediction(truth, y + rng.normal(size=rows) / 2, None)
    return HeldOut.of_test_set(prediction, np.arange(rows), task, find_metric(metric))


def wilson(hits):
    return pytest.approx(tuple(stats.binomtest(int(hits.sum()), len(hits)).proportion_ci(method="wilson")))


def ends(estimate):
    return estimate.low, estimate.high


def test_accuracy_and_the_four_rates_get_wilsons_interval():
    test = scored()
    y, called = test.prediction.truth.y, test.prediction.predicted
    assert ends(test.estimate()) == wilson(y == called)
    expected = {
        "sensitivity": (metrics.recall_score(y, called), y == 1),
        "specificity": (metrics.recall_score(y, called, pos_label=0), y == 0),
        "ppv": (metrics.precision_score(y, called), called == 1),
        "npv": (metrics.precision_score(y, called, pos_label=0), called == 0),
    }
    for name, rate in breakdown.rates(test).items():
        assert rate.mean == pytest.approx(expected[name][0])
        assert ends(rate) == wilson((y == called)[expected[name][1]])


def test_a_perfect_score_and_an_empty_part_are_not_certain():
    test = scored(40)
    y = test.prediction.truth.y
    perfect = replace(test, prediction=replace(test.prediction, predicted=y, decisions=np.array([-y, y])))
    assert ends(perfect.estimate()) == wilson(np.ones(40))
    assert all(estimate.low < 0.95 for estimate in perfect.estimates().values())
    none_called = breakdown.rates(replace(test, prediction=replace(test.prediction, predicted=0 * y)))
    assert none_called["ppv"] is None and ends(none_called["sensitivity"]) == wilson(np.zeros(y.sum()))


def test_the_auc_has_delongs_variance():
    test = scored(300, metric="roc_auc")
    y, values = test.prediction.truth.y, test.prediction.decisions[1]
    wins = (np.sign(values[y == 1, None] - values[y == 0]) + 1) / 2
    error = np.sqrt(wins.mean(1).var(ddof=1) / wins.shape[0] + wins.mean(0).var(ddof=1) / wins.shape[1])
    found = test.estimate()
    assert found.mean == pytest.approx(metrics.roc_auc_score(y, values))
    assert found.high - found.low == pytest.approx(2 * Z * error, rel=0.02)
    assert found.mean - found.low > found.high - found.mean


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_every_metrics_influences_are_its_derivatives(classes):
    weights = np.random.default_rng(1).uniform(0.5, 2, 60)
    test = scored(60, classes, weights=weights)
    prediction, shares = test.prediction, weights / weights.sum()
    for metric in test.task.metrics.values():

        def moved(row, step, metric=metric):
            truth = replace(prediction.truth, weights=shares + step * (np.arange(60) == row))
            return metric.compute(replace(prediction, truth=truth))

        slopes = [(moved(row, 1e-7) - moved(row, -1e-7)) / 2e-7 for row in range(60)]
        np.testing.assert_allclose(test.task.influences(prediction, metric), slopes, atol=1e-5, err_msg=metric.name)


@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "mcc"])
def test_copies_in_one_group_add_no_certainty(metric):
    once, lines = scored(100, metric=metric), np.repeat(np.arange(100), 9)
    copies = once.prediction.take(lines)
    loose, grouped = (
        HeldOut.of_test_set(
            replace(copies, truth=replace(copies.truth, groups=groups)), np.arange(900), once.task, once.metric
        )
        for groups in (None, lines)
    )
    width = np.ptp(ends(once.estimate()))
    assert np.ptp(ends(grouped.estimate())) == pytest.approx(width, rel=0.03)
    assert np.ptp(ends(loose.estimate())) == pytest.approx(width / 3, rel=0.05)


def test_the_mae_has_the_t_interval_of_its_logarithm():
    test = scored(80, 0, "mae")
    errors = np.abs(test.prediction.truth.y - test.prediction.predicted)
    half = stats.t.ppf(0.975, 79) * errors.std() / np.sqrt(80) / errors.mean()
    assert ends(test.estimate()) == pytest.approx(errors.mean() * np.exp([-half, half]))


def test_the_calibration_line_is_a_logistic_regression():
    test = scored(2000)
    y, log_odds = test.prediction.truth.y, test.prediction.decisions[1]
    line, fit = breakdown.calibration(test), LogisticRegression(C=1e12, tol=1e-10).fit(log_odds[:, None], y)
    assert line["slope"].mean == pytest.approx(fit.coef_[0, 0], abs=1e-5)
    assert special.expit(log_odds + line["intercept"].mean).mean() == pytest.approx(y.mean(), abs=1e-7)
    risks, design = fit.predict_proba(log_odds[:, None])[:, 1], np.column_stack([np.ones(2000), log_odds])
    wald = np.sqrt(np.linalg.inv(design.T @ (design * (risks * (1 - risks))[:, None]))[1, 1])
    assert line["slope"].high - line["slope"].mean == pytest.approx(Z * wald, rel=0.06)
    apart = replace(test, prediction=replace(test.prediction, decisions=np.array([0.5 - y, y - 0.5])))
    assert list(breakdown.calibration(apart)) == ["intercept"]


def test_net_benefit_follows_its_definition():
    prediction, thresholds = scored().prediction, np.array([0.1, 0.5, 0.8])
    y, risks = prediction.truth.y, special.expit(prediction.decisions[1])
    for threshold, of_model, of_all in zip(thresholds, *net_benefit(prediction, thresholds), strict=True):
        (_, false), (_, true) = metrics.confusion_matrix(y, risks >= threshold, normalize="all")
        assert of_model == pytest.approx(true - false * threshold / (1 - threshold))
        assert of_all == pytest.approx(y.mean() - (1 - y.mean()) * threshold / (1 - threshold))


def test_a_fall_is_clear_only_beyond_both_intervals_and_the_margin():
    auc, rmse, nested = find_metric("roc_auc"), find_metric("rmse"), Estimate(0.9, 0.86, 0.92)
    assert Estimate(0.849, 0.7, 0.879).falls_short_of(nested, auc, 0.01)  # 0.051 against √(0.03² + 0.04²).
    assert not Estimate(0.851, 0.7, 0.881).falls_short_of(nested, auc, 0.01)
    assert not Estimate(0.849, 0.7, 0.879).falls_short_of(nested, auc, 0.06)
    assert Estimate(2, 1.8, 9).falls_short_of(nested, rmse, 0.01) and not nested.falls_short_of(
        Estimate(2, 1.8, 9), rmse, 0
    )


def test_repeats_cover_the_rows_variance_with_that_among_repeats():
    """All folds have the same RMSE within a repeat, so the corrected t alone would be far too narrow."""
    test, sizes = scored(100, 0, "rmse"), np.array([0.4, 0.5, 0.6, 0.7])
    rows, truth = np.tile(np.arange(100), 4), test.prediction.truth
    errors = np.outer(sizes, np.tile([-1, 1], 50)).ravel()
    prediction = test.task.prediction(truth.take(rows), truth.y[rows] + errors, None)
    found = HeldOut(
        prediction, rows, np.arange(400) // 20, np.zeros(20), test.task, test.metric, False, 0.25, 0
    ).estimate()
    by_rows = contributions_of(test.task.influences(prediction, test.metric), prediction.truth).reshape(4, 100).sum(0)
    assert np.allclose(by_rows, 0)
    half = stats.t.ppf(0.975, 4) * np.sqrt(2 * sizes.var(ddof=1))
    assert found.high == pytest.approx(0.55 * np.exp(half / 0.55))


def test_a_rates_interval_allows_for_folds_whose_models_differ():
    specificities, folds, y = np.array([0.3, 0.6, 0.2, 0.5, 0.4]), np.arange(10_000) // 2000, np.arange(10_000) % 2
    predicted = np.where(y, 1, np.arange(10_000) % 2000 >= 2000 * specificities[folds])
    test = scored(10_000)
    prediction = replace(test.prediction, truth=replace(test.prediction.truth, y=y), predicted=predicted)
    held_out = replace(test, prediction=prediction, folds=folds, inner_scores=np.zeros(5), test_to_train=0.25)
    half = stats.t.ppf(0.975, 4) * specificities.std(ddof=1) * np.sqrt(1 / 5 + 1 / 4)
    assert ends(breakdown.rates(held_out)["specificity"]) == pytest.approx((0.4 - half, 0.4 + half))


def repeated(test, predicted):
    """In five folds, once for each line of `predicted`."""
    repeats, size = np.shape(predicted)
    rows, folds = np.tile(np.arange(size), repeats), np.arange(repeats * size) * 5 // size
    prediction = test.task.prediction(test.prediction.truth.take(rows), np.ravel(predicted), None)
    return HeldOut(prediction, rows, folds, np.zeros(5 * repeats), test.task, test.metric, False, 0.25, 0)


@pytest.mark.parametrize(("repeats", "least"), [(1, 0.92), (10, 0.95)])
def test_148_of_150_gets_little_more_than_wilsons_interval(repeats, least):
    test, y = scored(300), np.arange(300) % 2
    test = replace(test, prediction=replace(test.prediction, truth=replace(test.prediction.truth, y=y)))
    found = breakdown.rates(repeated(test, np.tile(y * (np.arange(300) > 3), (repeats, 1))))["sensitivity"]
    assert found.mean == pytest.approx(148 / 150)
    assert least < found.low <= stats.binomtest(148, 150).proportion_ci(method="wilson").low + 1e-12


@pytest.mark.parametrize(("classes", "metric"), [(2, "accuracy"), (0, "mae")])
def test_a_subgroup_of_all_rows_gets_the_scores_own_interval(classes, metric):
    test, rng = scored(100, classes, metric), np.random.default_rng(1)
    noisy = test.prediction.predicted + rng.normal(size=(10, 100)) / 3
    held_out = repeated(test, (noisy > 0.5).astype(int) if classes else noisy)
    found = breakdown.estimate_on(held_out, np.arange(1000), held_out.metric)
    assert ends(found) == pytest.approx(ends(held_out.estimate()))


def test_large_errors_lengthen_the_worse_side_by_cornish_and_fishers_term():
    test = scored(100, 0, "mae")
    errors = np.random.default_rng(1).exponential(size=100)
    found = repeated(test, np.tile(test.prediction.truth.y + errors, (3, 1))).estimate()
    t, error = stats.t.ppf(0.975, 99), errors.std() / 10 / errors.mean()
    steps = np.array([-t, t + stats.skew(errors) / 10 * (2 * t**2 + 1) / 6])
    assert ends(found) == pytest.approx(errors.mean() * np.exp(steps * error))
