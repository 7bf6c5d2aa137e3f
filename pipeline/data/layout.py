"""A model's input columns, and how any table with those columns becomes a matrix."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.cells import Notation, find_decimal
from pipeline.data.table import NameIndex, SparseTable, Table
from pipeline.errors import UserError, suggestion
from pipeline.objects import VECTORS
from pipeline.phrases import listing
from solvers.compilation import Floats

UNSEEN = -1  # The code of a category that the training file did not have.


@dataclass(frozen=True)
class Layout:
    """A numeric column keeps its values, with NaN for a missing one. A category becomes its place in `categories`.

    The codes are mere names. Which categories get a feature of their own is learned later, in each fold.
    """

    features: list[str]
    categories: dict[str, list[str]] = field(default_factory=dict)
    notation: Notation = field(default_factory=Notation)
    source: list[str] = field(default_factory=list)  # All columns of the training file, for files with no header.
    target: str | None = None
    has_header: bool = True
    first_index: int | None = None  # For LIBSVM data: the number of the first feature.
    kind: str = VECTORS  # For other kinds, the features are the text's column, a point's, or the matrix's.
    set_id: str | None = None  # For sets: the column that says which one a row is in.
    separator: str | None = None  # For strings: the training file's.
    upper_case: bool = False  # For strings: whether letters are read as capitals.

    @cached_property
    def categorical(self) -> tuple[int, ...]:
        return tuple(position for position, name in enumerate(self.features) if name in self.categories)

    @property
    def header(self) -> tuple[str, ...]:
        return tuple(self.source or self.features) if self.has_header else ()

    def find(self, column: int | str) -> int:
        """A feature's position, from its name or from its position in the training file."""
        source = self.source or self.features
        if isinstance(column, int) and not -len(source) <= column < len(source):
            raise UserError(f"The kernel names column {column}, but there are {len(source)}, which count from 0.")
        name = source[column] if isinstance(column, int) else column
        if (position := NameIndex(self.features).get(name)) is None:
            known = f"{suggestion(name, self.features)} The features are {listing(self.features)}."
            raise UserError(f"The kernel names column {name!r}, which is not a feature.{known}")
        return position

    def named(self, table: Table) -> Table:
        """Where the table or the training file has no header, name its columns by position."""
        if table.has_header and (self.has_header or set(self.features) <= set(table.names)):
            return table
        source = self.source or self.features
        unlabelled = [name for name in source if name != self.target]
        readings = [
            replace(candidate, names=names, has_header=True, unnamed=frozenset())
            for candidate in (table, table.without_blank_columns())
            for names in (source, unlabelled, *[self.features] * (self.kind == "strings"))
            if len(candidate.names) == len(names)
        ]
        if readings and any(readings[0][name] is not readings[-1][name] for name in self.features):
            raise UserError(
                f"{table.origin} has no header and an empty column, which could be padding or a feature. "
                "Remove the padding, or add a header."
            )
        if readings:
            return readings[0]
        culprit = "The training file had" if table.has_header else f"{table.origin} has"
        raise UserError(
            f"{culprit} no header, so columns are matched by position. That needs the training file's {len(source)} "
            f"columns, or {len(unlabelled)} without the label, but {table.origin} has {len(table.names)}."
        )

    def notation_of(self, table: Table) -> Notation:
        """This file may use another decimal mark than the training file did."""
        table = self.named(table)
        numeric = (table.names[at] for name, at in self.positions(table).items() if name not in self.categories)
        return replace(self.notation, decimal=find_decimal(table, numeric, fallback=self.notation.decimal))

    def encode(
        self, table: Table | SparseTable, notation: Notation | None = None, surprises: Counter[str] | None = None
    ) -> Any:
        """`surprises` counts what the model has never seen."""
        surprises = Counter() if surprises is None else surprises
        if isinstance(table, SparseTable):
            return self._encode_sparse(table, surprises)
        table, notation = self.named(table), notation or self.notation_of(table)
        X = np.empty((len(table), len(self.features)))
        for column, (name, position) in enumerate(self.positions(table).items()):
            if name in self.categories:
                codes = X[:, column] = pd.Index(self.categories[name]).get_indexer(
                    notation.keys(table.columns[position])
                )
                surprises[f"have a value of {name!r} that training never saw"] += int((codes == UNSEEN).sum())
            else:
                X[:, column] = numeric_column(table, position, notation)
                if np.isnan(X[:, column]).all():
                    surprises[f"have no value of {name!r}"] += len(table)
        return X

    def positions(self, table: Table) -> dict[str, int]:
        index, known = NameIndex(table.names), {*self.source, *self.features}
        positions = {}
        for name in self.features:
            position = index.get(name)
            # Another of the training file's columns is no stand-in, though its name differs only in case.
            if position is not None and (table.names[position] == name or table.names[position] not in known):
                positions[name] = position
        if missing := [name for name in self.features if name not in positions]:
            hint = suggestion(missing[0], set(table.names) - known).replace("Did you mean", f"Is {missing[0]} there as")
            raise UserError(f"{table.origin} lacks columns that the model needs: {listing(missing)}.{hint}")
        return positions

    def _encode_sparse(self, table: SparseTable, surprises: Counter[str]) -> Any:
        if self.first_index is None:
            raise UserError(f"{table.origin} is LIBSVM data, but the model needs the columns {listing(self.features)}.")
        matrix, end = table.matrix.copy(), self.first_index + len(self.features)
        if matrix[:, : self.first_index].count_nonzero():
            raise UserError(f"{table.origin} numbers its features from 0, but the training file did so from 1.")
        beyond = int(np.count_nonzero(matrix[:, end:].getnnz(axis=1)))
        surprises[f"have features beyond the model's last, number {end - 1}, which are ignored"] += beyond
        matrix.resize(len(table), end)
        return matrix[:, self.first_index :]


def numeric_column(table: Table, position: int, notation: Notation) -> Floats:
    cells, name = table.columns[position], table.names[position]
    values, words = notation.numbers(cells)
    for row in np.flatnonzero(words | np.isinf(values))[:1]:
        raise UserError(f"{table.place(row, name)}: {str(cells[row])!r} is not a finite number. Correct or empty it.")
    return values
