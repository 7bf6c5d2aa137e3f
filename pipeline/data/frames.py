"""Rows that are passed in Python: arrays, sparse matrices and DataFrames."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.data.cells import Notation
from pipeline.data.columns import infer_layout
from pipeline.data.layout import Layout
from pipeline.data.table import Table
from pipeline.errors import UserError


def needs_encoding(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and not all(dtype.kind in "iuf" for dtype in X.dtypes)


def encode_frame(frame: pd.DataFrame) -> tuple[Any, Layout]:
    """Every column is a feature: the caller has chosen them."""
    table = Table.of_frame(frame, "X")
    layout, _ = infer_layout(table, table.names, Notation(), keep=set(table.names), categorical=())
    return layout.encode(table, layout.notation), layout


def numeric_layout(X: Any, width: int) -> Layout:
    if isinstance(X, pd.DataFrame):
        return Layout(Table.of_frame(X.iloc[:0], "X").names)
    return Layout([str(column) for column in range(width)], has_header=False)


def check_finite(X: Any, layout: Layout, *, allow_missing: bool, first_row: int = 0) -> None:
    values = X.data if sparse.issparse(X) else X
    bad = np.isinf(values) if allow_missing and not sparse.issparse(X) else ~np.isfinite(values)
    if not bad.any():
        return
    if sparse.issparse(X):
        entry = int(bad.argmax())
        row, column = np.searchsorted(X.indptr, entry, "right") - 1, X.indices[entry]
    else:
        row, column = np.argwhere(bad)[0]
    value = "NaN" if np.isnan(X[row, column]) else "infinity"
    raise UserError(f"X holds {value} at row {first_row + row}, column {layout.features[column]}.")
