"""What every kernel can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from pipeline.errors import UserError
from pipeline.kernels.computing.measures import as_vectors
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.parameters import Parameterised
from pipeline.kernels.prior import Priors
from pipeline.objects import COLLECTIONS, VECTORS, GramRows, Objects, Sets, kind_of
from solvers.compilation import Floats, Indices

Column = int | str
FindColumn = Callable[[Column], Sequence[int]]  # A column's places among the features that a kernel gets.


@dataclass(frozen=True, repr=False)
class Kernel(Parameterised, ABC):
    """`k(X)` is the Gram matrix of X's rows, and `k(X, Z)` the matrix between X's and Z's.

    `λ * k`, `k1 + k2`, `k1 * k2` and `k ** n` are kernels too. For one of your own, use `Custom`: what a subclass
    must implement is internal.
    """

    name: ClassVar[str]
    takes: ClassVar[tuple[str, ...]] = (VECTORS,)  # The kinds of data.
    __array_ufunc__ = None  # Leaves `array * kernel` to us.

    def __call__(self, X: Any, Z: Any = None) -> Floats:
        left = self._rows(X)
        if isinstance(X, pd.DataFrame) and isinstance(Z, pd.DataFrame) and set(X.columns) == set(Z.columns):
            Z = Z[X.columns]
        right = left if Z is None else self._rows(Z)
        widths = [(side.points if isinstance(side, Sets) else side).shape[1] for side in (left, right)]
        if type(left) is not type(right) and isinstance(left, Objects):
            raise UserError(f"X holds {kind_of(left)} and Z holds {kind_of(right)}. They must be of one kind.")
        if widths[0] != widths[1]:
            raise UserError(f"X has {widths[0]} columns and Z has {widths[1]}. They must have the same.")
        if isinstance(left, GramRows) and {left.values.shape[1], right.values.shape[1]} != {len(left)}:
            raise UserError("With a precomputed kernel, X is square and Z has a column for each row of X.")
        names = [str(name) for name in X.columns] if isinstance(X, pd.DataFrame) else []
        return self.located(lambda column: [_position(column, names, widths[0])]).matrix(left, right)

    def canonical_map(self, x: Any) -> Callable[[Any], Floats]:
        """φ(x) = k(·, x), as a function of rows. Its inner product with φ(z) is its value at z."""
        return lambda Z: self(Z, [x])[:, 0]

    def normalised(self) -> "Kernel":
        """The cosine k(x, z) / √(k(x, x)·k(z, z)), and 0 where either has length 0."""
        from pipeline.kernels.algebra import Normalised

        return Normalised(self)

    def on(self, columns: Column | Sequence[Column]) -> "Kernel":
        """This kernel on some columns alone, by name or position. It takes its prior from them too."""
        from pipeline.kernels.columns import OnColumns

        return self.with_parts([part.on(columns) for part in self.parts]) if self.parts else OnColumns(self, columns)

    def __add__(self, other: Any) -> "Kernel":
        from pipeline.kernels.algebra import add

        return add(self, other)

    def __mul__(self, other: Any) -> "Kernel":
        from pipeline.kernels.algebra import multiply

        return multiply(self, other)

    def __pow__(self, exponent: Any) -> "Kernel":
        from pipeline.kernels.algebra import Power

        return Power(self, exponent)

    def __neg__(self) -> "Kernel":
        return -1 * self

    def __sub__(self, other: Any) -> "Kernel":
        return self + -other

    __radd__, __rmul__ = __add__, __mul__

    @abstractmethod
    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        """Write the kernel values between these left rows and all right rows."""

    @abstractmethod
    def diagonal(self, pairs: Pairwise) -> Floats:
        """k(x, x) for every left row."""

    def matrix(self, left: Any, right: Any) -> Floats:
        """For rows that are already checked and encoded."""
        gram = np.empty((left.shape[0], right.shape[0]))
        self.fill(Pairwise(left, right), np.arange(len(gram)), gram)
        return gram

    def resolved(self, priors: Priors) -> Self:
        """This kernel with absolute values for the parameters that depend on the training rows."""
        return self.with_parts([part.resolved(priors) for part in self.parts])

    def located(self, find: FindColumn) -> Self:
        """This kernel with the places of the columns that it names."""
        return self.with_parts([part.located(find) for part in self.parts])

    def base_matrices(self) -> set[Hashable]:
        """One key for each matrix that it looks up in a fold, and so shares with other candidates."""
        return set().union(*(part.base_matrices() for part in self.parts))

    def suits(self, kind: str) -> bool:
        return all(part.suits(kind) for part in self.parts) if self.parts else kind in self.takes

    @property
    def family(self) -> str:
        """Its name without parameters: `rbf`, or `rbf + linear`."""
        return self.name

    def _rows(self, X: Any) -> Any:
        kind = GramRows.kind if self.suits(GramRows.kind) else kind_of(X)
        if not self.suits(kind):
            from pipeline.kernels.families import check_suits

            check_suits(self, kind)
        rows = as_vectors(X) if kind == VECTORS else X if isinstance(X, Objects) else COLLECTIONS[kind].of(X)
        if isinstance(rows, Sets):
            rows.check_finite(allow_missing=False)
        return rows


def _position(column: Column, names: list[str], width: int) -> int:
    if column in names:
        return names.index(str(column))
    if isinstance(column, str) or not -width <= column < width:
        raise UserError(f"The kernel names column {column!r}, but X has {', '.join(names) or f'{width} unnamed ones'}.")
    return column % width


@dataclass(frozen=True)
class KernelMatrix:
    """A kernel's Gram matrix on some rows, computed as a solver asks for it."""

    kernel: Kernel
    pairs: Pairwise

    def diagonal(self) -> Floats:
        return self.kernel.diagonal(self.pairs)

    def fill_rows(self, indices: Indices, out: Floats) -> None:
        self.kernel.fill(self.pairs, indices, out)
