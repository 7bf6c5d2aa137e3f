"""Imputation, one-hot encoding and scaling, learned from training rows alone and kept as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from pipeline.errors import UserError
from pipeline.objects import VECTORS, Objects, Sets
from pipeline.objects.collection import dense
from pipeline.steps.quantiles import normal_scores, quantiles_of
from pipeline.steps.step import MISMATCH, Destination, Input, Step, Stored, Transform
from pipeline.support.arrays import Floats

# Scaling shifts the columns, which fills in every zero. Larger sparse data is only divided, and stays sparse.
MAX_DENSE_VALUES = 1 << 24
RARE_BELOW = 3  # A category with fewer training rows gets no feature of its own.


@dataclass(frozen=True)
class Preprocessing(Step):
    scaling: str = "standard"

    def fit(self, given: Input) -> "Preprocessor":
        sample = given.sample
        return Preprocessor.fit(sample.X, sample.weights, self.scaling, sample.layout.categorical)


class OneHot(NamedTuple):
    column: int
    codes: list[int]  # One 0/1 feature each.
    pools_rest: bool  # Whether one more marks rare and unseen categories. Without it they are all zeros.


@dataclass(frozen=True, eq=False)
class Preprocessor(Transform):
    """Numeric columns become (x − shift) / spread or normal scores, after `fill` for gaps. Each may be absent."""

    width: int
    one_hots: Sequence[OneHot] = ()
    fill: Floats | None = None
    shift: Floats | None = None
    spread: Floats | None = None
    quantiles: Floats | None = None

    name = "preprocessing"

    @classmethod
    def fit(cls, X: Any, weights: Floats | None, scaling: str, categorical: Sequence[int] = ()) -> Self:
        if isinstance(X, Sets):
            return cls.fit(X.points, X.point_weights(weights), scaling, categorical)
        if isinstance(X, Objects):
            return cls(0)
        steps = cls(X.shape[1], [_one_hot(column, X[:, column]) for column in categorical])
        if not sparse.issparse(X):
            steps = replace(steps, fill=_medians(X[:, steps._numeric], weights))
        numbers = steps._filled(X)
        low, high = (dense(extreme).ravel() for extreme in (numbers.min(axis=0), numbers.max(axis=0)))
        if (low == high).all() and all(len(step.codes) + step.pools_rest == 1 for step in steps.one_hots):
            raise UserError(
                f"All features are constant in the training rows (n_samples={X.shape[0]}), so there is nothing to "
                "learn from. Check that the right columns were read."
            )
        if scaling == "none":
            return steps
        if scaling == "quantile":
            return replace(steps, quantiles=quantiles_of(numbers, weights))
        if sparse.issparse(X):
            shift, spread = None, np.maximum(high, -low)
            spread = spread if scaling == "minmax" else np.sqrt(mean_variance_axis(X, axis=0, weights=weights)[1])
        elif scaling == "minmax":
            shift, spread = (high + low) / 2, (high - low) / 2
        else:
            shares = np.full(len(X), 1 / len(X)) if weights is None else weights / weights.sum()
            shift = shares @ numbers
            spread = np.sqrt(shares @ (numbers - shift) ** 2)
        if not np.isfinite(spread).all():
            raise UserError("A feature's values are so large that their variance overflows. Rescale that column.")
        # A column that varies by rounding alone must not be blown up into a feature.
        constant = high - low <= 8 * np.spacing(np.maximum(high, -low))
        return replace(steps, shift=shift, spread=np.where(constant | (spread == 0), 1.0, spread))

    def transform(self, X: Any) -> Any:
        if isinstance(X, Objects):
            return replace(X, points=self.transform(X.points)) if isinstance(X, Sets) else X
        if sparse.issparse(X) and self.shift is None and self.quantiles is None and not self.one_hots:
            return X if self.spread is None else X @ sparse.diags_array(1 / self.spread, format="csr")
        X = dense(X)
        numbers = self._filled(X)
        numbers = numbers if self.quantiles is None else normal_scores(numbers, self.quantiles)
        numbers = numbers if self.shift is None else numbers - self.shift
        parts = [numbers if self.spread is None else numbers / self.spread]
        for step in self.one_hots:
            marks = X[:, [step.column]] == step.codes
            parts += [marks, ~marks.any(axis=1, keepdims=True)] if step.pools_rest else [marks]
        return np.ascontiguousarray(np.hstack(parts) if self.one_hots else parts[0])

    def places(self, column: int) -> range:
        """The features that a column becomes."""
        start = self.width - len(self.one_hots)
        for step in self.one_hots:
            end = start + len(step.codes) + step.pools_rest
            if step.column == column:
                return range(start, end)
            start = end
        place = column - sum(step.column < column for step in self.one_hots)
        return range(place, place + 1)

    @property
    def n_features(self) -> int:
        return self.width + sum(len(step.codes) + step.pools_rest - 1 for step in self.one_hots)

    def stored(self) -> Stored:
        arrays = {"fill": self.fill, "shift": self.shift, "spread": self.spread, "quantiles": self.quantiles}
        present = {name: array for name, array in arrays.items() if array is not None}
        return Stored({"one_hots": [step._asdict() for step in self.one_hots]}, present)

    @classmethod
    def from_stored(cls, stored: Stored, place: Destination) -> Self:
        width = place.width if place.layout.kind in (VECTORS, Sets.kind) else 0
        one_hots = [OneHot(**step) for step in stored.description["one_hots"]]
        arrays = [stored.arrays.get(name) for name in ("fill", "shift", "spread", "quantiles")]
        if any(array is not None and len(array) != width - len(one_hots) for array in arrays):
            raise ValueError(MISMATCH)
        return cls(width, one_hots, *arrays)

    @cached_property
    def _numeric(self) -> Any:
        return (
            np.delete(np.arange(self.width), [step.column for step in self.one_hots]) if self.one_hots else slice(None)
        )

    def _filled(self, X: Any) -> Any:
        if sparse.issparse(X):
            return X
        numbers = X[:, self._numeric]
        missing = np.isnan(numbers)
        # With no fill, the training rows were sparse, where a value that is not given is 0.
        return np.where(missing, 0.0 if self.fill is None else self.fill, numbers) if missing.any() else numbers


def _one_hot(column: int, codes: Floats) -> OneHot:
    counts = np.bincount(codes.astype(np.int64))
    common = np.flatnonzero(counts >= RARE_BELOW)
    return OneHot(column, common.tolist(), len(common) < int(np.count_nonzero(counts)))


def _medians(numbers: Floats, weights: Floats | None) -> Floats:
    """0 for a column with no value in these rows."""
    order = None if weights is None else np.argsort(numbers, axis=0)
    ranked = np.sort(numbers, axis=0) if order is None else np.take_along_axis(numbers, order, axis=0)
    reached = np.cumsum(~np.isnan(ranked) * (1 if weights is None else weights[order]), axis=0)
    middle = [(reached < reached[-1] * share).sum(axis=0, keepdims=True) for share in (0.5 - 1e-12, 0.5 + 1e-12)]
    return np.nan_to_num(sum(np.take_along_axis(ranked, rows, axis=0)[0] / 2 for rows in middle))
