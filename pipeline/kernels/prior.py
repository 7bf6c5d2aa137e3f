"""What kernels take from the training rows: the median distance for widths, and γ for dot products."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.config import check
from pipeline.errors import UserError
from pipeline.kernels.computing.measures import SquaredDistances, all_squared_distances, squared_norms
from pipeline.kernels.computing.pairwise import MeasureKind, Pairwise
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Setting
from pipeline.support.workspace import Memo


@dataclass(frozen=True)
class PriorSettings:
    quantile: float = 0.5
    sample_size: int = 1000

    def __post_init__(self) -> None:
        check(Setting("prior.quantile"), self.quantile)
        check(Setting("prior.sample_size"), self.sample_size)


@dataclass(frozen=True, eq=False)
class Priors:
    """Statistics of preprocessed training rows, computed when first needed. A row of weight 2 counts twice."""

    X: Any
    weights: Floats | None
    settings: PriorSettings
    seed: int
    gamma_from_data: bool
    subject: str = "features"  # For messages.
    # For a kernel on blocks: each one's places among the features, and the target as [row, output].
    blocks: Callable[[], Mapping[str, Indices]] = dict
    targets: Callable[[], Floats] = partial(np.empty, (0, 0))  # noqa: RUF009
    remember: Memo = field(default_factory=Memo, init=False)

    def derived(self, key: Hashable, transform: Callable[[Any], Any], subject: str) -> "Priors":
        """Those of the transformed rows. `key` names the transformation."""
        priors: Priors = self.remember(key, lambda: replace(self, X=transform(self.X), subject=subject))
        return priors

    @cached_property
    def of_points(self) -> "Priors":
        """For sets: those of all their points."""
        return replace(self, X=self.X.points, weights=self.X.point_weights(self.weights))

    def subset(self, most: int) -> Indices:
        size = self.X.shape[0]
        return np.arange(size) if size <= most else np.random.default_rng(self.seed).choice(size, most, False)

    @cached_property
    def gamma(self) -> float:
        if not self.gamma_from_data:
            return 1.0
        mean_square = float(np.average(squared_norms(self.X), weights=self.weights))
        return 1 / mean_square if mean_square else 1.0

    @cached_property
    def median_distance(self) -> float:
        """The chosen quantile of the non-zero distances within a seeded subset of the rows."""
        in_order = self.weights is not None or sparse.issparse(self.X)
        each_pair = partial(_above_diagonal, SquaredDistances) if in_order else all_squared_distances
        return self._quantile(SquaredDistances, each_pair)

    def median_distance_by(self, kind: MeasureKind) -> float:
        """The same for any squared distances."""
        if kind is SquaredDistances:
            return self.median_distance
        return float(self.remember(kind, lambda: self._quantile(kind, partial(_above_diagonal, kind))))

    def _quantile(self, kind: MeasureKind, each_pair: Callable[[Any], Floats]) -> float:
        rows = self.subset(self.settings.sample_size)
        squared = each_pair(self.X[rows])
        if (largest := squared.max(initial=0)) == 0:  # Nearly all rows are equal, and the subset has missed the others.
            rows = np.array([rows[0], Pairwise(self.X, self.X).lookup(kind, rows[:1])[0].argmax()])
            squared = each_pair(self.X[rows])
            largest = squared.max()
        if not 0 < largest < np.inf:
            raise UserError(
                f"The distances between training rows in the {self.subject} are all 0, or overflow, so they give no "
                "width. Check that the rows differ there, and rescale very large or small values."
            )
        if self.weights is None:
            middle = _quantile_pair(squared, self.settings.quantile)
        else:
            distinct = squared > 0
            first, second = np.triu_indices(len(rows), 1)
            pair_weights = self.weights[rows[first]] * self.weights[rows[second]]
            middle = _weighted_quantile_pair(squared[distinct], pair_weights[distinct], self.settings.quantile)
        return float(np.sqrt(middle).mean())


def _above_diagonal(kind: MeasureKind, X: Any) -> Floats:
    matrix, _ = Pairwise(X, X).lookup(kind, np.arange(X.shape[0]))
    return matrix[np.triu_indices(len(matrix), 1)]


def _quantile_pair(values: Floats, quantile: float) -> tuple[float, float]:
    """The two values whose mean is the quantile of those above 0. They differ only if it falls exactly between two."""
    count = np.count_nonzero(values > 0)
    position = quantile * count
    below = len(values) - count + max(int(np.ceil(position)) - 1, 0)
    values.partition(below)
    between = position == int(position) and 0 < position < count
    return values[below], values[below + 1 :].min() if between else values[below]


def _weighted_quantile_pair(values: Floats, weights: Floats, quantile: float) -> tuple[float, float]:
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    below, above = np.searchsorted(reached, quantile * reached[-1] * np.array([1 - 1e-12, 1 + 1e-12]))
    return values[order[below]], values[order[min(above, len(order) - 1)]]
