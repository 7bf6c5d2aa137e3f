"""Automatic relevance determination: the inverse length scales of a Gaussian process with a Matérn 3/2 kernel.

Only a few steps are taken, so single precision is enough, and it halves the time.
"""

import math

import numpy as np
from numpy.typing import NDArray

from pipeline.steps.relevance import median_of
from pipeline.support.arrays import Floats, Indices
from pipeline.support.lapack import cholesky, invert, solved

Singles = NDArray[np.float32]

BLOCK_ROWS, MOST_BLOCKS = 600, 5  # Blocks of rows count as independent, so the time is in proportion to the rows.
STEPS, FIRST_STEP = 8, 0.5  # In the logarithms of the weights. Going further fits the noise.
SPREAD, SPREAD_OF_PIECES = 1.25, 0.5  # Of those logarithms, under their normal prior.
FIRST_WIDTH = 2  # Times the median distance.
FIRST_NOISE, LEAST_NOISE = 0.1, 3e-4  # Times the signal's variance.
FAR = 20  # Smaller kernel values would lead to subnormal numbers, which are slow.


def by_likelihood(X: Floats, targets: Floats, counts: Floats, owners: Indices | None = None) -> Floats:
    """A weight for each column. Columns with one owner are pieces of a feature, and their weights are held together.

    Each weight climbs the marginal likelihood by a few steps, which are halved where they overshoot.
    """
    owners = np.arange(X.shape[1]) if owners is None else np.unique(owners, return_inverse=True)[1]
    count = math.ceil(len(X) / BLOCK_ROWS)
    order = np.lexsort(targets.T)  # So that each block has its share of each class.
    blocks = [order[first::count] for first in range(count)]
    size = float(np.abs(X).max(initial=0))
    if not size or not targets.any() or not (median := median_of(_distances(_single(X[blocks[0]] / size)))):
        return np.ones(X.shape[1])
    rows = _single(X * (math.sqrt(3) / (FIRST_WIDTH * median * size)))
    targets, sizes = targets / np.abs(targets).max(), np.bincount(owners)
    logs = last = np.zeros(len(sizes) + len(owners) + 1)  # Of the features, their pieces and the noise.
    steps = np.full(len(logs), FIRST_STEP)
    steps[len(sizes) : -1] *= (sizes[owners] > 1) / 2
    for _ in range(STEPS):
        features, pieces = logs[: len(sizes)], logs[len(sizes) : -1]
        scales, noise = _single(np.exp(features[owners] + pieces)), FIRST_NOISE * np.exp(logs[-1]) / counts
        slopes = np.sum([likelihood_gradient(rows[own] * scales, targets[own], noise[own]) for own in blocks], axis=0)
        of_features = np.bincount(owners, slopes[:-1]) - (features - features.mean()) / SPREAD**2
        gradient = np.concatenate([of_features, slopes[:-1] - pieces / SPREAD_OF_PIECES**2, slopes[-1:]])
        steps[gradient * last < 0] /= 2
        logs, last = logs + steps * np.clip(gradient / 2, -1, 1), gradient
    return np.asarray(np.exp(logs[owners] + logs[len(sizes) : -1]))


def likelihood_gradient(X: Singles, targets: Floats, noise: Floats) -> Floats:
    """For each target, in the logarithms of the columns' scales and of the noise. The signal has its best variance."""
    gram = _distances(X)
    np.minimum(gram, FAR, out=gram)
    decay = np.exp(-gram)
    gram += 1
    gram *= decay
    noise = np.minimum(noise, 1 / LEAST_NOISE**2)
    gram[np.diag_indices(len(X))] += LEAST_NOISE + noise
    if not targets.any() or not cholesky(gram):
        return np.zeros(X.shape[1] + 1)
    coef = solved(gram, targets)
    invert(gram)
    pulls = np.dot(coef * np.float32(len(X) / np.sum(coef * targets)), coef.T)
    pulls -= gram
    of_noise = pulls.diagonal() @ noise / 2
    pulls *= decay
    pulls *= ~np.tri(len(X), dtype=bool)
    return np.append(2 * np.sum(X * (pulls @ X), axis=0) - (pulls.sum(axis=0) + pulls.sum(axis=1)) @ X**2, of_noise)


def _single(values: Floats) -> Singles:
    return np.clip(values, -1e9, 1e9).astype(np.float32)


def _distances(X: Singles) -> Singles:
    squares = X @ X.T
    lengths = squares.diagonal().copy()
    squares *= -2
    squares += lengths
    squares += lengths[:, None]
    return np.asarray(np.sqrt(np.maximum(squares, 0, out=squares), out=squares))
