"""A whole command in a process of its own: its time, its memory, and what it said."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.measurement import print_header, print_row


class Outcome(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float  # Of the whole process.
    estimate: str
    record: dict[str, Any]


def run(*arguments: str, code: Path | None = None) -> Outcome:
    """`code` is another version's checkout."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        command, started = [sys.executable, "-m", "pipeline", *arguments, f"output_dir='{folder}'"], time.perf_counter()
        with subprocess.Popen(command, cwd=code, stdout=log, stderr=log) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds, _ = time.perf_counter() - started, log.seek(0)
        if status:
            raise RuntimeError(log.read())
        said = re.search(r"Expect about (.*?)\s+of\s+memory", log.read(), re.DOTALL)
        record = json.loads(next(Path(folder).glob("sweeps/*/*/result.json")).read_text())
    return Outcome(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**20, said[1] if said else "–", record)


def on_file(path: Path, *arguments: str) -> Outcome:
    return run("dataset=file", f"dataset.path='{path.resolve()}'", *arguments)


def estimates(folder: Path) -> None:
    studies = {
        "magic04/magic04.data": ["preset=fast"],
        "regression/abalone.arff": ["dataset.task=regression", "n_jobs=1"],
        "spambase/spambase.arff": ["learner=forest"],
        "german_numer/german.numer": ["solver=osqp"],
        "svmguide3/svmguide3": ["report.permutations=60"],
        "pendigits/pendigits.arff": ["memory_gb=0.5", "preset=fast"],
    }
    print_header("Data", "Settings", "The estimate", "The command's time", "Its peak memory")
    for name, arguments in studies.items():
        found = on_file(folder / name, *arguments)
        cells = found.estimate, f"{found.seconds:.0f} s", f"{found.peak_gb:.1f} GB"
        print_row([Path(name).stem, f"`{' '.join(arguments)}`", *cells])
