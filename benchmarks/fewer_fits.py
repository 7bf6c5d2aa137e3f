"""Whole studies with shared folds and racing, against the same studies without."""

import statistics
import time
import warnings
from functools import partial
from typing import Any

import numpy as np

from benchmarks.contenders import Task, grid_search, prepare
from benchmarks.data import Data
from benchmarks.measurement import measure, print_header, print_row
from pipeline import nested_cv

FEWER = {"race": True, "share_folds": True}
NOISE_ROWS, NOISE_SETS = 200, 100


def _study(X: Any, y: Any, **arguments: Any) -> tuple[float, float]:
    """Its seconds and its score."""
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        score = nested_cv(X, y, independent=True, progress=False, **arguments).score.mean
    return time.perf_counter() - started, score


def compare(sets: dict[str, Data], seeds: int, preset: str | None, limit: float | None) -> None:
    """Each seed's two studies run one after the other. With a `limit`, GridSearchCV's one flat search does too."""
    print(f"Nested studies with preset={preset or 'none'}, one thread, {seeds} seeds\n")
    peer = ["One flat GridSearchCV"] if limit else []
    print_header("Data", "Usual", "With fewer fits", "Ratio", "Their scores", "Difference", *peer)
    ratios, differences, of_peer = [], [], []
    for name, (X, y) in sets.items():
        _study(X[:: len(y) // 300], y[:: len(y) // 300], preset=preset, **FEWER)  # It may compile.
        both = [[_study(X, y, preset=preset, random_state=seed, **own) for own in ({}, FEWER)] for seed in range(seeds)]
        (usual, fewer), (before, after) = np.mean(both, axis=0).T
        ratios.append(usual / fewer)
        differences.append(after / before - 1 if y.dtype.kind == "f" else after - before)
        cells = [f"{usual:.3g} s", f"{fewer:.3g} s", f"{ratios[-1]:.2f}×", f"{before:.4f}, {after:.4f}"]
        cells.append(_difference(differences[-1], y))
        if limit:
            other = measure(partial(prepare, grid_search, Task(X, y, "rbf", 1)), limit)
            of_peer.append(other.seconds / fewer)
            cells.append(f"{other.time()} ({of_peer[-1]:.1f}×)")
        print_row([name, *cells])
    means = [f"{statistics.geometric_mean(ratios):.2f}×", "", _difference(statistics.mean(differences), y)]
    print_row(["mean", "", "", *means, *([f"{statistics.geometric_mean(of_peer):.1f}×"] if limit else [])])


def _difference(value: float, y: Any) -> str:
    return f"{value:+.2%}" if y.dtype.kind == "f" else f"{value:+.4f}"


def on_noise() -> None:
    noise = (np.random.default_rng(seed).normal(size=(NOISE_ROWS, 10)) for seed in range(NOISE_SETS))
    scores = [_study(X, np.arange(NOISE_ROWS) % 2, **FEWER)[1] for X in noise]
    error = statistics.stdev(scores) / NOISE_SETS**0.5
    print(f"\nOn {NOISE_SETS} sets of pure noise, preset=fast scores {statistics.mean(scores):.3f} ± {error:.3f}.")
