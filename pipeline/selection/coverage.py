"""How often the intervals or sets of scored rows held their truth, overall and where that is most in doubt."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.data import tags
from pipeline.selection.breakdown import divided_by, estimate_from
from pipeline.selection.held_out import HeldOut
from pipeline.selection.intervals import Estimate, covering
from pipeline.support.arrays import Floats, Indices
from pipeline.tasks.class_metrics import METRICS
from pipeline.tasks.classification import wilson
from pipeline.tasks.task import BAR, HIGH, LOW, REMOTENESS, SET, UNUSUAL, Prediction

FAMILIARITY, CLASS, SUBGROUP = "familiarity", "class", "subgroup"
MOST_PARTS = 30  # Of one kind.


@dataclass(frozen=True)
class Covered(Estimate):
    """A share of the rows."""

    rows: int  # In one repeat, on average.
    width: float  # The mean of high − low, or of the number of labels in a set.

    @classmethod
    def of(cls, held_out: HeldOut, lines: Indices, hits: Floats, widths: Floats) -> "Covered":
        weights, count = held_out.prediction.truth.row_weights[lines], max(round(len(lines) / held_out.repeats), 1)
        mean, width = (float(np.average(values[lines], weights=weights)) for values in (hits, widths))
        found = estimate_from(held_out, lines, mean, hits[lines] - mean, METRICS["accuracy"])
        found = covering(mean, [found.low, found.high, *wilson(mean, count)], METRICS["accuracy"])
        return Covered(mean, found.low, found.high, count, width)


@dataclass(frozen=True)
class Part(Covered):
    kind: str
    name: str


@dataclass(frozen=True)
class Coverage(Covered):
    level: float
    noun: str  # "intervals" or "sets".
    parts: list[Part]

    @classmethod
    def measured(cls, held_out: HeldOut, level: float) -> Self:
        found, counted = _hits_and_widths(held_out.prediction), held_out.prediction.truth.row_weights > 0
        parts = [
            Part(**vars(Covered.of(held_out, lines, *found)), kind=kind, name=name)
            for kind, name, marks in _parts(held_out)
            if len(lines := np.flatnonzero(marks & counted))
        ]
        overall = Covered.of(held_out, np.flatnonzero(counted), *found)
        noun = "sets" if SET in held_out.prediction.marks else "intervals"
        return cls(**vars(overall), level=level, noun=noun, parts=parts)

    def falls_short(self, part: Covered) -> bool:
        return part.high < self.level - (1 - self.level) / 10  # A tenth more misses do not matter.


def _hits_and_widths(prediction: Prediction) -> tuple[Floats, Floats]:
    marks, y = prediction.marks, prediction.truth.y
    if SET not in marks:
        return ((marks[LOW] <= y) & (y <= marks[HIGH])).astype(np.float64), marks[HIGH] - marks[LOW]
    sets, places = np.unique(marks[SET], return_inverse=True)
    members = np.array([np.isin(prediction.truth.names, one.split(BAR)) for one in sets], np.float64)
    return members[places, y], members.sum(axis=1)[places]


def _parts(held_out: HeldOut) -> Iterator[tuple[str, str, np.ndarray]]:
    marks, truth = held_out.prediction.marks, held_out.prediction.truth
    if REMOTENESS in marks:
        near, far = np.quantile(remoteness := marks[REMOTENESS], [0.2, 0.8], method="lower")
        yield FAMILIARITY, "the most familiar fifth", remoteness <= near
        yield FAMILIARITY, "the three fifths between", (remoteness > near) & (remoteness <= far)
        yield FAMILIARITY, "the least familiar fifth", remoteness > far
        yield FAMILIARITY, "the unusual rows", marks[UNUSUAL]
    for code in np.sort(np.argsort(truth.class_counts(), kind="stable")[:MOST_PARTS]):
        yield CLASS, truth.names[code], truth.y == code
    for header in divided_by(held_out)[:1]:
        names = tags.in_order(truth.tags[header])
        if 1 < len(names) <= (MOST_PARTS if header == tags.GROUP else tags.MAX_SUBGROUPS):
            yield from ((SUBGROUP, name, truth.tags[header] == name) for name in names)
