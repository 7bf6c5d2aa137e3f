"""The value labels of SPSS, Stata and R: they name categories, the ends of a scale, or codes for "no answer"."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.data.cells import Cells, Coded, Labelled, Notation, is_filled, text_of
from pipeline.data.questions import ask
from pipeline.data.table import Table
from pipeline.messages import Setting, series

_NO_ANSWER = re.compile(
    r"(?i)refus|missing|unknown|declin|skip|inap|\b(n/?a|dk|iap)\b"
    r"|n.t (know|appl|ask|answer|sure|stated)|no (answ|resp)"
)
_USUAL_CODE = re.compile(r"-\d+|9*[6-9]|7{2,}|8{2,}")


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


def ask_about_codes(table: Table, measured: Iterable[str], notation: Notation) -> None:
    """One question for all columns of numbers in which a label such as "Refused" may mark a code for no value."""
    found: dict[str, tuple[str, float]] = {}  # By label: where it is first.
    for name in (name for name in measured if name in table.value_labels):
        values, labels = notation.numbers(table[name])[0], table.value_labels[name]
        for code in _doubtful(set(values[~np.isnan(values)].tolist()), labels):
            if labels[code] not in notation.not_missing and text_of(code) not in notation.not_missing:
                found.setdefault(labels[code], (name, code))
    if found:
        shown = [f"{text_of(code)} in {name!r} has the label {label!r}" for label, (name, code) in found.items()]
        ask(
            f"{table.origin} has codes among its numbers: {series(shown[:5])}.",
            ('such a label means "no value"', Setting("dataset.missing", [*notation.missing, *found])),
            ("its number is a measurement", Setting("dataset.not_missing", [*notation.not_missing, *found])),
        )


def _doubtful(values: set[float], labels: Mapping[float, str]) -> list[float]:
    """Those whose label says so, or that are a usual code and lie beyond the others. A scale's ends adjoin them."""
    plain = values - labels.keys()
    low, high = min(plain, default=0), max(plain, default=0)
    while high + 1 in values:
        high += 1
    return [
        code
        for code in sorted(values & labels.keys())
        if _NO_ANSWER.search(labels[code])
        or (_USUAL_CODE.fullmatch(text_of(code)) and (code > high + 1 or (code < 0 <= low and len(plain) > 2)))
    ]
