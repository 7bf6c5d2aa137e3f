"""A fitted SVM: its kernel, its support vectors and their coefficients."""

import itertools
from dataclasses import asdict, dataclass, fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.serialisation import from_data, to_data
from pipeline.kernels.vector_kernels import Linear
from pipeline.learners.predictor import BLOCK_VALUES, Frame, NumericPredictor, Predictor
from pipeline.learners.svm import one_vs_one
from pipeline.objects import COLLECTIONS, VECTORS, rows_of
from pipeline.objects.collection import DenseRows, SparseRows
from pipeline.steps.chain import MISMATCH, Stored
from pipeline.support.arrays import Floats, Indices
from pipeline.support.trust import Trusted


@dataclass(frozen=True, eq=False)
class SupportVectors(Predictor):
    """Its outputs are the decision values of the pairs of classes."""

    kernel: Kernel
    median_distance: float | None  # None where the rows have no coordinates.
    vectors: Any  # After the steps, and sorted by class.
    machines: one_vs_one.Machines
    support: Indices  # Their positions among the training rows.
    bounded: NDArray[np.bool_]  # Whether each is at its bound in any pair.

    name = "svm"

    def outputs(self, features: Any) -> Floats:
        if not len(self.support):
            return np.repeat(self.machines.bias, features.shape[0], axis=1)
        fill = partial(self.kernel.fill, Pairwise(self.vectors, features))
        return self.machines.pair_decisions(fill, features.shape[0])[:, 0]

    def predictions(self, outputs: Floats) -> Indices:
        return one_vs_one.winners(outputs, self.machines.n_classes)

    def class_decisions(self, outputs: Floats) -> Floats | None:
        return one_vs_one.class_decisions(outputs, self.machines.n_classes)

    def pair_decisions(self, outputs: Floats) -> Floats:
        return outputs

    def block_length(self, X: Any, n_features: int) -> int:
        stays_sparse = sparse.issparse(self.vectors) and sparse.issparse(X)
        rows = BLOCK_VALUES if stays_sparse else super().block_length(X, self.vectors.shape[1])
        return min(one_vs_one.block_length(self.machines.n_classes, 1), rows)

    def facts(self) -> dict[str, Any]:
        return {
            "median_distance": self.median_distance,
            "n_support": len(self.support),
            "n_free": int((~self.bounded).sum()),
            "n_bounded": int(self.bounded.sum()),
            "n_support_per_class": np.diff(self.machines.class_starts).tolist(),
        }

    @property
    def _svc_sign(self) -> int:
        """With several classes, `SVC` counts the earlier class of a pair as positive."""
        return 1 if self.machines.n_classes == 2 else -1

    @property
    def dual_coef(self) -> Floats:
        return self._svc_sign * self.machines.coef[:, :, 0].T

    @property
    def intercept(self) -> Floats:
        return self._svc_sign * self.machines.bias[:, 0]

    @property
    def coef(self) -> Floats:
        """[pair, feature]"""
        if type(self.kernel) is not Linear:
            raise AttributeError(f"Only a linear kernel has coef_, and this one is {self.kernel.family}.")
        n_classes, by_class = self.machines.n_classes, itertools.pairwise(self.machines.class_starts)
        weights = np.zeros((len(self.intercept), self.vectors.shape[1]))
        for pairs, (start, end) in zip(one_vs_one.pairs_of_classes(n_classes), by_class, strict=True):
            weights[pairs] += self.dual_coef[:, start:end] @ self.vectors[start:end]
        return np.asarray(self.kernel.params().get("gamma", 1.0) * weights)

    def known_rows(self) -> Any:
        return self.vectors

    def detached(self) -> Self:
        return replace(self, vectors=rows_of(self.vectors).detached().bare)

    def stored(self) -> Stored:
        vectors = {f"vectors_{part}".rstrip("_"): array for part, array in rows_of(self.vectors).arrays().items()}
        arrays = {**asdict(self.machines), "support": self.support, "bounded": self.bounded, **vectors}
        return Stored({"kernel": to_data(self.kernel), "median_distance": self.median_distance}, arrays)

    @classmethod
    def from_stored(cls, stored: Stored, frame: Frame, trusted: Trusted) -> Self:
        description, arrays = stored.description, stored.arrays
        kernel, vectors = from_data(description["kernel"], trusted), _stored_vectors(stored, frame)
        machines = one_vs_one.Machines(*(arrays[field.name] for field in fields(one_vs_one.Machines)))
        # The compiled loops trust these shapes.
        coordinates = rows_of(vectors).coordinates
        if (
            (vectors.shape[0], machines.n_classes) != (len(machines.coef), len(frame.classes) or 2)
            or not kernel.suits(frame.kind)
            or (coordinates is not None and coordinates.shape[1] != frame.n_features)
        ):
            raise ValueError(MISMATCH)
        return cls(kernel, description["median_distance"], vectors, machines, arrays["support"], arrays["bounded"])

    @classmethod
    def needs_trust(cls, description: dict[str, Any]) -> list[str]:
        kernels, names = [description["kernel"]], []
        for kernel in kernels:
            kernels += kernel.get("parts", [])
            if "function" in kernel:
                names.append(str(kernel["function"]))
        return list(dict.fromkeys(names))


class RegressionVectors(NumericPredictor, SupportVectors):
    """One machine, as for two classes of which the first has all rows. Its coefficients are in the target's units."""

    name = "svr"

    def facts(self) -> dict[str, Any]:
        return {name: value for name, value in super().facts().items() if name != "n_support_per_class"}


def _stored_vectors(stored: Stored, frame: Frame) -> Any:
    named = ((name.partition("_"), array) for name, array in stored.arrays.items())
    parts = {part: array for (owner, _, part), array in named if owner == "vectors"}
    if frame.kind != VECTORS:
        return COLLECTIONS[frame.kind].from_arrays(parts)
    return (DenseRows if "" in parts else SparseRows).from_arrays(parts | {"width": np.array(frame.n_features)}).bare
