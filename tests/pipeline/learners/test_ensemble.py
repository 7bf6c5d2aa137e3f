"""The ensemble: its members, its weights, and that nothing in it has seen the rows that it is judged on."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, sparse, special, stats
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification, make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, LeaveOneGroupOut, ShuffleSplit
from sklearn.svm import SVC, SVR
from sklearn.utils import compute_sample_weight

from pipeline import KernelRegressionCV, KernelSearchCV, UserError, load_model, save_model
from pipeline.config import Config
from pipeline.data.layout import Layout
from pipeline.data.sample import NO_CLASSES, Numbers, Sample
from pipeline.kernels import RBF
from pipeline.learners.kernel_ridge import Squares
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.selection import nested
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.resampling import Resampling
from pipeline.steps import step
from pipeline.strategies.ensemble import likelihood, members, search, weights
from pipeline.strategies.ensemble.views import VIEWS, FittedView, normal_knots
from pipeline.sweeps.builder import build_search
from solvers import SMO
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = make_classification(160, 5, n_informative=3, n_redundant=0, flip_y=0.05, random_state=0)
W, K = make_classification(160, 5, n_informative=3, n_redundant=0, n_classes=3, random_state=0)
Z, T = make_friedman1(160, 6, noise=0.5, random_state=0)
EACH_TARGET = pytest.mark.parametrize(("rows", "y"), [(X, Y), (W, K), (Z, T)], ids=["two", "three", "numbers"])
FOLDS = KFold(4, shuffle=True, random_state=0)
FEW = {"learner": "ensemble", "C": [0.5, 8, 128], "outer": FOLDS, "progress": False}


def searched(rows, y, **options):
    return (KernelRegressionCV if y.dtype == float else KernelSearchCV)(preset="accurate", **options).fit(rows, y)


@pytest.fixture
def few_compared(monkeypatch):
    """So that these rows count as many."""
    for module in (members, search):
        monkeypatch.setattr(module, "COMPARED_ROWS", 60)
    monkeypatch.setattr(likelihood, "BLOCK_ROWS", 50)


def by_formula(member, viewed, new, y):
    """A member's values for new rows, from SciPy's distances and scikit-learn's SVMs or one linear system."""
    kernel, C, is_number = member.machine.kernel, member.params["C"], y.dtype == float
    if kernel.family == "rbf":
        gram, cross = (np.exp(-cdist(A, viewed, "sqeuclidean") / (2 * kernel.sigma**2)) for A in (viewed, new))
    else:
        gram, cross = (np.exp(-cdist(A, viewed, "cityblock") / kernel.sigma) for A in (viewed, new))
    if member.loss == "hinge":
        return SVC(kernel="precomputed", C=C, tol=1e-7, class_weight="balanced").fit(gram, y).decision_function(cross)
    if member.loss == "tube":
        return y.mean() + y.std() * SVR(kernel="precomputed", C=C, tol=1e-7).fit(gram, stats.zscore(y)).predict(cross)
    counts = np.ones(len(y)) if is_number else compute_sample_weight("balanced", y)
    system = np.block([[gram + np.diag(1 / (C * counts)), np.ones((len(y), 1))], [np.ones(len(y)), 0]])
    *coef, bias = np.linalg.solve(system, [*(y if is_number else 2 * y - 1), 0])
    return cross @ coef + bias


@pytest.mark.parametrize(("rows", "y"), [(X, Y), (Z, T)], ids=["two", "numbers"])
def test_every_kind_of_member_and_their_mean_agree_with_an_independent_computation(rows, y, monkeypatch):
    def everyone(picks, errors):
        return [one._replace(weight=1 / len(picks)) for one in picks]

    monkeypatch.setattr(weights, "_weighted", everyone)
    blend = searched(rows[:120], y[:120], race=False, preprocess="none", solver=SMO(tol=1e-7)).model_.predictor
    assert len({(one.view, one.loss, one.machine.kernel) for one in blend.members}) == 24
    mean = 0
    for one in blend.members:
        viewed = blend.views[one.view].transform(rows)
        values = by_formula(one, viewed[:120], viewed[120:], y[:120])
        np.testing.assert_allclose(one.machine.outputs(viewed[120:])[0], values, atol=2e-3)
        mean += (values if y is T else special.expit(one.sigmoid.slope * values + np.diff(one.sigmoid.intercepts))) / 24
    outputs = blend.outputs(rows[120:])
    np.testing.assert_allclose(outputs[0] if y is T else np.exp(outputs[1]), mean, atol=1e-3)


def test_the_weights_solve_their_quadratic_programme():
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(1, 1, 200)) * np.linspace(1, 2, 8)[:, None, None] + 0.5 * rng.normal(size=(8, 1, 200))
    best = min(errors[:, 0] ** 2, key=np.sum)

    def loss(w):
        return np.sum((w @ errors[:, 0]) ** 2) + weights.SHRINKAGE * (best @ best) / best.sum() * (w @ w)

    on_simplex = {"bounds": [(0, 1)] * 8, "constraints": optimize.LinearConstraint(np.ones(8), 1, 1)}
    expected = optimize.minimize(loss, np.full(8, 1 / 8), **on_simplex, tol=1e-12).x
    np.testing.assert_allclose(found := weights.stacked(errors), expected, atol=1e-4)
    assert 1 < np.count_nonzero(found) < 8


def test_a_sigmoid_is_a_logistic_regression():
    rng = np.random.default_rng(0)
    values = rng.normal(size=5000)
    sides = np.where(rng.random(5000) < special.expit(2 * values - 1), 1.0, -1.0)
    (slope,), (intercept,), _ = weights.sigmoids(sides[None] * values, sides, np.full(5000, 1 / 5000), 0.5 * sides)
    peer = LogisticRegression(C=1e9).fit(values[:, None], sides)
    assert (slope, intercept + 0.5) == pytest.approx((peer.coef_.item(), peer.intercept_.item()), abs=0.01)


def test_the_likelihoods_gradient_is_that_of_a_gaussian_process():
    rows, target = Z[:60].astype(np.float32), stats.zscore(T[:60])

    def best(logs):
        kernel = Matern(np.sqrt(3) * np.exp(-logs[:-1]), nu=1.5)
        noise = 0.1 * np.exp(logs[-1]) + likelihood.LEAST_NOISE
        variance = target @ np.linalg.solve(kernel(rows) + noise * np.eye(60), target) / 60
        process = GaussianProcessRegressor(ConstantKernel(variance) * kernel, alpha=variance * noise, optimizer=None)
        return process.fit(rows.astype(float), target).log_marginal_likelihood_value_

    found = likelihood.likelihood_gradient(rows, target[:, None], np.full(60, 0.1))
    np.testing.assert_allclose(found, optimize.approx_fprime(np.zeros(7), best, 1e-5), atol=0.01)


def test_ranks_become_normal_scores_and_a_weight_counts_as_copies():
    rng = np.random.default_rng(0)
    rows = np.column_stack([np.exp(rng.normal(size=2000)), 7.0 * (rng.random(2000) < 0.05), np.ones(2000)])
    found = FittedView(*normal_knots(rows, np.ones(2000))).transform(rows)
    assert np.corrcoef(found[:, 0], special.ndtri(stats.rankdata(rows[:, 0]) / 2001))[0, 1] > 0.995
    assert np.ptp(found[:, 1:], axis=0).tolist() == [1, 0]
    counts = rng.integers(1, 4, 2000)
    copies = normal_knots(np.repeat(rows, counts, axis=0), np.ones(counts.sum()))
    np.testing.assert_allclose(np.vstack(normal_knots(rows, counts)), np.vstack(copies), atol=1e-9)


def test_the_views_find_the_column_that_matters_and_its_threshold():
    rows = np.random.default_rng(0).uniform(-1, 1, (300, 4))
    train = TrainingSet.of(Sample(rows, (rows[:, 2] > 0.5).astype(int), np.arange(2)), Recipe(), steps=())
    _, *views = (view.fit(train) for view in VIEWS)
    for view in views:
        spreads = view.transform(rows).std(axis=0)
        assert spreads[2] > 4 * np.delete(spreads, 2).max()
    knots, rises = views[-1].knots[:, 2], views[-1].rises[:, 2]
    assert knots[rises.argmax()] - 0.15 < 0.5 < knots[rises.argmax() + 1] + 0.15


@pytest.mark.slow
def test_noise_scores_chance_in_the_nested_and_the_inner_score():
    scores = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        rows, settings = rng.normal(size=(100, 20)), FEW | {"outer": 4, "random_state": seed}
        for y, metric in ((np.arange(100) % 2, "roc_auc"), (rng.normal(size=100), "rmse")):
            study, unit = nested_cv(rows, y, metric=metric, **settings), y.std() if metric == "rmse" else 1
            scores.append([study.score.mean / unit, np.mean([fold.inner_score for fold in study.folds]) / unit])
    np.testing.assert_allclose(np.mean(scores[::2], axis=0), 0.5, atol=0.05)
    assert np.mean(scores[1::2], axis=0).min() > 0.99


@pytest.mark.parametrize("sizes", [[40] * 5, [20] * 10, [100] * 2, [200]], ids=len)
def test_a_rows_own_target_has_no_say_in_the_ensemble_that_predicts_it(sizes):
    """Here the members' values are fixed, so only the race, the C and the weights could let it through."""
    rng = np.random.default_rng(0)
    y = np.sort(rng.normal(size=200)) if len(sizes) == 1 else rng.normal(size=200)
    values = y + rng.normal(size=(12, 3, 1, 200)) * np.linspace(0.5, 2, 12)[:, None, None, None]
    groups = np.arange(200) % 5 if len(sizes) == 1 else None

    def outputs(y):
        truth = Sample(np.empty((200, 0)), y, NO_CLASSES, groups=groups, target=Numbers())
        contest = weights.Contest(truth, sizes, 12, races=True)
        for start, end in itertools.pairwise(np.cumsum([0, *sizes])):
            contest.record({member: values[member, ..., start:end] for member in contest.running})
        return np.hstack([contest.outputs(fold)[0] for fold in range(len(sizes))])

    parts, before = groups if len(sizes) == 1 else np.arange(200) * min(5, len(sizes)) // 200, outputs(y)
    for part in np.unique(parts):
        own, after = parts == part, outputs(np.where(parts == part, values[-1, 0, 0], y))
        np.testing.assert_array_equal(after[own], before[own])
        assert (after[~own] != before[~own]).any()


@pytest.mark.parametrize("many", [False, True], ids=["few", "many"])
@pytest.mark.parametrize(
    ("rows", "y", "options"),
    [(X, Y, {"sensitivity": 0.8, "share_folds": True}), (W, K, {"inner": 3}), (Z, T, {"share_folds": True})],
    ids=["two", "three", "numbers"],
)
def test_an_outer_folds_test_rows_leave_its_members_and_weights_as_they_are(rows, y, options, many, request):
    if many:
        request.getfixturevalue("few_compared")
    test, other_rows, other_y = next(FOLDS.split(rows))[1], rows.copy(), y.copy()
    other_rows[test[20:]] += 5
    other_y[test] = np.random.default_rng(0).permutation(y[test])
    first, second = (nested_cv(*data, **FEW, **options).folds for data in ((rows, y), (other_rows, other_y)))
    assert first[0].facts["members"] == second[0].facts["members"]
    assert first[0].inner_score == second[0].inner_score
    np.testing.assert_allclose(first[0].predicted[:20], second[0].predicted[:20], rtol=1e-12)
    assert first[1].facts["members"] != second[1].facts["members"]


@pytest.mark.slow
@EACH_TARGET
@pytest.mark.usefixtures("few_compared")
def test_threads_change_nothing(rows, y):
    one, three = (nested_cv(rows, y, **FEW, share_folds=y is not K, n_jobs=threads) for threads in (1, 3))
    assert (one.folds, one.model.facts) == (three.folds, three.model.facts)
    np.testing.assert_array_equal(one.held_out.prediction.decisions, three.held_out.prediction.decisions)


def test_with_many_rows_the_inner_score_is_that_of_members_that_had_them_all(few_compared, monkeypatch):
    monkeypatch.setattr(members, "COMPARED_ROWS", 20)
    refitted = searched(Z, T).best_score_
    monkeypatch.setattr(search, "COMPARED_ROWS", 1000)
    assert refitted < 0.8 * searched(Z, T).best_score_


@pytest.mark.usefixtures("few_compared")
def test_the_compared_rows_keep_more_of_a_rare_class():
    y = (np.arange(600) < 12).astype(int)
    part = members.compared_part(TrainingSet.of(Sample(np.zeros((600, 1)), y, np.arange(2)), Recipe(), steps=())).sample
    assert part.class_counts().tolist() == [59, 7]


@pytest.mark.parametrize("compared", [60, 1000])
def test_progress_is_reported_as_often_as_was_announced(compared, monkeypatch):
    for module in (members, search):
        monkeypatch.setattr(module, "COMPARED_ROWS", compared)
    keys = {"learner.name": "ensemble", "search.C": 1, "preprocess.scale": ["standard", "minmax"]}
    design = Design.nested(
        Sample(X, Y, np.arange(2), layout=Layout(list("abcde"))),
        build_search(Config().changed(keys)),
        Resampling(outer=3, inner=2),
    )
    ticks = []
    nested.run_study(Executor(design, 1), advance=lambda: ticks.append(1))
    assert len(ticks) == design.total_ticks()


def test_the_race_saves_fits_and_the_model_keeps_few_members(monkeypatch):
    solved, solve = [], Squares.solve
    monkeypatch.setattr(Squares, "solve", lambda loss, wanted: solved.append(len(wanted) > 1) or solve(loss, wanted))
    whole, every = searched(Z, T, race=False), sum(solved)
    raced = searched(Z, T)
    assert (every, sum(solved) - every < 0.85 * every) == (5 * 16, True)
    assert raced.best_score_ < 1.05 * whole.best_score_
    table = raced.model_.members
    assert (len(table) <= weights.MOST_MEMBERS, table["weight"].is_monotonic_decreasing) == (True, True)
    assert table["weight"].sum() == pytest.approx(1)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "options", [{}, {"class_weight": "balanced"}, {"cv": ShuffleSplit(1, test_size=0.5, random_state=0)}]
)
def test_its_probabilities_are_close_to_the_true_ones(n_classes, options):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2300, 3))
    chances = special.softmax(1.5 * rows[:, :n_classes] - np.arange(n_classes), axis=1)
    y = (rng.random((2300, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    found = searched(rows[:300], y[:300], C=[0.5, 8], **options).predict_proba(rows[300:])
    assert np.abs(found - chances[300:]).mean() < 0.07
    np.testing.assert_allclose(found.mean(axis=0), chances.mean(axis=0), atol=0.05)


def test_a_threshold_holds_on_new_rows():
    rows, y = make_classification(4300, 8, weights=[0.7], flip_y=0.1, class_sep=0.7, random_state=0)
    predicted = searched(rows[:300], y[:300], sensitivity=0.85).predict(rows[300:])
    assert predicted[y[300:] == 1].mean() == pytest.approx(0.85, abs=0.06)


def test_sites_with_unlike_shares_of_a_class_keep_their_ranking_and_spread():
    y = np.concatenate([np.arange(60) < share * 60 for share in (0.15, 0.4, 0.9)]).astype(int)
    rows = np.random.default_rng(0).normal(size=(180, 2)) + 1.2 * y[:, None]
    study = nested_cv(rows, y, groups=np.arange(180) // 60, metric="roc_auc", **FEW | {"outer": LeaveOneGroupOut()})
    assert min(fold.score for fold in study.folds) > 0.7
    assert all(np.ptp(special.expit(fold.decisions[1])) > 0.4 for fold in study.folds)


def test_rows_without_weight_are_not_in_it():
    kept = np.arange(160) % 3 > 0
    weighted = [
        KernelRegressionCV(preset="accurate", cv=FOLDS).fit(
            np.where(kept[:, None], Z, other), np.where(kept, T, other), sample_weight=kept
        )
        for other in (0, 99)
    ]
    np.testing.assert_array_equal(*(one.predict(Z) for one in weighted))
    assert kept[weighted[0].support_].all()


@pytest.mark.parametrize(
    "options",
    [
        {"groups": np.arange(160) // 4, "sample_weight": 1.0 + np.arange(160) % 3},
        {"scheme": "time", "threshold": "youden"},
        {"select": [2, 4], "importance": True, "metric": "balanced_accuracy", "class_weight": "balanced"},
        {"pca": 4, "kernel": ["linear", RBF(scale=1)], "probability": False},
    ],
    ids=lambda options: next(iter(options)),
)
def test_it_combines_with_other_options(options):
    study = nested_cv(X, Y, **FEW | {"outer": 3} | options)
    assert study.score.mean > 0.7
    assert 0.65 < np.mean([fold.inner_score for fold in study.folds]) < study.score.high


def test_rows_that_are_no_dense_table_have_one_view(monkeypatch):
    monkeypatch.setattr(step, "MAX_DENSE_VALUES", 1000)
    y, rng = np.arange(60) % 2, np.random.default_rng(0)
    words = ["".join(rng.choice(list("acgt"), 12)) + "gattaca" * code for code in y]
    counts = sparse.hstack([sparse.csr_matrix(y[:, None] * 3.0), sparse.random(60, 300, 0.01, random_state=0)]).tocsr()
    for rows, options in (
        (words, {"kernel": "spectrum"}),
        (counts, {"preprocess": "none"}),
        (counts.toarray() + 0.01, {"kernel": "hellinger", "preprocess": "none"}),
    ):
        found = searched(rows, y, **options)
        assert (set(found.model_.members["view"]), found.best_score_ > 0.9) == ({"features"}, True)


@pytest.mark.parametrize(
    "rows", [np.column_stack([np.ones(40), np.arange(40) < 3]), 1e-150 * X[:40], np.vstack([X[:39], np.full(5, 1e30)])]
)
def test_odd_columns_give_finite_probabilities(rows):
    assert np.isfinite(searched(rows, Y[:40], preprocess="none").predict_proba(rows)).all()


@EACH_TARGET
def test_it_is_saved_as_plain_arrays_with_the_rows_once(rows, y, tmp_path):
    model = searched(rows, y).model_
    folder = save_model(model, tmp_path / "model")
    loaded, (path,) = load_model(folder), folder.rglob("*.npz")
    np.testing.assert_allclose(loaded.decide(rows + 0.1)[y is not T], model.decide(rows + 0.1)[y is not T], atol=1e-9)
    pd.testing.assert_frame_equal(loaded.members, model.members)
    with np.load(path, allow_pickle=False) as stored:
        arrays = dict(stored)
    own = {name: array for name, array in arrays.items() if not name.startswith(("familiarity/", "background/"))}
    (name,) = (name for name, array in own.items() if array.shape[1:] == rows.shape[1:] and len(array) > 20)
    np.testing.assert_array_equal(arrays[name], model.steps.transform(rows)[model.support])

    places = next(name for name in arrays if name.endswith("member0/places"))
    np.savez(path, **arrays | {places: arrays[places] + 1000})
    with pytest.raises(UserError, match=r"damaged|match"):
        load_model(folder)


@pytest.mark.slow
def test_a_study_and_a_search_can_be_pickled():
    study, fitted = pickle.loads(pickle.dumps((nested_cv(X[:60], Y[:60], **FEW), original := searched(X, Y))))
    np.testing.assert_array_equal(fitted.predict_proba(X), original.predict_proba(X))
    assert study.model.members["weight"].sum() == pytest.approx(1)


def test_members_that_do_not_converge_are_left_out():
    study = nested_cv(X, Y, **FEW, solver=SMO(max_iter=2))
    assert set(study.model.members["loss"]) == {"squares"}
    assert any(text.startswith("Some fits of the ensemble's members did not converge") for text in study.warnings)
    assert not any("unreliable" in text for text in study.warnings)


def test_what_it_cannot_do_is_refused_by_name(monkeypatch):
    monkeypatch.setattr(nested, "_select_and_test", None)
    with pytest.raises(UserError, match=r"epsilon.* is not used by"):
        searched(Z, T, epsilon=0.3)
    with pytest.raises(UserError, match=r"epsilon.* is not used by"):
        nested_cv(Z, T, **FEW, epsilon=0.3)
    with pytest.raises(UserError, match=r"ensemble.* holds a whole matrix of 8,000 × 8,000 values.*memory_gb"):
        nested_cv(np.random.default_rng(0).normal(size=(8000, 2)), np.arange(8000) % 2, **FEW, memory_gb=0.3)
