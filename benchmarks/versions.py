"""The same search by this version and by a checkout of another, in turns, so that both meet the same machine."""

import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.data import Data
from benchmarks.measurement import print_header, print_row

# It uses public names alone, and searches the file that each line names.
WORKER = """
import sys, time, numpy as np
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits
from pipeline import KernelSearchCV
threadpool_limits(1)
for line in sys.stdin:
    data = dict(np.load(line.strip()))
    search, started = KernelSearchCV(cv=StratifiedKFold(5, shuffle=True, random_state=0), n_jobs=1), time.perf_counter()
    search.fit(data["X"], data["y"])
    print(time.perf_counter() - started, search.best_score_, flush=True)
"""


@contextmanager
def _version(code: Path) -> Iterator[Callable[[Path], list[float]]]:
    command, environment = [sys.executable, "-Wignore", "-c", WORKER], os.environ | {"PYTHONPATH": str(code.resolve())}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=code, env=environment, text=True, **pipes) as process:  # type: ignore[call-overload]

        def seconds_and_score(file: Path) -> list[float]:
            print(file, file=process.stdin, flush=True)
            return [float(word) for word in process.stdout.readline().split()]

        yield seconds_and_score


def compare(sets: dict[str, Data], other: Path, rounds: int) -> None:
    print_header("Data", "This version", "The other", f"Median of {rounds} ratios", "Best scores")
    ratios = []
    with (
        tempfile.TemporaryDirectory() as folder,
        _version(Path(__file__).parents[1]) as ours,
        _version(other) as theirs,
    ):
        for name, (X, y) in sets.items():
            np.savez(file := Path(folder, "rows.npz"), X=X, y=y)
            scores = [version(file)[1] for version in (ours, theirs)]  # It also compiles whatever these rows need.
            own, others = list[float](), list[float]()
            for number in range(rounds):
                for version, times in [(ours, own), (theirs, others)][:: -1 if number % 2 else 1]:
                    times.append(version(file)[0])
            ratios.append(statistics.median(a / b for a, b in zip(own, others, strict=True)))
            medians = (f"{statistics.median(times):.3g} s" for times in (own, others))
            print_row([name, *medians, f"{ratios[-1]:.3f}", ", ".join(f"{score:.4f}" for score in scores)])
    print_row(["geometric mean", "", "", f"{statistics.geometric_mean(ratios):.3f}", ""])
