"""Rows that are passed in Python: arrays, sparse matrices, DataFrames, and lists of objects."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.data.cells import Notation
from pipeline.data.checks import warn_of_spellings
from pipeline.data.columns import Choices, Features
from pipeline.data.decimals import Decimals
from pipeline.data.encoding import encode_numbers, encode_table
from pipeline.data.kinds import gram_files, set_files, string_files
from pipeline.data.layout import Layout
from pipeline.data.table import distinct_names
from pipeline.data.typed import RAGGED, table_of
from pipeline.errors import UserError, errors_worded
from pipeline.objects import COLLECTIONS, GramRows, Graphs, Objects, Sets, Strings, kind_of
from pipeline.support.messages import as_keywords, worded


def needs_encoding(X: Any) -> bool:
    return isinstance(X, pd.DataFrame) and not all(dtype.kind in "iuf" for dtype in X.dtypes)


@errors_worded(as_keywords({}))
def encode_frame(frame: pd.DataFrame) -> tuple[Any, Layout, list[str]]:
    """Every column is a feature: the caller has chosen them. Also returns notes on how they were read."""
    table, decimals = table_of(frame, "X"), Decimals()
    if table.asides:
        raise UserError(f"Column {next(iter(table.asides))!r} of X holds {RAGGED}, which cannot be a feature.")
    notation = Notation(decimals.mark(table, [name for name in table.names if name not in table.nominal]))
    features = Features(table, notation, decimals, Choices(keep=set(table.names)))
    X, layout = features.encode(table.names)
    notes = [worded(note, as_keywords({})) for note in features.notes]
    for name in layout.categories.keys() - table.nominal:
        keys = table.keys(name, notation)
        notes += warn_of_spellings(f"Column {name!r}", keys, keys)
    return X, layout, notes


def column_names(frame: pd.DataFrame) -> list[str]:
    return distinct_names([str(name) for name in frame.columns])[0]


def numeric_layout(X: Any, width: int) -> Layout:
    if isinstance(X, pd.DataFrame):
        return Layout(column_names(X))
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


def training_objects(X: Any, kind: str) -> tuple[Objects, Layout]:
    objects = COLLECTIONS[kind].of(X)
    if isinstance(objects, GramRows):
        objects, width = objects.for_training(), objects.values.shape[1]
    else:
        width = objects.points.shape[1] if isinstance(objects, Sets) else 1
    named = next(iter(X)) if kind == Sets.kind else X
    if kind in (Sets.kind, GramRows.kind) and (names := _column_names(named)):
        return objects, Layout(names, kind=kind)
    return objects, Layout([str(column) for column in range(width)], has_header=False, kind=kind)


def _column_names(frame: Any) -> list[str] | None:
    if not isinstance(frame, pd.DataFrame) or list(frame.columns) == list(range(frame.shape[1])):
        return None
    return column_names(frame)


def new_objects(X: Any, layout: Layout) -> Objects:
    """As the model's training file or list was encoded."""
    if isinstance(X, pd.DataFrame):
        return _from_frame(X, layout)
    if isinstance(X, Objects) and X.kind == layout.kind:
        return X
    if layout.kind not in (kind_of(X), GramRows.kind):
        raise UserError(f"This model takes a list of {layout.kind}, with at least one, not {X!r:.60}.")
    if layout.kind == Sets.kind and layout.has_header and all(map(_column_names, X)):
        named = replace(layout, source=[])
        return Sets.of(encode_table(named, table_of(frame, f"The set in row {row}")) for row, frame in enumerate(X))
    objects = string_files.encode_texts(layout, X) if layout.kind == Strings.kind else COLLECTIONS[layout.kind].of(X)
    if isinstance(objects, Sets):
        if layout.categories:
            raise UserError("This model has columns of categories, so it takes its sets as one long DataFrame.")
        if objects.points.shape[1] != len(layout.features):
            raise UserError(f"The model takes {len(layout.features)} features, not {objects.points.shape[1]}.")
        objects = replace(objects, points=encode_numbers(layout, objects.points))
        objects.check_finite(allow_missing=True)
    return objects


def _from_frame(frame: pd.DataFrame, layout: Layout) -> Objects:
    if not len(frame):
        raise UserError("The DataFrame has no rows.")
    if layout.kind == Graphs.kind:
        return Graphs.of(frame.to_dict("records"))
    if layout.kind == GramRows.kind:
        return GramRows.of(gram_files.in_training_order(layout, frame.to_numpy(), _column_names(frame)))
    if layout.kind == Strings.kind and frame.shape[1] == 1:
        return string_files.encode_texts(layout, frame.iloc[:, 0])
    return (string_files if layout.kind == Strings.kind else set_files).encode(layout, table_of(frame, "The DataFrame"))
