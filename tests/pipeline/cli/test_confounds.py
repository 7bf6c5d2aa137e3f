"""Confounds and sites, from the command to the report, MLflow and the model's use."""

import shlex

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

from benchmarks.confounds import Case
from pipeline import load_model
from pipeline.results import without_rows
from pipeline.results.run import load_run

STUDY = ("dataset=file", "dataset.path=brains.csv", "search.metric=roc_auc")
QUICK = ("kernel.scale=1", "search.C=1")
BOTH = "dataset.confounds=[age,site]"


def write(case, seed=0, name="brains.csv"):
    frame, ill = case.draw(seed)
    frame = frame.round(4).assign(site=np.array(["Ulm", "Oslo", "Lyon", "Graz"])[frame["site"]], ill=ill.astype(int))
    frame.to_csv(name, index=False)
    return frame


@pytest.mark.slow
def test_a_site_gets_its_own_score_unasked_and_the_offered_command_tests_new_sites(command):
    write(Case(""))
    done = command(*STUDY, *QUICK)
    alone = done.results[0]["confounds"]["alone"]
    assert f"The ROC AUC from 'site' alone is {alone['mean']:.3f}" in done.stderr
    (line,) = [line for line in done.stdout.splitlines() if line.startswith("To test on new sites: ")]
    assert line.partition(": ")[2] in (done.folders[0].parent / "report.md").read_text()
    again = command(*shlex.split(line.partition("python -m pipeline ")[2]))
    assert sorted(fold["name"] for fold in again.results[-1]["folds"]) == ["Graz", "Lyon", "Oslo", "Ulm"]
    assert "To test on new sites" not in again.stdout


@pytest.mark.slow
def test_if_the_features_add_nothing_the_summary_and_the_report_lead_with_that(command):
    write(Case(""))
    done = command(*STUDY, *QUICK, BOTH)
    assert (done.stdout + done.stderr).count("The features add nothing") == 2  # With the first look at the score.
    report = (done.folders[0].parent / "report.md").read_text()
    assert report.index("The features add nothing") < report.index("Score to publish")
    assert "were not features" in report.partition("## Methods")[2] and "20 features" in report
    assert done.runs[-1].data.tags["confounds"] == done.results[0]["confounds"]["verdict"] != "adds"


@pytest.mark.slow
@pytest.mark.plots
def test_from_a_labels_file_to_predict_evaluate_the_server_and_reproduce(command):
    for part, seed in (("train", 0), ("new", 0)):
        frame = write(Case("", signal=2), seed).assign(id=[f"S{row}" for row in range(300)])
        frame = frame[:220] if part == "train" else frame[220:]
        frame.drop(columns=["age", "site", "ill"]).to_csv(f"{part}.csv", index=False)
        frame[["id", "site", "age", "ill"]][::-1].to_csv(f"{part} pheno.csv", index=False)
    files = "dataset.path=train.csv", "dataset.labels=train pheno.csv"
    done = command("dataset=file", *files, *QUICK, BOTH, "preprocess.deconfound=combat")
    assert done.status == 0 and "Warning" not in done.stderr, done.stderr
    (folder,), found, metrics = done.folders, done.results[0]["confounds"], done.runs[-1].data.metrics
    for name in ("alone", "added", "within", "control"):
        assert found[name]["low"] < found[name]["mean"] == metrics[f"confounds_{name}"] < found[name]["high"]
    assert "The control passed" in done.stdout and (folder / "plots/boundary.png").exists()

    assert (
        "lacks columns that the model needs: site, age" in command("predict", folder, "new.csv", "-o", "a.csv").stderr
    )
    assert command("predict", folder, "new.csv", "new pheno.csv", "-o", "out.csv").status == 0
    expected = load_model(folder).predict(frame).astype(int)
    np.testing.assert_array_equal(pd.read_csv("out.csv")["prediction"], expected)
    served = mlflow.pyfunc.load_model(str(folder / "model")).predict(frame.drop(columns=["id", "ill"]))
    np.testing.assert_array_equal(served["prediction"].astype(int), expected)
    evaluated = command("evaluate", folder, "new.csv", "dataset.labels=new pheno.csv", "-o", "validation")
    assert f"{np.mean(expected == frame['ill']):.3f}" in evaluated.stdout
    assert command("reproduce", folder).status == 0
    assert "Oslo" in load_run(folder).record.model_dump_json()
    assert "Oslo" not in without_rows.run(load_run(folder)).record.model_dump_json()


@pytest.mark.slow
def test_in_a_sweep_a_run_whose_control_fails_has_no_part_in_the_score_to_publish(command):
    write(Case("", binary=True))
    trees = "learner.params={n_estimators:20,max_features:sqrt,min_samples_leaf:5}"
    done = command("-m", *STUDY, *QUICK, BOTH, "preprocess.deconfound=linear", "learner=svm,forest", trees)
    svm, forest = done.results
    assert forest["score"]["mean"] > 0.7 > svm["score"]["high"] and "The control failed" in done.stdout + done.stderr
    summary = pd.read_csv(done.folders[0].parent / "summary.csv").set_index("learner")
    assert summary["verdict"].to_dict() == {"svm": "recommended", "forest": "failed control"}
    assert summary["honest_score"]["svm"] == svm["score"]["mean"] and np.isnan(summary["honest_score"]["forest"])
    assert f"predict outputs/sweeps/{done.folders[0].parent.name}/{done.folders[0].name}" in done.stdout
    assert sorted(run.data.tags["verdict"] for run in done.runs)[0] == "failed control"
    assert "The control failed" in "".join(
        vars(command("register", done.folders[1], "leak"))[one] for one in ("stdout", "stderr")
    )
    version = done.client.get_model_version("leak", "1")
    assert (version.tags["verdict"], "validation" in version.tags) == ("failed control", False)
    assert version.description.startswith("The control failed")


@pytest.mark.slow
def test_on_fcon1000_the_site_alone_does_nearly_as_well_as_each_sites_median(command, public_data):
    path = public_data / "sites/fcon1000.csv"
    keys = "dataset.target=age", "dataset.confounds=site", "learner=ridge", "search.metric=mae"
    found = command("dataset=file", f"dataset.path={path}", *keys).results[0]["confounds"]
    frame = pd.read_csv(path)
    by_medians = (frame["age"] - frame.groupby("site")["age"].transform("median")).abs().mean()
    assert by_medians < found["alone"]["mean"] < 1.1 * by_medians and len(found["within"]["levels"]) == 23
