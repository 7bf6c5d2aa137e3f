"""A fitted model: preprocessing, kernel and support vectors."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.data.preprocessing import Scaler
from pipeline.errors import UserError
from pipeline.kernels.base import Kernel
from pipeline.kernels.measures import as_vectors
from pipeline.kernels.pairwise import Pairwise
from pipeline.model import one_vs_one
from pipeline.model.evidence import Evidence
from solvers.compilation import Floats, Indices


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
        return np.concatenate([self.classes[one_vs_one.winners(part, len(self.classes))] for part in self._parts(X)])

    def decision_function(self, X: Any) -> Floats:
        """With two classes, one value per row, positive for `classes[1]`. With more, one column per class."""
        if len(self.classes) == 2:
            return np.concatenate([part[0] for part in self._parts(X)])
        return np.concatenate([one_vs_one.class_decisions(part, len(self.classes)).T for part in self._parts(X)])

    def decide(self, X: Any) -> tuple[Indices, Floats]:
        """Each row's class code, and the decision values as [class, row]."""
        n_classes = len(self.classes)
        parts = [(one_vs_one.winners(p, n_classes), one_vs_one.class_decisions(p, n_classes)) for p in self._parts(X)]
        return np.concatenate([codes for codes, _ in parts]), np.concatenate([values for _, values in parts], axis=1)

    def pair_decisions(self, features: Any) -> Floats:
        """[pair, row], for a block of rows that are already preprocessed."""
        if not self.n_support:
            return np.repeat(self.machines.bias, features.shape[0], axis=1)
        return self.machines.pair_decisions(self.kernel, Pairwise(self.vectors, features))[:, 0]

    def _parts(self, X: Any) -> Iterator[Floats]:
        X = as_vectors(X)
        if X.shape[1] != self.vectors.shape[1]:
            raise UserError(f"The model takes {self.vectors.shape[1]} features, but these rows have {X.shape[1]}.")
        step = min(
            one_vs_one.block_length(len(self.classes), 1), max(16, one_vs_one.DECISION_BLOCK_VALUES // X.shape[1])
        )
        for start in range(0, X.shape[0], step):
            part = self.pair_decisions(self.scaler.transform(X[start : start + step]))
            for row in np.flatnonzero(~np.isfinite(part).all(axis=0))[:1]:
                raise UserError(
                    f"The kernel overflows on row {start + row}: its values are far outside the training data."
                )
            yield part
