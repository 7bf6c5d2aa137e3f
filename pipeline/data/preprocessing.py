"""Scaling, learned from training rows alone and kept as plain arrays."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.sparsefuncs import mean_variance_axis

from pipeline.errors import UserError
from solvers.compilation import Floats

SCALINGS = ("standard", "minmax", "none")
# Scaling shifts the columns, which fills in every zero. Larger sparse data is only divided, and stays sparse.
MAX_DENSE_VALUES = 1 << 24


@dataclass(frozen=True, eq=False)
class Scaler:
    """x ↦ (x − shift) / spread. Either may be absent."""

    shift: Floats | None
    spread: Floats | None

    @classmethod
    def fit(cls, X: Any, weights: Floats | None, method: str) -> Self:
        low, high = (X.min(axis=0), X.max(axis=0))
        if sparse.issparse(X):
            low, high = low.toarray().ravel(), high.toarray().ravel()
        if (low == high).all():
            raise UserError(
                f"All features are constant in the {X.shape[0]} training rows, so there is nothing to learn from. "
                "Check that the right columns were read."
            )
        if method == "none":
            return cls(None, None)
        stays_sparse = sparse.issparse(X) and X.shape[0] * X.shape[1] > MAX_DENSE_VALUES
        if method == "minmax":
            shift, spread = (high + low) / 2, np.maximum(high, -low) if stays_sparse else (high - low) / 2
        elif sparse.issparse(X):
            shift, variance = mean_variance_axis(X, axis=0, weights=weights)
            spread = np.sqrt(variance)
        else:
            shift = np.average(X, axis=0, weights=weights)
            spread = np.sqrt(np.average((X - shift) ** 2, axis=0, weights=weights))
        # A column that varies by rounding alone must not be blown up into a feature.
        constant = high - low <= 8 * np.spacing(np.maximum(high, -low))
        return cls(None if stays_sparse else shift, np.where(constant | (spread == 0), 1.0, spread))

    def transform(self, X: Any) -> Any:
        if self.spread is None:
            return X
        if self.shift is None:
            return X @ sparse.diags_array(1 / self.spread, format="csr") if sparse.issparse(X) else X / self.spread
        return ((X.toarray() if sparse.issparse(X) else X) - self.shift) / self.spread
