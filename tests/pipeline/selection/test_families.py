"""Whole studies with the other kernels, in Python."""

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from pipeline import KernelSearchCV, KernelSVC, UserError
from pipeline.kernels import RBF, Custom, Linear, MeanEmbedding, Spectrum, Subsequence, WeisfeilerLehman
from solvers import CVXPY, OSQP, SMO
from tests.quick import EXACT, nested_cv

RNG, Y = np.random.default_rng(0), np.arange(45) % 3
TEXTS = ["".join(RNG.choice(list("acg"), 12, p=np.roll([0.5, 0.3, 0.2], label))) for label in Y]
GRAPHS = [nx.gnp_random_graph(8, 0.2 + 0.15 * label, seed) for seed, label in enumerate(Y)]
SETS = [RNG.normal(0, 1 + label, (RNG.integers(2, 7), 2)) for label in Y]


def check_decisions(ours, theirs):
    """A decision value of exactly 0 gives its vote to either side, so the confidences are what must agree."""
    np.testing.assert_allclose(ours - ours.round(), theirs - theirs.round(), atol=1e-3)
    assert np.mean(ours.round() == theirs.round()) > 0.9


@pytest.mark.parametrize("solver", [SMO, OSQP, CVXPY])
@pytest.mark.parametrize(
    ("X", "kernel"),
    [
        (TEXTS, Spectrum(2).normalised() + 0.5 * Subsequence(2)),
        (GRAPHS, WeisfeilerLehman(1).normalised()),
        (SETS, MeanEmbedding(RBF(sigma=1.5))),
    ],
    ids=["strings", "graphs", "sets"],
)
def test_outer_predictions_equal_scikit_learns_on_the_matrix(X, kernel, solver):
    study = nested_cv(X, Y, kernel=kernel, C=[1, 8], outer=3, inner=2, preprocess="none", solver=solver(tol=1e-7))
    gram = kernel(X)
    for fold in study.folds:
        train = np.setdiff1d(np.arange(45), fold.test_rows)
        svc = SVC(kernel="precomputed", C=fold.params["C"], tol=1e-7).fit(gram[np.ix_(train, train)], Y[train])
        check_decisions(fold.decisions.T, svc.decision_function(gram[np.ix_(fold.test_rows, train)]))
    svc = SVC(kernel="precomputed", C=study.model.params["C"], tol=1e-7).fit(gram, Y)
    check_decisions(study.model.decision_function(X[:9]), svc.decision_function(gram[:9]))


@pytest.mark.parametrize("X", [TEXTS, GRAPHS, SETS], ids=["strings", "graphs", "sets"])
def test_threads_and_a_budget_with_no_room_to_share_change_nothing(X):
    plain, threaded, tight = (
        KernelSearchCV("auto", C=2, cv=3, solver=SMO(tol=1e-7), **options).fit(X, Y).cv_results_
        for options in ({}, {"n_jobs": 2}, {"memory_gb": 1e-5})
    )
    assert len(set(plain["param_kernel"])) == 2
    assert (
        plain["mean_test_score"].tolist() == threaded["mean_test_score"].tolist() == tight["mean_test_score"].tolist()
    )


def test_a_held_out_set_has_no_part_in_scaling_or_the_prior():
    first, second = (
        nested_cv(X, Y, kernel="embedding_rbf", C=1, outer=3, inner=2) for X in (SETS, [50 * SETS[0], *SETS[1:]])
    )
    for before, after in zip(first.folds, second.folds, strict=True):
        assert (before.params == after.params) == (0 in before.test_rows)


def test_auto_finds_the_family_and_counts_its_wins():
    study = nested_cv(*make_circles(100, noise=0.1, factor=0.4, random_state=0), kernel="auto", C=[1, 30])
    assert list(study.family_wins) == ["linear", "polynomial", "rbf", "rational_quadratic", "laplace", "manhattan"]
    assert (study.family_wins["linear"], sum(study.family_wins.values())) == (0, 5)
    assert study.score.mean > 0.95


@pytest.mark.slow
def test_auto_averages_chance_on_noise_though_its_inner_score_does_not():
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    studies = [
        nested_cv(rng.normal(size=(40, 5)), y, kernel="auto", C=[0.5, 32], outer=3, inner=3, random_state=seed, **EXACT)
        for seed in range(60)
    ]
    nested, inner = np.array(
        [(study.score.mean, study._run.fitting.result.search.best.mean_score) for study in studies]
    ).T
    assert abs(nested.mean() - 0.5) < 2.5 * nested.std() / 60**0.5 < 0.035
    assert inner.mean() > 0.58


def test_a_precomputed_kernel_works_in_scikit_learns_own_cross_validation(scaled_cancer):
    Z, y = scaled_cancer
    gram = Linear()(Z[:150])
    ours = cross_val_score(KernelSVC("precomputed", solver=SMO(tol=1e-6)), gram, y[:150])
    assert ours.tolist() == cross_val_score(SVC(kernel="precomputed", tol=1e-6), gram, y[:150]).tolist()
    with pytest.raises(UserError, match=r"each of the 150 rows.*have 149 columns"):
        KernelSVC("precomputed").fit(gram, y[:150]).predict(gram[:, 1:])


@pytest.mark.parametrize("solver", ["smo", "osqp", "cvxpy"])
def test_a_custom_kernel_in_single_precision_equals_the_built_in_one(solver, scaled_cancer):
    Z, y = scaled_cancer[0][:150, :3], scaled_cancer[1][:150]
    custom = KernelSVC(lambda A, B: (A @ B.T).astype(np.float32), solver=solver).fit(Z, y)
    np.testing.assert_allclose(
        custom.decision_function(Z), KernelSVC(Linear()).fit(Z, y).decision_function(Z), atol=0.02
    )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda A, B: np.tanh(A @ B.T - 1), "not positive semidefinite: its smallest eigenvalue is -"),
        (lambda A, B: A @ B.T + A[:, :1], "not symmetric"),
        (lambda A, B: np.exp(-cdist(A, B) / cdist(A, B).max() * 9 / len(A)), "when other rows come with it"),
        (lambda A, B: (A * B).sum(), "must return a 40 × 40 matrix"),
        (lambda A, B: np.full((len(A), len(B)), np.nan), "NaN"),
        (lambda A, B: 1 / 0, "ZeroDivisionError"),
        (lambda A, B, width: 1, "missing a required argument: 'width'"),
    ],
)
def test_a_bad_custom_kernel_never_reaches_a_solver(function, message, scaled_cancer, monkeypatch):
    monkeypatch.setattr(SMO, "_path", None)
    with pytest.raises(UserError, match=message):
        KernelSVC(Linear() + Custom(function)).fit(scaled_cancer[0][:40], scaled_cancer[1][:40])


def test_a_model_refuses_objects_that_it_cannot_judge():
    model = KernelSVC("weisfeiler_lehman").fit(GRAPHS, Y)
    with pytest.raises(UserError, match="training graphs had no node labels"):
        model.predict([{"labels": "CC", "edges": [(0, 1)]}])
    with pytest.raises(UserError, match="takes a list of graphs"):
        model.predict(TEXTS)
    with pytest.raises(
        UserError, match=r"rbf kernel does not suit graphs\. These do: weisfeiler_lehman, shortest_path"
    ):
        nested_cv(GRAPHS, Y, kernel="rbf")
