"""A selection strategy is one module and one config file, and no strategy learns from the rows that it is judged on."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_friedman1, make_moons
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from pipeline import nested_cv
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

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = make_moons(400, noise=0.35, random_state=0)
Z, T = make_friedman1(400, 5, noise=0.5, random_state=0)
FOLDS = KFold(4, shuffle=True, random_state=0)
CELLS = {"learner.name": "local_svm", "learner.cell_size": 100}
EACH_STRATEGY = pytest.mark.parametrize("strategy", [{}, CELLS], ids=["grid", "cells"])

BEST_THREE = """
from dataclasses import dataclass, replace
import numpy as np
from pipeline.learners.predictor import Predictor
from pipeline.learners.svm import SVM, SupportVectors
from pipeline.selection.grid import Grid
from pipeline.steps.chain import Stored

@dataclass(frozen=True, eq=False)
class Average(Predictor):
    members: list
    name = "average"
    def outputs(self, features):
        return np.mean([one.outputs(features) for one in self.members], axis=0)
    def predictions(self, outputs):
        return self.members[0].predictions(outputs)
    def class_decisions(self, outputs):
        return self.members[0].class_decisions(outputs)
    def pair_decisions(self, outputs):
        return outputs
    def stored(self):
        parts = [one.stored() for one in self.members]
        arrays = {f"{at}{name}": array for at, part in enumerate(parts) for name, array in part.arrays.items()}
        return Stored({"members": [part.description for part in parts]}, arrays)
    @classmethod
    def from_stored(cls, stored, *rest):
        arrays = lambda at: {name[1:]: array for name, array in stored.arrays.items() if name[0] == str(at)}
        parts = [Stored(one, arrays(at)) for at, one in enumerate(stored.description["members"])]
        return cls([SupportVectors.from_stored(part, *rest) for part in parts])

class BestThree(Grid, SVM):
    name, title = "best_three", "the average of three SVMs"
    def train(self, search, table, workspace, sample):
        models = [search.fit(sample, line.candidate, workspace) for line in sorted(table.lines, key=table.gain)[-3:]]
        return replace(models[-1], predictor=Average([model.predictor for model in models]))
    @classmethod
    def account(cls, *about):
        return replace(super().account(*about), method=cls.title, plural=False)
"""

USE = """
from pathlib import Path
import pandas as pd
import pipeline.strategies
pipeline.strategies.__path__.append("strategies")
from pipeline import nested_cv
from pipeline.cli.main import run

words = "--config-dir . learner=best_three dataset=file dataset.path=rows.csv search.C=[0.25,2] kernel.sigma=[0.5,1,4]"
assert run([*words.split(), *"search.metric=roc_auc model.sensitivity=0.9 cv.outer=3 solver.tol=1e-6".split()]) == 0
assert run(["predict", str(next(Path().glob("outputs/sweeps/*"))), "rows.csv", "-o", "command.csv"]) == 0

rows = pd.read_csv("rows.csv")
options = dict(C=[0.25, 2], sigma=[0.5, 1, 4], metric="roc_auc", sensitivity=0.9, outer=3, tol=1e-6)
model = nested_cv(rows.drop(columns="y"), rows.y, learner="best_three", **options).model
pd.DataFrame({"risk": model.predict_proba(rows)[:, 1], "label": model.predict(rows)}).to_csv("python.csv")
"""


class Averaged(ClassifierMixin, BaseEstimator):
    def __init__(self, points=()):
        self.points = points

    def fit(self, X, y):
        self.classes_, self.members_ = np.unique(y), [svc().set_params(**one).fit(X, y) for one in self.points]
        return self

    def decision_function(self, X):
        return np.mean([one.decision_function(X) for one in self.members_], axis=0)

    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


def svc(**params):
    return make_pipeline(StandardScaler(), SVC(tol=1e-6, **params))


@pytest.mark.slow
def test_a_new_strategy_is_calibrated_saved_and_reported(tmp_path):
    for name, text in {"strategies/best_three.py": BEST_THREE, "learner/best_three.yaml": "name: best_three"}.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    pd.DataFrame(X).add_prefix("x").assign(y=Y).to_csv(tmp_path / "rows.csv", index=False)
    subprocess.run([sys.executable, "-c", USE], cwd=tmp_path, check=True)

    inner = StratifiedKFold(5, shuffle=True, random_state=0)
    grid = {"svc__C": [0.25, 2], "svc__gamma": [2, 1 / 2, 1 / 32]}
    found = GridSearchCV(svc(), grid, cv=inner, scoring="roc_auc").fit(X, Y).cv_results_
    best = [found["params"][at] for at in np.argsort(found["mean_test_score"])[-3:]]
    risk = CalibratedClassifierCV(Averaged(best), cv=inner, ensemble=False).fit(X, Y).predict_proba(X)[:, 1]
    (folder,) = tmp_path.glob("outputs/sweeps/*/0-*")
    result = json.loads((folder / "result.json").read_text())
    by_command, in_python = pd.read_csv(tmp_path / "command.csv"), pd.read_csv(tmp_path / "python.csv")
    for risks, labels in ((by_command.probability_1, by_command.prediction), (in_python.risk, in_python.label)):
        np.testing.assert_allclose(risks, risk, atol=1e-4)
        np.testing.assert_array_equal(labels, risks >= result["final"]["threshold"])
    held_out = pd.read_csv(folder / "predictions.csv")
    assert held_out.prediction[held_out.label == 1].mean() == pytest.approx(0.9, abs=0.04)
    assert not [warning for warning in result["warnings"] if "could not be drawn" in warning]
    assert {"search", "boundary", "reliability"} <= {path.stem for path in folder.glob("plots/*.png")}
    assert "The average of three SVMs was evaluated" in (folder.parent / "report.md").read_text()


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
