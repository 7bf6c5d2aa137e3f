"""What a paper reports beside the score: sensitivity and its kin, the calibration line, and each site's score.

Each is taken over the held-out rows of all folds together, since a fold's part of them can be very small.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pipeline.data import tags
from pipeline.selection.held_out import ACROSS_FOLDS, AMONG_REPEATS, HeldOut
from pipeline.selection.intervals import (
    Estimate,
    Spread,
    contributions_of,
    corrected_standard_error,
    covering,
    ends_around,
    unbiased,
)
from pipeline.support.arrays import Floats, Indices
from pipeline.tasks.class_metrics import METRICS
from pipeline.tasks.risks import calibration_line
from pipeline.tasks.task import Metric, Prediction

# In place of AMONG_REPEATS. A repeat averages out the error of each model's own calibration, which the final one keeps.
OF_CALIBRATION = 5.0
MAX_GROUPS = 1000  # More are not scored one by one.
RATE_TITLES = {"sensitivity": "sensitivity", "specificity": "specificity", "ppv": "PPV", "npv": "NPV"}
RATE_LINES: dict[str, Callable[[Prediction], Indices]] = {
    "sensitivity": lambda one: np.flatnonzero(one.truth.y == one.positive),
    "specificity": lambda one: np.flatnonzero(one.truth.y != one.positive),
    "ppv": lambda one: np.flatnonzero(one.predicted == one.positive),
    "npv": lambda one: np.flatnonzero(one.predicted != one.positive),
}
UNBOUNDED = replace(METRICS["accuracy"], lowest=-math.inf, highest=math.inf)  # Only its range is read.


@dataclass(frozen=True)
class Subgroup:
    name: str
    rows: int
    score: float | None  # None if its rows do not define it.
    low: float | None
    high: float | None
    scores: dict[str, float]  # Every metric that they define.
    lacks: list[str]  # Classes.


def estimate_on(held_out: HeldOut, lines: Indices | Callable[[Prediction], Indices], metric: Metric) -> Estimate | None:
    """By the score's own method. None if these lines do not define the metric. They may depend on the predictions."""

    def lines_of(run: HeldOut) -> Indices:
        return lines(run.prediction) if callable(lines) else lines

    def part_of(run: HeldOut) -> Prediction:
        return (run.comparable if metric.ranks else run.prediction).take(lines_of(run))

    own, part, task = lines_of(held_out), part_of(held_out), held_out.task
    if not len(own) or not task.defines(metric, part):
        return None
    score, rows = metric.compute(part), held_out.rows[own]
    influences = unbiased(task.influences(part, metric), rows, part.truth, metric)
    ends = _ends(held_out, own, score, influences, metric, AMONG_REPEATS)
    once = part.take(np.unique(rows, return_index=True)[1])
    if metric.span is not None and (not metric.ranks or not held_out.external or min(ends) == max(ends)):
        ends += task.narrowest_interval(score, metric, once)
    if len(once.truth) == 1 and metric.span is None:  # One error says nothing about the others.
        ends += [metric.lowest, metric.highest]
    return held_out.extended(score, ends, metric, part_of)


def estimate_from(
    held_out: HeldOut, lines: Indices, value: float, influences: Floats, metric: Metric = UNBOUNDED
) -> Estimate:
    """For any statistic of these lines, from how much it moves with each."""
    return covering(value, _ends(held_out, lines, value, influences, metric, AMONG_REPEATS), metric)


def ranked_among(held_out: HeldOut, lines: Indices) -> Indices:
    """Ranks in a fold that lacks a class say nothing about how the classes are ordered."""
    complete = np.array([fold.truth.class_counts().all() for fold in held_out.by_fold])
    return np.asarray(lines[complete[held_out.folds[lines]]])


def _ends(
    held_out: HeldOut, lines: Indices, value: float, influences: Floats, metric: Metric, factor: float
) -> list[float]:
    """A fold may have few of the lines or none, so their pseudo-value stands for its score."""
    contributions, folds = (
        contributions_of(influences, held_out.prediction.truth.take(lines)),
        len(held_out.inner_scores),
    )
    by_fold = folds * np.bincount(held_out.folds[lines], contributions, folds).astype(np.float64)
    spreads = held_out.with_repeats(contributions, lines, by_fold, factor)
    if held_out.whole_repeats > 1:
        return [end for one in spreads for end in ends_around(value, one.half_width, metric, one.lean)]
    inflation = ACROSS_FOLDS if np.ptp(held_out.folds[lines]) else 1.0
    ends = [end for one in spreads for end in ends_around(value, one.times(inflation).half_width, metric)]
    # With many rows, the folds' models can differ far more than the rows explain. Left-out groups show that themselves.
    if folds > 1 and not held_out.pooled:
        half = Spread(float(corrected_standard_error(by_fold, held_out.test_to_train)), folds - 1).half_width
        ends += [value - half, value + half]
    return ends


def rates(held_out: HeldOut) -> dict[str, Estimate | None]:
    """Empty unless there are two classes. Each is the accuracy on a part of the rows."""
    if len(held_out.prediction.truth.classes) != 2:
        return {}
    return {name: estimate_on(held_out, lines, METRICS["accuracy"]) for name, lines in RATE_LINES.items()}


def calibration(held_out: HeldOut) -> dict[str, Estimate]:
    """For a model with probabilities: the slope and the intercept, if there are two classes."""
    if len(held_out.prediction.truth.classes) != 2:
        return {}
    every = np.arange(len(held_out.rows))
    return {
        name: covering(value, _ends(held_out, every, value, influences, UNBOUNDED, OF_CALIBRATION), UNBOUNDED)
        for name, (value, influences) in calibration_line(held_out.prediction).items()
    }


def divided_by(held_out: HeldOut) -> list[str]:
    """The tags by which it is scored, `report.by` first."""
    found = held_out.prediction.truth.tags
    headers = [header for header in (tags.SUBGROUP, tags.GROUP) if header in found]
    headers = [header for header in headers if len(set(found[header])) <= MAX_GROUPS]
    return headers[:1] if len(headers) == 2 and (found[headers[0]] == found[headers[1]]).all() else headers


def subgroups(held_out: HeldOut, header: str) -> list[Subgroup]:
    truth, task, metric, found = held_out.prediction.truth, held_out.task, held_out.metric, []
    is_ranked = np.isin(every := np.arange(len(truth)), ranked_among(held_out, every))
    for name, lines in tags.rows_by_name(truth.tags[header]):
        ranked = lines[is_ranked[lines]]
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
