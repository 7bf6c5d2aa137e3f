"""Normal scores: each value's place among a column's training values, on the scale of a standard normal."""

import numpy as np
from scipy import special

from pipeline.support.arrays import Floats

MOST_QUANTILES = 1000
LIMIT = 3.0  # The smallest and the largest value would otherwise be infinite.


def quantiles_of(numbers: Floats, weights: Floats | None) -> Floats:
    """[column, quantile], at even steps from the least value to the greatest. A row of weight 2 counts twice."""
    counts = np.ones(len(numbers)) if weights is None else weights / min(weights.min(), 1)
    wanted = np.linspace(0, counts.sum() - 1, min(round(counts.sum()), MOST_QUANTILES))
    quantiles = np.empty((numbers.shape[1], len(wanted)))
    for column, values in enumerate(numbers.T):
        order = np.argsort(values)
        ends = np.cumsum(counts[order])
        ranks = np.column_stack([ends - counts[order], ends - 1]).ravel()  # The first and the last that each one fills.
        quantiles[column] = np.interp(wanted, ranks, np.repeat(values[order], 2))
    return quantiles


def normal_scores(numbers: Floats, quantiles: Floats) -> Floats:
    """Tied values get the middle of their places, as in `QuantileTransformer`. A constant column gives 0."""
    levels, shares = np.linspace(0, 1, quantiles.shape[1]), np.full(numbers.shape, 0.5)
    for column in np.flatnonzero(quantiles[:, 0] < quantiles[:, -1]):
        values, known = numbers[:, column], quantiles[column]
        middle = (np.interp(values, known, levels) + np.interp(-values, -known[::-1], levels[::-1])) / 2
        shares[:, column] = np.where(values <= known[0], 0, np.where(values >= known[-1], 1, middle))
    return np.asarray(np.clip(special.ndtri(shares), -LIMIT, LIMIT))
