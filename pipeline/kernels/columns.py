"""A kernel that sees only some columns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np

from pipeline.errors import UserError
from pipeline.kernels.algebra import Wrapper
from pipeline.kernels.base import Column, FindColumn, Kernel
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.prior import Priors
from pipeline.objects import VECTORS
from solvers.compilation import Floats, Indices


@dataclass(frozen=True, repr=False)
class OnColumns(Wrapper):
    """It wraps a single vector kernel: `Kernel.on` passes a restriction down to the parts."""

    columns: Any = ()
    positions: tuple[int, ...] = ()  # Among the preprocessed features, where a category has several.

    name = "columns"
    structure = ("kernel", "columns", "positions")

    def __post_init__(self) -> None:
        if not self.kernel.suits(VECTORS):
            raise UserError(f"The {self.kernel.family} kernel does not take vectors, so it has no columns to choose.")
        object.__setattr__(self, "columns", _checked(self.columns))
        object.__setattr__(self, "positions", tuple(self.positions))

    def on(self, columns: Column | Sequence[Column]) -> Kernel:
        if not set(self.columns) <= set(_checked(columns)):
            raise UserError(f"{self} cannot be restricted to {columns!r}, which lack some of its own columns.")
        return self

    def suits(self, kind: str) -> bool:
        return kind == VECTORS

    def located(self, find: FindColumn) -> Self:
        return replace(self, positions=tuple(sorted({place for column in self.columns for place in find(column)})))

    def resolved(self, priors: Priors) -> Self:
        subject = f"columns {', '.join(map(str, self.columns))}"
        return replace(self, kernel=self.kernel.resolved(priors.derived(self.positions, self._select, subject)))

    def base_matrices(self) -> set[Hashable]:
        return {(self.columns, key) for key in self.kernel.base_matrices()}

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        self.kernel.fill(pairs.mapped(self.positions, self._select), rows, out)

    def diagonal(self, pairs: Pairwise) -> Floats:
        return self.kernel.diagonal(pairs.mapped(self.positions, self._select))

    def _select(self, X: Any) -> Any:
        selected = X[:, list(self.positions)]
        return np.ascontiguousarray(selected) if isinstance(selected, np.ndarray) else selected

    def __repr__(self) -> str:
        return f"{self.kernel}.on({list(self.columns)})"


def _checked(columns: Any) -> tuple[Column, ...]:
    listed = list(columns) if np.iterable(columns) and not isinstance(columns, str) else [columns]
    if not listed or not all(isinstance(column, str | Integral) and not isinstance(column, bool) for column in listed):
        raise UserError(f"A kernel's columns must be one or more names or positions, not {columns!r}.")
    return tuple(str(column) if isinstance(column, str) else int(column) for column in listed)
