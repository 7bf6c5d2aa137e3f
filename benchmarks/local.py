"""Local SVMs: their accuracy and time against one exact fit, and whole studies on many rows."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_svmlight_files
from threadpoolctl import threadpool_limits

from benchmarks import commands, data
from benchmarks.learners import searched
from benchmarks.measurement import Work, measure, print_header, print_row
from pipeline import KernelSVC
from pipeline.config import Config
from pipeline.data.layout import Layout
from pipeline.data.sample import Sample
from pipeline.kernels import RBF
from pipeline.sweeps.builder import build_search

# The training file, the test file, and the exact fit's usual C and γ.
SETS = {"ijcnn1": ("large/ijcnn1.trn.bz2", "large/ijcnn1.tst.bz2", 32, 2), "a9a": ("a9a/a9a", "a9a/a9a.t", 1, 1 / 123)}


def _in_cells(X: Any, y: Any, scaling: str = "standard") -> Any:
    classes, codes = np.unique(y, return_inverse=True)
    sample = Sample(X, codes, classes, layout=Layout(list(map(str, range(X.shape[1])))))
    search = build_search(Config().changed({"learner.name": "local_svm", "preprocess.scale": scaling}))
    return searched(sample, search)


def _prepare(fit: Any, X: Any, y: Any) -> Work:
    threadpool_limits(1)
    fit(X[:500], y[:500])
    return lambda: fit(X, y)


def against_one_fit(folder: Path) -> None:
    print_header("Data", "Method, on one thread", "Time", "Ratio to the exact fit", "Test accuracy")
    for name, (train, test, C, gamma) in SETS.items():
        X, y, new, truth = load_svmlight_files([str(folder / train), str(folder / test)])
        X, new = X.toarray(), new.toarray()
        fits = {
            f"one exact fit, C = {C}, γ = {gamma:.2g}": KernelSVC(RBF(sigma=(2 * gamma) ** -0.5), C=C, memory_gb=2).fit,
            "a search in cells": _in_cells,
            "the same without scaling": partial(_in_cells, scaling="none"),
        }
        exact = None
        for method, fit in fits.items():
            found = measure(partial(_prepare, fit, X, y))
            exact, accuracy = exact or found.seconds, np.mean(found.result.predict(new) == truth)
            print_row([name, method, found.time(), f"{found.seconds / exact:.1f}×", f"{accuracy:.4f}"])


def studies(path: Path | None, sizes: list[int], memory_gb: float, arguments: list[str]) -> None:
    """On a file or else on generated rows, which are read from CSV."""
    print_header("Rows", "The estimate", "The command's time", "Its peak memory", "Cells", "Score", "Baseline")
    with tempfile.TemporaryDirectory() as folder:
        for rows in [0] if path else sizes:
            if rows:
                X, y = data.generated(max(sizes))
                table = pd.DataFrame(X[:rows]).add_prefix("x").assign(label=y[:rows])
                table.to_csv(Path(folder, "rows.csv"), index=False, float_format="%.6f")
                del X, y, table
            found = commands.on_file(
                path or Path(folder, "rows.csv"), "learner=local_svm", f"memory_gb={memory_gb}", *arguments
            )
            record, used = found.record, [f"{found.seconds:,.0f} s", f"{found.peak_gb:.1f} GB"]
            scores = f"{record['score']['mean']:.4f}", f"{record['baseline']:.4f}"
            print_row([f"{record['dataset']['rows']:,}", found.estimate, *used, record["final"]["cells"], *scores])
