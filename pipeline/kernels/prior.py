"""What kernels take from the training rows: the median distance for widths, and γ for dot products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.errors import UserError, check_whole, checked_number
from pipeline.kernels.measures import SquaredDistances, add_squared_differences, padded_columns, squared_norms
from pipeline.kernels.pairwise import Pairwise
from solvers.cancellation import checkpoint
from solvers.compilation import Floats, Indices, compiled

MAX_SAMPLE_SIZE = 5000
COLUMNS_AT_ONCE = 32  # So many stay in cache.


@dataclass(frozen=True)
class PriorSettings:
    quantile: float = 0.5
    sample_size: int = 1000

    def __post_init__(self) -> None:
        if checked_number("prior.quantile", self.quantile) >= 1:
            raise UserError(f"prior.quantile must lie between 0 and 1, not {self.quantile!r}.")
        check_whole("prior.sample_size", self.sample_size, 2, MAX_SAMPLE_SIZE)


@dataclass(frozen=True, eq=False)
class Priors:
    """Statistics of preprocessed training rows, computed when first needed. A row of weight 2 counts twice."""

    X: Any
    weights: Floats | None
    settings: PriorSettings
    seed: int
    gamma_from_data: bool

    @cached_property
    def gamma(self) -> float:
        if not self.gamma_from_data:
            return 1.0
        return 1 / float(np.average(squared_norms(self.X), weights=self.weights))

    @cached_property
    def median_distance(self) -> float:
        """The chosen quantile of the non-zero distances within a seeded subset of the rows."""
        size, wanted = self.X.shape[0], self.settings.sample_size
        rows = np.arange(size) if size <= wanted else np.random.default_rng(self.seed).choice(size, wanted, False)
        squared = _squared_distances(self.X[rows])
        if not squared.any():  # Nearly all rows are equal, and the subset has missed the others.
            rows = np.array([rows[0], self._furthest_from(rows[:1])])
            squared = _squared_distances(self.X[rows])
        distinct = squared > 0
        if not distinct.any() or not np.isfinite(squared).all():
            raise UserError("Distances between rows underflow or overflow. Rescale the features.")
        if self.weights is None:
            middle = _quantile_pair(squared[distinct], self.settings.quantile)
        else:
            first, second = np.triu_indices(len(rows), 1)
            pair_weights = self.weights[rows[first]] * self.weights[rows[second]]
            middle = _weighted_quantile_pair(squared[distinct], pair_weights[distinct], self.settings.quantile)
        return float(np.sqrt(middle).mean())

    def _furthest_from(self, row: Indices) -> int:
        return int(Pairwise(self.X, self.X).lookup(SquaredDistances, row)[0].argmax())


def _squared_distances(X: Any) -> Floats:
    """Each pair once. Duplicates give exactly 0."""
    if not sparse.issparse(X):
        out = np.zeros(len(X) * (len(X) - 1) // 2)
        padded = padded_columns(X)
        for first in range(0, len(padded), COLUMNS_AT_ONCE):
            checkpoint()
            _add_to_all_pairs(padded[first : first + COLUMNS_AT_ONCE], out)
        return out
    matrix, _ = Pairwise(X, X).lookup(SquaredDistances, np.arange(X.shape[0]))
    return matrix[np.triu_indices(len(matrix), 1)]


@compiled
def _add_to_all_pairs(columns: Floats, out: Floats) -> None:
    """In the order of SciPy's pdist, and several times faster."""
    size, start = columns.shape[1], 0
    for i in range(size - 1):
        add_squared_differences(columns, i, columns, i + 1, out[start : start + size - 1 - i])
        start += size - 1 - i


def _quantile_pair(values: Floats, quantile: float) -> tuple[float, float]:
    """The two values whose mean is the quantile. They differ only if it falls exactly between two."""
    position = quantile * len(values)
    below = max(int(np.ceil(position)) - 1, 0)
    values.partition(below)
    between = position == below + 1 < len(values)
    return values[below], values[below + 1 :].min() if between else values[below]


def _weighted_quantile_pair(values: Floats, weights: Floats, quantile: float) -> tuple[float, float]:
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    below, above = np.searchsorted(reached, quantile * reached[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
    return values[order[below]], values[order[min(above, len(order) - 1)]]
