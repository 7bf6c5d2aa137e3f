"""The exponential of the Manhattan distance: a product of one kernel per column, so it follows the axes as trees do."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.kernels.computing.measures import CANCELLATION, STRIP, Measure, as_csr, csr_parts, padded_columns
from pipeline.kernels.vector_kernels import Laplace
from pipeline.support.arrays import Floats, Indices
from solvers.compilation import compiled, helper


class SquaredManhattanDistances(Measure):
    """Squared, as the prior and the Laplace formula take them. Duplicates give exactly 0."""

    title = "Manhattan distance"

    def __init__(self, left: Any, right: Any) -> None:
        self._sparse = sparse.issparse(left) or sparse.issparse(right)
        self._left, self._right = map(as_csr if self._sparse else padded_columns, (left, right))

    def fill(self, rows: Indices, out: Floats) -> None:
        if self._sparse:
            _of_sparse_rows(csr_parts(self._left), rows, csr_parts(self._right), np.zeros(self._left.shape[1]), out)
        else:
            _of_dense_rows(self._left, rows, self._right, out)


@dataclass(frozen=True, repr=False)
class Manhattan(Laplace):
    """The Manhattan kernel, exp(−‖x − z‖₁ / σ). It is scikit-learn's `laplacian_kernel`, with `gamma` = 1 / σ.

    Parameters
    ----------
    sigma
        The width σ, in the units of the preprocessed features.
    scale
        In place of `sigma`: σ as a multiple of the median Manhattan distance between training rows. The default is 1.

    Examples
    --------
    >>> Manhattan(sigma=7)([[0, 0]], [[3, 4]]).round(4).item()
    0.3679
    """

    name, title = "manhattan", "Manhattan"
    measure = SquaredManhattanDistances
    default_grid = {"scale": (0.25, 0.5, 1, 2, 4, 8)}


@compiled
def _of_dense_rows(left: Floats, rows: Indices, right: Floats, out: Floats) -> None:
    """Both come as `padded_columns`."""
    for k in range(len(rows)):
        for start in range(0, out.shape[1], STRIP):
            i, sums = rows[k], out[k, start : start + STRIP]
            for j in range(len(sums)):
                sums[j] = 0.0
            for f in range(0, len(left), 4):
                a, b, c, d = right[f, start:], right[f + 1, start:], right[f + 2, start:], right[f + 3, start:]
                a0, b0, c0, d0 = left[f, i], left[f + 1, i], left[f + 2, i], left[f + 3, i]
                for j in range(len(sums)):
                    sums[j] += (abs(a[j] - a0) + abs(b[j] - b0)) + (abs(c[j] - c0) + abs(d[j] - d0))
            for j in range(len(sums)):
                sums[j] *= sums[j]


@compiled
def _of_sparse_rows(left: Any, rows: Indices, right: Any, row: Floats, out: Floats) -> None:
    """`row` holds zeros, one per column. Each left row is spread out in it in turn."""
    (left_values, left_columns, left_starts), (right_values, right_columns, right_starts) = left, right
    for k in range(len(rows)):
        first, last, length = left_starts[rows[k]], left_starts[rows[k] + 1], 0.0
        for p in range(first, last):
            row[left_columns[p]] = left_values[p]
            length += abs(left_values[p])
        for j in range(out.shape[1]):
            apart, met = 0.0, 0.0
            for q in range(np.uint64(right_starts[j]), np.uint64(right_starts[j + 1])):
                own = row[np.uint64(right_columns[q])]
                apart += abs(right_values[q] - own)
                met += abs(own)
            if length - met <= CANCELLATION * length:  # The rest of the left row is lost in that difference.
                out[k, j] = (
                    apart + _unmet(left, first, last, right_columns, right_starts[j], right_starts[j + 1])
                ) ** 2
            else:
                out[k, j] = (apart + (length - met)) ** 2
        for p in range(first, last):
            row[left_columns[p]] = 0.0


@helper
def _unmet(left: Any, first: int, last: int, columns: Any, at: int, end: int) -> float:
    """The absolute sum of a left row's entries in the columns that a right row lacks."""
    (values, own_columns, _), total = left, 0.0
    for p in range(first, last):
        while at < end and columns[at] < own_columns[p]:
            at += 1
        if at == end or columns[at] != own_columns[p]:
            total += abs(values[p])
    return total
