"""Kills, a full disk, crowds and moves. `make faults` runs the long forms."""

import errno
import itertools
import os
import random
import shutil
import signal
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import make_moons
from sqlalchemy import Engine, event

from pipeline import load_model
from pipeline.cli.main import run
from pipeline.selection import nested

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

KILLS, ALWAYS_RUN = 20, (2, 9, 16)
SWEEP = ("-m", "dataset=moons", "kernel=rbf,polynomial", "cv.repeats=3", "report.permutations=1", "memory_gb=1")
QUICK = ("kernel.scale=1", "search.C=[1,8]", "cv.inner=2")


@pytest.fixture(scope="module")
def uninterrupted(tmp_path_factory, empty_store):
    """The sweep's folder, and how long its jobs and report took."""
    folder = tmp_path_factory.mktemp("whole")
    shutil.copy(empty_store, folder)
    assert run([*SWEEP, f"output_dir={folder}"]) == 0
    (sweep,) = folder.glob("sweeps/*")
    return sweep, time.time() - (sweep / "sweep.json").stat().st_mtime


def check_tracking(done):
    """One finished run per job, with each point of a series once."""
    parent, *children = done.runs
    assert [run.info.status for run in done.runs] == ["FINISHED"] * (1 + len(done.results))
    assert {child.info.run_id for child in children} == {result["mlflow_run_id"] for result in done.results}
    for result in done.results:
        child = done.client.get_run(result["mlflow_run_id"])
        assert (child.data.metrics["score"], "error" in child.data.tags) == (result["score"]["mean"], False)
        assert len(done.client.get_metric_history(child.info.run_id, "fold/score")) == len(result["folds"])
        assert {"model", "result.json"} <= {item.path for item in done.client.list_artifacts(child.info.run_id)}
    assert "report.html" in [item.path for item in done.client.list_artifacts(parent.info.run_id)]


@pytest.mark.parametrize(
    "seed", [pytest.param(n, marks=[pytest.mark.long] * (n not in ALWAYS_RUN)) for n in range(KILLS)]
)
@pytest.mark.slow
def test_a_sweep_killed_at_a_random_moment_resumes_to_the_same(
    seed, command, spawn, wait_until, uninterrupted, outcomes
):
    whole, seconds = uninterrupted
    process = spawn("-m", "pipeline", *SWEEP)
    sweep = wait_until(lambda: next(Path().glob("outputs/sweeps/*"), None))
    time.sleep(seconds * (seed + random.Random(seed).random()) / KILLS)
    process.send_signal([signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, signal.SIGINT][seed % 4])
    assert "Traceback" not in process.communicate(timeout=60)[1]
    done = command("resume", sweep, "n_jobs=1")
    assert done.status == 0, done.stderr
    assert outcomes(sweep) == outcomes(whole)
    ours, theirs = (pd.read_csv(path / "summary.csv").drop(columns="seconds") for path in (sweep, whole))
    pd.testing.assert_frame_equal(ours, theirs)
    check_tracking(done)


@pytest.mark.slow
def test_an_interrupt_during_a_query_does_not_leave_the_store_locked(command, finished):
    sent = []

    def interrupt(_connection, _cursor, statement, *_rest):
        if "FROM runs" in statement and not sent and list(Path().glob("outputs/sweeps/*/*/result.json")):
            sent.append(statement)
            signal.raise_signal(signal.SIGINT)

    event.listen(Engine, "after_cursor_execute", interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            command("dataset=moons", *QUICK)
    finally:
        event.remove(Engine, "after_cursor_execute", interrupt)
    assert [run.info.status for run in finished(130, "", "", Path("outputs").resolve()).runs] == ["KILLED", "FINISHED"]


@pytest.mark.slow
def test_a_full_disk_stops_it_and_finished_folds_are_not_fitted_again(command, monkeypatch, uninterrupted, outcomes):
    writes, fitted, tested_fold = itertools.count(), [], nested.tested_fold

    def fsync(_descriptor):
        if next(writes) >= 9:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        full = command(*SWEEP)
    assert (full.status, "No space left on device. Make room" in full.stderr) == (2, True)
    kept = len(list(full.folders[0].glob("checkpoints/fold-*.npz")))

    def counting(design, *rest):
        fitted.extend(design.final[:1])  # Shuffled labels have no final selection.
        return tested_fold(design, *rest)

    monkeypatch.setattr(nested, "tested_fold", counting)
    done = command("resume", full.sweeps[0])
    assert (done.status, kept > 3, len(fitted)) == (0, True, 2 * 15 - kept)
    assert outcomes(done.sweeps[0]) == outcomes(uninterrupted[0])
    check_tracking(done)


@pytest.mark.slow
def test_it_refuses_a_running_sweep_and_changed_data_and_follows_a_move(command, spawn, wait_until, tmp_path, finished):
    X, y = make_moons(60, noise=0.3, random_state=0)
    project = Path("first")
    project.mkdir(), Path("outputs").rename(project / "outputs")
    pd.DataFrame(X, columns=["a", "b"]).assign(y=y).to_csv(project / "data.csv", index=False)
    process = spawn(
        "-m", "pipeline", "-m", "dataset=file", "dataset.path=data.csv", "cv.repeats=1,30", *QUICK, cwd=project
    )
    sweep = wait_until(lambda: next(project.glob("outputs/sweeps/*/1-*/checkpoints"), None)).parents[1]
    process.send_signal(signal.SIGSTOP)
    assert "still running" in command("resume", sweep).stderr
    process.kill(), process.wait()

    moved = project.rename(tmp_path / "é 50% %20 ?x=1")
    sweep, data = moved / sweep.relative_to(project), (moved / "data.csv").read_text()
    (moved / "data.csv").write_text(data.replace("1\n", "0\n", 1))
    assert "data.csv has changed" in command("resume", sweep).stderr
    (moved / "data.csv").write_text(data)
    assert command("resume", sweep).status == 0
    done = finished(0, "", "", moved / "outputs")
    check_tracking(done)
    by_id = ("predict", done.results[0]["mlflow_run_id"], moved / "data.csv", "-o", "out.csv")
    assert command(*by_id, "--output-dir", done.output_dir).status == 0
    assert pd.read_csv("out.csv", dtype=str).prediction.tolist() == load_model(done.folders[0]).predict(X).tolist()
    assert (
        command("report", sweep).status == command("dataset=moons", *QUICK, f"output_dir={done.output_dir}").status == 0
    )
    assert not project.exists()


@pytest.mark.slow
def test_a_failed_job_is_tried_again_in_its_own_run(command):
    X, y = make_moons(60, noise=0.3, random_state=0)
    pd.DataFrame(X, columns=["a", "b"]).assign(y=y).to_csv("here.csv", index=False)
    failed = command("-m", "dataset=file", "dataset.path=here.csv,late.csv", *QUICK)
    assert failed.status == 1
    shutil.copy("here.csv", "late.csv")
    done = command("resume", failed.sweeps[0])
    assert (done.status, len(done.results), "error" in done.runs[0].data.tags) == (0, 2, False)
    check_tracking(done)


@pytest.mark.parametrize("count", [2, pytest.param(8, marks=pytest.mark.long)])
@pytest.mark.slow
def test_sweeps_start_together_on_a_store_whose_creation_was_killed(count, spawn, wait_until, tmp_path, finished):
    argv = ("-m", "pipeline", "dataset=moons", "n_jobs=1", "tracking.experiment=crowd", "cv.repeats=1", *QUICK)
    first = spawn(*argv, cwd=tmp_path)
    wait_until(lambda: any(path.stat().st_size for path in tmp_path.glob("outputs/.new-store-*/mlflow.db")))
    first.kill(), first.wait()
    assert not (tmp_path / "outputs/mlflow.db").exists()
    crowd = [spawn(*argv, cwd=tmp_path) for _ in range(count)]
    errors = [process.communicate(timeout=600)[1] for process in crowd]
    assert [process.returncode for process in crowd] == [0] * count, errors
    done = finished(0, "", "", tmp_path / "outputs")
    assert [run.info.status for run in done.runs] == ["FINISHED"] * 2 * count
    assert {run.info.experiment_id for run in done.runs} == {done.client.get_experiment_by_name("crowd").experiment_id}
    assert len(done.results) == count


@pytest.mark.slow
def test_folds_of_a_custom_kernel_that_was_mended_are_not_kept(command, monkeypatch, outcomes):
    Path("mended.py").write_text("def k(X, Z):\n    return X @ Z.T\n")
    study = ("dataset=moons", "kernel=custom", "kernel.function=mended.k", *QUICK[1:])
    with monkeypatch.context() as patch:
        patch.setattr(nested, "advise", None)  # So it fails after its last fold.
        (sweep,) = command(*study).sweeps
    del sys.modules["mended"]
    Path("mended.py").write_text("def k(X, Z):\n    return (X @ Z.T + 1) ** 3\n")
    assert command("resume", sweep, "--trust", "mended.k").status == 0
    assert outcomes(sweep) == outcomes(command(*study).sweeps[1])
