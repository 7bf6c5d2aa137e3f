"""A less noisy way to rank classifiers than by counting errors: the Brier score after the best single slope.

Each fold gives its loss at a fixed row of slopes, so folds can be pooled without keeping their decision values.
"""

from collections.abc import Sequence

import numpy as np
from scipy import special

from pipeline.support.arrays import Floats, Indices

SLOPES = 2.0 ** np.arange(-5, 10.5, 0.5)


def leads_of(class_decisions: Floats) -> Floats:
    """[class, row]: by how much each class's value exceeds the best of the others'."""
    second, best = np.partition(class_decisions, -2, axis=0)[-2:]
    return np.asarray(class_decisions - np.where(class_decisions == best, second, best))


def losses(leads: Floats, y: Indices, weights: Floats) -> list[float]:
    """At each slope, the weighted sum of squared errors. A row's class has the probability sigmoid(slope · lead)."""
    own = leads[y, np.arange(len(y))]
    return list((special.expit(-np.outer(SLOPES, own)) ** 2 @ weights).tolist())


def parts(leads: Floats, y: Indices, weights: Floats, by_slope: Sequence[float]) -> Floats:
    """Each row's part of the least of its fold's `losses`."""
    return np.asarray(special.expit(-SLOPES[np.argmin(by_slope)] * leads[y, np.arange(len(y))]) ** 2 * weights)


def pooled(folds: Sequence[Sequence[float]], weights: Sequence[float]) -> tuple[float, Floats]:
    """The mean loss at the best slope, and each fold's own mean there."""
    curve = np.sum(folds, axis=0) / sum(weights)
    at = int(curve.argmin())
    least = float(curve[at])
    if 0 < at < len(curve) - 1:  # The true minimum lies between the slopes, on the parabola through three of them.
        before, after = curve[at - 1] - least, curve[at + 1] - least
        least -= min((before - after) ** 2 / (8 * (before + after)), least)
    return least, np.asarray(folds)[:, at] / weights
