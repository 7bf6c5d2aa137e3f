"""Objects that are known only through the user's own kernel matrix."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pipeline.errors import UserError
from pipeline.objects.collection import Arrays, Objects, dense
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Setting
from solvers.mercer import NotMercer, made_valid


@dataclass(frozen=True, eq=False)
class GramRows(Objects):
    """Some `rows` of a matrix with one column per training object. A training object's row is also its column."""

    values: Floats
    rows: Indices
    repair: str | None = None
    digests: list[bytes] | None = None  # Of the rows before the repair, which makes equal rows differ.

    kind = "gram"

    @classmethod
    def of(cls, values: Any) -> Self:
        try:
            matrix = np.require(dense(values), np.float64, ["C", "W", "E"])
        except (ValueError, TypeError):
            raise UserError(Setting("kernel", "precomputed"), " needs a matrix of numbers.") from None
        if matrix.ndim != 2:
            raise UserError(Setting("kernel", "precomputed"), f" needs a matrix, not an array of shape {matrix.shape}.")
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise UserError(f"The Gram matrix holds {matrix[row, column]} at row {row}, column {column}.")
        return cls(matrix, np.arange(len(matrix)))

    def for_training(self) -> Self:
        """Put through the Mercer check."""
        try:
            values, repair = made_valid(self.values)
        except NotMercer as error:
            raise UserError(str(error)) from None
        return replace(self, values=values, repair=repair, digests=self.contents() if repair else None)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Indices | slice) -> Self:
        return replace(self, rows=self.rows[rows])

    def items(self) -> list[Any]:
        return [self.values[row] for row in self.rows]

    def contents(self) -> list[bytes]:
        if self.digests is not None:
            return [self.digests[row] for row in self.rows]
        return [hashlib.sha256(values + 0.0).digest() for values in self.items()]

    def arrays(self) -> Arrays:
        return {"columns": self.rows, "width": np.array(self.values.shape[1])}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        if not np.isin(arrays["columns"], range(arrays["width"])).all():
            raise ValueError("a support vector's column is beyond the matrix")
        return cls(np.empty((0, int(arrays["width"]))), arrays["columns"])

    def summary(self) -> str:
        return f"{len(self.values):,} × {self.values.shape[1]:,}, symmetric and positive semidefinite"

    def check_comparable(self, new: Self) -> None:
        if new.values.shape[1] != self.values.shape[1]:
            raise UserError(
                f"A new row needs its kernel value with each of the {self.values.shape[1]:,} rows of the training "
                f"matrix, in their order, but these rows have {new.values.shape[1]:,} columns."
            )

    @property
    def reserved_bytes(self) -> int:
        return self.values.nbytes

    def detached(self) -> Self:
        return self.from_arrays(self.arrays())
