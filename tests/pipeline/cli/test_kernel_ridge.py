"""Kernel ridge from the command line, and the accounts that learners give of themselves."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from pipeline import load_model

SMALL = ["cv.outer=2", "cv.inner=2", "search.C=[1,8]", "kernel.scale=[1,2]"]


def methods(sweep):
    return (sweep / "report.md").read_text(encoding="utf-8").split("## Methods")[1].split("###")[0]


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["iris", "sinc"])
def test_its_report_speaks_of_no_support_vectors_and_its_model_predicts(command, dataset):
    done = command("learner=kernel_ridge", f"dataset={dataset}", "report.importance=true", *SMALL)
    (sweep,), (folder,), (result,) = done.sweeps, done.folders, done.results
    report = (sweep / "report.md").read_text(encoding="utf-8")
    assert not re.search(r"SVs|[Ss]upport vector|KKT|duality|\bsmo\b|ε", report + done.stdout)
    assert "Worst residual" in report
    assert f"to a residual of at most 0.0001; all {result['fits']} fits reached it" in methods(sweep)
    assert 0 < result["final"]["residual"] <= result["worst"]["residual"] < 1e-9
    (view,) = (json.loads(path.read_text()) for path in folder.glob("plots/*.json") if path.stem != "search")
    assert view["support"] is None
    assert not view.get("margins")

    model = load_model(folder)
    rows = pd.DataFrame(np.linspace(model.profile.low, model.profile.high, 5), columns=model.layout.features)
    rows.to_csv("new.csv", index=False)
    assert command("predict", sweep, "new.csv", "-o", "out.csv").status == 0
    assert pd.read_csv("out.csv")["prediction"].tolist() == pytest.approx(model.predict(rows).tolist())


@pytest.mark.slow
def test_beside_the_svm_it_runs_once_whatever_the_solvers(command):
    done = command("-m", "learner=svm,kernel_ridge", "solver=smo,osqp", "dataset=iris", *SMALL)
    found = [(result["learner"], result["solver"]) for result in done.results]
    assert found == [("svm", "smo"), ("svm", "osqp"), ("kernel_ridge", None)]
    text = methods(done.sweeps[0])
    assert "For the SVMs, classes were separated one against one." in text
    assert "For the kernel ridge models, classes were fitted one against the rest" in text


@pytest.mark.slow
def test_a_run_that_stored_no_account_reads_the_same(command):
    done = command("-m", "learner=svm,local_svm", "dataset=iris", "search.criterion=smooth", *SMALL)
    (sweep,) = done.sweeps
    before = (sweep / "report.md").read_text(encoding="utf-8")
    assert "tuned by the Brier score" in before
    for folder, result in zip(done.folders, done.results, strict=True):
        del result["account"], result["worst"]
        (folder / "result.json").write_text(json.dumps(result))
    (sweep / "report.md").unlink()
    assert command("report", sweep).status == 0
    assert (sweep / "report.md").read_text(encoding="utf-8") == before


@pytest.mark.slow
def test_it_is_the_same_on_a_cluster_and_when_it_is_reproduced(command, outcomes):
    study = ["learner=kernel_ridge", "kernel=manhattan", "dataset=iris", "model.probability=true", *SMALL]
    here = command(*study).sweeps[-1]
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None) as cluster:
        there = command(*study, f"cluster.scheduler={cluster.scheduler_address}").sweeps[-1]
    assert outcomes(there) == outcomes(here)
    assert "Reproduced: the data, folds, selections" in command("reproduce", here).stdout
