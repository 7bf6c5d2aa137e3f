"""The same study, written or kept in another way, is the same study."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.datasets import load_iris

from pipeline import UserError, load_study, read_data
from pipeline.kernels import RBF
from tests.quick import nested_cv

X, Y = load_iris(return_X_y=True)
QUICK = {"outer": 3, "inner": 2, "progress": False}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def summary(command, *studies):
    assert command("report", *(study.save("saved").parent for study in studies), "-o", "both").status == 0
    return pd.read_csv("both/summary.csv")


@pytest.mark.slow
def test_seeds_are_pooled_however_their_grids_are_written(command):
    first = nested_cv(X, Y, C=[2, 1], scale=1, **QUICK)
    second = nested_cv(X, Y, C=np.array([1.0, 2.0]), kernel=RBF(scale=[1.0]), random_state=1, **QUICK)
    assert set(summary(command, first, second)["name"]) == {"RBF"}
    assert "2 seeds pooled" in Path("both/report.md").read_text()


@pytest.mark.slow
def test_but_not_if_a_default_grid_has_changed_between_them(command, monkeypatch):
    first = nested_cv(X, Y, C=1, kernel="auto", **QUICK)
    monkeypatch.setattr(RBF, "automatic", False)
    summary(command, first, nested_cv(X, Y, C=1, kernel="auto", random_state=1, **QUICK))
    assert "seeds pooled" not in Path("both/report.md").read_text()


@pytest.mark.parametrize("grid", [np.array([1.0, 2.0]), range(1, 3)])
def test_a_learners_grid_may_be_an_array_or_a_range(grid):
    ours, listed = (nested_cv(X, Y, learner="logistic", params={"C": one}, **QUICK) for one in (grid, [1, 2]))
    assert ours.score == listed.score


def test_a_cell_size_of_null_is_stored_as_the_size_that_it_meant(command):
    done = command("dataset=iris", "learner=local_svm", "learner.cell_size=null", "search.C=1", "cv.outer=2")
    assert done.status == 0
    assert yaml.safe_load((done.folders[0] / "config.yaml").read_text())["learner"]["cell_size"] == 2000


@pytest.mark.usefixtures("blank_plots")
def test_a_loaded_study_outlasts_its_copy(tmp_path):
    study = nested_cv(X, Y, C=1, kernel="linear", **QUICK)
    loaded = load_study(study.save(tmp_path / "first"))
    loaded.save(tmp_path / "copy")
    shutil.rmtree(tmp_path / "copy")
    np.testing.assert_array_equal(loaded.model.predict(X), study.model.predict(X))


def test_built_in_rows_can_be_evaluated():
    data = read_data(kind="iris")
    study = nested_cv(data.X[::2], data.y[::2], C=1, kernel="linear", **QUICK)
    assert study.evaluate(data, test_overlap="keep").score.mean == pytest.approx(study.model.score(data.X, data.y))


def test_what_cannot_be_set_is_refused_before_any_fit(command):
    done = command("default_grids={rbf:{scale:[7]}}")
    assert (done.status, "A run sets default_grids for itself" in done.stderr) == (2, True)
    with pytest.raises(UserError, match="name= takes a string"):
        nested_cv(X, Y, name=3)
    with pytest.raises(TypeError, match="keywords"):
        nested_cv(X, Y, keywords=3)
