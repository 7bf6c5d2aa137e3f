"""How any table with a model's columns becomes its matrix, and what in the table the model has never seen."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.data.cells import Cells, Notation, text_of
from pipeline.data.decimals import Decimals
from pipeline.data.given_columns import GivenColumn, texts_of
from pipeline.data.layout import UNSEEN, Layout
from pipeline.data.object_columns import with_objects
from pipeline.data.table import NameIndex, SparseTable, Table, check_numbers, distinct_names
from pipeline.data.typed import cell_of
from pipeline.data.units import check_not_shares, without_unit
from pipeline.errors import UserError, errors_worded, suggestion
from pipeline.objects import Strings, TableRows
from pipeline.objects.collection import dense
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import as_keywords, listing

MAX_EXAMPLES = 3


class Surprises(Counter[str]):
    """How many new rows have what the model has never seen, by the words for it."""

    def __init__(self) -> None:
        super().__init__()
        self.examples: dict[str, list[str]] = {}

    def add(self, what: str, cells: Cells) -> None:
        self[what] += len(cells)
        found = [*self.examples.get(what, []), *(repr(text_of(cell)) for cell in pd.unique(cells)[:MAX_EXAMPLES])]
        self.examples[what] = list(dict.fromkeys(found))[:MAX_EXAMPLES]

    def described(self, what: str) -> str:
        return f"{what}, such as {', '.join(self.examples[what])}" if self.examples.get(what) else what

    def sentences(self, origin: object, without: Collection[str] = ()) -> list[str]:
        told = [what for what, count in self.items() if count and what not in without]
        return [f"{self[what]:,} rows of {origin} {self.described(what)}." for what in told]


def all_missing(feature: str) -> str:
    return f"have no value of {feature!r}"


def never_seen(feature: str) -> str:
    return f"have a value of {feature!r} that training never saw"


def with_names(layout: Layout, table: Table) -> Table:
    """Where the table or the training file has no header, name its columns by position."""
    if table.has_header and (layout.has_header or set(layout.required) <= set(table.names)):
        return table
    source = layout.source or layout.features
    if not table.has_header and not layout.has_header and _positional(table.names) == _positional(source) != source:
        return replace(table, has_header=True)  # A matrix by position, and further arrays by name.
    unlabelled = [name for name in source if name != layout.target]
    readings = [
        replace(candidate, names=names, has_header=True, unnamed=frozenset(), nominal=frozenset(), asides={})
        for candidate in (table, table.without_blank_columns())
        for names in (source, unlabelled, *([layout.features] if layout.kind == Strings.kind else []))
        if len(candidate.names) == len(names)
    ]
    if readings and any(readings[0][name] is not readings[-1][name] for name in layout.features):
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


def notation_of(layout: Layout, table: Table, decimals: Decimals) -> Notation:
    """New rows may have another decimal mark than the training file had."""
    table = with_names(layout, table)
    wordy = {*layout.categories, *layout.unencoded, *layout.objects}
    numeric = [table.names[at] for name, at in positions_in(layout, table).items() if name not in wordy]
    return replace(layout.notation, decimal=decimals.mark(table, numeric))


def notation_in_python(layout: Layout, table: Table, decimals: Decimals) -> Notation:
    """The same for a DataFrame, whose owner has no config keys."""
    with errors_worded(as_keywords({})):
        return notation_of(layout, table, decimals)


def encode_table(
    layout: Layout,
    table: Table | SparseTable,
    notation: Notation | None = None,
    surprises: Surprises | None = None,
    frame: pd.DataFrame | None = None,
) -> Any:
    """`surprises` counts what the model has never seen. `frame` is any DataFrame that the table was made of."""
    surprises = Surprises() if surprises is None else surprises
    if isinstance(table, SparseTable):
        return _encode_sparse(layout, table, surprises)
    table, notation = with_names(layout, table), notation or notation_in_python(layout, table, layout.decimals())
    found = positions_in(layout, table)
    names = {column: table.names[found[name]] for column, name in enumerate(layout.features) if name in found}
    X = np.zeros((len(table), layout.first_object))
    for column in (column for column in layout.categorical if column in names):
        X[:, column] = _codes(layout, layout.features[column], table[names[column]], notation, surprises)
    numeric = [column for column in names if column < X.shape[1] and layout.features[column] not in layout.categories]
    values, words = table.numbers([names[column] for column in numeric], notation)
    for at, column in enumerate(numeric):
        own = notation.of(layout.features[column])  # The new table may spell the name otherwise.
        if own is not notation:
            values[at], words[at] = own.numbers(table[names[column]])
        if unit := layout.units.get(layout.features[column]):
            check_not_shares(table, names[column], unit, values[at])
            values[at], words[at] = own.numbers(without_unit(table[names[column]], unit))
    for at in np.flatnonzero((words | np.isinf(values)).any(axis=1)).tolist():
        check_numbers(table, names[numeric[at]], values[at], words[at], layout.units.get(layout.features[numeric[at]]))
    for at in np.flatnonzero(np.isnan(values).all(axis=1)).tolist():
        surprises[all_missing(layout.features[numeric[at]])] += len(table)
    X[:, numeric] = values.T
    if len(numeric) > 1:
        known = np.zeros(len(table), np.int64)  # A row with a known category is no note.
        for column in (column for column in layout.categorical if column in names):
            known += np.isin(
                X[:, column], [at for at, key in enumerate(layout.categories[layout.features[column]]) if key]
            )
        are_bare = np.isnan(values).all(axis=0) & (known == 0)
        surprises["have none of the model's numbers (are they notes?)"] += int(are_bare.sum())
    X = with_objects(X, table, {table.names[found[name]]: kind for name, kind in layout.objects.items()})
    return as_given(replace(layout, notation=notation), X, table, frame) if layout.given else X


def encode_numbers(layout: Layout, X: Any) -> Any:
    """A bare matrix of numeric features, in which the markers of missing values hold as they do in a table."""
    if not layout.notation.missing or layout.first_index is not None:  # Numbered features are read without markers.
        return X
    columns = zip(layout.features, dense(X).T, strict=True)
    return np.column_stack([layout.notation.of(name).numbers(values)[0] for name, values in columns])


def positions_in(layout: Layout, table: Table) -> dict[str, int]:
    index, known = NameIndex(table.names), {*layout.source, *layout.features}
    positions = {}
    for name in layout.required:
        position = index.get(name)
        # Another of the training file's columns is no stand-in, though its name differs only in case.
        if position is not None and (table.names[position] == name or table.names[position] not in known):
            positions[name] = position
    if missing := [name for name in layout.required if name not in positions]:
        hint = suggestion(missing[0], set(table.names) - known).replace("Did you mean", f"Is {missing[0]} there as")
        raise UserError(f"{table.origin} lacks columns that the model needs: {listing(missing)}.{hint}")
    return positions


def as_given(layout: Layout, X: Floats, table: Table | None = None, frame: pd.DataFrame | None = None) -> TableRows:
    """Encoded rows with their table, in training's form. What `X` does not tell comes from `frame` or `table`."""
    places = {name: place for place, name in enumerate(layout.features)}
    own = {} if frame is None else dict(zip(distinct_names([*map(str, frame.columns)])[0], frame.items(), strict=True))
    index, columns = NameIndex([] if table is None else table.names), []
    for column in layout.given:
        encoded = X[:, places[column.name]] if column.name in places else None
        raw = own[column.name][1].reset_index(drop=True) if column.name in own else None
        at = index.get(column.name)
        if column.withheld:
            series = column.constant(len(X))
        elif encoded is not None and column.name not in layout.categories and column.holds_numbers:
            series = column.typed(encoded)
        elif raw is not None and _is_as_in_training(layout, column, raw):
            series = raw
        elif table is not None and at is not None:
            series = _from_cells(layout, column, table, table.names[at], encoded, raw)
        elif encoded is not None and (column.name in layout.categories or column.kind != "O"):
            series = column.typed(_as_written(layout, column, encoded) if column.name in layout.categories else encoded)
        else:
            raise UserError(f"These rows lack a column that the model needs: {column.name}.")
        columns.append(series)
    whole = pd.concat(columns, axis=1).set_axis([column.label for column in layout.given], axis=1)
    return TableRows(X, whole.copy() if frame is None else whole.set_axis(frame.index).copy(), layout.has_header)


def _is_as_in_training(layout: Layout, column: GivenColumn, raw: pd.Series) -> bool:
    if str(raw.dtype) != column.dtype:
        return False
    if isinstance(raw.dtype, pd.CategoricalDtype):
        return bool(raw.cat.categories.tolist() == column.values)
    return column.name not in layout.categories or bool(raw.dropna().isin(column.values).all())


def _from_cells(
    layout: Layout, column: GivenColumn, table: Table, name: str, codes: Floats | None, raw: pd.Series | None
) -> pd.Series:
    if column.holds_numbers:
        values, words = layout.notation.of(column.name).numbers(table[name])
        check_numbers(table, name, values, words)
        return column.typed(values)
    cells = texts_of(table[name], layout.notation.of(column.name))
    if raw is not None:  # A DataFrame's texts are never stripped or taken for missing.
        cells = np.where(raw.notna(), raw.astype(object), np.nan)
    if codes is not None and column.name in layout.categories:
        exact = pd.Series(cells, dtype=object).isin(column.values).to_numpy()
        cells = np.where(exact | (codes == UNSEEN) | pd.isna(cells), cells, _as_written(layout, column, codes))
    return column.typed(cells)


def _as_written(layout: Layout, column: GivenColumn, codes: Floats) -> Cells:
    """The training table's first spelling of each category."""
    keys, values = layout.categories[column.name], np.array([*column.values, np.nan], dtype=object)
    cells = np.array([*map(cell_of, column.values)], dtype=object)
    first = np.full(len(keys) + 1, -1)  # The last is for UNSEEN.
    first[_codes(layout, column.name, cells, layout.notation, Surprises())[::-1]] = np.arange(len(cells))[::-1]
    return values[first[codes.astype(np.int64)]]


def _codes(layout: Layout, feature: str, cells: Cells, notation: Notation, surprises: Surprises) -> Indices:
    keys, notation = layout.categories[feature], notation.of(feature)
    codes = notation.codes(cells, {key: code for code, key in enumerate(keys)})
    if not len(rest := np.flatnonzero(codes == UNSEEN)):
        return codes
    found, loose = notation.keys(cells[rest]), {_squeezed(key): code for code, key in enumerate(keys)}
    if len(loose) == len(keys):  # Otherwise case tells this column's categories apart, as in AA, Aa and aa.
        codes[rest] = pd.Series(found).map({key: loose.get(_squeezed(key), UNSEEN) for key in set(found)})
    surprises[all_missing(feature)] += int((found == "").sum())
    surprises.add(never_seen(feature), cells[rest[(found != "") & (codes[rest] == UNSEEN)]])
    return codes


def _encode_sparse(layout: Layout, table: SparseTable, surprises: Surprises) -> Any:
    if layout.first_index is None:
        raise UserError(
            f"{table.origin} has numbered features, but the model needs the columns {listing(layout.features)}."
        )
    if table.first_index is not None:  # A matrix, whose width is no accident.
        if table.matrix.shape[1] != len(layout.features):
            raise UserError(f"{table.origin} has {table.matrix.shape[1]:,} features, not {len(layout.features):,}.")
        return table.matrix
    matrix, end = table.matrix.copy(), layout.first_index + len(layout.features)
    if matrix[:, : layout.first_index].count_nonzero():
        raise UserError(f"{table.origin} numbers its features from 0, but the training file did so from 1.")
    beyond = int(np.count_nonzero(matrix[:, end:].getnnz(axis=1)))
    surprises[f"have features beyond the model's last, number {end - 1}, which are ignored"] += beyond
    matrix.resize(len(table), end)
    return matrix[:, layout.first_index :]


def _squeezed(key: str) -> str:
    return "".join(key.casefold().split())


def _positional(names: list[str]) -> list[str]:
    return [name for position, name in enumerate(names) if name == str(position)]
