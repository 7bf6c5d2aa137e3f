"""`dataset=gram`: the user's own kernel matrix, and a file of labels."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.cells import Notation, as_text
from pipeline.data.dataset import Dataset
from pipeline.data.kinds.batch import Batch, Remarks
from pipeline.data.layout import Layout
from pipeline.data.readers import ReadOptions, only_tables, read_whole
from pipeline.data.readers.matrix import Matrix, read_matrix
from pipeline.data.roles import Cast, Roles, label_table
from pipeline.data.table import Table
from pipeline.errors import UserError
from pipeline.objects import GramRows
from pipeline.phrases import listing


def load(name: str, path: Path, options: ReadOptions, roles: Roles) -> Dataset:
    matrix = _square_matrix(path, replace(options, expected=()), roles.decimal)
    X, width = GramRows.of(matrix.values).for_training(), len(matrix.values)
    table = _labels(Path(str(options.labels)), options.expected, width, matrix.row_names or matrix.column_names)
    cast = Cast.of(table, roles, has_features=False)
    dataset = label_table(name, table, roles, cast)
    names = matrix.column_names or [str(column) for column in range(width)]
    has_header = matrix.column_names is not None
    layout = Layout(names, {}, cast.notation, table.names, target=cast.target, has_header=has_header, kind=X.kind)
    return replace(dataset, sample=replace(dataset.sample, X=X[dataset.rows], layout=layout))


def read_new(layout: Layout, path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Batch]:
    matrix = read_matrix(path, options, remarks.decimal)
    X = GramRows.of(in_training_order(layout, matrix.values, matrix.column_names))
    if options.labels is not None:
        table = _labels(Path(options.labels), (str(layout.target),), len(X), matrix.row_names)
        if len(table.names) == 1:
            table = replace(table, names=[str(layout.target)])
        elif not table.has_header and len(table.names) == len(layout.source):
            table = replace(table, names=layout.source)
        yield Batch(X, table, layout.notation)
        return
    numbers = np.arange(len(X))
    names = numbers if matrix.row_names is None else np.array(matrix.row_names, dtype=object)
    yield Batch(X, Table(str(path), ["row"], [names], numbers + 1), Notation())


def in_training_order(layout: Layout, values: np.ndarray, names: list[str] | None) -> np.ndarray:
    """Columns are matched by name where both sides have names, and otherwise by position."""
    if names is None or not layout.has_header:
        return values
    places = pd.Index(names).get_indexer(layout.features)
    if missing := [name for name, place in zip(layout.features, places, strict=True) if place < 0]:
        raise UserError(f"The matrix lacks a column for these rows of the training matrix: {listing(missing)}.")
    return values[:, places]


def _square_matrix(path: Path, options: ReadOptions, decimal: str | None) -> Matrix:
    matrix = read_matrix(path, options, decimal)
    rows, width = matrix.values.shape
    if rows + 1 == width and options.header is None and matrix.column_names is None:  # A first row of 0, 1, 2, …
        matrix = read_matrix(path, replace(options, header=False), decimal)
    if len(matrix.values) != matrix.values.shape[1]:
        raise UserError(
            f"A Gram matrix must be square, but {path} has {rows:,} rows and {width:,} columns of numbers. "
            "If its first row was misjudged, set dataset.header."
        )
    return matrix


def _labels(path: Path, expected: tuple[str, ...], size: int, names: Sequence[str] | None) -> Table:
    """One row for each of the matrix's, matched by name if a column holds the `names` of its rows."""
    options = ReadOptions(expected=expected, spaces_split=False)
    table = only_tables(read_whole(path, options))
    if len(table) == size + 1 and not table.has_header and table.columns[0][0] == "0":  # What pandas calls a Series.
        table = only_tables(read_whole(path, replace(options, header=True)))
    if len(table) != size:
        raise UserError(f"{path} has {len(table):,} labels, but the matrix has {size:,} rows. Give one for each.")
    if names is None or len(set(names)) < size or len(table.names) == 1:
        return table
    places = {column: pd.Index(names).get_indexer(as_text(table[column])) for column in table.names}
    column = max(places, key=lambda column: len(set(places[column])))
    found = set(places[column]) - {-1}
    if 2 * len(found) <= size or (places[column] == np.arange(size)).all():
        return table
    if absent := [name for place, name in enumerate(names) if place not in found]:
        raise UserError(f"Column {column!r} of {path} names most rows of the matrix, but not {listing(absent)}.")
    if list(names) in ([str(number + first) for number in range(size)] for first in (0, 1)):
        raise UserError(
            f"The matrix's rows are merely numbered, and column {column!r} of {path} has those numbers in another "
            "order. If the labels are in the matrix's order, remove that column. If not, sort them by it."
        )
    table = table.take(np.argsort(places[column]))
    return replace(table, notes=[*table.notes, f"Labels are matched to the rows by column {column!r}."])
