"""Two sets of rows and the base matrices between them, shared by every kernel candidate."""

from functools import cached_property
from typing import Any

import numpy as np

from pipeline.kernels.arena import Arena
from pipeline.kernels.measures import Measure, squared_norms
from solvers.cancellation import checkpoint
from solvers.compilation import Floats, Indices

BLOCK_VALUES = 1 << 15  # A block stays in cache between its passes, unless wide rows make the product dominate.


class Pairwise:
    """With an arena to `keep_in`, a base matrix is computed whole, once. Without, rows are computed as asked for."""

    def __init__(self, left: Any, right: Any, *, keep_in: Arena | None = None) -> None:
        self.left, self.right, self._arena = left, right, keep_in
        self._measures: dict[type[Measure], Measure] = {}
        self._kept: dict[type[Measure], Floats] = {}

    @cached_property
    def left_squared_norms(self) -> Floats:
        return squared_norms(self.left)

    def lookup(self, kind: type[Measure], rows: Indices) -> tuple[Floats, Indices]:
        """A matrix that holds these rows of a base matrix, and their positions in it."""
        if self._arena is None:
            if kind not in self._measures:
                self._measures[kind] = kind(self.left, self.right)
            return self._compute(self._measures[kind], rows), np.arange(len(rows))
        if kind not in self._kept:
            self._kept[kind] = self._compute(kind(self.left, self.right), np.arange(self.left.shape[0]))
        return self._kept[kind], rows

    def _compute(self, measure: Measure, rows: Indices) -> Floats:
        shape = len(rows), self.right.shape[0]
        out = np.empty(shape) if self._arena is None else self._arena.take(*shape)
        step = max(min(2 * self.left.shape[1], 96), 8, BLOCK_VALUES // out.shape[1])
        for start in range(0, len(rows), step):
            checkpoint()
            measure.fill(rows[start : start + step], out[start : start + step])
        return out
