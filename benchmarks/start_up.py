"""The waits that a user of the command line meets, in this version and in another."""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import make_blobs

from benchmarks.measurement import print_header, print_row

ROUNDS = 3
SCORE = re.compile(r"\d\.\d{3} to \d\.\d{3}")  # Its interval, in a job's line or in the table.
USED, NEW = "the default study, with tracking, plots and report", "the same on a new MLflow store"
OSQP = "kernel=rbf", "solver=osqp", "-m"
# The CPU time of all its processes, over the wall time.
BUSY, OSQP_BUSY = "the same, in cores kept busy", "the same with OSQP, in cores kept busy"
# Otherwise the first run would also pay for Python's own compilation, and for reading the libraries from the disk.
WARM_UP = "import pipeline.cli.progress, pipeline.sweeps.start, mlflow.pyfunc, mlflow.store.tracking.sqlalchemy_store"


class Waits(NamedTuple):
    whole: float
    score: float | None
    cores: float


@dataclass(frozen=True)
class Version:
    code: Path
    folder: Path  # For its outputs and its compiled code.

    def python(self, *arguments: str) -> Waits:
        environment = os.environ | {
            "PYTHONPATH": str(self.code.resolve()),
            "PYTHONUNBUFFERED": "1",
            "PYTHONDONTWRITEBYTECODE": "",  # An installed package has its bytecode.
            "NUMBA_CACHE_DIR": str(self.folder / "compiled"),
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "MLFLOW_TRACKING_URI": "",
        }
        self.folder.mkdir(exist_ok=True)
        command, used, started = [sys.executable, *arguments], _cpu_seconds(), time.perf_counter()
        with subprocess.Popen(
            command, cwd=self.folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            lines = [(time.perf_counter() - started, line) for line in process.stdout or ()]
        whole = time.perf_counter() - started
        if process.returncode:
            raise RuntimeError(f"{arguments} failed in {self.code}:\n{''.join(line for _, line in lines)}")
        score = next((seconds for seconds, line in lines if SCORE.search(line)), None)
        return Waits(whole, score, (_cpu_seconds() - used) / whole)

    def run(self, *arguments: str) -> Waits:
        return self.python("-m", "pipeline", *arguments)

    def last_study(self) -> float:
        """Its own seconds, without the rest of the command."""
        path = max(self.folder.glob("outputs/sweeps/*/*/result.json"), key=lambda path: path.stat().st_mtime)
        return float(json.loads(path.read_text(encoding="utf-8"))["seconds"]["study"])


def _cpu_seconds() -> float:
    """Of the processes that have ended, with theirs."""
    times = os.times()
    return times.children_user + times.children_system


def _waits(version: Version, classes: Path) -> Iterator[dict[str, float]]:
    """Pauses after each step, so that versions can take turns."""
    version.python("-c", WARM_UP)
    yield {}
    first, new = version.run().whole, []
    yield {}
    for number in range(ROUNDS):
        yield {"`--help`": version.run("--help").whole}
        whole, score, cores = version.run()
        assert score is not None
        yield {USED: whole, "the same, until the score appears": score, BUSY: cores}
        new.append(version.run(f"output_dir=new{number}").whole)
        yield {NEW: new[-1]}
    first_osqp, osqp = version.run(*OSQP).whole, []
    yield {}
    for _ in range(ROUNDS):
        whole, _, cores = version.run(*OSQP)
        osqp.append(whole)
        yield {f"`{' '.join(OSQP)}`": whole, OSQP_BUSY: cores, "its study alone": version.last_study()}
    version.run("n_jobs=1", *OSQP)
    yield {"its study alone, on one thread": version.last_study()}
    yield {"compilation, added to the very first run": first - statistics.median(new)}
    yield {"further compilation, added to the first run with OSQP": first_osqp - statistics.median(osqp)}
    many = "dataset=file", f"dataset.path='{classes}'", "dataset.target=label"
    first, second = (version.run(*many).whole for _ in range(2))
    yield {"further compilation, added to the first run with six classes": first - second}


def _write_classes(path: Path) -> None:
    X, y = make_blobs(180, 3, centers=6, cluster_std=3, random_state=0)
    rows = np.column_stack([X.round(4), np.array(list("abcdef"))[y]])
    np.savetxt(path, rows, "%s", ",", header="u,v,w,label", comments="")


def measure(other: Path | None) -> None:
    codes = [Path(__file__).parents[1], *([other] if other else [])]
    times: dict[str, list[list[float]]] = defaultdict(list)  # By command, round and version.
    with tempfile.TemporaryDirectory() as folder:
        _write_classes(classes := Path(folder, "classes.csv"))
        turns = (_waits(Version(code, Path(folder, str(place))), classes) for place, code in enumerate(codes))
        for found in zip(*turns, strict=True):
            for label in found[0]:
                times[label].append([one[label] for one in found])
    print_header("Command", *(["This version", "The other", "Ratio"] if other else ["Time"]))
    for label, rounds in times.items():
        form = "{:.2f}" if label in (BUSY, OSQP_BUSY) else "{:.1f} s"
        medians = [form.format(statistics.median(own)) for own in zip(*rounds, strict=True)]
        ratio = [f"{statistics.median(ours / theirs for ours, theirs in rounds):.2f}"] if other else []
        print_row([label, *medians, *ratio])
