"""A kernel as a source of rows for the solvers."""

import math
from dataclasses import dataclass, replace
from functools import partial

from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.support.arrays import Floats, Indices
from pipeline.support.workspace import Share

SHARED_VALUES = 1 << 17  # Fewer are not worth handing to another thread.


@dataclass(frozen=True)
class KernelMatrix:
    """A kernel's Gram matrix on some rows, computed as a solver asks for it."""

    kernel: Kernel
    pairs: Pairwise
    share: Share | None = None  # For one fit, which other threads may help with.

    def diagonal(self) -> Floats:
        return self.kernel.diagonal(self.pairs)

    def fill_rows(self, indices: Indices, out: Floats) -> None:
        if self.share is None:
            self.kernel.fill(self.pairs, indices, out)
            return
        # The pieces are the same with any number of threads.
        step = self.pairs.block_rows * math.ceil(SHARED_VALUES / (self.pairs.block_rows * out.shape[1]))
        pieces = (slice(start, start + step) for start in range(0, len(indices), step))
        self.share([partial(self.kernel.fill, self.pairs, indices[piece], out[piece]) for piece in pieces])

    def among(self, indices: Indices) -> "KernelMatrix":
        rows = self.pairs.left[indices]
        return replace(self, pairs=Pairwise(rows, rows))
