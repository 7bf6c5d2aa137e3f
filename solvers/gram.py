"""Where a solver gets kernel values: a whole matrix, or rows computed on demand and cached."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Protocol, Self, runtime_checkable

import numpy as np

from solvers.arrays import Floats, Indices
from solvers.cancellation import checkpoint
from solvers.compilation import compiled

# Rows are requested in batches of about this many values, which bounds temporary memory and the wait for Ctrl-C.
BATCH_VALUES = 1 << 20
BATCH_ROWS = 96  # But a matrix product needs about this many to run at full speed.
MIN_CACHED_ROWS = 16
COPIED_PART = 1200


@runtime_checkable
class GramSource(Protocol):
    """A Gram matrix that need not exist in memory. Any object with these two methods is one.

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.array([[-2.0], [-1], [1], [3]]), [-1, -1, 1, 1]
    >>> class Rows:
    ...     def diagonal(self):
    ...         return (X * X).sum(axis=1)
    ...
    ...     def fill_rows(self, indices, out):
    ...         out[:] = X[indices] @ X.T
    >>> next(SMO().path(DualProblem(Rows(), y), [10])).n_support
    2
    """

    def diagonal(self) -> Floats:
        """All the values k(xᵢ, xᵢ)."""

    def fill_rows(self, indices: Indices, out: Floats) -> None:
        """Write row `indices[k]` of the matrix to `out[k]`."""


@dataclass(frozen=True)
class _Among:
    """Some rows and columns of a source that has no `among` of its own."""

    source: GramSource
    size: int
    indices: Indices

    def diagonal(self) -> Floats:
        return self.source.diagonal()[self.indices]

    def fill_rows(self, indices: Indices, out: Floats) -> None:
        step = max(1, BATCH_VALUES // self.size)
        for start in range(0, len(indices), step):
            whole = np.empty((len(out[start : start + step]), self.size))
            self.source.fill_rows(self.indices[indices[start : start + step]], whole)
            out[start : start + step] = whole[:, self.indices]


class RowCache:
    """The rows of a Gram matrix that are in memory: row i is `values[slots[i]]`, unless that slot is -1.

    When it is full, the rows that were asked for longest ago make room.
    """

    def __init__(self, values: Floats) -> None:
        self.values = values
        self.capacity, self.size = values.shape
        self.slots = np.full(self.size, -1)
        self.diagonal = np.zeros(self.size)
        self._source: GramSource | None = None
        self._owners = np.full(self.capacity, -1)
        self._last_use = np.zeros(self.capacity, dtype=np.int64)
        self._filled = self._clock = 0

    @classmethod
    def holding(cls, matrix: Floats) -> Self:
        """A cache that has every row from the start."""
        cache = cls(matrix)
        cache.slots = np.arange(cache.size)
        cache.diagonal = matrix.diagonal().copy()
        return cache

    @classmethod
    def empty(cls, size: int, max_bytes: float) -> Self:
        """Room for rows of a `size` × `size` matrix. The system only commits the memory that gets used."""
        return cls(np.empty((cls.capacity_within(size, max_bytes), size)))

    @staticmethod
    def capacity_within(size: int, max_bytes: float) -> int:
        return min(size, max(MIN_CACHED_ROWS, int(max_bytes / (8 * size))))

    def serve(self, source: GramSource) -> Self:
        """Forget all rows and take them from `source` from now on, in the same memory."""
        self._source = source
        self.diagonal[:] = source.diagonal()
        self.slots.fill(-1)
        self._filled = 0
        return self

    def load(self, indices: Indices) -> None:
        """Make these distinct rows, at most `capacity` of them, present together."""
        slots = self.slots[indices]
        if self.capacity < self.size:  # Otherwise no row ever has to make room.
            self._clock += 1
            self._last_use[slots[slots >= 0]] = self._clock
        missing = indices[slots < 0]
        batch = max(1, BATCH_VALUES // self.size, min(BATCH_ROWS, self.capacity // 16))
        for start in range(0, len(missing), batch):
            checkpoint()
            self._compute(missing[start : start + batch])

    @property
    def largest_part(self) -> int:
        """The most rows for which `among` has room."""
        return math.isqrt(self.capacity * self.size)

    def among(self, indices: Indices) -> "RowCache":
        """The matrix of these rows and columns, valid until this cache is used again.

        If the rows do not fit in here whole, it takes over this memory, where their short forms do.
        """
        count, distinct = len(indices), indices if (indices[1:] > indices[:-1]).all() else np.unique(indices)
        if len(distinct) <= self.capacity and (self._source is None or count <= COPIED_PART):
            self.load(distinct)
            return RowCache.holding(self.copy_of(indices))
        assert self._source is not None
        if count > self.largest_part or self.capacity == self.size:
            room = np.empty((count, count))
        else:
            room = self.serve(self._source).values.reshape(-1)[: count**2].reshape(count, count)
        narrow = getattr(self._source, "among", partial(_Among, self._source, self.size))
        return RowCache(room).serve(narrow(indices))

    def copy_of(self, indices: Indices) -> Floats:
        """The matrix of these rows and columns. The rows must be present."""
        matrix = np.empty((len(indices), len(indices)))
        _gather(self.values, self.slots, indices, matrix)
        return matrix

    def in_batches(self, indices: Indices) -> Iterator[Indices]:
        """Yield positions in `indices`, each batch while its rows are present, and those already here first."""
        present = self.slots[indices] >= 0
        yield present.nonzero()[0]
        missing = (~present).nonzero()[0]
        for start in range(0, len(missing), self.capacity):
            batch = missing[start : start + self.capacity]
            self.load(indices[batch])
            yield batch

    def _compute(self, indices: Indices) -> None:
        assert self._source is not None
        end = self._filled + len(indices)
        if end <= self.capacity:
            slots = np.arange(self._filled, end)
            self._source.fill_rows(indices, self.values[self._filled : end])
        else:
            slots = self._evict(len(indices))
            rows = np.empty((len(indices), self.size))
            self._source.fill_rows(indices, rows)
            self.values[slots] = rows
        self._filled = min(end, self.capacity)
        self.slots[indices] = slots
        self._owners[slots] = indices
        self._last_use[slots] = self._clock

    def _evict(self, count: int) -> Indices:
        self._last_use[self._filled :] = -1
        slots = np.argsort(self._last_use, kind="stable")[:count]
        self.slots[self._owners[slots[slots < self._filled]]] = -1
        return slots


@compiled
def _gather(values: Floats, slots: Indices, indices: Indices, out: Floats) -> None:
    for a in range(len(indices)):
        source, target = values[slots[indices[a]]], out[a]
        for b in range(len(indices)):
            target[b] = source[np.uint64(indices[b])]
