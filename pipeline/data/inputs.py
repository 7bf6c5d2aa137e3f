"""Strings, graphs, sets and Gram matrices that are passed in Python."""

from dataclasses import replace
from typing import Any

import pandas as pd

from pipeline.data.frames import column_names
from pipeline.data.kinds import gram, sets, strings
from pipeline.data.layout import Layout
from pipeline.data.typed import table_of
from pipeline.errors import UserError
from pipeline.objects import COLLECTIONS, GramRows, Graphs, Objects, Sets, Strings, kind_of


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
        return Sets.of(named.encode(table_of(frame, f"The set in row {row}")) for row, frame in enumerate(X))
    objects = strings.encode_texts(layout, X) if layout.kind == Strings.kind else COLLECTIONS[layout.kind].of(X)
    if isinstance(objects, Sets):
        if layout.categories:
            raise UserError("This model has columns of categories, so it takes its sets as one long DataFrame.")
        if objects.points.shape[1] != len(layout.features):
            raise UserError(f"The model takes {len(layout.features)} features, not {objects.points.shape[1]}.")
        objects.check_finite(allow_missing=True)
    return objects


def _from_frame(frame: pd.DataFrame, layout: Layout) -> Objects:
    if not len(frame):
        raise UserError("The DataFrame has no rows.")
    if layout.kind == Graphs.kind:
        return Graphs.of(frame.to_dict("records"))
    if layout.kind == GramRows.kind:
        return GramRows.of(gram.in_training_order(layout, frame.to_numpy(), _column_names(frame)))
    if layout.kind == Strings.kind and frame.shape[1] == 1:
        return strings.encode_texts(layout, frame.iloc[:, 0])
    return (strings if layout.kind == Strings.kind else sets).encode(layout, table_of(frame, "The DataFrame"))
