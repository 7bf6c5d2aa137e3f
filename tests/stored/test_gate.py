"""What the released code stores, this code opens, reports, resumes and reproduces. `make gate` makes the studies."""

import json
import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest

from pipeline.cli.main import run
from pipeline.tracking.store import open_store

MADE = Path(os.environ.get("KERNELSWEEP_GATE", "nowhere")).resolve()
INDEX = json.loads((MADE / "index.json").read_text()) if "KERNELSWEEP_GATE" in os.environ else {}
CORRECTED = ["score_low", "score_high", "difference_error", "p", "p_adjusted", "p_equivalent"]
TRUST = ("--trust", "own_kernel.laplace")

pytestmark = [pytest.mark.long, pytest.mark.skipif(not INDEX, reason="needs the studies that `make gate` runs")]


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(MADE, tmp_path / "moved"))
    monkeypatch.setattr(sys, "path", sys.path.copy())


def records(sweep):
    return [json.loads(path.read_text()) for path in sorted(Path(sweep).glob("*/result.json"))]


def assert_tracked(sweep):
    client = open_store(Path("outputs").resolve(), None).client()
    for record in records(sweep):
        tracked = client.get_run(record["mlflow_run_id"])
        assert (tracked.info.status, tracked.data.metrics["score"]) == ("FINISHED", record["score"]["mean"])
        assert "model" in [item.path for item in client.list_artifacts(tracked.info.run_id)]


@pytest.mark.parametrize("name", [name for name in INDEX if name != "unfinished"])
def test_a_released_sweep_works_with_every_command(name):
    sweep, rows = INDEX[name]["sweep"], INDEX[name]["rows"]
    summary, before = pd.read_csv(f"{sweep}/summary.csv"), records(sweep)
    for model in (next(Path(sweep).glob("0-*")), before[0]["mlflow_run_id"]) if rows else ():
        assert run(["predict", str(model), rows, "-o", "now.csv", *TRUST]) == 0
        pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv(f"{name}.csv"), rtol=1e-9)
    assert run(["report", sweep]) == 0
    now = pd.read_csv(f"{sweep}/summary.csv")[summary.columns]
    for table in (now, summary):  # The release's own kernel is called laplace, which is now a name with a capital.
        table["name"] = table["name"].str.lower()
    if before[0]["design"]["groups"] or before[0]["folds"][-1]["repeat"]:  # Those intervals were too narrow.
        assert ((now.score_low <= summary.score_low + 1e-12) & (now.score_high >= summary.score_high - 1e-12)).all()
        now, summary = (table.drop(columns=CORRECTED) for table in (now, summary))
    pd.testing.assert_frame_equal(now, summary)
    assert run(["resume", sweep, *TRUST]) == (name == "failed_job")
    assert records(sweep) == before
    assert_tracked(sweep)
    assert run(["reproduce", sweep, *TRUST]) == 0


def test_an_interrupted_sweep_ends_as_the_releases_whole_one_did():
    sweep, whole = INDEX["unfinished"]["sweep"], INDEX["whole"]["sweep"]
    assert (len(records(sweep)), bool(list(Path(sweep).glob("1-*/checkpoints/fold-*")))) == (1, True)
    assert run(["resume", sweep]) == 0
    for ours, theirs in zip(records(sweep), records(whole), strict=True):
        assert ours["score"] == pytest.approx(theirs["score"])
        assert [fold["candidate"] for fold in ours["folds"]] == [fold["candidate"] for fold in theirs["folds"]]
        assert ours["permutation"]["p_value"] == theirs["permutation"]["p_value"]
    assert_tracked(sweep)


def test_released_sweeps_and_a_new_one_share_a_report():
    assert (
        run(["dataset=moons", "kernel=polynomial", "search.C=[1,8]", "cv.outer=3", "cv.inner=2", "output_dir=new"]) == 0
    )
    sweeps = [INDEX["solvers"]["sweep"], str(next(Path().glob("new/sweeps/*")))]
    assert run(["report", *sweeps, "-o", "both"]) == 0
    assert len(pd.read_csv("both/summary.csv")) == 4
