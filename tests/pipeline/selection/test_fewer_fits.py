"""Shared folds and racing."""

import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import balanced_accuracy_score, mean_absolute_error, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneGroupOut, PredefinedSplit, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pipeline import KernelRegressionCV, KernelSearchCV, UserError, nested_cv
from pipeline.data.sample import NO_CLASSES, Numbers, Sample
from pipeline.kernels import RBF
from pipeline.reporting.heat_map import view_search
from pipeline.tasks import find_metric, task_of
from pipeline.tasks.race import Race, by_unit, deviate_for
from solvers import SMO

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = make_classification(240, 6, n_informative=4, flip_y=0.1, random_state=1)
Z, T = make_friedman1(240, 6, noise=1, random_state=0)
SMALL = {"kernel": RBF(scale=[0.125, 0.5, 2]), "C": [0.05, 1, 20]}
FOLDS = KFold(5, shuffle=True, random_state=0)
SHARED = {"share_folds": True, "race": False, "criterion": "metric", "repeats": 1}
RACED = SHARED | {"race": True}


def searched(study, selection="outer", fold=0):
    table = study.to_frame("candidates")
    return table[(table.selection == selection) & ((table.fold == fold) | (selection == "final"))]


def test_shared_folds_select_as_grid_search_does_on_the_other_outer_folds():
    study = nested_cv(X, Y, kernel=RBF(sigma=[1, 4]), C=[0.1, 10], solver=SMO(tol=1e-6), **SHARED)
    fold_of_row = study.to_frame("predictions").fold.to_numpy()
    for number in (None, *range(5)):
        rows = fold_of_row != number
        grid = {"svc__C": [0.1, 10], "svc__gamma": [1 / 32, 1 / 2]}
        peer = GridSearchCV(make_pipeline(StandardScaler(), SVC(tol=1e-6)), grid, cv=PredefinedSplit(fold_of_row[rows]))
        ours = searched(study, "final" if number is None else "outer", number).mean_score
        np.testing.assert_allclose(ours, peer.fit(X[rows], Y[rows]).cv_results_["mean_test_score"])


def test_a_fit_that_two_folds_share_is_done_and_counted_once(monkeypatch):
    sizes, path = [], SMO._path
    monkeypatch.setattr(
        SMO, "_path", lambda self, one, Cs, skip: (sizes.extend([one.size] * len(Cs)), path(self, one, Cs, skip))[1]
    )
    study = nested_cv(X, Y, kernel=RBF(scale=1), C=[1, 8], **SHARED)
    assert (sizes.count(144), sizes.count(192), sizes.count(240)) == (10 * 2, 5 * 2 + 5, 1)
    assert study._run.record.fits == len(sizes)


@pytest.mark.parametrize(
    ("rows", "target", "options"),
    [
        (X, Y, SMALL),
        (X, Y, SMALL | {"metric": "roc_auc", "select": [2, 4]}),
        (X, Y, SMALL | {"criterion": "smooth", "solver": "osqp"}),
        (X, Y, {"learner": "boosting", "params": {"max_leaf_nodes": 4, "learning_rate": [0.2, 0.0001], "max_iter": 9}}),
        (Z, T, SMALL),
    ],
)
def test_a_folds_test_rows_have_no_say_in_its_race(rows, target, options):
    test, rng = next(FOLDS.split(rows))[1], np.random.default_rng(0)
    other_rows, other_target = rows.copy(), target.copy()
    other_rows[test], other_target[test] = 3 * rng.normal(size=rows[test].shape), rng.permutation(target[test])
    first, second = (
        nested_cv(*data, outer=FOLDS, **RACED | options) for data in ((rows, target), (other_rows, other_target))
    )
    before, after = (searched(study).filter(regex="score|dropped|selected").astype(float) for study in (first, second))
    np.testing.assert_allclose(before, after, rtol=1e-9)
    assert before.dropped_after.notna().any()
    assert not np.allclose(*(searched(study, fold=1).mean_score.max() for study in (first, second)))


def test_racing_changes_no_score_that_it_keeps():
    whole, raced = (KernelSearchCV(race=race).fit(X, Y).cv_results_ for race in (False, True))
    scores, kept = (np.array([table[f"split{fold}_test_score"] for fold in range(5)]) for table in (whole, raced))
    np.testing.assert_array_equal(np.where(np.isnan(kept), scores, kept), scores)
    assert 0.2 < np.isnan(kept).mean() < 0.8
    np.testing.assert_array_equal(np.isnan(raced["mean_test_score"]), raced["dropped"])
    assert raced["rank_test_score"][raced["dropped"]].min() > raced["rank_test_score"][~raced["dropped"]].max()


def test_a_raced_regression_scores_its_winner_as_the_whole_search_does_and_it_is_among_the_best():
    whole, raced = (KernelRegressionCV(race=race).fit(Z, T) for race in (False, True))
    results = whole.cv_results_
    assert raced.best_score_ == pytest.approx(results["mean_test_score"][raced.best_index_], rel=1e-3)
    assert raced.best_score_ < whole.best_score_ + results["std_test_score"][whole.best_index_] / np.sqrt(5)
    assert raced.cv_results_["dropped"].mean() > 0.5


@pytest.mark.parametrize(("only_leader", "only_other"), [(1, 0), (2, 1), (7, 4), (8, 4), (30, 23), (30, 24)])
def test_the_rule_for_accuracy_is_mcnemars(only_leader, only_other):
    leader = np.repeat([1.0, 0, 1], [only_leader, only_other, 50])
    other = np.repeat([0.0, 1, 1], [only_leader, only_other, 50])
    race = Race(["leader", "other"], folds=5)
    race.record({"leader": leader / len(leader), "other": other / len(other)})
    z = (only_leader - only_other) / np.sqrt(only_leader + only_other)
    assert ("other" in race.running) == (stats.norm.cdf(-z / np.sqrt(1 - 1 / 5)) >= 0.1587)


def test_a_few_large_errors_drop_no_candidate_of_a_regression():
    leader, other = np.full(100, -1.0), np.repeat([-50.0, -1], [4, 96])
    for metric, running in (("accuracy", ["leader"]), ("rmse", ["leader", "other"])):
        race = Race(["leader", "other"], 5, deviate_for(find_metric(metric)))
        race.record({"leader": leader, "other": other})
        assert race.running == running


@pytest.mark.slow
def test_a_cheap_final_search_is_whole_and_has_the_winner_of_its_race(monkeypatch):
    def final(seed, **options):
        return searched(nested_cv(X, Y, random_state=seed, **SMALL, **RACED | options), "final")

    seeds = range(4)
    whole, unraced = ([final(seed, race=race) for seed in seeds] for race in (True, False))
    monkeypatch.setattr("pipeline.selection.grid.WHOLE_TABLE_SECONDS", 0)
    for own, raced, exact in zip(whole, map(final, seeds), unraced, strict=True):
        np.testing.assert_array_equal(own.mean_score, exact.mean_score)
        assert own[["selected", "dropped_after"]].equals(raced[["selected", "dropped_after"]])
        assert raced.mean_score.isna().any()
    assert any(own.mean_score.max() > own.mean_score[own.selected].item() for own in whole)


def test_the_heat_map_places_a_dropped_candidate_by_its_gap_to_the_winner_on_the_same_folds(monkeypatch):
    monkeypatch.setattr("pipeline.selection.grid.WHOLE_TABLE_SECONDS", 0)
    study = nested_cv(X, Y, **SMALL, **RACED)
    table = searched(study, "final")
    scores = table.filter(regex=r"score_\d")
    winner = scores[table.selected].iloc[0]
    expected = (winner.mean() + (scores - winner).mean(axis=1))[table.dropped_after.notna()]
    estimates = [score for *_, score in view_search(study._run.fitting.result).estimates]
    assert len(expected) > 2 and sorted(estimates) == pytest.approx(sorted(expected))


def test_one_groups_errors_do_not_drop_a_candidate():
    leader, other = np.repeat([1.0, 0, 1], [10, 3, 27]), np.repeat([0.0, 1], [10, 30])
    for groups, running in ((None, ["leader"]), (np.arange(40) // 10, ["leader", "other"])):
        race = Race(["leader", "other"], folds=5)
        race.record({"leader": by_unit(leader, groups), "other": by_unit(other, groups)})
        assert race.running == running


def test_the_rows_parts_add_up_to_the_score():
    rng = np.random.default_rng(0)
    weights, values = rng.uniform(size=len(Y)), Y - 0.5 + rng.normal(size=len(Y))
    classes, numbers = Sample(X, Y, np.arange(2), weights), Sample(Z, T, NO_CLASSES, weights, target=Numbers())
    labelled = task_of(classes, 1).prediction(classes, (values > 0).astype(int), np.array([-values, values]))
    guessed = task_of(numbers).prediction(numbers, T + values, None)
    for name, prediction, gain in (
        ("balanced_accuracy", labelled, balanced_accuracy_score(Y, values > 0, sample_weight=weights)),
        ("roc_auc", labelled, roc_auc_score(Y, values, sample_weight=weights)),
        ("rmse", guessed, -root_mean_squared_error(T, T + values, sample_weight=weights)),
        ("mae", guessed, -mean_absolute_error(T, T + values, sample_weight=weights)),
    ):
        assert task_of(prediction.truth).parts_of_gain(prediction, find_metric(name)).sum() == pytest.approx(gain)


@pytest.mark.parametrize("options", [RACED | {"share_folds": False}, SHARED, RACED | {"repeats": 2}])
def test_threads_change_nothing(options):
    one, three = (nested_cv(X, Y, permutations=1, n_jobs=count, **SMALL, **options) for count in (1, 3))
    assert one.to_frame("candidates").equals(three.to_frame("candidates"))
    assert one.to_frame("predictions").equals(three.to_frame("predictions"))
    assert one._run.fitting.result.permutations == three._run.fitting.result.permutations


@pytest.mark.parametrize(("groups", "outer"), [(np.arange(240) // 6, 5), (np.arange(240) % 4, LeaveOneGroupOut())])
def test_shared_folds_keep_groups_whole(groups, outer):
    design = nested_cv(
        X, Y, groups=groups, outer=outer, preset="fast", learning_curve=outer == 5, **SMALL
    )._run.fitting.design
    for part in (design, *design.smaller):
        for whole, splits in zip(part.outer, part.inner, strict=True):
            assert len(splits) == len(design.outer) - 1
            for split in splits:
                assert not {*groups[split.train]} & {*groups[split.test]}
                assert {*split.train, *split.test} == {*whole.train}


@pytest.mark.slow
def test_noise_scores_chance():
    noise = (np.random.default_rng(seed).normal(size=(100, 5)) for seed in range(25))
    scores = [nested_cv(rows, np.arange(100) % 2, preset="fast", **SMALL).score.mean for rows in noise]
    assert abs(np.mean(scores) - 0.5) < 3 * stats.sem(scores)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outer": 2}, "3 to 11 outer folds, but this study has 2. Set share_folds=False"),
        ({"outer": 12}, "this study has 12"),
        ({"inner": 3}, "cannot go with inner"),
        ({"outer": ShuffleSplit(4, test_size=0.2, random_state=0)}, "each train on the test rows of all others"),
        ({"race": "yes"}, "race= must be True or False"),
    ],
)
def test_what_cannot_be_shared_is_refused_by_name(options, message):
    with pytest.raises(UserError, match=message):
        nested_cv(X, Y, **RACED | options)


def test_a_keyword_overrides_the_preset():
    config = nested_cv(X, Y, preset="fast", share_folds=False, inner=3, **SMALL)._run.config
    assert (config.search.race, config.cv.share_folds) == (True, False)
