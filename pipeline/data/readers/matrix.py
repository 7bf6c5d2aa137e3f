"""A matrix of numbers in any table format, perhaps with names for its rows and columns."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline.data.cells import COMMA, POINT, Notation, as_text, text_of
from pipeline.data.decimals import Decimals
from pipeline.data.limits import check_matrix
from pipeline.data.readers import libsvm, read_chunks
from pipeline.data.readers.source import ReadOptions
from pipeline.data.table import SparseTable, Table
from pipeline.errors import UserError
from pipeline.support.arrays import Floats
from pipeline.support.messages import Either, Message, Setting


class Matrix(NamedTuple):
    values: Floats
    row_names: list[str] | None
    column_names: list[str] | None
    labels: Table | None = None  # If the same file has them.


def read_matrix(path: Path, options: ReadOptions, decimal: str | None, *, training: bool = False) -> Matrix:
    parts: list[Floats] = []
    sparse_parts: list[SparseTable] = []
    row_names: list[str] = []
    decimals, rows = Decimals(decimal), 0
    for table in read_chunks(path, replace(options, check_size=partial(check_matrix, str(path)))):
        rows += len(table)
        check_matrix(str(path), rows, table.matrix.shape[1] if isinstance(table, SparseTable) else len(table.names))
        if isinstance(table, SparseTable):
            sparse_parts.append(table)
            continue
        if not parts:
            named = _has_row_names(table)
            kept = [name for name in table.without_blank_columns().names[named:] if name != table.target]
        parts.append(_numbers(table, kept, Notation(decimals.mark(table, kept))))
        if named:
            row_names += list(as_text(table.columns[0]))
    if sparse_parts:
        return _precomputed(SparseTable.join(sparse_parts), training)
    # What pandas and R write for columns that have no names.
    numbered = kept in ([str(n) for n in range(len(kept))], [f"V{n + 1}" for n in range(len(kept))])
    column_names = kept if isinstance(table, Table) and table.has_header and not numbered else None
    return Matrix(np.concatenate(parts) if len(parts) > 1 else parts[0], row_names or None, column_names)


def _precomputed(data: SparseTable, training: bool) -> Matrix:
    """LIBSVM's columns are named by serial numbers, of which a training file may have any few, in any order."""
    serials = libsvm.serials_of_gram(data) if training else np.arange(1, data.matrix.shape[1])
    if serials is None or data.first_index is not None:
        raise UserError(
            f"{data.origin} is sparse data, but no precomputed kernel: `label 0:serial 1:K(x, x₁) 2:K(x, x₂) …` with "
            "symmetric values.",
            Either(Message(" Use ", Setting("dataset", "file"), "."), ""),
        )
    in_order = training and np.array_equal(serials, np.arange(1, data.matrix.shape[1]))
    names = None if in_order else list(map(str, serials))
    return Matrix(data.matrix[:, serials].toarray(), None, names, data.table)


def _has_row_names(table: Table) -> bool:
    first = table.columns[0]
    blank_corner = table.has_header and table.names[0] in table.unnamed
    return bool(blank_corner or (POINT.numbers(first)[1].all() and COMMA.numbers(first)[1].all()))


def _numbers(table: Table, names: list[str], notation: Notation) -> Floats:
    values = np.ascontiguousarray(table.numbers(names, notation)[0].T)
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        problem = f"{table.place(row, names[column])}: {text_of(table[names[column]][row])!r} is not a finite number."
        if not (row or column or table.has_header):
            problem += Message(" If that line is a header, set ", Setting("dataset.header", True), ".")
        raise UserError(problem)
    return values
