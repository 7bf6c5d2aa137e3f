"""Halving an RBF kernel's σ raises its values to the fourth power.

So a search over halved widths, as the default one is, needs the exponential only for the widest. The other Gram
matrices follow from it in the same memory, and no distances have to be kept.
"""

import math
from collections.abc import Callable, Sequence
from typing import Self, cast

import numpy as np

from pipeline.kernels.computing.elementwise import fourth_powers, raise_to_fourth_powers
from pipeline.kernels.computing.measures import SquaredDistances
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.kernels.matrix import KernelMatrix
from pipeline.kernels.vector_kernels import RBF
from pipeline.support.arrays import Floats, Indices
from solvers.cancellation import checkpoint
from solvers.gram import GramSource, RowCache

MAX_HALVINGS = 5  # Each multiplies rounding errors by four. After five, 12 digits are still right.
OFF = MAX_HALVINGS + 1
STEP_VALUES = 1 << 16  # So many distances stay in cache until their exponentials are taken.


def top_of_ladder(kernels: Sequence[Kernel]) -> Kernel | None:
    """The first RBF kernel, if all others of that family are it with σ halved a few times."""
    own = [kernel for kernel in kernels if type(kernel) is RBF]
    return own[0] if len(own) > 1 and all(_halvings(own[0], kernel) is not None for kernel in own) else None


def _halvings(top: Kernel, kernel: Kernel) -> int | None:
    if type(top) is not RBF or type(kernel) is not RBF or (top.sigma is None) != (kernel.sigma is None):
        return None
    wide, narrow = (cast(float, one.sigma or one.scale) for one in (top, kernel))
    return next((count for count in range(MAX_HALVINGS + 1) if math.ldexp(narrow, count) == wide), None)


class _TopRows:
    """The top's matrix. Each row is computed when it is first wanted, if its digits are the same at any time."""

    def __init__(self, values: Floats, top: Kernel, pairs: Pairwise) -> None:
        self._values, self._top, self._pairs = values, top, pairs
        self._places, self._filled = np.full(len(values), -1), 0
        if not SquaredDistances.is_row_by_row(pairs.left):
            self.places(np.arange(len(values)))

    def places(self, rows: Indices) -> Indices:
        """Where these distinct rows are among the values."""
        if self._filled == len(self._values):
            return self._places[rows]
        missing = rows[self._places[rows] < 0]
        step = max(self._pairs.block_rows, STEP_VALUES // self._values.shape[1])
        for start in range(0, len(missing), step):
            checkpoint()
            batch = missing[start : start + step]
            first, self._filled = self._filled, self._filled + len(batch)
            self._top.fill(self._pairs, batch, self._values[first : self._filled])
            self._places[batch] = np.arange(first, self._filled)
        return self._places[rows]


class HeldOutLadder:
    """The top's values with some held-out rows. A kernel reads each row only once, so they can stay as they are."""

    def __init__(self, values: Floats, top: Kernel, pairs: Pairwise) -> None:
        self._values, self._top, self._rows = values, top, _TopRows(values, top, pairs)

    def filler(self, kernel: Kernel) -> Callable[[Indices, Floats], None]:
        times = _halvings(self._top, kernel)
        assert times is not None
        return lambda rows, out: fourth_powers(self._values, self._rows.places(rows), times, out)


class Ladder(RowCache):
    """A whole matrix, whose rows step down when they are asked for. It serves other kernels in the usual way.

    Every row takes the same steps from the top, so its digits do not depend on which kernels were served before.
    """

    def __init__(self, values: Floats, top: Kernel) -> None:
        super().__init__(values)
        self._top, self._rung = top, OFF
        self._row_rungs = np.zeros(self.size, np.int64)

    def serve(self, source: GramSource) -> Self:
        assert isinstance(source, KernelMatrix)
        rung = _halvings(self._top, source.kernel)
        if rung is not None and rung < self._rung:  # There is no way up but to start again.
            self._rung = OFF
            self._rows = _TopRows(self.values, self._top, source.pairs)
            self._row_rungs.fill(0)
        self._rung = OFF if rung is None else rung
        return super().serve(source)

    def _compute(self, indices: Indices) -> None:
        if self._rung == OFF:
            super()._compute(indices)
            return
        places = self._rows.places(indices)
        raise_to_fourth_powers(self.values, places, self._rung - self._row_rungs[indices])
        self._row_rungs[indices], self.slots[indices] = self._rung, places
