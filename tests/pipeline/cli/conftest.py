import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from pipeline.cli.main import run
from pipeline.tracking.store import open_store
from tests.quick import leave_plots_blank, once


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str
    output_dir: Path

    @property
    def folders(self):
        found = (sorted(sweep.glob("[0-9]*"), key=lambda path: int(path.name.split("-")[0])) for sweep in self.sweeps)
        return [folder for folders in found for folder in folders]

    @property
    def sweeps(self):
        return sorted(self.output_dir.glob("sweeps/*"), key=lambda path: (path / "sweep.json").stat().st_mtime_ns)

    @property
    def results(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not strict JSON")

        paths = [folder / "result.json" for folder in self.folders]
        return [json.loads(path.read_text(), parse_constant=refuse) for path in paths if path.exists()]

    @property
    def client(self):
        return open_store(self.output_dir, None).client()

    @property
    def runs(self):
        experiments = [experiment.experiment_id for experiment in self.client.search_experiments()]
        return self.client.search_runs(experiments, order_by=["start_time"])


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    open_store(folder, None)
    return folder / "mlflow.db"


@pytest.fixture
def blank_plots(monkeypatch):
    """Drawing takes most of a small study's time, and most tests never look."""
    leave_plots_blank(monkeypatch)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys, empty_store, request):
    """Runs a command line in this process, in an empty folder with a ready store.

    A study gets one repeat, unless it names a number or is run `as_typed`.
    """
    monkeypatch.chdir(tmp_path)
    if not request.node.get_closest_marker("plots"):
        request.getfixturevalue("blank_plots")
    (tmp_path / "outputs").mkdir()
    shutil.copy(empty_store, tmp_path / "outputs")

    def execute(*argv, as_typed=False):
        status = run(list(map(str, argv)) if as_typed else once(argv))
        return Finished(status, *capsys.readouterr(), tmp_path / "outputs")

    return execute


@pytest.fixture
def finished():
    return Finished


@pytest.fixture(scope="session")
def outcomes():
    """What must be equal in two sweeps: all of each run but its times, its machine and its place."""

    def read(sweep):
        runs = []
        for path in sorted(sweep.glob("*/result.json")):
            record = json.loads(path.read_text())
            for key in ("seconds", "finished", "origin", "mlflow_run_id", "memory_gb", "hardware"):
                del record[key]
            tables = [
                (path.parent / name).read_text() for name in ("predictions.csv", "search.csv", "model/model.json")
            ]
            runs.append((record, tables, sorted(str(file.relative_to(path.parent)) for file in path.parent.rglob("*"))))
        assert runs
        return runs

    return read


@pytest.fixture
def spawn():
    """Starts Python with these arguments, and ends it and its children with the test."""
    started = []

    def start(*argv, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        started.append(subprocess.Popen([sys.executable, *map(str, argv)], **options))
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            for member in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        process.communicate()


@pytest.fixture(scope="session")
def wait_until():
    def wait(condition):
        deadline = time.monotonic() + 180
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return result

    return wait


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="session")
def small_sweep(tmp_path_factory, empty_store):
    folder = tmp_path_factory.mktemp("small")
    shutil.copy(empty_store, folder)
    assert run(once(["dataset=moons", "kernel=linear", "search.C=1", f"output_dir={folder}"])) == 0
    return next(folder.glob("sweeps/*"))


@pytest.fixture
def fake_slurm(tmp_path, monkeypatch):
    """Puts an sbatch with this shell script on the path. Returns a file in which it may leave notes."""

    def install(script):
        (tmp_path / "bin").mkdir(exist_ok=True)
        for name, body in (
            ("sbatch", script),
            ("srun", 'shift 5; exec "$@"'),
            ("sacct", 'echo "JobID|State|NodeList"; [ ! -e ended ] || echo "7|COMPLETED|here"'),
        ):
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\ncd '{tmp_path}'\n{body}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
        return tmp_path / "submitted"

    return install


@pytest.fixture
def as_printed(command):
    """Runs the last `python -m pipeline …` in a text as a shell would split it, with any placeholders filled in."""

    def execute(text, start, **placeholders):
        line = text[text.rindex(f"python -m pipeline {start}") :].partition("\n")[0]
        return command(*(placeholders.get(word.partition(".")[0], word) for word in shlex.split(line)[3:]))

    return execute
