"""A team's store: a real MLflow server on PostgreSQL, behind a gate that can shut."""

import base64
import os
import select
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from mlflow import MlflowClient

from pipeline.support.credentials import scrubbed, without_credentials
from pipeline.sweeps import execution

QUICK = ("dataset=moons", "kernel.scale=1", "search.C=1", "cv.inner=2")
SECRET = "hunter2"


@pytest.fixture(autouse=True)
def own_environment(monkeypatch):
    for name in ("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"):
        monkeypatch.setenv(name, "")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")


def leaks(done, *folders):
    files = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if SECRET.encode() in path.read_bytes()] + [done] * (
        SECRET in done.stdout + done.stderr
    )


class Gate(socketserver.ThreadingTCPServer):
    daemon_threads, is_open, heard = True, True, b""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target = target
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, client, _address):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            while (
                (source := select.select([client, server], [], [])[0][0])
                and self.is_open
                and (data := source.recv(65536))
            ):
                self.heard += data[:600] * (source is client)
                (server if source is client else client).sendall(data)


@pytest.mark.slow
def test_an_outage_midway_loses_nothing_and_no_credential_is_kept(command, spawn, wait_until, free_port, monkeypatch):
    if not (database := os.environ.get("KERNELSWEEP_POSTGRES")):
        pytest.skip("KERNELSWEEP_POSTGRES does not name a PostgreSQL database")
    serving = ("--backend-store-uri", database, "--artifacts-destination", Path("served").resolve(), "--workers", 1)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    server = spawn("-m", "mlflow", "server", "--host", "127.0.0.1", "--port", free_port, *serving, **quiet)

    def listening():
        assert server.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", free_port)) == 0

    wait_until(listening)
    client, gate, run_job = MlflowClient(f"http://127.0.0.1:{free_port}"), Gate(free_port), execution.run_job
    uri = f"http://ada:{SECRET}%2C@127.0.0.1:{gate.server_address[1]}"
    name = f"team-{free_port}"

    def shutting(job, *arguments):
        gate.is_open = job.number == 0
        run_job(job, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(execution, "run_job", shutting)
        cut = command("-m", *QUICK, "seed=0,1,2", f"tracking.uri={uri}", f"tracking.experiment={name}")
    assert (cut.status, len(cut.results), "To upload it later" in cut.stderr) == (0, 3, True)
    assert base64.b64encode(f"ada:{SECRET},".encode()) in gate.heard
    experiment = [client.get_experiment_by_name(name).experiment_id]
    assert sorted(run.info.status for run in client.search_runs(experiment)) == ["FINISHED", "RUNNING", "RUNNING"]
    assert "cannot be used" in command("resume", cut.sweeps[0], f"tracking.uri={uri}").stderr

    gate.is_open = True
    monkeypatch.setattr(execution, "run_job", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    done = command("resume", cut.sweeps[0])
    runs = client.search_runs(experiment)
    assert (done.status, [run.info.status for run in runs]) == (0, ["FINISHED"] * 4)
    assert all(run.info.artifact_uri.startswith("mlflow-artifacts:") for run in runs)
    for result in done.results:
        assert client.get_run(result["mlflow_run_id"]).data.metrics["score"] == result["score"]["mean"]
    Path("new.csv").write_text("x1,x2\n0,1\n")
    assert command("predict", done.results[2]["mlflow_run_id"], "new.csv", "-o", "out.csv").status == 0
    assert (leaks(cut, "outputs", "served"), leaks(done), SECRET in repr(runs)) == ([], [], False)
    assert not Path("outputs/artifacts").exists()
    gate.shutdown(), gate.server_close()


@pytest.mark.parametrize("form", ["http://ada:{}@127.0.0.1:{}", "postgresql://ada:{},x@127.0.0.1:{}/runs?password={}"])
def test_an_unreachable_store_is_refused_at_the_start(form, command, free_port, capsys):
    uri = form.format(SECRET, free_port, SECRET)
    done = command(*QUICK, f"tracking.uri={uri}")
    assert (done.status, done.sweeps, leaks(done, "outputs")) == (2, [], [])
    assert f"127.0.0.1:{free_port}" in done.stderr
    assert "refused" in done.stderr
    for mistake in (f"tracking.url={uri}", uri, f"tracking.uri={uri} --cfg job"):
        with suppress(SystemExit):
            assert leaks(command(*mistake.split())) == []
        assert SECRET not in "".join(capsys.readouterr())


def test_a_server_that_never_answers_is_refused_too(command, monkeypatch):
    monkeypatch.setattr("pipeline.tracking.store.PROBE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert "timed out" in command(*QUICK, f"tracking.uri=http://127.0.0.1:{silent.getsockname()[1]}").stderr


@pytest.mark.parametrize(
    ("uri", "public"),
    [
        ("https://a:p@ss/word@host:1/x", "https://host:1/x"),
        ("mysql+pymysql://host/db?ssl=1&PWD=x&access_token=y", "mysql+pymysql://host/db?ssl=1"),
        ("postgresql://db/mlflow?user=ann@corp&password=x&app=a@b", "postgresql://db/mlflow?app=a@b"),
        ("http://a:b?c@host/x?token=y", "http://host/x"),
        ("sqlite:///a@b/mlflow.db", "sqlite:///a@b/mlflow.db"),
    ],
)
def test_credentials_are_found_in_any_place(uri, public):
    assert (without_credentials(uri), scrubbed(f"at {uri} failed")) == (public, f"at {public} failed")


@pytest.mark.slow
def test_a_default_sweep_opens_no_connection(spawn, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(  # So that each of its processes is watched.
        "import sys; watched = ('socket.connect', 'socket.getaddrinfo', 'socket.gethostbyname', 'socket.sendto')\n"
        "def watch(event, details):\n"
        "    if event in watched or (event == 'import' and details[0] == 'sqlalchemy'):\n"
        "        print('CONTACT' if event in watched else 'WATCHED', details[:2], file=sys.stderr)\n"
        "sys.addaudithook(watch)"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW", "PYTEST", "CI"))}
    environment["PYTHONPATH"] = os.pathsep.join([str(tmp_path), *sys.path])
    process = spawn("-m", "pipeline", *QUICK, cwd=tmp_path, env=environment)
    stdout, stderr = process.communicate(timeout=300)
    assert (process.returncode, "Report:" in stdout, "WATCHED" in stderr, "CONTACT" in stderr) == (0, True, True, False)
