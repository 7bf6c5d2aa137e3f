"""Keeping the features with the best F-scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from pipeline.data.sample import Sample
from pipeline.objects.collection import dense
from pipeline.steps.step import MISMATCH, Destination, Input, Step, Stored, Transform
from pipeline.support.arrays import Floats, Indices


@dataclass(frozen=True)
class Selection(Step):
    count: int

    def fit(self, given: Input) -> "Selected":
        # Of equal scores the later feature is kept, as by SelectKBest.
        ranking = given.remember("ranking", lambda: np.argsort(explained_shares(given.sample), kind="stable"))
        return Selected(np.sort(ranking[-self.count :]), len(ranking))


def explained_shares(sample: Sample) -> Floats:
    """The share of each feature's variance that the target explains. It ranks as F does. A constant gets −1."""
    X, shares = sample.X, sample.row_weights / sample.row_weights.sum()
    varies = dense(X.max(axis=0)).ravel() > dense(X.min(axis=0)).ravel()
    if sparse.issparse(X):
        means, variances = mean_variance_axis(X, axis=0, weights=sample.weights)
    else:
        X = X - shares @ X
        means, variances = np.zeros(X.shape[1]), shares @ X**2
    if sample.is_regression:
        mean, sd = sample.mean_and_sd()
        explained = (X.T @ (shares * (sample.y - mean) / (sd or 1))) ** 2
    else:
        totals = np.bincount(sample.y, shares)
        members = sparse.csr_matrix((shares / totals[sample.y], (sample.y, np.arange(len(sample)))))
        explained = totals @ (dense(members @ X) - means) ** 2
    usable = varies & (variances > 0)
    # Rounded, so that rounding in the sums does not choose between copies of one feature.
    return np.where(usable, explained / np.where(usable, variances, 1), -1).round(13)


@dataclass(frozen=True, eq=False)
class Selected(Transform):
    kept: Indices
    width: int

    name = "selection"

    def transform(self, X: Any) -> Any:
        return X[:, self.kept] if sparse.issparse(X) else np.ascontiguousarray(X[:, self.kept])

    def places(self, column: int) -> list[int]:
        return [self._places[column]] if column in self._places else []

    @cached_property
    def _places(self) -> dict[int, int]:
        return {column: place for place, column in enumerate(self.kept.tolist())}

    def pulled_back(self, coef: Floats) -> Floats:
        weights = np.zeros((len(coef), self.width))
        weights[:, self.kept] = coef
        return weights

    @property
    def n_features(self) -> int:
        return len(self.kept)

    def stored(self) -> Stored:
        return Stored({}, {"selected": self.kept})

    @classmethod
    def from_stored(cls, stored: Stored, place: Destination) -> Self:
        kept = stored.arrays["selected"]
        if kept.ndim != 1 or kept.dtype.kind != "i" or not 0 <= kept.min() <= kept.max() < place.width:
            raise ValueError(MISMATCH)
        return cls(kept, place.width)
