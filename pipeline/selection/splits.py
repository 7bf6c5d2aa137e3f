"""Folds. They depend on the labels, the groups and the seed, never on the kernel or the solver."""

import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from pipeline.data.sample import Sample
from pipeline.errors import UserError, check_whole
from pipeline.selection.metrics import Metric
from solvers.compilation import Indices


class Split(NamedTuple):
    train: Indices
    test: Indices
    repeat: int = 0
    fold: int = 0


def make_splits(sample: Sample, rows: Indices, cv: Any, seed: int, *, key: str, repeats: int = 1) -> list[Split]:
    """Split these rows of the sample. `cv` is a number of folds or a scikit-learn splitter, set by the config `key`."""
    groups = None if sample.groups is None else sample.groups[rows]
    if hasattr(cv, "split"):
        if repeats != 1:
            raise UserError("repeats applies to a number of folds. With a splitter, pass one that repeats.")
        found = list(cv.split(sample.X[rows], sample.classes[sample.codes[rows]], groups))
        repeats = getattr(cv, "n_repeats", 1)
    else:
        check_whole(key, cv, 2)
        found = list(_stratified(sample.codes[rows], groups, cv, repeats, seed, key))
    per_repeat = len(found) // repeats
    splits = [Split(rows[train], rows[test], *divmod(n, per_repeat)) for n, (train, test) in enumerate(found)]
    if sample.groups is not None and any(np.isin(sample.groups[s.test], sample.groups[s.train]).any() for s in splits):
        raise UserError(f"{cv!r} puts one group on both sides of a split. Pass a number of folds or a group splitter.")
    return splits


def _stratified(
    codes: Indices, groups: Indices | None, folds: int, repeats: int, seed: int, key: str
) -> Iterable[tuple[Indices, Indices]]:
    largest = int(np.bincount(codes).max())
    if largest < folds:
        raise UserError(
            f"{key}={folds} is too many folds: the largest class has {largest} of the n_samples={len(codes)} rows "
            f"to split. Lower {key}, or collect more rows."
        )
    if groups is not None and (n_groups := len(np.unique(groups))) < folds:
        raise UserError(f"{key}={folds} is too many folds for the {n_groups} groups to split. Lower {key}.")
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    generator = np.random.RandomState(seed)  # One stream for all repeats, as in RepeatedStratifiedKFold.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # `check_splits` decides whether that matters.
        return [
            split
            for _ in range(repeats)
            for split in splitter(folds, shuffle=True, random_state=generator).split(codes, codes, groups)
        ]


def check_splits(sample: Sample, splits: Iterable[Split], metric: Metric) -> None:
    """Refuse folds on which a model could not be fitted or the metric would not be defined."""
    for split in splits:
        trained, tested = sample.class_counts(split.train), sample.class_counts(split.test)
        if not trained.all():
            raise UserError(
                f"{_describe(sample, trained)}, so some training folds would have none of it. "
                "Merge it with another class, leave it out, or collect more rows."
            )
        if not tested.any():
            raise UserError("A test fold has no row with a positive weight. Use fewer folds (cv.outer, cv.inner).")
        if not metric.is_defined_on(tested):
            raise UserError(
                f"{_describe(sample, tested)}, so some test folds would have none of it, and {metric.name} is not "
                "defined there. Use fewer folds (cv.outer, cv.inner), use search.metric=accuracy, merge the class "
                "with another, leave it out, or collect more rows."
            )


def _describe(sample: Sample, counts: Indices) -> str:
    code = int(counts.argmin())
    rows = int(sample.class_counts()[code])
    description = f"Class {sample.names[code]!r} has {rows:,} row{'s' * (rows != 1)}"
    if sample.groups is None:
        return description
    return f"{description} in {len(np.unique(sample.groups[sample.codes == code]))} of the groups"
