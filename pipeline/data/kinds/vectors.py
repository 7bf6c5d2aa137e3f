"""`dataset=file`: each row of a table, or of LIBSVM data, is a vector."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from pipeline.data import labels
from pipeline.data.cells import Notation
from pipeline.data.checks import warn_of_giveaways, warn_of_spellings
from pipeline.data.columns import infer_layout
from pipeline.data.dataset import Dataset
from pipeline.data.kinds.batch import Batch, Remarks
from pipeline.data.layout import Layout
from pipeline.data.readers import ReadOptions, read_chunks, read_whole
from pipeline.data.roles import Cast, Roles, label_rows, label_table
from pipeline.data.table import SparseTable, Table
from pipeline.errors import UserError
from pipeline.phrases import listing

SPARSE_DENSITY = 0.25  # Above this, a dense matrix is faster and hardly larger.


def load(name: str, path: Path, options: ReadOptions, roles: Roles) -> Dataset:
    return assemble(name, read_whole(path, options), roles)


def read_new(layout: Layout, path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Batch]:
    for chunk in read_chunks(path, options):
        if isinstance(chunk, Table):
            remarks.note_header(layout, chunk)
            # A later chunk with no decimal mark of its own is read like those before it.
            layout = replace(layout, notation=remarks.notation(layout, chunk))
        X = layout.encode(chunk, layout.notation, remarks.surprises)
        yield Batch(X, layout.named(chunk) if isinstance(chunk, Table) else chunk, layout.notation)


def assemble(name: str, table: Table | SparseTable, roles: Roles) -> Dataset:
    dataset = _from_sparse(name, table, roles) if isinstance(table, SparseTable) else _from_table(name, table, roles)
    dataset.warnings.extend(warn_of_giveaways(dataset.sample))
    return dataset


def with_features(dataset: Dataset, table: Table, cast: Cast) -> Dataset:
    """`table` holds the rows to encode."""
    named, notation = cast.named, cast.notation
    layout, left_out = infer_layout(table, cast.others, notation, named.get("keep", []), named.get("categorical", []))
    left_out |= dict.fromkeys(named.get("drop", []), "dropped")
    if not layout.features:
        reasons = listing([f"{column} ({reason})" for column, reason in left_out.items()])
        raise UserError(
            f"No column of {table.origin} is left to learn from: {reasons}. See dataset.keep; or, for texts and "
            "sequences, use dataset=strings."
        )
    for column in layout.categories:
        dataset.warnings.extend(warn_of_spellings(f"Column {column!r}", table[column], notation))
    sample = replace(dataset.sample, X=layout.encode(table, notation), layout=replace(layout, target=cast.target))
    return replace(dataset, sample=sample, left_out=left_out)


def _from_table(name: str, table: Table, roles: Roles) -> Dataset:
    table.check_split()
    cast = Cast.of(table, roles)
    dataset = label_table(name, table, roles, cast)
    return with_features(dataset, table.take(dataset.rows), cast)


def _from_sparse(name: str, table: SparseTable, roles: Roles) -> Dataset:
    for key in roles.columns().keys() - ({"target"} if roles.target == 0 else set()):
        raise UserError(f"dataset.{key} names a column, but {table.origin} has only a label and numbered features.")
    notation = Notation(missing=roles.missing)
    labels.check_not_continuous(notation.keys(table.labels), f"The label in {table.origin}", declared=False)
    dataset = label_rows(name, table.labels, table.lines, notation, roles, table.origin)
    first = int(not (table.matrix.indices == 0).any())
    layout = Layout([str(index) for index in range(first, table.matrix.shape[1])], notation=notation, first_index=first)
    X = sparse.csr_matrix(layout.encode(table)[dataset.rows])
    X = X.toarray() if X.nnz > SPARSE_DENSITY * np.prod(X.shape) else X
    return replace(dataset, sample=replace(dataset.sample, X=X, layout=layout))
