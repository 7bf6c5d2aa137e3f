"""Standard errors from what each row contributes to a score, and the 95% intervals that follow from them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pipeline.data.sample import Sample
from pipeline.support.arrays import Floats, Indices
from pipeline.tasks import find_task
from pipeline.tasks.classification import wilson
from pipeline.tasks.task import UPPER_TAIL, Metric


@dataclass(frozen=True)
class Estimate:
    """A score, as `mean`, with its approximate 95% interval from `low` to `high`."""

    mean: float
    low: float
    high: float

    def shown(self, metric: Metric) -> str:
        return f"{metric.shown(self.mean)} ({metric.shown(self.low)} to {metric.shown(self.high)})"

    def beats(self, score: float, metric: Metric) -> bool:
        """Whether its whole interval does."""
        return self.low > score if metric.larger_is_better else self.high < score

    def falls_short_of(self, other: "Estimate", metric: Metric, margin: float) -> bool:
        """By more than the margin, and than chance allows for independent estimates (Newcombe's square-and-add)."""
        lower, higher = (self, other) if metric.larger_is_better else (other, self)
        by_chance = np.hypot(lower.high - lower.mean, higher.mean - higher.low)
        return bool(higher.mean - lower.mean > max(by_chance, margin))


class Spread(NamedTuple):
    error: float
    degrees: float
    skewness: float = 0.0  # Of the sum whose standard error this is.

    @property
    def half_width(self) -> float:
        return float(special.stdtrit(self.degrees, UPPER_TAIL) * self.error)

    @property
    def lean(self) -> float:
        """Cornish and Fisher's correction: how much further the end on the side of the long tail lies."""
        return float(self.skewness * (2 * special.stdtrit(self.degrees, UPPER_TAIL) ** 2 + 1) / 6 * self.error)

    def times(self, factor: float) -> "Spread":
        """With so many times the variance."""
        return self._replace(error=self.error * factor**0.5)

    def plus(self, other: "Spread") -> "Spread":
        """With Satterthwaite's degrees of freedom."""
        if not other.error:
            return self
        error = float(np.hypot(self.error, other.error))
        degrees = 1 / sum((one.error / error) ** 4 / one.degrees for one in (self, other))
        return Spread(error, degrees, sum((one.error / error) ** 3 * one.skewness for one in (self, other)))


def corrected_standard_error(scores: Any, test_to_train: float) -> Any:
    """Nadeau and Bengio's: folds share training rows, so their scores vary less than independent ones would."""
    return np.sqrt(np.var(scores, axis=0, ddof=1) * (1 / len(scores) + test_to_train))


def unbiased(influences: Floats, rows: Indices, truth: Sample, metric: Metric) -> Floats:
    """The AUC's are deviations from a mean within each class, so a class of m rows has m − 1 degrees of freedom."""
    if metric.name != "roc_auc":
        return influences
    counts = truth.class_counts(np.unique(rows, return_index=True)[1])
    return np.asarray(influences * np.sqrt(counts / np.maximum(counts - 1, 1))[truth.y])


def contributions_of(influences: Floats, truth: Sample) -> Floats:
    """For independent rows, the sum of their squares is the score's variance."""
    return np.asarray(influences * truth.row_weights / truth.row_weights.sum())


def spreads_of(contributions: Floats, rows: Indices, truth: Sample) -> Iterator[Spread]:
    """By rows and, if there are several, by groups. A row that was tested repeatedly counts once."""
    counted = truth.row_weights > 0

    def sums(units: Indices) -> Floats:
        return np.asarray(np.bincount(np.unique(units[counted], return_inverse=True)[1], contributions[counted]))

    by_row, task = sums(rows), find_task(truth.task)
    yield Spread(float(np.linalg.norm(by_row)), task.degrees_of_rows(len(by_row)), _skewness(by_row))
    if truth.groups is not None and (count := len(by_group := sums(truth.groups))) > 1:
        error = float(np.linalg.norm(by_group) * np.sqrt(count / (count - 1)))
        yield Spread(error, task.degrees_of_groups(count), _skewness(by_group))


def _skewness(parts: Floats) -> float:
    return float(np.sum((parts / np.linalg.norm(parts)) ** 3)) if np.linalg.norm(parts) else 0.0


def ends_around(score: float, half_width: float, metric: Metric, lean: float = 0.0) -> tuple[float, float]:
    """Skewed as the metric is: Wilson's with the effective number of rows, or for errors on a logarithmic scale.

    A few large errors skew their mean more than that, so it also gets the `lean`.
    """
    if not half_width:
        return score, score
    if metric.span is not None:
        share = float(np.clip((score - metric.lowest) / metric.span, 0, 1))
        rows = share * (1 - share) * (special.ndtri(UPPER_TAIL) * metric.span / half_width) ** 2
        low, high = wilson(share, rows) if rows else (share, share)
        return metric.lowest + metric.span * low, metric.lowest + metric.span * high
    if not np.isfinite(metric.perfect) or score == metric.perfect:
        return score - half_width, score + half_width
    steps = np.array([-half_width + min(lean, 0), half_width + max(lean, 0)])
    ends = metric.perfect + (score - metric.perfect) * np.exp(steps / (score - metric.perfect))
    return float(ends.min()), float(ends.max())


def covering(score: float, ends: Iterable[float], metric: Metric) -> Estimate:
    """The interval that holds all these ends, within the metric's range."""
    every = [score, *ends]
    return Estimate(score, float(max(min(every), metric.lowest)), float(min(max(every), metric.highest)))
