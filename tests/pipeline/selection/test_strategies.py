"""No selection strategy learns from the rows that it is judged on."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_friedman1, make_moons
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pipeline.config import Config
from pipeline.data.layout import Layout
from pipeline.data.sample import NO_CLASSES, Numbers, Sample
from pipeline.selection.design import Design
from pipeline.selection.executor import Executor
from pipeline.selection.grid import strategy_of
from pipeline.selection.resampling import Resampling
from pipeline.selection.search import Search
from pipeline.support.workspace import Workspace
from pipeline.sweeps.builder import build_search
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = make_moons(400, noise=0.35, random_state=0)
Z, T = make_friedman1(400, 5, noise=0.5, random_state=0)
FOLDS = KFold(4, shuffle=True, random_state=0)
CELLS = {"learner.name": "local_svm", "learner.cell_size": 100}
EACH_STRATEGY = pytest.mark.parametrize("strategy", [{}, CELLS], ids=["grid", "cells"])


def svc(**params):
    return make_pipeline(StandardScaler(), SVC(tol=1e-6, **params))


def refitted(rows, y, settings):
    """The model of all rows, and the out-of-fold outputs as they are offered."""
    sample = Sample(rows, y, np.arange(2), layout=Layout([f"x{at}" for at in range(rows.shape[1])]))
    if y.dtype == float:
        sample = replace(sample, classes=NO_CLASSES, target=Numbers())
        settings = settings | {"search.metric": "rmse", "search.epsilon": 0.1}
    design = Design.flat(sample, build_search(Config().changed(settings)), Resampling(inner=FOLDS))
    strategy = strategy_of(design.search)
    with Executor(design, 1) as executor:
        (searched,) = strategy.search(executor, [None], lambda: None)
    return strategy.refit(design, Workspace(), searched)


def by_row(folds):
    """Every row has exactly one."""
    rows, outputs = zip(*((fold.split.test, fold.outputs) for fold in folds), strict=True)
    rows = np.concatenate(rows)
    assert sorted(rows) == list(range(400))
    return np.hstack(outputs)[:, np.argsort(rows)]


def test_the_grids_outputs_are_those_of_cross_val_predict():
    _, folds = refitted(X, Y, {"search.C": 2, "kernel.sigma": 1, "solver.tol": 1e-6})
    expected = cross_val_predict(svc(C=2, gamma=0.5), X, Y, cv=FOLDS, method="decision_function")
    np.testing.assert_allclose(by_row(folds)[0], expected, atol=1e-4)


def test_the_grid_fits_nothing_for_outputs_that_nobody_reads(monkeypatch):
    fitted, fit = [], Search.fit
    monkeypatch.setattr(Search, "fit", lambda search, rows, *rest: fitted.append(len(rows)) or fit(search, rows, *rest))
    nested_cv(X, Y, C=1, kernel="linear", outer=2)
    assert sorted(fitted) == [200, 200, 400]


@EACH_STRATEGY
def test_a_model_that_learns_noise_by_heart_knows_nothing_out_of_fold(strategy):
    noise = np.random.default_rng(0).permutation(Y)
    model, folds = refitted(Z, noise, strategy | {"search.C": 100, "kernel.scale": [0.1, 0.2]})
    assert np.mean(model.predictor.predictions(by_row(folds)) == noise) == pytest.approx(0.5, abs=0.07)
    model, folds = refitted(Z, noise.astype(float), strategy | {"search.C": 100, "kernel.scale": [0.1, 0.2]})
    assert np.corrcoef(model.predictor.outputs(model.steps.transform(Z))[0], noise)[0, 1] > 0.99
    assert np.corrcoef(by_row(folds)[0], noise)[0, 1] < 0.12


@EACH_STRATEGY
def test_a_folds_targets_do_not_reach_its_outputs(strategy):
    settings, (train, test) = strategy | {"search.C": 4, "kernel.scale": 1}, next(FOLDS.split(Z))
    before, after = (by_row(refitted(Z, y, settings)[1]) for y in (T, T + 50 * np.isin(range(400), test)))
    np.testing.assert_array_equal(after[:, test], before[:, test])
    assert (after[:, train] != before[:, train]).all()


@pytest.mark.parametrize("fast", [{}, {"race": True, "share_folds": True}], ids=["plain", "fast"])
@pytest.mark.parametrize("strategy", [{}, {"learner": "local_svm", "cell_size": 100}], ids=["grid", "cells"])
@pytest.mark.parametrize(("rows", "y", "options"), [(X, Y, {"sensitivity": 0.8}), (Z, T, {})], ids=["class", "number"])
def test_an_outer_folds_test_rows_change_nothing_of_its_selection(rows, y, options, strategy, fast):
    test, other_rows, other_y = next(FOLDS.split(rows))[1], rows.copy(), y.copy()
    other_rows[test[50:]] += 5
    other_y[test] = np.random.default_rng(0).permutation(y[test])
    options = options | strategy | fast | {"C": [0.1, 1, 20], "scale": [0.5, 2], "outer": FOLDS}
    first, second = (nested_cv(*data, **options).folds for data in ((rows, y), (other_rows, other_y)))
    assert (first[0].params, first[0].inner_score) == (
        second[0].params,
        pytest.approx(second[0].inner_score, abs=1e-12),
    )
    np.testing.assert_allclose(first[0].predicted[:50], second[0].predicted[:50], rtol=1e-12)
    assert first[1].inner_score != second[1].inner_score
