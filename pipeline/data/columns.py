"""Decides what each column is: numbers, categories, or something to leave out. It never looks at the labels."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline.data import units
from pipeline.data.cells import (
    BEYOND_LIMIT,
    Cells,
    Mask,
    Notation,
    are_addresses,
    as_text,
    is_filled,
    is_number,
    text_of,
)
from pipeline.data.checks import BY_DROPPING
from pipeline.data.dates import SMALLEST_PACKED, is_date, packed_formats, tells_time
from pipeline.data.decimals import CONVERT, Decimals, QuotedCell, conflict
from pipeline.data.layout import Layout
from pipeline.data.limits import MAX_CATEGORIES, MAX_CELLS, check_limit
from pipeline.data.molecules import look_like_smiles
from pipeline.data.names import IDENTIFIER_NAME, is_id
from pipeline.data.questions import Reading, ask
from pipeline.data.table import Table, check_numbers
from pipeline.errors import UserError
from pipeline.support.arrays import Floats
from pipeline.support.messages import Either, Message, Setting, series

NUMERIC, CATEGORICAL, DATES, IDENTIFIERS = "numeric", "categorical", "dates", "identifiers"
EMPTY, FREE_TEXT, SMILES = "empty", "free text", "SMILES"
WITHOUT_TARGET, IN_OTHER_ROWS = "filled only in rows without a target", "filled only in rows that are left out"
FEW, FEW_LEVELS = 10, 6
BARCODE_DIGITS = 12
DATE_NAME = re.compile(r"(?i)(.*[\s_.-])?date([\s_.-].*)?")  # A spreadsheet's dates are days since 1900.
ROW_NUMBER_NAME = re.compile(r"(?i)index|idx|no\.?|nr\.?|#|row.?(names?|number)?")
# $5, 5 kg, <5, (5) and 5- are numbers that need cleaning, not categories. 1.2.3 is a code.
DECORATED_NUMBER = re.compile(r"(?i)(?!.*\.\d\d?\.)(\W{0,4}|[a-z]{3} )\d([\d., ]*\d)?( ?[a-zµ°/]{1,5}[²³]?| ?\W{1,3})?")
OPEN_ENDED = re.compile(r"(?i)(\d+ ?)?(or |and |-)?more\b.*|\d+ ?(\+|plus).*")


@dataclass(frozen=True)
class Choices:
    """What the user has settled."""

    keep: Collection[str] = ()
    categorical: Sequence[str] = ()
    drop: Sequence[str] = ()


@dataclass
class Features:
    """The columns of one table, as they are judged one after another."""

    table: Table
    notation: Notation
    decimals: Decimals
    choices: Choices
    left_out: dict[str, str] = field(default_factory=dict)  # Each with the reason.
    notes: list[str] = field(default_factory=list)
    _categories: dict[str, list[str]] = field(default_factory=dict)
    _units: dict[str, str] = field(default_factory=dict)
    _strays: set[str] = field(default_factory=set)  # The words among numbers that were asked about.

    def encode(self, names: Sequence[str]) -> tuple[Floats, Layout]:
        """Those of `names` that are features."""
        table = self.table
        values, words = table.numbers(names, self.notation)
        declared = {*self.choices.categorical, *table.nominal, *table.asides}
        plain = _plainly_numeric(names, values, words).tolist()
        for at in [at for at, name in enumerate(names) if not plain[at] or name in declared]:
            name = names[at]
            keys = table.keys(name, self.notation)
            kind = CATEGORICAL if name in self.choices.categorical else self._kind(name, keys, values[at], words[at])
            if kind == CATEGORICAL:
                values[at] = self._codes(name, keys)
                self._note_spellings(name, keys)
            elif kind != NUMERIC:
                self.left_out[name] = kind
        used = [at for at, name in enumerate(names) if name not in self.left_out]
        width = len(used) + sum(map(len, self._categories.values()))
        remedy = Message("Leave columns out ", BY_DROPPING, ".")
        check_limit(table.origin, len(table) * width, MAX_CELLS, "cells once encoded", remedy)
        features = [names[at] for at in used]
        layout = Layout(
            features,
            self._categories,
            self.notation,
            table.names,
            has_header=table.has_header,
            units=self._units,
            thousands=self.decimals.grouped_columns(self.notation.decimal),
        )
        return np.ascontiguousarray((values[used] if self.left_out else values).T), layout

    def _note_spellings(self, name: str, keys: Cells) -> None:
        """Spellings of one number are one category, although as codes 1.1 and 1.10 might differ."""
        written = defaultdict(list)
        for text, key in dict(zip(as_text(self.table[name]), keys, strict=True)).items():
            written[key].append(repr(text))
        if twins := next((texts for key, texts in written.items() if key and len(texts) > 1), None):
            self.notes.append(f"In column {name!r}, {series(sorted(twins[:3]))} are one category.")

    def _codes(self, name: str, keys: Cells) -> Floats:
        categories = self._categories[name] = sorted(set(keys))
        remedy = Message("Merge some, or leave the column out ", BY_DROPPING, ".")
        remedy += Either(Message(" If they name subjects, add ", Setting("dataset.groups", name), "."), "")
        check_limit(f"Column {name!r}", len(categories), MAX_CATEGORIES, "categories", remedy)
        codes = {key: code for code, key in enumerate(categories)}
        return np.array([codes[key] for key in keys], dtype=float)

    def _kind(self, name: str, keys: Cells, values: Floats, is_word: Mask) -> str:
        """NUMERIC, CATEGORICAL, or the reason to leave the column out. A unit is taken off `values`, in place."""
        table, cells = self.table, self.table[name]
        kept = name in self.choices.keep
        if not any(keys):
            return EMPTY
        if name in table.asides and not kept:
            return table.asides[name]
        numbers = values[~np.isnan(values)]
        if len(numbers) and not is_word.any() and name not in table.nominal:
            reason = None if kept else reason_against_whole_numbers(table, name, numbers)
            if reason is None:
                check_numbers(table, name, values, is_word)
            return reason or NUMERIC
        if not kept and IDENTIFIER_NAME.fullmatch(name):
            return IDENTIFIERS
        if name in table.nominal:
            too_many = len(set(cells)) > max(MAX_CATEGORIES, len(cells) / 2)
            return IDENTIFIERS if too_many and not kept else CATEGORICAL
        words = Counter(cells[is_word])
        if words and are_addresses(set(cells[keys != ""])):
            return CATEGORICAL if kept else IDENTIFIERS
        if 2 * sum(count for word, count in words.items() if is_date(word)) > words.total() + len(numbers):
            if kept:
                raise UserError(
                    f"Column {name!r} holds dates, which cannot be a feature. Derive numbers, such as an age."
                )
            return DATES
        unit = units.main_unit(words)
        if unit is not None and words.total() > np.count_nonzero(numbers):
            return self._kind_with_unit(name, keys, unit, values)
        return self._kind_of_mixture(name, cells, values, is_word, kept)

    def _kind_with_unit(self, name: str, keys: Cells, unit: str, values: Floats) -> str:
        table, cells = self.table, units.without_unit(self.table[name], unit)
        bare = np.nan_to_num(values) != 0  # Zero is the same in any unit.
        values[:], is_word = self.notation.of(name).numbers(cells)
        others = [row for row in np.flatnonzero(is_word | bare).tolist() if bare[row] or units.quantity(cells[row])]
        # An arm called placebo or none, beside a few doses, is no stray word and no missing value.
        named = is_word | np.array([text.casefold() == "none" for text in as_text(cells)])
        mixes_known_units = bool(others) and units.is_known(unit)
        if named.any() and _are_few_levels(keys) and not mixes_known_units:
            self._note_lost_order(name, int(named.argmax()))
            return CATEGORICAL
        if others:
            raise self._other_unit(name, cells, others[0])
        if is_word.any():
            return self._kind_of_mixture(name, cells, values, is_word, kept=True)
        check_numbers(table, name, values, is_word)
        self._units[name] = unit
        return NUMERIC

    def _kind_of_mixture(self, name: str, cells: Cells, values: Floats, is_word: Mask, kept: bool) -> str:
        words, numbers = Counter(as_text(cells[is_word])), values[~np.isnan(values)]
        if 2 * sum(map(is_number, words)) > len(words):
            raise self._other_mark(name, next(int(r) for r in np.flatnonzero(is_word) if is_number(text_of(cells[r]))))
        filled, distinct = words.total() + len(numbers), len(words) + len(np.unique(numbers))
        strays = _are_strays(words, numbers)
        names = distinct > max(2 * FEW, filled / 2) or distinct == len(cells) > 4
        # Such as 1960Q1. Where they repeat they are categories, as they are in stored models.
        if (names or strays) and not kept and 10 * sum(map(tells_time, words)) > 9 * distinct:
            return DATES
        if strays:
            return self._ask_about_strays(name, is_word)
        if (names or (distinct > MAX_CATEGORIES and is_id(name))) and not kept:
            if look_like_smiles(list(words)):
                return SMILES
            return FREE_TEXT if np.mean([word.count(" ") for word in words]) >= 2 else IDENTIFIERS
        if len(numbers) > words.total():
            if not names and not (any(map(OPEN_ENDED.fullmatch, words)) and (numbers % 1 == 0).all()):
                return self._ask_about_strays(name, is_word)
            self._note_lost_order(name, int(is_word.argmax()))
        return CATEGORICAL

    def _note_lost_order(self, name: str, row: int) -> None:
        table = self.table
        self.notes.append(
            f"Column {name!r} is mostly numbers, but {text_of(table[name][row])!r} in {table.line_word} "
            f"{table.lines[row]} makes it categories, which have no order. To keep the order, write numbers."
        )

    def _other_unit(self, name: str, without_unit: Cells, row: int) -> UserError:
        table, cells = self.table, self.table[name]
        usual = int(np.argmax(without_unit != cells))
        return UserError(
            f"{table.place(row, name)}: {text_of(cells[row])!r} is not in the unit of {cells[usual]!r} in "
            f"{table.line_word} {table.lines[usual]}. Write the column in one unit; or ",
            self._ways_to_settle(name),
            ".",
        )

    def _other_mark(self, name: str, row: int) -> UserError:
        table, mark = self.table, self.notation.decimal
        cell = QuotedCell(table.origin, table.cell_name(row, name), table[name][row])
        for column in [name, *table.names]:
            for at, text in enumerate(table[column]):
                if isinstance(text, str) and mark in text and self.notation.number(text) is not None:
                    return conflict(cell, QuotedCell(table.origin, table.cell_name(at, column), text))
        remedy = Either(Message("Check ", Setting("dataset.decimal")), CONVERT.capitalize())
        return UserError(f"{cell} does not have the decimal mark {mark!r} that it is read with. ", remedy, ".")

    def _ask_about_strays(self, name: str, is_word: Mask) -> str:
        """Until there is an answer, the column is numbers with gaps."""
        row, count, cells = int(is_word.argmax()), int(is_word.sum()), self.table[name]
        evidence = f"{self.table.place(row, name)}: {text_of(cells[row])!r} stands in a column of numbers"
        if count > 1:
            evidence += f", and {count - 1:,} more cells are not numbers"
        words = list(dict.fromkeys(as_text(cells[is_word])))
        if self._strays.issuperset(words) or len(self._strays) > FEW:  # A wide table may have them in every column.
            return NUMERIC
        self._strays.update(words)
        readings: list[Reading] = [("that is a mistake", "correct it")]
        if len(words) <= FEW and is_filled(cells[~is_word]).any():
            missing = Message("add ", Setting("dataset.missing", [*self.notation.missing, *words]))
            readings.append(('it means "no value"', Either(missing, "make it NaN")))
        ask(f"{evidence}.", *readings, ("these are no measurements", self._ways_to_settle(name)))
        return NUMERIC

    def _ways_to_settle(self, name: str) -> Either:
        categorical = Setting("dataset.categorical", [*self.choices.categorical, name])
        drop = Setting("dataset.drop", [*self.choices.drop, name])
        return Either(
            Message("settle the column with ", categorical, " or ", drop), "give the column the dtype 'category'"
        )


def with_empty_explained(left_out: dict[str, str], table: Table, target: str, notation: Notation) -> dict[str, str]:
    """`table` also has the rows that were left out, such as the baseline visits in an export of events."""
    reasons = dict(left_out)
    for name in [name for name, reason in left_out.items() if reason == EMPTY]:
        if (filled := table.keys(name, notation) != "").any():
            reasons[name] = IN_OTHER_ROWS if any(table.keys(target, notation)[filled]) else WITHOUT_TARGET
    return reasons


def _plainly_numeric(names: Sequence[str], values: Floats, words: Mask) -> Mask:
    """For all columns at once: those that are beyond doubt numeric features."""
    if not values.size:
        return np.zeros(len(names), dtype=bool)
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    sound = np.isfinite(low) & np.isfinite(high) & ~words.any(axis=1)
    whole = np.flatnonzero(sound & (low == np.floor(low)) & (high == np.floor(high)))
    rising = (values[whole, 1:] > values[whole, :-1]).all(axis=1)
    doubtful = rising | (high[whole] - low[whole] + 1 == values.shape[1]) | (low[whole] >= SMALLEST_PACKED)
    patterns = (IDENTIFIER_NAME, ROW_NUMBER_NAME, DATE_NAME)
    named = [any(pattern.fullmatch(names[at]) for pattern in patterns) for at in whole.tolist()]
    sound[whole[doubtful | np.array(named, dtype=bool)]] = False
    sound[0] &= 0 not in whole  # It may be an index that pandas wrote.
    return np.asarray(sound)


def reason_against_whole_numbers(table: Table, name: str, numbers: Floats) -> str | None:
    if not np.isfinite(numbers).all() or (numbers % 1 != 0).any():
        return None
    if packed_formats(numbers) or (DATE_NAME.fullmatch(name) and 15_000 < numbers.min() <= numbers.max() < 60_000):
        return DATES
    if _are_row_numbers(table, name, numbers):
        return "row numbers"
    if IDENTIFIER_NAME.fullmatch(name) or (numbers.min() >= 10 ** (BARCODE_DIGITS - 1) and _are_barcodes(table[name])):
        return IDENTIFIERS
    return None


def _are_row_numbers(table: Table, name: str, numbers: Floats) -> bool:
    # The index that pandas writes starts again wherever tables were stacked.
    if (name == table.names[0] and name in table.unnamed and table.has_header) or name == "index":
        return True
    if len(np.unique(numbers)) < len(table):
        return False
    if ROW_NUMBER_NAME.fullmatch(name):
        return True
    # Counting up in the file's order, perhaps with some rows removed, or shuffled whole.
    counts_up = len(numbers) > 4 and (np.diff(numbers) > 0).all() and np.mean(np.diff(numbers) == 1) > 0.5
    return bool(counts_up or np.ptp(numbers) + 1 == len(numbers) > 2 * FEW)


def _are_barcodes(cells: Cells) -> bool:
    """Long numbers of one length with every digit in use. Nothing is measured so finely."""
    texts = [text for text in as_text(cells) if text.isdecimal()]
    rounded = sum(text.endswith("000") for text in texts)
    return 2 * len(texts) > len(cells) and len(set(map(len, texts))) == 1 and 2 * rounded < len(texts)


def _are_few_levels(keys: Cells) -> bool:
    levels = Counter(keys)
    return len(levels) <= FEW_LEVELS and min(levels.values()) > 1


def _are_strays(words: Counter[Any], numbers: Floats) -> bool:
    """Whether these are numbers that something has spoilt, not categories or codes that partly look like numbers."""
    distinct_numbers, filled = len(np.unique(numbers)), words.total() + len(numbers)
    if len(words) > FEW and 10 * sum(bool(DECORATED_NUMBER.fullmatch(word)) for word in words) > 9 * len(words):
        return True
    if (numbers % 1 != 0).any() and words and all(BEYOND_LIMIT.fullmatch(word) for word in words):
        return True
    if distinct_numbers > FEW:
        return len(words) <= FEW or words.total() <= filled / 10 or bool((numbers % 1 != 0).mean() > 0.5)
    return 0 < words.total() < len(numbers) and words.total() <= max(2, filled / 50)
