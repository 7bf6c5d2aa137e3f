"""`learner=custom` with a pipeline that picks columns, from the study to its uses."""

import json
import sys
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from mlflow.pyfunc.scoring_server import invocations
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from pipeline.results.saved_model import needs_trust
from pipeline.results.sweep_folder import Manifest

MODULE = """
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

def steps():
    return make_column_transformer((OneHotEncoder(), [1]), (SimpleImputer(), ["dose"]), (CountVectorizer(), "note"))

def model():
    return make_pipeline(steps(), LogisticRegression())

def bare():
    return LogisticRegression()
"""


def visits(size, seed):
    rng = np.random.default_rng(seed)
    arm, dose, word = rng.choice(["a", "b"], size), rng.normal(size=size), rng.choice(["well", "poorly"], size)
    frame = pd.DataFrame({"id": rng.permutation(size), "arm": arm, "dose": np.where(dose > 1.5, np.nan, dose)})
    frame["note"] = [f"slept {one} for {rng.integers(10, 400)} minutes" for one in word]
    return frame, np.where((arm == "a") + dose + 2 * (word == "well") > 1.5, "yes", "no")


@pytest.mark.slow
@pytest.mark.plots
@pytest.mark.parametrize(
    "settings",
    [["learner.function=own_table.model"], ["learner.function=own_table.bare", "preprocess.function=own_table.steps"]],
)
def test_from_the_study_to_predict_evaluate_and_the_server(command, settings, monkeypatch):
    monkeypatch.delitem(sys.modules, "own_table", raising=False)
    Path("own_table.py").write_text(MODULE)
    (X, y), (new, truth) = visits(120, 0), visits(40, 1)
    X.assign(y=y).to_csv("train.csv", index=False), new.assign(y=truth).to_csv("new.csv", index=False)
    start = ("dataset=file", "dataset.path=train.csv", "dataset.test_path=new.csv", "learner=custom", "cv.inner=2")
    done = command(*start, *settings, "report.importance=true")
    assert done.status == 0 and "received the table as it was given" in done.stdout, done.stderr
    (run,), (result,), model = done.folders, done.results, sys.modules["own_table"].model()
    assert not [warning for warning in result["warnings"] if "drawn" in warning or "saved" in warning]
    table = pd.read_csv(run / "predictions.csv").sort_values("row")
    assert table.prediction.tolist() == cross_val_predict(model, X, y, cv=PredefinedSplit(table.fold)).tolist()
    methods = (run.parent / "report.md").read_text()
    assert "did its own preprocessing" in methods and "replaced by medians" not in methods

    expected, names = model.fit(X, y).predict(new).tolist(), needs_trust(run / "model")
    trust = [word for name in names for word in ("--trust", name)]
    assert pd.read_csv(run / "test_predictions.csv").prediction.tolist() == expected
    assert command("predict", run, "new.csv", "-o", "out.csv", *trust).status == 0
    assert pd.read_csv("out.csv").prediction.tolist() == expected
    assert command("evaluate", run, "new.csv", "-o", "val", *trust).status == 0
    assert pd.read_csv("val/predictions.csv").prediction.tolist() == expected

    monkeypatch.setenv("KERNELSWEEP_TRUST", " ".join(names))
    served = mlflow.pyfunc.load_model(str(run / "model"))
    for kind, body in (
        ("text/csv", new.to_csv(index=False)),
        ("application/json", f'{{"dataframe_records": {new.to_json(orient="records")}}}'),
    ):
        answer = invocations(body.encode(), kind, served, served.metadata.get_input_schema())
        assert [row["prediction"] for row in json.loads(answer.response)["predictions"]] == expected


def test_a_stored_config_without_the_key_keeps_our_preprocessing():
    stored = next((Path(__file__).parents[2] / "stored/2/outputs/sweeps").glob("*/sweep.json"))
    assert {job.config.preprocess.as_given for job in Manifest.read(stored).jobs} == {False}
