"""The six metrics for classes. They equal scikit-learn's, whose input checks alone would take longer than a fit."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pipeline.support.arrays import Floats
from pipeline.tasks.task import Metric, Prediction


def confusion(prediction: Prediction) -> Floats:
    """[true class, predicted class], weighted."""
    truth, size = prediction.truth, len(prediction.truth.classes)
    cells = np.bincount(truth.y * size + prediction.predicted, truth.weights, size * size)
    return cells.reshape(size, size).astype(np.float64)


def ranked_classes(prediction: Prediction) -> list[int]:
    """The positive class, or with several classes each one that these rows have, against the rest."""
    truth = prediction.truth
    return [prediction.positive] if len(truth.classes) == 2 else np.flatnonzero(truth.class_counts()).tolist()


def hits_and_misses(prediction: Prediction, code: int) -> tuple[Floats, Floats]:
    """The weight of a class's own rows and of the others above each threshold, from the highest down."""
    assert prediction.decisions is not None
    weights, order = prediction.truth.row_weights, np.argsort(-prediction.decisions[code])
    order = order[weights[order] > 0]
    thresholds = np.append(np.diff(prediction.decisions[code][order]) != 0, True)
    hit = prediction.truth.y[order] == code
    return np.cumsum(weights[order] * hit)[thresholds], np.cumsum(weights[order] * ~hit)[thresholds]


def roc_area(hits: Floats, misses: Floats) -> float:
    return float(np.trapezoid(np.append(0, hits) / hits[-1], np.append(0, misses) / misses[-1]))


def precision_area(hits: Floats, misses: Floats) -> float:
    return float(np.diff(hits, prepend=0) @ (hits / (hits + misses)) / hits[-1])


def placements(prediction: Prediction, code: int) -> Floats:
    """For each row, the share of the other side's weight that it is ranked above."""
    assert prediction.decisions is not None
    values, places = np.unique(prediction.decisions[code], return_inverse=True)
    is_class, placed = prediction.truth.y == code, np.empty(len(places))
    for side in (is_class, ~is_class):
        others = np.bincount(places[~side], prediction.truth.row_weights[~side], len(values))
        placed[side] = ((others.cumsum() - others / 2) / others.sum())[places[side]]
    return placed.round(12)


def influences(prediction: Prediction, metric: Metric) -> Floats:
    if metric.name == "accuracy":
        return np.asarray((prediction.predicted == prediction.truth.y) - _accuracy(prediction))
    if not metric.ranks:
        return _of_cells(prediction, metric)
    of_class = _of_precision_area if metric.name == "average_precision" else _of_roc_area
    return np.asarray(np.mean([of_class(prediction, code) for code in ranked_classes(prediction)], axis=0))


def _of_cells(prediction: Prediction, metric: Metric) -> Floats:
    """A metric of labels depends on the confusion matrix alone, so it is differentiated in each cell."""
    truth = prediction.truth
    cells = truth.y * len(truth.classes) + prediction.predicted
    _, firsts, cell_of_row = np.unique(cells, return_index=True, return_inverse=True)
    shares, one_each = np.bincount(cell_of_row, truth.row_weights) / truth.row_weights.sum(), prediction.take(firsts)

    def moved(cell: int, step: float) -> float:
        weights = shares + step * (np.arange(len(shares)) == cell)
        return metric.compute(replace(one_each, truth=replace(one_each.truth, weights=weights)))

    steps = 1e-4 * shares
    slopes = [(moved(at, step) - moved(at, -step)) / (2 * step) if step else 0.0 for at, step in enumerate(steps)]
    return np.array(slopes)[cell_of_row]


def _of_roc_area(prediction: Prediction, code: int) -> Floats:
    """They give DeLong's variance, once they are `unbiased`."""
    is_class, placed = prediction.truth.y == code, placements(prediction, code)
    share = np.average(is_class, weights=prediction.truth.weights)
    area = roc_area(*hits_and_misses(prediction, code))
    return np.asarray(np.where(is_class, (placed - area) / share, (1 - placed - area) / (1 - share)))


def _of_precision_area(prediction: Prediction, code: int) -> Floats:
    assert prediction.decisions is not None
    truth, places = prediction.truth, np.unique(-prediction.decisions[code], return_inverse=True)[1]
    is_class, shares = truth.y == code, truth.row_weights / truth.row_weights.sum()
    found = np.bincount(places, shares * is_class)
    called = np.maximum(np.bincount(places, shares).cumsum(), np.finfo(float).tiny)
    precision = found.cumsum() / called
    # A row also changes the precision at every lower threshold.
    as_hit, as_miss = (np.cumsum((found * change / called)[::-1])[::-1] for change in (1 - precision, -precision))
    own = precision - found @ precision / found.sum()
    return np.asarray(np.where(is_class, (own + as_hit)[places], as_miss[places]) / found.sum())


def _mean_area(area: Callable[[Floats, Floats], float], prediction: Prediction) -> float:
    return float(np.mean([area(*hits_and_misses(prediction, code)) for code in ranked_classes(prediction)]))


def _accuracy(prediction: Prediction) -> float:
    if (truth := prediction.truth).weights is None and len(truth.y):  # A search asks thousands of times.
        return int(np.count_nonzero(prediction.predicted == truth.y)) / len(truth.y)
    table = confusion(prediction)
    return float(table.trace() / table.sum())


def _balanced_accuracy(prediction: Prediction) -> float:
    table = confusion(prediction)
    sizes = table.sum(axis=1)
    return float(np.mean(table.diagonal()[sizes > 0] / sizes[sizes > 0]))


def _f1_macro(prediction: Prediction) -> float:
    table = confusion(prediction)
    sizes = table.sum(axis=0) + table.sum(axis=1)
    return float(np.mean(2 * table.diagonal()[sizes > 0] / sizes[sizes > 0]))


def _mcc(prediction: Prediction) -> float:
    table = confusion(prediction)
    table /= table.sum()
    true, predicted = table.sum(axis=1), table.sum(axis=0)
    if np.count_nonzero(predicted) < 2:
        return 0.0
    value = (table.trace() - true @ predicted) / np.sqrt((1 - true @ true) * (1 - predicted @ predicted))
    return float(np.clip(value, -1, 1))


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", _accuracy, needs_every_class=False, is_mean=True),
        Metric("balanced_accuracy", "balanced accuracy", _balanced_accuracy, is_mean=True),
        Metric("roc_auc", "ROC AUC", partial(_mean_area, roc_area), ranks=True, is_mean=True),
        Metric("average_precision", "average precision", partial(_mean_area, precision_area), ranks=True),
        Metric("f1_macro", "macro F1", _f1_macro),
        Metric("mcc", "MCC", _mcc, lowest=-1.0),
    )
}
