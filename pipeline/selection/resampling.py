"""Folds. They depend on the labels, groups, times and seed, never on the kernel or the solver."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.model_selection import (
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    PredefinedSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)

from pipeline.config import Config
from pipeline.data.sample import Sample
from pipeline.data.tags import FOLD, GROUP, TEST, TRAINING, VALIDATION, part_name, rows_by_name
from pipeline.errors import UserError
from pipeline.support.arrays import Floats, Indices
from pipeline.support.messages import Message, Setting

FOLDS = Setting("dataset.folds")
MOST_PRESCRIBED = 1000
LEAST_SHARED, MOST_SHARED = 3, 11  # Beyond that there are more pairs than five inner folds each would be.
SHARE_FOLDS = Setting("cv.share_folds", True)
DO_NOT_SHARE = Message(" Set ", Setting(SHARE_FOLDS.key, False), ", or leave it out.")
# The default number of repeats, each with the most rows that get it. More rows need fewer, and cost more.
MOST_ROWS = {10: 500, 5: 2000, 3: 5000, 1: math.inf}
MANY_GROUPS = 1000
SHUFFLED = ("stratified", "scaffold")  # The schemes that deal rows or groups at random.
Pairs = list[tuple[Indices, Indices]]


class Split(NamedTuple):
    train: Indices
    test: Indices
    repeat: int = 0
    fold: int = 0
    scored: bool = True  # False if its test rows do not define the metric. They still serve for calibration.
    # For an inner fold:
    trains: bool = True  # False if its training rows lack a class. It is then passed over.
    pooled: bool = False  # Whether its test rows are scored together with those of the others.
    class_factors: Floats | None = None  # The weights that give its test rows the classes' shares of all the folds.


@dataclass(frozen=True, eq=False)
class Listed:
    """A splitter for (train, test) pairs that the user has listed."""

    pairs: list[Any] = field(repr=False)

    def split(self, *_data: Any) -> list[Any]:
        return self.pairs


@dataclass(frozen=True)
class Resampling:
    """How rows are split. `outer` and `inner` are numbers of folds, or scikit-learn splitters."""

    outer: Any = 5
    inner: Any = 5
    repeats: int = 1
    scheme: str = "stratified"
    prescribed: bool = False  # Whether the rows name their outer folds.
    share_folds: bool = False  # Whether the inner folds are the other outer folds.
    deals_quickly: bool = True  # False gives very many small groups the folds that versions 0.1 and 0.2 gave them.

    def __post_init__(self) -> None:
        if self.prescribed and (self.repeats > 1 or self.pools or _is_splitter(self.outer)):
            other = Setting("cv.repeats", self.repeats) if self.repeats > 1 else Setting("cv.scheme", self.scheme)
            other = Setting("cv.outer") if _is_splitter(self.outer) else other
            raise UserError(FOLDS, " gives the outer folds, so it cannot go with ", other, ". Leave one of them out.")
        if self.share_folds and self.scheme == "time":
            problem = " would train on later rows than it tests, so it cannot go with folds in time order."
            raise UserError(SHARE_FOLDS, problem, DO_NOT_SHARE)
        if self.share_folds and self.inner != Resampling.inner:
            problem = " takes the other outer folds as the inner ones, so it cannot go with "
            raise UserError(SHARE_FOLDS, problem, Setting("cv.inner"), ".", DO_NOT_SHARE)
        if self.repeats > 1 and _is_splitter(self.outer):
            raise UserError(
                Setting("cv.repeats"), " applies to a number of folds. With a splitter, pass one that repeats."
            )
        if self.repeats > 1 and self.scheme not in SHUFFLED:
            raise UserError(
                Setting("cv.scheme", self.scheme),
                " has no randomness, so repeats would be equal. Use ",
                Setting("cv.repeats", 1),
                ".",
            )

    @classmethod
    def from_config(cls, config: Config) -> Self:
        """Until the defaults are settled, it has one repeat and shares nothing."""
        cv, dataset = config.cv, config.dataset
        scheme = cv.scheme or ("stratified" if dataset.time is None else "time")
        return cls(cv.outer, cv.inner, cv.repeats or 1, scheme, dataset.folds is not None, bool(cv.share_folds))

    @property
    def is_random(self) -> bool:
        """Whether the outer folds are dealt at random, and by us."""
        return self.scheme in SHUFFLED and not self.prescribed and not _is_splitter(self.outer)

    def usual_repeats(self, rows: int) -> list[int]:
        """The default, and then the smaller numbers to which it can step down."""
        varies = self.is_random and self.outer < rows
        return [repeats for repeats, most in MOST_ROWS.items() if rows <= most] if varies else [1]

    @property
    def pools(self) -> bool:
        """Whether the outer predictions are scored together, because one group alone may lack a class."""
        return self.scheme == "leave_one_group_out" or isinstance(self.outer, LeaveOneGroupOut)

    @property
    def in_time(self) -> bool:
        return self.scheme == "time" or isinstance(self.outer, TimeSeriesSplit)

    @property
    def splitters(self) -> dict[str, str]:
        """Those that the user gave for the outer or the inner loop, in words. Leaving one group out is a scheme."""
        given = {"outer": None if self.pools else self.outer, "inner": self.inner}
        return {
            loop: "a given list" if isinstance(cv, PredefinedSplit | Listed) else " ".join(repr(cv).split())
            for loop, cv in given.items()
            if _is_splitter(cv)
        }

    def outer_splits(self, sample: Sample, strata: Indices | None, seed: int) -> list[Split]:
        if self.prescribed:
            return [Split(*pair, 0, fold) for fold, pair in enumerate(_prescribed(sample).values())]
        if self.pools and (sample.groups is None or len(np.unique(sample.groups)) < 3):
            raise UserError(
                "Leaving one group out needs at least three groups. Name them with ", Setting("dataset.groups"), "."
            )
        cv = LeaveOneGroupOut() if self.pools else self.outer
        return self._split(sample, strata, np.arange(len(sample)), cv, seed, Setting("cv.outer"), self.repeats)

    def inner_splits(self, sample: Sample, strata: Indices | None, rows: Indices, seed: int) -> list[Split]:
        cv = self.inner
        if self.scheme == "time" and not _is_splitter(cv):
            cv = max(1, min(cv, len(rows if sample.times is None else np.unique(sample.times[rows])) - 1))
        elif sample.groups is not None and not _is_splitter(cv):
            cv = max(2, min(cv, len(np.unique(sample.groups[rows]))))
        return self._split(sample, strata, rows, cv, seed, Setting("cv.inner"), 1)

    def _split(
        self, sample: Sample, strata: Indices | None, rows: Indices, cv: Any, seed: int, key: Setting, repeats: int
    ) -> list[Split]:
        groups = None if sample.groups is None else sample.groups[rows]
        if _is_splitter(cv):
            pairs = _by_splitter(cv, sample, rows, key)
            repeats = getattr(cv, "n_repeats", 1)
            times = sample.times[rows] if self.scheme == "time" and sample.times is not None else None
            if times is not None and any(times[train].max() > times[test].min() for train, test in pairs):
                raise UserError(key, f": {cv!r:.80} trains on rows that are later than those it tests. Give a number.")
        elif self.scheme == "time":
            pairs = _forward_in_time(rows if sample.times is None else sample.times[rows], groups, cv, key)
        else:
            codes = None if strata is None else strata[rows]
            pairs = _at_random(len(rows), codes, groups, cv, repeats, seed, key, quickly=self.deals_quickly)
        if groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in pairs):
            raise UserError(
                f"{cv!r} puts a group on both sides of a split. Pass a number of folds or a group splitter."
            )
        per_repeat = len(pairs) // repeats
        return [Split(rows[train], rows[test], *divmod(n, per_repeat)) for n, (train, test) in enumerate(pairs)]


def _is_splitter(cv: Any) -> bool:
    return hasattr(cv, "split") and not isinstance(cv, str)


def _by_splitter(cv: Any, sample: Sample, rows: Indices, key: Setting) -> Pairs:
    """Folds that are fixed in advance are about all rows, so a part of the rows gets its part of each."""
    fixed = isinstance(cv, PredefinedSplit | Listed)
    if isinstance(cv, PredefinedSplit) and len(cv.test_fold) != len(sample):
        raise UserError(key, f": the PredefinedSplit has {len(cv.test_fold):,} rows, but the data has {len(sample):,}.")
    whole = np.arange(len(sample)) if fixed else rows
    groups = None if sample.groups is None else sample.groups[whole]
    pairs, numbers = list(cv.split(sample.X[whole], sample.labels[whole], groups)), np.arange(len(whole))
    try:
        # Test rows are in order, as they are in a saved run, so that the two can be paired.
        pairs = [(numbers[np.asarray(train)], np.sort(numbers[np.asarray(test)])) for train, test in pairs]
    except IndexError:
        raise UserError(key, f": {cv!r:.80} names rows that are not among the {len(whole):,} to split.") from None
    if any(np.isin(test, train).any() for train, test in pairs):
        raise UserError(key, f": {cv!r:.80} puts a row on both sides of a split.")
    if fixed and len(rows) < len(sample):
        parts = [(np.flatnonzero(np.isin(rows, train)), np.flatnonzero(np.isin(rows, test))) for train, test in pairs]
        pairs = [(train, test) for train, test in parts if len(train) and len(test)]
    if not pairs:
        raise UserError(key, f": {cv!r:.80} leaves no split of {len(rows):,} training rows. Give it more folds.")
    return pairs


def _at_random(
    size: int,
    strata: Indices | None,
    groups: Indices | None,
    folds: int,
    repeats: int,
    seed: int,
    key: Setting,
    *,
    quickly: bool,
) -> Pairs:
    codes = np.zeros(size, np.int64) if strata is None else strata
    if folds == size and groups is None and repeats == 1 and strata is not None:  # One row cannot be stratified.
        return list(LeaveOneOut().split(codes))
    if (largest := int(np.bincount(codes).max())) < folds:
        cause = "there are only" if strata is None else f"the largest class has {largest} of the"
        raise UserError(
            Setting(key.key, folds),
            f" is too many folds: {cause} n_samples={size} rows to split. Lower ",
            key,
            ", or collect more rows.",
        )
    if groups is not None and (n_groups := len(np.unique(groups))) < folds:
        remedy = (
            Message("Set ", Setting(key.key, n_groups), ".")
            if n_groups > 2
            else "Nested folds need at least three groups."
        )
        raise UserError(Setting(key.key, folds), f" is too many folds for the {n_groups} groups to split. ", remedy)
    generator = np.random.RandomState(seed)  # One stream for all repeats, as in RepeatedStratifiedKFold.
    pairs: Pairs = []
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # The task decides whether that matters.
        for repeat in range(repeats):
            if groups is not None and (repeat > 0 or strata is None or (quickly and _are_mostly_single(groups))):
                pairs += _shuffled_groups(codes, groups, folds, generator)
            else:
                splitter = KFold if strata is None else StratifiedKFold if groups is None else StratifiedGroupKFold
                dealt = list(splitter(folds, shuffle=True, random_state=generator).split(codes, codes, groups))
                if groups is not None and not all(_is_usable(codes, *pair) for pair in dealt):
                    dealt = _shuffled_groups(codes, groups, folds, generator)
                pairs += dealt
    partitions = {frozenset(test.tobytes() for _, test in pairs[n : n + folds]) for n in range(0, len(pairs), folds)}
    if len(partitions) < repeats:
        raise UserError(
            "There are so few groups or rows that ",
            Setting("cv.repeats", repeats),
            " gives the same folds twice, which would narrow the interval for no reason. Lower ",
            Setting("cv.repeats"),
            ".",
        )
    return pairs


def _are_mostly_single(groups: Indices) -> bool:
    """As with a few copies among many rows, where StratifiedGroupKFold would take longer than the fits."""
    return len(np.unique(groups)) > max(MANY_GROUPS, len(groups) / 1.5)


def _is_usable(codes: Indices, train: Indices, test: Indices) -> bool:
    """StratifiedGroupKFold can leave a fold empty, or put all groups of a rare class into one."""
    return len(test) > 0 and bool(np.isin(codes[test], codes[train]).all())


def _shuffled_groups(codes: Indices, groups: Indices, folds: int, generator: np.random.RandomState) -> Pairs:
    """StratifiedGroupKFold shuffles only groups of equal make-up, so repeating it can give the same folds each time."""
    names, group_of_row = np.unique(groups, return_inverse=True)
    shares = np.zeros((len(names), codes.max() + 1))
    np.add.at(shares, (group_of_row, codes), 1 / np.bincount(codes)[codes])
    held, fold_of_group = np.zeros((folds, shares.shape[1])), np.empty(len(names), dtype=np.int64)
    for group in generator.permutation(len(names)):
        # To the fold that has least of this group's classes, and among those the smallest.
        fold_of_group[group] = np.lexsort([held.sum(axis=1), held @ shares[group]])[0]
        held[fold_of_group[group]] += shares[group]
    fold_of_row = fold_of_group[group_of_row]
    return [(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold)) for fold in range(folds)]


def _forward_in_time(times: Any, groups: Indices | None, folds: int, key: Setting) -> Pairs:
    """Each fold tests on a later stretch and trains on all before it. Rows of one moment stay together."""
    moments, moment_of_row = np.unique(times, return_inverse=True)
    if len(moments) <= folds:
        raise UserError(
            Setting(key.key, folds),
            f" is too many folds for the {len(moments)} distinct times to split. Lower ",
            key,
            ".",
        )
    pairs = []
    for _, stretch in TimeSeriesSplit(folds).split(moments) if folds > 1 else [(None, np.array([1]))]:
        earlier = moment_of_row < stretch[0]
        tested = ~earlier & (moment_of_row <= stretch[-1])
        if groups is not None:
            earlier &= ~np.isin(groups, groups[tested])
        if earlier.any():
            pairs.append((np.flatnonzero(earlier), np.flatnonzero(tested)))
    if not pairs:
        raise UserError("Every earlier row belongs to a group that is being tested. Use groups or time, not both.")
    return pairs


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


def _prescribed(sample: Sample) -> dict[str, tuple[Indices, Indices]]:
    """By its name, each fold's training and test rows."""
    rows = dict(rows_by_name(sample.tags[FOLD]))
    untested = never_tested(list(rows))
    if len(rows) < 2 or len(untested) == len(rows):
        raise UserError(
            FOLDS, f" needs a name for each fold, or train and test, but its column has only {' and '.join(rows)}."
        )
    if len(rows) > MOST_PRESCRIBED:
        raise UserError(
            FOLDS, f" names {len(rows):,} folds, and the limit is {MOST_PRESCRIBED:,}. Is it the right column?"
        )
    every = np.arange(len(sample))
    folds = {name: (np.setdiff1d(every, test), test) for name, test in rows.items() if name not in untested}
    for name, (train, test) in folds.items():
        _check_prescribed(sample, name, train, test)
    return folds


def _check_prescribed(sample: Sample, name: str, train: Indices, test: Indices) -> None:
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


def partners(outer: Sequence[Split], number: int) -> list[int]:
    """The other folds of its repeat, in the order of `round_of`."""
    start = number - outer[number].fold if outer[number].repeat else 0
    others = [at for at in range(start, min(start + MOST_SHARED + 1, len(outer))) if at != number]
    others = [at for at in others if outer[at].repeat == outer[number].repeat]
    return sorted(others, key=lambda other: round_of(number, other, len(others) + 1))


def round_of(first: int, second: int, folds: int) -> int:
    """As in a round-robin tournament: no fold is in two pairs of one round."""
    return (first + second) % folds


def shared_splits(outer: Sequence[Split], number: int) -> list[Split]:
    """Inner folds that are the other outer folds. The fit that leaves out two folds serves both their selections."""
    train = outer[number].train
    tested = (np.isin(train, outer[other].test) for other in partners(outer, number))
    return [Split(train[~mask], train[mask], 0, fold) for fold, mask in enumerate(tested)]


def check_shareable(outer: Sequence[Split]) -> None:
    if not LEAST_SHARED <= (folds := sum(split.repeat == 0 for split in outer)) <= MOST_SHARED:
        problem = f" saves fits with {LEAST_SHARED} to {MOST_SHARED} outer folds, but this study has {folds}."
        raise UserError(SHARE_FOLDS, problem, DO_NOT_SHARE)
    for start in range(0, len(outer), folds):
        repeat = outer[start : start + folds]
        tested, whole = np.concatenate([split.test for split in repeat]), [np.union1d(*split[:2]) for split in repeat]
        if len(np.unique(tested)) < len(tested) or not all(np.array_equal(rows, whole[0]) for rows in whole):
            raise UserError(
                SHARE_FOLDS, " needs outer folds that each train on the test rows of all others.", DO_NOT_SHARE
            )
