"""The box QP that every backend solves, and the soft-margin dual as its form for classification."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solvers.arrays import Floats, Indices
from solvers.compilation import compiled
from solvers.gram import GramSource, RowCache
from solvers.loops.rows import Rows, subtract_rows
from solvers.mercer import finite_square, made_valid

CHECKED_ROWS = 256
DEFAULT_CACHE_BYTES = 1 << 30
# A kernel this large has overflowed for practical purposes: next to it, no C has any effect.
LARGEST_KERNEL_VALUE = 1e30


class BoxQP:
    """Minimise ½ βᵀKβ − pᵀβ subject to Σβ = 0 and C·lower ≤ β ≤ C·upper, where p is `linear`.

    All three vectors are finite, and lower ≤ 0 ≤ upper, so that β = 0 is feasible and a solution can be scaled to
    another C. A solver's `tol` is in the units of p.

    Variable i has row `members[i]` of `gram`, and several variables may have the same one. `gram` and `check` are as
    for `DualProblem`.
    """

    def __init__(
        self,
        gram: ArrayLike | GramSource | RowCache,
        linear: ArrayLike,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        members: Indices | None = None,
        check: bool = True,
    ) -> None:
        self.cache, self.repair = as_cache(gram, check)
        self.members = _checked_members(members, self.cache.size)
        self.size = len(self.members)
        self.linear = one_per_row("linear terms", linear, self.size)
        self.lower = one_per_row("lower bounds", lower, self.size)
        self.upper = one_per_row("upper bounds", upper, self.size)
        if not np.isfinite((self.linear, self.lower, self.upper)).all():
            raise ValueError("The linear terms and the bounds must be finite.")
        if self.lower.max() > 0 or self.upper.min() < 0:
            raise ValueError("Every lower bound must be at most 0, and every upper bound at least 0.")
        if not (self.lower.any() and self.upper.any()):  # Only β = 0 would be feasible, with an unbounded bias.
            raise ValueError("At least one lower bound must be negative, and one upper bound positive.")
        self._kernel_rows = self.members if _increasing(self.members) else np.unique(self.members)
        breaks = (self.members[1:] - self.members[:-1] != 1).nonzero()[0] + 1
        run_starts = np.concatenate(((0,), breaks, (self.size,)))
        self.rows = Rows(self.cache.values, self.cache.slots, self.cache.diagonal, self.members, run_starts)

    @property
    def diagonal(self) -> Floats:
        """Read anew each time, because a cache may go on to serve another kernel."""
        return self.cache.diagonal[self.members]

    @property
    def overflows(self) -> bool:
        return not self.diagonal.max() <= LARGEST_KERNEL_VALUE

    @property
    def capacity(self) -> int:
        """How many variables can have their kernel rows in memory together, whichever they are."""
        return self.size if self.cache.capacity >= len(self._kernel_rows) else self.cache.capacity

    def load(self, variables: Indices | None = None) -> None:
        """Make the kernel rows of these variables, or of all, present together. At most `capacity` fit."""
        if variables is None:
            self.cache.load(self._kernel_rows)
        elif len(self._kernel_rows) == self.size:
            self.cache.load(self.members[variables])
        else:
            self.cache.load(np.unique(self.members[variables]))

    def gradients(self, coefs: Floats, Cs: Sequence[float]) -> Floats:
        """p − Kβ for each row β of `coefs`, from scratch."""
        # A coefficient that stays at its bound is proportional to C. Taking from each β the next one, scaled down to
        # its C, leaves such a row in only one of the products.
        carries = carries_of(Cs)
        steps, patterns = np.empty_like(coefs), np.empty(self.size, np.uint16)
        differences(coefs, carries, steps, patterns)
        support = patterns.argsort(kind="stable")[self.size - np.count_nonzero(patterns) :]
        products = np.zeros(coefs.shape)
        self.subtract(support, steps.take(support, axis=1), products)
        accumulate(products, carries, self.linear)
        return products

    def subtract(self, variables: Indices, factors: Floats, targets: Floats) -> None:
        """`targets -= factors @ K[variables]`, in place."""
        for batch in self._in_batches(self.members[variables]):
            subtract_rows(self.rows, variables[batch], factors.take(batch, axis=1), targets)

    def distances_to(self, variables: Indices) -> Floats:
        """For every variable, the squared distance in the feature space to the nearest of these."""
        nearest, cache = np.full(self.cache.size, np.inf), self.cache
        for batch in self._in_batches(self.members[variables]):
            _lower_to(self.rows, self.members[variables[batch]], nearest)
        return (nearest + cache.diagonal)[self.members]

    def dense(self) -> Floats:
        """Its matrix, as a new array. The cache must have room for its rows."""
        self.load()
        return self.cache.copy_of(self.members)

    def _in_batches(self, members: Indices) -> Iterator[Indices]:
        """As `RowCache.in_batches`, which takes each row only once."""
        if len(self._kernel_rows) == self.size:
            return self.cache.in_batches(members)
        distinct, places = np.unique(members, return_inverse=True)
        return (np.isin(places, batch).nonzero()[0] for batch in self.cache.in_batches(distinct))


class DualProblem(BoxQP):
    """The dual of the soft-margin SVM, in the variables β = y·α.

    Parameters
    ----------
    gram
        A square array, or a `GramSource`, whose rows are then cached in up to 1 GiB.
    y
        A label of −1 or +1 for each row.
    weights
        A factor on C for each row.
    members
        The rows of `gram` that `y` belongs to, so that several problems can share one matrix.
    check
        Whether an invalid matrix raises `NotMercer`. Of a source, 256 rows are checked.

    Attributes
    ----------
    repair : str or None
        How a copy of the matrix was repaired, if it was invalid only by rounding.

    Examples
    --------
    >>> import numpy as np
    >>> X, y = np.array([[-2.0], [-1], [1], [3]]), [-1, -1, 1, 1]
    >>> [fit.n_support for fit in SMO().path(DualProblem(X @ X.T, y), [0.01, 10])]
    [4, 2]
    """

    def __init__(
        self,
        gram: ArrayLike | GramSource | RowCache,
        y: ArrayLike,
        weights: ArrayLike | None = None,
        *,
        members: Indices | None = None,
        check: bool = True,
    ) -> None:
        cache, repair = as_cache(gram, check)
        members = _checked_members(members, cache.size)
        if not _increasing(members):
            raise ValueError("members must be in increasing order.")
        labels = one_per_row("labels", y, len(members))
        if not (np.abs(labels) == 1).all():
            raise ValueError("Labels must be -1 or +1.")
        self.weights = checked_weights(weights, len(members))
        signed = labels * self.weights
        lower, upper = np.minimum(signed, 0.0), np.maximum(signed, 0.0)
        if not (lower.any() and upper.any()):
            raise ValueError("Both -1 and +1 need at least one row with a positive weight.")
        super().__init__(cache, labels, lower, upper, members=members)
        self.y, self.repair = self.linear, repair


@compiled
def _lower_to(rows: Rows, kernel_rows: Indices, nearest: Floats) -> None:
    for i in kernel_rows:
        row, own = rows.values[rows.slots[i]], rows.diagonal[i]
        for j in range(len(nearest)):
            nearest[j] = min(nearest[j], own - 2 * row[j])


def carries_of(Cs: Sequence[float]) -> Floats:
    return np.array([C / later if later > C else 0.0 for C, later in itertools.pairwise(Cs)])


@compiled
def differences(coefs: Floats, carries: Floats, steps: Floats, patterns: NDArray[np.uint16]) -> None:
    """Rows with equal `patterns` are zero in the same steps, so that a group of them can skip those."""
    for i in range(len(patterns)):
        patterns[i] = 0
    for c in range(len(coefs)):
        later, carry = (coefs[c + 1], carries[c]) if c < len(carries) else (coefs[c], 0.0)
        for i in range(len(patterns)):
            steps[c, i] = coefs[c, i] - carry * later[i]
            patterns[i] |= (steps[c, i] != 0) << c % 16


@compiled
def accumulate(products: Floats, carries: Floats, linear: Floats) -> None:
    for c in range(len(products) - 1, -1, -1):
        for i in range(len(linear)):
            if c > 0 and carries[c - 1] > 0:
                products[c - 1, i] += carries[c - 1] * products[c, i]
            products[c, i] += linear[i]


def as_cache(gram: ArrayLike | GramSource | RowCache, check: bool) -> tuple[RowCache, str | None]:
    if isinstance(gram, RowCache):
        return gram, None
    if not isinstance(gram, GramSource):
        matrix, repair = made_valid(gram) if check else (finite_square(gram), None)
        return RowCache.holding(matrix), repair
    cache = RowCache.empty(len(gram.diagonal()), DEFAULT_CACHE_BYTES).serve(gram)
    if check:
        rows = np.unique(np.linspace(0, cache.size - 1, min(CHECKED_ROWS, cache.capacity)).astype(np.int64))
        cache.load(rows)
        made_valid(cache.values[np.ix_(cache.slots[rows], rows)])
    return cache, None


def _checked_members(members: Indices | None, size: int) -> Indices:
    if members is None:
        return np.arange(size)
    members = np.array(members, dtype=np.int64)
    if members.ndim != 1 or not len(members) or members.min() < 0 or members.max() >= size:
        raise ValueError(f"members must be row numbers from 0 to {size - 1}.")
    return members


def _increasing(members: Indices) -> bool:
    return bool((members[1:] > members[:-1]).all())


def checked_weights(weights: ArrayLike | None, size: int) -> Floats:
    if weights is None:
        return np.ones(size)
    array = one_per_row("weights", weights, size)
    if not (np.isfinite(array) & (array >= 0)).all():
        raise ValueError("Weights must be finite and not negative.")
    return array


def one_per_row(name: str, values: ArrayLike, size: int) -> Floats:
    array = np.array(values, dtype=np.float64)
    if array.shape != (size,):
        raise ValueError(f"Expected {size} {name}, one per row of the Gram matrix, but got shape {array.shape}.")
    return array
