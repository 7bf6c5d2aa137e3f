"""Columns that record how the table was put together: running numbers, and the folds of an earlier analysis."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.data import names
from pipeline.data.checks import row_identities
from pipeline.data.inspection.copies import has_copies
from pipeline.data.inspection.evidence import Evidence, Finding
from pipeline.data.inspection.likeness import Likeness, correlations, is_sorted
from pipeline.data.questions import ask
from pipeline.data.sample import Sample
from pipeline.data.tags import TEST, TRAINING, VALIDATION, part_name
from pipeline.support.arrays import Floats
from pipeline.support.messages import Setting, listing

FOLD_NAME = re.compile(
    r"(?i)((cv|k|data|outer)[\s_.-]?)?(folds?|splits?|partition)([\s_.-]?(no|nr|num|number|index|name))?"
    r"|is[\s_.-]?(train|test|valid)(ing|ation)?|train[\s_./-]?test|holdout"
)
MOST_FOLDS = 50
LEAST_ROWS = 12
LEAST_TIES = 8  # A measurement that would tie so often has no tie once in 3,000 tables.
SLIPS = 0.03
MOST_RELATED = 0.4
SCANNED_ROWS = 20_000


def find_folds(evidence: Evidence) -> Iterator[Finding]:
    sample, settled = evidence.sample, evidence.settled
    layout, cv, others = sample.layout, evidence.config.cv, list[str]()
    has_folds = "folds" in evidence.dataset.roles
    if evidence.columns is None:
        return
    for name in layout.features:
        if name in settled or not (name in layout.categories or FOLD_NAME.fullmatch(name)):
            continue
        levels = sorted(set(evidence.table.keys(name, layout.notation)))
        words = set(map(part_name, levels))
        is_split = words <= TRAINING | VALIDATION | TEST and words & TRAINING and words - TRAINING
        if not is_split and not (FOLD_NAME.fullmatch(name) and 1 < len(levels) <= min(MOST_FOLDS, len(sample) / 2)):
            continue
        folds = Setting("dataset.folds", column := evidence.reference(name))
        if has_folds:
            others.append(name)
        elif is_split and (cv.outer, cv.repeats or 1) == (type(cv).outer, 1) and cv.scheme in (None, "stratified"):
            yield Finding(f"Column {name!r} said which rows are for training, so it gave the outer split.", [folds])
            has_folds = True
        else:
            ask(
                f"Column {name!r} holds {listing(levels, 6)}, as a column of folds does.",
                ("it says which rows are tested together", folds),
                ("it is left over from another analysis", evidence.adding("drop", column)),
                ("it describes the cases", evidence.adding("keep", column)),
            )
    if others:
        yield evidence.dropping(others, "the folds of another analysis")


def find_running_numbers(evidence: Evidence) -> Iterator[Finding]:
    sample, settled = evidence.sample, evidence.settled
    layout = sample.layout
    if evidence.columns is None or len(layout.features) < 2:
        return
    X, found = sample.X[:SCANNED_ROWS], []
    rows = np.flatnonzero(~pd.Series(row_identities(X)).duplicated())  # A copy of a row has its number too.
    whole = np.flatnonzero(~(np.nan_to_num(X[rows[:100]]) % 1).any(axis=0))
    for at in whole.tolist() if len(rows) >= LEAST_ROWS else ():
        name, values = layout.features[at], X[rows, at]
        if name in settled or name in layout.categories or len(set(values[:LEAST_ROWS])) < LEAST_ROWS - 1:
            continue
        if not names.may_be_code(name, at, X.shape[1]):
            continue
        known = values[~np.isnan(values)]
        if len(known) < 0.9 * len(rows) or (known % 1).any() or names.is_measurement(name) or names.is_time(name):
            continue
        if _restarts(known) or (
            len(np.unique(known)) >= 0.99 * len(known)
            and (
                names.is_id(name)
                or _avoids_ties(known)
                or _hides_copies(sample, at)
                or (is_sorted(known, SLIPS) and not _is_related(Likeness(sample), rows, at))
            )
        ):
            found.append(name)
    if 0 < len(found) < len(layout.features):
        yield evidence.dropping(found, "running numbers")


def _restarts(values: Floats) -> bool:
    """Counting up by one, and starting again for each class or source."""
    return 4 * len(np.unique(values)) >= len(values) >= 2 * LEAST_ROWS and bool(np.mean(np.diff(values) == 1) > 0.95)


def _hides_copies(sample: Sample, at: int) -> bool:
    """Whether it is all that tells rows apart which are otherwise copies."""
    some = sample.take(np.arange(min(len(sample), SCANNED_ROWS)))
    others = np.delete(some.X, at, axis=1)
    return others.shape[1] > 2 and has_copies(replace(some, X=others)) and not has_copies(some)


def _avoids_ties(values: Floats) -> bool:
    """Measurements that lie so close together would often be equal. Numbers that are handed out never are."""
    gaps = np.diff(np.sort(values))
    if not gaps.any() or gaps.max() > 2**53:
        return False
    ties, gaps = np.count_nonzero(gaps == 0), gaps[gaps > 0] / np.gcd.reduce(gaps.astype(np.int64))
    nearby = np.convolve(gaps, np.ones(10) / 10, "valid")
    return bool((0.5 / nearby).sum() >= LEAST_TIES + 5 * ties)


def _is_related(likeness: Likeness, rows: np.ndarray, at: int) -> bool:
    """Whether another feature rises or falls with it, within the classes. Then the table is sorted by a measurement."""
    ranks = likeness.ranks(rows, likeness.sample.X[rows, at])
    each = np.abs(correlations(ranks[:, 1:], ranks[:, :1]))  # With itself, or another running number, it is 1.
    return bool(((each > max(MOST_RELATED, 4 / np.sqrt(len(rows)))) & (each < 0.999)).any())
