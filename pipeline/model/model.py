"""A fitted model: input columns, preprocessing, kernel and support vectors."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils import check_array

from pipeline.data.frames import check_finite
from pipeline.data.inputs import new_objects
from pipeline.data.layout import Layout
from pipeline.data.preprocessing import Preprocessor
from pipeline.data.typed import table_of
from pipeline.errors import UserError
from pipeline.kernels.base import Kernel
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.model import one_vs_one
from pipeline.model.calibration import Calibration, probabilities
from pipeline.model.evidence import Evidence
from pipeline.objects import VECTORS, Objects
from solvers.compilation import Floats, Indices

BLOCK_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class Model:
    """Takes a DataFrame, whose columns are matched by name, or an array or sparse matrix with the features in order.

    A model of strings, graphs or sets also takes a list of them.
    """

    classes: NDArray[Any]
    layout: Layout
    preprocessor: Preprocessor
    kernel: Kernel
    params: dict[str, Any]  # C, and the kernel's parameters as absolute values beside `scale`.
    median_distance: float | None  # None where there are no vectors.
    vectors: Any  # The support vectors, preprocessed and sorted by class.
    machines: one_vs_one.Machines
    support: Indices  # Their positions among the training rows.
    bounded: NDArray[np.bool_]  # Whether each is at its bound in any pair.
    evidence: Evidence
    calibration: Calibration | None = None

    @property
    def n_support(self) -> int:
        return len(self.support)

    @property
    def n_bounded(self) -> int:
        return int(self.bounded.sum())

    @property
    def support_per_class(self) -> list[int]:
        return [int(count) for count in np.diff(self.machines.class_starts)]

    @property
    def rkhs_norm(self) -> float:
        """‖f − b‖ = √(βᵀKβ) in the kernel's feature space. With several classes, the largest of any pair."""
        return math.sqrt(self.evidence.squared_norm)

    @property
    def margin(self) -> float:
        """The distance from the boundary to the margin in that space. With several classes, the smallest."""
        return 1 / self.rkhs_norm if self.rkhs_norm else math.inf

    def predict(self, X: Any) -> NDArray[Any]:
        """A label for each row."""
        return self._collect(X, lambda pairs: self.classes[self.winners(pairs)])

    def decision_function(self, X: Any) -> Floats:
        """With two classes, one value per row, positive for `classes[1]`. With more, one column per class."""
        return self._collect(X, lambda pairs: self.class_decisions(pairs)[1 if len(self.classes) == 2 else ...].T)

    def predict_proba(self, X: Any) -> Floats:
        """One column per class. `predict` gives the most probable one."""
        if self.calibration is None:
            raise UserError("This model has no probabilities. Fit it with model.probability=true.")
        return self._collect(X, lambda pairs: probabilities(self.class_decisions(pairs)).T)

    def decide(self, encoded: Any) -> tuple[Indices, Floats]:
        """For rows that `layout` has encoded: each one's class code, and the decision values as [class, row]."""
        parts = [(self.winners(pairs), self.class_decisions(pairs)) for pairs in self.in_blocks(encoded)]
        return np.concatenate([codes for codes, _ in parts]), np.hstack([decisions for _, decisions in parts])

    def detached(self) -> Self:
        """With no tie to the other training objects, or to the matrices that their folds shared."""
        return replace(self, vectors=self.vectors.detached()) if isinstance(self.vectors, Objects) else self

    def winners(self, pair_decisions: Floats) -> Indices:
        if self.calibration is None:
            return one_vs_one.winners(pair_decisions, len(self.classes))
        return np.asarray(self.class_decisions(pair_decisions).argmax(axis=0))

    def class_decisions(self, pair_decisions: Floats) -> Floats:
        return (self.calibration or one_vs_one).class_decisions(pair_decisions, len(self.classes))

    def pair_decisions(self, features: Any) -> Floats:
        """[pair, row], for a block of rows that are already preprocessed."""
        if not self.n_support:
            return np.repeat(self.machines.bias, features.shape[0], axis=1)
        return self.machines.pair_decisions(self.kernel, Pairwise(self.vectors, features))[:, 0]

    def in_blocks(self, X: Any) -> Iterator[Floats]:
        """The pairs' decision values, for encoded rows or a DataFrame. Working memory does not grow with the rows."""
        width = 1 if sparse.issparse(self.vectors) and sparse.issparse(X) else max(X.shape[1], self.vectors.shape[1])
        step = min(one_vs_one.block_length(len(self.classes), 1), max(16, BLOCK_VALUES // width))
        if isinstance(X, Objects):
            self.vectors.check_comparable(X)
        decimals = self.layout.decimals()
        for start in range(0, X.shape[0], step):
            if isinstance(X, Objects):
                block = X[start : start + step]
            elif isinstance(X, pd.DataFrame):
                table = table_of(X.iloc[start : start + step], "The DataFrame", start)
                block = self.layout.encode(table, self.layout.notation_in_python(table, decimals))
            else:
                block = X[start : start + step].astype(np.float64)
                check_finite(block, self.layout, allow_missing=True, first_row=start)
            pairs = self.pair_decisions(self.preprocessor.transform(block))
            if not np.isfinite(pairs).all():
                row = start + np.isfinite(pairs).all(axis=0).argmin()
                raise UserError(f"The kernel overflows on row {row}: its values are far outside the training data.")
            yield pairs

    def _collect(self, X: Any, summarise: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        X, start = self.checked(X), 0
        for part in map(summarise, self.in_blocks(X)):
            if start == 0:
                result = np.empty((X.shape[0], *part.shape[1:]), part.dtype)
            result[start : start + len(part)] = part
            start += len(part)
        return result

    def checked(self, X: Any) -> Any:
        """What a user passes, in a form that `decide` takes."""
        features = self.layout.features
        if self.layout.kind != VECTORS:
            return new_objects(X, self.layout)
        if isinstance(X, pd.DataFrame) and len(X):
            return X
        table_like = bool(self.layout.categories or self.layout.units) and not sparse.issparse(X)
        X = check_array(X, accept_sparse="csr", ensure_all_finite=False, dtype=object if table_like else "numeric")
        if sparse.issparse(X) and self.layout.first_index is not None and X.shape[1] < len(features):
            X = sparse.csr_matrix((X.data, X.indices, X.indptr), (X.shape[0], len(features)))  # The rest are all 0.
        if X.shape[1] != len(features):
            raise UserError(f"The model takes {len(features)} features, but these rows have {X.shape[1]}.")
        return pd.DataFrame(X, columns=features) if table_like else X
