"""MLflow's web interface on a local store."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from pipeline.errors import UserError
from pipeline.tracking import view
from pipeline.tracking.client import CREDENTIALS
from pipeline.tracking.database import database_path
from pipeline.tracking.runs import OURS, Runs
from pipeline.tracking.store import Store, open_store

HOST = "127.0.0.1"
# MLflow keeps these three in the browser alone, and stores its mode only when it is changed.
FIRST_VISIT = (
    'The first time: close the assistant, click "Override saved view", then "GenAI" and "Model training" at the top '
    "left, to keep these columns and this mode."
)


def serve(output_dir: Path, port: int, note: Callable[[str], None], on_ready: Callable[[str], None]) -> None:
    """Run until interrupted. `on_ready` gets the address once it answers."""
    database = database_path(output_dir)
    if not database.exists():
        raise UserError(f"There is no MLflow store at {database}. Run a study first, or pass --output-dir.")
    _check_free(port)
    store = open_store(output_dir, None)
    note("Starting MLflow's UI, which takes some seconds.")
    command = [sys.executable, "-m", "mlflow", "ui", "--backend-store-uri", store.uri]
    command += ["--default-artifact-root", (output_dir / "artifacts").as_uri(), "--no-serve-artifacts"]
    # MLflow's defaults start 16 processes, for features that browsing does not need.
    command += ["--host", HOST, "--port", str(port), "--workers", "1"]
    environment = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    for name in ("MLFLOW_TRACKING_URI", *CREDENTIALS):
        environment.pop(name, None)
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            address = f"http://{HOST}:{port}"
            _install_views(store)
            page = _latest_runs_page(store)
            while server.poll() is None and not _answers(address):
                time.sleep(0.2)
            if server.poll() is None:
                on_ready(address + page)
            server.wait()
        finally:
            _stop(server.pid)
        log.seek(0)
        raise UserError("MLflow's UI stopped. Its last words:\n" + "".join(log.readlines()[-5:]))


def _install_views(store: Store) -> None:
    client = store.client()
    for experiment in client.search_experiments():
        if client.search_runs([experiment.experiment_id], OURS, max_results=1):
            view.install(Runs(store, experiment.experiment_id), check_runs=True)


def _latest_runs_page(store: Store) -> str:
    """The start page opens in MLflow's generative-AI mode, which hides runs."""
    client = store.client()
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    for run in client.search_runs(experiments, OURS, max_results=1):
        return view.address(run.info.experiment_id)
    return ""


def _check_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port} cannot be used ({error}). Choose another with --port.") from None


def _answers(address: str) -> bool:
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{address}/health", timeout=1):
            return True
    except OSError:
        return False


def _stop(pid: int) -> None:
    """End the server and the workers that it started."""
    with suppress(psutil.NoSuchProcess):
        server = psutil.Process(pid)
        family = [server, *server.children(recursive=True)]
        for process in family:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        for process in psutil.wait_procs(family, timeout=1.5)[1]:
            process.kill()
