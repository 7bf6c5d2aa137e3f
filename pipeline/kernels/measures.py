"""The base matrices of vector kernels: dot products and squared distances between two sets of rows."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from solvers.compilation import Floats, Indices, compiled, vectorised

# ‖x‖² + ‖z‖² − 2⟨x, z⟩ has lost six digits when it is this small a share of its terms.
CANCELLATION = 1e-6
MAX_DENSE_VALUES = 1 << 23


def as_vectors(X: Any) -> Any:
    """A finite float64 array or CSR matrix."""
    return check_array(X, accept_sparse="csr", dtype=np.float64, order="C")


def squared_norms(X: Any) -> Floats:
    return np.asarray(row_norms(X, squared=True), dtype=np.float64)


class Measure(ABC):
    """A matrix with one row per row of `left` and one column per row of `right`, computed in parts."""

    @abstractmethod
    def __init__(self, left: Any, right: Any) -> None: ...

    @abstractmethod
    def fill(self, rows: Indices, out: Floats) -> None:
        """Write these rows."""


class DotProducts(Measure):
    def __init__(self, left: Any, right: Any) -> None:
        self._left = left
        if sparse.issparse(right) and right.shape[0] * right.shape[1] > MAX_DENSE_VALUES:
            self._columns = right.T.tocsr()
        else:
            self._columns = np.ascontiguousarray(_dense(right).T)

    def fill(self, rows: Indices, out: Floats) -> None:
        if sparse.issparse(self._left) or sparse.issparse(self._columns):
            out[:] = safe_sparse_dot(self._left[rows], self._columns, dense_output=True)
        else:
            np.matmul(self._left[rows], self._columns, out=out)


class SquaredDistances(Measure):
    """From one matrix product. Where that cancels, the distance is computed directly, so duplicates give 0."""

    def __init__(self, left: Any, right: Any) -> None:
        if sparse.issparse(left) or sparse.issparse(right):
            self._left, self._right = left, right = _canonical(left), _canonical(right)
        else:
            self._left, self._right = (np.require(side, requirements=["C", "W"]) for side in (left, right))
            centre = left.mean(axis=0)
            left, right = left - centre, right - centre
        self._products = DotProducts(left, right)
        self._left_norms, self._right_norms = squared_norms(left), squared_norms(right)

    def fill(self, rows: Indices, out: Floats) -> None:
        self._products.fill(rows, out)
        if sparse.issparse(self._left):
            left, right = ((side.data, side.indices, side.indptr) for side in (self._left, self._right))
            _complete_sparse(out, rows, self._left_norms, self._right_norms, left, right)
        else:
            _complete_dense(out, rows, self._left_norms, self._right_norms, self._left, self._right)


def _dense(X: Any) -> Floats:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def _canonical(X: Any) -> Any:
    matrix = sparse.csr_array(X, copy=True)
    matrix.sum_duplicates()
    return matrix


@vectorised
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
        i, j = rows[k], 0
        for _ in range(_from_products(out[k], left_norms[i], right_norms)):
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
