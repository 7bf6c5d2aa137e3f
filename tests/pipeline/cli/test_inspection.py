"""Breakdown on the command line: said, stored, and never made anew."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml

from pipeline import load_study, read_data
from pipeline.data import inspection
from tests.quick import nested_cv

QUICK = ("dataset=file", "dataset.path=visits.csv", "search.C=8", "cv.inner=2")


@pytest.fixture
def visits(command):
    rng, subject = np.random.default_rng(0), np.arange(160) // 4
    table = pd.DataFrame(rng.normal(size=(40, 5))[subject] + rng.normal(0, 0.2, (160, 5))).add_prefix("x").round(3)
    table.insert(0, "sample", [f"M{300 + one}_{row % 4}" for row, one in enumerate(subject)])
    table.insert(1, "accession", 1000 + rng.integers(1, 9, 160).cumsum())
    table["y"] = np.array(["a", "b"])[rng.permutation(40) % 2][subject]
    table.to_csv("visits.csv", index=False)
    return table


def forbid_inspection(monkeypatch):
    for inspectors in ("OF_COLUMNS", "OF_ROWS"):
        monkeypatch.setattr(inspection, inspectors, [lambda _: pytest.fail("A stored run was inspected.")])


@pytest.mark.slow
def test_findings_are_said_stored_and_not_made_anew(command, visits, monkeypatch):
    done = command(*QUICK)
    (run,), (result,) = done.folders, done.results
    assert result["score"]["mean"] < 0.7 and result["design"]["groups"] == 40
    report = (run.parent / "report.md").read_text()
    for text in (done.stderr, report):
        assert "'sample' had 40 different stems of ids" in text
        assert "'accession' held running numbers" in text
    assert done.stderr.count("visits: 160 rows") == 1 and "cv.independent=true" in done.stderr
    stored = yaml.safe_load((run / "config.yaml").read_text())["dataset"]
    assert (stored["groups"], stored["stem"], stored["drop"]) == ("sample", [0, 2], ["accession"])

    forbid_inspection(monkeypatch)
    assert command("reproduce", run.parent).status == 0
    (run / "result.json").unlink()
    assert command("resume", run.parent).status == 0
    again = json.loads((run / "result.json").read_text())
    assert (again["dataset"], again["score"]) == (result["dataset"], result["score"])


@pytest.mark.slow
def test_a_config_that_was_stored_without_findings_keeps_its_meaning(command, visits, monkeypatch):
    with monkeypatch.context() as earlier:
        for inspectors in ("OF_COLUMNS", "OF_ROWS"):
            earlier.setattr(inspection, inspectors, [])
        (run,) = command(*QUICK).folders
    assert load_study(run).score.mean > 0.9
    assert command("reproduce", run.parent).status == 0


@pytest.mark.slow
def test_a_study_from_python_is_reproduced_with_its_findings(command, visits, monkeypatch):
    pd.concat([visits, visits[:40]]).drop(columns=["sample", "accession"]).sample(frac=1, random_state=0).to_csv(
        "copies.csv", index=False
    )
    runs = [nested_cv(read_data(name), C=8, inner=2).save("outputs") for name in ("visits.csv", "copies.csv")]
    forbid_inspection(monkeypatch)
    for run in runs:
        assert "kept in one fold" in str(load_study(run))
        assert command("reproduce", run).status == 0


@pytest.mark.slow
def test_all_questions_come_at_once_and_before_anything_is_written(command, visits):
    rows = np.arange(160)
    visits.assign(fold=rows // 4 % 5, x0=visits.x0.mask(rows % 13 == 0, -999)).to_csv("visits.csv", index=False)
    done = command("-m", *QUICK, "dataset.target=y", "kernel=linear,rbf")
    assert (done.status, done.sweeps) == (2, [])
    assert "2 questions" in done.stderr and "dataset.folds=fold" in done.stderr and "-999" in done.stderr
    done = command(*QUICK, "dataset.target=y", "dataset.folds=fold", "dataset.missing=-999")
    assert done.results[0]["score"]["mean"] < 0.7


@pytest.mark.slow
def test_a_file_that_arrives_later_is_inspected_when_its_job_is_resumed(command, visits):
    done = command("-m", QUICK[0], "dataset.path=visits.csv,other.csv", *QUICK[2:])
    assert len(done.results) == 1
    visits.to_csv("other.csv", index=False)
    done = command("resume", done.sweeps[0])
    assert [result["design"]["groups"] for result in done.results] == [40, 40]


def test_parkinsons_is_scored_on_new_speakers(public_data):
    data = read_data(public_data / "parkinsons/parkinsons.data", target="status")
    assert len(set(data.groups)) == 32
    assert 0.75 < nested_cv(data).score.mean < 0.87
