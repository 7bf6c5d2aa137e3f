"""A model's input columns, and how any table with those columns becomes a matrix."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipeline.data.cells import Cells, Mask, Notation, text_of
from pipeline.data.decimals import Decimals
from pipeline.data.given_columns import GivenColumn, texts_of
from pipeline.data.object_columns import MOLECULES, with_objects
from pipeline.data.table import NameIndex, SparseTable, Table, distinct_names, matching
from pipeline.data.typed import cell_of
from pipeline.data.units import check_not_shares, without_unit
from pipeline.errors import UserError, errors_worded, suggestion
from pipeline.objects import VECTORS, TableRows
from pipeline.objects.collection import dense
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import as_keywords, listing

UNSEEN = -1  # The code of a category that the training file did not have.
MAX_EXAMPLES = 3
MIXED = -1  # The source of a column that is made of several.
NO_BLOCK = ""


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


@dataclass(frozen=True, eq=False)
class Columns:
    """What each column of a matrix is: where it comes from, its block, and its role as a feature or a confound."""

    sources: Indices  # Positions in the layout's `features`.
    blocks: NDArray[np.str_]
    is_confound: Mask

    @classmethod
    def unknown(cls, count: int) -> Self:
        """Features that may depend on any column of any block."""
        return cls(np.full(count, MIXED), np.full(count, NO_BLOCK), np.zeros(count, bool))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, one.name) for part in parts]) for one in fields(cls)))

    def __len__(self) -> int:
        return len(self.sources)

    def in_block(self, name: str) -> Self:
        return replace(self, blocks=np.full(len(self), name))

    def __getitem__(self, positions: Indices) -> Self:
        return type(self)(self.sources[positions], self.blocks[positions], self.is_confound[positions])

    def mixed(self) -> Self:
        return replace(self, sources=np.full(len(self), MIXED))

    @property
    def is_mixed(self) -> bool:
        return bool((self.sources == MIXED).any())

    @property
    def features(self) -> Indices:
        return np.flatnonzero(~self.is_confound)

    @property
    def confounds(self) -> Indices:
        return np.flatnonzero(self.is_confound)

    def by_block(self) -> dict[str, Indices]:
        """The features' positions. Those that are in no block make one together."""
        features, blocks = self.features, self.blocks[self.features]
        return {str(name): features[blocks == name] for name in np.unique(blocks)}

    def places(self, source: int) -> list[int]:
        """The columns that one of the layout's has become."""
        return self._places.get(source, [])

    @cached_property
    def _places(self) -> dict[int, list[int]]:
        places: dict[int, list[int]] = {}
        for place, source in enumerate(self.sources.tolist()):
            places.setdefault(source, []).append(place)
        return places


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
    units: dict[str, str] = field(default_factory=dict)  # Of the numeric columns whose cells were written with one.
    thousands: list[str] = field(default_factory=list)  # The columns that were written with thousands marks.
    needed: list[str] | None = None  # For a model that selects: the features that new rows must have.
    merged: dict[str, str] = field(default_factory=dict)  # Where labels were merged into two classes: each one's class.
    given: list[GivenColumn] = field(default_factory=list)  # The table, if the user's own preprocessing gets it.
    blocks: dict[str, list[str]] = field(default_factory=dict)  # Names for sets of the features.
    confounds: list[str] = field(default_factory=list)  # Those of `features` that steps may read, and no learner.
    objects: dict[str, str] = field(default_factory=dict)  # The last features: which hold text, and which molecules.

    @cached_property
    def columns(self) -> Columns:
        """Of the rows that it encodes."""
        block_of = {name: block for block, names in self.blocks.items() for name in names}
        blocks = np.array([block_of.get(name, NO_BLOCK) for name in self.features], dtype=str)
        is_confound = np.array([name in self.confounds for name in self.features], dtype=bool)
        return Columns(np.arange(len(self.features)), blocks, is_confound)

    @property
    def n_features(self) -> int:
        return len(self.features) - len(self.confounds)

    def object_column(self, kind: str) -> int | None:
        first = len(self.features) - len(self.objects)
        return next((at for at, own in enumerate(self.objects.values(), first) if own == kind), None)

    @property
    def molecules(self) -> tuple[str, ...]:
        return tuple(name for name, kind in self.objects.items() if kind == MOLECULES)

    @property
    def kernel_blocks(self) -> tuple[str, ...]:
        """As the steps leave them: molecules have become fingerprints, and a block of descriptors."""
        return (*self.blocks, *map(descriptors_of, self.molecules))

    @property
    def required(self) -> list[str]:
        if self.needed is not None:
            return self.needed
        return self.features + [name for name in self.unencoded if name in self.source] if self.given else self.features

    @cached_property
    def is_required(self) -> Mask:
        """For each of the features."""
        required = set(self.required)
        return np.array([name in required for name in self.features], dtype=bool)

    @cached_property
    def inputs(self) -> list[str]:
        """The columns that the model is shown."""
        return [column.name for column in self.given if not column.withheld] or self.features

    @cached_property
    def unencoded(self) -> list[str]:
        """Those of them that are not among the features, such as texts and dates."""
        features = set(self.features)
        return [name for name in self.inputs if name not in features]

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
        if self.features[position] in self.confounds:
            raise UserError(f"The kernel names column {name!r}, which is a confound, and so is not a feature.")
        return position

    def find_all(self, column: int | str) -> list[int]:
        """The same for a name with a `*`."""
        found = set(matching(column, self.features)) - set(self.confounds)
        return [at for at, name in enumerate(self.features) if name in found] if found else [self.find(column)]

    def named(self, table: Table) -> Table:
        """Where the table or the training file has no header, name its columns by position."""
        if table.has_header and (self.has_header or set(self.required) <= set(table.names)):
            return table
        source = self.source or self.features
        if not table.has_header and not self.has_header and _positional(table.names) == _positional(source) != source:
            return replace(table, has_header=True)  # A matrix by position, and further arrays by name.
        unlabelled = [name for name in source if name != self.target]
        readings = [
            replace(candidate, names=names, has_header=True, unnamed=frozenset(), nominal=frozenset(), asides={})
            for candidate in (table, table.without_blank_columns())
            for names in (source, unlabelled, *([self.features] if self.kind == "strings" else []))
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

    def decimals(self, given: str | None = None) -> Decimals:
        """For one file or DataFrame of new rows. `given` is the mark that the user has named."""
        return Decimals(given, self.notation.decimal, self.thousands)

    def notation_of(self, table: Table, decimals: Decimals) -> Notation:
        """New rows may have another decimal mark than the training file had."""
        table = self.named(table)
        wordy = {*self.categories, *self.unencoded, *self.objects}
        numeric = [table.names[at] for name, at in self.positions(table).items() if name not in wordy]
        return replace(self.notation, decimal=decimals.mark(table, numeric))

    def notation_in_python(self, table: Table, decimals: Decimals) -> Notation:
        """The same for a DataFrame, whose owner has no config keys."""
        with errors_worded(as_keywords({})):
            return self.notation_of(table, decimals)

    def encode(
        self,
        table: Table | SparseTable,
        notation: Notation | None = None,
        surprises: Surprises | None = None,
        frame: pd.DataFrame | None = None,
    ) -> Any:
        """`surprises` counts what the model has never seen. `frame` is any DataFrame that the table was made of."""
        surprises = Surprises() if surprises is None else surprises
        if isinstance(table, SparseTable):
            return self._encode_sparse(table, surprises)
        table, notation = self.named(table), notation or self.notation_in_python(table, self.decimals())
        found = self.positions(table)
        names = {column: table.names[found[name]] for column, name in enumerate(self.features) if name in found}
        X = np.zeros((len(table), len(self.features) - len(self.objects)))
        for column in (column for column in self.categorical if column in names):
            X[:, column] = self._codes(self.features[column], table[names[column]], notation, surprises)
        numeric = [column for column in names if column < X.shape[1] and self.features[column] not in self.categories]
        values, words = table.numbers([names[column] for column in numeric], notation)
        for at, column in enumerate(numeric):
            own = notation.of(self.features[column])  # The new table may spell the name otherwise.
            if own is not notation:
                values[at], words[at] = own.numbers(table[names[column]])
            if unit := self.units.get(self.features[column]):
                check_not_shares(table, names[column], unit, values[at])
                values[at], words[at] = own.numbers(without_unit(table[names[column]], unit))
        for at in np.flatnonzero((words | np.isinf(values)).any(axis=1)).tolist():
            check_numbers(table, names[numeric[at]], values[at], words[at], self.units.get(self.features[numeric[at]]))
        for at in np.flatnonzero(np.isnan(values).all(axis=1)).tolist():
            surprises[all_missing(self.features[numeric[at]])] += len(table)
        X[:, numeric] = values.T
        if len(numeric) > 1:
            surprises["have none of the model's numbers (are they notes?)"] += int(np.isnan(values).all(axis=0).sum())
        X = with_objects(X, table, {table.names[found[name]]: kind for name, kind in self.objects.items()})
        return replace(self, notation=notation).as_given(X, table, frame) if self.given else X

    def encode_numbers(self, X: Any) -> Any:
        """A bare matrix of numeric features, in which the markers of missing values hold as they do in a table."""
        if not self.notation.missing or self.first_index is not None:  # Numbered features are read without markers.
            return X
        columns = zip(self.features, dense(X).T, strict=True)
        return np.column_stack([self.notation.of(name).numbers(values)[0] for name, values in columns])

    def as_given(self, X: Floats, table: Table | None = None, frame: pd.DataFrame | None = None) -> TableRows:
        """Encoded rows with their table, in training's form. What `X` does not tell comes from `frame` or `table`."""
        places = {name: place for place, name in enumerate(self.features)}
        own = (
            {}
            if frame is None
            else dict(zip(distinct_names([*map(str, frame.columns)])[0], frame.items(), strict=True))
        )
        index, columns = NameIndex([] if table is None else table.names), []
        for column in self.given:
            encoded = X[:, places[column.name]] if column.name in places else None
            raw = own[column.name][1].reset_index(drop=True) if column.name in own else None
            at = index.get(column.name)
            if column.withheld:
                series = column.constant(len(X))
            elif encoded is not None and column.name not in self.categories and column.holds_numbers:
                series = column.typed(encoded)
            elif raw is not None and self._is_as_in_training(column, raw):
                series = raw
            elif table is not None and at is not None:
                series = self._from_cells(column, table, table.names[at], encoded, raw)
            elif encoded is not None and (column.name in self.categories or column.kind != "O"):
                series = column.typed(self._as_written(column, encoded) if column.name in self.categories else encoded)
            else:
                raise UserError(f"These rows lack a column that the model needs: {column.name}.")
            columns.append(series)
        whole = pd.concat(columns, axis=1).set_axis([column.label for column in self.given], axis=1)
        return TableRows(X, whole.copy() if frame is None else whole.set_axis(frame.index).copy(), self.has_header)

    def _is_as_in_training(self, column: GivenColumn, raw: pd.Series) -> bool:
        if str(raw.dtype) != column.dtype:
            return False
        if isinstance(raw.dtype, pd.CategoricalDtype):
            return bool(raw.cat.categories.tolist() == column.values)
        return column.name not in self.categories or bool(raw.dropna().isin(column.values).all())

    def _from_cells(
        self, column: GivenColumn, table: Table, name: str, codes: Floats | None, raw: pd.Series | None
    ) -> pd.Series:
        if column.holds_numbers:
            values, words = self.notation.of(column.name).numbers(table[name])
            check_numbers(table, name, values, words)
            return column.typed(values)
        cells = texts_of(table[name], self.notation.of(column.name))
        if raw is not None:  # A DataFrame's texts are never stripped or taken for missing.
            cells = np.where(raw.notna(), raw.astype(object), np.nan)
        if codes is not None and column.name in self.categories:
            exact = pd.Series(cells, dtype=object).isin(column.values).to_numpy()
            cells = np.where(exact | (codes == UNSEEN) | pd.isna(cells), cells, self._as_written(column, codes))
        return column.typed(cells)

    def _as_written(self, column: GivenColumn, codes: Floats) -> Cells:
        """The training table's first spelling of each category."""
        keys, values = self.categories[column.name], np.array([*column.values, np.nan], dtype=object)
        cells = np.array([*map(cell_of, column.values)], dtype=object)
        first = np.full(len(keys) + 1, -1)  # The last is for UNSEEN.
        first[self._codes(column.name, cells, self.notation, Surprises())[::-1]] = np.arange(len(cells))[::-1]
        return values[first[codes.astype(np.int64)]]

    def _codes(self, feature: str, cells: Cells, notation: Notation, surprises: Surprises) -> Indices:
        keys, notation = self.categories[feature], notation.of(feature)
        codes = notation.codes(cells, {key: code for code, key in enumerate(keys)})
        if not len(rest := np.flatnonzero(codes == UNSEEN)):
            return codes
        found, loose = notation.keys(cells[rest]), {_squeezed(key): code for code, key in enumerate(keys)}
        if len(loose) == len(keys):  # Otherwise case tells this column's categories apart, as in AA, Aa and aa.
            codes[rest] = pd.Series(found).map({key: loose.get(_squeezed(key), UNSEEN) for key in set(found)})
        surprises[all_missing(feature)] += int((found == "").sum())
        surprises.add(never_seen(feature), cells[rest[(found != "") & (codes[rest] == UNSEEN)]])
        return codes

    def positions(self, table: Table) -> dict[str, int]:
        index, known = NameIndex(table.names), {*self.source, *self.features}
        positions = {}
        for name in self.required:
            position = index.get(name)
            # Another of the training file's columns is no stand-in, though its name differs only in case.
            if position is not None and (table.names[position] == name or table.names[position] not in known):
                positions[name] = position
        if missing := [name for name in self.required if name not in positions]:
            hint = suggestion(missing[0], set(table.names) - known).replace("Did you mean", f"Is {missing[0]} there as")
            raise UserError(f"{table.origin} lacks columns that the model needs: {listing(missing)}.{hint}")
        return positions

    def _encode_sparse(self, table: SparseTable, surprises: Surprises) -> Any:
        if self.first_index is None:
            raise UserError(
                f"{table.origin} has numbered features, but the model needs the columns {listing(self.features)}."
            )
        if table.first_index is not None:  # A matrix, whose width is no accident.
            if table.matrix.shape[1] != len(self.features):
                raise UserError(f"{table.origin} has {table.matrix.shape[1]:,} features, not {len(self.features):,}.")
            return table.matrix
        matrix, end = table.matrix.copy(), self.first_index + len(self.features)
        if matrix[:, : self.first_index].count_nonzero():
            raise UserError(f"{table.origin} numbers its features from 0, but the training file did so from 1.")
        beyond = int(np.count_nonzero(matrix[:, end:].getnnz(axis=1)))
        surprises[f"have features beyond the model's last, number {end - 1}, which are ignored"] += beyond
        matrix.resize(len(table), end)
        return matrix[:, self.first_index :]


def descriptors_of(column: str) -> str:
    return f"{column} descriptors"


def all_missing(feature: str) -> str:
    return f"have no value of {feature!r}"


def never_seen(feature: str) -> str:
    return f"have a value of {feature!r} that training never saw"


def _squeezed(key: str) -> str:
    return "".join(key.casefold().split())


def check_numbers(table: Table, name: str, values: Floats, words: Mask, unit: str | None = None) -> None:
    if (wrong := words | np.isinf(values)).any():
        row, wanted = int(wrong.argmax()), f"a finite number in {unit}, as in training" if unit else "a finite number"
        raise UserError(
            f"{table.place(row, name)}: {text_of(table[name][row])!r} is not {wanted}. Correct or empty it."
        )


def _positional(names: list[str]) -> list[str]:
    return [name for position, name in enumerate(names) if name == str(position)]
