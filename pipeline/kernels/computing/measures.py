"""The base matrices of vector kernels: dot products and squared distances between two sets of rows."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from pipeline.objects.collection import dense
from pipeline.support.arrays import Floats, Indices
from solvers.cancellation import checkpoint
from solvers.compilation import compiled, helper

# ‖x‖² + ‖z‖² − 2⟨x, z⟩ has lost six digits when it is this small a share of its terms.
CANCELLATION = 1e-6
MAX_DENSE_COLUMN_VALUES = 1 << 23
MAX_DIRECT_COLUMNS = 12
STRIP = 512
SHORT_STRIP = 128
PAIRED_ROWS = 64


def as_vectors(X: Any) -> Any:
    """A finite float64 array or CSR matrix."""
    return check_array(X, accept_sparse="csr", dtype=np.float64, order="C")


def squared_norms(X: Any) -> Floats:
    norms = np.einsum("ij,ij->i", X, X) if isinstance(X, np.ndarray) else row_norms(X, squared=True)
    return np.asarray(norms, dtype=np.float64)


class Measure(ABC):
    """A matrix with one row per row of `left` and one column per row of `right`, computed in parts."""

    title = "distance"  # As in "the median …".

    @abstractmethod
    def __init__(self, left: Any, right: Any) -> None: ...

    @abstractmethod
    def fill(self, rows: Indices, out: Floats) -> None:
        """Write these rows."""


class DotProducts(Measure):
    def __init__(self, left: Any, right: Any) -> None:
        self._left = left
        if sparse.issparse(right) and right.shape[0] * right.shape[1] > MAX_DENSE_COLUMN_VALUES:
            self._columns = right.T.tocsr()
        else:
            self._columns = right.T.toarray(order="C") if sparse.issparse(right) else np.ascontiguousarray(right.T)

    def fill(self, rows: Indices, out: Floats) -> None:
        if sparse.issparse(self._columns) and sparse.issparse(self._left):
            _sparse_times_sparse(csr_parts(self._left), rows, csr_parts(self._columns), out)
        elif sparse.issparse(self._columns):
            out[:] = safe_sparse_dot(self._left[rows], self._columns, dense_output=True)
        elif sparse.issparse(self._left):
            _sparse_times_dense(self._left.data, self._left.indices, self._left.indptr, rows, self._columns, out)
        else:
            np.matmul(self._left[rows], self._columns, out=out)


class SquaredDistances(Measure):
    """From one matrix product, except where that cancels or there are few columns. Duplicates give exactly 0."""

    _left: Any
    _right: Any

    def __init__(self, left: Any, right: Any) -> None:
        self._direct = self.is_row_by_row(left)
        if self._direct:
            self._left, self._right = padded_columns(left), padded_columns(right)
            return
        if sparse.issparse(left) or sparse.issparse(right):
            self._left, self._right = left, right = as_csr(left), as_csr(right)
        else:
            self._left, self._right = (np.require(side, requirements=["C", "W"]) for side in (left, right))
            centre = left.mean(axis=0)
            left, right = left - centre, right - centre
        self._products = DotProducts(left, right)
        self._left_norms, self._right_norms = squared_norms(left), squared_norms(right)

    @staticmethod
    def is_row_by_row(X: Any) -> bool:
        """Otherwise a row's last digits may depend on the rows with which it is computed."""
        return bool(X.shape[1] <= MAX_DIRECT_COLUMNS)

    def fill(self, rows: Indices, out: Floats) -> None:
        if self._direct:
            _direct_distances(self._left, rows, self._right, out)
            return
        self._products.fill(rows, out)
        if sparse.issparse(self._left):
            _complete_sparse(
                out, rows, self._left_norms, self._right_norms, csr_parts(self._left), csr_parts(self._right)
            )
        else:
            _complete_dense(out, rows, self._left_norms, self._right_norms, self._left, self._right)


@np.errstate(over="ignore", invalid="ignore")
def all_squared_distances(X: Floats) -> Floats:
    """Of each pair of these dense rows once, in no useful order and among some zeros. Duplicates give exactly 0."""
    X, size, filled = np.require(X, requirements=["C", "W"]), len(X), 0
    centred, out = X - X.mean(axis=0), np.empty(size * (size + PAIRED_ROWS) // 2)
    norms, repeated = squared_norms(centred), np.tri(PAIRED_ROWS, dtype=bool)
    for start in range(0, size, PAIRED_ROWS):
        checkpoint()
        rows = np.arange(start, min(start + PAIRED_ROWS, size))
        block = out[filled : (filled := filled + len(rows) * (size - start))].reshape(len(rows), -1)
        np.matmul(centred[rows], centred[start:].T, out=block)
        _complete_dense(block, rows, norms, norms[start:], X, X[start:])
        np.copyto(block[:, : len(rows)], 0, where=repeated[: len(rows), : len(rows)])
    return out[:filled]


def csr_parts(matrix: Any) -> tuple[Any, Any, Any]:
    return matrix.data, matrix.indices, matrix.indptr


def as_csr(X: Any) -> Any:
    matrix = sparse.csr_array(X, copy=True)
    matrix.sum_duplicates()
    return matrix


def padded_columns(X: Any) -> Floats:
    """X transposed, with rows of zeros up to a multiple of four."""
    columns = np.zeros((-(-X.shape[1] // 4) * 4, X.shape[0]))
    columns[: X.shape[1]] = dense(X).T
    return columns


@helper
def _add_squared_differences(left: Floats, i: int, right: Floats, start: int, sums: Floats) -> None:
    """Add the squared distances from left row i to the right rows from `start` on. Both come as `padded_columns`."""
    for k in range(0, len(left), 4):
        a, b, c, d = right[k, start:], right[k + 1, start:], right[k + 2, start:], right[k + 3, start:]
        a0, b0, c0, d0 = left[k, i], left[k + 1, i], left[k + 2, i], left[k + 3, i]
        for j in range(len(sums)):
            da, db, dc, dd = a[j] - a0, b[j] - b0, c[j] - c0, d[j] - d0
            sums[j] += (da * da + db * db) + (dc * dc + dd * dd)


@compiled
def _direct_distances(left: Floats, rows: Indices, right: Floats, out: Floats) -> None:
    for start in range(0, out.shape[1], STRIP):
        for k in range(len(rows)):
            sums = out[k, start : start + STRIP]
            for j in range(len(sums)):
                sums[j] = 0.0
            _add_squared_differences(left, rows[k], right, start, sums)


@compiled
def _sparse_times_dense(values: Floats, indices: Any, starts: Any, rows: Indices, columns: Floats, out: Floats) -> None:
    """CSR rows times a dense matrix, in strips of it that stay in cache, four entries at a time."""
    for first in range(0, out.shape[1], STRIP):
        for k in range(len(rows)):
            sums, last = out[k, first : first + STRIP], starts[rows[k] + 1] - 1
            for j in range(len(sums)):
                sums[j] = 0.0
            for p in range(starts[rows[k]], last + 1, 4):
                q, r, s = min(p + 1, last), min(p + 2, last), min(p + 3, last)
                a, b = columns[indices[p], first:], columns[indices[q], first:]
                c, d = columns[indices[r], first:], columns[indices[s], first:]
                va, vb, vc, vd = values[p], values[q] * (q > p), values[r] * (r > q), values[s] * (s > r)
                for j in range(len(sums)):
                    sums[j] += (va * a[j] + vb * b[j]) + (vc * c[j] + vd * d[j])


@compiled
def _sparse_times_sparse(left: Any, rows: Indices, right: Any, out: Floats) -> None:
    """Two CSR matrices. SciPy would build a sparse result first, which costs several times as much."""
    (left_values, left_columns, left_starts), (right_values, right_columns, right_starts) = left, right
    for k in range(len(rows)):
        sums = out[k]
        for j in range(len(sums)):
            sums[j] = 0.0
        for p in range(left_starts[rows[k]], left_starts[rows[k] + 1]):
            value, shared = left_values[p], left_columns[p]
            for q in range(np.uint64(right_starts[shared]), np.uint64(right_starts[shared + 1])):
                sums[np.uint64(right_columns[q])] += value * right_values[q]


@helper
def _from_products(row: Floats, own_norm: float, norms: Floats) -> int:
    """Turn a row of dot products into squared distances, with −1 where they cancel. Returns how many do."""
    cancelled = 0
    for j in range(len(row)):
        terms = own_norm + norms[j]
        value = terms - 2 * row[j]
        trusted = value > CANCELLATION * terms
        row[j] = value if trusted else -1.0
        cancelled += not trusted
    return cancelled


@compiled
def _complete_dense(
    out: Floats, rows: Indices, left_norms: Floats, right_norms: Floats, left: Floats, right: Floats
) -> None:
    for k in range(len(rows)):
        # In strips, because the search for a value that cancels is slow, and a row's distance to itself always does.
        for start in range(0, out.shape[1], SHORT_STRIP):
            i, j = rows[k], start
            for _ in range(_from_products(out[k, start : start + SHORT_STRIP], left_norms[i], right_norms[start:])):
                while out[k, j] != -1.0:
                    j += 1
                total = 0.0
                for column in range(left.shape[1]):
                    difference = left[i, column] - right[j, column]
                    total += difference * difference
                out[k, j] = total


@compiled
def _complete_sparse(
    out: Floats, rows: Indices, left_norms: Floats, right_norms: Floats, left: Any, right: Any
) -> None:
    (left_values, left_columns, left_starts), (right_values, right_columns, right_starts) = left, right
    for k in range(len(rows)):
        i, j = rows[k], 0
        for _ in range(_from_products(out[k], left_norms[i], right_norms)):
            while out[k, j] != -1.0:
                j += 1
            a, b, total = left_starts[i], right_starts[j], 0.0
            while a < left_starts[i + 1] or b < right_starts[j + 1]:
                left_column = left_columns[a] if a < left_starts[i + 1] else 1 << 62
                right_column = right_columns[b] if b < right_starts[j + 1] else 1 << 62
                in_left, in_right = left_column <= right_column, right_column <= left_column
                difference = (left_values[a] if in_left else 0.0) - (right_values[b] if in_right else 0.0)
                total += difference * difference
                a, b = a + in_left, b + in_right
            out[k, j] = total
