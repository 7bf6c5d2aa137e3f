"""The waits that a user of the command line meets."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.measurement import print_header, print_row

REPEATS = 3


def measure() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        environment = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "compiled")}

        def seconds(*arguments: str) -> float:
            command, started = [sys.executable, "-m", "pipeline", *arguments], time.perf_counter()
            subprocess.run(command, env=environment, check=True, capture_output=True)
            return time.perf_counter() - started

        first = seconds(f"output_dir='{folder}/first'")
        new = statistics.median(seconds(f"output_dir='{folder}/{number}'") for number in range(REPEATS))
        old = statistics.median(seconds(f"output_dir='{folder}/first'") for _ in range(REPEATS))
        rows = {
            "`--help`": statistics.median(seconds("--help") for _ in range(REPEATS)),
            "the default study, with tracking, plots and report": old,
            "the same on a new MLflow store": new,
            "compilation, added to the very first run": first - new,
            "`kernel=rbf solver=osqp -m`": seconds(f"output_dir='{folder}/first'", "kernel=rbf", "solver=osqp", "-m"),
        }
    print_header("Command", "Time")
    for label, value in rows.items():
        print_row([label, f"{value:.1f} s"])
