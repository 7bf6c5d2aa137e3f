"""Intervals, flags and explanations in the commands, the report, MLflow and the server."""

from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

from benchmarks.predictions import growing_noise
from pipeline import load_model, load_study

STUDY = ("dataset=file", "dataset.path=train.csv", "kernel.scale=1", "search.C=4", "cv.outer=3")
STORED = Path(__file__).parents[2] / "stored"


def write(classes=False):
    X, y = growing_noise(300, 0)
    frame = pd.DataFrame(X.round(4), columns=["a", "b", "<b>c</b>", "d", "=e"])
    frame = frame.assign(id=[f"P{row}" for row in range(300)], y=np.where(y > 3, "=high", "low") if classes else y)
    frame.loc[299, "b"] = 40
    frame[:200].to_csv("train.csv", index=False)
    frame[200:].to_csv("new.csv", index=False)
    return frame[200:].reset_index(drop=True)


@pytest.mark.slow
@pytest.mark.parametrize(("classes", "columns"), [(False, ["low", "high"]), (True, ["set"])])
def test_every_way_to_predict_gives_the_same_columns(command, classes, columns):
    new = write(classes)
    done = command(*STUDY, "dataset.test_path=new.csv", "model.coverage=0.8")
    (folder,), (result,) = done.folders, done.results
    expected = load_model(folder).predict_frame(new)
    assert list(expected)[-len(columns) - 1 :] == [*columns, "unusual"] and expected["unusual"].iloc[-1]
    predicted = command("predict", folder, "new.csv", "-o", "out.csv")
    assert f"column unusual: {expected['unusual'].sum()}" in predicted.stdout
    served = mlflow.pyfunc.load_model(str(folder / "model"))
    assert served.metadata.get_output_schema().input_names() == list(expected)
    written = (pd.read_csv(path).replace("^'", "", regex=True) for path in ("out.csv", folder / "test_predictions.csv"))
    for found in (*written, served.predict(new)):
        pd.testing.assert_frame_equal(found[[*columns, "unusual"]], expected[[*columns, "unusual"]], check_dtype=False)

    coverage, metrics = result["coverage"], done.runs[-1].data.metrics
    assert coverage["low"] < coverage["mean"] == metrics["coverage"] < coverage["high"]
    assert f"holds the truth in {coverage['mean']:.1%}" in done.stdout
    assert set(load_study(folder).to_frame("predictions")) >= {*columns, "unusual"}
    report = (folder.parent / "report.md").read_text()
    assert report.count("the least familiar fifth |") == 2 and "cross-conformal" in report
    evaluated = command("evaluate", folder, "new.csv", "-o", "validation")
    assert f"holds the truth in {metrics['test_coverage']:.1%}" in evaluated.stdout


def test_a_regression_can_do_without_intervals(command):
    write()
    done = command(*STUDY, "model.coverage=null")
    assert "coverage" not in done.results[0] and "low" not in pd.read_csv(done.folders[0] / "predictions.csv")


@pytest.mark.slow
@pytest.mark.plots
def test_explain_writes_contributions_that_add_up_and_a_page(command):
    new = write()
    (folder,) = command(*STUDY, "learner=kernel_ridge").folders
    done = command("explain", folder, "new.csv", "-o", "why", "--id", "id")
    assert done.status == 0 and "not causes" in done.stdout, done.stderr
    found = pd.read_csv("why/contributions.csv", index_col="id")
    assert list(found) == ["base", "a", "b", "<b>c</b>", "d", "'=e", "output"] and list(found.index) == list(new["id"])
    np.testing.assert_allclose(found.iloc[:, :-1].sum(axis=1), load_model(folder).predict(new))
    assert found.iloc[:, 1:-1].abs().mean().idxmax() == "b"
    page = Path("why/report.html").read_text()
    assert "not causes" in page and "P250" in page and "<b>c</b>" not in page and page.count("<img") >= 5

    Path("why/contributions.csv").write_text("my own notes")
    assert "--overwrite" in command("explain", folder, "new.csv", "-o", "why").stderr
    assert Path("why/contributions.csv").read_text() == "my own notes"
