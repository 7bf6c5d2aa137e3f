"""Folds whose classes occur in unlike shares, as sites and periods do.

Where nine in ten rows of a site are ill, a model that calls everyone ill scores 0.9 there, and can win a search
although it has learned nothing. Scored as if each fold had the shares of all, it cannot. Nor can the folds' levels then
hide from a calibration how the risk rises within each.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import special

from pipeline.data.sample import Sample
from pipeline.support.arrays import Floats, Indices

BY_CHANCE = 0.01
LARGEST_FACTOR = 10  # Or one row could decide a fold.


def are_unlike(folds: Sequence[Sample]) -> bool:
    """By Pearson's χ² test. Stratified folds never are, nor those without classes."""
    counts = np.array([fold.class_counts() for fold in folds])
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if min(counts.shape) < 2:
        return False
    # SciPy's test would take longer than a small fit.
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    degrees = (len(counts) - 1) * (counts.shape[1] - 1)
    return bool(special.chdtrc(degrees, ((counts - expected) ** 2 / expected).sum()) < BY_CHANCE)


def evening_factors(folds: Sequence[Sample]) -> list[Floats | None]:
    """For each fold, a weight for each class. They leave its total weight as it is."""
    if not are_unlike(folds):
        return [None] * len(folds)
    totals = np.array([fold.class_totals() for fold in folds])
    own, overall = totals / totals.sum(axis=1, keepdims=True), totals.sum(axis=0) / totals.sum()
    factors = np.minimum(np.divide(overall, own, out=np.zeros(own.shape), where=own > 0), LARGEST_FACTOR)
    return list(factors / (factors * own).sum(axis=1, keepdims=True))


def evened(sample: Sample, folds: Sequence[Indices]) -> Sample:
    """These folds' labels, one after the other and so weighted. Each class keeps its total weight."""
    labels = sample.labels_only()
    parts, whole = [labels.take(rows) for rows in folds], labels.take(np.concatenate(folds))
    factors = [own[part.y] for own, part in zip(evening_factors(parts), parts, strict=True) if own is not None]
    if not factors:
        return whole
    weights = whole.row_weights * np.concatenate(factors)
    totals = np.bincount(whole.y, weights, len(whole.classes))
    return replace(whole, weights=weights * (whole.class_totals() / np.where(totals > 0, totals, 1))[whole.y])
