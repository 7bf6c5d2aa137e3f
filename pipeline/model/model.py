"""A fitted model: preprocessing, kernel and support vectors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from pipeline.data.preprocessing import Scaler
from pipeline.errors import UserError
from pipeline.kernels.base import Kernel
from pipeline.kernels.measures import as_vectors
from pipeline.kernels.pairwise import Pairwise
from pipeline.model import one_vs_one
from pipeline.model.evidence import Evidence
from solvers.compilation import Floats, Indices

BLOCK_VALUES = 1 << 20


@dataclass(frozen=True, eq=False)
class Model:
    classes: NDArray[Any]
    scaler: Scaler
    kernel: Kernel
    params: dict[str, Any]  # C, and the kernel's parameters as absolute values beside `scale`.
    median_distance: float
    vectors: Any  # The support vectors, preprocessed and sorted by class.
    machines: one_vs_one.Machines
    support: Indices  # Their positions among the training rows.
    bounded: NDArray[np.bool_]  # Whether each is at its bound in any pair.
    evidence: Evidence

    @property
    def n_support(self) -> int:
        return len(self.support)

    @property
    def n_bounded(self) -> int:
        return int(self.bounded.sum())

    @property
    def support_per_class(self) -> list[int]:
        return [int(count) for count in np.diff(self.machines.class_starts)]

    def predict(self, X: Any) -> NDArray[Any]:
        """A label for each row."""
        return self._by_block(X, lambda pairs: self.classes[one_vs_one.winners(pairs, len(self.classes))])

    def decision_function(self, X: Any) -> Floats:
        """With two classes, one value per row, positive for `classes[1]`. With more, one column per class."""
        size = len(self.classes)
        return self._by_block(X, lambda pairs: pairs[0] if size == 2 else one_vs_one.class_decisions(pairs, size).T)

    def decide(self, X: Any) -> tuple[Indices, Floats]:
        """Each row's class code, and the decision values as [class, row]."""

        def both(pairs: Floats) -> Floats:
            size = len(self.classes)
            return np.vstack([one_vs_one.winners(pairs, size), one_vs_one.class_decisions(pairs, size)]).T

        table = self._by_block(X, both).T
        return table[0].astype(np.int64), table[1:]

    def pair_decisions(self, features: Any) -> Floats:
        """[pair, row], for a block of rows that are already preprocessed."""
        if not self.n_support:
            return np.repeat(self.machines.bias, features.shape[0], axis=1)
        return self.machines.pair_decisions(self.kernel, Pairwise(self.vectors, features))[:, 0]

    def _by_block(self, X: Any, summarise: Callable[[Floats], NDArray[Any]]) -> NDArray[Any]:
        """Working memory does not grow with the rows: even their conversion to float64 goes block by block."""
        X = check_array(X, accept_sparse="csr")
        if X.shape[1] != self.vectors.shape[1]:
            raise UserError(f"The model takes {self.vectors.shape[1]} features, but these rows have {X.shape[1]}.")
        step = min(one_vs_one.block_length(len(self.classes), 1), max(16, BLOCK_VALUES // X.shape[1]))
        for start in range(0, X.shape[0], step):
            pairs = self.pair_decisions(self.scaler.transform(as_vectors(X[start : start + step])))
            for row in start + np.flatnonzero(~np.isfinite(pairs).all(axis=0))[:1]:
                raise UserError(f"The kernel overflows on row {row}: its values are far outside the training data.")
            part = summarise(pairs)
            if start == 0:
                result = np.empty((X.shape[0], *part.shape[1:]), part.dtype)
            result[start : start + step] = part
        return result
