"""Which of two classes is the positive one, where the user has not said."""

import re
from collections.abc import Sequence

from pipeline.data.cells import COMMA, POINT
from pipeline.data.questions import ask
from pipeline.data.sample import Sample
from pipeline.support.messages import Message, Setting
from pipeline.tasks.operating_point import OperatingPoint

YES = {"true", "t", "yes", "y", "positive", "pos", "+", "present", "ja", "oui", "si", "sí", "sì", "sim", "wahr", "vrai"}
NO = {"false", "f", "no", "n", "negative", "neg", "-", "absent", "nein", "nee", "non", "não", "nao", "falsch", "faux"}


def default_positive(sample: Sample, point: OperatingPoint | None = None) -> str | None:
    """The label that says yes. None leaves it to the rarer class, which is too much of a guess for a required rate."""
    if len(sample.classes) != 2:
        return None
    if (label := affirmative(sample.names)) is None and point and point.required:
        names = sample.names
        ask(
            Message(point.setting, " depends on which class is positive, which the labels do not say."),
            *((f"{name!r} is the class to detect", Setting("dataset.positive", _as_value(name))) for name in names),
        )
    return label


def affirmative(labels: Sequence[str]) -> str | None:
    """Of two labels, the one that says yes where the other says no. 1 and 2 do not: either may be the cases."""
    for label, other in (labels, labels[::-1]):
        if _number(label) == 1 and _number(other) in (0, -1):
            return label
        words, others = _words(label), _words(other)
        if len(words - others) == len(others - words) == 1 and words - others <= YES and others - words <= NO:
            return label
    return None


def _number(label: str) -> float | None:
    return next((number for mark in (POINT, COMMA) if (number := mark.number(label)) is not None), None)


def _words(label: str) -> set[str]:
    """As in `tested_positive` and `ER+`."""
    return set(re.findall(r"[^\W_]+|[+-]$", label.strip().casefold()))


def _as_value(label: str) -> int | str:
    return int(label) if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", label) else label
