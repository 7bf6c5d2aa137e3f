from functools import partial

import networkx as nx
import numpy as np
import pytest
from scipy import stats
from sklearn import metrics
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    LeaveOneGroupOut,
    PredefinedSplit,
    RepeatedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pipeline import UserError, compare, load_study, read_data
from pipeline.data.sample import NO_CLASSES, Numbers, Sample
from pipeline.kernels import RBF
from pipeline.selection.permutation import permuted_targets
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
X, y = make_friedman1(80, 5, noise=1, random_state=0)
WEIGHTS, GROUPS = np.random.default_rng(0).choice([0, 0.5, 1, 3], 80), np.arange(80) % 10
SCORERS = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
LEARNERS = {
    "svm": {"kernel": RBF(scale=[0.5, 1]), "C": [1, 16]},
    "ridge": {},
    "forest": {"params": {"n_estimators": 5, "max_features": 1.0}},
    "boosting": {"params": {"max_iter": [3, 10], "max_leaf_nodes": 4, "min_samples_leaf": 5}},
}


def quick(X=X, y=y, learner="svm", **options):
    return nested_cv(X, y, learner=learner, **{"outer": 3, "inner": 3} | LEARNERS.get(learner, {}) | options)


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_scores_folds_and_baseline_are_scikit_learns(weights):
    study = quick(sample_weight=weights, repeats=2, random_state=4)
    splits = list(RepeatedKFold(n_splits=3, n_repeats=2, random_state=4).split(X))
    w = np.ones(80) if weights is None else weights
    assert [fold.test_rows.tolist() for fold in study.folds] == [test.tolist() for _, test in splits]
    for name, scorer in SCORERS.items():
        expected = [scorer(y[f.test_rows], f.predicted, sample_weight=w[f.test_rows]) for f in study.folds]
        assert study.scores[name].mean == pytest.approx(np.mean(expected), rel=1e-12)
        assert study.scores[name].low < study.scores[name].mean < study.scores[name].high
    guesses = [DummyRegressor().fit(X[train], y[train], w[train]).predict(X[test]) for train, test in splits]
    errors = [SCORERS["rmse"](y[t], guess, sample_weight=w[t]) for (_, t), guess in zip(splits, guesses, strict=True)]
    assert (study.metric, study.baseline) == ("rmse", pytest.approx(np.mean(errors)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("learner", "estimator", "grid"),
    [
        ("ridge", Ridge(), {"alpha": [100, 10, 1]}),
        (
            "forest",
            RandomForestRegressor(random_state=0),
            {"n_estimators": [5], "max_features": [1.0], "min_samples_leaf": [12, 8]},
        ),
        (
            "boosting",
            HistGradientBoostingRegressor(early_stopping=False, learning_rate=0.2, l2_regularization=1),
            {"max_iter": [3, 20], "max_leaf_nodes": [4], "min_samples_leaf": [8], "max_features": [1.0]},
        ),
        (Ridge(), Ridge(), {"alpha": [100, 10, 1]}),
    ],
)
def test_another_learner_scores_as_a_nested_grid_search(learner, estimator, grid):
    folds, scoring = KFold(3, shuffle=True, random_state=0), "neg_root_mean_squared_error"
    steps = {f"{type(estimator).__name__.lower()}__{name}": values for name, values in grid.items()}
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), steps, cv=folds, scoring=scoring)
    study = nested_cv(X, y, learner=learner, params=grid, outer=3, inner=3)
    expected = -cross_val_score(search, X, y, cv=folds, scoring=scoring)
    np.testing.assert_allclose([fold.score for fold in study.folds], expected, rtol=1e-5)
    np.testing.assert_allclose(study.model.predict(X), search.fit(X, y).predict(X), rtol=1e-5)


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_folds_test_targets_have_no_say_in_its_model(learner):
    """That includes the mean and the spread by which the target is standardised."""
    first = quick(learner=learner).folds[0]
    spoilt = y.copy()
    spoilt[first.test_rows] = 1000 - 50 * y[first.test_rows]
    second = quick(y=spoilt, learner=learner).folds[0]
    assert (second.params, second.inner_score) == (first.params, first.inner_score)
    np.testing.assert_array_equal(second.predicted, first.predicted)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize(("factor", "shift"), [(2.0**-70, 0), (2.0**40, 0), (1, 1e9)])
def test_the_unit_of_the_target_changes_no_choice(learner, factor, shift):
    options = {"params": LEARNERS["forest"]["params"] | {"min_samples_leaf": [12, 8]}} if learner == "forest" else {}
    plain, moved = (quick(y=one, learner=learner, task="regression", **options) for one in (y, factor * y + shift))
    chosen = [study.to_frame("candidates").selected.tolist() for study in (plain, moved)]
    assert chosen[0] == chosen[1]
    for end in ("mean", "low", "high"):
        assert getattr(moved.score, end) / factor == pytest.approx(getattr(plain.score, end), rel=2e-3)
    np.testing.assert_allclose((moved.model.predict(X) - shift) / factor, plain.model.predict(X), atol=0.02)


@pytest.mark.slow
def test_tiny_units_keep_their_verdicts_and_their_digits(tmp_path):
    good, bad = (quick(y=y * 1e-20, learner=one, outer=8) for one in ("svm", DummyRegressor()))
    verdicts = compare(bad, good)
    assert verdicts.recommended is good and verdicts.to_frame().verdict.tolist() == ["recommended", "worse"]
    assert f"{good.score.mean:.2e}" in repr(good) and f"{verdicts.score.mean:.2e}" in repr(verdicts)
    assert load_study(good.save(tmp_path)).held_out.mean == good.score.mean


def test_a_row_of_weight_zero_counts_for_nothing():
    spoilt = np.where(WEIGHTS == 0, 1e6 + y, y)
    first, second = (quick(y=one, sample_weight=WEIGHTS) for one in (y, spoilt))
    assert first.score.mean == pytest.approx(second.score.mean, rel=1e-6) and first.warnings == second.warnings


@pytest.mark.slow
def test_groups_stay_whole_and_one_left_out_is_pooled():
    for fold in quick(groups=GROUPS, repeats=2).folds:
        assert len(fold.test_rows) == 8 * len(set(GROUPS[fold.test_rows]))
    study = quick(learner=LinearRegression(), groups=GROUPS, outer=LeaveOneGroupOut(), metric="r2")
    pooled = cross_val_predict(LinearRegression(), X, y, groups=GROUPS, cv=LeaveOneGroupOut())
    assert study.score.mean == pytest.approx(metrics.r2_score(y, pooled))
    assert study.score.low < study.score.mean < study.score.high < 1 and study.baseline < 0


def test_prescribed_folds_are_used_as_given():
    study = quick(outer=PredefinedSplit(np.arange(80) // 20))
    assert [fold.test_rows.tolist() for fold in study.folds] == np.arange(80).reshape(4, 20).tolist()


@pytest.mark.slow
def test_pure_noise_explains_nothing():
    scores, beaten = [], 0
    for seed in range(30):
        rng = np.random.default_rng(seed)
        study = quick(rng.normal(size=(45, 4)), rng.normal(size=45), metric="r2", random_state=seed)
        scores.append(study.score.mean)
        beaten += not any("not clearly better than always predicting the mean" in one for one in study.warnings)
    assert np.mean(scores) < 0 and beaten <= 1


def test_the_permutation_test_tells_signal_from_noise():
    assert quick(learner="ridge", params={"alpha": 1}, permutations=19).p_value == 0.05
    noise = np.random.default_rng(1).normal(size=80)
    assert quick(y=noise, learner="ridge", params={"alpha": 1}, permutations=19).p_value > 0.1


def test_groups_with_one_target_swap_it_whole():
    shuffled = permuted_targets(
        Sample(X, GROUPS / 7, NO_CLASSES, groups=GROUPS, target=Numbers()), np.random.default_rng(0)
    )
    assert sorted(shuffled) == sorted(GROUPS / 7) != shuffled.tolist()
    assert all(len(set(shuffled[group == GROUPS])) == 1 for group in range(10)) and (shuffled != GROUPS / 7).any()


@pytest.mark.parametrize("name", SCORERS)
def test_the_floors_of_intervals_and_differences_are_the_bootstraps(name):
    many, target = make_friedman1(600, 5, noise=2, random_state=1)
    first, second = (quick(many, target, Ridge(alpha), metric=name).held_out for alpha in (1, 300))
    truth, rng = first.prediction.truth.y, np.random.default_rng(0)
    draws = np.array(
        [
            [SCORERS[name](truth[rows], run.prediction.predicted[rows]) for run in (first, second)]
            for rows in rng.integers(600, size=(400, 600))
        ]
    )
    low, high = first.task.narrowest_interval(first.mean, first.metric, first.prediction)
    assert high - low == pytest.approx(2 * 1.96 * draws[:, 0].std(), rel=0.12)
    assert first.least_error(second) == pytest.approx(np.diff(draws).std(), rel=0.12)
    assert first.least_error(first) == 0


def test_the_margin_is_a_hundredth_of_the_targets_spread_unless_it_is_given():
    runs = [quick(y=1000 * y, learner=Ridge(alpha), outer=8) for alpha in (1, 1.5)]
    by_default, stated = (compare(*runs, margin=margin).to_frame() for margin in (None, float(f"{10 * y.std():.2g}")))
    assert by_default.equals(stated) and by_default.verdict.iloc[1] == "equivalent"
    assert compare(*runs, margin=0.01).to_frame().verdict.iloc[1] != "equivalent"


@pytest.mark.slow
def test_a_skewed_target_is_warned_of_and_so_is_an_mae_that_only_beats_the_mean():
    skewed = np.random.default_rng(0).lognormal(0, 1.4, 20_000)
    study = quick(
        np.sin(np.arange(20_000.0))[:, None], skewed, DummyRegressor(strategy="median"), metric="mae", outer=10
    )
    assert any(f"skewness {stats.skew(skewed):.1f}" in one and "logarithm" in one for one in study.warnings)
    assert any("always predicting the median" in one for one in study.warnings)
    assert not any("skew" in one or "median" in one for one in quick(metric="mae").warnings)


@pytest.mark.slow
def test_strings_graphs_sets_and_a_gram_matrix_regress():
    rng = np.random.default_rng(0)
    share = rng.uniform(0.1, 0.9, 36)
    texts = ["".join(rng.choice(["a", "b"], 80, p=[p, 1 - p])) for p in share]
    graphs = [nx.gnp_random_graph(16, p, seed=n) for n, p in enumerate(share)]
    sets = [rng.normal(4 * p, 1, (20, 1)) for p in share]
    kinds = [(texts, None), (graphs, "shortest_path"), (sets, None), (np.outer(share, share), "precomputed")]
    for rows, kernel in kinds:
        study = nested_cv(rows, share, kernel=kernel, C=[1, 30], outer=3, inner=3, metric="r2")
        assert study.score.mean > 0.7
        assert study.plot("fit").axes[0].get_xlabel() == "The model's value"


@pytest.mark.slow
def test_what_y_holds_decides_the_task():
    diabetes = load_diabetes(return_X_y=True)
    assert quick(*diabetes, "ridge").metric == "rmse"
    assert quick(*diabetes, "ridge", task="regression").warnings == []
    grades = np.digitize(y, [12, 16]).astype(float)
    assert (quick(y=grades).metric, quick(y=grades, task="regression").metric) == ("accuracy", "rmse")
    assert quick(y=y.round().clip(6, 22)).metric == "rmse"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"class_weight": "balanced"}, "class_weight= is for classes"),
        ({"probability": True}, "probability= is for classes"),
        ({"positive": 1}, "positive= is for classes"),
        ({"metric": "roc_auc"}, "metric='roc_auc' is for classes"),
        ({"learner": "logistic"}, "learner='logistic' is for classes.*ridge"),
        ({"learner": LogisticRegression()}, "LogisticRegression is for classes.*Give a regressor"),
        ({"learner": "ridge", "epsilon": 0.1}, "epsilon= is not used by learner='ridge'. It belongs to learner='svm'"),
        ({"learner": "forest", "params": {"class_weight": "balanced"}}, "not a parameter"),
        ({"y": y > 14, "epsilon": 0.1}, "epsilon= is for regression"),
        ({"y": y > 14, "metric": "rmse"}, "metric='rmse' is for regression.*task='regression'"),
        ({"y": y > 14, "learner": "ridge"}, "learner='ridge' is for regression.*logistic"),
        ({"task": "regresion"}, "Did you mean regression"),
    ],
)
def test_what_suits_only_the_other_task_is_refused_by_name(options, cause):
    with pytest.raises(UserError, match=cause):
        quick(**options)


def test_a_loss_for_counts_gets_a_target_that_is_still_positive():
    study = quick(learner="boosting", params=LEARNERS["boosting"]["params"] | {"loss": "poisson"})
    assert study.score.mean < study.baseline


@pytest.mark.slow
def test_threads_and_solvers_agree():
    run = partial(quick, epsilon=0.1)
    alone = run()
    assert run(n_jobs=2).to_frame("predictions").equals(alone.to_frame("predictions"))
    for solver in ("osqp", "cvxpy"):
        assert run(solver=solver).score.mean == pytest.approx(alone.score.mean, rel=1e-3)


@pytest.mark.parametrize(("name", "most"), [("yacht", 1.15), ("energy", 0.53)])
@pytest.mark.slow
def test_the_default_study_reaches_a_tuned_svrs_error(public_data, name, most):
    data = read_data(public_data / f"regression/{name}.txt", target=-1)
    study = nested_cv(data)
    assert study.score.mean <= most and not any("almost perfectly" in warning for warning in study.warnings)
