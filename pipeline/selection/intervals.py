"""The 95% interval around a cross-validated score."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from pipeline.data.sample import Sample
from pipeline.selection.metrics import Metric

UPPER_TAIL = 0.975


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float
    high: float


def corrected_standard_error(scores: Sequence[float], test_to_train: float) -> float:
    """Nadeau and Bengio's: folds share training rows, so their scores vary less than independent ones would."""
    return float(np.sqrt(np.var(scores, ddof=1) * (1 / len(scores) + test_to_train)))


def estimate(scores: Sequence[float], test_to_train: float, metric: Metric, tested: Sample) -> Estimate:
    """The corrected t interval, widened to cover Wilson's on the `tested` rows, and clipped to the metric's range."""
    mean, span = float(np.mean(scores)), 1 - metric.lowest
    half = special.stdtrit(len(scores) - 1, UPPER_TAIL) * corrected_standard_error(scores, test_to_train)
    floor = _wilson(float(np.clip((mean - metric.lowest) / span, 0, 1)), _effective_rows(metric, tested))
    low, high = (metric.lowest + span * end for end in floor)
    return Estimate(mean, float(max(min(mean - half, low), metric.lowest)), float(min(max(mean + half, high), 1)))


def _wilson(share: float, rows: float) -> tuple[float, float]:
    pull = special.ndtri(UPPER_TAIL) ** 2 / rows
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def _effective_rows(metric: Metric, tested: Sample) -> float:
    """Kish's effective sample size. A metric that needs every class counts them equally, so a rare one limits it."""
    weights = np.ones(len(tested)) if tested.weights is None else tested.weights
    if metric.needs_every_class:
        weights = weights / np.bincount(tested.codes, weights)[tested.codes]
    return float(weights.sum() ** 2 / (weights**2).sum())
