"""A default study with one repeat, against the exact study and one flat GridSearchCV."""

import statistics
import time
import warnings
from typing import Any

import numpy as np

from benchmarks import search
from benchmarks.contenders import PEERS
from benchmarks.data import Data
from benchmarks.measurement import Measurement, print_header, print_row
from pipeline import nested_cv

EXACT = {"criterion": "metric", "race": False, "share_folds": False}
NOISE_ROWS, NOISE_SETS = 200, 100


def _study(X: Any, y: Any, **arguments: Any) -> tuple[float, float]:
    """Its seconds and its score."""
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        score = nested_cv(X, y, independent=True, progress=False, repeats=1, n_jobs=1, **arguments).score.mean
    return time.perf_counter() - started, score


def compare(sets: dict[str, Data], seeds: int, preset: str | None, limit: float | None) -> None:
    """Each seed's two studies run one after the other. With a `limit`, the table of one search comes first."""
    names = [name for name in PEERS if name != "precomputed"]
    peers = search.compare(sets, ["rbf"], [1], names, limit) if limit else {}
    print(f"Nested studies with preset={preset or 'none'}, one repeat, one thread, {seeds} seeds\n")
    peer = ["One flat GridSearchCV"] if peers else []
    print_header("Data", "Default study", "Exact study", *peer, "The two studies' scores", "Difference")
    ratios, differences = [], []
    for name, (X, y) in sets.items():
        _study(X[:: max(len(y) // 300, 1)], y[:: max(len(y) // 300, 1)], preset=preset)  # It may compile.
        both = [[_study(X, y, preset=preset, random_state=seed, **own) for own in ({}, EXACT)] for seed in range(seeds)]
        (seconds, exact_seconds), (score, exact_score) = np.mean(both, axis=0).T
        own, others = Measurement(seconds), [Measurement(exact_seconds)]
        others += [peers[name]["GridSearchCV"]] if peers else []
        ratios.append([(other.seconds / seconds, other.finished) for other in others])
        differences.append(score / exact_score - 1 if y.dtype.kind == "f" else score - exact_score)
        times = own.time(), *(other.against(own) for other in others)
        print_row([name, *times, f"{score:.4f}, {exact_score:.4f}", _difference(differences[-1], y)])
    means = (search.geometric_mean(list(column)) for column in zip(*ratios, strict=True))
    print_row(["mean", "", *means, "", _difference(statistics.mean(differences), y)])


def _difference(value: float, y: Any) -> str:
    return f"{value:+.2%}" if y.dtype.kind == "f" else f"{value:+.4f}"


def on_noise() -> None:
    noise = (np.random.default_rng(seed).normal(size=(NOISE_ROWS, 10)) for seed in range(NOISE_SETS))
    scores = [_study(X, np.arange(NOISE_ROWS) % 2)[1] for X in noise]
    error = statistics.stdev(scores) / NOISE_SETS**0.5
    print(f"\nOn {NOISE_SETS} sets of pure noise, that study scores {statistics.mean(scores):.3f} ± {error:.3f}.")
