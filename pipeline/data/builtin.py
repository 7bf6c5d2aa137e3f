"""The data sets that need no file: five that ship with scikit-learn, and generated ones."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets

from pipeline.data.dataset import Dataset
from pipeline.data.layout import Layout
from pipeline.data.sample import NO_CLASSES, Numbers, Sample


def _dataset(name: str, X: Any, codes: Any, classes: Iterable[Any], features: Iterable[Any]) -> Dataset:
    labels, layout = np.array([str(label) for label in classes]), Layout([str(feature) for feature in features])
    sample = Sample(np.ascontiguousarray(X, dtype=np.float64), codes.astype(np.int64), labels, layout=layout)
    return Dataset(name, sample, np.arange(len(sample)))


def _bundled(name: str) -> Dataset:
    bunch = getattr(datasets, f"load_{name}")()
    return _dataset(name, bunch.data, bunch.target, bunch.target_names, bunch.feature_names)


def _generated(name: str, classes: list[str], **shape: Any) -> Dataset:
    # The points are fixed: `seed` changes the folds, not the data.
    X, codes = getattr(datasets, f"make_{name}")(n_samples=300, random_state=0, **shape)
    return _dataset(name, X, codes, classes, ["x1", "x2"])


def _lifted_circles() -> Dataset:
    sample = BUILTIN["circles"]().sample
    X = np.column_stack([sample.X, (sample.X**2).sum(axis=1)])
    return _dataset("circles_lifted", X, sample.y, sample.classes, ["x1", "x2", "x1² + x2²"])


def _measured(name: str, X: Any, y: Any, features: list[str], target: str) -> Dataset:
    sample = Sample(np.ascontiguousarray(X), y, NO_CLASSES, layout=Layout(features, target=target), target=Numbers())
    return Dataset(name, sample, np.arange(len(sample)))


def _diabetes() -> Dataset:
    bunch = datasets.load_diabetes(scaled=False)  # Its scaled form has learned from all rows.
    return _measured("diabetes", bunch.data, bunch.target, list(bunch.feature_names), "progression")


def _sinc() -> Dataset:
    """sin(x) / x, with noise of standard deviation 0.1."""
    generator = np.random.RandomState(0)  # Its stream is the same in every version of NumPy.
    x = generator.uniform(-10, 10, 200)
    return _measured("sinc", x[:, None], np.sinc(x / np.pi) + generator.normal(0, 0.1, len(x)), ["x"], "y")


BUILTIN: dict[str, Callable[[], Dataset]] = {
    **{name: partial(_bundled, name) for name in ("breast_cancer", "iris", "wine", "digits")},
    "circles": partial(_generated, "circles", ["outer", "inner"], noise=0.1, factor=0.5),
    "circles_lifted": _lifted_circles,
    "moons": partial(_generated, "moons", ["upper", "lower"], noise=0.2),
    "diabetes": _diabetes,
    "sinc": _sinc,
}
