"""Kernel ridge against direct solutions, and with every kernel and kind of data."""

import re

import networkx as nx
import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification, make_friedman1
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import KFold

from pipeline import UserError, load_model, save_model
from pipeline.config import PreprocessConfig
from pipeline.data.layout import Layout
from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.kernels import RBF, Laplace, Linear, Manhattan, Polynomial, Precomputed
from pipeline.learners.kernel.fold import KernelOnFold
from pipeline.learners.kernel_ridge import IndicatorSquares, KernelRidge
from pipeline.learners.shuffling import shuffled_outputs
from pipeline.learners.svm import SVM
from pipeline.learners.training import Recipe, TrainingSet
from pipeline.steps.grid import StepGrid
from pipeline.support.workspace import Workspace
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RNG = np.random.default_rng(0)
X, THREE = make_classification(150, 5, n_informative=4, n_redundant=0, n_classes=3, random_state=0)
NUMBERS = 100 + 30 * make_friedman1(150, 5, random_state=0)[1] + 50 * X[:, 0]
TARGETS = {"two": (THREE == 1).astype(int), "three": THREE, "numbers": NUMBERS}
NEW, WEIGHTS = RNG.normal(size=(20, 5)), RNG.choice([0, 0.01, 1, 7.5], 150)
QUICK = {"learner": "kernel_ridge", "outer": 2, "inner": 2, "n_jobs": 1}
PLAIN = QUICK | {"preprocess": "none"}
EACH_TARGET = pytest.mark.parametrize("target", TARGETS)


def gaussian(left, right, sigma=2):
    return np.exp(-cdist(left, right, "sqeuclidean") / (2 * sigma**2))


def direct(rows, y, weights, C, new, sigma=2):
    """The bordered system, as it is written."""
    rows, y, weights = rows[weights > 0], y[weights > 0], weights[weights > 0]
    if y.dtype.kind != "f":
        y = np.eye(3)[y] if y.max() == 2 else 2.0 * y - 1
    ones = np.ones((len(y), 1))
    system = np.block([[gaussian(rows, rows, sigma) + np.diag(1 / (C * weights)), ones], [ones.T, 0]])
    solution = np.linalg.solve(system, np.concatenate([y, 0 * y[:1]]))
    return gaussian(new, rows, sigma) @ solution[:-1] + solution[-1]


def values(model, rows):
    return model.decision_function(rows) if len(model.classes) else model.predict(rows)


@EACH_TARGET
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["unweighted", "weighted"])
def test_it_equals_a_direct_solution(target, weights):
    y = TARGETS[target]
    model = nested_cv(X, y, kernel=RBF(sigma=2), C=30, sample_weight=weights, **PLAIN).model
    expected = direct(X, y, np.ones(150) if weights is None else weights, 30, NEW)
    np.testing.assert_allclose(values(model, NEW), expected, rtol=1e-9, atol=1e-9)
    assert model.facts["residual"] < 1e-10


def test_class_weights_multiply_the_rows_own():
    options = {"sample_weight": WEIGHTS, "class_weight": {0: 1, 1: 5, 2: 0.5}}
    model = nested_cv(X, THREE, kernel=RBF(sigma=2), C=3, **options, **PLAIN).model
    expected = direct(X, THREE, WEIGHTS * np.array([1, 5, 0.5])[THREE], 3, NEW)
    np.testing.assert_allclose(model.decision_function(NEW), expected, atol=1e-9)
    assert model.predict(NEW).tolist() == expected.argmax(axis=1).tolist()


def test_with_a_linear_kernel_it_is_ridge_regression():
    options = {"kernel": Linear(gamma=1), "C": 0.1, "sample_weight": WEIGHTS, **PLAIN}
    for y, peer in ((NUMBERS, Ridge(alpha=10)), (TARGETS["two"], RidgeClassifier(alpha=10))):
        model = nested_cv(X, y, **options).model
        peer.fit(X, y, sample_weight=WEIGHTS)
        np.testing.assert_allclose(model.coef_[0], peer.coef_.ravel(), atol=1e-9)
        np.testing.assert_allclose(model.intercept_, peer.intercept_, atol=1e-9)


@pytest.mark.parametrize("memory_gb", [1, 0.0035], ids=["whole matrix", "rows computed again"])
def test_each_inner_score_is_that_of_a_direct_solution_on_the_training_rows_alone(memory_gb):
    rows, y = make_friedman1(280, 5, noise=1, random_state=1)
    folds, options = KFold(4, shuffle=True, random_state=0), PLAIN | {"memory_gb": memory_gb, "metric": "mae"}
    study = nested_cv(rows, y, kernel=RBF(sigma=[0.5, 1, 2]), C=[0.5, 200], **options | {"inner": folds})
    table = study.to_frame("candidates").query("selection == 'final'")
    assert len(table) == 6
    for line in table.itertuples():
        for number, (train, test) in enumerate(folds.split(rows)):
            predicted = direct(rows[train], y[train], np.ones(len(train)), line.C, rows[test], line.sigma)
            assert getattr(line, f"score_{number}") == pytest.approx(np.abs(predicted - y[test]).mean(), rel=1e-8)


def training_set(y):
    classes, target = (np.empty(0), Numbers()) if y.dtype.kind == "f" else (np.unique(y), Classes())
    sample = Sample(X, y, classes, layout=Layout(list("abcde")), target=target)
    return TrainingSet.of(sample, Recipe(StepGrid.from_config(PreprocessConfig(scale="none"))))


@EACH_TARGET
def test_an_answer_does_not_depend_on_the_other_candidates(target):
    learner, train = KernelRidge((RBF(sigma=[1, 2, 4]),)), training_set(TARGETS[target])
    whole = learner.on_fold(train, [NEW], Workspace())
    together = [list(whole.predict(batch, with_decisions=True)) for batch in learner.batches][-1][3][0]
    ((alone,),) = learner.on_fold(train, [NEW], Workspace()).predict(learner.batches[-1][3:4], with_decisions=True)
    assert alone.diagnostics == together.diagnostics
    np.testing.assert_allclose(alone.predicted, together.predicted, rtol=1e-12)


def test_two_losses_share_one_folds_matrices():
    kernels, train = (RBF(sigma=[2, 4]),), training_set(THREE)
    svm, ridge = SVM(kernels), KernelRidge(kernels)
    hinge, alone = (svm.on_fold(train, [NEW], Workspace()) for _ in range(2))
    squares = KernelOnFold(IndicatorSquares(hinge.loss.matrices, ridge), hinge.tests)
    for batch in svm.batches:
        *_, (answer,) = squares.predict(batch, with_decisions=True)
        expected = direct(X, THREE, np.ones(150), 512, NEW, batch[0]["sigma"])
        np.testing.assert_allclose(answer.decisions.T, expected, atol=1e-8)
        (*_, (shared,)), (*_, (own,)) = (one.predict(batch, with_decisions=True) for one in (hinge, alone))
        np.testing.assert_array_equal(shared.decisions, own.decisions)


def cauchy(left, right):
    return 1 / (1 + cdist(left, right, "sqeuclidean"))


SIZES = np.arange(40) % 2
CLOUD = RNG.normal(size=(40, 3)) + 4 * SIZES[:, None]
DATA = {
    "auto": (CLOUD, "auto"),
    "manhattan": (CLOUD, "manhattan"),
    "composite": (CLOUD, RBF() + Linear().on([0]) * Polynomial(degree=2)),
    "custom": (CLOUD, cauchy),
    "sparse": (sparse.csr_matrix(np.maximum(CLOUD, 0)), "rbf"),
    "gram": (gaussian(CLOUD, CLOUD), Precomputed()),
    "strings": (["ab" * n if size else "aab" * n for n, size in enumerate(SIZES, 2)], "auto"),
    "graphs": ([nx.cycle_graph(n) if size else nx.star_graph(n) for n, size in enumerate(SIZES, 4)], "auto"),
    "sets": ([RNG.normal(3 * size, 1, (8, 2)) for size in SIZES], "auto"),
}


@pytest.mark.parametrize("name", DATA)
@pytest.mark.parametrize("y", [SIZES, SIZES + RNG.normal(0, 0.05, 40)], ids=["classes", "numbers"])
def test_it_learns_from_any_kernel_and_kind_of_data_and_is_saved(name, y):
    rows, kernel = DATA[name]
    study = nested_cv(rows, y, kernel=kernel, C=[1, 30], independent=True, **QUICK)
    assert study.scores["accuracy" if y is SIZES else "r2"].mean > 0.8
    loaded = load_model(save_model(study.model, "model"), trusted=[cauchy])
    np.testing.assert_array_equal(values(loaded, rows), values(study.model, rows))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("target", ["two", "three"])
def test_probabilities_follow_the_classes(target):
    y = TARGETS[target]
    model = nested_cv(X, y, probability=True, race=True, criterion="smooth", select=[3, 5], **QUICK).model
    chances = model.predict_proba(X)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert chances[np.arange(150), y].mean() > 0.6


def test_its_default_grid_reaches_the_large_C_of_a_target_without_noise():
    rows, y = make_friedman1(200, 5, random_state=0)
    assert nested_cv(rows, y, **QUICK).model.params["C"] > 512


def test_noise_scores_chance():
    rng = np.random.default_rng(1)
    rows, options = rng.normal(size=(300, 20)), QUICK | {"outer": 3}
    assert nested_cv(rows, np.arange(300) % 2, independent=True, **options).score.mean == pytest.approx(0.5, abs=0.08)
    assert nested_cv(rows, rng.normal(size=300), metric="r2", **options).score.mean < 0.02


@pytest.mark.parametrize("kernel", [RBF(sigma=2), Laplace(sigma=2), Manhattan(sigma=4), Linear()], ids=repr)
def test_a_shuffled_column_gives_the_outputs_of_the_shuffled_rows(kernel):
    predictor = nested_cv(X, THREE, kernel=kernel, C=3, **PLAIN).model.predictor
    donors, shuffled = np.roll(np.arange(20), 1), NEW.copy()
    shuffled[:, 2] = NEW[donors, 2]
    (found,) = shuffled_outputs(predictor, training_set(THREE).steps.split()[1], NEW, [[2]], donors)
    np.testing.assert_allclose(found, predictor.outputs(shuffled), atol=1e-9)


def test_a_fit_with_a_large_residual_is_unconverged_and_cannot_win():
    study = nested_cv(X, NUMBERS, kernel="linear", C=[1, 1e15], **QUICK)
    table = study.to_frame("candidates")
    assert table.converged.tolist() == (table.C == 1).tolist() == (table.residual <= 1e-4).tolist()
    assert any("did not converge" in warning for warning in study.warnings)
    with pytest.raises(UserError, match=r"None of the 1 candidates converged.*smaller values of C"):
        nested_cv(X, NUMBERS, kernel="linear", C=1e15, **QUICK)


def test_what_does_not_fit_in_memory_is_refused_before_any_fit_and_the_remedy_works(monkeypatch):
    rows, options = RNG.normal(size=(6000, 2)), QUICK | {"independent": True}
    monkeypatch.setattr(IndicatorSquares, "solve", lambda *_: 1 / 0)
    with pytest.raises(UserError, match=r"6,000 × 6,000 values.*learner='svm'") as refusal:
        nested_cv(rows, np.arange(6000) % 2, memory_gb=0.2, **options)
    enough = float(re.search(r"Set memory_gb=([\d.]+)", str(refusal.value))[1])
    assert 8 * 6000**2 / 2**30 < enough < 0.6
    with pytest.raises(ZeroDivisionError):
        nested_cv(rows, np.arange(6000) % 2, memory_gb=enough, **options)


def test_it_has_a_kernel_but_no_support_vectors_or_solver():
    study = nested_cv(X, THREE, **QUICK)
    assert study.model.kernel.family == "rbf"
    assert not any(hasattr(study.model, name) for name in ("support", "n_support", "n_bounded", "margin"))
    assert "RBF kernel ridge" in str(study)
    assert "n_support" not in study.to_frame("folds")
    with pytest.raises(UserError, match="solver= is not used by learner='kernel_ridge'"):
        nested_cv(X, THREE, solver="osqp", **QUICK)
