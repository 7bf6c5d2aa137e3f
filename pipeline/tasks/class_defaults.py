"""What the classes decide where the user has not: which is positive, and whether one is rare."""

import re
from collections.abc import Sequence

import numpy as np

from pipeline.config import YOUDEN, Config
from pipeline.data.cells import COMMA, POINT
from pipeline.data.questions import ask
from pipeline.data.sample import Sample, typed_label
from pipeline.support.messages import Message, Setting
from pipeline.tasks import find_metric
from pipeline.tasks.operating_point import OperatingPoint

YES = {"true", "t", "yes", "y", "positive", "pos", "+", "present", "ja", "oui", "si", "sí", "sì", "sim", "wahr", "vrai"}
NO = {"false", "f", "no", "n", "negative", "neg", "-", "absent", "nein", "nee", "non", "não", "nao", "falsch", "faux"}
IMBALANCED = 0.8  # From this share of the largest class, accuracy favours a model that predicts nothing else.


def default_positive(sample: Sample, point: OperatingPoint | None = None) -> str | None:
    """The label that says yes. None leaves it to the rarer class, which is too much of a guess for a required rate."""
    if len(sample.classes) != 2:
        return None
    if (label := affirmative(sample.names)) is None and point and point.required:
        names = sample.names
        ask(
            Message(point.setting, " depends on which class is positive, which the labels do not say."),
            *((f"{name!r} is the class to detect", Setting("dataset.positive", typed_label(name))) for name in names),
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


def is_imbalanced(totals: Sequence[float] | np.ndarray) -> bool:
    return len(totals) > 1 and round(max(totals) / (sum(totals) or 1), 12) >= IMBALANCED


def describe_imbalance(classes: Sequence[str], counts: Sequence[int], config: Config) -> str:
    """What a study did about a class with most of the rows, by default or not. Empty if it had none, or did nothing."""
    if not is_imbalanced(counts) or config.search.metric not in ("roc_auc", "balanced_accuracy"):
        return ""
    largest, title = classes[int(np.argmax(counts))], find_metric(config.search.metric).title
    besides = [
        *(["balanced class weights"] if config.model.class_weight == "balanced" else []),
        *(["Youden's threshold"] if config.model.threshold == YOUDEN else []),
    ]
    return (
        f"Class {largest!r} has {max(counts) / sum(counts):.0%} of the rows, so the score is the {title} rather than "
        f"accuracy{', with ' if besides else ''}{' and '.join(besides)}."
    )
