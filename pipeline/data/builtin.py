"""The data sets that need no file: four that ship with scikit-learn, and two generated ones."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets

from pipeline.data.dataset import Dataset
from pipeline.data.sample import Sample


def _bundled(name: str) -> Dataset:
    bunch = getattr(datasets, f"load_{name}")()
    classes = np.array([str(label) for label in bunch.target_names])
    sample = Sample(np.ascontiguousarray(bunch.data, dtype=np.float64), bunch.target.astype(np.int64), classes)
    return Dataset(name, sample, [str(feature) for feature in bunch.feature_names])


def _generated(name: str, classes: list[str], **shape: Any) -> Dataset:
    # The points are fixed: `seed` changes the folds, not the data.
    X, codes = getattr(datasets, f"make_{name}")(n_samples=300, random_state=0, **shape)
    return Dataset(name, Sample(X, codes.astype(np.int64), np.array(classes)), ["x₁", "x₂"])


BUILTIN: dict[str, Callable[[], Dataset]] = {
    **{name: partial(_bundled, name) for name in ("breast_cancer", "iris", "wine", "digits")},
    "circles": partial(_generated, "circles", ["outer", "inner"], noise=0.1, factor=0.5),
    "moons": partial(_generated, "moons", ["upper", "lower"], noise=0.2),
}
