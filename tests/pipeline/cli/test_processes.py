"""What needs a process of its own: signals and the UI server."""

import json
import signal
import socket
import sys
import time
import urllib.request

import psutil
import pytest


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize(
    ("solver", "number"), [("smo", signal.SIGTERM), ("osqp", signal.SIGINT), ("cvxpy", signal.SIGINT)]
)
@pytest.mark.slow
def test_an_interrupt_ends_the_sweep_and_its_runs(solver, number, command, finished, spawn, tmp_path):
    process = spawn("-m", "pipeline", f"solver={solver}", "cv.repeats=500", "n_jobs=2")
    assert any(f"rbf {solver}" in line for line in process.stderr)  # The job has started.
    time.sleep(1.5)
    process.send_signal(number)
    stdout, stderr = process.communicate(timeout=60)
    done = finished(process.returncode, stdout, stderr, tmp_path / "outputs")
    assert (done.status, "Traceback" in stderr) == (130, False)
    assert [run.info.status for run in done.runs] == ["KILLED", "KILLED"]
    assert f"python -m pipeline resume outputs/sweeps/{done.sweeps[0].name}" in stderr


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("command_name", ["resume", "predict"])
def test_an_interrupt_that_lands_in_a_finaliser_is_not_lost(command_name, spawn):
    script = """
import os, signal, sys, time
from pipeline.cli import main

def linger(seconds):
    for _ in range(100 * seconds):
        time.sleep(0.01)

class Faulty:
    def __del__(self):
        raise ValueError("still reported")

class Interrupted:
    def __del__(self):
        os.kill(os.getpid(), signal.SIGTERM)
        linger(20)

def command(_argv):
    Faulty(), Interrupted()
    linger(20)
    return 0

main.run = command
main.main()
"""
    process = spawn("-c", script, command_name)
    stderr = process.communicate(timeout=120)[1]
    assert (process.returncode, "KeyboardInterrupt" in stderr, "still reported" in stderr) == (130, False, True)


@pytest.mark.plots
@pytest.mark.slow
def test_the_ui_serves_runs_and_plots_and_leaves_no_process(command, spawn):
    (result,) = command("dataset=moons", "search.C=1").results
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "Choose another with --port" in command("ui", "--port", port).stderr
    get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with spawn("-m", "pipeline", "ui", "--port", port) as process:
        try:
            address, run_id = f"http://127.0.0.1:{port}", result["mlflow_run_id"]
            assert "Open this" in process.stdout.readline()
            assert process.stdout.readline().startswith(f"{address}/#/experiments/1/runs?")
            servers = psutil.Process(process.pid).children(recursive=True)
            run = json.load(get(f"{address}/api/2.0/mlflow/runs/get?run_id={run_id}"))["run"]
            assert run["info"]["run_name"].endswith(" #0 moons rbf smo")
            assert get(f"{address}/get-artifact?run_uuid={run_id}&path=plots/boundary.png").read(4) == b"\x89PNG"
        finally:
            process.terminate()
    assert servers
    assert not [server for server in servers if server.is_running() and server.status() != psutil.STATUS_ZOMBIE]
