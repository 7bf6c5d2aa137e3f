"""Faults that must be named early and plainly: a wrong value in a sweep, a damaged table, a cluster without workers."""

import subprocess
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import UserError, load_study
from pipeline.sweeps import job
from tests.quick import nested_cv

QUICK = ("dataset=file", "dataset.path=rows.csv", "kernel=linear", "search.C=[1,8]", "cv.outer=2", "cv.inner=2")


@pytest.fixture(autouse=True)
def files(command):
    rng = np.random.default_rng(0)
    for name in ("rows", "test"):
        a, b = rng.normal(size=(2, 60))
        frame = pd.DataFrame({"id": [f"{name}{row}" for row in range(60)], "a": a, "b": b})
        frame.assign(y=np.where(a + rng.normal(size=60) > 0, "u", "v")).to_csv(f"{name}.csv", index=False)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("dataset.drop=null,no_such_column", "no_such_column"),
        ("dataset.positive=u,no_such_class", "no_such_class"),
        ("report.by=null,no_such_column", "no_such_column"),
        ("dataset.path=rows.csv,empty.csv", "empty.csv"),
        ("cv.outer=2,500", "500"),
    ],
)
def test_a_later_jobs_mistake_is_refused_before_the_first(setting, cause, command, monkeypatch):
    Path("empty.csv").touch()
    monkeypatch.setattr(job, "run_study", None)
    done = command("-m", *QUICK, setting)
    assert (done.status, done.sweeps, cause in done.stderr) == (2, [], True), done.stderr


@pytest.mark.slow
def test_every_damaged_table_gets_the_usual_error(command):
    (run,) = command(*QUICK, "dataset.test_path=test.csv", "dataset.row_id=id", "report.importance=true").folders
    uses = {
        "search.csv": lambda study: study.to_frame("candidates"),
        "importance.csv": lambda study: study.importance,
        "predictions.csv": lambda study: study.to_frame("predictions"),
        "test_predictions.csv": lambda study: study.plot("test_confusion"),
        "data_summary.csv": lambda study: study.report("paper"),
    }
    for name, use in uses.items():
        whole = (run / name).read_bytes()
        lines = whole.splitlines(keepends=True)
        damages = [b"", b"\xff\xfe\x00\n", b"other,table\n1,2\n", whole[:-3], lines[0] + b"1\n"]
        for content in [*damages, *([b"".join(lines[:2])] if name != "data_summary.csv" else [])]:
            (run / name).write_bytes(content)
            with pytest.raises(UserError, match=f"{name} is damaged"):
                use(load_study(run))
        (run / name).write_bytes(whole)
        use(load_study(run))


@pytest.mark.slow
def test_a_sweep_ends_when_its_last_dask_worker_dies(command, spawn, free_port, monkeypatch):
    distributed, address = pytest.importorskip("distributed"), f"tcp://127.0.0.1:{free_port}"
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    spawn("-m", "distributed.cli.dask_scheduler", "--port", free_port, *loopback, **quiet)
    worker = spawn("-m", "distributed.cli.dask_worker", address, "--nthreads", 1, "--no-nanny", *loopback, **quiet)
    with distributed.Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(1)
    submit = distributed.Client.submit
    monkeypatch.setattr(distributed.Client, "submit", lambda *words, **more: worker.kill() or submit(*words, **more))
    monkeypatch.setattr("pipeline.selection.cluster.RESTART_SECONDS", 0.5)
    done = command("-m", *QUICK, "seed=0,1", f"cluster.scheduler={address}")
    assert (done.status, done.stderr.count("last Dask worker has gone"), len(done.folders)) == (1, 1, 1)
    assert "No Dask worker is left" in done.stderr and "python -m pipeline resume" in done.stderr
    assert "RUNNING" not in {run.info.status for run in done.runs}
    assert len(command("resume", done.sweeps[0]).results) == 2


@pytest.mark.slow
def test_the_boundary_of_many_classes_never_holds_all_pairs_at_all_points():
    rng, y = np.random.default_rng(0), np.repeat(np.arange(60), 6)
    X = rng.normal(size=(60, 3))[y] + 0.01 * rng.normal(size=(360, 3))
    study = nested_cv(X, [f"c{code}" for code in y], kernel="linear", C=1, outer=2, inner=2)
    tracemalloc.start()
    try:
        study.plot("boundary")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 60 * 59 / 2 * 220**2 * 8 / 4
