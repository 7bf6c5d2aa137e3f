"""Inner folds that are the other outer folds. The fit that leaves out two folds then serves both their selections."""

from collections.abc import Sequence

import numpy as np

from pipeline.errors import UserError
from pipeline.selection.resampling import DO_NOT_SHARE, SHARE_FOLDS, Split

LEAST_FOLDS, MOST_FOLDS = 3, 11  # Beyond that there are more pairs than five inner folds each would be.


def partners(outer: Sequence[Split], number: int) -> list[int]:
    """The other folds of its repeat, in the order of `round_of`."""
    start = number - outer[number].fold if outer[number].repeat else 0
    others = [at for at in range(start, min(start + MOST_FOLDS + 1, len(outer))) if at != number]
    others = [at for at in others if outer[at].repeat == outer[number].repeat]
    return sorted(others, key=lambda other: round_of(number, other, len(others) + 1))


def round_of(first: int, second: int, folds: int) -> int:
    """As in a round-robin tournament: no fold is in two pairs of one round."""
    return (first + second) % folds


def inner_splits(outer: Sequence[Split], number: int) -> list[Split]:
    train = outer[number].train
    tested = (np.isin(train, outer[other].test) for other in partners(outer, number))
    return [Split(train[~mask], train[mask], 0, fold) for fold, mask in enumerate(tested)]


def check(outer: Sequence[Split]) -> None:
    if not LEAST_FOLDS <= (folds := sum(split.repeat == 0 for split in outer)) <= MOST_FOLDS:
        problem = f" saves fits with {LEAST_FOLDS} to {MOST_FOLDS} outer folds, but this study has {folds}."
        raise UserError(SHARE_FOLDS, problem, DO_NOT_SHARE)
    for start in range(0, len(outer), folds):
        repeat = outer[start : start + folds]
        tested, whole = np.concatenate([split.test for split in repeat]), [np.union1d(*split[:2]) for split in repeat]
        if len(np.unique(tested)) < len(tested) or not all(np.array_equal(rows, whole[0]) for rows in whole):
            raise UserError(
                SHARE_FOLDS, " needs outer folds that each train on the test rows of all others.", DO_NOT_SHARE
            )
