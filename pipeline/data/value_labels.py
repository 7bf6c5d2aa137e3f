"""The value labels of SPSS, Stata and R: they name categories, the ends of a scale, or codes for "no answer"."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.data.cells import Cells, Coded, Labelled, is_filled, text_of
from pipeline.data.table import Table


def with_value_labels(table: Table, labels: Mapping[str, Mapping[Any, str]]) -> Table:
    """`labels` has each column's. Where they name its values, it holds categories."""
    columns, nominal, among_numbers = list(table.columns), set(table.nominal), {}
    for name, given in labels.items():
        cells, texts = table[name], _distinct(given)
        values = set(cells[is_filled(cells)].tolist())
        if not values & texts.keys():
            continue
        if name in nominal or _are_categories(values & texts.keys(), values - texts.keys()):
            nominal.add(name)
        elif not any(isinstance(value, str) for value in values):
            among_numbers[name] = {value: texts[value] for value in values & texts.keys()}
        else:
            continue
        columns[table.positions[name]] = _with_labels(cells, texts, Labelled if name in nominal else Coded)
    return replace(table, columns=columns, nominal=frozenset(nominal), value_labels=among_numbers)


def _distinct(labels: Mapping[Any, str]) -> dict[Any, str]:
    """Codes that share a label, as the middle of a scale may, stay apart."""
    stripped = {value: label.strip() for value, label in labels.items()}
    uses = Counter(stripped.values())
    return {
        value: label if label and uses[label] == 1 else f"{text_of(value)} {label}".strip()
        for value, label in stripped.items()
    }


def _are_categories(labelled: set[Any], others: set[Any]) -> bool:
    """A scale has its unlabelled values between the labelled ones. A stray code lies beyond them."""
    if len(others) >= len(labelled):
        return False
    if any(isinstance(value, str) for value in labelled | others):
        return True
    answers = {value for value in labelled if value >= 0}  # Negative codes say why there is none.
    return not others or (len(others) < len(answers) and not any(min(answers) < one < max(answers) for one in others))


def _with_labels(cells: Cells, labels: dict[Any, str], kind: type[Coded]) -> Cells:
    named: dict[Any, Any] = {}
    for value, label in labels.items():
        if isinstance(value, str):
            named[value] = label
        else:
            named[value] = kind(value)
            named[value].label = label
    return np.array([named.get(cell, cell if cell == cell else "") for cell in cells.tolist()], dtype=object)
