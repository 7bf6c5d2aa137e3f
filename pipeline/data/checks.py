"""Signs of trouble in data that reads well: repeated rows, stray cells, a column that gives the label away."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.stats import rankdata

from pipeline.config import CVConfig
from pipeline.data.cells import POINT, Cells, text_of
from pipeline.data.molecules import scaffold_of
from pipeline.data.object_columns import MOLECULES
from pipeline.data.sample import Classes, Numbers, Sample
from pipeline.data.spellings import twins
from pipeline.errors import UserError
from pipeline.objects import rows_of
from pipeline.objects.collection import dense
from pipeline.support.arrays import Indices
from pipeline.support.messages import Either, Message, Setting, listing

SCAFFOLD = Setting("cv.scheme", "scaffold")
MAX_SCANNED_VALUES = 20_000_000
MAX_GIVEAWAYS = 3
MOST_MISTAKES = 0.035  # The share of rows that a column may get wrong and still give the label away.
MOST_UNEXPLAINED, LEAST_ROWS = 0.005, 20  # The same for a numeric target, as a share of its variance.
STRAY = 100  # Times the range of a column's other values.
MOST_STRAY_COLUMNS = 200  # Among thousands of counts, some have such a value.
BY_DROPPING = Either(Message("with ", Setting("dataset.drop")), "of X")  # Follows "leave it out".


def row_identities(*parts: Any) -> Indices:
    """Equal for rows with equal features. The parts' rows follow one another."""
    rows = [content for X in parts for content in rows_of(X).contents()]
    return np.asarray(pd.factorize(np.array(rows, dtype=object))[0], dtype=np.int64)


def copy_identities(sample: Sample) -> Indices:
    """Equal for copies. Rows about one molecule count as such, whatever else was measured."""
    at = sample.layout.object_column(MOLECULES)
    return row_identities(sample.X if at is None else sample.X[:, [at]])


def with_groups_for(sample: Sample, cv: CVConfig) -> Sample:
    """As `cv.group_duplicates` and folds by scaffold ask."""
    if cv.scheme != SCAFFOLD.value:
        return replace(sample, groups=groups_with_duplicates(sample)) if cv.group_duplicates else sample
    if (at := sample.layout.object_column(MOLECULES)) is None:
        raise UserError(SCAFFOLD, " divides molecules. Name their column with ", Setting("dataset.molecules"), ".")
    scaffolds = np.array([scaffold_of(smiles) for smiles in sample.X.texts(at)], dtype=object)
    return replace(sample, groups=_linked(pd.factorize(scaffolds)[0].astype(np.int64), sample.groups))


def groups_with_duplicates(sample: Sample) -> Indices:
    return _linked(copy_identities(sample), sample.groups)


def _linked(identities: Indices, groups: Indices | None) -> Indices:
    """Groups in which rows of one identity are together, as are the rows of each existing group."""
    if groups is None:
        return identities
    size = len(identities)
    links = sparse.coo_array((np.ones(size), (identities, size + groups)), (size + groups.max() + 1,) * 2)
    return np.asarray(connected_components(links, directed=False)[1][identities], dtype=np.int64)


def warn_of_spellings(subject: str, cells: Cells, keys: Cells) -> Iterator[str]:
    """For words that were left as they are written."""
    yield from warn_of_merged_numbers(subject, cells, keys)
    for words in twins(keys)[:1]:
        shown = " and ".join(map(repr, sorted(words)[:3]))
        yield f"{subject} has {shown}, which count as different. If they are the same, respell them."


def warn_of_merged_numbers(subject: str, cells: Cells, keys: Cells) -> Iterator[str]:
    """As codes, 1.1 and 1.10 might be two things. 1 and 1.0 are not."""
    merged = defaultdict(set)
    for cell, key in dict(zip(cells, keys, strict=True)).items():
        if (POINT.number(key) or 0) % 1:
            merged[key].add(repr(text_of(cell)))
    if found := next((sorted(spellings) for spellings in merged.values() if len(spellings) > 1), None):
        yield f"{subject} has {' and '.join(found[:3])}, which count as one. If they differ, respell them."


def warn_of_strays(sample: Sample) -> Iterator[str]:
    """One such value squeezes all others together when the column is scaled, and widens its training range."""
    layout, found = sample.layout, []
    if not isinstance(sample.X, np.ndarray) or layout.first_object > MOST_STRAY_COLUMNS:
        return
    for column in (at for at in range(layout.first_object) if layout.features[at] not in layout.categories):
        values = np.sort(sample.X[~np.isnan(sample.X[:, column]), column])
        if np.count_nonzero(np.diff(values)) < LEAST_ROWS:
            continue
        for stray, rest in ((values[-1], values[:-1]), (values[0], values[1:])):
            if np.abs(stray - rest).min() > STRAY * np.ptp(rest):
                found.append(f"{layout.features[column]!r} has {stray:g} beside {rest[0]:g} to {rest[-1]:g}")
    if found:
        yield (
            f"A single value lies very far from all others: {listing(found, 3)}. If it is a slip, correct it or leave "
            "the cell empty, since it can keep the model from using that column."
        )


def warn_of_giveaways(sample: Sample) -> Iterator[Message]:
    size = min(len(sample), 5000)
    if size * sample.X.shape[1] > MAX_SCANNED_VALUES:
        return
    rows = np.random.default_rng(0).permutation(len(sample))[:size]  # Shuffled, or ties would keep the file's order.
    noun, find = sample.target.noun, GIVEAWAYS[sample.target.kind]
    found = [at for at in find(sample.take(rows)) if sample.layout.features[at] not in sample.layout.confounds]
    for column in found[:MAX_GIVEAWAYS]:
        yield Message(
            f"Column {sample.layout.features[column]!r} alone predicts the {noun} almost perfectly. If it is derived "
            f"from the {noun}, or will not be known when you predict, leave it out ",
            BY_DROPPING,
            ".",
        )


def _giving_numbers_away(sample: Sample) -> Indices:
    """Sorted by such a column, the target hardly changes from row to row. A lone feature is meant to do that."""
    X = dense(sample.X)
    distinct = ~pd.Series(row_identities(np.column_stack([X, sample.y]))).duplicated().to_numpy()
    X, y = X[distinct], sample.y[distinct]
    if X.shape[1] < 2 or len(y) < LEAST_ROWS or not np.ptp(y):
        return np.empty(0, dtype=np.int64)
    order, unexplained = np.argsort(X, axis=0, kind="stable"), np.ones(X.shape[1])
    for values in (y, rankdata(y)):  # Ranks see through a logarithm, and values through noise on a skewed target.
        steps = np.diff(values[order], axis=0) ** 2
        unexplained = np.minimum(unexplained, steps.mean(axis=0) / (2 * values.var()))
    return np.flatnonzero(unexplained < MOST_UNEXPLAINED)


def _giving_classes_away(sample: Sample) -> Indices:
    """Sorted by such a column, the rows hardly ever change class, or differ from those around."""
    size, codes = len(sample), sample.y.astype(np.int16)
    shares = np.bincount(codes) / size
    by_chance = size * (1 - float(shares @ shares))
    if by_chance < 12:
        return np.empty(0, dtype=np.int64)
    X = dense(sample.X)
    distinct = np.flatnonzero(~pd.Series(row_identities(X)).duplicated())
    X = np.ascontiguousarray(X.T)
    ranked = codes[np.argsort(X, axis=1, kind="stable")]
    unavoidable = np.full(len(X), len(sample.classes) - 1)
    for column in sample.layout.categorical:
        unavoidable[column] = max(unavoidable[column], min(len(np.unique(X[column])) - 1, by_chance / 4))
    found = (ranked[:, 1:] != ranked[:, :-1]).sum(axis=1) <= unavoidable + 0.03 * by_chance
    allowed = min(MOST_MISTAKES, 0.07 * by_chance / size)
    if by_chance >= 25:  # With fewer rows, one of many columns would pass by luck.
        outvoted = _outvoted(ranked)
        # Copies of a row agree with each other in any column. But a few columns of codes have only copies.
        tested = distinct if len(distinct) >= size / 10 else np.arange(size)
        for column in np.argsort(outvoted, kind="stable")[: 3 * MAX_GIVEAWAYS]:
            if outvoted[column] <= 3 * allowed and not found[column]:
                found[column] = _mistakes(X[column, tested], codes[tested]) <= allowed
    return np.flatnonzero(found)


GIVEAWAYS = {Classes.kind: _giving_classes_away, Numbers.kind: _giving_numbers_away}


def _outvoted(ranked: Any) -> Any:
    """For each column, the share of rows that have the class of fewer than two of their four neighbours."""
    size, padded = ranked.shape[1], np.pad(ranked, ((0, 0), (2, 2)), "reflect")
    agreeing = np.zeros(ranked.shape, dtype=np.int8)
    for start in (0, 1, 3, 4):
        agreeing += padded[:, start : start + size] == ranked
    return (agreeing < 2).mean(axis=1)


def _mistakes(values: Any, codes: Any) -> float:
    """The share of rows that the best class for each stretch of values gets wrong."""
    from sklearn.tree import DecisionTreeClassifier

    ranks = np.unique(values, return_inverse=True)[1].astype(np.float32)[:, None]
    tree = DecisionTreeClassifier(min_samples_leaf=4).fit(ranks, codes, check_input=False)
    return 1 - float(np.mean(tree.predict(ranks, check_input=False) == codes))
