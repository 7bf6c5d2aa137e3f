"""What a sweep leaves in MLflow: the parent's verdict, the children's names, and models that can be registered."""

import io
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from importlib import metadata
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from mlflow.pyfunc.scoring_server import invocations
from packaging.requirements import Requirement
from sklearn.datasets import load_iris

from pipeline import load_model, save_model
from pipeline.tracking.environment import own_requirement
from pipeline.tracking.store import open_store
from tests.quick import nested_cv

QUICK = ("search.C=[1,8]", "cv.outer=3", "cv.inner=2")
STORED = Path(__file__).parents[2] / "stored/1"


@pytest.mark.slow
def test_the_parent_has_the_verdict_and_the_children_their_part_in_it(command):
    done = command("-m", "dataset=moons", "kernel=linear,rbf", *QUICK)
    summary = pd.read_csv(done.sweeps[0] / "summary.csv").sort_values("run")
    parent, *children = done.runs
    started, _, sweep = done.sweeps[0].name.rpartition("-")
    assert [run.info.run_name for run in done.runs] == [
        f"{sweep} kernel sweep {started}",
        f"{sweep} #0 linear · moons smo",
        f"{sweep} #1 rbf · moons smo",
    ]
    assert [run.data.tags["verdict"] for run in children] == summary.verdict.tolist()
    assert [(run.data.tags["recommended"], run.data.tags["varied"]) for run in children] == [
        ("false", "kernel=linear"),
        ("true", "kernel=rbf"),
    ]
    assert parent.data.metrics["honest_score"] == pytest.approx(summary.honest_score[0])
    assert (parent.data.tags["verdict"], "score" in parent.data.metrics) == ("use #1 RBF", False)
    assert f"Score to publish: {summary.honest_score[0]:.3f}" in parent.data.tags["mlflow.note.content"]

    client = done.client
    client.set_tag(parent.info.run_id, "mlflow.note.content", "My own words.")
    assert command("resume", done.sweeps[0]).status == 0
    assert client.get_run(parent.info.run_id).data.tags["mlflow.note.content"] == "My own words."
    assert len(client.get_metric_history(parent.info.run_id, "honest_score")) == 1
    assert len(client.get_metric_history(children[0].info.run_id, "score")) == 1
    models = {model.source_run_id: model for model in client.search_logged_models([parent.info.experiment_id])}
    for run in children:
        model = models.pop(run.info.run_id)
        scores = {metric.key: metric.value for metric in model.metrics}
        assert (model.status, scores["score"]) == ("READY", run.data.metrics["score"])
        assert model.name == run.info.run_name
    assert not models


@pytest.mark.slow
def test_each_comparison_of_a_sweep_has_its_own_honest_score(command):
    done = command("-m", "dataset=moons,iris", "kernel=linear", "seed=0,1", *QUICK)
    parent, *children = done.runs
    scores = [result["score"]["mean"] for result in done.results]
    assert [parent.data.metrics[f"honest_score/{name}__2_seeds_pooled"] for name in ("moons", "iris")] == pytest.approx(
        [np.mean(scores[:2]), np.mean(scores[2:])]
    )
    assert [run.data.tags["recommended"] for run in children] == ["true", "false"] * 2
    assert children[1].info.run_name.endswith(" #1 moons seed=1 · linear smo")
    assert parent.data.tags["to_publish"] == "several"


@pytest.mark.slow
def test_registered_models_have_versions_and_survive_a_move(command, monkeypatch):
    done = command("-m", "dataset=iris", "kernel=linear,rbf", *QUICK)
    places = [done.folders[0], done.folders[0], done.results[1]["mlflow_run_id"]]
    said = [command("register", place, "my iris").stdout.split("models:/")[1].strip() for place in places]
    assert said == ["my iris/1", "my iris/1", "my iris/2"]
    done.client.set_registered_model_alias("my iris", "best", "2")
    X = load_iris(as_frame=True).data
    X.to_csv("new.csv", index=False)
    expected = [load_model(folder).predict(X).tolist() for folder in done.folders]
    assert expected[0] != expected[1]

    moved = Path("outputs").rename("moved % here").resolve()
    for address, labels in zip(("models:/my iris/1", "models:/my iris@best"), expected, strict=True):
        assert command("predict", address, "new.csv", "-o", "out.csv", "--output-dir", moved).status == 0
        assert pd.read_csv("out.csv").prediction.tolist() == labels
    script = (
        "import mlflow, pandas;"
        "print(mlflow.pyfunc.load_model('models:/my iris/2').predict(pandas.read_csv('new.csv')).prediction.tolist())"
    )
    environment = os.environ | {"MLFLOW_TRACKING_URI": open_store(moved, None).uri}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == f"{expected[1]}\n"


@pytest.mark.slow
def test_what_cannot_be_registered_is_named(command):
    done = command("-m", "dataset=iris", "kernel=linear,rbf", *QUICK)
    for words, cause in (
        ((done.sweeps[0], "name"), "is a sweep of 2 runs"),
        ((done.runs[0].info.run_id, "name"), "parent run never has one"),
        ((done.folders[0], "a/b"), "cannot name a registered model"),
        ((shutil.copytree(done.folders[0], "loose"), "name"), "not a finished run in a sweep's folder"),
    ):
        refused = command("register", *words)
        assert (refused.status, cause in refused.stderr) == (2, True)
    assert not done.client.search_registered_models()
    assert "no model for models:/name/1" in command("predict", "models:/name/1", "x.csv", "-o", "out.csv").stderr


@pytest.mark.slow
def test_a_run_of_the_release_can_be_registered(command, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, "old"))
    with closing(sqlite3.connect("outputs/mlflow.db")) as connection:
        connection.executescript(Path("mlflow.sql").read_text())
    (run,) = Path("outputs/sweeps").glob("*/0-*")
    before = {path: path.read_bytes() for path in run.rglob("*.*")}
    assert command("register", run, "old").status == 0
    assert {path: path.read_bytes() for path in run.rglob("*.*")} == before
    place = open_store(Path("outputs").resolve(), None).client().get_model_version_download_uri("old", "1")
    table = Path("data/table.csv").read_text()
    assert served(place, table, "text/csv") == load_model(run).predict(pd.read_csv("data/table.csv")).tolist()


def served(folder, body, content_type="application/json"):
    """By the function behind MLflow's /invocations."""
    model = mlflow.pyfunc.load_model(str(folder))
    answer = invocations(body.encode(), content_type, model, model.metadata.get_input_schema())
    return [row["prediction"] for row in json.loads(answer.response)["predictions"]]


def test_every_form_of_request_gets_the_same_answer(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(20, 80, 60), "code": pd.Categorical(rng.choice(["007", "1", "x"], 60))})
    y = np.where(X.code == "007", "agent", np.where(X.age > 50, "old", "young"))
    folder = save_model(nested_cv(X, y, C=8, outer=2, inner=2).model, tmp_path)
    new = X[X.code != "x"].astype({"code": str})  # pandas would read these codes as numbers.
    expected = load_model(folder).predict(new).tolist()
    assert set(expected) == set(y)
    assert served(folder, new[["code", "age"]].to_csv(index=False), "text/csv") == expected
    for key, rows in (
        ("dataframe_records", new.to_dict("records")),
        ("dataframe_split", new.to_dict("split")),
        ("instances", new.to_dict("records")),
        ("inputs", new.to_dict("list")),
    ):
        assert served(folder, json.dumps({key: rows})) == expected
    assert mlflow.pyfunc.load_model(str(folder)).predict(new.iloc[0].to_dict()).prediction.tolist() == expected[:1]


def test_a_model_without_column_names_takes_a_matrix_as_json_or_csv():
    folder = STORED / "models/sparse"
    X = np.random.default_rng(0).normal(size=(20, len(load_model(folder).layout.features)))
    expected = load_model(folder).predict(X).tolist()
    assert served(folder, json.dumps({"inputs": X.tolist()})) == expected
    assert served(folder, pd.DataFrame(X).to_csv(index=False), "text/csv") == expected


def test_served_csv_means_what_the_training_file_did(tmp_path):
    X = pd.read_csv(io.StringIO("region\n" + "NA\nEU\nAS\n" * 10), dtype="category", keep_default_na=False)
    model = nested_cv(
        X.assign(dose=np.arange(30) % 4), ["a", "b", "c"] * 10, keep="region", C=8, outer=2, inner=2
    ).model
    body = "id,region,dose\n1,NA,1\n2,EU,NA\n3,AS,\n4,NA,2.5\n"
    assert served(save_model(model, tmp_path), body, "text/csv") == ["a", "b", "c", "a"]


def test_the_requirements_pin_all_that_kernelsweep_needs(small_sweep):
    own, *pins = (next(small_sweep.glob("0-*")) / "model/requirements.txt").read_text().splitlines()
    needed = {one.name for one in map(Requirement, metadata.requires("kernelsweep")) if not one.marker}
    assert set(pins) == {f"{name}=={metadata.version(name)}" for name in needed}
    assert Requirement(own).url


@pytest.mark.parametrize(
    ("origin", "line"),
    [
        ({"url": "file:///wheels/k.whl", "archive_info": {}}, "kernelsweep @ file:///wheels/k.whl"),
        (
            {"url": "https://me:secret@example.org/k.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}},
            "kernelsweep @ git+https://example.org/k.git@abc",
        ),
        (None, "# Also install kernelsweep, from where you got it."),
    ],
)
def test_kernelsweep_is_required_from_where_it_came_and_never_by_name_alone(origin, line):
    assert own_requirement(origin and json.dumps(origin)) == line
