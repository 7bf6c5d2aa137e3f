"""Which column of a table is the label, the group, the weight or the time, and the rows that these leave."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pipeline.data import labels
from pipeline.data.cells import Notation, as_text, find_decimal, read_times
from pipeline.data.checks import warn_of_spellings
from pipeline.data.dataset import Dataset
from pipeline.data.layout import numeric_column
from pipeline.data.sample import Sample
from pipeline.data.table import Cells, Table
from pipeline.errors import UserError
from pipeline.phrases import counted, listing
from solvers.compilation import Floats, Indices

Column = int | str
SPECIAL = ("groups", "weights", "time", "text", "set")


@dataclass(frozen=True)
class Roles:
    """The `dataset` keys of the same names."""

    target: Column | None = None
    groups: Column | None = None
    weights: Column | None = None
    time: Column | None = None
    text: Column | None = None
    set: Column | None = None
    drop: tuple[Column, ...] = ()
    keep: tuple[Column, ...] = ()
    categorical: tuple[Column, ...] = ()
    drop_classes: tuple[Any, ...] = ()
    missing: tuple[str, ...] = ()
    decimal: str | None = None

    def columns(self) -> dict[str, tuple[Column, ...]]:
        """The columns that each key names."""
        named = {key: (value,) for key in ("target", *SPECIAL) if (value := getattr(self, key)) is not None}
        return named | {key: getattr(self, key) for key in ("drop", "keep", "categorical") if getattr(self, key)}

    def found_in(self, table: Table) -> dict[str, list[str]]:
        return {key: [table.find(c, f"dataset.{key}") for c in columns] for key, columns in self.columns().items()}


@dataclass(frozen=True)
class Cast:
    """The roles, filled with one table's columns."""

    named: dict[str, list[str]]
    special: dict[str, str]
    target: str
    others: list[str]  # The columns that may become features.
    notation: Notation

    @classmethod
    def of(cls, table: Table, roles: Roles, *, has_features: bool = True) -> Self:
        named = roles.found_in(table)
        special: dict[str, str] = {key: named[key][0] for key in SPECIAL if key in named}
        taken = {*special.values(), *named.get("drop", [])}
        free = [column for column in table.names if column not in taken]
        target = named["target"][0] if "target" in named else (free or table.names)[-1]
        if target in taken:
            role = next((f"dataset.{key}" for key, column in special.items() if column == target), "dropped")
            raise UserError(f"Column {target!r} is the target, so it cannot also be {role}.")
        others = [name for name in table.names if name != target and (name in free or name in named.get("keep", []))]
        wordy = {*(name for key in ("categorical", "drop", "text", "set") for name in named.get(key, []))}
        numeric = [name for name in table.names if name not in wordy and (has_features or name not in others)]
        return cls(
            named, special, target, others, Notation(roles.decimal or find_decimal(table, numeric), roles.missing)
        )


def label_table(name: str, table: Table, roles: Roles, cast: Cast) -> Dataset:
    """The rows that have a wanted label, with their groups, weights and times, as yet without features."""
    target, special, notation = cast.target, cast.special, cast.notation
    subject = f"The target, column {target!r}" + (" (the last)," if "target" not in cast.named else ",")
    declared = target in {*cast.named.get("categorical", []), *table.nominal}
    labels.check_not_continuous(notation.keys(table[target]), subject, declared=declared)
    dataset = label_rows(name, table[target], table.lines, notation, roles, table.origin)
    table = table.take(dataset.rows)
    sample = replace(
        dataset.sample,
        weights=read_weights(table, special["weights"], notation) if "weights" in special else None,
        groups=_groups(table, special["groups"], notation) if "groups" in special else None,
        times=read_times(table, special["time"], notation) if "time" in special else None,
    )
    for column in cast.named.get("groups", []):
        dataset.warnings.extend(warn_of_spellings(f"Column {column!r}", table[column], notation))
    notes = [*table.notes, *["Decimal commas."] * (notation.decimal == ","), *dataset.notes]
    return replace(dataset, sample=sample, roles=special, notes=notes)


def label_rows(name: str, cells: Cells, lines: Indices, notation: Notation, roles: Roles, origin: str) -> Dataset:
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
    notes = [f"Left out {counted(unlabelled, 'row')} with no label ({spelled})."] * bool(unlabelled)
    if dropped:
        notes.append(f"Left out {counted(len(codes) - len(rows) - unlabelled, 'row')} of {listing(dropped_classes)}.")
    sample = Sample(np.empty((len(rows), 0)), codes[rows], np.array([classes[key] for key in kept]))
    warnings = list(warn_of_spellings("The target", cells[rows], notation))
    for code in np.flatnonzero(np.bincount(sample.codes) == 1)[:3]:
        line = lines[codes == code][0]
        warnings.append(f"Class {sample.names[code]!r} has one row, line {line}. Is that a total, units or a typo?")
    return Dataset(name, sample, rows, dropped_classes=dropped_classes, notes=notes, warnings=warnings)


def read_weights(table: Table, name: str, notation: Notation) -> Floats:
    weights = numeric_column(table, table.names.index(name), notation)
    for row in np.flatnonzero(~(weights >= 0))[:1]:
        raise UserError(f"{table.place(row, name)}: a weight must be 0 or more, not {str(table[name][row])!r}.")
    return weights


def _groups(table: Table, name: str, notation: Notation) -> Indices:
    keys = notation.keys(table[name])
    for row in np.flatnonzero(keys == "")[:1]:
        raise UserError(f"{table.place(row, name)} is empty, but dataset.groups needs a group for every row.")
    return np.asarray(pd.factorize(keys)[0], dtype=np.int64)
