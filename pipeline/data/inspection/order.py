"""An order in time, along which both the features and the target drift.

Random folds then test each row between its own neighbours, and two unrelated random walks predict each other.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import TimeSeriesSplit

from pipeline.data import names
from pipeline.data.cells import Cells, Notation, text_of
from pipeline.data.columns import DATES
from pipeline.data.dates import is_clock_time, possible_times, tells_time
from pipeline.data.inspection.evidence import GROUPS, INDEPENDENT, Evidence, Finding
from pipeline.data.inspection.likeness import SOME_PAIRS, SURE, Likeness, Pairs, correlations, in_sequence, is_sorted
from pipeline.data.questions import Reading, ask
from pipeline.data.tags import FOLD
from pipeline.errors import listed
from pipeline.support.arrays import Floats
from pipeline.support.messages import Message, Setting, series

LEAST_DATES, LEAST_MOMENTS = 12, 30
SLIGHT, CLEAR, STRONG, WALK = 0.15, 0.4, 0.8, 0.9  # Correlations between neighbours.
UNIX_UNITS = (1, 1e3, 1e6, 1e9)
# Each with its range, and the most that its greatest value is of its least. The first is 1990 to 2040 in a spreadsheet.
EPOCHS = [(32_874, 51_136, 1.2), *((3e8 * unit, 3e9 * unit, 1.5) for unit in UNIX_UNITS)]
YEARS = [365.25, 10_000, *(365.25 * 86_400 * unit for unit in UNIX_UNITS)]  # A year's length, in each form of a date.
BIRTH = re.compile(r"birth|\b(dob|born|bday|bdate|brthdtc|d o b)\b|geburt|geboorte|naissance|nacimiento|nascita")
AGE, RESTATES = re.compile(r"\b(age|tenure)\b"), 0.95
PARTS = [
    ("year", "yr", "yyyy"),
    ("quarter", "qtr"),
    ("month", "mon", "mo", "mnth"),
    ("week",),
    ("day",),
    ("hour", "hr"),
]
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
NUMBERED = {word: at for words in (MONTHS, ("q1", "q2", "q3", "q4")) for at, word in enumerate(words)}
IN_TIME_ORDER = Setting("cv.scheme", "time")
MOST_CANDIDATES = 20


class TimeColumn(NamedTuple):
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
            sentence = f"{alike} were much alike, so the folds followed that time."
            if (repeats := evidence.config.cv.repeats or 1) > 1:
                sentence += f" Such folds are the same each time, so they were run once instead of {repeats} times."
            yield Finding(sentence, [time, IN_TIME_ORDER, *unsuited])
        else:
            other = ("their order does not matter", INDEPENDENT)
            if (groups := evidence.config.dataset.groups) is not None:
                other = ("it is to predict other subjects in the same period", Setting("dataset.groups", groups))
            ask(f"{alike} are much alike, in their features and in their target.", later, other)
        return
    _ask_about_parts(evidence, likeness)


def order_of_classes(evidence: Evidence) -> None:
    if _may_be_series(evidence):
        _ask_about_order(evidence, may_be_time=not _has_blocks_of_classes(evidence))


def order_of_numbers(evidence: Evidence) -> None:
    if _may_be_series(evidence) and not is_sorted(evidence.sample.y):
        _ask_about_order(evidence, may_be_time=True)


def _may_be_series(evidence: Evidence) -> bool:
    """One with no column of times."""
    sample = evidence.sample
    if not _has_random_folds(evidence) or sample.groups is not None or len(sample) < LEAST_MOMENTS:
        return False
    return not any(names.is_time(str(name)) for name in listed(evidence.config.dataset.keep))


def _ask_about_order(evidence: Evidence, *, may_be_time: bool) -> None:
    likeness = Likeness(evidence.sample)
    if _is_series(likeness, _neighbours(likeness, np.arange(len(evidence.sample), dtype=float))):
        ids = Message("add a column of their ids, and name it with ", GROUPS)
        readings: list[Reading] = [("rows that follow each other are replicates, or of one subject", ids)]
        if may_be_time:
            readings.append(("the rows are in the order of time", IN_TIME_ORDER))
        ask(
            "Each row is much like the next, in its features and in its target, so random folds would test a row "
            "between its own neighbours.",
            *readings,
            ("they were only sorted", INDEPENDENT),
        )


def _has_blocks_of_classes(evidence: Evidence) -> bool:
    """Then folds in the rows' order would train on one class, or test one that they have not seen."""
    sample, outer = evidence.sample, evidence.config.cv.outer
    first = sample.y[: len(sample) // (1 + (outer if isinstance(outer, int) else 1))]
    return len(np.unique(first)) < 2 or int(np.count_nonzero(np.diff(sample.y))) < 2 * len(sample.classes)


def _has_random_folds(evidence: Evidence) -> bool:
    sample, cv = evidence.sample, evidence.config.cv
    if cv.independent or sample.times is not None or FOLD in sample.tags or isinstance(cv.outer, TimeSeriesSplit):
        return False
    # Groups that the user has named say what new rows are.
    return cv.scheme in (None, "stratified") and (sample.groups is None or evidence.has_found_groups)


def _candidates(evidence: Evidence) -> list[TimeColumn]:
    """Dates come first, and features last."""
    dataset, table, layout = evidence.dataset, evidence.table, evidence.sample.layout
    taken = {evidence.target, *evidence.settled, *(name for role, name in dataset.roles.items() if role != "row_id")}
    features, found = set(layout.features), list[TimeColumn]()
    for name in table.names:
        if len(found) == MOST_CANDIDATES:
            break
        is_numeric = name in features and name not in layout.categories
        if is_numeric and not names.is_time(name) and not _counts_from_an_epoch(evidence, name):
            continue
        dated = dataset.left_out.get(name) == DATES or any(map(tells_time, table[name][:20]))
        # The rows of one quarter are alike, so it may have been taken for a subject.
        is_period = dated and evidence.has_found_groups and name == dataset.roles.get("groups")
        if (name in taken and not is_period) or BIRTH.search(names.in_words(name)):
            continue
        if not dated and (name in layout.categories or layout.notation.numbers(table[name])[1].any()):
            continue
        times = min(possible_times(table, name, layout.notation), key=lambda reading: int(np.isnan(reading).sum()))
        known = times[~np.isnan(times)]
        if len(known) < len(times) / 2 or len(np.unique(known)) < (LEAST_DATES if dated else LEAST_MOMENTS):
            continue
        if name in features and known.max() < 2100 and known.min() > 1800 and len(np.unique(known)) < len(times) / 10:
            continue  # Years with many rows each, such as those in which houses were built.
        is_time = dated or names.is_time(name) or _counts_from_an_epoch(evidence, name)
        if is_time and _gives_an_age(evidence, times):
            continue
        if any(map(is_clock_time, table[name][:20])):  # Unless it ticks, it may be a duration or an hour of any day.
            found.append(TimeColumn(name, times, _ticks(known)))
        elif is_time or (len(np.unique(known)) == len(times) and not (known % 1).any() and not is_sorted(known)):
            found.append(TimeColumn(name, times, is_time))
    return sorted(found, key=lambda one: (one.column in features, not one.is_time))


def _counts_from_an_epoch(evidence: Evidence, name: str) -> bool:
    """A Unix time, or a spreadsheet's day number. As a measurement, such large numbers would be spread far wider."""
    cells, notation = evidence.table[name], evidence.sample.layout.notation
    first = next(filter(None, (notation.number(text_of(cell)) for cell in cells[:3])), 0)
    if not (spreads := [spread for start, end, spread in EPOCHS if start < first < end]):
        return False
    values = notation.numbers(cells)[0]
    is_narrow = np.fmax.reduce(values) < spreads[0] * np.fmin.reduce(values)
    return bool(is_narrow) and not names.is_id(name) and not names.is_measurement(name)


def _ticks(times: Floats) -> bool:
    steps = np.diff(np.unique(times))
    return bool(np.mean(np.isclose(steps, np.median(steps), rtol=0.1)) > 0.8 and len(steps) >= 0.9 * len(times))


def _gives_an_age(evidence: Evidence, times: Floats) -> bool:
    """Whether a feature counts the time since this date. Then the date describes a row, as a birth does."""
    if (X := evidence.columns) is None:
        return False
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~np.isnan(times)))[:SOME_PAIRS]
    columns, features = Likeness(evidence.sample).columns, evidence.sample.layout.features
    values, dates = pd.DataFrame(X[np.ix_(rows, columns)], columns=columns), pd.Series(times[rows])
    with np.errstate(all="ignore"):
        restating = values.columns[values.corrwith(dates) < -RESTATES]
    for at in restating:
        year = dates[values[at].notna()].std() / values[at].std()
        if np.isclose(year, YEARS, rtol=0.15).any() or AGE.search(names.in_words(features[at])):
            return True
    return False


def _ask_about_parts(evidence: Evidence, likeness: Likeness) -> None:
    """A date in several columns, such as year, month and day."""
    table, notation = evidence.table, evidence.sample.layout.notation
    called = {names.in_words(name): name for name in table.names if name != evidence.target}
    found = [next((called[word] for word in words if word in called), None) for words in PARTS]
    parts = [name for name in found if name is not None]
    if found[0] is None or len(parts) < 2 or set(evidence.kept) & set(parts):
        return
    values = np.column_stack([_part(table[name], notation.of(name)) for name in parts])
    known, times = ~np.isnan(values).any(axis=1), np.full(len(values), np.nan)
    moments, times[known] = np.unique(values[known], axis=0, return_inverse=True)
    if len(moments) < LEAST_DATES:
        return
    if likeness.of_target(_neighbours(likeness, times), likeness.at_random).exceeds(CLEAR, SURE):
        joining = Message("join them in one column of dates, and name it with ", Setting("dataset.time"))
        ask(
            f"Columns {series(list(map(repr, parts)))} give a time. Rows that are neighbours in it have much the same "
            "target, so random folds would only fill in between known times.",
            ("the model is to predict later rows", joining),
            ("new rows will lie in between", evidence.adding("keep", *map(evidence.reference, parts))),
        )


def _part(cells: Cells, notation: Notation) -> Floats:
    """As numbers, also where they are written as March or Q1."""
    values, words = notation.numbers(cells)
    values[words] = [NUMBERED.get(text_of(cell)[:3].lower(), np.nan) for cell in cells[words]]
    return values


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
    rises, falls = (first < second).mean(axis=0), (first > second).mean(axis=0)
    unsorted = np.minimum(rises, falls) > 0.2
    fine = each[unsorted & (levels >= min(len(first) / 2, 200))]
    least = max(CLEAR, SURE / np.sqrt(len(first)))
    if len(fine) >= max(2, 0.7 * len(each)) and np.quantile(fine, 0.25) >= least:
        return True
    # Fewer will do, unless the table is sorted by a feature that they may merely follow.
    sorted_by = (levels > 1) & (np.minimum(rises, falls) < 0.1 * np.maximum(rises, falls))
    if np.count_nonzero(fine >= least) > max(2, len(each) / 2) and not sorted_by.any():
        return True
    return bool(
        target.size >= STRONG and np.count_nonzero(each[unsorted & (levels >= LEAST_MOMENTS)] >= WALK) >= len(each) / 3
    )


def _serial_correlations(likeness: Likeness, pairs: Pairs) -> Floats:
    return correlations(*np.split(likeness.ranks(np.concatenate(pairs)), 2))
