"""What the summary, the report, the plots and MLflow say of an ensemble."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from pipeline import load_model
from pipeline.results.offer import is_promising

SMALL = "cv.outer=3", "search.C=[1,16]"


def read(done):
    return (done.sweeps[0] / "report.md").read_text().replace("\\", "")


def part(report, heading):
    return re.split(r"\n#+ ", report.partition(f"# {heading}")[2])[0]


@pytest.mark.slow
def test_every_view_lists_the_members_of_the_saved_model(command):
    done = command("dataset=iris", "learner=ensemble", *SMALL)
    (folder,), report = done.folders, read(done)
    model = load_model(folder / "model")
    members, section = model.members, part(report, "The final model\n")
    assert len(members) > 1
    assert re.search(rf"{len(members)} members +{model.n_support} ", done.stdout)
    assert f"a weighted mean of {len(members)} kernel machines" in section
    assert f"keeps {model.n_support} of the 150 rows" in section
    rows = [line.strip("| ").split(" | ") for line in section.splitlines() if re.match(r"\| \d", line)]
    np.testing.assert_allclose([float(row[0][:-1]) / 100 for row in rows], members["weight"], atol=5e-4)
    assert [row[3] for row in rows] == list(members["view"])
    assert [row[1] == "SVM" for row in rows] == list(members["loss"] == "hinge")

    boundary = json.loads((folder / "plots" / "boundary.json").read_text())
    assert boundary["boundaries"]
    assert not boundary["margins"]
    assert f"{model.n_support} of 150 rows are support vectors." in boundary["remarks"]
    assert not (folder / "plots" / "search.png").exists()
    assert "The inner search" not in report

    (run,) = (one.data for one in done.runs if "score" in one.data.metrics)
    assert (run.metrics["n_members"], run.metrics["n_support"]) == (len(members), model.n_support)
    assert [line.split()[0] for line in run.tags["members"].splitlines()] == [row[0] for row in rows]


@pytest.mark.slow
@pytest.mark.parametrize("data", ["dataset=moons", "dataset=diabetes"])
def test_the_methods_give_the_ensembles_grid_and_not_the_criterion_of_a_grid_search(command, data):
    methods = part(read(command(data, "learner=ensemble", *SMALL)), "Methods")
    assert "selected the members and their weights, with C from {1, 16} and these kernels (RBF: " in methods
    assert "median heuristic" in methods
    assert re.search(r"all [\d,]+ fits reached it", methods)
    assert not re.search("nothing to tune|ε from|pooled decision values", methods)


@pytest.mark.slow
def test_beside_an_svm_the_ensembles_own_defaults_are_no_part_of_a_name(command):
    done = command("-m", "dataset=iris", "learner=svm,ensemble", *SMALL)
    report = read(done)
    assert "(RBF SVM; kernel ensemble)" in report
    assert "For the SVMs they selected C from" in report
    assert "For the kernel ensemble they selected the members" in report
    assert report.count("The KKT violation decides convergence") == 1
    assert "its own settings" not in done.stdout + report


def table(rows=240, noise=0.7, task="classification"):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 4))
    y = X[:, 0] + noise * random.normal(size=rows)
    pd.DataFrame(X).add_prefix("x").assign(y=y if task == "regression" else y > 0).to_csv("rows.csv", index=False)
    return "dataset=file", "dataset.path=rows.csv", f"dataset.task={task}", *SMALL


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "settings", "offered"),
    [
        ({}, [], True),
        ({"task": "regression"}, [], True),
        ({"task": "regression"}, ["search.metric=r2"], True),
        ({"task": "regression", "noise": 2}, [], False),
        ({"noise": 100}, [], False),
        ({"rows": 100}, [], False),
        ({}, ["kernel=linear"], False),
        ({}, ["-m", "learner=svm,kernel_ridge"], False),
    ],
)
def test_a_plain_svm_that_learned_something_from_a_table_offers_the_ensemble(command, data, settings, offered):
    done = command(*settings, *table(**data))
    assert done.status == 0
    assert ("learner=ensemble" in done.stdout) == offered


def test_a_score_that_is_nearly_perfect_brings_no_offer():
    assert [is_promising(error, 0.4) for error in (0, 0.005, 0.05)] == [False, False, True]
