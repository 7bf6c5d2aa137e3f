import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.datasets import load_iris, load_wine, make_moons
from sklearn.model_selection import KFold, RepeatedStratifiedKFold, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pipeline import KernelSearchCV, UserError
from pipeline.kernels import RBF, Linear, Polynomial
from pipeline.kernels.computing import measures
from pipeline.selection.executor import Executor
from solvers import SMO
from tests.quick import EXACT, nested_cv

MOONS = make_moons(101, noise=0.3, random_state=0)
SMALL = {"kernel": RBF(scale=[0.5, 1]), "C": [1, 10]}


def learned(study, number):
    fold = study._run.fitting.result.folds[number]
    scores = [candidate.scores for candidate in fold.search.lines]
    return fold.params, fold.diagnostics, scores


def test_breast_cancer_scores_as_expected(cancer):
    study = nested_cv(*cancer, n_jobs=2, **EXACT)
    assert study.score.low < study.score.mean == pytest.approx(0.977, abs=0.005)
    assert study.unconverged_fits == 0
    assert sum(one.fits for one in study._run.fitting.result.diagnostics) == 6 * (5 * 42 + 1)


@pytest.mark.parametrize("kernel", ["rbf", "polynomial"])
@pytest.mark.parametrize("scaling", ["standard", "minmax"])
def test_an_outer_folds_test_rows_change_nothing_that_it_learned(kernel, scaling):
    X, y = MOONS
    outer = KFold(4, shuffle=True, random_state=0)
    before = nested_cv(X, y, outer=outer, kernel=kernel, preprocess=scaling)
    rows = before.folds[1].test_rows
    X, y = X.copy(), y.copy()
    X[rows], y[rows] = 3 * X[rows] + 5, 1 - y[rows]
    after = nested_cv(X, y, outer=outer, kernel=kernel, preprocess=scaling)
    assert learned(after, 1) == learned(before, 1)
    assert after.folds[0].median_distance != before.folds[0].median_distance


def test_each_fold_is_a_search_on_its_training_rows_and_the_model_one_on_all():
    X, y = MOONS
    study = nested_cv(X, y, repeats=2, random_state=3, **SMALL, **EXACT)
    splits = RepeatedStratifiedKFold(n_splits=5, n_repeats=2, random_state=3).split(X, y)
    for number, (fold, (train, test)) in enumerate(zip(study.folds, splits, strict=True)):
        search = KernelSearchCV(random_state=3, **SMALL).fit(X[train], y[train])
        assert (fold.repeat, fold.fold) == divmod(number, 5)
        assert (fold.params, fold.inner_score) == (search.best_params_, search.best_score_)
        assert fold.score == pytest.approx(search.score(X[test], y[test]))
        assert fold.median_distance == pytest.approx(np.median(pdist(StandardScaler().fit_transform(X[train]))))
    assert study.model.params == KernelSearchCV(random_state=3, **SMALL).fit(X, y).best_params_


@pytest.mark.parametrize("solver", ["smo", "osqp", "cvxpy"])
def test_results_are_identical_for_any_number_of_threads(solver):
    one, three = (nested_cv(*MOONS, outer=3, inner=4, solver=solver, n_jobs=n_jobs, **SMALL) for n_jobs in (1, 3))
    assert one.scores == three.scores
    for a, b in zip(one.folds, three.folds, strict=True):
        assert learned(one, a.fold) == learned(three, b.fold)
        np.testing.assert_array_equal(a.decisions, b.decisions)


def test_folds_follow_the_seed_alone():
    def folds(**options):
        return [fold.test_rows.tolist() for fold in nested_cv(*MOONS, C=1, **options).folds]

    assert folds(kernel="linear", solver="osqp") == folds(kernel=RBF()) != folds(kernel=RBF(), random_state=1)


def test_distances_are_computed_once_per_fold(monkeypatch):
    computed, fill = [], measures.SquaredDistances.fill

    def counting(self, rows, out):
        computed.append(out.size)
        fill(self, rows, out)

    monkeypatch.setattr(measures.SquaredDistances, "fill", counting)
    X, y = load_wine(return_X_y=True)
    KernelSearchCV().fit(X, y)
    assert 4 * len(y) ** 2 <= sum(computed) <= 5 * len(y) ** 2  # Five folds of 0.8 n², and one refit.


def test_ties_go_to_the_smaller_c_and_then_the_smoother_kernel():
    X, y = np.array([[-1.0], [1.0]]).repeat(10, axis=0), np.repeat([0, 1], 10)
    assert KernelSearchCV(RBF(scale=[0.5, 1, 2]), C=[8, 2]).fit(X, y).best_params_ == {"C": 2, "scale": 2, "sigma": 4}
    assert KernelSearchCV(Polynomial(degree=[3, 2]), C=2).fit(X, y).best_params_["degree"] == 2


@pytest.mark.parametrize("solver", ["smo", "osqp", "cvxpy"])
def test_an_overflowing_candidate_is_flagged_and_cannot_win(solver):
    kernels = [Polynomial(degree=7, gamma=4000), Polynomial(degree=2, gamma=0.01)]
    X, y = load_iris(return_X_y=True)
    study = nested_cv(X, y, kernel=kernels, C=1, preprocess="none", solver=solver, inner=3, race=False)
    assert [candidate.eligible for candidate in study._run.fitting.result.search.lines] == [False, True]
    assert {fold.params["degree"] for fold in study.folds} == {2}
    assert study.unconverged_fits == 6 * 3 * 3
    assert "could not win" in study.warnings[0]
    assert study.score.mean > 0.9


def test_an_unconverged_candidate_loses_even_with_the_best_score():
    X, y = MOONS
    with pytest.warns(Warning, match="could not win"):
        search = KernelSearchCV(RBF(scale=0.5), C=[1e-3, 10], solver=SMO(max_iter=60)).fit(X[:-6], y[:-6])
    results = search.cv_results_
    assert results["mean_test_score"][1] > results["mean_test_score"][0]
    assert (results["converged"].tolist(), results["rank_test_score"].tolist()) == ([True, False], [1, 2])
    assert search.best_params_["C"] == 1e-3


def test_when_nothing_converges_the_error_says_what_to_try():
    with pytest.raises(UserError, match=r"None of the 42 candidates.* C=, or raise max_iter="):
        nested_cv(*MOONS, solver=SMO(max_iter=1))


def test_a_winner_on_the_edge_of_the_grid_is_reported():
    (warning,) = nested_cv(*MOONS, kernel=RBF(scale=0.5), C=[0.001, 1]).warnings
    assert "1 is the largest C" in warning
    assert "Try C=[0.001, 1.0, 4.0]." in warning
    assert nested_cv(*MOONS, kernel=RBF(scale=0.5), C=[0.001, 1, 1e5]).warnings == []


@pytest.mark.parametrize("seed", range(12))
def test_an_edge_is_reported_exactly_if_the_winner_leads_by_two_standard_errors(seed):
    X, y = make_moons(150, noise=0.25, random_state=seed)
    grid = [0.25, 1 + 15 * (seed % 2)]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    models = [make_pipeline(StandardScaler(), SVC(gamma=0.5, C=C, tol=1e-7)) for C in grid]
    lower, upper = (cross_val_score(model, X, y, cv=folds) for model in models)
    clear = abs((upper - lower).mean()) > 2 * stats.sem(upper - lower) + 1e-12
    study = nested_cv(X, y, kernel=RBF(sigma=1), C=grid, outer=2, solver=SMO(tol=1e-7), **EXACT)
    assert any("edge of the grid" in warning for warning in study.warnings) == clear


@pytest.mark.parametrize(
    ("sizes", "metric", "message"),
    [
        ((20, 20, 1), "accuracy", r"(?s)Class 'c' has only one row.*drop_classes="),
        ((58, 2), "roc_auc", r"Class 'b' has 2 rows, so some training folds lack it"),
        ((3, 3), "accuracy", "too many folds"),
        ((9,), "accuracy", "only one class, 'a'"),
    ],
)
def test_too_few_rows_are_refused_before_any_fit(sizes, metric, message, monkeypatch):
    monkeypatch.setattr(Executor, "submit", lambda *_: pytest.fail("work was started"))
    y = np.repeat(["a", "b", "c"][: len(sizes)], sizes)
    with pytest.raises(UserError, match=message):
        nested_cv(np.random.default_rng(0).normal(size=(len(y), 2)), y, metric=metric)


def test_a_class_that_some_folds_lack_is_scored_over_all_of_them():
    y = np.repeat([0, 1], [57, 3])
    study = nested_cv(np.random.default_rng(0).normal(size=(60, 2)), y, metric="balanced_accuracy", **SMALL)
    assert study.score.mean == pytest.approx((study.rates.sensitivity.mean + study.rates.specificity.mean) / 2)
    assert "roc_auc" not in study.scores


@pytest.mark.parametrize("kernel", [RBF(), Linear()])
@pytest.mark.parametrize("scaling", ["standard", "none"])
def test_constant_features_are_an_error(kernel, scaling):
    with pytest.raises(UserError, match="All features are constant"):
        nested_cv(np.full((40, 3), 0.1), np.arange(40) % 2, kernel=kernel, preprocess=scaling)


def test_an_offset_of_a_billion_changes_no_prediction():
    shifted = MOONS[0] + [1e9, 0]
    near, far = (nested_cv(X, MOONS[1], preprocess="none", **SMALL) for X in (shifted - [1e9, 0], shifted))
    for a, b in zip(near.folds, far.folds, strict=True):
        np.testing.assert_array_equal(a.predicted, b.predicted)
        np.testing.assert_allclose(a.decisions, b.decisions, atol=5e-3)
