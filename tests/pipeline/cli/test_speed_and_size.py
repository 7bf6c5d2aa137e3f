"""preset=fast and local SVMs through the command line, and slips that are refused at once."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import make_moons

from pipeline.config import BACKENDS, OPTIONS
from pipeline.results.run_folder import CheckpointFiles
from pipeline.tasks import tasks
from solvers import cvxpy

LOCAL = ("dataset=file", "dataset.path=moons.csv", "learner.cell_size=100", "kernel.scale=[0.5,1]", "search.C=[1,30]")


@pytest.fixture
def moons(command):
    X, y = make_moons(600, noise=0.25, random_state=0)
    pd.DataFrame(X, columns=["a", "b"]).assign(label=y).to_csv("moons.csv", index=False)


@pytest.mark.plots
@pytest.mark.slow
def test_a_fast_study_marks_what_it_dropped_and_says_what_it_did(command, monkeypatch):
    monkeypatch.setattr("pipeline.selection.grid.WHOLE_TABLE_SECONDS", 0)
    done = command("dataset=moons", "preset=fast")
    (folder,), (result,) = done.folders, done.results
    final = pd.read_csv(folder / "search.csv").query("selection == 'final'")
    dropped, scores = final.dropped_after.notna(), final.filter(regex=r"score_\d").notna().sum(axis=1)
    assert (final.mean_score.isna() == dropped).all()
    assert (scores == final.dropped_after.fillna(5)).all()
    view = json.loads((folder / "plots/search.json").read_text())
    assert sorted(folds for *_, folds in view["dropped"]) == sorted(final.dropped_after[dropped])
    assert (len(view["cells"]) + dropped.sum(), result["warnings"]) == (42, [])
    assert "dropped after so many folds" in (folder / "plots/search.svg").read_text()
    report = (folder.parent / "report.md").read_text()
    for words in ("4 inner folds selected", "The inner folds were the other outer folds", "(racing)"):
        assert words in report
    assert command("reproduce", folder).status == 0


@pytest.mark.plots
@pytest.mark.slow
def test_local_svms_go_through_the_whole_pipeline(command, moons):
    done = command("-m", "learner=local_svm,svm", *LOCAL, "model.sensitivity=0.9", "report.importance=true")
    (folder, _), (local, exact) = done.folders, done.results
    assert local["score"]["mean"] == pytest.approx(exact["score"]["mean"], abs=0.05)
    assert not [warning for warning in local["warnings"] if "could not be drawn" in warning]
    cells = pd.read_csv(folder / "cells.csv")
    assert (len(cells), cells.rows.sum()) == (local["final"]["cells"], 600)
    report = (folder.parent / "report.md").read_text()
    assert f"not one SVM. The rows are divided into {len(cells)} cells" in report
    assert "k-means divided each training set into cells of about 100 examples" in report
    assert done.client.get_run(local["mlflow_run_id"]).data.metrics["cells"] == len(cells)
    assert command("predict", folder, "moons.csv", "-o", "new.csv").status == 0
    assert (pd.read_csv("new.csv").prediction == pd.read_csv("moons.csv").label).mean() > 0.85
    assert command("evaluate", folder, "moons.csv", "-o", "again", "dataset.test_overlap=keep").status == 0
    assert command("reproduce", folder).status == 0


@pytest.mark.slow
def test_local_svms_of_two_solvers_are_compared(command, moons):
    done = command("-m", "learner=local_svm", "solver=smo,osqp", *LOCAL, "cv.outer=2", "cv.inner=2")
    assert "How far the solvers agree" in (done.sweeps[0] / "report.md").read_text()


@pytest.mark.parametrize("study", [("dataset=moons", "preset=fast", "cv.repeats=2"), ("learner=local_svm", *LOCAL)])
@pytest.mark.slow
def test_an_interrupted_study_ends_as_a_whole_one_does(study, command, moons, outcomes, monkeypatch):
    study, save = (*study, "report.permutations=1", "n_jobs=1"), CheckpointFiles.save

    def fail(self, name, content):
        if name not in ("final", "fold-0", "fold-1"):
            raise RuntimeError("Cut off")
        save(self, name, content)

    with monkeypatch.context() as patch:
        patch.setattr(CheckpointFiles, "save", fail)
        (broken,) = command(*study).sweeps
    assert len(list(broken.glob("*/checkpoints/fold-*"))) == 2
    assert command("resume", broken).status == 0
    assert outcomes(broken) == outcomes(command(*study).sweeps[-1])


def test_what_cannot_finish_leaves_no_run_behind(command):
    done = command(f"report.permutations={10**12}")
    assert (done.status, done.sweeps, "raise max_days" in done.stderr) == (2, [], True)


def test_folds_in_time_order_cannot_be_shared(command):
    done = command("cv.share_folds=true", "cv.scheme=time")
    assert (done.status, "Set cv.share_folds=false" in done.stderr) == (2, True)


@pytest.mark.slow
def test_a_slip_is_refused_before_the_heavy_imports(tmp_path):
    slips = ["serach.C=1", "kernel=rfb", "search.metric=acuracy", "search.C=-1", "cv.outer=1", "solver.tol=5"]
    slips += ["preprocess.scale=[standard,foo]", "kernel.scale=0", "model.threshold=2", "n_jobs=0", "seed=x"]
    script = (
        "import sys; from pipeline.cli.main import run; statuses = {run([slip]) for slip in sys.argv[1:]}; "
        "print(statuses, {'sklearn', 'numba'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script, *slips], capture_output=True, text=True, cwd=tmp_path)
    assert (done.stdout.strip(), list(Path(tmp_path).iterdir())) == ("{2} set()", [])


def test_the_early_check_knows_only_names_that_exist():
    assert set(OPTIONS["search.metric"].choices) <= {name for task in tasks().values() for name in task.metrics}
    assert set(OPTIONS["dataset.task"].choices) <= tasks().keys()
    assert list(BACKENDS) == list(cvxpy.BACKENDS)
