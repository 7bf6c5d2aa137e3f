"""Outer folds that a column of the data names."""

import numpy as np

from pipeline.data.sample import Sample
from pipeline.data.tags import FOLD, GROUP, TEST, TRAINING, VALIDATION, part_name, rows_by_name
from pipeline.errors import UserError
from pipeline.support.arrays import Indices
from pipeline.support.messages import Setting

FOLDS = Setting("dataset.folds")
MAX_FOLDS = 1000


def never_tested(names: list[str]) -> list[str]:
    """Beside test rows, validation rows are for tuning, which the inner folds do."""
    words = {name: part_name(name) for name in names}
    untested = set(TRAINING)
    if (TEST | VALIDATION) & set(words.values()):
        untested.add("tr")  # Among other names it could be Turkey.
    if TEST & set(words.values()):
        untested |= VALIDATION
    elif (VALIDATION - {"development"}) & set(words.values()):
        untested.add("development")
    return [name for name, word in words.items() if word in untested]


def prescribed_folds(sample: Sample) -> dict[str, tuple[Indices, Indices]]:
    """By its name, each fold's training and test rows."""
    rows = dict(rows_by_name(sample.tags[FOLD]))
    untested = never_tested(list(rows))
    if len(rows) < 2 or len(untested) == len(rows):
        raise UserError(
            FOLDS, f" needs a name for each fold, or train and test, but its column has only {' and '.join(rows)}."
        )
    if len(rows) > MAX_FOLDS:
        raise UserError(FOLDS, f" names {len(rows):,} folds, and the limit is {MAX_FOLDS:,}. Is it the right column?")
    every = np.arange(len(sample))
    folds = {name: (np.setdiff1d(every, test), test) for name, test in rows.items() if name not in untested}
    for name, (train, test) in folds.items():
        _check(sample, name, train, test)
    return folds


def _check(sample: Sample, name: str, train: Indices, test: Indices) -> None:
    if sample.groups is not None and (shared := np.isin(sample.groups[test], sample.groups[train])).any():
        row = test[shared.argmax()]
        by_column = GROUP in sample.tags and sample.tags[GROUP][row] in sample.tags[GROUP][train]
        subject = f"Group {sample.tags[GROUP][row]!r} is" if by_column else "Copies of one row are"
        key = Setting("dataset.groups") if by_column else Setting("cv.group_duplicates")
        raise UserError(
            f"{subject} both in fold {name!r} of ",
            FOLDS,
            " and in its training rows, so the score would be too good. Change the folds, or leave ",
            key,
            " out.",
        )
    if sample.times is not None and sample.times[train].max() > sample.times[test].min():
        raise UserError(
            f"Fold {name!r} of ",
            FOLDS,
            " is trained on rows that are later than some of its own. Mark the earlier rows train and the later ones "
            "test, or leave ",
            Setting("dataset.time"),
            " out.",
        )
