"""Two sets of rows and the base matrices between them, shared by every kernel candidate."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any

import numpy as np

from pipeline.kernels.computing.measures import Measure, squared_norms
from pipeline.support.arrays import Floats, Indices
from pipeline.support.workspace import Arena, Memo
from solvers.cancellation import checkpoint

BLOCK_VALUES = 1 << 15  # A block stays in cache between its passes, unless wide rows make the product dominate.

MeasureKind = Callable[[Any, Any], Measure]  # Hashable, since it names a base matrix.


class Pairwise:
    """With an arena to `keep_in`, a base matrix is computed whole, once. Without, rows are computed as asked for."""

    def __init__(self, left: Any, right: Any, *, keep_in: Arena | None = None) -> None:
        self.left, self.right, self._arena = left, right, keep_in
        self.remember = Memo()

    @cached_property
    def left_squared_norms(self) -> Floats:
        return squared_norms(self.left)

    @property
    def right_side(self) -> "Pairwise":
        """For the diagonal of the right rows."""
        return self if self.left is self.right else self.remember("right", lambda: Pairwise(self.right, self.right))

    @property
    def block_rows(self) -> int:
        return int(max(min(2 * self.left.shape[1], 96), 8, BLOCK_VALUES // self.right.shape[0]))

    def mapped(self, key: Hashable, transform: Callable[[Any], Any], *, keep: bool = True) -> "Pairwise":
        """The pairs of the transformed rows. `key` names the transformation."""

        def make() -> Pairwise:
            left = transform(self.left)
            right = left if self.right is self.left else transform(self.right)
            return Pairwise(left, right, keep_in=self._arena if keep else None)

        return self.remember(("mapped", key), make)

    def lookup(self, kind: MeasureKind, rows: Indices) -> tuple[Floats, Indices]:
        """A matrix that holds these rows of a base matrix, and their positions in it."""
        if self._arena is None:
            measure = self.remember(("measure", kind), lambda: kind(self.left, self.right))
            return self._compute(measure, rows), np.arange(len(rows))
        return self.remember(("kept", kind), lambda: self._whole(kind)), rows

    def _whole(self, kind: MeasureKind) -> Floats:
        return self._compute(kind(self.left, self.right), np.arange(self.left.shape[0]))

    def _compute(self, measure: Measure, rows: Indices) -> Floats:
        shape = len(rows), self.right.shape[0]
        out = np.empty(shape) if self._arena is None else self._arena.take(*shape)
        step = self.block_rows
        for start in range(0, len(rows), step):
            checkpoint()
            measure.fill(rows[start : start + step], out[start : start + step])
        return out
