from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_moons
from sklearn.metrics import precision_recall_curve, roc_curve
from sklearn.model_selection import LeaveOneGroupOut, RepeatedStratifiedKFold, cross_val_score
from sklearn.svm import SVC

from benchmarks import verdicts
from pipeline.comparison.statistics import Difference, Ranking, all_pairs, holm
from pipeline.config import Config
from pipeline.data.python_input import numeric_layout
from pipeline.data.sample import Sample
from pipeline.kernels import RBF, Linear
from pipeline.reporting import curves
from pipeline.selection import nested, permutation
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.held_out import HeldOut, chosen_in_each_fold
from pipeline.selection.intervals import corrected_standard_error
from pipeline.selection.nested import run_study
from pipeline.selection.resampling import Resampling
from pipeline.sweeps.builder import build_search
from pipeline.tasks.class_metrics import METRICS
from pipeline.tasks.classification import Classification
from pipeline.tasks.task import Prediction
from tests.quick import EXACT, nested_cv

X, Y = make_moons(noise=0.352, random_state=1, n_samples=100)


def test_the_published_comparison_of_two_models():
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=10, random_state=0)
    rbf, linear = (cross_val_score(SVC(kernel=name), X, Y, cv=folds, scoring="roc_auc") for name in ("rbf", "linear"))
    found, first = (
        Difference(gaps.mean(), corrected_standard_error(gaps.tolist(), 10 / 90), len(gaps) - 1)
        for gaps in (rbf - linear, (rbf - linear)[:30])
    )
    assert (found.t, found.p / 2, found.chance_within(0.01)) == pytest.approx((0.750, 0.227, 0.432), abs=5e-4)
    assert found.interval(0.95) == pytest.approx((-0.016445, 0.036445), abs=1e-6)
    assert (first.t, first.p / 2) == pytest.approx((0.2645, 0.3966), abs=5e-5)


def test_holm_steps_down_and_never_falls():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def held_out(wrong, rows=100, metric="accuracy"):
    """Five folds of adjacent rows, of which these are predicted wrongly."""
    codes, folds = np.arange(rows) % 2, np.arange(rows) * 5 // rows
    predicted = codes ^ np.isin(np.arange(rows), wrong)
    outcome = Prediction(
        Sample(np.empty((rows, 0)), codes, np.arange(2)), predicted, np.array([-predicted, predicted], float), 1
    )
    return HeldOut(outcome, np.arange(rows), folds, np.zeros(5), Classification(1), METRICS[metric], False, 0.25, 0)


@pytest.mark.parametrize("metric", METRICS)
def test_equal_predictions_are_equivalent_and_equal_scores_alone_are_not(metric):
    runs = [held_out(np.arange(start, 100, 20), metric=metric) for start in (0, 0, 2)] + [held_out([], metric=metric)]
    pairs = all_pairs(runs)
    assert runs[0].scores.tolist() == runs[2].scores.tolist()
    assert [pairs[0, other].verdict(0.01) for other in (1, 2, 3)] == ["equivalent", "inconclusive", "inconclusive"]
    assert all(
        np.ptp(found.interval(0.95)) > 0.02 and 0 < found.p <= found.adjusted_p for found in (pairs[0, 2], pairs[0, 3])
    )
    perfect = runs[3].estimate()
    assert perfect.low < 0.97 < perfect.mean == pytest.approx(perfect.high)


def test_the_interval_beside_a_verdict_agrees_with_it():
    rng, seen = np.random.default_rng(0), Counter()
    for _ in range(60):
        runs = [held_out(np.flatnonzero(rng.random(400) < rate), 400) for rate in rng.uniform(0, 0.25, 4)]
        for found in all_pairs(runs).values():
            verdict, (low, high) = found.verdict(0.05), found.interval(found.level(0.05))
            shown = "better" if low > 0 else "worse" if high < 0 else "inconclusive"
            assert (-0.05 <= low <= high <= 0.05) if verdict == "equivalent" else shown == verdict
            seen[verdict, found.p < 0.05] += 1
    assert min(seen["inconclusive", True], seen["better", True], seen["equivalent", False]) > 5


def test_the_floor_is_mcnemars_and_enough_rows_settle_either_way():
    assert Difference.between(held_out([0, 20, 40, 60, 80]), held_out([])).error == pytest.approx(5**0.5 / 100)
    many = [held_out(np.arange(start, 20_000, step), 20_000) for start, step in ((0, 100), (2, 100), (0, 10))]
    pairs = all_pairs(many)
    assert [pairs[key].verdict(0.01) for key in ((0, 1), (0, 2), (2, 0))] == ["equivalent", "better", "worse"]
    assert pairs[0, 2].adjusted_p == pytest.approx(3 * min(pairs[0, 2].p, pairs[1, 2].p), rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"repeats": 2}, {"outer": LeaveOneGroupOut(), "groups": np.arange(100) % 7}])
def test_the_honest_score_is_that_of_choosing_in_the_inner_loop(options):
    kernels, options = [RBF(scale=0.1), Linear(), RBF(scale=1)], options | EXACT
    runs = [nested_cv(X, Y, kernel=kernel, C=1, **options).held_out for kernel in kernels]
    chosen, winners = chosen_in_each_fold(runs)
    assert len(set(winners)) > 1
    assert chosen.estimate() == nested_cv(X, Y, kernel=kernels, C=1, **options).score
    assert all_pairs(runs)[0, 1].error > 0


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.slow
def test_equally_good_learners_are_seldom_told_apart(task):
    once, repeated = np.mean([verdicts.claims(verdicts.compared(seed, task, 3)) for seed in range(20)], axis=0)
    assert stats.binomtest(round(20 * max(once[0], repeated[0])), 20, 0.05, "greater").pvalue > 0.05
    assert min(repeated[1:]) > repeated[0]  # A plain t-test errs more, and a worse learner is found more often.


def test_friedman_and_nemenyi():
    scores = np.random.default_rng(0).integers(6, size=(14, 4)) + np.array([0, 0, 1.0, 4])
    ranking = Ranking.of(scores)
    assert (ranking.statistic, ranking.p) == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)), abs=1e-3)
    for wins, losses in ((4, 0), (7, 1)):  # With two methods it is the sign test.
        two = Ranking.of(np.array([[1.0, 0]] * wins + [[0, 1]] * losses + [[1, 1]] * 3))
        assert two.p == pytest.approx(stats.binomtest(wins, wins + losses).pvalue, abs=0.006)
    assert ranking.critical_difference == pytest.approx(2.569 * (4 * 5 / (6 * 14)) ** 0.5, abs=1e-3)
    assert (ranking.mean_ranks.argmin(), ranking.mean_ranks.sum()) == (3, pytest.approx(10))
    assert replace(ranking, mean_ranks=np.array([1, 2.2, 3, 3.8])).cliques() == [(1, 2.2), (2.2, 3), (3, 3.8)]
    assert Ranking.of(np.ones((3, 2))).p == 1


def test_a_folds_curves_are_scikit_learns():
    values = X[:, 0].round(1)
    roc, precision = curves.heights_of(Prediction(Sample(X, Y, np.arange(2)), Y, np.array([-values, values]), 1), 1)
    between = curves.GRID[1::8]  # Not at a vertical step, where either end is right.
    np.testing.assert_allclose(roc[1::8], np.interp(between, *roc_curve(Y, values, drop_intermediate=False)[:2]))
    precisions, recalls, _ = precision_recall_curve(Y, values)
    np.testing.assert_allclose(precision[1::8], [precisions[recalls >= level][-1] for level in between])


def grouped_study(codes, groups, X, permutations):
    search = build_search(Config().changed({"kernel.scale": [0.1, 1], "search.C": [1, 30]}))
    design = Design.nested(
        Sample(X, codes, np.arange(2), groups=groups, layout=numeric_layout(X, X.shape[1])), search, Resampling(3, 2)
    )
    return run_study(Executor(design, 2), permutations=permutations)


def test_whole_groups_are_permuted_and_the_selection_is_repeated(monkeypatch):
    rng, groups = np.random.default_rng(0), np.arange(12).repeat(5)
    X, seen = rng.normal(size=(12, 2))[groups] + 0.05 * rng.normal(size=(60, 2)), []
    tested_fold = nested.tested_fold

    def watched(design, workspace, number, searched):
        if not design.final:  # The real labels alone have a final selection.
            seen.append((design.sample.y, design.outer[number], searched.table.best.candidate.params))
        return tested_fold(design, workspace, number, searched)

    monkeypatch.setattr(nested, "tested_fold", watched)
    study = grouped_study(groups % 2, groups, X, 12)
    assert len(seen) == 12 * 3
    for codes, split, _ in seen:
        assert (codes.reshape(12, 5).std(axis=1).max(), codes.sum()) == (0, 30)
        assert not set(groups[split.train]) & set(groups[split.test])
    assert len({codes.tobytes() for codes, *_ in seen}) > 8 < 4 * len({str(params) for *_, params in seen})
    codes = seen[-1][0]
    assert grouped_study(codes, groups, X, 0).score.mean in [draw.score for draw in study.permutations]


def test_mixed_groups_are_shuffled_within_and_a_real_signal_gets_the_smallest_p():
    groups = np.arange(100) % 10
    sample = Sample(X, Y, np.arange(2), groups=groups)
    codes = permutation.permuted_targets(sample, np.random.default_rng(0))
    assert (np.bincount(groups, codes).tolist(), (codes != Y).sum() > 20) == (np.bincount(groups, Y).tolist(), True)
    study = grouped_study(Y, groups, X, 9)
    assert (
        permutation.p_value(study.score.mean, [draw.score for draw in study.permutations], METRICS["accuracy"]) == 0.1
    )


def test_one_mixed_group_does_not_pin_the_labels_of_the_others():
    sample = Sample(X, np.arange(100) % 2, np.arange(2), groups=np.maximum(np.arange(100), 1))
    codes = permutation.permuted_targets(sample, np.random.default_rng(0))
    assert (codes[:2].sum(), codes.sum(), (codes != sample.y).sum() > 30) == (1, 50, True)


def test_pooled_runs_are_resampled_alike_whatever_their_seeds():
    options = {"outer": LeaveOneGroupOut(), "groups": np.arange(100) % 7, "C": 1}
    first, second = (nested_cv(X, Y, kernel=kernel, **options) for kernel in (Linear(), RBF(scale=0.1)))
    same, other = (all_pairs([first.held_out, replace(second.held_out, seed=seed)])[0, 1] for seed in (0, 1))
    assert same == other
