"""A fitted kernel machine: f(x) = Σ βᵢ k(xᵢ, x) + b, over the training rows that it keeps."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.serialisation import from_data, to_data
from pipeline.kernels.vector_kernels import Linear
from pipeline.learners.predictor import BLOCK_VALUES, Frame, NumericOutput, Predictor
from pipeline.objects import COLLECTIONS, VECTORS, rows_of
from pipeline.objects.collection import DenseRows, SparseRows
from pipeline.steps.chain import MISMATCH, Stored
from pipeline.support.arrays import Floats, Indices
from pipeline.support.trust import Trusted
from solvers.cancellation import checkpoint

KERNEL_BLOCK_VALUES = 1 << 17
DECISION_BLOCK_VALUES = 1 << 20
Fill = Callable[[Indices, Floats], None]  # It writes the kernel's values between some training rows and all new ones.


def block_length(n_classes: int, n_models: int) -> int:
    """How many rows to decide at once."""
    return min(4096, max(16, DECISION_BLOCK_VALUES // (n_models * max(1, n_classes * (n_classes - 1) // 2))))


@dataclass(frozen=True, eq=False)
class Machines(NumericOutput):
    """The coefficients of several models, such as one per C, on the same rows and kernel.

    Their one output is a number in the target's units. A subclass reads its outputs as classes, as a `Predictor` does,
    but with or without an axis for the models.
    """

    coef: Floats  # [row, output, model]
    bias: Floats  # [output, model]

    @classmethod
    def from_stored(cls, stored: Stored, rows: int, n_classes: int) -> Self:
        width = n_classes if n_classes > 2 else 1
        return cls(stored.array("coef", rows, width, 1), stored.array("bias", width, 1))

    @property
    def n_classes(self) -> int:
        return 0

    @property
    def sign(self) -> int:
        """Of its coefficients, as scikit-learn has them."""
        return 1

    def parts(self, rows: Indices) -> Iterable[tuple[Indices, Indices]]:
        """These rows in groups, each after the outputs that its coefficients belong to."""
        return [(np.arange(len(self.bias)), rows)]

    def keeping(self, rows: Indices) -> Self:
        return replace(self, coef=self.coef[rows])

    def outputs(self, fill: Fill, size: int) -> Floats:
        """[output, model, row] for so many new rows."""
        values = np.repeat(self.bias[:, :, None], size, axis=2)
        coef = self.coef.reshape(len(self.coef), self.coef.shape[1] * self.coef.shape[2])
        step = max(64, KERNEL_BLOCK_VALUES // size)
        block = np.empty((min(step, len(coef)), size))
        with np.errstate(over="ignore", invalid="ignore"):  # Callers check that the result is finite.
            for own_outputs, own_rows in self.parts(np.flatnonzero(coef.any(axis=1))):
                total = np.zeros((coef.shape[1], size))
                for start in range(0, len(own_rows), step):
                    checkpoint()
                    rows = own_rows[start : start + step]
                    fill(rows, block[: len(rows)])
                    total += coef[rows].T @ block[: len(rows)]
                values[own_outputs] += total.reshape(len(own_outputs), -1, size)
        return values

    def leads(self, outputs: Floats) -> Floats | None:
        """As `Answer` has them."""
        return None


@dataclass(frozen=True, eq=False)
class KernelExpansion(Predictor):
    kernel: Kernel = field()
    median_distance: float | None  # None where the rows have no coordinates.
    vectors: Any  # After the steps, and sorted by class.
    machines: Machines

    machines_type: ClassVar[type[Machines]] = Machines

    def outputs(self, features: Any) -> Floats:
        if not len(self.machines.coef):
            return np.repeat(self.machines.bias, features.shape[0], axis=1)
        fill = partial(self.kernel.fill, Pairwise(self.vectors, features))
        return self.machines.outputs(fill, features.shape[0])[:, 0]

    def predictions(self, outputs: Floats) -> NDArray[Any]:
        return self.machines.predictions(outputs)

    def class_decisions(self, outputs: Floats) -> Floats | None:
        return self.machines.class_decisions(outputs)

    def pair_decisions(self, outputs: Floats) -> Floats:
        return self.machines.pair_decisions(outputs)

    def block_length(self, X: Any, n_features: int) -> int:
        stays_sparse = sparse.issparse(self.vectors) and sparse.issparse(X)
        rows = BLOCK_VALUES if stays_sparse else super().block_length(X, self.vectors.shape[1])
        return min(block_length(self.machines.n_classes, 1), rows)

    def facts(self) -> dict[str, Any]:
        return {"median_distance": self.median_distance}

    @property
    def dual_coef(self) -> Floats:
        return self.machines.sign * self.machines.coef[:, :, 0].T

    @property
    def intercept(self) -> Floats:
        return self.machines.sign * self.machines.bias[:, 0]

    @property
    def coef(self) -> Floats:
        """[output, feature]"""
        if type(self.kernel) is not Linear:
            raise AttributeError(f"Only a linear kernel has coef_, and this one is {self.kernel.family}.")
        weights = np.zeros((len(self.intercept), self.vectors.shape[1]))
        for outputs, rows in self.machines.parts(np.arange(self.vectors.shape[0])):
            weights[outputs] += self.dual_coef[:, rows] @ self.vectors[rows]
        return np.asarray(self.kernel.params().get("gamma", 1.0) * weights)

    def known_rows(self) -> Any:
        return self.vectors

    def detached(self) -> Self:
        return replace(self, vectors=rows_of(self.vectors).detached().bare)

    def stored(self) -> Stored:
        description = {"kernel": to_data(self.kernel), "median_distance": self.median_distance}
        return Stored(description, asdict(self.machines) | self._own_arrays() | vector_arrays(self.vectors))

    def _own_arrays(self) -> dict[str, NDArray[Any]]:
        return {}

    @classmethod
    def from_stored(cls, stored: Stored, frame: Frame, trusted: Trusted, **own_fields: Any) -> Self:
        kernel, vectors = from_data(stored.description["kernel"], trusted), stored_vectors(stored, frame)
        machines = cls.machines_type.from_stored(stored, vectors.shape[0], len(frame.classes))
        # The compiled loops trust these shapes.
        coordinates = rows_of(vectors).coordinates
        if (
            machines.n_classes != len(frame.classes)
            or not kernel.suits(frame.kind)
            or (coordinates is not None and coordinates.shape[1] != frame.n_features)
        ):
            raise ValueError(MISMATCH)
        return cls(kernel, stored.description["median_distance"], vectors, machines, **own_fields)

    @classmethod
    def needs_trust(cls, description: dict[str, Any]) -> list[str]:
        kernels, names = [description["kernel"]], []
        for kernel in kernels:
            kernels += kernel.get("parts", [])
            if "function" in kernel:
                names.append(str(kernel["function"]))
        return list(dict.fromkeys(names))


def vector_arrays(vectors: Any) -> dict[str, NDArray[Any]]:
    return {f"vectors_{part}".rstrip("_"): array for part, array in rows_of(vectors).arrays().items()}


def stored_vectors(stored: Stored, frame: Frame) -> Any:
    named = ((name.partition("_"), array) for name, array in stored.arrays.items())
    parts = {part: array for (owner, _, part), array in named if owner == "vectors"}
    if frame.kind != VECTORS:
        return COLLECTIONS[frame.kind].from_arrays(parts)
    return (DenseRows if "" in parts else SparseRows).from_arrays(parts | {"width": np.array(frame.n_features)}).bare
