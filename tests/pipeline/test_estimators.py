import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine, make_circles, make_classification
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupKFold, PredefinedSplit, StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from pipeline import KernelSearchCV, KernelSVC, UserError
from pipeline.kernels import RBF, Linear, Polynomial
from solvers import SMO
from tests.quick import nested_cv

EXACT = SMO(tol=1e-7)


@pytest.mark.parametrize("n_classes", [2, 3, 6])
@pytest.mark.parametrize(
    ("kernel", "settings"),
    [
        (RBF(sigma=2), {"gamma": 1 / 8}),
        (Linear(), {"kernel": "linear"}),
        (Polynomial(3, 1, 0.1), {"kernel": "poly", "degree": 3, "coef0": 1, "gamma": 0.1}),
    ],
)
def test_one_fit_equals_svc(n_classes, kernel, settings):
    X, y = make_classification(600, 5, n_informative=4, n_redundant=0, n_classes=n_classes, flip_y=0.2, random_state=0)
    y = np.array(list("fbadce"))[y]
    ours = KernelSVC(kernel, C=3, solver=EXACT, class_weight="balanced").fit(X[:200], y[:200])
    theirs = SVC(C=3, tol=1e-7, class_weight="balanced", **settings).fit(X[:200], y[:200])
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)
    np.testing.assert_array_equal(ours.support_, theirs.support_)
    np.testing.assert_array_equal(ours.n_support_, theirs.n_support_)


@pytest.mark.parametrize(
    ("metric", "scorer"), [("accuracy", "accuracy"), ("mcc", "matthews_corrcoef"), ("roc_auc", "roc_auc")]
)
def test_every_candidates_score_equals_a_loop_over_svc(metric, scorer):
    X, y = make_classification(160, 6, flip_y=0.1, weights=[0.7], random_state=0)
    results = KernelSearchCV(RBF(scale=[0.5, 2]), C=[0.5, 32], metric=metric, solver=EXACT).fit(X, y).cv_results_
    for fold, (train, test) in enumerate(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)):
        Z = StandardScaler().fit(X[train]).transform(X)
        prior = np.median(pdist(Z[train]))
        for params, score in zip(results["params"], results[f"split{fold}_test_score"], strict=True):
            svc = SVC(C=params["C"], gamma=0.5 / (params["scale"] * prior) ** 2, tol=1e-7).fit(Z[train], y[train])
            assert score == pytest.approx(get_scorer(scorer)(svc, Z[test], y[test]))


def test_circles_defeat_only_the_linear_kernel():
    X, y = make_circles(150, noise=0.05, factor=0.5, random_state=0)
    kernels = ["linear", Polynomial(degree=2, offset=0), "rbf", "rational_quadratic"]
    linear, *curved = (nested_cv(X, y, kernel=kernel, outer=3, inner=3).score.mean for kernel in kernels)
    assert linear < 0.7
    assert min(curved) > 0.98


def test_gamma_comes_from_the_data_only_in_a_search():
    X, y = load_wine(return_X_y=True)
    assert KernelSearchCV(Linear(), C=1).fit(X, y).best_params_["gamma"] == pytest.approx(1 / 13)
    assert KernelSearchCV(Linear(gamma=1), C=1).fit(X, y).best_params_["gamma"] == 1
    assert KernelSVC("linear").fit(X / 100, y).model_.params["gamma"] == 1


def test_kernel_parameters_can_be_set():
    estimator = KernelSVC().set_params(kernel__sigma=3, C=2)
    assert clone(estimator).get_params()["kernel__sigma"] == 3
    assert KernelSVC().kernel == RBF()
    assert estimator.set_params(kernel__scale=2).kernel == RBF(scale=2)
    with pytest.raises(UserError, match="no parameter 'gamma'"):
        estimator.set_params(kernel__gamma=1)


@pytest.mark.slow
def test_the_python_interface_loads_no_heavy_extras():
    script = (
        "import sys; from pipeline import *; from pipeline.kernels import *; from solvers import *;"
        "print([name for name in ('hydra', 'mlflow', 'cvxpy', 'matplotlib') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@parametrize_with_checks(
    [KernelSVC(), KernelSearchCV(), KernelSearchCV(RBF(), C=[1, 10], probability=True)],
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_dataframes_with_categories_and_gaps_work_in_scikit_learns_tools():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"x": rng.normal(size=150), "c": rng.choice(["a", "b", None], 150), "flag": rng.random(150) < 0.5}
    )
    y = np.where((frame.x > 0) ^ (frame.c == "a"), "odd", "even")
    frame.loc[::50, "x"] = np.nan
    assert len(KernelSearchCV(C=1).fit(frame.assign(empty=np.nan), y).predict(frame.assign(empty=1))) == 150
    assert cross_val_score(make_pipeline(KernelSearchCV()), frame, y, cv=3).mean() > 0.85
    search = KernelSearchCV().fit(frame, y)
    assert search.feature_names_in_.tolist() == ["x", "c", "flag"]
    np.testing.assert_array_equal(search.model_.predict(frame[["flag", "c", "x"]]), search.predict(frame))


@pytest.mark.parametrize("estimator", [KernelSVC(), KernelSearchCV(RBF(), C=1, preprocess="none")])
def test_a_sparse_matrix_with_64_bit_indices(estimator):
    X, y = sparse.random(80, 30, 0.3, format="csr", random_state=0), np.arange(80) % 2
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    expected = clone(estimator).fit(X.toarray(), y).decision_function(X.toarray())
    np.testing.assert_allclose(clone(estimator).fit(X, y).decision_function(X), expected, atol=2e-3)


def test_infinity_is_located():
    frame = pd.DataFrame(np.eye(20)[:, :3], columns=["a", "b", "c"])
    frame.loc[7, "b"] = np.inf
    with pytest.raises(UserError, match="infinity at row 7, column b"):
        KernelSearchCV().fit(frame, np.arange(20) % 2)


ONE_FIT = {"kernel": "linear", "C": 8}


@pytest.mark.parametrize("values", [["01", "1"], ["1.1", "1.10"], ["NA", "null"], [True, "true"]])
def test_declared_categories_stay_apart(values):
    y = np.random.default_rng(0).integers(2, size=80)
    X = pd.DataFrame({"code": pd.Categorical(np.array(values, dtype=object)[y]), "noise": np.sin(np.arange(80))})
    with pytest.warns(UserWarning, match="predicts the label|respell"):
        study = nested_cv(X, y, keep="code", **ONE_FIT)
    assert (study.score.mean, study.model.predict(X.astype(object)).tolist()) == (1, y.tolist())


def test_a_word_among_a_dataframes_numbers_is_refused_in_pythons_terms():
    X = pd.DataFrame({"rating": [1, 2, 3, 4, 5, "refused"] * 10, "x": np.sin(np.arange(60))})
    with pytest.raises(ValueError, match=r"(?s)row 5, column 'rating': 'refused'.*categorical=\['rating'\]"):
        nested_cv(X, np.arange(60) // 30, **ONE_FIT)


@pytest.mark.parametrize("codes", [3, None])
def test_a_column_that_gives_most_labels_away_in_no_order_is_named(codes):
    rng = np.random.default_rng(0)
    leak = rng.random(300) if codes is None else rng.integers(codes, size=300)
    y = (leak * 6).astype(int) % 3 if codes is None else rng.permutation(codes)[leak] % 3
    y[rng.choice(300, 6, replace=False)] += 1
    X = pd.DataFrame(rng.normal(size=(300, 5))).assign(leak=leak).rename(columns=str)
    for run in (lambda: KernelSearchCV(**ONE_FIT).fit(X, y % 3), lambda: nested_cv(X, y % 3, **ONE_FIT)):
        with pytest.warns(UserWarning, match="'leak' alone predicts the .* almost perfectly") as caught:
            result = run()
        assert sum("almost perfectly" in str(one.message) for one in caught) == 1
    assert "leave it out with drop=" in result.warnings[0]


def test_twins_and_duplicates_are_named_and_good_data_is_not(recwarn):
    X, y = load_iris(return_X_y=True)
    KernelSearchCV(**ONE_FIT).fit(X, y)
    assert not recwarn.list
    frame = pd.DataFrame(X).rename(columns=str).assign(sex=np.resize(["male", "Male", "female"], 150))
    KernelSearchCV(**ONE_FIT).fit(pd.concat([frame, frame]), np.array(["a", "b", "B"])[[*y, *y]])
    messages = " ".join(str(warning.message) for warning in recwarn)
    assert all(part in messages for part in ("'Male' and 'male'", "y has 'B' and 'b'", "Duplicates cross folds"))


def test_none_means_what_it_means_in_scikit_learn(scaled_cancer):
    def scores(seed, **options):
        np.random.seed(seed)  # noqa: NPY002
        return KernelSearchCV(**ONE_FIT, **options).fit(*scaled_cancer).cv_results_["split0_test_score"].tolist()

    assert scores(0, cv=None, n_jobs=None) == scores(1, n_jobs=-2) == scores(2)
    assert scores(1, random_state=None) == scores(2, random_state=np.random.RandomState(1))
    assert len({scores(seed, random_state=None)[0] for seed in range(5)}) > 1
    assert KernelSVC(random_state=None).fit(*scaled_cancer).score(*scaled_cancer) > 0.95


def test_groups_reach_the_search_under_metadata_routing(scaled_cancer):
    groups, search = np.arange(569) // 20, KernelSearchCV(**ONE_FIT, cv=GroupKFold(3))
    with config_context(enable_metadata_routing=True):
        scores = cross_val_score(
            search, *scaled_cancer, cv=GroupKFold(3), params={"groups": groups}, error_score="raise"
        )
    study = nested_cv(*scaled_cancer, outer=GroupKFold(3), inner=GroupKFold(3), groups=groups, **ONE_FIT)
    assert scores.tolist() == pytest.approx([fold.score for fold in study.folds])


def test_predefined_inner_folds_are_those_of_each_outer_training_set(scaled_cancer):
    (X, y), fold_of_row = scaled_cancer, np.arange(569) % 4 - 1
    study = nested_cv(X, y, inner=PredefinedSplit(fold_of_row), **ONE_FIT)
    listed = nested_cv(X, y, inner=list(PredefinedSplit(fold_of_row).split()), **ONE_FIT)
    for fold, other in zip(study.folds, listed.folds, strict=True):
        rows = np.setdiff1d(np.arange(569), fold.test_rows)
        alone = KernelSearchCV(**ONE_FIT, cv=PredefinedSplit(fold_of_row[rows])).fit(X[rows], y[rows])
        assert fold.inner_score == other.inner_score == pytest.approx(alone.best_score_)
    for inner, message in (
        (PredefinedSplit(fold_of_row[:400]), "has 400 rows"),
        ([([0, 600], [1])], "not among the 569"),
    ):
        with pytest.raises(UserError, match=message):
            nested_cv(X, y, inner=inner, **ONE_FIT)
