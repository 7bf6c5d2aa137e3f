"""Copies of rows, as oversampling and merged files leave them, and how they differ from duplicates by chance."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pipeline.data.checks import copy_identities, groups_with_duplicates
from pipeline.data.inspection.evidence import Evidence, Finding
from pipeline.data.questions import ask
from pipeline.data.sample import Sample
from pipeline.objects import Objects, Strings
from pipeline.objects.catalogue import RowsWithObjects
from pipeline.support.arrays import Indices
from pipeline.support.messages import Setting, counted

TOGETHER = Setting("cv.group_duplicates", True)
LEAST_SHARE, LEAST_COPIES = 0.01, 2  # Fewer cannot move a score by as much as 0.01.
TIMES_CHANCE = 5  # Related columns alone give a few times as many duplicates as shuffled ones do.
MANY, OVERSAMPLED = 0.1, 0.25  # Shares of all rows, and of one class.
MOST_CONFLICTS = 0.15  # Of those between random rows.
MOST_CLASSES, MOST_TOKENS = 10, 60


def find_copies(evidence: Evidence) -> Iterator[Finding]:
    sample, cv = evidence.sample, evidence.config.cv
    if cv.independent or cv.group_duplicates is not None or not has_copies(sample):
        return
    copies = counted(len(sample) - int(copy_identities(sample).max()) - 1, "row")
    before = len(sample) if sample.groups is None else len(np.unique(sample.groups))
    after = len(np.unique(groups_with_duplicates(sample)))
    if sample.groups is not None and (after < 3 or (before < len(sample) / 20 and after < before)):
        ask(
            f"{copies} repeat the features of an earlier row, and some are in another group than that row.",
            ("they are the same cases, and those groups are to be joined", TOGETHER),
            ("they are different cases", replace(TOGETHER, value=False)),
        )
    elif after < before:
        what = (
            "molecule of an earlier row"
            if sample.layout.molecules
            else "features of an earlier row, more than by chance"
        )
        yield Finding(
            f"{copies} repeated the {what}, so copies were kept in one fold.",
            [TOGETHER, *evidence.at_most_folds(after)],
        )


def has_copies(sample: Sample) -> bool:
    if (identities := copy_identities(sample)).max() + 1 == len(sample):
        return False
    return bool(sample.layout.molecules) or any(_are_copied(sample, identities, rows) for rows in _parts(sample))


def _parts(sample: Sample) -> Iterator[Indices]:
    """A rare class may be all copies, though they are few among all rows."""
    yield np.arange(len(sample))
    if len(sample.classes) <= MOST_CLASSES:
        yield from (np.flatnonzero(sample.y == code) for code in range(len(sample.classes)))


def _are_copied(sample: Sample, identities: Indices, rows: Indices) -> bool:
    _, first, identity = np.unique(identities[rows], return_index=True, return_inverse=True)
    repeated, is_class = len(rows) - len(first), len(rows) < len(sample)
    least = max(LEAST_COPIES, LEAST_SHARE * len(rows))
    if is_class:
        least = max(2 * LEAST_COPIES, OVERSAMPLED * len(rows))
    if repeated < least:
        return False
    X, y = sample.X[rows] if is_class else sample.X, sample.y[rows]
    by_chance = repeats_by_chance(X)
    if repeated - by_chance < least:
        return False
    # Rows that are equal by chance often differ in their target, and copies do not.
    shares = np.unique(y, return_counts=True)[1] / len(rows)
    agree = (y != y[first][identity]).sum() <= MOST_CONFLICTS * repeated * (1 - shares @ shares)
    if repeated >= TIMES_CHANCE * by_chance:
        return bool(agree or _is_fine(X, first))
    return bool(agree and repeated - by_chance >= (2 * OVERSAMPLED if is_class else MANY) * len(rows))


def _is_fine(X: Any, distinct: Indices) -> bool:
    """Whether one column alone tells most of these rows apart, so that no two are equal by chance."""
    if not isinstance(X, np.ndarray):
        return isinstance(X, Objects)
    some = X[distinct[np.linspace(0, len(distinct) - 1, min(len(distinct), 1000)).astype(np.int64)]]
    return (
        bool((np.diff(np.sort(some, axis=0), axis=0) > 0).mean(axis=0).max(initial=0) > 0.5) if len(some) > 1 else False
    )


def repeats_by_chance(X: Any) -> int:
    """How many rows repeat an earlier one once each column is shuffled on its own.

    A text's columns are its words, and a sequence's its letters. Other objects have none.
    """
    if isinstance(X, RowsWithObjects):  # A hash stands for many words, which would not all agree by chance.
        return min(
            repeats_by_chance(np.asarray(X)), *(repeats_by_chance(Strings.of(X.texts(at))) for at in X.catalogues)
        )
    if isinstance(X, Strings):
        X = pd.DataFrame([(text.split() if " " in text else list(text))[:MOST_TOKENS] for text in X.items()]).to_numpy()
    elif isinstance(X, Objects):
        return 0
    rng, size = np.random.default_rng(0), X.shape[0]
    if sparse.issparse(X):
        cells = sparse.csc_array(X).tocoo()
        marks = np.bincount(rng.integers(size, size=cells.nnz), cells.data * rng.random(X.shape[1])[cells.col], size)
        return size - len(np.unique(marks))
    identities = np.zeros(size, np.int64)
    for column in X.T:
        codes = pd.factorize(rng.permutation(column), use_na_sentinel=False)[0]
        if (identities := pd.factorize(identities * size + codes)[0]).max() == size - 1:
            break
    return int(size - identities.max() - 1)
