"""Cells, the search within each, and the model that they make together."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs, make_classification, make_friedman1, make_moons
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.svm import SVC, SVR

from pipeline import UserError, load_model, save_model
from pipeline.kernels import RBF
from pipeline.strategies.local_svm.partition import Partition
from pipeline.strategies.local_svm.search import CellSearch
from solvers import SMO
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = make_classification(900, 4, n_redundant=0, n_informative=4, n_clusters_per_class=4, flip_y=0.1, random_state=0)
Z, T = make_friedman1(900, 5, noise=0.5, random_state=0)
SMALL = {"learner": "local_svm", "cell_size": 200, "kernel": RBF(scale=[0.5, 2]), "C": [1, 20], "outer": 3, "inner": 3}
EXACT = SMALL | {"kernel": RBF(sigma=[0.5, 2]), "solver": SMO(tol=1e-6), "preprocess": "none"}
FOLDS = KFold(3, shuffle=True, random_state=0)


def cells_of(study, rows):
    predictor = study.model.predictor
    return [(predictor.cells[number], own) for number, own in predictor.partition.divide(rows).items()]


def test_each_cell_is_what_grid_search_finds_on_its_rows():
    study = nested_cv(X, Y, **EXACT | {"inner": FOLDS, "criterion": "metric", "race": False})
    cells = cells_of(study, X)
    assert len(cells) >= 4
    for cell, rows in cells:
        folds = [[np.flatnonzero(np.isin(rows, side)) for side in split] for split in FOLDS.split(X)]
        grid = {"C": [1, 20], "gamma": [1 / 8, 2]}
        peer = GridSearchCV(SVC(tol=1e-6), grid, cv=folds, scoring=lambda one, A, b: (one.predict(A) == b).sum())
        peer.fit(X[rows], Y[rows])
        assert (cell.rows, cell.params["C"]) == (len(rows), peer.best_params_["C"])
        np.testing.assert_allclose(cell.svm.outputs(X[rows])[0], peer.decision_function(X[rows]), atol=1e-3)


def test_each_cell_of_a_regression_is_an_svr_on_its_own_standardised_target():
    study = nested_cv(Z, T, epsilon=0.1, **EXACT)
    for cell, rows in cells_of(study, Z):
        mean, sd = T[rows].mean(), T[rows].std()
        peer = SVR(C=cell.params["C"], gamma=0.5 / cell.params["sigma"] ** 2, tol=1e-6)
        expected = mean + sd * peer.fit(Z[rows], (T[rows] - mean) / sd).predict(Z[rows])
        np.testing.assert_allclose(study.model.predict(Z[rows]), expected, atol=1e-2)


@pytest.mark.parametrize(("rows", "target", "options"), [(X, Y, {"sensitivity": 0.8}), (Z, T, {"race": True})])
def test_test_rows_move_no_cell_and_no_choice(rows, target, options):
    test, rng = next(FOLDS.split(rows))[1], np.random.default_rng(0)
    other_rows, other_target = rows.copy(), target.copy()
    other_rows[test[50:]] += 5
    other_target[test] = rng.permutation(target[test])
    first, second = (
        nested_cv(*data, **SMALL | {"outer": FOLDS} | options)._run.fitting.result.folds[0]
        for data in ((rows, target), (other_rows, other_target))
    )
    assert (first.inner_score, first.diagnostics) == (second.inner_score, second.diagnostics)
    np.testing.assert_allclose(first.predicted[:50], second.predicted[:50], rtol=1e-12)


@pytest.mark.parametrize(("metric", "race"), [("accuracy", False), ("roc_auc", False), ("accuracy", True)])
@pytest.mark.slow
def test_the_inner_score_does_not_add_up_the_cells_luck(metric, race):
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(3000, 4)), rng.permutation(3000) % 2
    study = nested_cv(noise, y, learner="local_svm", cell_size=100, outer=2, metric=metric, race=race)
    # Each cell's best of 42 scores about 0.57 on such rows.
    assert np.mean([fold.inner_score for fold in study.folds]) == pytest.approx(0.5, abs=0.035)
    assert study.score.mean == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("race", [False, True])
def test_an_inner_folds_labels_have_no_say_in_the_candidate_that_predicts_it(race, monkeypatch):
    calls, run = [], CellSearch.run
    monkeypatch.setattr(CellSearch, "run", lambda *arguments: calls.append(arguments) or run(*arguments))
    nested_cv(Z[:400], T[:400], **SMALL | {"cell_size": 400, "C": [0.01, 1, 20], "outer": 2, "race": race})
    search, sample, _, workspace = max(calls, key=lambda call: len(call[1]))
    # No fold trains on another's test rows, so those could reach it only through the selection.
    folds = [(np.arange(200), test) for test in np.split(np.arange(200, 400), 5)]
    before = run(search, sample, folds, workspace).out_of_fold
    for place, (_, test) in enumerate(folds):
        y = sample.y.copy()
        y[test] = 100 * (y.mean() - y[test])  # The flattest candidate would now lead.
        after = run(search, replace(sample, y=y), folds, workspace).out_of_fold
        np.testing.assert_array_equal(after[place], before[place])
        assert place > 1 or not np.array_equal(after[4], before[4])


def test_decision_values_are_log_odds_in_every_cell():
    rng = np.random.default_rng(0)
    rows = rng.uniform(-3, 3, size=(6000, 2))
    risk = 1 / (1 + np.exp(-rows[:, 0] - rows[:, 1]))
    y = (rng.random(6000) < risk).astype(int)
    study = nested_cv(rows[:3000], y[:3000], **SMALL | {"cell_size": 400, "metric": "roc_auc", "probability": True})
    stated = study.model.predict_proba(rows[3000:])[:, 1]
    for fifth in np.split(np.argsort(stated), 5):
        assert stated[fifth].mean() == pytest.approx(risk[3000:][fifth].mean(), abs=0.05)
    best = roc_auc_score(y[3000:], risk[3000:])
    assert roc_auc_score(y[3000:], study.model.decision_function(rows[3000:])) > best - 0.025


def test_cells_may_lack_classes():
    rows, y = make_blobs(900, centers=[[0, 0], [2, 0], [30, 0], [0, 30], [2, 30]], random_state=0)
    y[np.flatnonzero(y == 0)[:1]] = 2  # Alone in its cell.
    study = nested_cv(rows, y, metric="balanced_accuracy", class_weight="balanced", probability=True, **SMALL)
    assert {tuple(cell.codes) for cell in study.model.predictor.cells} >= {(), (0, 1), (3, 4)}
    assert study.model.predict([[-2, 0], [4, 0], [30, 0], [-2, 30], [4, 30]]).tolist() == [0, 1, 2, 3, 4]
    np.testing.assert_allclose(study.model.predict_proba(rows).sum(axis=1), 1)


def awkward(kind):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(6000, 3))
    return {
        "plain": rows,
        "far from 0": rows + 1e9,
        "heavy tails": rng.standard_cauchy(size=(6000, 3)) ** 3,
        "sparse": sparse.csr_matrix(np.where(rows > 0, rows, 0) + [0, 0, 1e-3] * rows),
    }[kind]


@pytest.mark.parametrize("size", [50, 1000])
@pytest.mark.parametrize("kind", ["plain", "far from 0", "heavy tails", "sparse"])
def test_every_row_is_in_one_cell_of_about_the_size_and_is_sent_there_again(kind, size):
    partition, cells = Partition.fit(rows := awkward(kind), size, seed=0)
    assert sorted(np.concatenate(cells)) == list(range(6000))
    assert 0.1 * size <= min(map(len, cells)) <= max(map(len, cells)) <= 1.5 * size
    assert {at: own.tolist() for at, own in partition.divide(rows).items()} == dict(enumerate(map(list, cells)))
    assert partition.fits(len(cells), 3)


def test_equal_rows_make_a_constant_cell():
    rows, y = make_moons(2000, noise=0.1, random_state=0)
    rows[400:], y[400:] = 10, np.arange(1600) % 4 > 0
    study = nested_cv(rows, y, **SMALL)
    assert (study.model.predict([[10, 10]]).tolist(), study.model.facts["cell_rows"][-1]) == ([1], 5 * 200)
    assert np.mean(study.model.predict(rows[:400]) == y[:400]) > 0.95


def test_rows_without_weight_are_as_good_as_absent():
    weights, options = (np.arange(900) < 600).astype(float), SMALL | {"inner": FOLDS}
    spoilt = np.where(weights[:, None] > 0, X, 7 * X), np.where(weights > 0, Y, 1 - Y)
    first, second = (nested_cv(*data, sample_weight=weights, **options).model for data in ((X, Y), spoilt))
    np.testing.assert_array_equal(first.decision_function(X), second.decision_function(X))


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"groups": np.arange(900) // 5, "permutations": 1}, {"learning_curve": True}])
def test_threads_change_nothing(options):
    one, three = (nested_cv(X, Y, n_jobs=count, **SMALL, **options) for count in (1, 3))
    assert one.to_frame("predictions").equals(three.to_frame("predictions"))
    assert one.score.low > 0.6


@pytest.mark.parametrize(
    ("rows", "target", "options"),
    [
        (X, Y, {"probability": True}),
        (Z, T, {}),
        (sparse.csr_matrix(X), Y, {"preprocess": "none"}),
        (X[:90], Y[:90], {}),
    ],
)
def test_a_saved_model_predicts_the_same(rows, target, options, tmp_path):
    model = nested_cv(rows, target, **SMALL | options).model
    loaded = load_model(save_model(model, tmp_path / "model"))
    for name in [name for name in ("predict", "decision_function", "predict_proba") if hasattr(model, name)]:
        np.testing.assert_array_equal(getattr(loaded, name)(rows), getattr(model, name)(rows))


@pytest.mark.slow
def test_a_saved_model_opens_in_a_process_that_has_fitted_nothing(tmp_path):
    folder = save_model(nested_cv(X, Y, **SMALL).model, tmp_path / "model")
    script = "import sys; from pipeline import load_model; print(load_model(sys.argv[1]).learner)"
    assert subprocess.check_output([sys.executable, "-c", script, folder], text=True).strip() == "local_svm"


def test_a_cell_that_is_one_group_is_tuned_on_folds_of_its_own_and_the_run_says_so():
    rng, sites = np.random.default_rng(0), np.arange(900) // 150
    rows = np.column_stack([rng.normal(size=900), 50 * np.eye(6)[sites]])
    study = nested_cv(rows, rows[:, 0] > 0, groups=sites, preprocess="none", **SMALL | {"cell_size": 150})
    assert np.mean(study.model.predict(rows) == (rows[:, 0] > 0)) > 0.95
    assert (study.model.facts["constant_cells"], study.model.facts["cells_with_own_folds"]) == (0, 6)
    assert any("6 of the final model's 6 cells" in warning for warning in study.warnings)
    assert study._run.fitting.result.search.best.mean_score < 0.65  # Rows of one site do not vouch for each other.


def test_a_model_that_has_lost_a_cell_is_refused(tmp_path):
    path = save_model(nested_cv(X, Y, **SMALL).model, tmp_path / "model") / "model.json"
    content = json.loads(path.read_text())
    path.write_text(json.dumps(content | {"cells": content["cells"][:-1]}))
    with pytest.raises(UserError, match="damaged"):
        load_model(path.parent)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (X, {"select": [2, 3]}, "cannot search a list in select"),
        (X, {"select": 2}, "select= would see the labels"),
        (X, {"relevance": True}, "relevance= would see the labels"),
        (X, {"cell_size": 10}, "cell_size= must be a whole number of at least 50"),
        (X, {"learner": "svm"}, "cell_size=.* belongs to learner='local_svm'"),
        (["ab", "ba"] * 450, {"kernel": "spectrum"}, "cannot take strings"),
    ],
)
def test_what_cells_cannot_do_is_refused_by_name(rows, options, message):
    with pytest.raises(UserError, match=message):
        nested_cv(rows, Y, **SMALL | options)
