"""What a paper reports beside the score: sensitivity and its kin, the calibration line, and each site's score.

Each is taken over the held-out rows of all folds together, since a fold's part of them can be very small.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pipeline.data import tags
from pipeline.selection.held_out import ACROSS_FOLDS, HeldOut
from pipeline.selection.intervals import (
    Estimate,
    Spread,
    contributions_of,
    corrected_standard_error,
    covering,
    ends_around,
    spreads_of,
    unbiased,
)
from pipeline.support.arrays import Floats, Indices
from pipeline.tasks.class_metrics import METRICS
from pipeline.tasks.classification import effective_size, wilson
from pipeline.tasks.risks import calibration_line
from pipeline.tasks.task import Metric

# In place of ACROSS_FOLDS. Each model trades one class against the other in its own way, and so does the final one.
OF_ONE_CLASS = 2.25
MAX_GROUPS = 1000  # More are not scored one by one.
RATE_TITLES = {"sensitivity": "sensitivity", "specificity": "specificity", "ppv": "PPV", "npv": "NPV"}


@dataclass(frozen=True)
class Subgroup:
    name: str
    rows: int
    score: float | None  # None if its rows do not define it.
    low: float | None
    high: float | None
    scores: dict[str, float]  # Every metric that they define.
    lacks: list[str]  # Classes.


def estimate_on(
    held_out: HeldOut, lines: Indices, metric: Metric, across_folds: float = ACROSS_FOLDS, *, by_fold: bool = False
) -> Estimate | None:
    """None if these lines do not define the metric. With `by_fold`, the interval also allows for the folds' spread."""
    part, task = (held_out.comparable if metric.ranks else held_out.prediction).take(lines), held_out.task
    if not len(lines) or not task.defines(metric, part):
        return None
    score, inflation = metric.compute(part), _inflation(held_out, lines, across_folds)
    influences = unbiased(task.influences(part, metric), held_out.rows[lines], part.truth, metric)
    half_widths = list(_half_widths(held_out, lines, influences, inflation))
    if by_fold:
        half_widths += _among_folds(held_out, lines, influences)
    ends = [end for half in half_widths for end in ends_around(score, half, metric)]
    if metric.span is not None and (not metric.ranks or min(ends) == max(ends)):
        once = part.take(np.unique(held_out.rows[lines], return_index=True)[1])
        if metric.needs_every_class:
            ends += task.narrowest_interval(score, metric, once)
        else:
            ends += wilson(score, effective_size(once.truth.row_weights) / inflation)
    if len(np.unique(held_out.rows[lines])) == 1 and metric.span is None:  # One error says nothing about the others.
        ends += [metric.lowest, metric.highest]
    return covering(score, ends, metric)


def _inflation(held_out: HeldOut, lines: Indices, across_folds: float) -> float:
    return across_folds if np.ptp(held_out.folds[lines]) else 1.0


def _half_widths(held_out: HeldOut, lines: Indices, influences: Floats, inflation: float) -> Iterator[float]:
    truth = held_out.prediction.truth.take(lines)
    for spread in spreads_of(contributions_of(influences, truth), held_out.rows[lines], truth):
        yield spread.half_width * math.sqrt(inflation)


def _among_folds(held_out: HeldOut, lines: Indices, influences: Floats) -> Iterator[float]:
    """The corrected t's half-width. With many rows, the folds' models can differ far more than the rows explain.

    Each fold counts by its share of the lines. Where the folds are groups, the variance among groups covers this.
    """
    folds = np.unique(held_out.folds[lines], return_inverse=True)[1]
    sums = np.bincount(folds, contributions_of(influences, held_out.prediction.truth.take(lines)))
    if len(sums) > 1 and not held_out.pooled:
        yield Spread(
            float(corrected_standard_error(len(sums) * sums, held_out.test_to_train)), len(sums) - 1
        ).half_width


def rates(held_out: HeldOut) -> dict[str, Estimate | None]:
    """Empty unless there are two classes. Each is the accuracy on a part of the rows."""
    prediction = held_out.prediction
    if len(prediction.truth.classes) != 2:
        return {}
    is_case, is_called = prediction.truth.y == prediction.positive, prediction.predicted == prediction.positive
    parts, factors = (
        (is_case, ~is_case, is_called, ~is_called),
        (OF_ONE_CLASS, OF_ONE_CLASS, ACROSS_FOLDS, ACROSS_FOLDS),
    )
    return {
        name: estimate_on(held_out, np.flatnonzero(part), METRICS["accuracy"], factor, by_fold=True)
        for name, part, factor in zip(RATE_TITLES, parts, factors, strict=True)
    }


def calibration(held_out: HeldOut) -> dict[str, Estimate]:
    """For a model with probabilities: the slope and the intercept, if there are two classes."""
    if len(held_out.prediction.truth.classes) != 2:
        return {}
    found, every = {}, np.arange(len(held_out.rows))
    for name, (value, influences) in calibration_line(held_out.prediction).items():
        by_rows = _half_widths(held_out, every, influences, _inflation(held_out, every, ACROSS_FOLDS))
        half = max([*by_rows, *_among_folds(held_out, every, influences)])
        found[name] = Estimate(value, value - half, value + half)
    return found


def divided_by(held_out: HeldOut) -> list[str]:
    """The tags by which it is scored, `report.by` first."""
    found = held_out.prediction.truth.tags
    headers = [header for header in (tags.SUBGROUP, tags.GROUP) if header in found]
    headers = [header for header in headers if len(set(found[header])) <= MAX_GROUPS]
    return headers[:1] if len(headers) == 2 and (found[headers[0]] == found[headers[1]]).all() else headers


def subgroups(held_out: HeldOut, header: str) -> list[Subgroup]:
    truth, task, metric, found = held_out.prediction.truth, held_out.task, held_out.metric, []
    # Ranks in a fold that lacks a class say nothing about how the classes are ordered.
    complete = np.array([fold.truth.class_counts().all() for fold in held_out.by_fold])
    for name, lines in tags.rows_by_name(truth.tags[header]):
        ranked = lines[complete[held_out.folds[lines]]]
        scores = {}
        for one in task.metrics.values():
            part = held_out.comparable.take(ranked if one.ranks else lines)
            if task.defines(one, part):
                scores[one.name] = one.compute(part)
        score = estimate_on(held_out, ranked if metric.ranks else lines, metric)
        ends = [None] * 3 if score is None else [score.mean, score.low, score.high]
        mean, low, high = (end if end is not None and math.isfinite(end) else None for end in ends)
        found.append(
            Subgroup(name, len(np.unique(held_out.rows[lines])), mean, low, high, scores, truth.lacking(lines))
        )
    return found
