"""A less noisy way to rank classifiers than by counting errors: the Brier score after the best single slope.

Each fold gives its loss at a fixed row of slopes, so folds can be pooled without keeping their decision values.
"""

from collections.abc import Sequence

import numpy as np

from pipeline.kernels.computing.elementwise import LOG2_E, exp2
from pipeline.support.arrays import Floats, Indices
from solvers.compilation import compiled

SLOPES = 2.0 ** np.arange(-5, 10.5, 0.5)
# The metrics for which it chooses as well as they do themselves. Those that rank ignore the cut-off, and it does not.
SUITS = ("accuracy", "balanced_accuracy", "f1_macro", "mcc")
# The loss is to value each class as the metric does: a row's weight is divided by its class's total to this power.
BALANCE = {"balanced_accuracy": 1.0, "roc_auc": 1.0, "average_precision": 1.0, "f1_macro": 0.5, "mcc": 0.5}


def leads_of(class_decisions: Floats) -> Floats:
    """[class, row]: by how much each class's value exceeds the best of the others'."""
    if len(class_decisions) == 2:
        return class_decisions - class_decisions[::-1]
    second, best = np.partition(class_decisions, -2, axis=0)[-2:]
    return np.asarray(class_decisions - np.where(class_decisions == best, second, best))


def losses(leads: Floats, y: Indices, weights: Floats) -> tuple[list[float], Floats]:
    """At each slope, the weighted sum of squared errors; and each row's part of the least of these sums."""
    errors = np.empty((len(SLOPES), len(y)))
    _squared_errors(np.asarray(leads[y, np.arange(len(y))], np.float64), SLOPES, errors)
    by_slope = errors @ weights
    return by_slope.tolist(), errors[by_slope.argmin()] * weights


@compiled
def _squared_errors(own_leads: Floats, slopes: Floats, out: Floats) -> None:
    """[slope, row]. A row's class has the probability sigmoid(slope · lead). SciPy's is not vectorised."""
    for k in range(len(slopes)):
        factor, errors = -LOG2_E * slopes[k], out[k]
        for j in range(len(own_leads)):
            odds = exp2(factor * abs(own_leads[j]))
            error = (odds if own_leads[j] > 0 else 1.0) / (1 + odds)
            errors[j] = error * error


def pooled(folds: Sequence[Sequence[float]], weights: Sequence[float]) -> tuple[float, Floats]:
    """The mean loss at the best slope, and each fold's own mean there."""
    curve = np.sum(folds, axis=0) / sum(weights)
    at = int(curve.argmin())
    least = float(curve[at])
    if 0 < at < len(curve) - 1:  # The true minimum lies between the slopes, on the parabola through three of them.
        before, after = curve[at - 1] - least, curve[at + 1] - least
        least -= min((before - after) ** 2 / (8 * (before + after)), least)
    return least, np.asarray(folds)[:, at] / weights
