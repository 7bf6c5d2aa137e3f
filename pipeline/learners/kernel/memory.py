"""How a kernel machine spends the memory budget. It follows from sizes alone, so no result depends on the threads."""

import bisect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from scipy import sparse

from pipeline.data.sample import Sample
from pipeline.kernels.computing.measures import MAX_DENSE_COLUMN_VALUES
from pipeline.learners.learner import DATA_COPIES
from pipeline.objects import rows_of
from pipeline.support.resources import GIGABYTE
from solvers.gram import BATCH_ROWS

LEAST_CACHED_ROWS = 128  # With fewer, a fit would all but stop.
SCRATCH_BYTES = 64 << 20  # Blocks of kernel rows and decision values in flight.


@dataclass(frozen=True)
class MemoryPlan:
    base_bytes: int  # 0 if base matrices are not kept.
    cache_bytes: int
    total_bytes: int


@dataclass(frozen=True)
class Budget:
    """The memory that folds may use, and the sizes of the data that they are taken from."""

    memory_gb: float
    values: float
    n_classes: int
    pair_rows: int
    prior_copies: int  # Of the distances behind the prior.

    @classmethod
    def of(cls, sample: Sample, memory_gb: float) -> Self:
        rows = rows_of(sample.X)
        X = sample.X if rows.coordinates is None else rows.coordinates
        values = X.shape[0] * (X.shape[1] + sum(map(len, sample.layout.categories.values())))
        return cls(
            # The user's own matrix may exceed the budget.
            memory_gb=max(memory_gb - rows.reserved_bytes / GIGABYTE, memory_gb / 10),
            values=max(1.5 * X.nnz, min(values, MAX_DENSE_COLUMN_VALUES) / 3) if sparse.issparse(X) else values,
            n_classes=len(sample.classes) or 2,
            pair_rows=sample.largest_problem_rows(),
            prior_copies=3 if sample.weights is not None or sparse.issparse(X) else 1,
        )

    def plan(
        self, working_bytes: Callable[[int], int], rows: int, prior_rows: int, n_models: int = 1, base_columns: int = 0
    ) -> MemoryPlan:
        """For a fit on so many rows. `base_columns` is the width of all base matrices worth keeping."""
        coefficients = rows * (self.n_classes - 1) * (2 * n_models + 5)  # With each pair's labels and bounds.
        distances = self.prior_copies * min(rows, prior_rows) ** 2
        return plan_memory(
            self.memory_gb,
            working_bytes,
            rows=rows,
            other_bytes=int(8 * (DATA_COPIES * self.values + coefficients + distances)),
            base_bytes=8 * rows * base_columns,
        )


def plan_memory(
    memory_gb: float, working_bytes: Callable[[int], int], *, rows: int, other_bytes: int, base_bytes: int
) -> MemoryPlan:
    """Keep the base matrices if they fit beside the Gram matrix. Otherwise cache as many of its rows as fit.

    `working_bytes` gives what the loss needs beside a cache of so many rows.
    """
    budget = int(memory_gb * GIGABYTE)

    def total(cached_rows: int) -> int:
        scratch = min(SCRATCH_BYTES, budget // 4) + 2 * 8 * rows * min(BATCH_ROWS, cached_rows // 16)
        return 8 * rows * cached_rows + working_bytes(cached_rows) + other_bytes + scratch

    if total(rows) + base_bytes <= budget:
        return MemoryPlan(base_bytes, 8 * rows**2, total(rows) + base_bytes)
    cached_rows = bisect.bisect_right(range(1, rows + 1), budget, key=total)
    cached_rows = min(rows, max(cached_rows, LEAST_CACHED_ROWS))
    return MemoryPlan(0, 8 * rows * cached_rows, total(cached_rows))
