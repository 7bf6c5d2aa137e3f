"""What every kernel can do."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Self

import numpy as np

from pipeline.errors import UserError, checked_grid
from pipeline.kernels.measures import Measure, as_vectors
from pipeline.kernels.pairwise import Pairwise
from pipeline.kernels.prior import Priors
from solvers.compilation import Floats, Indices

Grid = float | Sequence[float]


@dataclass(frozen=True)
class Kernel(ABC):
    """`k(X)` is the Gram matrix of X's rows, and `k(X, Z)` the matrix between X's and Z's."""

    name: ClassVar[str]
    measures: ClassVar[tuple[type[Measure], ...]]  # The base matrices that it is a function of.
    smoother_when_larger: ClassVar[tuple[str, ...]] = ()

    def __call__(self, X: Any, Z: Any = None) -> Floats:
        left = as_vectors(X)
        right = left if Z is None else as_vectors(Z)
        if left.shape[1] != right.shape[1]:
            raise UserError(f"X has {left.shape[1]} columns and Z has {right.shape[1]}. They must have the same.")
        gram = np.empty((left.shape[0], right.shape[0]))
        self.fill(Pairwise(left, right), np.arange(len(gram)), gram)
        return gram

    @abstractmethod
    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        """Write the kernel values between these left rows and all right rows."""

    @abstractmethod
    def diagonal(self, pairs: Pairwise) -> Floats:
        """k(x, x) for every left row."""

    @abstractmethod
    def resolved(self, priors: Priors) -> Self:
        """This kernel with absolute values for the parameters that depend on the training rows."""

    def params(self) -> dict[str, Any]:
        """The parameters that are set."""
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) is not None}

    def grid(self) -> dict[str, tuple[float, ...]]:
        """The parameters that have several values."""
        return {name: values for name, values in self.params().items() if isinstance(values, tuple)}

    def candidates(self) -> list[Self]:
        """Every combination of the grid's values, the smoothest first."""
        grid = self.grid()
        axes = [values[::-1] if name in self.smoother_when_larger else values for name, values in grid.items()]
        choices: list[dict[str, Any]] = [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
        return [replace(self, **choice) for choice in choices]

    def _normalise(self, name: str, *, allow_zero: bool = False, kind: type = float) -> None:
        """Check a parameter, and store it as one number or a sorted tuple."""
        values = checked_grid(f"kernel.{name}", getattr(self, name), allow_zero=allow_zero)
        if any(kind(value) != value for value in values):
            raise UserError(
                f"kernel.{name} must be a whole number, not {getattr(self, name)!r}: "
                "a fractional power of an inner product is not a valid kernel."
            )
        object.__setattr__(self, name, kind(values[0]) if len(values) == 1 else tuple(map(kind, values)))

    def _single(self, name: str, default: float | None = None) -> float:
        """A parameter's value, for computing with."""
        value = getattr(self, name)
        if isinstance(value, tuple):
            raise UserError(f"{self} has several values of {name}. Give one, or search them with KernelSearchCV.")
        value = default if value is None else value
        if value is None:
            raise UserError(f"{self} takes {name} from the training rows when fitted. To call it now, give {name}.")
        return float(value)

    def __repr__(self) -> str:
        shown = {name: list(value) if isinstance(value, tuple) else value for name, value in self.params().items()}
        return f"{type(self).__name__}({', '.join(f'{name}={value}' for name, value in shown.items())})"


@dataclass(frozen=True)
class KernelMatrix:
    """A kernel's Gram matrix on some rows, computed as a solver asks for it."""

    kernel: Kernel
    pairs: Pairwise

    def diagonal(self) -> Floats:
        return self.kernel.diagonal(self.pairs)

    def fill_rows(self, indices: Indices, out: Floats) -> None:
        self.kernel.fill(self.pairs, indices, out)
