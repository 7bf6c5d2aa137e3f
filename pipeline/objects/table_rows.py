"""Rows for a user's own preprocessing: the table as it was given, beside its encoding, which all other code sees."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pipeline.objects.collection import DenseRows
from pipeline.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class TableRows(DenseRows):
    frame: pd.DataFrame
    named: bool  # Otherwise it was given as an array.

    def __getitem__(self, key: Any) -> Any:
        """With columns too, it is a part of the encoding."""
        if isinstance(key, tuple):
            return self.matrix[key]
        return replace(self, matrix=self.matrix[key], frame=self.frame.iloc[key])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.matrix, dtype=dtype, copy=copy)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.matrix.shape[1]

    @property
    def bare(self) -> Self:
        return self

    def contents(self) -> list[bytes]:
        texts = self.frame.select_dtypes(exclude="number").itertuples(index=True, name=None)
        return [numbers + repr(row[1:]).encode() for numbers, row in zip(super().contents(), texts, strict=True)]

    def for_user(self) -> Any:
        return self.frame.copy() if self.named else self.frame.to_numpy(copy=True)

    def with_column(self, position: int, values: pd.Series) -> Self:
        """In the table alone."""
        frame = self.frame.copy(deep=False)
        frame.isetitem(position, values.set_axis(frame.index))
        return replace(self, frame=frame)
