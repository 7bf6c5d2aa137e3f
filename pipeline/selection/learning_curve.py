"""The parts of each outer training set on which a learning curve repeats the study."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.data.sample import Sample
from pipeline.support.arrays import Indices

SHARES = (1 / 8, 1 / 4, 1 / 2, 3 / 4)


@dataclass(frozen=True)
class CurvePoint:
    rows: int  # Of a training set, on average.
    score: float
    low: float
    high: float


def part_of(
    sample: Sample, rows: Indices, share: float, strata: Indices | None, in_time: bool, seed: Sequence[int]
) -> Indices:
    """Whole groups, the latest rows, or that share of each class. With one seed, a larger part holds a smaller one."""
    if in_time:
        order = rows if sample.times is None else rows[np.argsort(sample.times[rows], kind="stable")]
        return np.sort(order[-math.ceil(share * len(rows)) :])
    units = rows if sample.groups is None else sample.groups[rows]
    _, firsts, unit_of_row = np.unique(units, return_index=True, return_inverse=True)
    kinds = np.zeros(len(firsts), np.int64) if strata is None else strata[rows[firsts]]
    if strata is not None and (strata[rows] != kinds[unit_of_row]).any():  # Groups with several classes.
        kinds[:] = 0
    order = np.random.default_rng(seed).permutation(len(firsts))
    by_kind = (order[kinds[order] == kind] for kind in np.unique(kinds))
    kept = np.concatenate([own[: math.ceil(share * len(own))] for own in by_kind])
    return np.asarray(rows[np.isin(unit_of_row, kept)])
