"""The ensemble from the command line, and the preset that means it."""

import re

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import yaml

from pipeline import KernelSearchCV, UserError, load_model, read_data
from pipeline.selection import nested
from tests.quick import nested_cv

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FILE = ("dataset=file", "dataset.path=rows.csv", "cv.outer=3")
SMALL = (*FILE, "learner=ensemble", "search.C=[0.5,8]")


@pytest.fixture
def rows(command):
    rng, y = np.random.default_rng(0), np.arange(90) % 2
    table = pd.DataFrame(rng.normal(size=(90, 4)).round(3), columns=list("abcd"))
    table["a"] += 2 * y
    table["ward"] = rng.choice(["north", "south", "west"], 90)
    table.loc[::11, "b"] = np.nan
    table.assign(outcome=np.where(y, "ill", "well")).to_csv("rows.csv", index=False)
    return table


@pytest.mark.slow
def test_the_preset_means_the_ensemble_everywhere_and_gives_way_to_what_is_typed(command, rows):
    done = command("-m", *FILE, "preset=none,accurate")
    assert [result["learner"] for result in done.results] == ["svm", "ensemble"]
    assert "learner=ensemble" not in done.stdout  # As if both had it.
    assert re.search(r"#1 [^|]*(preset=accurate|ensemble)", (done.sweeps[0] / "report.md").read_text())
    study = nested_cv(read_data("rows.csv"), preset="accurate", outer=3)
    pd.testing.assert_frame_equal(study.model.members, load_model(done.folders[1]).members, check_like=True)
    assert command("reproduce", study.save("outputs")).status == 0

    typed = load_model(command(*FILE, "preset=accurate", "kernel=linear").folders[-1])
    search = KernelSearchCV("linear", preset="accurate").fit(rows, np.arange(90) % 2)
    assert set(typed.members["kernel"]) == set(search.model_.members["kernel"]) == {"linear"}


@pytest.mark.slow
@pytest.mark.parametrize("target", ["outcome", "a"])
def test_a_study_is_reported_tested_and_served(command, rows, target):
    table = pd.read_csv("rows.csv")
    table[:60].to_csv("rows.csv", index=False)
    table[60:].to_csv("test.csv", index=False)
    done = command(*SMALL, f"dataset.target={target}", "dataset.test_path=test.csv", "report.importance=true")
    (sweep,), (folder,), (result,) = done.sweeps, done.folders, done.results
    assert (done.status, "could not be drawn" in done.stderr, (folder / "importance.csv").exists()) == (0, False, True)
    assert "had been chosen without it" in (sweep / "report.md").read_text(encoding="utf-8")
    assert result["final"]["n_support"] == (model := load_model(folder)).n_support <= 60

    new = table[60:].drop(columns=target)
    assert command("predict", sweep, "test.csv", "-o", "out.csv").status == 0
    for found in (pd.read_csv("out.csv"), mlflow.pyfunc.load_model(str(folder / "model")).predict(new)):
        assert found["prediction"].tolist() == pytest.approx(model.predict(new).tolist())


@pytest.mark.slow
def test_an_interrupted_study_resumes_to_the_same(command, rows, outcomes, monkeypatch):
    (whole,), tested_fold, fitted = command(*SMALL, "n_jobs=1").sweeps, nested.tested_fold, []

    def failing(design, workspace, number, searched):
        fitted.append(number)
        if len(fitted) == 3:
            raise UserError("The last fold fails once.")
        return tested_fold(design, workspace, number, searched)

    monkeypatch.setattr(nested, "tested_fold", failing)
    stopped = command(*SMALL, "n_jobs=1").sweeps[-1]
    assert (command("resume", stopped).status, fitted) == (0, [0, 1, 2, 2])
    assert outcomes(stopped) == outcomes(whole)


@pytest.mark.slow
def test_it_is_the_same_on_a_cluster(command, rows, outcomes):
    distributed, here = pytest.importorskip("distributed"), command(*SMALL).sweeps[-1]
    with distributed.LocalCluster(1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        there = command(*SMALL, f"cluster.scheduler={cluster.scheduler_address}").sweeps[-1]
    assert outcomes(there) == outcomes(here)


@pytest.mark.slow
def test_a_stored_run_of_the_earlier_preset_is_still_an_svm(command, rows):
    earlier = "kernel=rbf_or_laplace", "preprocess.scale=[standard,quantile]", "preprocess.relevance=[false,true]"
    (folder,) = command(*FILE, *earlier, "search.C=1").folders
    config = yaml.safe_load((folder / "config.yaml").read_text())
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"preset": "accurate"}))
    done = command("reproduce", folder)
    assert (done.status, {result["learner"] for result in done.results}) == (0, {"svm"})
    assert "Reproduced: the data, folds, selections" in done.stdout
