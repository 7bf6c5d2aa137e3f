"""The dual problem: minimise ½ βᵀKβ − yᵀβ subject to Σβ = 0 and C·lower ≤ β ≤ C·upper."""

import numpy as np
from numpy.typing import ArrayLike

from solvers.compilation import Floats, Indices
from solvers.gram import GramSource, RowCache
from solvers.rows import Rows, subtract_rows

DEFAULT_CACHE_BYTES = 1 << 30
# A kernel this large has overflowed for practical purposes: next to it, no C has any effect.
LARGEST_KERNEL_VALUE = 1e30


class DualProblem:
    """A Gram matrix with ±1 labels and optional row weights; β = y·α, so C moves only the bounds.

    `gram` is a square array or a `GramSource`, whose rows are then cached in up to 1 GiB. `members` names the rows
    of `gram` that `y` belongs to, so that several problems can share one matrix.
    """

    def __init__(
        self,
        gram: ArrayLike | GramSource | RowCache,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        members: Indices | None = None,
    ) -> None:
        self.cache = _as_cache(gram)
        self.members = np.arange(self.cache.size) if members is None else _checked_members(members, self.cache.size)
        self.size = len(self.members)
        self.y = _one_per_row("labels", y, self.size)
        if not (np.abs(self.y) == 1).all():
            raise ValueError("Labels must be -1 or +1.")
        self.weights = np.ones(self.size) if weights is None else _one_per_row("weights", weights, self.size)
        if weights is not None and not (np.isfinite(self.weights) & (self.weights >= 0)).all():
            raise ValueError("Weights must be finite and not negative.")
        signed = self.y * self.weights
        self.lower, self.upper = np.minimum(signed, 0.0), np.maximum(signed, 0.0)
        if not (self.lower.any() and self.upper.any()):
            raise ValueError("Both -1 and +1 need at least one row with a positive weight.")
        self.diagonal = self.cache.diagonal[self.members]
        self.overflows = not self.diagonal.max() <= LARGEST_KERNEL_VALUE
        breaks = (self.members[1:] - self.members[:-1] != 1).nonzero()[0] + 1
        run_starts = np.concatenate(((0,), breaks, (self.size,)))
        self.rows = Rows(self.cache.values, self.cache.slots, self.cache.diagonal, self.members, run_starts)

    def gradients(self, coefs: Floats) -> Floats:
        """y − Kβ for each row β of `coefs`, from scratch."""
        gradients = np.empty_like(coefs)
        gradients[:] = self.y
        # Rows that serve equally many of the βs go together, so that a group can skip the others.
        uses = (coefs != 0).sum(axis=0, dtype=np.uint16)
        support = uses.argsort(kind="stable")[self.size - np.count_nonzero(uses) :]
        for batch in self.cache.in_batches(self.members[support]):
            subtract_rows(self.rows, support[batch], coefs.take(support[batch], axis=1), gradients)
        return gradients

    def dense(self) -> Floats:
        """This problem's whole matrix, as a new array."""
        matrix = np.empty((self.size, self.size))
        for batch in self.cache.in_batches(self.members):
            matrix[batch] = self.cache.values[np.ix_(self.cache.slots[self.members[batch]], self.members)]
        return matrix


def _as_cache(gram: ArrayLike | GramSource | RowCache) -> RowCache:
    if isinstance(gram, RowCache):
        return gram
    if isinstance(gram, GramSource):
        return RowCache.empty(len(gram.diagonal()), DEFAULT_CACHE_BYTES).serve(gram)
    matrix = np.require(gram, dtype=np.float64, requirements=["C", "W", "E"])
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"A Gram matrix must be square, but this one has shape {matrix.shape}.")
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise ValueError(f"The Gram matrix holds {matrix[row, column]} at row {row}, column {column}.")
    return RowCache.holding(matrix)


def _checked_members(members: Indices, size: int) -> Indices:
    members = np.array(members, dtype=np.int64)
    if members.ndim != 1 or not len(members) or members[0] < 0 or members[-1] >= size:
        raise ValueError(f"members must be row numbers from 0 to {size - 1}.")
    if (members[1:] <= members[:-1]).any():
        raise ValueError("members must be in increasing order.")
    return members


def _one_per_row(name: str, values: ArrayLike, size: int) -> Floats:
    array = np.array(values, dtype=np.float64)
    if array.shape != (size,):
        raise ValueError(f"Expected {size} {name}, one per row of the Gram matrix, but got shape {array.shape}.")
    return array
