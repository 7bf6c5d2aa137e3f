import json
import re
import shutil

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.metrics import root_mean_squared_error

from pipeline import load_model, load_study, read_data
from tests.quick import nested_cv

QUICK = ("cv.outer=3", "cv.inner=2")
SVR = ("search.C=[1,8]", "kernel.scale=[0.5,1]")
FILE = ("dataset=file", "dataset.path=houses.csv", "dataset.target=price")


@pytest.fixture
def houses(command):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"area": rng.uniform(40, 200, 90).round(), "town": rng.choice(["a", "b", "c"], 90)})
    table["price"] = (2000 * table.area + 50_000 * (table.town == "a") + rng.normal(0, 30_000, 90)).round(2) - 2e5
    table[:70].to_csv("houses.csv", index=False)
    table[70:].to_csv("new.csv", index=False)
    return table


@pytest.mark.plots
@pytest.mark.slow
def test_a_sweep_is_reported_tracked_used_and_reproduced(command, houses):
    learners = "learner=svm,ridge", "solver=smo,osqp"
    done = command(*FILE, *QUICK, *SVR, *learners, "dataset.test_path=new.csv", "report.permutations=3", "-m")
    assert done.status == 0 and "task        regression" in done.stdout + done.stderr
    (sweep,), folder, result = done.sweeps, done.folders[0], done.results[0]
    held_out = pd.read_csv(folder / "predictions.csv")
    errors = [root_mean_squared_error(fold.label, fold.prediction) for _, fold in held_out.groupby("fold")]
    assert held_out.label.tolist() == houses.price[:70].tolist()
    assert (result["task"], result["metric"]) == ("regression", "rmse")
    assert result["score"]["mean"] == pytest.approx(np.mean(errors))
    assert f"{np.mean(errors):,.0f}" in done.stdout and "always predicts the mean" in done.stdout
    config = yaml.safe_load((folder / "config.yaml").read_text())
    assert config["report"]["margin"] == float(f"{houses.price[:70].std(ddof=0) / 100:.2g}")
    assert not [warning for one in done.results for warning in one["warnings"] if "could not be drawn" in warning]

    report = (sweep / "report.md").read_text()
    prose = report.partition("## Provenance")[0]
    assert (
        re.findall(r"(?i)\bclass(?:es)?\b|\blabels?\b|boundar|accuracy|stratified|Wilson|decision value", prose) == []
    )
    assert "ε-support vector regression and ridge regression were evaluated" in prose
    assert {"predicted", "residuals", "fits", "searches", "forest"} <= set(re.findall(r"figures/(\w+)", report))
    assert "70 of 70" in report.partition("How far the solvers agree")[2]

    tracked = done.client.get_run(result["mlflow_run_id"])
    assert {"rmse", "mae", "r2", "n_support", "best_epsilon", "best_tube", "baseline"} <= tracked.data.metrics.keys()
    assert tracked.data.tags["metric"] == tracked.data.params["search.metric"] == "rmse"
    pictures = {one.path for one in done.client.list_artifacts(tracked.info.run_id) if one.path.endswith(".png")}
    assert pictures == {
        f"{name}.png" for name in ("predicted", "residuals", "fit", "search", "test_predicted", "test_residuals")
    }

    for run, record in zip(done.folders, done.results, strict=True):
        assert command("predict", run, "new.csv", "-o", "out.csv").status == 0
        written = pd.read_csv("out.csv", float_precision="round_trip").prediction
        assert root_mean_squared_error(houses.price[70:], written) == pytest.approx(record["test"]["score"])
        served = mlflow.pyfunc.load_model(str(run / "model")).predict(houses[70:].drop(columns="price"))
        np.testing.assert_allclose(served.prediction, written)
        assert not (run / "model/estimator.skops").exists()
    assert written.min() < 0
    assert load_study(folder).plot("residuals").axes[0].get_xlabel() == "Predicted price"
    assert command("reproduce", folder).status == 0


@pytest.mark.slow
def test_other_predictions_are_no_reproduction(command, houses):
    (folder,) = command(*FILE, *QUICK, *SVR).folders
    houses[:70].assign(price=houses.price * 1.02).to_csv("other.csv", index=False)
    again = command("reproduce", folder, "dataset.path=other.csv")
    assert again.status == 1 and re.search(r"predictions differ.*the score is [\d,]+, not", again.stdout + again.stderr)


@pytest.mark.slow
def test_an_interrupted_study_resumes_to_the_same_numbers(command, houses, monkeypatch, outcomes):
    from pipeline.sweeps import job

    argv = (*FILE, *QUICK, "learner=svm,forest", "learner.params={n_estimators:3}", *SVR, "-m")
    whole = command(*argv).sweeps[0]
    with monkeypatch.context() as patch:
        patch.setattr(job, "write_run", lambda *_, **__: 1 / 0)
        broken = command(*argv).sweeps[1]
    assert len(list(broken.glob("*/checkpoints/fold-*.npz"))) == 6
    assert command("resume", broken).status == 0
    assert outcomes(broken) == outcomes(whole)
    (forest,) = broken.glob("1-*")
    predicted = load_model(forest).predict(houses[70:])
    assert root_mean_squared_error(houses.price[70:], predicted) < houses.price.std() * 0.7


@pytest.mark.parametrize(
    "setting",
    [
        "search.metric=accuracy",
        "model.probability=true",
        "model.class_weight=balanced",
        "learner=logistic",
        "dataset.positive=1",
        "dataset.task=classification",
    ],
)
def test_a_key_for_classes_is_refused_before_any_work(command, setting):
    done = command("dataset=diabetes", setting)
    assert (done.status, done.sweeps) == (2, []) and setting.partition("=")[0] in done.stderr


@pytest.mark.parametrize("setting", ["search.epsilon=0.1", "search.metric=r2", "learner=ridge"])
def test_a_key_for_regression_is_refused_for_classes(command, setting):
    done = command("dataset=iris", setting)
    assert (done.status, done.sweeps) == (2, []) and re.search(
        f"{setting.partition('=')[0]}.* is for regr", done.stderr
    )


@pytest.mark.slow
def test_a_sweep_may_mix_tasks_and_each_gets_its_defaults(command):
    done = command("dataset=iris,sinc", "search.epsilon=0.1,0.2", "report.margin=0.01", *QUICK, *SVR, "-m")
    configs = [yaml.safe_load((folder / "config.yaml").read_text()) for folder in done.folders]
    found = [(one["search"]["metric"], one["search"]["epsilon"], one["report"]["margin"]) for one in configs]
    assert found == [("accuracy", None, 0.01), ("rmse", 0.1, 0.01), ("rmse", 0.2, 0.01)]
    assert done.status == 0 and re.search(r"sinc .* RMSE", done.stdout)


def test_time_groups_and_weights_shape_the_folds(command, houses):
    table = houses.assign(day=np.arange(90)[::-1], street=np.arange(90) // 3, w=np.arange(90) % 4)
    table.to_csv("houses.csv", index=False)
    done = command(*FILE, *QUICK, *SVR, "dataset.time=day", "dataset.groups=street", "dataset.weights=w")
    held_out = pd.read_csv(done.folders[0] / "predictions.csv")
    assert held_out.groupby("fold").row.max().is_monotonic_decreasing and held_out.row.max() < 70
    errors = [
        root_mean_squared_error(fold.label, fold.prediction, sample_weight=fold.weight)
        for _, fold in held_out.groupby("fold")
    ]
    assert done.results[0]["score"]["mean"] == pytest.approx(np.mean(errors))


@pytest.mark.slow
def test_a_study_from_python_is_reproduced_by_the_command_line(command, houses):
    study = nested_cv(read_data("houses.csv"), C=[1, 8], epsilon=[0.05, 0.2], outer=3, inner=2, metric="mae")
    assert command("reproduce", study.save()).status == 0


@pytest.mark.slow
@pytest.mark.plots
def test_the_curve_is_the_model_and_the_rings_are_the_rows_outside_its_tube(command):
    (folder,) = command("dataset=sinc", *QUICK, "search.C=4", "kernel.scale=0.25", "search.epsilon=0.4").folders
    view, model = json.loads((folder / "plots/fit.json").read_text()), load_model(folder)
    x, y = np.array(view["points"]).T
    np.testing.assert_allclose(view["curve"], model.predict(np.linspace(*view["limits"][0], 400)[:, None]), atol=1e-9)
    assert view["tube"] == pytest.approx(0.4 * y.std())
    outside = np.abs(y - model.predict(x[:, None])) > view["tube"] - 1e-6
    assert view["support"] == np.flatnonzero(outside).tolist() and 0 < outside.mean() < 0.5
    np.testing.assert_allclose(model.predict(x[:, None]), np.sinc(x / np.pi), atol=0.12)
    shutil.rmtree(folder / "model")
    assert [text.get_text() for text in load_study(folder).plot("fit").legends[0].texts] == [
        "fit",
        "ε-tube",
        "support vector",
    ]


@pytest.mark.slow
def test_the_default_grid_of_a_large_regression_is_shorter_unless_it_is_typed(command):
    x = np.random.default_rng(0).normal(size=2049)
    pd.DataFrame({"x": x, "y": 2 * x}).to_csv("long.csv", index=False)
    study = ("dataset=file", "dataset.path=long.csv", "kernel=linear", "cv.outer=2", "cv.inner=2")

    def searched(*settings):
        return sorted(set(pd.read_csv(next(command(*study, *settings).sweeps[-1].glob("0-*/search.csv"))).C))

    assert searched("output_dir=outputs") == [0.125, 0.5, 2, 8, 32, 128]
    assert searched("search.C=[0.125,0.5,2,8,32,128,512]")[-1] == 512
    assert nested_cv(x[:, None], 2 * x, kernel="linear", outer=2, inner=2).to_frame("candidates").C.max() == 128
