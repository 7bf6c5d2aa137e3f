"""A failed validation leads wherever a verdict appears, and rows that the model has seen validate nothing."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import compare, load_model, load_study, save_model

STUDY = ("dataset=file", "dataset.path=train.csv", "dataset.groups=patient", "search.C=1", "cv.outer=3", "cv.inner=2")
HEADLINE, FAILED = "The external validation failed", "failed validation"


def patients(site, seed, effect=2.0):
    rng = np.random.default_rng(seed)
    ill = rng.random(120) < 0.5
    values = {"a": rng.normal(size=120) + effect * ill, "b": rng.normal(size=120), "y": np.where(ill, "ill", "well")}
    return pd.DataFrame({"patient": [f"{site}{row // 2}" for row in range(120)]} | values)


@pytest.fixture(autouse=True)
def files(command):
    for name, frame in (("train", patients("A", 0)), ("good", patients("B", 1)), ("bad", patients("C", 2, 0))):
        frame.to_csv(f"{name}.csv", index=False)


def evaluation():
    return json.loads(Path("val/evaluation.json").read_text())


@pytest.mark.slow
def test_a_failure_on_the_test_set_leads_everywhere(command):
    done = command("-m", *STUDY, "kernel=linear,rbf", "dataset.test_path=bad.csv")
    assert HEADLINE in done.stdout.strip().splitlines()[0]
    assert not any(words in done.stdout for words in ("Recommended", "to publish", "pipeline predict"))
    summary = pd.read_csv(done.sweeps[0] / "summary.csv")
    assert summary.honest_score.isna().all() and set(summary.verdict) == {FAILED}
    assert list(done.results[0].items())[1] == ("validation", "failed")
    for name in ("report.md", "results.tex"):
        assert not any(cell in (done.sweeps[0] / name).read_text() for cell in ("| recommended", "& recommended"))

    parent, *children = done.runs
    assert parent.data.tags["verdict"].startswith(FAILED) and "honest_score" not in parent.data.metrics
    assert parent.data.metrics["recommended_test_score"] == pytest.approx(summary.test_score[0])
    assert {(run.data.tags["verdict"], run.data.tags["recommended"]) for run in children} == {(FAILED, "false")}
    assert command("register", done.folders[0], "risk").stdout.startswith(HEADLINE)
    version = done.client.get_model_version("risk", "1")
    assert version.tags["verdict"] == FAILED and version.description.startswith(HEADLINE)
    assert HEADLINE in command("predict", "models:/risk/1", "good.csv", "-o", "out.csv").stderr

    studies = list(map(load_study, done.folders))
    verdicts = compare(*studies)
    assert studies[0].failure.startswith(HEADLINE) and HEADLINE in repr(studies[0]).splitlines()[1]
    assert studies[0]._repr_html_().index(HEADLINE) < studies[0]._repr_html_().index("accuracy")
    assert HEADLINE in repr(verdicts).splitlines()[0] and "to publish" not in repr(verdicts)
    assert set(verdicts.to_frame().verdict) == {FAILED} and verdicts.failure == verdicts.recommended.failure


@pytest.mark.slow
def test_a_later_failure_reaches_mlflow_and_the_registry(command):
    done = command(*STUDY, "kernel=linear")
    (run,), client = done.folders, done.client
    parent, child = (one.info.run_id for one in done.runs)

    def verdicts():
        return [client.get_run(one).data.tags["verdict"] for one in (parent, child)]

    assert command("evaluate", run, "good.csv", "-o", "fine").status == 0
    assert HEADLINE not in command("register", run, "before").stdout and verdicts()[1] == "recommended"
    assert command("evaluate", run, "bad.csv", "-o", "val").stdout.startswith(HEADLINE)
    assert list(evaluation().items())[1] == ("validation", "failed")
    assert all(verdict.startswith(FAILED) for verdict in verdicts())
    command("resume", run.parent)
    assert all(verdict.startswith(FAILED) for verdict in verdicts())
    assert command("register", child, "after").stdout.startswith(HEADLINE)
    assert {client.get_model_version(name, "1").tags["verdict"] for name in ("before", "after")} == {FAILED}
    client.delete_run(evaluation()["mlflow_run_id"])
    command("resume", run.parent)
    assert verdicts()[1] == "recommended"


@pytest.mark.parametrize("seen", ["subjects", "copies", "subjects, with the training file gone"])
def test_rows_that_the_model_has_seen_are_left_out(seen, command):
    (run,), train, good = command(*STUDY, "kernel=linear").folders, patients("A", 0), patients("B", 1)
    old = train[:4].assign(patient="Z") if seen == "copies" else train[:40].assign(b=lambda rows: rows.b + 0.01)
    pd.concat([old, good]).to_csv("mixed.csv", index=False)
    if "gone" in seen:
        Path("train.csv").unlink()
    done = command("evaluate", run, "mixed.csv", "-o", "val")
    assert f"Left out {len(old)} rows that the model has seen" in done.stdout
    assert f"Left out {len(old)} rows" in Path("val/report.md").read_text()
    assert pd.read_csv("val/predictions.csv").row.tolist() == list(range(len(old), len(old) + 120))
    assert evaluation()["score"]["mean"] == pytest.approx(np.mean(load_model(run).predict(good) == good.y))


@pytest.mark.slow
def test_later_visits_are_left_out_though_the_study_had_one_row_for_each_subject(command):
    visits = patients("A", 0)
    visits[::2].to_csv("train.csv", index=False)
    pd.concat([visits[1:40:2], patients("B", 1)]).to_csv("mixed.csv", index=False)
    (run,) = command(*(word for word in STUDY if "groups" not in word), "kernel=linear").folders
    assert load_study(run).held_out.prediction.truth.groups is None
    assert "Left out 20 rows that the model has seen" in command("evaluate", run, "mixed.csv", "-o", "val").stdout
    assert pd.read_csv("val/predictions.csv").row.tolist() == list(range(20, 140))


@pytest.mark.slow
def test_a_file_with_no_new_rows_stops_unless_they_are_declared_new(command):
    (run,) = command(*STUDY, "kernel=linear").folders
    save_model(load_model(run), "bare")
    patients("A", 5).to_csv("same_ids.csv", index=False)
    pd.concat([patients("A", 0)[::-1], patients("B", 1)]).to_csv("merged.csv", index=False)
    for model, data in ((run, "train.csv"), ("bare", "merged.csv"), (run, "same_ids.csv")):
        stopped = command("evaluate", model, data, "-o", "val")
        assert (stopped.status, "add dataset.test_overlap=keep" in stopped.stderr, Path("val").exists()) == (
            2,
            True,
            False,
        )
    assert command("evaluate", run, "same_ids.csv", "-o", "val", "dataset.test_overlap=keep").status == 0
    assert (evaluation()["rows"], evaluation()["groups"]) == (120, 60)


@pytest.mark.slow
def test_equal_rows_of_a_few_categories_are_no_copies(command):
    for seed, name in enumerate(("train", "good")):
        frame = patients(name, seed)
        frame.assign(a=frame.a.round().clip(0, 2), b=frame.b > 0).to_csv(f"{name}.csv", index=False)
    (run,) = command(*STUDY, "kernel=linear").folders
    for model in (run, save_model(load_model(run), "bare")):
        assert command("evaluate", model, "good.csv", "-o", "val", "--overwrite").status == 0
        assert evaluation()["rows"] == 120
