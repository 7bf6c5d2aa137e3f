"""Launchers and a Dask cluster give what one process gives."""

import json
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml

from tests.quick import once

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")

SWEEP = ("-m", "dataset=moons", "kernel.scale=1", "search.C=[1,8]", "solver.max_iter=100000,1")


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
@pytest.mark.slow
def test_a_launcher_divides_the_machine_and_only_the_command_tracks(
    launcher, command, spawn, outcomes, finished, tmp_path
):
    pytest.importorskip(f"hydra_plugins.hydra_{launcher.removesuffix('_local')}_launcher")
    (alone,) = command(*SWEEP).sweeps
    words = *once(SWEEP), f"hydra/launcher={launcher}", "n_jobs=4", "memory_gb=3", "output_dir=new 100%"
    process = spawn("-m", "pipeline", *words)
    stdout, stderr = process.communicate(timeout=300)
    done = finished(process.returncode, stdout, stderr, tmp_path / "new 100%")
    assert (done.status, "Traceback" in stderr, "None of the 2 candidates converged" in stderr) == (1, False, True)
    assert outcomes(done.sweeps[0]) == outcomes(alone)
    config = yaml.safe_load((done.folders[0] / "config.yaml").read_text())
    assert (config["n_jobs"], config["memory_gb"]) == (2, 1.5)
    assert sorted(run.info.status for run in done.runs) == ["FAILED", "FAILED", "FINISHED"]
    assert len({run.info.experiment_id for run in done.runs}) == 1
    assert done.client.get_run(done.results[0]["mlflow_run_id"]).info.status == "FINISHED"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new 100%", "outputs"]


@pytest.mark.parametrize("launcher", ["joblib", pytest.param("submitit_local", marks=pytest.mark.long)])
@pytest.mark.slow
def test_ctrl_c_ends_a_launchers_processes_and_resume_goes_on(launcher, command, spawn, wait_until):
    pytest.importorskip(f"hydra_plugins.hydra_{launcher.removesuffix('_local')}_launcher")
    process = spawn("-m", "pipeline", *SWEEP[:-1], "seed=0,1", "cv.repeats=8", f"hydra/launcher={launcher}", "n_jobs=2")
    sweep = wait_until(lambda: next(Path().glob("outputs/sweeps/*/*/checkpoints"), None)).parents[1]
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    assert (process.wait(60), len(workers) >= 2) == (130, True)
    wait_until(lambda: not any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers))
    done = command("resume", sweep, *["--no-launcher"] * (launcher == "joblib"))
    assert (done.status, "Launched 2 jobs" in done.stderr) == (0, launcher != "joblib")
    assert [run.info.status for run in done.runs] == ["FINISHED"] * 3


@pytest.mark.slow
def test_a_study_on_dask_survives_a_worker_and_sends_its_data_once(
    command, spawn, wait_until, outcomes, free_port, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    study, address = ("cv.repeats=3", "report.permutations=1", "model.probability=true"), f"tcp://127.0.0.1:{free_port}"
    assert "No Dask scheduler answers" in command("cluster.scheduler=nonsense://127.0.0.1:1").stderr
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    spawn("-m", "distributed.cli.dask_scheduler", "--port", free_port, *loopback, **quiet)
    worker = ("-m", "distributed.cli.dask_worker", address, "--nthreads", 1, "--no-nanny", *loopback)
    workers = [spawn(*worker, **quiet) for _ in range(2)]
    (local,) = command(*study).sweeps
    with distributed.Client(address, timeout=120, set_as_default=False) as client:
        client.wait_for_workers(2)
        sizes, submit = [], distributed.Client.submit

        def watched(self, *arguments, **options):
            sizes.append(len(pickle.dumps(arguments[1:])))
            if len(sizes) == 30:
                workers[0].kill()
            return submit(self, *arguments, **options)

        monkeypatch.setattr(distributed.Client, "submit", watched)
        done = command(*study, f"cluster.scheduler={address}")
        assert done.status == 0, done.stderr
        # A few tasks hold a search's table of scores. None has room for an outer fold's training rows.
        assert sorted(sizes)[len(sizes) // 2] < 2000 and max(sizes) < 455 * 30 * 8
        others = ("-m", "learner=forest,boosting", "learner.params={max_leaf_nodes:4}", "cv.outer=2", "cv.inner=2")
        others += ("dataset=moons", "learner.params.min_samples_leaf=20")
        here, there = (command(*others, f"cluster.scheduler={place}").sweeps[-1] for place in ("null", address))
        assert outcomes(here) == outcomes(there)
        for more in (("preset=fast", "report.permutations=1"), ("learner=local_svm", "learner.cell_size=60")):
            more += ("dataset=moons", "search.C=[0.1,8]")
            here, there = (command(*more, f"cluster.scheduler={place}").sweeps[-1] for place in ("null", address))
            assert outcomes(here) == outcomes(there)
        (plugins,) = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    assert outcomes(done.sweeps[1]) == outcomes(local)
    assert len(sizes) > 90
    assert not [name for name in plugins if "kernelsweep" in name]
    assert (
        json.loads((done.sweeps[1] / "sweep.json").read_text())["jobs"][0]["config"]["cluster"]["scheduler"] == address
    )


@pytest.mark.long
def test_a_joblib_process_that_dies_fails_only_its_own_job(command):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    Path("fatal.py").write_text("import os\ndef k(X, Z, dies):\n    return os._exit(9) if dies else X @ Z.T\n")
    kernels = "kernel.expression=custom(fatal.k, dies=true),custom(fatal.k, dies=false)"
    done = command(
        "-m", "dataset=moons", "search.C=1", "kernel=composite", kernels, "hydra/launcher=joblib", "n_jobs=2"
    )
    assert (done.status, [result["job"] for result in done.results], "#0 (" in done.stderr) == (1, [1], True)
