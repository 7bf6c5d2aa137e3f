"""One interface for rows of every kind. Kernels and solvers get dense and sparse matrices bare."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pipeline.support.arrays import Floats, Indices

VECTORS = "vectors"
Arrays = Mapping[str, NDArray[Any]]


class Objects(ABC):
    kind: ClassVar[str]  # As in `dataset=`.

    @classmethod
    @abstractmethod
    def of(cls, values: Any) -> Self:
        """From what a user passes in Python, checked."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: Indices | slice) -> Self: ...

    @abstractmethod
    def items(self) -> list[Any]:
        """The objects as a user's own kernel gets them."""

    @abstractmethod
    def contents(self) -> list[bytes]:
        """Equal for equal objects."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """Plain data for a saved model."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """Raises ValueError if they do not belong together."""

    @abstractmethod
    def summary(self) -> str:
        """Their sizes, for a person."""

    def check_comparable(self, new: Self) -> None:  # noqa: B027 (most kinds have nothing to refuse)
        """Refuse new objects that a model of these cannot judge. Columns are the layout's matter."""

    def count_foreign(self, new: Self) -> dict[str, int]:
        """How many new objects are unlike all of these, by what is odd about them."""
        return {}

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), 1

    @property
    def bare(self) -> Any:
        """As a sample holds them."""
        return self

    @property
    def coordinates(self) -> Any:
        """The matrix of numbers that they are made of, if any."""
        return None

    def for_user(self) -> Any:
        """A copy, so that a user's code that works in place cannot spoil the rows."""
        return self.items()

    @property
    def reserved_bytes(self) -> int:
        """The part of the memory budget that all folds share."""
        return 0

    def sharing(self, n_matrices: int) -> Self:
        """The same objects, keeping so many whole kernel matrices for all folds."""
        return self

    def detached(self) -> Self:
        """As support vectors: with no tie to the collection that they were taken from."""
        return self


def starts_of(sizes: Any) -> Indices:
    """Where each of several concatenated parts begins, then the total."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def check_starts(starts: Indices, total: int) -> None:
    if starts[0] != 0 or starts[-1] != total or (np.diff(starts) < 0).any():
        raise ValueError("the parts do not add up to the whole")


def size_range(sizes: Any, unit: str) -> str:
    low, high = int(np.min(sizes)), int(np.max(sizes))
    return f"{low:,} {unit} each" if low == high else f"{low:,} to {high:,} {unit}, median {np.median(sizes):,.0f}"


def dense(X: Any) -> Floats:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


@dataclass(frozen=True, eq=False)
class DenseRows(Objects):
    matrix: Any

    kind = VECTORS

    @classmethod
    def of(cls, values: Any) -> Self:
        return cls(values)

    def __len__(self) -> int:
        return int(self.matrix.shape[0])

    def __getitem__(self, rows: Indices | slice) -> Self:
        return type(self)(self.matrix[rows])

    @property
    def bare(self) -> Any:
        return self.matrix

    @property
    def coordinates(self) -> Any:
        return self.matrix

    def items(self) -> list[Any]:
        return list(self.matrix)

    def for_user(self) -> Any:
        return self.matrix.copy()

    def contents(self) -> list[bytes]:
        return [row.tobytes() for row in self.matrix + 0.0]  # Adding 0 turns −0 into 0.

    def arrays(self) -> Arrays:
        return {"": self.matrix}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays[""])

    def summary(self) -> str:
        return ""


class SparseRows(DenseRows):
    def contents(self) -> list[bytes]:
        X = sparse.csr_array(self.matrix, copy=True)
        X.sum_duplicates()
        X.eliminate_zeros()
        return [X.indices[a:b].tobytes() + X.data[a:b].tobytes() for a, b in itertools.pairwise(X.indptr)]

    def arrays(self) -> Arrays:
        return {part: getattr(self.matrix, part) for part in ("data", "indices", "indptr")}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        shape = len(arrays["indptr"]) - 1, int(arrays["width"])
        matrix = sparse.csr_matrix((arrays["data"], arrays["indices"], arrays["indptr"]), shape)
        matrix.check_format()
        return cls(matrix)


def rows_of(X: Any) -> Objects:
    """Any kind of rows, for code that need not know which."""
    if isinstance(X, Objects):
        return X
    return SparseRows(X) if sparse.issparse(X) else DenseRows(X)
