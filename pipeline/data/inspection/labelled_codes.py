"""Numbers whose value label, such as "Refused", may say that they stand for no value."""

import re
from collections.abc import Iterator, Mapping

import numpy as np

from pipeline.data.cells import POINT, text_of
from pipeline.data.inspection.evidence import Evidence, Finding
from pipeline.data.questions import ask
from pipeline.support.messages import series

NO_ANSWER = re.compile(
    r"(?i)refus|missing|unknown|declin|skip|inap|\b(n/?a|dk|iap)\b"
    r"|n.t (know|appl|ask|answer|sure|stated)|no (answ|resp)"
)
USUAL_CODE = re.compile(r"-\d+|9*[6-9]|7{2,}|8{2,}")


def labelled_codes(evidence: Evidence) -> Iterator[Finding]:
    """They are made missing by their label, since the same number may be real in another column."""
    table, layout = evidence.table, evidence.sample.layout
    numeric = {evidence.target, *layout.features} - layout.categories.keys()
    real = set(map(POINT.number, layout.notation.not_missing))
    found: dict[tuple[float, str], str] = {}  # The first column with each.
    for name, labels in table.value_labels.items():
        values = layout.notation.of(name).numbers(table[name])[0] if name in numeric else np.empty(0)
        for code in _doubtful(set(values[~np.isnan(values)].tolist()), labels):
            if code not in real:
                found.setdefault((code, labels[code]), name)
    if found:
        shown = [f"{text_of(code)} in {name!r} has the label {label!r}" for (code, label), name in found.items()]
        missing = evidence.adding("missing", *(label for _, label in found))
        codes = [int(code) if code % 1 == 0 else code for code, _ in found]
        ask(
            f"Among numbers, {series(shown[:5])}.",
            ('such a label means "no value"', missing),
            ("its number is a real value", evidence.adding("not_missing", *codes)),
        )
        yield Finding(f"{series([repr(label) for _, label in found])}: no value.", [missing])


def _doubtful(values: set[float], labels: Mapping[float, str]) -> list[float]:
    """Those whose label says so, or that are a usual code and lie beyond the others. A scale's ends adjoin them."""
    plain = values - labels.keys()
    low, high = min(plain, default=0), max(plain, default=0)
    while high + 1 in values:
        high += 1
    return [
        code
        for code in sorted(values & labels.keys())
        if NO_ANSWER.search(labels[code])
        or (USUAL_CODE.fullmatch(text_of(code)) and (code > high + 1 or (code < 0 <= low and len(plain) > 2)))
    ]


def marked_classes(evidence: Evidence) -> Iterator[Finding]:
    """Where the target is numbered classes, one whose label is a marker of a missing value is left out."""
    sample = evidence.sample
    labels = evidence.table.value_labels.get(evidence.target, {})
    markers = {marker.casefold() for marker in sample.layout.notation.of(evidence.target).missing}
    marked = [text_of(code) for code, label in labels.items() if label.casefold() in markers]
    if classes := [name for name in marked if name in sample.names]:
        yield Finding(f"As a class too, {series(classes)} means no value.", [evidence.adding("drop_classes", *classes)])
