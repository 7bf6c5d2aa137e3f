"""Labels that have lost their link to the rows, for the permutation test."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.selection.design import Design
from pipeline.support.arrays import Indices
from pipeline.tasks.task import Metric

MAX_DRAWS = 200


def describe_shuffling(sample: Sample, in_time: bool = False) -> str:
    _, _, pure = _grouped(sample)
    how = ", by shifts in time that keep neighbours together" if in_time else ""
    if sample.groups is None:
        return f"among all rows{how}"
    if pure.all() or not pure.any():
        return ("among whole groups" if pure.all() else "within each group") + how
    return f"among the whole groups that have one label, and within the others{how}"


def permuted_targets(sample: Sample, rng: np.random.Generator, in_time: bool = False) -> NDArray[Any]:
    """Shuffling within a group that has one label would change nothing, so such groups swap labels instead."""
    if in_time:
        return _shifted_targets(sample, rng)
    (rows, groups, pure), codes = _grouped(sample), sample.y.copy()
    codes[rows[np.argsort(groups, kind="stable")]] = sample.y[rows[np.lexsort([rng.random(len(rows)), groups])]]
    _, first, group_of_row = np.unique(groups[pure], return_index=True, return_inverse=True)
    codes[rows[pure]] = rng.permutation(sample.y[rows[pure][first]])[group_of_row]
    return codes


def _shifted_targets(sample: Sample, rng: np.random.Generator) -> NDArray[Any]:
    """Shuffled labels no longer drift, so any series that does would beat them. Shifted ones drift as before."""
    rows, groups, pure = _grouped(sample)
    order = np.argsort(rows if sample.times is None else sample.times[rows], kind="stable")
    rows, groups, pure, codes = rows[order], groups[order], pure[order], sample.y.copy()
    shifted = partial(_shifted, share=rng.random(), mirrored=bool(rng.integers(2)))
    by_group = np.argsort(groups[~pure], kind="stable")
    for own in np.split(rows[~pure][by_group], np.flatnonzero(np.diff(groups[~pure][by_group])) + 1):
        codes[own] = shifted(sample.y[own])
    _, first, group_of_row = np.unique(groups[pure], return_index=True, return_inverse=True)
    codes[rows[pure]] = shifted(sample.y[rows[pure][np.sort(first)]])[np.argsort(np.argsort(first))[group_of_row]]
    return codes


def _shifted(series: NDArray[Any], share: float, mirrored: bool) -> NDArray[Any]:
    """By that share of a circle. Joining the series' ends leaves a jump that the real labels do not have, which makes
    the test too liberal. Joining it to its mirror image does not, but alone is too conservative.
    """
    circle = np.concatenate([series, series[::-1]]) if mirrored else series
    return np.roll(circle, 1 + int(share * (len(circle) - 1)))[: len(series)]


def _grouped(sample: Sample) -> tuple[Indices, Indices, NDArray[np.bool_]]:
    """The rows that have weight, their groups, and whether each one's group has a single label."""
    rows = sample.row_weights.nonzero()[0]
    groups = np.zeros(len(rows), np.int64) if sample.groups is None else sample.groups[rows]
    codes = np.unique(sample.y[rows], return_inverse=True)[1]
    labels_per_group = np.bincount(np.unique(np.column_stack([groups, codes]), axis=0)[:, 0])
    return rows, groups, labels_per_group[groups] == 1


def p_value(observed: float, permuted: Sequence[float], metric: Metric) -> float:
    """The real labels count as one of the permutations, so it is never 0."""
    as_good = sum(metric.sign * (score - observed) >= -metric.tie(observed) for score in permuted)
    return (1 + as_good) / (1 + len(permuted))


def shuffled(design: Design, number: int) -> Design:
    """The labels depend on the data and the seed alone, so the runs of a sweep share each permutation.

    The real labels gave usable folds, so only permutations that do are comparable.
    """
    rng = np.random.default_rng([design.search.recipe.seed, number])
    for _ in range(MAX_DRAWS):
        try:
            return design.relabelled(permuted_targets(design.sample, rng, design.in_time))
        except UserError as error:
            reason = error.message
    raise UserError("No permutation of the labels gives usable folds. ", reason)
