"""A test set and `evaluate`, as a clinical researcher uses them."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from pipeline import KernelSearchCV, load_study, save_model

FILE = ("dataset=file", "dataset.path=study.csv", "dataset.target=grade")
QUICK = ("kernel=linear", "search.C=1", "cv.inner=2")
SEVERE = "dataset.positive=[2,3]"


def hospital(name, rows, seed, effect=1.0):
    rng = np.random.default_rng(seed)
    grade = rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1])
    columns = {"patient": [f"{name}{n // 2}" for n in range(rows)], "site": name, "sex": rng.choice(["f", "m"], rows)}
    columns |= {"age": rng.uniform(30, 80, rows).round(), "marker": rng.normal(size=rows) + 2 * effect * (grade > 1)}
    return pd.DataFrame(columns | {"grade": grade})


@pytest.fixture
def files(command):
    study, broken = pd.concat([hospital("A", 120, 0), hospital("B", 120, 1)]), hospital("C", 150, 2, effect=0)
    broken["age"] *= 12
    for name, frame in {"study": study, "broken": broken, "good": hospital("D", 150, 3)}.items():
        frame.to_csv(f"{name}.csv", index=False)
    pd.concat([study[:100], broken, study[100:]]).to_csv("all.csv", index=False)


def contents(folder):
    return {path: path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}


def evaluation(folder="later"):
    return json.loads(Path(folder, "evaluation.json").read_text())


@pytest.mark.slow
def test_a_failed_validation_is_the_headline_everywhere(command, files):
    roles = "dataset.drop=site", "dataset.row_id=patient", "report.by=sex"
    done = command(
        *FILE, *QUICK, SEVERE, *roles, "dataset.test_path=broken.csv", "search.metric=roc_auc", "model.sensitivity=0.9"
    )
    (record,), (run,), test = done.results, done.folders, done.results[0]["test"]
    rows = pd.read_csv(run / "test_predictions.csv")
    assert test["score"] == pytest.approx(metrics.roc_auc_score(rows.label == "2 or 3", rows.decision))
    assert test["low"] < 0.5 < test["high"] < record["score"]["low"] and test["shifts"][0]["column"] == "age"
    assert [one["name"] for one in test["by"]] == ["f", "m"] and rows.patient[2] == "C1"
    assert set(record["operating_point"]) == {"threshold", "sensitivity", "specificity", "ppv", "npv"}
    assert test["operating_point"]["threshold"] == record["final"]["threshold"]
    text = (run.parent / "report.md").read_text()
    assert text.partition("## Verdict\n\n")[2].startswith("**The external validation failed.")
    assert "shifted most are age (mean" in text and "core to publish" not in text
    for figure in (
        "test_roc",
        "test_reliability",
        "test_decision_curve",
        "decision_curve",
    ):
        assert f"figures/{figure}.png" in text
    assert text.count("### By ") >= 2
    assert (
        f"${test['score']:.3f}^*$ & $[{test['low']:.3f}, {test['high']:.3f}]$"
        in (run.parent / "results.tex").read_text()
    )
    assert done.stdout.count("external validation failed") == 1 and "sensitivity 0." in done.stdout
    tracked = done.client.get_run(record["mlflow_run_id"]).data
    assert (tracked.tags["validation"], tracked.metrics["test_score_low"]) == ("failed", test["low"])
    assert command("reproduce", run).status == 0


@pytest.mark.slow
def test_a_site_kept_out_of_one_file_equals_two_files(command, files):
    one = command(*FILE, *QUICK, SEVERE, "dataset.path=all.csv", "dataset.test_where=site=C", "dataset.groups=patient")
    two = command(*FILE, *QUICK, SEVERE, "dataset.test_path=broken.csv", "dataset.drop=site", "dataset.groups=patient")
    first, second = two.results
    assert one.status == 0 and (first["score"], first["test"]) == (second["score"], second["test"])
    assert first["test"]["groups"] == 75 and first["dataset"]["classes"] == ["0 or 1", "2 or 3"]
    assert pd.read_csv(two.folders[0] / "test_predictions.csv").row.tolist() == list(range(100, 250))
    assert pd.read_csv(two.folders[0] / "predictions.csv").row.tolist() == [*range(100), *range(250, 390)]


@pytest.mark.slow
def test_a_sound_test_set_stands_beside_the_score(command, files):
    done = command(*FILE, *QUICK, SEVERE, "dataset.test_path=good.csv", "dataset.drop=[site,patient]")
    text, record = (done.sweeps[0] / "report.md").read_text(), done.results[0]
    assert record["test"]["failed"] is None and record["warnings"] == [] and "operating_point" not in record
    assert "Score to publish" in text and "not clearly worse" in text and "| Sensitivity |" in text
    summary, study = pd.read_csv(done.folders[0] / "data_summary.csv"), pd.read_csv("study.csv")
    line = summary.query("part == '2 or 3' and column == 'marker'").iloc[0]
    severe = study.marker[study.grade > 1]
    assert line[["rows", "missing", "mean", "sd", "median"]].tolist() == pytest.approx(
        [len(severe), 0, severe.mean(), severe.std(), severe.median()]
    )
    assert f"{severe.mean():.2f} (" in text.partition("The data by class")[2]


@pytest.mark.slow
def test_evaluate_gives_what_a_test_file_would_and_leaves_the_run_alone(command, files):
    settings = (*FILE, *QUICK, SEVERE, "dataset.drop=site", "dataset.groups=patient", "model.threshold=youden")
    (run,) = command(*settings).folders
    before, done = contents(run.parent), command("evaluate", run, "broken.csv", "-o", "later")
    found, expected = evaluation(), command(*settings, "dataset.test_path=broken.csv")
    assert done.status == 0 and contents(run.parent) == before
    test = expected.results[1]["test"]
    assert found["score"] == {"mean": test["score"], "low": test["low"], "high": test["high"]}
    assert all(found[key] == test[key] for key in ("rows", "operating_point", "by", "shifts", "calibration"))
    assert Path("later/predictions.csv").read_text() == (expected.folders[1] / "test_predictions.csv").read_text()
    assert found["warnings"][0].startswith("The external validation failed") and done.stdout.startswith(
        "The external validation failed"
    )
    assert 'class="alarm"' in Path("later/report.html").read_text()
    tracked, source = done.client.get_run(found["mlflow_run_id"]), expected.results[0]["mlflow_run_id"]
    assert (tracked.info.status, tracked.data.tags["evaluated_run"]) == ("FINISHED", source)
    assert tracked.data.metrics["test_score"] == test["score"] and "score" not in tracked.data.metrics
    command("register", run, "heart")
    for address in (source, "models:/heart/1"):
        assert command("evaluate", address, "broken.csv", "-o", "later").status == 0
        assert (evaluation()["score"], evaluation()["nested"]) == (found["score"], found["nested"])
    assert "'age' lies far outside" in command("predict", run, "broken.csv", "-o", "out.csv").stderr


@pytest.mark.slow
def test_evaluate_says_what_is_wrong(command, files):
    (run,) = command(*FILE, *QUICK, SEVERE, "dataset.drop=[site,patient]", "search.metric=roc_auc").folders
    good = pd.read_csv("good.csv")
    good[good.grade < 2].to_csv("mild.csv", index=False), good.drop(columns="grade").to_csv("bare.csv", index=False)
    assert (
        "not defined on these rows"
        in command("evaluate", run, "mild.csv", "-o", "later", "dataset.drop_classes=[2,3]").stdout
    )
    assert (evaluation()["metric"], evaluation()["rates"]["sensitivity"]) == ("accuracy", None)
    Path("mine").mkdir(), Path("mine/predictions.csv").write_text("keep")
    refused = {
        "has no label column 'grade'": ("bare.csv", "-o", "new"),
        "lies in the run's folder": ("good.csv", "-o", run / "later"),
        "would overwrite predictions.csv": ("good.csv", "-o", "mine"),
        "has no column 'ward'": ("good.csv", "-o", "new", "report.by=ward"),
        "is for regression": ("good.csv", "-o", "new", "search.metric=rmse"),
    }
    for message, words in refused.items():
        done = command("evaluate", run, *words)
        assert (done.status, message in done.stderr, Path("new").exists()) == (2, True, False), done.stderr


@pytest.mark.slow
def test_evaluate_takes_a_regression_a_bare_model_and_a_released_run(command, files):
    (run,) = command(*FILE, *QUICK, "dataset.target=marker", "dataset.drop=[site,patient]").folders
    assert command("evaluate", run, "good.csv", "-o", "later", "report.by=sex").status == 0
    rows = pd.read_csv("later/predictions.csv")
    assert evaluation()["score"]["mean"] == pytest.approx(metrics.root_mean_squared_error(rows.label, rows.prediction))
    assert [one["rows"] for one in evaluation()["by"]] == rows.subgroup.value_counts().sort_index().tolist()
    study, good = pd.read_csv("study.csv"), pd.read_csv("good.csv")
    search = KernelSearchCV("linear", C=1).fit(study[["age", "marker"]], study.grade)
    save_model(search, "bare")
    assert "dataset.target=NAME" in command("evaluate", "bare", "good.csv", "-o", "later", "--overwrite").stderr
    assert command("evaluate", "bare", "good.csv", "-o", "later", "--overwrite", "dataset.target=grade").status == 0
    assert evaluation()["score"]["mean"] == pytest.approx(search.score(good[["age", "marker"]], good.grade))
    old = shutil.copytree(Path(__file__).parents[2] / "stored/1", "old")
    (released,) = Path(old).glob("outputs/sweeps/*/0-*")
    words = ("evaluate", released, "old/data/table.csv", "-o", "later", "--overwrite")
    assert "would not be an external validation" in command(*words).stderr
    assert command(*words, "dataset.test_overlap=keep").status == 0
    rows = pd.read_csv("later/predictions.csv")
    interval = stats.binomtest(int((rows.label == rows.prediction).sum()), len(rows)).proportion_ci(method="wilson")
    assert list(evaluation()["scores"]["accuracy"].values())[1:] == pytest.approx(list(interval))


@pytest.mark.slow
def test_a_released_run_gets_its_test_interval_and_the_corrected_one(command, files):
    done = command(*FILE, *QUICK, SEVERE, "dataset.drop=[site,patient]", "dataset.test_path=broken.csv", "cv.repeats=3")
    (run,), (record,) = done.folders, done.results
    narrow = record["score"] | {"low": record["score"]["mean"] - 0.01}
    test = {key: record["test"][key] for key in ("score", "scores", "rows", "fingerprint")}
    (run / "result.json").write_text(json.dumps(record | {"format": 1, "score": narrow, "test": test, "warnings": []}))
    study = load_study(run)
    assert study.score.low == pytest.approx(record["score"]["low"]) and study.test.low == pytest.approx(
        record["test"]["low"]
    )
    assert "validation failed" in study.warnings[0] and "Version 0.1 gave this run the interval" in study.warnings[1]
    assert command("reproduce", run).status == 0


@pytest.mark.slow
def test_other_columns_of_the_same_rows_are_paired_but_other_rows_are_not(command, files):
    study = pd.read_csv("study.csv")
    study.drop(columns="marker").to_csv("without.csv", index=False)
    study.assign(age=study.age[::-1].to_numpy(), marker=study.marker + 1, sex="f").to_csv("others.csv", index=False)
    common = (*FILE, *QUICK, SEVERE, "search.metric=roc_auc", "-m")
    command(*common, "dataset.drop=[site,patient],[site,patient,marker]")
    done = command(*common, "dataset.drop=[site,patient]", "dataset.path=study.csv,without.csv,others.csv")
    dropped, separate = (pd.read_csv(sweep / "summary.csv").set_index("run") for sweep in done.sweeps)
    assert dropped.verdict.to_dict() == {0: "recommended", 1: "worse"} and "marker" in dropped.name[1]
    assert separate.verdict.to_dict() == {0: "recommended", 1: "worse", 2: "recommended"}
    assert separate.group.to_dict() == {0: "study and without", 1: "study and without", 2: "others"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["dataset.test_where=site=Z"], "no row has 'Z' in column 'site'. It has A, B."),
        (["dataset.test_where=site"], "takes a column and a value"),
        (["dataset.test_where=[site=A,site=B]"], "leaves no row to train on"),
        (["dataset.test_where=grade=1"], "names the target"),
        (["dataset.test_where=site=A", "dataset.test_path=good.csv"], "Use one of them"),
        (["dataset.positive=[0,1,2,3]"], "some of the labels and not all"),
        (["model.sensitivity=0.9"], "needs two classes, but there are 4. List the positive ones"),
        (["report.by=marker"], "Make a column of bands"),
        (["report.by=sight"], "report.by: study.csv has no column 'sight'"),
        (["dataset.folds=site", "cv.outer=3"], "cv.outer has no effect"),
    ],
)
def test_bad_settings_are_refused_before_any_work(command, files, words, message):
    done = command(*FILE, *words)
    assert (done.status, done.sweeps) == (2, []) and message in done.stderr


@pytest.mark.slow
def test_the_heart_study_leads_with_its_failed_validation(command, public_data):
    data = f"dataset.path={public_data}/heart_sites/heart_disease_uci.csv"
    outcome, site = "dataset.positive=[3,4]", "dataset.test_where=dataset_location=VA Long Beach"
    done = command("dataset=file", data, outcome, site, "search.metric=roc_auc", "model.sensitivity=0.9")
    (record,) = done.results
    assert record["score"]["low"] > 0.8 and record["test"]["low"] < 0.5 < record["test"]["high"] < 0.65
    assert record["warnings"][0].startswith("The external validation failed")


@pytest.mark.slow
def test_evaluate_says_what_it_left_out_and_what_the_rows_cannot_show(command, files):
    pd.read_csv("study.csv").assign(w=lambda rows: 1 + rows.index % 2).to_csv("study.csv", index=False)
    (run,) = command(*FILE, *QUICK, SEVERE, "dataset.drop=[site,patient]", "dataset.weights=w").folders
    good = pd.read_csv("good.csv")
    good.assign(grade=(good.grade > 1).astype("Int64").mask(good.index < 20)).to_csv("recoded.csv", index=False)
    stopped = command("evaluate", run, "recoded.csv", "-o", "later")
    assert (stopped.status, "merged already" in stopped.stderr, Path("later").exists()) == (2, True, False)
    setting = shlex.split(stopped.stderr.rpartition("add ")[2].rstrip(".\n"))
    assert command("evaluate", run, "recoded.csv", "-o", "later", *setting).status == 0
    warnings = " ".join(evaluation()["warnings"] + evaluation()["notes"])
    for words in (
        "Left out 20 rows with no label",
        "lacks the column 'w'",
        "No row has the class '2 or 3'",
    ):
        assert words in warnings
    assert "Report both" not in Path("later/report.md").read_text()


@pytest.mark.slow
def test_evaluate_compares_no_precision_of_another_class_and_names_a_guessed_one(command, files):
    study = pd.read_csv("study.csv").assign(grade=lambda rows: np.where(rows.grade > 1, "severe", "mild"))
    study[["age", "marker", "grade"]].to_csv("study.csv", index=False)
    study.assign(age=study.age + 0.5).to_csv("new.csv", index=False)
    (run,) = command(*FILE, *QUICK, "search.metric=average_precision").folders
    for positive, is_compared in (("severe", True), ("mild", False)):
        assert command("evaluate", run, "new.csv", "-o", "later", f"dataset.positive={positive}").status == 0
        assert (evaluation()["nested"] is not None) == is_compared
    save_model(KernelSearchCV("linear", C=1).fit(study[["age", "marker"]], study.grade), "model")
    done = command("evaluate", "model", "new.csv", "-o", "later", "--overwrite", "dataset.target=grade")
    assert "The positive class is 'severe', because it is the rarer" in done.stdout


@pytest.mark.slow
def test_a_doubtful_test_score_is_a_caution_everywhere_and_no_reassurance(command, files):
    few = pd.read_csv("good.csv")[:12].assign(marker=[-3.0] * 6 + [0.0] * 4 + [5.0] * 2, grade=[0] * 6 + [3] * 6)
    few.to_csv("few.csv", index=False)
    done = command(*FILE, *QUICK, SEVERE, "dataset.drop=[site,patient]", "dataset.test_path=few.csv")
    (record,), (run,) = done.results, done.folders
    assert record["test"]["failed"] is None and record["test"]["score"] == 8 / 12 < record["score"]["low"]
    later = command("evaluate", run, "few.csv", "-o", "later")
    reports = [path.read_text() for path in (run.parent / "report.md", Path("later/report.md"))]
    for text in (done.stdout, later.stderr, *reports):
        assert "neither failed nor confirmed" in text and "not clearly worse" not in text
    assert "Held-out rows: its study" in reports[1]
