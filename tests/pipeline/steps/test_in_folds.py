"""Steps within a study: what they may see, how they are searched, and what the model keeps of them."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

from pipeline import (
    KernelRegressionCV,
    KernelSearchCV,
    UserError,
    compare,
    load_model,
    load_study,
    save_model,
)
from pipeline.kernels import RBF, Laplace
from pipeline.selection.search import Search
from solvers import SMO
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
Y = np.arange(60) % 2
X = np.random.default_rng(0).normal(size=(60, 40)) + np.outer(Y, np.arange(40) < 3)
NUMBERS = X[:, 0] - X[:, 1] ** 2
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
EXACT = {"kernel": RBF(sigma=2), "solver": SMO(tol=1e-8)}
F_SCORE = "sklearn.feature_selection._univariate_selection.f_classif"


@pytest.mark.parametrize(
    ("steps", "peers"),
    [
        ({"select": 5}, [SelectKBest(k=5)]),
        ({"preprocess": SelectKBest(k=5)}, [SelectKBest(k=5)]),
        ({"select": 9, "pca": 3}, [SelectKBest(k=9), PCA(3)]),
    ],
    ids=["select", "own", "pca"],
)
@pytest.mark.parametrize(
    ("options", "peer"),
    [
        (EXACT | {"C": 1}, SVC(gamma=1 / 8, tol=1e-8)),
        ({"learner": "logistic", "params": {"C": 1}}, LogisticRegression()),
    ],
    ids=["svm", "logistic"],
)
def test_steps_equal_a_pipeline_in_each_fold_and_in_the_saved_model(steps, peers, options, peer, tmp_path):
    study, whole = nested_cv(X, Y, **steps, **options), make_pipeline(StandardScaler(), *peers, peer)
    held_out = cross_val_predict(whole, X, Y, cv=FOLDS, method="decision_function")
    np.testing.assert_allclose(study.held_out.prediction.decisions[1], held_out[study.held_out.rows], atol=1e-4)
    model = load_model(save_model(study.model, tmp_path / "model"), [F_SCORE])
    np.testing.assert_allclose(model.decision_function(X), whole.fit(X, Y).decision_function(X), atol=1e-4)


def test_a_regression_selects_as_a_pipeline_does():
    study = nested_cv(X, NUMBERS, learner="ridge", params={"alpha": 1}, select=4)
    whole = make_pipeline(StandardScaler(), SelectKBest(f_regression, k=4), Ridge())
    expected = cross_val_predict(whole, X, NUMBERS, cv=KFold(5, shuffle=True, random_state=0))
    np.testing.assert_allclose(study.held_out.prediction.predicted, expected[study.held_out.rows], atol=1e-9)


@pytest.mark.parametrize("n_jobs", [1, 2, 3])
def test_a_grid_of_steps_scores_as_grid_search_does(n_jobs):
    search = KernelSearchCV(**EXACT, C=[1, 8], select=[3, 10, None], cv=FOLDS, n_jobs=n_jobs).fit(X, Y)
    whole = make_pipeline(StandardScaler(), SelectKBest(), SVC(gamma=1 / 8, tol=1e-8))
    peer = GridSearchCV(whole, {"selectkbest__k": [3, 10, 40], "svc__C": [1, 8]}, cv=FOLDS).fit(X, Y).cv_results_
    ours = search.cv_results_
    assert {
        (one["preprocess.select"] or 40, one["C"]): pytest.approx(score)
        for one, score in zip(ours["params"], ours["mean_test_score"], strict=True)
    } == {tuple(one.values()): score for one, score in zip(peer["params"], peer["mean_test_score"], strict=True)}


@pytest.mark.parametrize("y", [Y, np.arange(60) % 3, NUMBERS], ids=["two", "three", "numbers"])
def test_nothing_that_a_fold_learns_depends_on_its_test_rows(y, monkeypatch):
    models, fit = {}, Search.fit

    def watching(search, sample, *rest):
        models[len(sample.X)] = model = fit(search, sample, *rest)
        return model

    monkeypatch.setattr(Search, "fit", watching)
    outer = [(np.arange(45), np.arange(45, 60)), (np.arange(20, 60), np.arange(20))]
    steps = {"select": [8, 12], "pca": [3, 5], "relevance": True, "criterion": "smooth", "importance": True}

    def learned(X, y, **options):
        models.clear()
        fold = nested_cv(
            X, y, kernel=Laplace(scale=[1, 4]), C=[1, 8], outer=outer, inner=3, **options
        )._run.fitting.result.folds[0]
        final, first = ([dict(one.stored().arrays) for one in models[rows].steps.transforms] for rows in (60, 45))
        return final, [first, fold.params, [fold.search.gain(line) for line in fold.search.lines]]

    other_X, other_y = X.copy(), y.copy()
    other_X[45:], other_y[45:] = 5 * X[:15, ::-1], np.roll(y[45:], 1)
    for options in ({"preprocess": "quantile", **steps}, {"preprocess": ["standard", "minmax"], "relevance": True}):
        (final, before), (other_final, after) = learned(X, y, **options), learned(other_X, other_y, **options)
        np.testing.assert_equal(before, after)
        assert not np.array_equal(final[-1]["relevance"], other_final[-1]["relevance"])


def test_your_own_transformer_sees_training_rows_alone():
    seen = []

    class Spy(StandardScaler):
        def fit(self, X, y=None, sample_weight=None):
            seen.append(set(y))
            return super().fit(X)

    y, outer = np.arange(60) + 0.5, [(np.arange(45), np.arange(45, 60)), (np.arange(15, 60), np.arange(15))]
    nested_cv(X, y, learner="ridge", preprocess=Spy(), outer=outer, inner=3)
    # Each inner fold is fitted for the search, and again to learn what an unusual row is.
    assert sorted(map(len, seen)) == [30] * 12 + [40] * 6 + [45] * 2 + [60]
    assert sum(rows <= set(y[:45]) for rows in seen if len(rows) != 40) == 7


@pytest.mark.slow
def test_selection_inside_the_folds_scores_chance_on_noise_and_beforehand_does_not():
    inside, beforehand, y = [], [], np.arange(40) % 2
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(size=(40, 1000))
        options = {"kernel": "linear", "C": 1, "inner": 2, "metric": "roc_auc"}
        inside.append(nested_cv(noise, y, select=[10, 50], **options).score.mean)
        beforehand.append(nested_cv(SelectKBest(k=10).fit_transform(noise, y), y, **options).score.mean)
    assert abs(np.mean(inside) - 0.5) < 0.08
    assert np.mean(beforehand) > 0.9


def test_a_model_with_selection_needs_only_its_columns(tmp_path):
    frame = pd.DataFrame(X[:, :8], columns=list("abcdefgh")).assign(
        kind=np.where(Y, "u", "v"), idle=["p", "q", "r"] * 20
    )
    model = load_model(save_model(nested_cv(frame, Y, keep="kind", select=3, C=1).model, tmp_path / "model"))
    needed = model.layout.required
    assert (len(needed), needed[-1]) == (2, "kind")
    np.testing.assert_array_equal(model.decision_function(frame[needed[::-1]]), model.decision_function(frame))
    np.testing.assert_array_equal(model.decision_function(frame.assign(h="n/d")), model.decision_function(frame))
    with pytest.raises(UserError, match="lacks columns that the model needs: kind"):
        model.predict(frame.drop(columns="kind"))


def test_a_saved_transformer_opens_only_with_trust(tmp_path):
    folder = save_model(KernelSearchCV(C=1, preprocess=SelectKBest(k=5)).fit(X, Y), tmp_path / "model")
    with pytest.raises(UserError, match=f"--trust {F_SCORE}"):
        load_model(folder)


def test_sparse_rows_give_what_dense_ones_do():
    options = EXACT | {"C": 1, "preprocess": "none", "select": 9, "pca": [4, None], "relevance": [False, True]}
    first, second = (nested_cv(rows, Y, importance=True, **options) for rows in (X, sparse.csr_matrix(X)))
    np.testing.assert_allclose(first.held_out.prediction.decisions, second.held_out.prediction.decisions, atol=1e-5)
    pd.testing.assert_frame_equal(first.importance.iloc[:3], second.importance.iloc[:3], atol=1e-5)


@pytest.mark.parametrize("y", [Y, NUMBERS], ids=["classes", "numbers"])
@pytest.mark.parametrize("steps", [{"select": 1}, {"pca": 2}, {"preprocess": "quantile", "relevance": [False, True]}])
@pytest.mark.slow
def test_every_plot_is_drawn_after_any_steps(y, steps, tmp_path):
    run = nested_cv(X[:, :5], y, C=1, outer=2, inner=2, importance=True, **steps).save(tmp_path)
    assert not [warning for warning in load_study(run).warnings if "drawn" in warning]
    assert (run / "plots/importance.png").exists()


class LabelsAlone(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        raise AssertionError("It is refused before any fit.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": [10, 50]}, "select= asks for 50, but the data has 40 features"),
        ({"select": 0}, "select= must be a whole number of at least 1"),
        ({"select": 0.5}, "select= must be a whole number"),
        ({"select": []}, "select= is an empty list"),
        ({"pca": 39}, "the smallest training fold has 38 rows"),
        ({"select": 3, "pca": 5}, "pca= asks for more components than select= keeps"),
        ({"relevance": "yes"}, "relevance= must be true, false"),
        ({"preprocess": "quantiles"}, "Did you mean quantile"),
        ({"preprocess": SelectKBest}, r"Write SelectKBest\(\)"),
        ({"preprocess": SVC()}, "SVC is not a scikit-learn transformer"),
        ({"preprocess": FunctionTransformer(np.log)}, "Fitting FunctionTransformer failed .* contains NaN"),
        ({"criterion": "brier"}, "criterion= must be one of metric, smooth"),
        ({"criterion": "smooth", "learner": LabelsAlone()}, "criterion='smooth' needs decision_function"),
        ({"preset": "best"}, "preset= must be one of"),
        ({"select": 3, "kernel": RBF().on([0, 1])}, "names columns, which select= may drop"),
        ({"pca": 3, "kernel": "hellinger", "preprocess": "none"}, "cannot follow pca="),
    ],
)
def test_what_cannot_work_is_refused_by_name(options, message):
    with pytest.raises(UserError, match=message):
        nested_cv(X, Y, **options)


@pytest.mark.parametrize("option", ["select", "pca", "relevance", "importance"])
def test_strings_have_no_columns_to_work_on(option):
    with pytest.raises(UserError, match=f"{option}=.* table"):
        nested_cv(["abc", "abd"] * 30, Y, **{option: 2 if option in ("select", "pca") else True})


def test_wide_data_gets_a_note_on_selection_beforehand():
    def noted(columns, **options):
        study = nested_cv(np.random.default_rng(0).normal(size=(20, columns)), Y[:20], C=1, inner=2, **options)
        return "chosen beforehand" in repr(study)

    assert (noted(200), noted(30), noted(200, select=5)) == (True, False, False)


def test_the_smooth_criterion_is_the_brier_score_after_the_best_slope():
    search = KernelSearchCV(**EXACT, C=[0.5, 2, 8], select=5, criterion="smooth", cv=FOLDS).fit(X, Y)
    expected = []
    for C in (0.5, 2, 8):
        whole = make_pipeline(StandardScaler(), SelectKBest(k=5), SVC(C=C, gamma=1 / 8, tol=1e-8))
        values = cross_val_predict(whole, X, Y, cv=FOLDS, method="decision_function")
        found = optimize.minimize_scalar(lambda slope, f=values: np.mean((special.expit(slope * f) - Y) ** 2), (0.5, 3))
        expected.append(found.fun)
    results = search.cv_results_
    np.testing.assert_allclose(results["smooth_loss"], expected, atol=1e-4)
    assert search.best_index_ == np.argmin(expected) == results["rank_test_score"].argmin()
    assert search.best_score_ == results["mean_test_score"][search.best_index_]


def test_a_regression_is_ranked_by_its_metric_under_either_criterion():
    plain, smooth = (KernelRegressionCV(C=[1, 8], criterion=one).fit(X, NUMBERS) for one in ("metric", "smooth"))
    assert plain.cv_results_["rank_test_score"].tolist() == smooth.cv_results_["rank_test_score"].tolist()


def test_a_model_reports_the_components_that_it_really_has():
    model = KernelSearchCV(C=1, pca=4).fit(X[:, [0, 1, 0, 1]], Y).model_
    assert (model.params["preprocess.pca"], model.steps.n_features) == (2, 2)


def test_a_comparison_names_a_transformer_that_was_given_in_python():
    studies = [nested_cv(X, Y, C=1, inner=2, preprocess=one) for one in (None, PCA(2))]
    assert "PCA(n_components=2)" in compare(*studies).to_frame().to_string()
