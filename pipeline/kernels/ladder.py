"""Halving an RBF kernel's σ raises its values to the fourth power.

So a search over halved widths, as the default one is, needs the exponential only for the widest. The other Gram
matrices follow from it in the same memory, and no distances have to be kept.
"""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from pipeline.kernels.computing.elementwise import raise_to_fourth_powers
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel, KernelMatrix
from pipeline.kernels.vector_kernels import RBF
from solvers.cancellation import checkpoint
from solvers.compilation import Floats, Indices
from solvers.gram import BATCH_ROWS, GramSource, RowCache

MAX_HALVINGS = 5  # Each multiplies rounding errors by four. After five, 12 digits are still right.
OFF = MAX_HALVINGS + 1


def top_of_ladder(kernels: Sequence[Kernel]) -> Kernel | None:
    """The first RBF kernel, if all others of that family are it with σ halved a few times."""
    own = [kernel for kernel in kernels if type(kernel) is RBF]
    return own[0] if len(own) > 1 and all(_halvings(own[0], kernel) is not None for kernel in own) else None


def _halvings(top: Kernel, kernel: Kernel) -> int | None:
    if type(top) is not RBF or type(kernel) is not RBF or top.params().keys() != kernel.params().keys():
        return None
    (wide,), (narrow,) = top.params().values(), kernel.params().values()
    return next((count for count in range(MAX_HALVINGS + 1) if math.ldexp(narrow, count) == wide), None)


class Rungs:
    """A whole matrix, whose rows step down when they are asked for.

    Every row takes the same steps from the top, so its digits do not depend on which kernels were asked for before.
    """

    def __init__(self, values: Floats, top: Kernel) -> None:
        self._values, self._top, self._rung = values, top, OFF
        self._row_rungs = np.zeros(len(values), np.int64)

    def go_to(self, kernel: Kernel, pairs: Pairwise) -> bool:
        """Whether it is on the ladder. If not, the memory is free for other use."""
        rung = _halvings(self._top, kernel)
        if rung is not None and rung < self._rung:  # There is no way up but to start again.
            self._rung, size = OFF, len(self._values)
            step = max(BATCH_ROWS, BATCH_ROWS * size // self._values.shape[1])
            for rows in np.split(np.arange(size), range(step, size, step)):
                checkpoint()
                self._top.fill(pairs, rows, self._values[rows[0] : rows[-1] + 1])
            self._row_rungs.fill(0)
        self._rung = OFF if rung is None else rung
        return rung is not None

    def step_down(self, rows: Indices) -> None:
        raise_to_fourth_powers(self._values, rows, self._rung - self._row_rungs[rows])
        self._row_rungs[rows] = self._rung

    def fill(self, kernel: Kernel, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        """As `kernel.fill`, for a kernel on the ladder."""
        self.go_to(kernel, pairs)
        self.step_down(rows)
        self._values.take(rows, axis=0, out=out, mode="clip")


class Ladder(RowCache):
    """A cache with room for all rows. It serves other kernels in the usual way."""

    def __init__(self, values: Floats, top: Kernel) -> None:
        super().__init__(values)
        self._rungs, self._is_on = Rungs(values, top), False

    def serve(self, source: GramSource) -> Self:
        assert isinstance(source, KernelMatrix)
        self._is_on = self._rungs.go_to(source.kernel, source.pairs)
        return super().serve(source)

    def _compute(self, indices: Indices) -> None:
        if self._is_on:
            self._rungs.step_down(indices)
            self.slots[indices] = indices
        else:
            super()._compute(indices)
