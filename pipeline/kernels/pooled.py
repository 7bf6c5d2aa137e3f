"""Kernels that learn nothing from the training rows, so that one matrix over all objects serves every fold."""

import threading
from abc import abstractmethod
from typing import Any

import numpy as np

from pipeline.kernels.base import Kernel
from pipeline.kernels.computing.elementwise import gather
from pipeline.kernels.computing.measures import Measure
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.objects.pool import Pool, Pooled
from solvers.cancellation import checkpoint
from solvers.compilation import Floats, Indices

STRIPS = 16


class PooledKernel(Kernel):
    @abstractmethod
    def between(self, left: Pooled, right: Pooled) -> Measure: ...

    @abstractmethod
    def squared_lengths(self, pool: Pool) -> Floats:
        """k(x, x) for all of a pool's objects."""

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        left, right = pairs.left, pairs.right
        if left.pool is right.pool and left.pool.n_matrices:
            whole = left.pool.remember(("matrix", self), lambda: _SharedMatrix(self, left))
            gather(whole.completed(), left.rows[rows], right.rows, out)
        else:
            pairs.remember(("between", self), lambda: self.between(left, right)).fill(rows, out)

    def diagonal(self, pairs: Pairwise) -> Floats:
        pool = pairs.left.pool
        return np.asarray(pool.remember(("diagonal", self), lambda: self.squared_lengths(pool))[pairs.left.rows])


class _SharedMatrix:
    """The threads that need it compute it together, each taking the next strip that is free."""

    def __init__(self, kernel: PooledKernel, some: Any) -> None:
        size = len(some.pool.items)
        self._kernel, self._objects = kernel, type(some)(some.pool, np.arange(size))
        self._values = np.empty((size, size))
        # The longest strips first, so that the threads finish together.
        strips = [strip for strip in np.array_split(np.arange(size), STRIPS)[::-1] if len(strip)]
        self._missing = {(int(strip[0]), int(strip[-1]) + 1): threading.Lock() for strip in strips}

    def completed(self) -> Floats:
        for wait in (False, True):
            for strip, lock in self._missing.copy().items():
                if not lock.acquire(wait):
                    continue
                try:
                    if strip in self._missing:
                        self._compute(*strip)
                        del self._missing[strip]
                finally:
                    lock.release()
        return self._values

    def _compute(self, start: int, end: int) -> None:
        """Up to the diagonal, and its mirror image."""
        checkpoint()
        block = np.empty((end - start, end))
        self._kernel.between(self._objects[start:end], self._objects[:end]).fill(np.arange(len(block)), block)
        self._values[start:end, :end], self._values[:end, start:end] = block, block.T
