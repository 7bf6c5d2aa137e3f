"""Imputation, one-hot encoding and scaling, learned from training rows alone and kept as plain arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import TypeAdapter
from scipy import sparse, special
from sklearn.utils.sparsefuncs import mean_variance_axis

from pipeline.data.layout import Columns
from pipeline.errors import UserError
from pipeline.objects import VECTORS, Objects, Sets
from pipeline.objects.collection import dense
from pipeline.steps.chain import MISMATCH, Chain, Stored, Transform
from pipeline.support.arrays import Floats
from pipeline.support.trust import Trusted

RARE_BELOW = 3  # A category with fewer training rows gets no feature of its own.
MOST_QUANTILES = 1000
LIMIT = 3.0  # Of normal scores. The smallest and the largest value would otherwise be infinite.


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
    def fit(
        cls, X: Any, weights: Floats | None, scaling: str, categorical: Sequence[int] = (), *, must_vary: bool = True
    ) -> Self:
        if isinstance(X, Sets):
            return cls.fit(X.points, X.point_weights(weights), scaling, categorical)
        if isinstance(X, Objects):
            return cls(0)
        steps = cls(X.shape[1], [_one_hot(column, X[:, column]) for column in categorical])
        if not sparse.issparse(X):
            steps = replace(steps, fill=_medians(X[:, steps._numeric], weights))
        numbers = steps._filled(X)
        low, high = (dense(extreme).ravel() for extreme in (numbers.min(axis=0), numbers.max(axis=0)))
        if must_vary and (low == high).all() and all(len(step.codes) + step.pools_rest == 1 for step in steps.one_hots):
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

    def columns(self, given: Columns) -> Columns:
        marks = [step.column for step in self.one_hots for _ in range(len(step.codes) + step.pools_rest)]
        return given[np.concatenate([np.arange(self.width)[self._numeric], np.array(marks, dtype=np.int64)])]

    def stored(self) -> Stored:
        arrays = {"fill": self.fill, "shift": self.shift, "spread": self.spread, "quantiles": self.quantiles}
        present = {name: array for name, array in arrays.items() if array is not None}
        return Stored({"one_hots": [step._asdict() for step in self.one_hots]}, present)

    @classmethod
    def from_stored(cls, stored: Stored, before: Chain, trusted: Trusted) -> Self:
        layout, one_hots = before.layout, TypeAdapter(list[OneHot]).validate_python(stored.description["one_hots"])
        if tuple(step.column for step in one_hots) != layout.categorical:
            raise ValueError(MISMATCH)
        width = before.n_features if layout.kind in (VECTORS, Sets.kind) else 0
        numeric = width - len(one_hots)
        shapes = {"fill": (numeric,), "shift": (numeric,), "spread": (numeric,), "quantiles": (numeric, None)}
        arrays = {name: stored.array(name, *shape) for name, shape in shapes.items() if name in stored.arrays}
        return cls(width, one_hots, **arrays)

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
    if weights is None and not np.isnan(numbers).any():
        ranked = np.sort(numbers, axis=0)
        return np.asarray(ranked[(len(ranked) - 1) // 2] / 2 + ranked[len(ranked) // 2] / 2)
    order = None if weights is None else np.argsort(numbers, axis=0)
    ranked = np.sort(numbers, axis=0) if order is None else np.take_along_axis(numbers, order, axis=0)
    reached = np.cumsum(~np.isnan(ranked) * (1 if weights is None else weights[order]), axis=0)
    middle = [(reached < reached[-1] * share).sum(axis=0, keepdims=True) for share in (0.5 - 1e-12, 0.5 + 1e-12)]
    return np.nan_to_num(sum(np.take_along_axis(ranked, rows, axis=0)[0] / 2 for rows in middle))


def quantiles_of(numbers: Floats, weights: Floats | None) -> Floats:
    """[column, quantile], at even steps from the least value to the greatest. A row of weight 2 counts twice."""
    counts = np.ones(len(numbers)) if weights is None else weights / min(weights.min(), 1)
    wanted = np.linspace(0, counts.sum() - 1, min(round(counts.sum()), MOST_QUANTILES))
    quantiles = np.empty((numbers.shape[1], len(wanted)))
    for column, values in enumerate(numbers.T):
        order = np.argsort(values)
        ends = np.cumsum(counts[order])
        ranks = np.column_stack([ends - counts[order], ends - 1]).ravel()  # The first and the last that each one fills.
        quantiles[column] = np.interp(wanted, ranks, np.repeat(values[order], 2))
    return quantiles


def normal_scores(numbers: Floats, quantiles: Floats) -> Floats:
    """Tied values get the middle of their places, as in `QuantileTransformer`. A constant column gives 0."""
    levels, shares = np.linspace(0, 1, quantiles.shape[1]), np.full(numbers.shape, 0.5)
    for column in np.flatnonzero(quantiles[:, 0] < quantiles[:, -1]):
        values, known = numbers[:, column], quantiles[column]
        middle = (np.interp(values, known, levels) + np.interp(-values, -known[::-1], levels[::-1])) / 2
        shares[:, column] = np.where(values <= known[0], 0, np.where(values >= known[-1], 1, middle))
    return np.asarray(np.clip(special.ndtri(shares), -LIMIT, LIMIT))
