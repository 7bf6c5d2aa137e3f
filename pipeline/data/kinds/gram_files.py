"""`dataset=gram`: the user's own kernel matrix, and its labels."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.dataset import Dataset
from pipeline.data.kinds.batch import Batch, Remarks
from pipeline.data.label_files import read_labels
from pipeline.data.layout import Layout
from pipeline.data.readers import ReadOptions, is_sparse
from pipeline.data.readers.matrix import Matrix, read_matrix
from pipeline.data.roles import Instructions, Roles, label_table
from pipeline.data.table import Table
from pipeline.errors import UserError
from pipeline.objects import GramRows
from pipeline.support.messages import Setting, listing


def load(name: str, path: Path, options: ReadOptions, asked: Instructions) -> Dataset:
    if options.labels is None and not is_sparse(path, options):
        raise UserError(
            Setting("dataset", "gram"),
            " needs the rows' labels, unless it reads LIBSVM data: add ",
            Setting("dataset.labels", "FILE"),
            ".",
        )
    matrix = _square_matrix(path, replace(options, expected=(), target=None), asked.decimal)
    X, width = GramRows.of(matrix.values).for_training(), len(matrix.values)
    table = _labels(path, options, matrix, matrix.row_names or matrix.column_names)
    roles = Roles.of(table, asked, has_features=False)
    dataset = label_table(name, table, asked, roles)
    names = matrix.column_names or [str(column) for column in range(width)]
    has_header = matrix.column_names is not None
    layout = Layout(names, {}, roles.notation, table.names, target=roles.target, has_header=has_header, kind=X.kind)
    layout = replace(layout, merged=dataset.merged)
    return replace(dataset, sample=replace(dataset.sample, X=X[dataset.rows], layout=layout))


def read_new(layout: Layout, path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Batch]:
    matrix = read_matrix(path, replace(options, target=None), remarks.decimals.given)
    X = GramRows.of(in_training_order(layout, matrix.values, matrix.column_names))
    if options.labels is None and matrix.labels is None:
        numbers = np.arange(len(X))
        names = numbers if matrix.row_names is None else np.array(matrix.row_names, dtype=object)
        yield Batch(X, Table(str(path), ["row"], [names], numbers + 1), layout.notation)
        return
    table = _labels(path, replace(options, expected=(str(layout.target),)), matrix, matrix.row_names)
    if len(table.names) == 1:
        table = replace(table, names=[str(layout.target)])
    elif not table.has_header and len(table.names) == len(layout.source):
        table = replace(table, names=layout.source)
    yield Batch(X, table, layout.notation)


def in_training_order(layout: Layout, values: np.ndarray, names: list[str] | None) -> np.ndarray:
    """Columns are matched by name where both sides have names, and otherwise by position."""
    if names is None or not layout.has_header:
        return values
    places = pd.Index(names).get_indexer(layout.features)
    if missing := [name for name, place in zip(layout.features, places, strict=True) if place < 0]:
        raise UserError(f"The matrix lacks a column for these rows of the training matrix: {listing(missing)}.")
    return values[:, places]


def _square_matrix(path: Path, options: ReadOptions, decimal: str | None) -> Matrix:
    matrix = read_matrix(path, options, decimal, training=True)
    rows, width = matrix.values.shape
    if rows + 1 == width and options.header is None and matrix.column_names is None:  # A first row of 0, 1, 2, …
        matrix = read_matrix(path, replace(options, header=False), decimal, training=True)
    if len(matrix.values) != matrix.values.shape[1]:
        raise UserError(
            f"A Gram matrix must be square, but {path} has {rows:,} rows and {width:,} columns of numbers. "
            "If its first row was misjudged, set ",
            Setting("dataset.header"),
            ".",
        )
    return matrix


def _labels(path: Path, options: ReadOptions, matrix: Matrix, names: list[str] | None) -> Table:
    if options.labels is None and matrix.labels is not None:
        return matrix.labels
    return read_labels(options, str(path), len(matrix.values), {"": names} if names else {})
