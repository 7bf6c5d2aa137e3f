"""`dataset=sets`: a long table with one row per point, and a column that says which set it is in."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data.cells import Notation, as_text
from pipeline.data.dataset import Dataset
from pipeline.data.encoding import encode_table, notation_of, with_names
from pipeline.data.kinds.batch import Batch, Remarks
from pipeline.data.kinds.vector_files import with_features
from pipeline.data.layout import Layout
from pipeline.data.readers import ReadOptions, only_tables, read_whole
from pipeline.data.roles import Instructions, Roles, label_table
from pipeline.data.table import NameIndex, Table
from pipeline.errors import UserError
from pipeline.objects import Sets
from pipeline.objects.collection import starts_of
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Either, Message, Setting


class Membership:
    """A table's sets, in the order in which they first appear. A set's rows need not be adjacent."""

    def __init__(self, table: Table, column: str) -> None:
        position = NameIndex(table.names).get(column)
        if position is None:
            raise UserError(f"{table.origin} lacks the column {column!r}, which says which set a row is in.")
        names = as_text(table.columns[position])
        if "" in names:
            row = int(np.argmax(names == ""))
            raise UserError(f"{table.place(row, column)} is empty, but every row needs its set.")
        self.table = table
        self.owners, self.names = pd.factorize(names)
        self.first_rows = np.unique(self.owners, return_index=True)[1]

    def collect(self, points: Floats, rows: Indices | slice = slice(None)) -> Sets:
        """`points` are these rows of the table, encoded."""
        owners = self.owners[rows]
        return Sets(points[np.argsort(owners, kind="stable")], starts_of(np.unique(owners, return_counts=True)[1]))

    def one_row_each(self, shared: Iterable[str], notation: Notation) -> Table:
        """The `shared` columns describe a whole set, so its rows may leave them empty but must not disagree."""
        table, columns = self.table, [cells[self.first_rows] for cells in self.table.columns]
        for name in shared:
            keys, chosen = table.keys(name, notation.for_labels), self.first_rows.copy()
            filled = np.flatnonzero(keys != "")
            sets, first = np.unique(self.owners[filled], return_index=True)
            chosen[sets] = filled[first]
            if len(others := filled[keys[filled] != keys[chosen[self.owners[filled]]]]):
                row = others[0]
                check = Message(" Check ", Setting("dataset.set"), " and ", Setting("dataset.target"), ".")
                raise UserError(
                    f"{table.place(row, name)} holds {str(table[name][row])!r}, but an earlier row of set "
                    f"{self.names[self.owners[row]]!r} holds {str(table[name][chosen[self.owners[row]]])!r}. "
                    "A set has one value there.",
                    Either(check, ""),
                )
            columns[table.positions[name]] = table[name][chosen]
        if table.weights is not None and (table.weights != table.weights[self.first_rows][self.owners]).any():
            raise UserError(f"{table.origin} gives the rows of a set different weights, but a set has one weight.")
        return replace(table.take(self.first_rows), columns=columns)


def load(name: str, path: Path, options: ReadOptions, asked: Instructions) -> Dataset:
    table = only_tables(read_whole(path, options))
    table.check_split()
    roles = Roles.of(table, asked if asked.set is not None else replace(asked, set=0))
    membership = Membership(table, roles.special["set"])
    if len(membership.names) == len(table):
        raise UserError(
            f"Column {roles.special['set']!r} differs in every row, so each set would be one point. "
            "Name the column of the sets' ids with ",
            Setting("dataset.set"),
            ".",
        )
    shared = [roles.target, *(column for key, column in roles.special.items() if key != "set")]
    shared += roles.named.get("by", [])
    dataset = label_table(name, membership.one_row_each(shared, roles.notation), asked, roles)
    point_rows = np.flatnonzero(np.isin(membership.owners, dataset.rows))
    dataset = with_features(dataset, table.take(point_rows), roles)
    layout = replace(dataset.sample.layout, kind=Sets.kind, set_id=roles.special["set"])
    sample = replace(dataset.sample, X=membership.collect(dataset.sample.X, point_rows), layout=layout)
    return replace(dataset, sample=sample, rows=membership.first_rows[dataset.rows])


def read_new(layout: Layout, path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Batch]:
    """The file is read whole, since a set's last point could be anywhere."""
    table = only_tables(read_whole(path, options))
    remarks.note_header(layout, table)
    notation, membership = notation_of(layout, table, remarks.decimals), membership_in(layout, table)
    X = membership.collect(encode_table(layout, table, notation, remarks.surprises))
    names, index = membership.table.names, NameIndex(membership.table.names)
    shared = [names[at] for name in options.shared if (at := index.get(name)) is not None]
    yield Batch(X, membership.one_row_each(shared, notation), notation, membership.first_rows)


def membership_in(layout: Layout, table: Table) -> Membership:
    if layout.set_id is None:
        raise UserError("This model was fitted on a list of arrays, so it takes its sets in that form.")
    return Membership(with_names(layout, table), layout.set_id)


def encode(layout: Layout, table: Table) -> Sets:
    return membership_in(layout, table).collect(encode_table(layout, table))
