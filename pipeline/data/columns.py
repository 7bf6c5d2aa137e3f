"""Decides what each column is: numbers, categories, or something to leave out. It never looks at the labels."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

import numpy as np

from pipeline.data.cells import DATE, Notation, as_text, is_number
from pipeline.data.layout import Layout, numeric_column
from pipeline.data.limits import MAX_CATEGORIES, MAX_CELLS, check_limit
from pipeline.data.table import Table
from pipeline.errors import UserError
from solvers.compilation import Floats

NUMERIC, CATEGORICAL, DATES = "numeric", "categorical", "dates"
FEW = 10
IDENTIFIER_NAME = re.compile(r"(?i:(.*[\s_.-])?(id|uuid)|id[\s_.-].*|unnamed: ?\d+|__index_level_\d+__)|.*[a-z]I[Dd]")
ROW_NUMBER_NAME = re.compile(r"(?i)index|idx|no\.?|nr\.?|#|row.?(names?|number)?")
# $5, 5 kg, <5, (5) and 5- are numbers that need cleaning, not categories.
DECORATED_NUMBER = re.compile(r"(?i)(\W{0,4}|[a-z]{3} )\d([\d., ]*\d)?( ?[a-zµ°/]{1,5}[²³]?| ?\W{1,3})?")


def infer_layout(
    table: Table, names: Iterable[str], notation: Notation, keep: Collection[str], categorical: Collection[str]
) -> tuple[Layout, dict[str, str]]:
    """The layout of those of `names` that are features, and why each other one is left out."""
    features, categories, left_out, wanted = [], {}, {}, set(names)
    for position, name in enumerate(table.names):
        if name not in wanted:
            continue
        kind = CATEGORICAL if name in categorical else _kind(table, position, notation, name in keep)
        if kind not in (NUMERIC, CATEGORICAL):
            left_out[name] = kind
            continue
        features.append(name)
        if kind == CATEGORICAL:
            categories[name] = sorted(set(notation.keys(table.columns[position])))
            remedy = "Merge some, or leave the column out with dataset.drop."
            check_limit(f"Column {name!r}", len(categories[name]), MAX_CATEGORIES, "categories", remedy)
    width = len(features) + sum(map(len, categories.values()))
    check_limit(
        table.origin, len(table) * width, MAX_CELLS, "cells once encoded", "Leave columns out with dataset.drop."
    )
    return Layout(features, categories, notation, table.names, has_header=table.has_header), left_out


def _kind(table: Table, position: int, notation: Notation, kept: bool) -> str:
    """NUMERIC, CATEGORICAL, or the reason to leave the column out."""
    name, cells = table.names[position], table.columns[position]
    values, is_word = notation.numbers(cells)
    numbers = values[~np.isnan(values)]
    if not len(numbers) and not any(notation.keys(cells)):
        return "empty"
    named_as_identifier = not kept and IDENTIFIER_NAME.fullmatch(name)
    if len(numbers) and not is_word.any() and name not in table.nominal:
        if not kept and np.isfinite(numbers).all() and (numbers % 1 == 0).all():
            if _are_row_numbers(table, name, numbers):
                return "row numbers"
            if named_as_identifier:
                return "identifiers"
        numeric_column(table, position, notation)
        return NUMERIC
    if named_as_identifier:
        return "identifiers"
    if name in table.nominal:
        return CATEGORICAL

    words = Counter(cells[is_word])
    if 2 * sum(count for word, count in words.items() if DATE.fullmatch(word)) > words.total() + len(numbers):
        if kept:
            raise UserError(f"Column {name!r} holds dates, which cannot be a feature. Derive numbers, such as an age.")
        return DATES
    if 2 * sum(map(is_number, words)) > len(words):
        row, mark = next((int(row), cells[row]) for row in np.flatnonzero(is_word) if is_number(cells[row]))
        raise UserError(
            f"{table.place(row, name)}: {mark!r} does not have the decimal mark {notation.decimal!r} that the rest is "
            "read with. Use one mark throughout, set dataset.decimal, or list the column in dataset.categorical."
        )
    if _are_strays(words, numbers):
        _refuse_strays(table, name, int(is_word.argmax()), words.total())
    filled, distinct = words.total() + len(numbers), len(words) + len(np.unique(numbers))
    if not kept and (distinct > max(2 * FEW, filled / 2) or distinct == len(table) > 4):
        return "free text" if np.mean([word.count(" ") for word in words]) >= 2 else "identifiers"
    return CATEGORICAL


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


def _are_strays(words: Counter[str], numbers: Floats) -> bool:
    """Whether these are numbers that something has spoilt, not categories or codes that partly look like numbers."""
    distinct_numbers, filled = len(np.unique(numbers)), words.total() + len(numbers)
    if len(words) > FEW and 10 * sum(bool(DECORATED_NUMBER.fullmatch(word)) for word in words) > 9 * len(words):
        return True
    if distinct_numbers > FEW:
        return len(words) <= FEW or words.total() <= filled / 10 or bool((numbers % 1 != 0).mean() > 0.5)
    return 0 < words.total() < len(numbers) and words.total() <= max(2, filled / 50)  # But 0, 1, 2, 3+ are categories.


def _refuse_strays(table: Table, name: str, row: int, count: int) -> None:
    word, others = as_text(table[name])[row], f", and {count - 1:,} more cells are not numbers" * (count > 1)
    key = name if name.isidentifier() else f"'{name}'"
    raise UserError(
        f"{table.place(row, name)}: {word!r} stands in a column of numbers{others}. Correct it; or, if it means "
        f'"no value", add "dataset.missing=[\'{word}\']"; or settle the column with "dataset.categorical=[{key}]" '
        f'or "dataset.drop=[{key}]".'
    )
