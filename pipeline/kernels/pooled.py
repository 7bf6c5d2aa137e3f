"""Kernels that learn nothing from the training rows, so that one matrix over all objects serves every fold.

Most are dot products of counts: of substrings, subtrees or paths. A pattern goes by a 64-bit hash of its content. So
there is no vocabulary to learn, and a pattern that training never saw needs no special case. Among a million patterns,
the chance that any two share a hash is about 3 in 10⁸.
"""

import hashlib
import threading
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pipeline.kernels.computing.elementwise import gather
from pipeline.kernels.computing.measures import DotProducts, Measure, squared_norms
from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel
from pipeline.objects.pool import Pool, Pooled
from pipeline.support.arrays import Floats, Indices
from solvers.cancellation import checkpoint

STRIPS = 16
Hashes = NDArray[np.uint64]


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


class Occurrences(NamedTuple):
    owners: Indices  # The object in which each pattern occurs.
    patterns: Hashes
    counts: Floats | None = None  # Once each, unless given.


class Counts(NamedTuple):
    patterns: Hashes  # Sorted: one per column.
    matrix: Any


class CountKernel(PooledKernel):
    @abstractmethod
    def occurrences(self, items: list[Any]) -> Occurrences: ...

    def between(self, left: Pooled, right: Pooled) -> Measure:
        ours, theirs = self._counts(left.pool), self._counts(right.pool)
        left_counts, right_counts = ours.matrix[left.rows], theirs.matrix[right.rows]
        if ours is not theirs:
            _, in_ours, in_theirs = np.intersect1d(ours.patterns, theirs.patterns, True, return_indices=True)
            left_counts, right_counts = left_counts[:, in_ours], right_counts[:, in_theirs]
        return DotProducts(left_counts, right_counts)

    def squared_lengths(self, pool: Pool) -> Floats:
        return squared_norms(self._counts(pool).matrix)

    def _counts(self, pool: Pool) -> Counts:
        def count() -> Counts:
            found = self.occurrences(pool.items)
            patterns, columns = np.unique(found.patterns, return_inverse=True)
            counts = np.ones(len(columns)) if found.counts is None else found.counts
            matrix = sparse.coo_matrix((counts, (found.owners, columns)), (len(pool.items), len(patterns)))
            return Counts(patterns, matrix.tocsr())  # It sums a pattern's occurrences.

        return pool.remember(("counts", self), count)


def scrambled(values: Any) -> Hashes:
    """SplitMix64's finaliser: a bijection in which every bit affects all others."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed = (mixed ^ (mixed >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(mixed ^ (mixed >> np.uint64(31)))


def chained(first: Any, second: Any) -> Hashes:
    """A hash of the ordered pair."""
    return scrambled(scrambled(scrambled(first)) ^ second.astype(np.uint64))


def hashed_labels(labels: Iterable[str]) -> Hashes:
    listed = list(labels)
    digests = {label: hashlib.sha256(label.encode(errors="surrogatepass")).digest()[:8] for label in set(listed)}
    return np.frombuffer(b"".join(map(digests.__getitem__, listed)), np.uint64)
