"""Labelled rows, in the form that fitting and scoring take."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pipeline.config import CLASSIFICATION, REGRESSION
from pipeline.data.layout import Layout
from pipeline.errors import UserError
from pipeline.support.arrays import Floats, Indices

NO_CLASSES = np.empty(0, dtype=str)
PROBE_ROWS = 8


def labels_of(classes: NDArray[Any]) -> NDArray[Any]:
    """As a user's own script would pass them: a file's whole numbers are numbers."""
    if classes.dtype.kind in "OU" and all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", str(label)) for label in classes):
        return classes.astype(np.int64)
    if classes.dtype.kind == "f" and (classes % 1).any():  # scikit-learn takes no fractions for classes.
        return classes.astype(str)
    return classes


@dataclass(frozen=True, eq=False)
class Sample:
    """`X` is a float64 array, CSR matrix or `Objects`, as `layout` encodes it.

    Row i's label is `classes[y[i]]`. For regression there are no classes, and `y` holds the target itself.
    """

    X: Any
    y: NDArray[Any]
    classes: NDArray[Any]
    weights: Floats | None = None
    groups: Indices | None = None
    times: Floats | None = None
    layout: Layout = field(default_factory=lambda: Layout([]))
    tags: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # See `pipeline.data.tags`.

    def __len__(self) -> int:
        return len(self.y)

    @property
    def is_regression(self) -> bool:
        return not len(self.classes)

    @property
    def task(self) -> str:
        return REGRESSION if self.is_regression else CLASSIFICATION

    @property
    def labels(self) -> NDArray[Any]:
        """The target as the user knows it."""
        return self.y.copy() if self.is_regression else self.classes[self.y]

    @property
    def for_estimators(self) -> NDArray[Any]:
        """The target as scikit-learn's objects get it."""
        return self.y.copy() if self.is_regression else labels_of(self.classes)[self.y]

    def probe(self) -> Floats | None:
        """Rows with which to check a stored estimator. Each column is drawn by itself, so that no real row is kept."""
        if not isinstance(self.X, np.ndarray):
            return None
        rows = np.random.default_rng(0).integers(len(self), size=(PROBE_ROWS, self.X.shape[1]))
        return np.take_along_axis(self.X, rows, axis=0)

    @property
    def names(self) -> list[str]:
        return [str(label) for label in self.classes]

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    def take(self, rows: Indices) -> Self:
        per_row = {name: getattr(self, name) for name in ("X", "y", "weights", "groups", "times")}
        taken = {name: values[rows] for name, values in per_row.items() if values is not None}
        return replace(self, **taken, tags={name: values[rows] for name, values in self.tags.items()})

    def labels_only(self) -> Self:
        return replace(self, X=np.empty((len(self), 0)))

    def class_counts(self, rows: Indices | slice = slice(None)) -> Indices:
        """How many of these rows each class has, not counting those of weight 0."""
        codes = self.y[rows] if self.weights is None else self.y[rows][self.weights[rows] > 0]
        return np.bincount(codes, minlength=len(self.classes))

    def lacking(self, rows: Indices) -> list[str]:
        """The classes that none of these rows has."""
        counts = () if self.is_regression else self.class_counts(rows)
        return [name for name, count in zip(self.names, counts, strict=True) if not count]

    def class_totals(self) -> Floats:
        """Each class's weight."""
        return np.bincount(self.y, self.weights, len(self.classes)).astype(np.float64)

    def mean_and_sd(self) -> tuple[float, float]:
        """Of a numeric target, weighted. Those of a constant are exact."""
        first = self.y[self.row_weights.argmax()]
        shift = np.average(self.y - first, weights=self.weights)
        return float(first + shift), float(np.sqrt(np.average((self.y - first - shift) ** 2, weights=self.weights)))

    def largest_problem_rows(self) -> int:
        """The rows of the largest pair of classes; for regression, all."""
        if self.is_regression:
            return int(np.count_nonzero(self.row_weights))
        return int(np.sort(self.class_counts())[-2:].sum())

    def rarer_class(self) -> int:
        """The code of the smallest class; the last of them if several are."""
        return len(self.classes) - 1 - int(np.argmin(self.class_counts()[::-1]))

    def check_learnable(self) -> None:
        if self.is_regression:
            if not self.row_weights.any():
                raise UserError("Every row has weight zero.")
            return
        if len(self.classes) < 2:
            raise UserError(f"The data has only one class, {self.names[0]!r}. A classifier needs at least two.")
        for name, count in zip(self.names, self.class_counts(), strict=True):
            if count == 0:
                raise UserError(f"Every row of class {name!r} has weight zero. Give it weight, or leave it out.")
