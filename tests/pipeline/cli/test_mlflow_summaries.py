"""The scores view and the descriptions of runs, as the store holds them. test_mlflow_pages.py looks at them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.tracking import markdown, summaries, view
from pipeline.tracking.runs import MAX_VALUE_LENGTH, Runs
from pipeline.tracking.store import open_store
from pipeline.tracking.ui import _install_views

STUDY = ("dataset=file", "dataset.path=train.csv", "kernel=linear", "search.C=1", "cv.outer=3", "cv.inner=2")
STORED, NOTE = Path(__file__).parents[2] / "stored", summaries.NOTE_TAG


@pytest.fixture(autouse=True)
def files(command):
    for seed, (name, effect) in enumerate((("train", 2), ("bad", 0))):
        rng = np.random.default_rng(seed)
        ill = rng.random(120) < 0.5
        values = {"a": rng.normal(size=120) + effect * ill, "b": rng.normal(size=120), "y": np.where(ill, "ill", "ok")}
        pd.DataFrame(values).to_csv(f"{name}.csv", index=False)


def states(done):
    return [(run.data.tags, run.data.metrics) for run in done.runs]


@pytest.mark.slow
def test_a_job_that_succeeds_on_resume_loses_its_alert_and_its_reason(command):
    done = command("-m", *STUDY, "dataset.path=train.csv,later.csv")
    (parent, _), _, (failed, _) = states(done)
    assert (parent["alerts"], failed["alerts"], "held_out" in failed) == ("unfinished", "job failed", False)
    assert failed[NOTE].startswith("**This job failed.**") and "later.csv does not exist" in failed[NOTE]
    pd.read_csv("train.csv")[:100].to_csv("later.csv", index=False)
    assert command("resume", done.sweeps[0]).status == 0
    (parent, _), _, (tags, metrics) = states(done)
    assert not {"alerts", "error"} & {*parent, *tags}
    assert tags[NOTE].startswith(f"Held-out rows: **accuracy {metrics['score']:.3f}**")
    assert (tags["held_out"], parent["to_publish"]) == (f"{metrics['score']:.3f}", "several")


@pytest.mark.slow
def test_a_later_failure_leads_the_pages_until_its_evaluation_is_deleted(command):
    done = command(*STUDY)
    before = [tags for tags, _ in states(done)]
    for _ in range(2):
        assert command("evaluate", done.folders[0], "bad.csv", "-o", "val", "--overwrite").status == 0
    for resumed in (False, True):
        if resumed:
            assert command("resume", done.sweeps[0]).status == 0
        (parent, _), (child, _), (evaluation, metrics), _ = states(done)
        assert parent["to_publish"] == "none"
        assert parent[NOTE].count("validation failed") == parent[NOTE][:50].count("validation failed") == 1
        assert child[NOTE].startswith("**The external validation failed.**") and "later evaluation" in child[NOTE]
        assert (evaluation["external"], "held_out" in evaluation) == (f"{metrics['test_score']:.3f}", False)
    assert evaluation["mlflow.runName"] == f"{parent['sweep']} #0 evaluation on bad.csv"
    for run in done.runs[2:]:
        done.client.delete_run(run.info.run_id)
    command("resume", done.sweeps[0])
    assert [tags for tags, _ in states(done)] == before


@pytest.mark.slow
def test_a_description_that_was_edited_is_kept(command):
    done = command(*STUDY)
    for run in done.runs:
        done.client.set_tag(run.info.run_id, NOTE, "Mine.")
    command("evaluate", done.folders[0], "bad.csv", "-o", "val")
    command("resume", done.sweeps[0])
    assert [(tags[NOTE], tags["verdict"][:6]) for tags, _ in states(done)[:2]] == [("Mine.", "failed")] * 2


@pytest.mark.slow
@pytest.mark.parametrize("way", ["ui", pytest.param("a new sweep", marks=pytest.mark.slow)])
@pytest.mark.parametrize("release", ["1", "2"])
def test_an_earlier_experiment_gets_the_view_and_loses_nothing(release, way, command, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / release, "old"))
    with closing(sqlite3.connect("outputs/mlflow.db")) as connection:
        connection.executescript(Path("mlflow.sql").read_text())
    store = open_store(Path("outputs").resolve(), None)
    client, runs, own_view = store.client(), Runs(store, "1"), {"mlflow.sharedViewState.abc": "The user's own."}
    runs.offer_tags({}, own_view)
    foreign = client.create_run("1").info.run_id
    client.log_metric(foreign, "score", 0.5), client.set_terminated(foreign)
    before = runs.search()
    if way == "ui":
        _install_views(store)
    else:
        assert command("dataset=moons", *STUDY[2:], "tracking.experiment=table").status == 0

    tags = runs.experiment_tags()
    assert json.loads(tags[view.VIEW_TAG])["name"] == "Scores" and own_view.items() <= tags.items()
    assert client.get_experiment("0").tags == {}
    for old in before:
        new = runs.state(old.run_id)
        assert old.tags.items() <= new.tags.items() and new._replace(tags=old.tags) == old
        if old.run_id == foreign:
            assert new == old
        elif "score" in old.metrics:
            score = f"{old.metrics['score']:.3f}"
            assert (new.tags["held_out"], new.tags["metric"], new.tags["alerts"]) == (score, "accuracy", "warnings")
            assert f"accuracy {score}" in new.tags[NOTE] and "not clearly better" in new.tags[NOTE]
        elif release == "2":
            assert new.tags["to_publish"] == f"{old.metrics['honest_score']:.3f}"
    now = runs.search()
    _install_views(store)
    assert (runs.experiment_tags(), runs.search()) == (tags, now)


def test_long_warnings_leave_the_score_in_place_and_no_number_is_cut(command):
    done = command(*STUDY)
    runs, run_id = Runs(open_store(done.output_dir, None), "1"), done.runs[1].info.run_id
    runs.log(run_id, tags={"warnings": "\n".join(["*" * 899 + " 0.123456"] + ["0.123456 " * 200] * 9)})
    summaries.update(runs, runs.state(run_id), {})
    note = runs.state(run_id).tags[NOTE]
    assert note.startswith("Held-out rows") and note.endswith("machine_learning)") and markdown.LEFT_OUT in note
    assert len(note) <= MAX_VALUE_LENGTH
    assert {word for word in note.partition("Warning")[2].split() if word.startswith("0")} == {"0.123456"}
