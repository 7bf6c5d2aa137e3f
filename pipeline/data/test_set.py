"""Labelled rows that are read as new rows are, and scored once: a second file, or a part of the first."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.data import tags, totals
from pipeline.data.cells import Notation, text_of
from pipeline.data.dataset import Dataset
from pipeline.data.encoding import encode_table
from pipeline.data.given_columns import columns_except
from pipeline.data.kinds import KINDS, vector_files
from pipeline.data.kinds.batch import Batch, Remarks
from pipeline.data.layout import Layout
from pipeline.data.object_columns import with_unreadable_marked
from pipeline.data.readers import ReadOptions, only_tables
from pipeline.data.roles import Instructions, read_weights, without_totals
from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.data.spellings import are_one_word, folded
from pipeline.data.table import NameIndex, SparseTable, Table
from pipeline.data.targets import find_classes, read_measurements
from pipeline.errors import UserError, suggestion
from pipeline.objects import VECTORS, Objects
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Message, Setting, listing

DROPPED, UNKNOWN = -2, -1
ROLES = ("weights", "groups", "by", "row_id")  # Those that test rows can have too.
TEST_WHERE = Setting("dataset.test_where")
MARKS_TEST_ROWS = "marks the test rows"


def with_test_set(
    dataset: Dataset, path: Path, options: ReadOptions, decimal: str | None, drop_totals: bool | None = True
) -> Dataset:
    """`dataset` says how the rows are encoded, and which columns have a role."""
    sample, layout = dataset.sample, dataset.sample.layout
    remarks = Remarks.on(layout, decimal)
    shared = tuple(column for column in (layout.target, *map(dataset.roles.get, ROLES)) if column)
    options = replace(
        options,
        expected=layout.header,
        for_model=True,
        shared=shared,
        whole=True,
        target=layout.target,
        regression=isinstance(sample.target, Numbers),
    )
    if layout.kind == VECTORS:
        batch = vector_files.read_unencoded(layout, path, options, remarks)
    else:
        (batch,) = KINDS[layout.kind].read_new(layout, path, options, remarks)
    examples, summed = totals.examples_among(batch.table, drop_totals and isinstance(batch.X, Table))
    if summed:
        table = batch.table.take(examples)
        batch, dataset = batch._replace(X=table, table=table, rows=examples), replace(dataset, has_totals=True)
        remarks.notes[f"Left out {summed[0]}."] = None
    return with_test_rows(dataset, batch, remarks, batch.table.origin)


def parse_conditions(conditions: Sequence[object]) -> list[tuple[str, str]]:
    pairs = [str(condition).partition("=") for condition in conditions]
    if not all(column.strip() and value.strip() for column, _, value in pairs):
        raise UserError(TEST_WHERE, " takes a column and a value, as in ", replace(TEST_WHERE, value="site=B"), ".")
    return [(column.strip(), value.strip()) for column, _, value in pairs]


def load_divided(
    name: str, path: Path, options: ReadOptions, asked: Instructions, conditions: Sequence[tuple[str, str]]
) -> Dataset:
    """The rows that meet any condition are the test set. Nothing about the columns is decided from them."""
    table = only_tables(vector_files.read(path, options))
    examples, summed = totals.examples_among(table, asked.drop_totals)  # They sum up both parts.
    table, asked = table.take(examples), replace(asked, drop_totals=False)
    is_test, notation = np.zeros(len(table), dtype=bool), Notation(".", table.markers(asked.missing), asked.not_missing)
    for wanted, value in conditions:
        column = table.find(wanted, TEST_WHERE)
        keys = table.keys(column, notation)
        spellings = find_classes(table[column], keys)
        if not (found := [key for key, text in spellings.items() if value == text or notation.key(value) == key]):
            known = f"{suggestion(value, spellings.values())} It has {listing(list(spellings.values()))}."
            raise UserError(TEST_WHERE, f": no row has {value!r} in column {column!r}.{known}")
        is_test |= keys == found[0]
        table = replace(table, asides=table.asides | {column: MARKS_TEST_ROWS})
    if is_test.all():
        raise UserError(TEST_WHERE, " leaves no row to train on.")
    training, test = np.flatnonzero(~is_test), np.flatnonzero(is_test)
    dataset = vector_files.interpret(name, table.take(training), options, asked)
    layout = dataset.sample.layout
    if table.asides.get(str(layout.target)) == MARKS_TEST_ROWS:
        raise UserError(TEST_WHERE, f" names the target, {layout.target!r}. Name a column such as a site or a year.")
    remarks = Remarks.on(layout, asked.decimal)
    batch = vector_files.unencoded(layout, replace(table.take(test), notes=[]), remarks)
    dataset = without_totals(dataset, examples[training], summed)
    return with_test_rows(dataset, batch._replace(rows=examples[test]), remarks, "the test set")


def with_test_rows(dataset: Dataset, batch: Batch, remarks: Remarks, origin: str) -> Dataset:
    sample, layout, table = dataset.sample, dataset.sample.layout, batch.table
    y, rows = TARGET_READERS[sample.target.kind](dataset, batch, _target_column(layout, table), remarks)
    name = NameIndex(table.names).get(layout.molecules[0]) if layout.molecules else None
    unlabelled = len(y) - len(rows)
    rows, flawed = with_unreadable_marked(table, None if name is None else table.names[name]).sound(rows)
    remarks.notes.update(dict.fromkeys(f"Left out {phrase}." for phrase in flawed))
    if not len(rows):
        raise UserError(f"{table.origin} has no labels, so it cannot be scored. Use `python -m pipeline predict`.")
    index, labelled = NameIndex(table.names), table.take(rows)
    places = {role: index.get(dataset.roles[role]) for role in ROLES if role in dataset.roles}
    columns = {role: table.names[place] for role, place in places.items() if place is not None}
    weights = read_weights(labelled, columns.get("weights"), batch.notation)
    if weights is not None and not weights.any():
        raise UserError(f"Every labelled row of {origin} has weight zero, so it cannot be scored.")
    if isinstance(batch.X, Table):  # Only now, so that a note below the table need not be numbers.
        X = encode_table(layout, batch.X.take(rows), batch.notation, remarks.surprises)
    elif isinstance(batch.X, SparseTable):
        X = encode_table(layout, batch.X, batch.notation, remarks.surprises)[rows]
    else:
        X = batch.X[rows]
        if isinstance(sample.X, Objects):
            sample.X.check_comparable(X)
            remarks.surprises.update(sample.X.count_foreign(X))
    found = tags.read_tags(labelled, columns, batch.notation, dataset.stem)
    groups = None
    if (names := found.get(tags.GROUP)) is not None:  # Only `dataset.stem` says what a row without an id is.
        groups = tags.group_numbers(names) if dataset.stem else pd.factorize(names)[0].astype(np.int64)
    test = Sample(X, y[rows], sample.classes, weights, groups, layout=layout, tags=found, target=sample.target)
    summary = f"{len(rows):,} rows"
    if unlabelled:
        summary += f", leaving out {unlabelled:,} with no label{' or a dropped one' * bool(dataset.dropped_classes)}"
    warnings = [*dataset.warnings, *remarks.surprises.sentences(origin)]
    if "weights" in places and weights is None:
        remarks.notes[f"It lacks the column {dataset.roles['weights']!r}, so its rows have equal weight."] = None
    if "groups" in places and groups is None:
        warnings.append(
            f"The column of groups, {dataset.roles['groups']!r}, is not in {origin}, so its interval takes the rows to "
            "be independent. If several belong to one group, it is too narrow."
        )
    return replace(
        dataset,
        test=test,
        test_table=columns_except(labelled, set(layout.features) - set(layout.categories)),
        unlabelled_test_rows=unlabelled,
        test_rows=rows if batch.rows is None else batch.rows[rows],
        notes=[*dataset.notes, *(Message("Test set: ", note) for note in [f"{summary}.", *remarks.notes])],
        warnings=warnings,
    )


def _target_column(layout: Layout, table: Table) -> str:
    position = NameIndex(table.names).get(layout.target or table.target or "")
    if position is None:
        raise UserError(
            f"{table.origin} has no label column {layout.target!r}, so it cannot be scored. "
            "To label its rows, use `python -m pipeline predict` on a finished run."
        )
    return table.names[position]


def _measurements(dataset: Dataset, batch: Batch, column: str, remarks: Remarks) -> tuple[Floats, Indices]:
    notation = replace(
        batch.notation.of(dataset.sample.layout.target), decimal=remarks.decimals.mark(batch.table, [column])
    )
    values, unit = read_measurements(batch.table, column, notation, dataset.unit)
    if unit != dataset.unit:
        raise UserError(f"{batch.table.origin} gives the target in {unit}, but the training file names no unit.")
    return values, np.flatnonzero(~np.isnan(values))


def _label_codes(dataset: Dataset, batch: Batch, column: str, remarks: Remarks) -> tuple[Indices, Indices]:
    layout, table = dataset.sample.layout, batch.table
    spelled = {label: code for code, label in enumerate(dataset.sample.names)}
    spelled |= {label: spelled[name] for label, name in layout.merged.items()}
    spelled |= dict.fromkeys(dataset.dropped_classes, DROPPED)
    known = {layout.notation.for_labels.key(label): code for label, code in spelled.items()} | {"": DROPPED} | spelled
    codes = batch.notation.for_labels.codes(table[column], known)
    unknown, alike = np.flatnonzero(codes == UNKNOWN), {folded(label): label for label in spelled}
    for row, key in zip(unknown.tolist(), batch.notation.of(layout.target).keys(table[column][unknown]), strict=True):
        if not key:  # One of the user's markers, which no training row had.
            codes[row] = DROPPED
        elif (twin := alike.get(folded(key))) and are_one_word([twin, key]):
            codes[row] = spelled[twin]
    if (codes == UNKNOWN).any():
        row = int((codes == UNKNOWN).argmax())
        label, place = text_of(table[column][row]), f"{table.line_word} {table.lines[row]}"
        raise UserError(f"{table.origin} has the label {label!r} ({place}), which training lacks.")
    return codes, np.flatnonzero(codes >= 0)


# Each gives the `y` of all rows, and those of them that have a wanted target.
TARGET_READERS = {Classes.kind: _label_codes, Numbers.kind: _measurements}
