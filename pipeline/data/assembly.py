"""From a table and the user's roles for its columns to a data set."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.data import labels
from pipeline.data.cells import Notation, as_text, find_decimal, read_times
from pipeline.data.checks import warn_of_giveaways, warn_of_spellings
from pipeline.data.columns import infer_layout
from pipeline.data.dataset import Dataset
from pipeline.data.layout import Layout, describe_surprises, numeric_column
from pipeline.data.sample import Sample
from pipeline.data.table import Cells, NameIndex, SparseTable, Table, listing
from pipeline.errors import UserError
from solvers.compilation import Floats, Indices

Column = int | str
SPARSE_DENSITY = 0.25  # Above this, a dense matrix is faster and hardly larger.


@dataclass(frozen=True)
class Roles:
    """The `dataset` keys of the same names."""

    target: Column | None = None
    groups: Column | None = None
    weights: Column | None = None
    time: Column | None = None
    drop: tuple[Column, ...] = ()
    keep: tuple[Column, ...] = ()
    categorical: tuple[Column, ...] = ()
    drop_classes: tuple[Any, ...] = ()
    missing: tuple[str, ...] = ()
    decimal: str | None = None

    def columns(self) -> dict[str, tuple[Column, ...]]:
        """The columns that each key names."""
        single = {key: getattr(self, key) for key in ("target", "groups", "weights", "time")}
        named = {key: (value,) for key, value in single.items() if value is not None}
        return named | {key: getattr(self, key) for key in ("drop", "keep", "categorical") if getattr(self, key)}


def assemble(name: str, table: Table | SparseTable, roles: Roles) -> Dataset:
    dataset = _from_sparse(name, table, roles) if isinstance(table, SparseTable) else _from_table(name, table, roles)
    sample = dataset.sample
    for code in np.flatnonzero(np.bincount(sample.codes) == 1)[:3]:
        line = table.lines[dataset.rows[sample.codes == code][0]]
        dataset.warnings.append(
            f"Class {sample.names[code]!r} has one row, line {line}. Is that a total, units or a typo?"
        )
    dataset.warnings.extend(warn_of_giveaways(sample))
    return dataset


def with_test_set(dataset: Dataset, table: Table | SparseTable, roles: Roles) -> Dataset:
    sample, layout, weights = dataset.sample, dataset.sample.layout, None
    if isinstance(table, SparseTable):
        cells, notation, notes = table.labels, layout.notation, []
    else:
        table, notes = layout.named(table), table.notes
        notation = replace(layout.notation, decimal=roles.decimal) if roles.decimal else layout.notation_of(table)
        if layout.target is None or (position := NameIndex(table.names).get(layout.target)) is None:
            raise UserError(
                f"{table.origin} has no label column {layout.target!r}, so it cannot be scored. "
                "To label its rows, train without dataset.test_path and use `python -m pipeline predict`."
            )
        cells = table.columns[position]
    trained, here = Notation(layout.notation.decimal), Notation(notation.decimal)
    keys = here.keys(cells)
    rows = np.flatnonzero(~np.isin(keys, ["", *map(trained.key, dataset.dropped_classes)]))
    codes = labels.codes_of(cells[rows], here, [trained.key(label) for label in sample.names])
    for row in rows[codes < 0][:1]:
        raise UserError(f"{table.origin} has the label {cells[row]!r} (line {table.lines[row]}), which training lacks.")
    if not len(rows):
        raise UserError(f"{table.origin} has no labels, so it cannot be scored. Use `python -m pipeline predict`.")
    surprises: Counter[str] = Counter()
    if isinstance(table, SparseTable):
        X = layout.encode(table, notation, surprises)[rows]
    else:
        table = table.take(rows)
        X = layout.encode(table, notation, surprises)
        if (column := dataset.roles.get("weights")) and NameIndex(table.names).get(column) is not None:
            weights = _weights(table, table.find(column, "dataset.weights"), notation)
    left_out = f", leaving out {len(keys) - len(rows):,} with no label or a dropped one" * (len(rows) < len(keys))
    return replace(
        dataset,
        test=Sample(X, codes, sample.classes, weights, layout=layout),
        test_rows=rows,
        notes=[*dataset.notes, f"Test set: {len(rows):,} rows{left_out}.", *(f"Test set: {note}" for note in notes)],
        warnings=[*dataset.warnings, *describe_surprises(surprises, table.origin)],
    )


def _from_table(name: str, table: Table, roles: Roles) -> Dataset:
    if len(table.names) < 2:
        raise UserError(f"{table.origin} has only one column. If its cells did not get split, set dataset.separator.")
    named = {key: [table.find(c, f"dataset.{key}") for c in columns] for key, columns in roles.columns().items()}
    special: dict[str, str] = {key: named[key][0] for key in ("groups", "weights", "time") if key in named}
    taken = {*special.values(), *named.get("drop", [])}
    free = [column for column in table.names if column not in taken]
    target = named["target"][0] if "target" in named else (free or table.names)[-1]
    if target in taken:
        raise UserError(
            f"Column {target!r} is the target, so it cannot also be dropped, or be groups, weights or time."
        )
    categorical = named.get("categorical", [])
    candidates = [
        column for column in table.names if column != target and (column in free or column in named.get("keep", []))
    ]
    numeric = [column for column in table.names if column not in [*categorical, *named.get("drop", [])]]
    notation = Notation(roles.decimal or find_decimal(table, numeric), roles.missing)

    subject = f"The target, column {target!r}" + (" (the last)," if "target" not in named else ",")
    labels.check_not_continuous(
        notation.keys(table[target]), subject, declared=target in {*categorical, *table.nominal}
    )
    dataset = _labelled(name, table[target], notation, roles, table.origin)
    table = table.take(dataset.rows)
    layout, left_out = infer_layout(table, candidates, notation, named.get("keep", []), categorical)
    left_out |= dict.fromkeys(named.get("drop", []), "dropped")
    if not layout.features:
        reasons = listing([f"{column} ({reason})" for column, reason in left_out.items()])
        raise UserError(f"No column of {table.origin} is left to learn from: {reasons}. See dataset.keep.")
    sample = replace(
        dataset.sample,
        X=layout.encode(table, notation),
        layout=replace(layout, target=target),
        weights=_weights(table, special["weights"], notation) if "weights" in special else None,
        groups=_groups(table, special["groups"], notation) if "groups" in special else None,
        times=read_times(table, special["time"], notation) if "time" in special else None,
    )
    for column in [*layout.categories, *named.get("groups", [])]:
        dataset.warnings.extend(warn_of_spellings(f"Column {column!r}", table[column], notation))
    notes = [*table.notes, *["Decimal commas."] * (notation.decimal == ","), *dataset.notes]
    return replace(dataset, sample=sample, roles=special, left_out=left_out, notes=notes)


def _from_sparse(name: str, table: SparseTable, roles: Roles) -> Dataset:
    for key in roles.columns().keys() - ({"target"} if roles.target == 0 else set()):
        raise UserError(f"dataset.{key} names a column, but {table.origin} has only a label and numbered features.")
    notation = Notation(missing=roles.missing)
    labels.check_not_continuous(notation.keys(table.labels), f"The label in {table.origin}", declared=False)
    dataset = _labelled(name, table.labels, notation, roles, table.origin)
    first = int(not (table.matrix.indices == 0).any())
    layout = Layout([str(index) for index in range(first, table.matrix.shape[1])], notation=notation, first_index=first)
    X = sparse.csr_matrix(layout.encode(table)[dataset.rows])
    X = X.toarray() if X.nnz > SPARSE_DENSITY * X.shape[0] * X.shape[1] else X
    return replace(dataset, sample=replace(dataset.sample, X=X, layout=layout))


def _labelled(name: str, cells: Cells, notation: Notation, roles: Roles, origin: str) -> Dataset:
    """The rows that have a wanted label, as yet without features."""
    notation = Notation(notation.decimal)  # A marker such as 0 for a missing measurement must not delete class 0.
    classes = labels.find_classes(cells, notation)
    blanks = as_text(cells)[notation.keys(cells) == ""]
    unlabelled, spelled = len(blanks), listing([repr(text) for text in sorted(set(blanks))])
    keys, spellings = list(classes), list(classes.values())
    dropped = {keys[labels.find_label(label, spellings, "dataset.drop_classes")] for label in roles.drop_classes}
    kept = [key for key in keys if key not in dropped]
    codes = labels.codes_of(cells, notation, kept)
    rows = np.flatnonzero(codes >= 0)
    if not len(rows):
        raise UserError(f"No row of {origin} has a label. Name the class column with dataset.target.")
    dropped_classes = [classes[key] for key in keys if key in dropped]
    notes = [f"Left out {_rows(unlabelled)} with no label ({spelled})."] * bool(unlabelled)
    notes += [f"Left out {_rows(len(codes) - len(rows) - unlabelled)} of {listing(dropped_classes)}."] * bool(dropped)
    sample = Sample(np.empty((len(rows), 0)), codes[rows], np.array([classes[key] for key in kept]))
    warnings = list(warn_of_spellings("The target", cells[rows], notation))
    return Dataset(name, sample, rows, dropped_classes=dropped_classes, notes=notes, warnings=warnings)


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _weights(table: Table, name: str, notation: Notation) -> Floats:
    weights = numeric_column(table, table.names.index(name), notation)
    for row in np.flatnonzero(~(weights >= 0))[:1]:
        raise UserError(f"{table.place(row, name)}: a weight must be 0 or more, not {str(table[name][row])!r}.")
    return weights


def _groups(table: Table, name: str, notation: Notation) -> Indices:
    keys = notation.keys(table[name])
    for row in np.flatnonzero(keys == "")[:1]:
        raise UserError(f"{table.place(row, name)} is empty, but dataset.groups needs a group for every row.")
    return np.asarray(pd.factorize(keys)[0], dtype=np.int64)
