"""A study from Python is the command line's study: the same numbers, folders, report and MLflow runs."""

import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from nbclient import NotebookClient
from sklearn.datasets import load_wine, make_moons
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier

from pipeline import (
    KernelSearchCV,
    KernelSVC,
    UserError,
    compare,
    load_model,
    load_study,
    read_data,
    save_model,
)
from pipeline.kernels import RBF, Linear
from pipeline.support import progress
from tests.quick import nested_cv

ROOT = Path(__file__).parents[3]
QUICK = {"C": [1, 8], "outer": 3, "inner": 2}
TYPED = ("dataset=file", "dataset.path=people.csv", "dataset.target=y", "search.C=[1,8]", "cv.outer=3", "cv.inner=2")


@pytest.fixture
def people(command):
    X, y = make_moons(90, noise=0.3, random_state=0)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "town": np.resize(["u", "v", "<b>"], 90)})
    frame = frame.assign(site=np.arange(90) // 5, y=np.array(["no", "yes"])[y])
    frame.loc[3, "a"], frame.loc[5, "y"] = np.nan, None
    frame.round(4).to_csv("people.csv", index=False)
    return read_data("people.csv", target="y", groups="site")


@pytest.mark.slow
def test_it_saves_what_the_command_line_does_and_every_command_opens_it(people, command):
    (theirs,) = command(*TYPED, "dataset.groups=site", "report.permutations=3", "model.probability=true").folders
    study = nested_cv(people, permutations=3, probability=True, **QUICK)
    ours = study.save()
    for name in ("predictions.csv", "search.csv", "model/model.json"):
        assert (ours / name).read_text() == (theirs / name).read_text()
    assert {path.name for path in ours.rglob("*")} == {path.name for path in theirs.rglob("*")}
    assert study.p_value == json.loads((theirs / "result.json").read_text())["permutation"]["p_value"] == 0.25
    assert command("report", ours.parent, theirs.parent, "-o", "both").status == 0
    assert pd.read_csv("both/summary.csv").verdict.tolist() == ["recommended", "equivalent"]
    assert command("predict", ours, "people.csv", "-o", "out.csv").status == 0
    assert pd.read_csv("out.csv").prediction.tolist() == study.model.predict(pd.read_csv("people.csv")).tolist()
    assert command("reproduce", ours).status == 0
    assert command("register", ours, "people").stdout.strip() == "Registered as models:/people/1"


def test_a_loaded_study_equals_the_one_that_was_saved(people):
    study = nested_cv(people, kernel=["rbf", "linear"], repeats=2, **QUICK)
    loaded = load_study(study.save())
    assert (loaded.score, loaded.scores, loaded.family_wins, repr(loaded)) == (
        study.score,
        study.scores,
        study.family_wins,
        repr(study),
    )
    for table in ("folds", "candidates", "predictions"):
        pd.testing.assert_frame_equal(loaded.to_frame(table), study.to_frame(table), check_dtype=False)
    lines = study.to_frame("predictions")
    assert (5 in set(lines.row), len(lines)) == (False, 2 * 89)
    assert lines.label.tolist() == pd.read_csv("people.csv").y[lines.row].tolist()
    hits = (lines.label == lines.prediction).groupby([lines.repeat, lines.fold]).mean()
    np.testing.assert_allclose(hits, study.to_frame().score)
    assert load_study(loaded.save("copy")).score == pickle.loads(pickle.dumps(study)).score == study.score


def test_x_and_y_of_a_file_give_the_same_study(people):
    whole, parts = nested_cv(people, **QUICK), nested_cv(people.X, people.y, groups=people.groups, **QUICK)
    assert whole.score == parts.score
    assert list(people.X.columns) == ["a", "b", "town"]


@pytest.mark.slow
def test_compare_gives_the_verdicts_of_the_sweep(people, command):
    done = command("-m", *TYPED, "dataset.groups=site", "kernel=linear,rbf", "learner=svm,logistic")
    summary = pd.read_csv(done.sweeps[0] / "summary.csv").set_index("run").sort_index()
    logistic = nested_cv(people, learner="logistic", outer=3, inner=2)
    studies = [nested_cv(people, kernel="linear", **QUICK), logistic, load_study(done.folders[2])]
    verdicts = compare(*studies)
    table = verdicts.to_frame().sort_index()
    assert table.verdict.tolist() == summary.verdict.tolist()
    for column in ("score", "difference", "p_adjusted"):
        np.testing.assert_allclose(table[column], summary[column])
    assert verdicts.score.mean == pytest.approx(summary.honest_score.iloc[0])
    assert verdicts.recommended is studies[summary.verdict.tolist().index("recommended")]
    assert f"{verdicts.score.mean:.3f}" in verdicts.report("both.html").read_text()


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"metric": "mcc"}, "same metric="), ({"random_state": 1}, "outer folds differ"), ({"rows": 170}, "their rows")],
)
def test_studies_that_cannot_be_paired_are_refused_with_the_cause(change, cause):
    (X, y), options = load_wine(return_X_y=True), QUICK | change
    rows = options.pop("rows", None)
    with pytest.raises(UserError, match=cause):
        compare(nested_cv(X, y, **QUICK), nested_cv(X[:rows], y[:rows], **options))


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": RBF(scale=1) + Linear(), "C": 1},
        {"learner": KNeighborsClassifier(), "params": {"n_neighbors": [3, 9]}},
        {"outer": KFold(3, shuffle=True, random_state=0), "sample_weight": np.arange(178) % 3 + 1, "C": 1},
    ],
)
@pytest.mark.slow
def test_what_no_config_can_name_is_saved_and_tracked_but_not_reproduced(options, command):
    study = nested_cv(*load_wine(return_X_y=True), **{"outer": 2, "inner": 2} | options, name="my wine")
    run = study.save()
    assert study.track() == study.track() == json.loads((run / "result.json").read_text())["mlflow_run_id"]
    done = command("reproduce", run)
    assert (done.status, "in Python" in done.stderr, len(done.sweeps)) == (2, True, 1)
    parent, child = done.runs
    assert parent.data.metrics["honest_score"] == child.data.metrics["score"] == study.score.mean
    assert command("report", run.parent).status == command("resume", run.parent).status == 0
    assert "nested_cv(X, y" in (run.parent / "report.html").read_text()


@pytest.mark.plots
@pytest.mark.slow
def test_plots_reports_and_reprs(people, command):
    study = nested_cv(people, probability=True, name="<i>", **QUICK)
    assert set(Path().iterdir()) == {Path("outputs"), Path("people.csv")}
    assert len(repr(study)) < 500 > len(repr(study.model)) + len(repr(people))
    assert "1 row with no label" in repr(people)
    assert f"{study.score.mean:.3f}" in study._repr_html_()
    assert "<i>" not in study._repr_html_()
    for one in (study, load_study(study.save())):
        for name in ("boundary", "search", "confusion", "reliability"):
            assert isinstance(figure := one.plot(name), Figure)
            assert figure.axes
        with pytest.raises(UserError, match="three numeric features"):
            one.plot("boundary_3d")
    assert study.report("deep/one.html").read_text().count("<img") >= 5
    assert (study.report("all").parent / "results.tex").exists()
    with pytest.raises(UserError, match="is neither"):
        study.report("report.pdf")


def test_a_run_of_the_release_opens_as_a_study():
    (run,) = (ROOT / "tests/stored/1/outputs/sweeps").glob("*/0-*")
    study = load_study(run)
    assert study.score.mean == json.loads((run / "result.json").read_text())["score"]["mean"]
    assert [len(study.to_frame(table)) for table in ("folds", "predictions", "candidates")] == [2, 30, 12]


@pytest.mark.parametrize("estimator", [KernelSVC(RBF(), C=10), KernelSearchCV("linear", cv=2, probability=True)])
def test_a_saved_estimator_labels_a_file(estimator, command):
    X, y = load_wine(return_X_y=True, as_frame=True)
    folder = save_model(estimator.fit(X, y), "kept/model")
    X[X.columns[::-1]].to_csv("new.csv", index=False)
    assert command("predict", folder, "new.csv", "-o", "out.csv").status == 0
    assert pd.read_csv("out.csv").prediction.tolist() == estimator.predict(X).tolist()
    np.testing.assert_allclose(load_model(folder).decision_function(X), estimator.decision_function(X))
    with pytest.raises(UserError, match="holds other files"):
        save_model(estimator, ".")


def test_the_bar_shows_only_where_someone_watches(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    shown = []
    for watched, wanted in ((False, True), (True, False), (True, True)):
        monkeypatch.setattr(sys.stderr, "isatty", lambda watched=watched: watched)
        nested_cv(*load_wine(return_X_y=True), progress=wanted, **QUICK)
        shown.append("nested_cv" in capsys.readouterr().err)
    assert shown == [False, False, True]


@pytest.mark.slow
def test_telemetry_is_off_before_mlflow_is_imported(people):
    script = """
import os, sys
from pipeline import *
def stop_at_mlflow(event, arguments):
    if event == "import" and arguments[0].partition(".")[0] == "mlflow":
        print(os.environ.get("MLFLOW_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)
sys.addaudithook(stop_at_mlflow)
study = nested_cv(read_data("people.csv", target="y"), C=1, outer=2, inner=2)
study.save(), save_model(study.model, "model"), study.track()
"""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MLFLOW")}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "true\n"


@pytest.mark.slow
def test_reading_fitting_and_comparing_load_nothing_heavy(people):
    script = (
        "import sys; from pipeline import *; data = read_data('people.csv', target='y');"
        "repr(compare(nested_cv(data, C=1), nested_cv(data, C=8)));"
        "print([name for name in ('hydra', 'mlflow', 'cvxpy', 'matplotlib') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.slow
def test_the_notebook_goes_from_a_spreadsheet_to_a_model_and_a_report(command, tmp_path):
    notebook = nbformat.read(ROOT / "examples/study.ipynb", 4)
    # Over local pipes, so that the kernel opens no port.
    client = NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}})
    client.create_kernel_manager().transport = "ipc"
    client.execute()
    results = [one.data for cell in notebook.cells for one in cell.get("outputs", []) if "data" in one]
    assert sum("text/html" in result for result in results) == 3
    assert sum("image/png" in result for result in results) == 1
    assert max(len(result["text/plain"]) for result in results) < 2000
    (run,) = Path("outputs/sweeps").glob("*/0-*")
    done = command("predict", run, "example_patients.xlsx", "-o", "out.csv")
    assert np.mean(pd.read_csv("out.csv").prediction == pd.read_excel("example_patients.xlsx").diagnosis) > 0.97
    assert (command("report", run.parent).status, len(done.runs)) == (0, 2)
    assert "logistic regression" in Path("comparison.html").read_text()


def test_a_saved_study_pairs_with_a_fresh_one_whatever_order_a_splitter_gives(tmp_path, blank_plots):
    from sklearn.datasets import make_moons
    from sklearn.model_selection import StratifiedShuffleSplit

    moons, outer = make_moons(120, noise=0.2, random_state=0), StratifiedShuffleSplit(3, test_size=0.3, random_state=0)
    linear, rbf = (nested_cv(*moons, kernel=name, C=1, outer=outer, inner=2) for name in ("linear", "rbf"))
    fresh, mixed = compare(linear, rbf), compare(linear, load_study(rbf.save(tmp_path)))
    assert mixed.score == fresh.score and mixed.to_frame().equals(fresh.to_frame())


def test_test_rows_count_the_files_rows_before_and_after_saving(tmp_path, blank_plots):
    labels = np.resize(["other", "a", "b"], 60)
    pd.DataFrame({"x": np.random.default_rng(0).normal(size=60) + (labels == "a"), "y": labels}).to_csv(
        tmp_path / "rows.csv", index=False
    )
    study = nested_cv(read_data(tmp_path / "rows.csv", drop_classes="other"), kernel="linear", C=1, inner=2)
    for fresh, loaded in zip(study.folds, load_study(study.save(tmp_path)).folds, strict=True):
        assert fresh.test_rows.tolist() == loaded.test_rows.tolist() and set(labels[fresh.test_rows]) == {"a", "b"}


def test_a_folds_rows_are_found_in_the_data_although_one_was_left_out(people):
    assert people.rows.tolist() == [row for row in range(90) if row != 5]
    study, labels = nested_cv(people, C=1), pd.Series(people.y, people.rows)
    for fold in study.folds:
        assert fold.score == pytest.approx(np.mean(study.model.classes[fold.predicted] == labels[fold.test_rows]))
