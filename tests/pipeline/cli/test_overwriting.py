"""Nothing that a user made is replaced by a slip of the hand."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import UserError, compare, load_study, save_model

QUICK = ("kernel=linear", "search.C=1", "cv.outer=2", "cv.inner=2")


def table(seed):
    rng = np.random.default_rng(seed)
    ill = rng.random(60) < 0.5
    return pd.DataFrame({"a": rng.normal(size=60) + 2 * ill, "b": rng.normal(size=60), "y": np.where(ill, "u", "v")})


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def run(command):
    for seed, name in enumerate(("train", "new", "other")):
        table(seed).to_csv(f"{name}.csv", index=False)
    return command("dataset=file", "dataset.path=train.csv", *QUICK).folders[0]


def test_predict_replaces_only_its_own_unchanged_output(run, command):
    for data in ("new.csv", "other.csv"):
        assert command("predict", run, data, "-o", "out.csv").status == 0
    expected = load_study(run).model.predict(table(2)).tolist()
    assert pd.read_csv("out.csv").prediction.tolist() == expected
    Path("lookalike.csv").write_text("prediction\nu\nv\n")
    pd.read_csv("out.csv").assign(checked="yes").to_csv("out.csv", index=False)
    for name in ("lookalike.csv", "out.csv", "other.csv"):
        before, refused = contents(), command("predict", run, "new.csv", "-o", name)
        assert (refused.status, "add --overwrite" in refused.stderr, contents()) == (2, True, before)
        assert command("predict", run, "new.csv", "-o", name, "--overwrite").status == 0
        assert list(pd.read_csv(name)) == ["prediction", "unusual"]


@pytest.mark.parametrize("flags", [(), ("--overwrite",)])
def test_predict_never_replaces_data_a_model_or_a_record(run, command, flags):
    Path("link.csv").symlink_to("train.csv"), Path("hard.csv").hardlink_to("new.csv")
    loose = shutil.copytree(run, "loose")
    kept = ["train.csv", "link.csv", "new.csv", "hard.csv", "outputs/mlflow.db", run.parent / "sweep.json"]
    kept += [run / "predictions.csv", run / "model/model.json", run / "fresh.csv", f"{loose}/predictions.csv"]
    run_id, before = json.loads((run / "result.json").read_text())["mlflow_run_id"], contents()
    for path in kept:
        assert (command("predict", run, "new.csv", "-o", path, *flags).status, contents()) == (2, before), path
    assert (command("predict", run_id, "new.csv", "-o", "train.csv", *flags).status, contents()) == (2, before)


@pytest.mark.parametrize("name", ["results.tex", "figures/roc.svg"])
def test_a_report_leaves_the_users_files_alone(run, command, name):
    Path("paper/figures").mkdir(parents=True), Path("paper", name).write_text("mine")
    before, study = contents(), load_study(run)
    refused = command("report", run.parent, "-o", "paper")
    assert (refused.status, f"overwrite {name}" in refused.stderr, "--overwrite" in refused.stderr) == (2, True, True)
    with pytest.raises(UserError, match="add overwrite=True"):
        study.report("paper")
    assert contents() == before
    assert command("report", run.parent, "-o", "paper", "--overwrite").status == 0
    assert Path("paper", name).read_text() != "mine"
    assert study.report("paper") == Path("paper/report.html")  # Its own, by now.


@pytest.mark.slow
def test_a_report_in_one_file_and_in_other_records(run, command):
    study = load_study(run)
    Path("index.html").write_text("mine")
    for owner in (study, compare(study, study)):
        with pytest.raises(UserError, match=r"overwrite index\.html"):
            owner.report("index.html")
    assert "Verdict" in study.report("index.html", overwrite=True).read_text()
    assert study.report("index.html").exists()
    assert command("evaluate", run, "new.csv", "-o", "val").status == 0
    before = contents()
    assert [command("report", run, "-o", place).status for place in ("val", run, run.parent, "new.csv")] == [2] * 4
    assert contents() == before
    assert command("report", run.parent, "-o", run.parent).status == 0


@pytest.mark.slow
def test_an_evaluation_is_replaced_only_by_that_of_the_same_model_and_data(run, command):
    assert [command("evaluate", run, "new.csv", "-o", "val").status for _ in range(2)] == [0, 0]
    another = command("dataset=file", "dataset.path=train.csv", *QUICK, "search.C=0.01").folders[-1]
    table(3).to_csv("new.csv", index=False)
    before = contents()
    for words in ((run, "other.csv"), (run, "new.csv"), (another, "new.csv")):
        refused = command("evaluate", *words, "-o", "val")
        assert (refused.status, "--overwrite" in refused.stderr, contents()) == (2, True, before)
    assert command("evaluate", run, "other.csv", "-o", "val", "--overwrite").status == 0
    assert json.loads(Path("val/evaluation.json").read_text())["data"] == "other.csv"
    shutil.copy("new.csv", "val/predictions.csv")
    assert command("evaluate", run, "val/predictions.csv", "-o", "val", "--overwrite").status == 2


def test_saving_replaces_neither_a_runs_model_nor_another_librarys(run):
    study = load_study(run)
    Path("keras").mkdir(), Path("keras/model.json").write_text("{}")
    before = contents()
    for folder in (run / "model", "keras"):
        with pytest.raises(UserError):
            save_model(study.model, folder)
    with pytest.raises(UserError, match="run's folder"):
        study.save(run)
    assert contents() == before
    assert save_model(study.model, "mine") == save_model(study.model, "mine")
