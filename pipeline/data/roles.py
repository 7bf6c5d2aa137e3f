"""A role is what a column is for: the target, the groups, the weights, the time or an id.

The other columns go into the matrix, where `Columns` gives each the role of a feature or a confound.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pipeline.data import tags, targets, totals
from pipeline.data.blocks import Named
from pipeline.data.cells import Cells, Notation, as_text, text_of
from pipeline.data.checks import warn_of_merged_numbers
from pipeline.data.columns import reason_against_whole_numbers
from pipeline.data.dataset import Dataset
from pipeline.data.dates import read_times
from pipeline.data.decimals import Decimals
from pipeline.data.names import IDENTIFIER_NAME
from pipeline.data.object_columns import with_unreadable_marked
from pipeline.data.sample import AS_CLASSES, NO_CLASSES, Classes, Numbers, Sample, Target
from pipeline.data.spellings import respelled
from pipeline.data.stems import Stem
from pipeline.data.table import Table, check_numbers, matching
from pipeline.data.targets import check_classes, find_classes, find_label, merged_classes
from pipeline.errors import UserError
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Message, Setting, counted, listing

Column = int | str
SPECIAL = ("groups", "weights", "time", "text", "molecules", "set", "folds", "row_id")
LISTS = ("confounds", "drop", "keep", "categorical", "ignore_case")
MOST_CONFOUNDS = 100
ID_COLUMNS = 50  # Identifiers are looked for among the first so many.


@dataclass(frozen=True)
class Instructions:
    """How the user wants a table to be understood: the `dataset` keys of the same names."""

    target: Column | None = None
    task: Target | None = None  # How the task that was asked for encodes its target.
    groups: Column | None = None
    stem: Stem | None = None
    weights: Column | None = None
    time: Column | None = None
    text: Column | None = None
    molecules: Column | None = None
    blocks: Named = field(default_factory=dict)
    set: Column | None = None
    folds: Column | None = None
    row_id: Column | None = None
    by: Column | None = None  # `report.by`, whose column stays a feature.
    positives: tuple[Any, ...] | None = None  # `dataset.positive`, if it is a list.
    confounds: tuple[Column, ...] = ()
    drop: tuple[Column, ...] = ()
    keep: tuple[Column, ...] = ()
    categorical: tuple[Column, ...] = ()
    drop_classes: tuple[Any, ...] = ()
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    ignore_case: tuple[Column, ...] = ()
    drop_totals: bool | None = None
    decimal: str | None = None

    def columns(self) -> dict[str, tuple[Column, ...]]:
        """The columns that each key names."""
        named = {key: (value,) for key in ("target", *SPECIAL, "by") if (value := getattr(self, key)) is not None}
        return named | {key: getattr(self, key) for key in LISTS if getattr(self, key)}

    def found_in(self, table: Table) -> dict[str, list[str]]:
        """A `*` in a list passes over the columns that another key names."""
        named = self.columns()
        found = {key: [table.find(named[key][0], setting_of(key))] for key in named if key not in LISTS}
        taken = {name for key, (name,) in found.items() if key != "by"} | {table.target}
        for key in (key for key in named if key in LISTS):
            found[key] = []
            for column in named[key]:
                names = table.find_all(column, setting_of(key))
                found[key] += [name for name in names if name not in taken] if matching(column, table.names) else names
            taken |= set(found[key]) if key == "confounds" else set()
        return found


def setting_of(key: str, value: Any = ...) -> Setting:
    return Setting("report.by" if key == "by" else f"dataset.{key}", value)


@dataclass(frozen=True)
class Roles:
    """Which of one table's columns has which role."""

    named: dict[str, list[str]]
    special: dict[str, str]
    target: str
    others: list[str]  # The columns that may become features.
    notation: Notation
    decimals: Decimals

    @classmethod
    def of(cls, table: Table, asked: Instructions, *, has_features: bool = True) -> Self:
        named = asked.found_in(table)
        special: dict[str, str] = {key: named[key][0] for key in SPECIAL if key in named}
        taken, kept = {*special.values(), *named.get("drop", [])}, set(named.get("keep", []))
        free = [column for column in table.names if column not in taken and column not in table.asides]
        target = named["target"][0] if "target" in named else table.target or (free or table.names)[-1]
        if target in taken:
            role = next((Setting(f"dataset.{key}") for key, column in special.items() if column == target), None)
            raise UserError(f"Column {target!r} is the target, so it cannot also be ", role or "dropped", ".")
        kept |= set(_checked_confounds(named, target))
        kept -= {special.get("text"), special.get("molecules")}
        others = [name for name in table.names if name != target and (name not in taken or name in kept)]
        wordy = {*named.get("categorical", []), *table.nominal, *(table.asides.keys() - kept)}
        numeric = [name for name in others if name not in wordy] if has_features else []
        numeric += [special[key] for key in ("weights", "time") if key in special and special[key] not in numeric]
        # Codes such as 1.2 in a column of names say nothing about the measurements.
        codes = [name for name in numeric[:ID_COLUMNS] if name not in kept and IDENTIFIER_NAME.fullmatch(name)]
        decimals = Decimals(asked.decimal, categorical=asked.categorical)
        mark = decimals.mark(table, [name for name in numeric if name not in codes])
        if not decimals.columns and not asked.decimal and target not in wordy:
            mark = Decimals(trained=mark).mark(table, [target])
        notation = Notation(mark, table.markers(asked.missing), asked.not_missing)
        return cls(named, special, target, others, notation, decimals)


def _checked_confounds(named: dict[str, list[str]], target: str) -> list[str]:
    """One may give the groups or the time too."""
    confounds, key = named.get("confounds", []), setting_of("confounds")
    if target in confounds:
        raise UserError(f"Column {target!r} is the target, so it cannot also be in ", key, ".")
    for role, name in itertools.product(("drop", "text", "molecules"), confounds):
        if name in named.get(role, ()):
            raise UserError(f"Column {name!r} is in both ", key, " and ", setting_of(role), ". Choose one.")
    if len(set(confounds)) > MOST_CONFOUNDS:
        raise UserError(key, f" names {len(set(confounds)):,} columns, and the limit is {MOST_CONFOUNDS}.")
    return confounds


def label_table(name: str, table: Table, asked: Instructions, roles: Roles) -> Dataset:
    """The rows that have a wanted label, with their groups, weights and times, as yet without features."""
    special, notation = dict(roles.special), roles.notation
    if "by" in roles.named:
        special["by"] = roles.named["by"][0]
    if special.get("by") == roles.target:
        raise UserError(tags.BY, f" names the target, {roles.target!r}. Name a column such as a site or the sex.")
    table = respelled(table, roles.named.get("ignore_case", []))
    examples, summed = totals.examples_among(table, asked.drop_totals)
    examples, flawed = with_unreadable_marked(table, special.get("molecules")).sound(examples)
    dataset = without_totals(_label_rows(name, table.take(examples), asked, roles), examples, summed, flawed)
    notes, warnings = list(table.notes), list(dataset.warnings)
    table = table.take(dataset.rows)
    found = tags.read_tags(table, special, notation, asked.stem)
    if "groups" in special and asked.stem is None:
        _filled_keys(table, special["groups"], notation, "groups")
    sample = replace(
        dataset.sample,
        weights=read_weights(table, special.get("weights"), notation),
        groups=tags.group_numbers(found[tags.GROUP]) if "groups" in special else None,
        times=read_times(table, special["time"], notation) if "time" in special else None,
        tags=found,
    )
    if "folds" in special:
        _filled_keys(table, special["folds"], notation.for_labels, "folds")
    if table.weights is not None:
        notes.append("The file's own row weights are " + ("not used." if "weights" in special else "used."))
    if notation.decimal == ",":
        notes.append("Decimal commas.")
    notes += dataset.notes
    return replace(dataset, sample=sample, roles=special, notes=notes, warnings=warnings, table=table, stem=asked.stem)


def without_totals(dataset: Dataset, examples: Indices, summed: list[str], flawed: Sequence[str] = ()) -> Dataset:
    """`dataset` was made of the rows `examples`. `summed` and `flawed` describe the others."""
    return replace(
        dataset,
        rows=examples[dataset.rows],
        notes=[*(f"Left out {phrase}." for phrase in (*summed, *flawed)), *dataset.notes],
        exclusions=[*summed, *flawed, *dataset.exclusions],
        has_totals=bool(summed),
    )


def _label_rows(name: str, table: Table, asked: Instructions, roles: Roles) -> Dataset:
    target = roles.target
    keys = table.keys(target, roles.notation.for_labels)
    subject = f"The target, column {target!r}" + ("," if "target" in roles.named or table.target else " (the last),")
    declared = target in roles.named.get("categorical", []) or target in table.nominal
    found = asked.task or (Numbers() if not declared and targets.holds_measurements(keys) else Classes())
    dataset = ROW_READERS[found.kind](name, table, asked, roles, subject)
    return replace(dataset, sample=replace(dataset.sample, target=found))


def _labelled_rows(name: str, table: Table, asked: Instructions, roles: Roles, subject: str) -> Dataset:
    target = roles.target
    keys = table.keys(target, roles.notation.for_labels)
    declared = target in roles.named.get("categorical", []) or target in table.nominal or asked.task is not None
    check_classes(keys, subject, declared=declared)
    dataset = _classed_rows(name, table, asked, keys, table[target])
    hints = [] if declared else targets.hint_of_regression(dataset.sample.names)
    if asked.positives is not None:
        return _in_two_classes(dataset, asked.positives)
    return replace(dataset, notes=[*dataset.notes, *hints])


def _in_two_classes(dataset: Dataset, positives: tuple[Any, ...]) -> Dataset:
    sample = dataset.sample
    merged, positive = merged_classes(positives, sample.names)
    if merged:
        classes = sorted(set(merged.values()), key=positive.__eq__)
        codes = np.array([classes.index(merged[label]) for label in sample.names])
        sample = replace(sample, y=codes[sample.y], classes=np.array(classes))
    return replace(dataset, sample=sample, positive=positive, merged=merged)


def _measured_rows(name: str, table: Table, asked: Instructions, roles: Roles, subject: str) -> Dataset:
    target, is_guess = roles.target, "target" not in roles.named and not table.target
    if target in roles.named.get("categorical", []):
        raise Numbers().unsuited(Setting("dataset.categorical", [target]))
    if asked.drop_classes:
        raise Numbers().unsuited(Setting("dataset.drop_classes"))
    if asked.positives is not None:
        raise Numbers().unsuited(Setting("dataset.positive"))
    notation = replace(roles.notation, decimal=roles.decimals.mark(table, [target]))
    values, unit = targets.read_measurements(table, target, notation)
    rows, naming = (
        np.flatnonzero(~np.isnan(values)),
        Message("Name the column to predict with ", Setting("dataset.target"), "."),
    )
    if not len(rows):
        raise UserError(f"{subject} has no number in {table.origin}. ", naming)
    if is_guess and asked.task is None and (reason := reason_against_whole_numbers(table, target, values[rows])):
        raise UserError(f"{subject} looks like {reason}. ", naming)
    blanks = Counter(as_text(table[target][np.isnan(values)]))
    exclusions = [_lacking("target", blanks)] if blanks else []
    notes: list[str] = [f"Left out {exclusion}." for exclusion in exclusions]
    if is_guess:
        notes.append(Message("The last column is the target, unless ", Setting("dataset.target"), " names another."))
    if asked.task is None and not (values[rows] % 1).any():
        notes.append(Message("The target is whole numbers. If they are codes of classes, add ", AS_CLASSES, "."))
    sample = Sample(np.empty((len(rows), 0)), values[rows] + 0.0, NO_CLASSES, target=Numbers())
    return Dataset(name, sample, rows, notes=notes, exclusions=exclusions, unit=unit)


ROW_READERS = {Classes.kind: _labelled_rows, Numbers.kind: _measured_rows}


def _lacking(noun: str, blanks: Counter[str]) -> str:
    markers = f" ({listing(sorted(map(repr, blanks)))})" if any(blanks) else ""
    return f"{counted(blanks.total(), 'row')} with no {noun}{markers}"


def _classed_rows(name: str, table: Table, asked: Instructions, keys: Cells, cells: Cells) -> Dataset:
    classes = find_classes(cells, keys)
    spellings = list(classes.values())
    dropping = Setting("dataset.drop_classes")
    dropped = {spellings[find_label(label, spellings, dropping)] for label in asked.drop_classes}
    kept = [key for key in classes if classes[key] not in dropped]
    codes = np.asarray(pd.Index(kept, dtype=object).get_indexer(keys), dtype=np.int64)
    rows = np.flatnonzero(codes >= 0)
    if not len(rows):
        raise UserError(
            f"No row of {table.origin} has a label. Name the class column with ", Setting("dataset.target"), "."
        )
    sample = Sample(np.empty((len(rows), 0)), codes[rows], np.array([classes[key] for key in kept]))
    blanks, dropped_classes = Counter(as_text(cells[keys == ""])), [label for label in spellings if label in dropped]
    exclusions, warnings = [], list(warn_of_merged_numbers("The target", cells[rows], keys[rows]))
    if blanks:
        exclusions.append(_lacking("label", blanks))
    if dropped:
        others = len(codes) - len(rows) - blanks.total()
        exclusions.append(f"{counted(others, 'row')} of {listing(dropped_classes)}")
    notes = [f"Left out {exclusion}." for exclusion in exclusions]
    dataset = Dataset(name, sample, rows, notes=notes, warnings=warnings, exclusions=exclusions)
    return replace(dataset, dropped_classes=dropped_classes, blank_labels=blanks)


def read_weights(table: Table, name: str | None, notation: Notation) -> Floats | None:
    """From that column, or else those that the file itself gives its rows, if any."""
    if name is None:
        return table.weights
    weights, words = notation.of(name).numbers(table[name])
    check_numbers(table, name, weights, words)
    if not (weights >= 0).all():
        row = int((weights >= 0).argmin())
        place, word = table.place(row, name), text_of(table[name][row])
        if notation.for_labels.numbers(table[name])[0][row] >= 0:
            raise UserError(f"{place} needs a weight, but ", Setting("dataset.missing"), f" marks {word!r} as missing.")
        raise UserError(f"{place}: a weight must be 0 or more, not {word!r}.")
    return weights


def _filled_keys(table: Table, name: str, notation: Notation, role: str) -> Cells:
    keys, noun = table.keys(name, notation), role.removesuffix("s")
    if (keys == "").any():
        row = int((keys == "").argmax())
        problem = Message(
            f"{table.place(row, name)} is empty, but ", setting_of(role), f" needs a {noun} for every row."
        )
        problem += f" It is empty in {counted(int((keys == '').sum()), 'row')}: fill in the {noun}, or delete the row."
        word = text_of(table[name][row])
        if word and word not in notation.of(name).missing:
            not_missing = Setting("dataset.not_missing", [*notation.not_missing, word])
            problem += Message(f" If {word!r} is a {noun}, add ", not_missing, ".")
        raise UserError(problem)
    return keys
