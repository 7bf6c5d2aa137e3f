"""A new task is defined in one place, and the rest of the program has no word on it."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

pytestmark = pytest.mark.slow

TASK = """
from dataclasses import replace
import numpy as np
from scipy.special import xlogy
from pipeline.errors import UserError
from pipeline.tasks.regression import MAE, Regression
from pipeline.tasks.task import Metric

def deviances(prediction):
    y, mean = prediction.truth.y, np.maximum(prediction.predicted, 0.01)
    return 2 * (xlogy(y, y / mean) - y + mean)

def deviance(prediction):
    return float(np.average(deviances(prediction), weights=prediction.truth.weights))

DEVIANCE = Metric(
    "deviance", "Poisson deviance", deviance, highest=np.inf, larger_is_better=False, needs_every_class=False,
    is_mean=True, influences=lambda prediction: deviances(prediction) - deviance(prediction),
)

class Counts(Regression):
    name, default_metric, metrics = "counts", "deviance", {"deviance": DEVIANCE, "mae": MAE}
    words = replace(Regression.words, summary="counts", baseline="the mean count", verb="count")
    plots, sections, beside_score = ("predicted", "residuals"), ("predictions",), ("mae",)

    def check_learnable(self, sample):
        super().check_learnable(sample)
        if (sample.y < 0).any():
            raise UserError("A count cannot be negative.")
"""

PROGRAM = """
import pandas as pd, pytest
from pathlib import Path
from pipeline import load_model, load_study, nested_cv
from pipeline.cli.main import run

rows = pd.read_csv("rows.csv")
X, y = rows.drop(columns="visits"), rows.visits
study = nested_cv(X, y, task="counts", learner="ridge", outer=3)
load_study(study.save("python")).report("python.html")
print(study.model)
with pytest.raises(UserError, match="cannot be negative"):
    nested_cv(X, y - 1, task="counts")
with pytest.raises(UserError, match="probability.* is for classes"):
    nested_cv(X, y, task="counts", probability=True)

job = "dataset=file dataset.path=rows.csv dataset.test_path=new.csv dataset.task=counts cv.outer=3"
assert run(f"-m learner=svm,boosting {job}".split()) == 0
(folder,) = Path().glob("outputs/sweeps/*/0-*")
assert run(["predict", str(folder), "new.csv", "-o", "out.csv"]) == 0
assert load_model(folder).task == "counts"
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """The counts have so few values that they would otherwise be read as classes."""
    folder, rng = tmp_path_factory.mktemp("counts"), np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(160, 2)), columns=["a", "b"])
    rows["visits"] = rng.poisson(np.exp(0.5 + 0.6 * rows.a)).clip(max=5)
    rows[:120].to_csv(folder / "rows.csv", index=False)
    rows[120:].to_csv(folder / "new.csv", index=False)
    done = subprocess.run([sys.executable, "-c", TASK + PROGRAM], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return folder, done.stdout


def deviance(lines):
    return mean_poisson_deviance(lines.label, lines.prediction.clip(lower=0.01))


def test_every_run_is_scored_by_the_tasks_metric(finished):
    runs = [path.parent for path in finished[0].glob("*/sweeps/*/*/result.json")]
    assert len(runs) == 3
    for run in runs:
        record, held_out = json.loads((run / "result.json").read_text()), pd.read_csv(run / "predictions.csv")
        assert (record["task"], record["metric"], list(record["scores"])) == ("counts", "deviance", ["deviance", "mae"])
        assert record["score"]["mean"] == pytest.approx(np.mean([deviance(one) for _, one in held_out.groupby("fold")]))
        assert record["score"]["low"] < record["score"]["mean"] < record["score"]["high"]
        assert json.loads((run / "model/model.json").read_text())["task"] == "counts"


def test_its_saved_model_predicts_what_was_scored(finished):
    (run,) = finished[0].glob("outputs/sweeps/*/0-*")
    predicted, tested = pd.read_csv(finished[0] / "out.csv"), pd.read_csv(run / "test_predictions.csv")
    assert list(predicted) == ["prediction"]
    np.testing.assert_allclose(predicted.prediction, tested.prediction)
    assert json.loads((run / "result.json").read_text())["test"]["score"] == pytest.approx(deviance(tested))


def test_it_is_reported_in_its_own_words_and_with_its_own_plots(finished):
    folder, printed = finished
    (sweep,) = folder.glob("outputs/sweeps/*")
    report = (sweep / "report.md").read_text()
    assert "2 features, counts)" in printed and "To count new rows" in printed
    assert "Always predicting the mean count scores" in report and "Nested Poisson deviance" in report
    assert "The held-out predictions of" in report and "Poisson deviance" in (folder / "python.html").read_text()
    plots = {path.stem for path in sweep.glob("0-*/plots/*.png")}
    assert plots == {"search", "predicted", "residuals", "test_predicted", "test_residuals"}
