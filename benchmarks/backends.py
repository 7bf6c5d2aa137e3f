"""OSQP and cvxpy: the headline command against another version's, and fits on many rows against SMO."""

import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks import commands
from benchmarks.measurement import print_header, print_row
from pipeline import KernelSVC
from pipeline.kernels import RBF

ROUNDS = 3
STUDY = """
import time
from sklearn.datasets import load_breast_cancer
from pipeline import KernelSearchCV, nested_cv
X, y = load_breast_cancer(return_X_y=True)
KernelSearchCV(solver="osqp", C=1).fit(X[::5], y[::5])
started = time.process_time()
nested_cv(X, y, solver="osqp")
print(time.process_time() - started)
"""


def _study(code: Path | None) -> float:
    return float(subprocess.run([sys.executable, "-c", STUDY], cwd=code, capture_output=True, check=True).stdout)


def _command(code: Path | None) -> float:
    return commands.run("kernel=rbf", "solver=osqp", "-m", code=code).cpu_seconds


def against_version(code: Path) -> None:
    print_header("CPU time of", "This version", "The other", f"Median of {ROUNDS} ratios")
    for name, seconds in {"the study, on one thread": _study, "the whole command, on a new store": _command}.items():
        own, other = zip(*[(seconds(None), seconds(code)) for _ in range(ROUNDS)], strict=True)
        ratio = statistics.median(a / b for a, b in zip(own, other, strict=True))
        print_row([name, f"{statistics.median(own):.1f} s", f"{statistics.median(other):.1f} s", f"{ratio:.2f}"])
    print()


def large_fits(X: Any, y: Any) -> None:
    threadpool_limits(1)
    X, solvers = scale(X), ("smo", "osqp", "cvxpy")
    for solver in solvers:
        KernelSVC(solver=solver).fit(X[::20], y[::20])
    print_header("σ, as a multiple of the median", "C", "Free rows", *solvers, "Worst KKT violation")
    for width, C in ((4, 512), (1, 32), (0.25, 8)):
        times, facts = [], []
        for solver in solvers:
            started = time.perf_counter()
            facts.append(KernelSVC(RBF(scale=width), C=C, solver=solver).fit(X, y).model_.facts)
            times.append(f"{time.perf_counter() - started:.2g} s")
        worst = max(one["kkt_violation"] for one in facts[1:])
        print_row([width, C, f"{facts[1]['n_free']:,}", *times, f"{worst:.0e}"])
