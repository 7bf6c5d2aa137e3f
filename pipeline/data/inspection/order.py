"""An order in time, along which both the features and the target drift.

Random folds then test each row between its own neighbours, and two unrelated random walks predict each other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import TimeSeriesSplit

from pipeline.data import names
from pipeline.data.cells import text_of
from pipeline.data.columns import DATES
from pipeline.data.dates import is_date, possible_times
from pipeline.data.inspection.evidence import INDEPENDENT, Evidence, Finding
from pipeline.data.inspection.likeness import Likeness, Pairs, correlations, in_sequence
from pipeline.data.questions import ask
from pipeline.data.tags import FOLD
from pipeline.errors import listed
from pipeline.messages import Setting
from solvers.compilation import Floats

LEAST_DATES, LEAST_MOMENTS = 12, 30
SLIGHT, CLEAR, STRONG, WALK = 0.15, 0.4, 0.8, 0.9  # Correlations between neighbours.
SURE = 4.5
UNIX_TIMES = [(3e8 * unit, 3e9 * unit) for unit in (1, 1e3, 1e6, 1e9)]
IN_TIME_ORDER = Setting("cv.scheme", "time")
MOST_CANDIDATES = 20


class Candidate(NamedTuple):
    column: str
    times: Floats
    is_time: bool  # Otherwise it only numbers the rows.


def find_time(evidence: Evidence) -> Iterator[Finding]:
    if not _has_random_folds(evidence):
        return
    sample, likeness = evidence.sample, Likeness(evidence.sample)
    for name, times, is_time in _candidates(evidence):
        pairs, time = _neighbours(likeness, times), Setting("dataset.time", evidence.reference(name))
        alike, later = f"Rows that are neighbours in column {name!r}", ("the model is to predict later rows", time)
        if name in sample.layout.features:
            if not likeness.of_target(pairs, likeness.at_random).exceeds(CLEAR, SURE):
                continue
            ask(
                f"{alike} have much the same target, so random folds would only fill in between known times.",
                later,
                ("it is a measurement, or new rows will lie in between", evidence.adding("keep", time.value)),
            )
        elif not (_drifts(likeness, pairs, times) if is_time else _is_series(likeness, pairs)):
            continue
        elif np.isnan(times).any():
            ask(
                f"{alike} are much alike, but {np.isnan(times).sum():,} of its cells hold no time.",
                ("the rows depend on each other", "fill in those cells"),
                ("they do not", INDEPENDENT),
            )
        elif is_time and sample.groups is None and isinstance(evidence.config.cv.outer, int):
            unsuited = Setting("cv.repeats", 1), Setting("cv.share_folds", False)
            yield Finding(
                f"{alike} were much alike, so the folds followed that time.", [time, IN_TIME_ORDER, *unsuited]
            )
        else:
            other = ("their order does not matter", INDEPENDENT)
            if (groups := evidence.config.dataset.groups) is not None:
                other = ("it is to predict other subjects in the same period", Setting("dataset.groups", groups))
            ask(f"{alike} are much alike, in their features and in their target.", later, other)
        return


def find_order(evidence: Evidence) -> None:
    """A series with no column of times."""
    sample = evidence.sample
    if not _has_random_folds(evidence) or sample.groups is not None or len(sample) < LEAST_MOMENTS:
        return
    if any(names.is_time(str(name)) for name in listed(evidence.config.dataset.keep)):
        return
    likeness = Likeness(sample)
    pairs = _neighbours(likeness, np.arange(len(sample), dtype=float))
    if not (sample.is_regression and _is_sorted(sample.y)) and _is_series(likeness, pairs):
        ask(
            "Each row is much like the next, in its features and in its target, so random folds would test a row "
            "between its own neighbours.",
            ("the rows are in the order of time, or each subject's rows follow each other", IN_TIME_ORDER),
            ("they were only sorted", INDEPENDENT),
        )


def _has_random_folds(evidence: Evidence) -> bool:
    sample, cv = evidence.sample, evidence.config.cv
    if cv.independent or sample.times is not None or FOLD in sample.tags or isinstance(cv.outer, TimeSeriesSplit):
        return False
    # Groups that the user has named say what new rows are.
    return cv.scheme in (None, "stratified") and (sample.groups is None or evidence.has_found_groups)


def _candidates(evidence: Evidence) -> list[Candidate]:
    """Dates come first, and features last."""
    dataset, table, layout = evidence.dataset, evidence.table, evidence.sample.layout
    taken = {evidence.target, *evidence.settled, *(name for role, name in dataset.roles.items() if role != "row_id")}
    features, found = set(layout.features), list[Candidate]()
    for name in table.names:
        if name in taken or name in layout.categories or len(found) == MOST_CANDIDATES:
            continue
        if name in features and not names.is_time(name) and not _is_unix_time(evidence, name):
            continue
        dated = dataset.left_out.get(name) == DATES or any(map(is_date, table[name][:20]))
        if not dated and layout.notation.numbers(table[name])[1].any():
            continue
        times = min(possible_times(table, name, layout.notation), key=lambda reading: int(np.isnan(reading).sum()))
        known = times[~np.isnan(times)]
        if len(known) < len(times) / 2 or len(np.unique(known)) < (LEAST_DATES if dated else LEAST_MOMENTS):
            continue
        if name in features and known.max() < 2100 and known.min() > 1800 and len(np.unique(known)) < len(times) / 10:
            continue  # Years with many rows each, such as those in which houses were built.
        is_time = dated or names.is_time(name) or _is_unix_time(evidence, name)
        if is_time or (len(np.unique(known)) == len(times) and not (known % 1).any() and not _is_sorted(known)):
            found.append(Candidate(name, times, is_time))
    return sorted(found, key=lambda one: (one.column in features, not one.is_time))


def _is_unix_time(evidence: Evidence, name: str) -> bool:
    """Seconds since 1970, or a fraction of them. As a measurement, such large numbers would be spread far wider."""
    cells, notation = evidence.table[name], evidence.sample.layout.notation
    first = notation.number(text_of(cells[0])) or 0
    if not any(start < first < end for start, end in UNIX_TIMES):
        return False
    values = notation.numbers(cells)[0]
    return (
        bool(np.nanmax(values) < 1.5 * np.nanmin(values)) and not names.is_id(name) and not names.is_measurement(name)
    )


def _is_sorted(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(min(np.mean(steps > 0), np.mean(steps < 0)) < 0.02)


def _neighbours(likeness: Likeness, times: Floats) -> Pairs:
    """Without those that are in one fold in any case: copies, and the rows of one group."""
    pairs, groups = in_sequence(times), likeness.sample.groups
    pairs = (pairs if groups is None else pairs.where(groups[pairs.first] != groups[pairs.second])).some()
    return pairs.where(likeness.distances(pairs) > 0) if len(likeness.columns) else pairs


def _drifts(likeness: Likeness, pairs: Pairs, times: Floats) -> bool:
    """Along a known time. One drifting feature finds a row's neighbours, and so do many that drift a little."""
    if not len(likeness.columns) or not likeness.of_target(pairs, likeness.at_random).exceeds(SLIGHT, SURE - 1.5):
        return False
    each, rows = _serial_correlations(likeness, pairs), pairs.first
    ranks = likeness.ranks(rows, times[rows])
    trend = np.abs(correlations(ranks[:, 1:], ranks[:, :1])).max()
    by_chance = (2.5 + np.sqrt(2 * np.log(len(each)))) / np.sqrt(len(rows))
    return bool(max(each.max(), each.sum() / np.sqrt(len(each)) / 2, trend) >= max(1.5 * SLIGHT, by_chance))


def _is_series(likeness: Likeness, pairs: Pairs) -> bool:
    """Many tables are sorted by a place or by a design, so a mere order must show much more than a date."""
    target = likeness.of_target(pairs, likeness.at_random)
    if not len(likeness.columns) or not target.exceeds(CLEAR, SURE):
        return False
    each, (first, second) = _serial_correlations(likeness, pairs), map(likeness.values, pairs)
    levels = (np.diff(np.sort(first, axis=0), axis=0) > 0).sum(axis=0)
    unsorted = np.minimum((first < second).mean(axis=0), (first > second).mean(axis=0)) > 0.2
    fine = each[unsorted & (levels >= min(len(first) / 2, 200))]
    if len(fine) >= max(2, 0.7 * len(each)) and np.quantile(fine, 0.25) >= max(CLEAR, SURE / np.sqrt(len(first))):
        return True
    return bool(
        target.size >= STRONG and np.count_nonzero(each[unsorted & (levels >= LEAST_MOMENTS)] >= WALK) >= len(each) / 3
    )


def _serial_correlations(likeness: Likeness, pairs: Pairs) -> Floats:
    return correlations(*np.split(likeness.ranks(np.concatenate(pairs)), 2))
