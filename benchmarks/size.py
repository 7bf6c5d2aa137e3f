"""How time and memory grow, and what a memory budget costs."""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.contenders import Task, grid_search, ours, prepare
from benchmarks.measurement import Work, measure, print_header, print_row
from pipeline import KernelSVC
from pipeline.kernels import RBF
from pipeline.support.resources import available_cores, default_memory_gb


def growth(X: Any, y: Any, sizes: list[int], memory_gb: float, limit: float) -> None:
    budgets, order = (default_memory_gb(), memory_gb), np.random.default_rng(0).permutation(len(y))
    print(f"One RBF search with {available_cores()} threads\n")
    print_header("Rows", *(f"memory_gb={budget:g}" for budget in budgets), "Largest difference", "GridSearchCV")
    peer_finished = True
    for size in sizes:
        task = partial(Task, X[order[:size]], y[order[:size]], "rbf", available_cores())
        ample, tight = (measure(partial(prepare, ours, task(budget))) for budget in budgets)
        difference = max(abs(score - tight.result[candidate]) for candidate, score in ample.result.items())
        peer = measure(partial(prepare, grid_search, task()), limit) if peer_finished else None
        peer_finished = peer is not None and peer.finished
        cells = [f"{run.time()}, {run.peak_gb:.2f} GB" for run in (ample, tight)]
        print_row([f"{min(size, len(y)):,}", *cells, f"{difference:.4f}", peer.against(ample) if peer else "not run"])


def one_fit(X: Any, y: Any, memory_gb: float, limit: float) -> None:
    gamma = 1 / X.shape[1]
    print(f"One fit on {len(y):,} × {X.shape[1]}, C = 1, γ = 1/{X.shape[1]}, one thread, {memory_gb:g} GB\n")
    estimators = (
        KernelSVC(RBF(sigma=(2 * gamma) ** -0.5), memory_gb=memory_gb),
        SVC(gamma=gamma, cache_size=1024 * memory_gb),
    )
    own, peer = (measure(partial(_prepare_fit, estimator, X, y), limit) for estimator in estimators)
    print_header("", "Time", "Peak memory", "Support vectors")
    print_row(["KernelSVC", own.time(), f"{own.peak_gb:.2f} GB", own.result])
    print_row(["SVC", peer.against(own), f"{peer.peak_gb:.2f} GB", peer.result])


def small_cache(X: Any, y: Any, budgets: list[float]) -> None:
    print(f"One fit on {len(y):,} × {X.shape[1]} with C = 8, one thread\n")
    print_header("σ, as a multiple of the median", "Support vectors", "Ample memory", *(f"{gb:g} GB" for gb in budgets))
    for scale in (0.5, 0.25):
        fits = (KernelSVC(RBF(scale=scale), C=8, memory_gb=memory_gb) for memory_gb in (None, *budgets))
        ample, *tight = (measure(partial(_prepare_fit, estimator, X, y)) for estimator in fits)
        print_row([scale, f"{ample.result:,}", ample.time(), *(one.against(ample) for one in tight)])


def _prepare_fit(estimator: Any, X: Any, y: Any) -> Work:
    threadpool_limits(1)
    few = np.random.default_rng(0).permutation(len(y))[:300]
    estimator.fit(X[few], y[few])
    return lambda: len(estimator.fit(X, y).support_)


def prediction(X: Any, y: Any) -> None:
    rng = np.random.default_rng(0)
    rows = rng.permutation(len(y))[:2000]
    model = KernelSVC().fit(X[rows], y[rows])
    model.predict(X[:10])
    print(f"Prediction with {len(model.support_):,} support vectors\n")
    print_header("Rows", "Time", "Memory beside the input and the result")
    for size in (10_000, 1_000_000):
        seconds, peak = _traced(partial(model.predict, X[rng.integers(len(y), size=size)]))
        print_row([f"{size:,}", f"{seconds:.3g} s", f"{peak / 2**20:.1f} MB"])


def _traced(predict: Callable[[], Any]) -> tuple[float, int]:
    tracemalloc.start()
    started = time.perf_counter()
    result = predict()
    seconds, (_, peak) = time.perf_counter() - started, tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, peak - result.nbytes
